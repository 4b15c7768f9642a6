"""Gives each paragraph of a list the number or bullet that Word would show. The file holds neither."""

import re
from collections import defaultdict
from collections.abc import Sequence

from chartsieve.documents.word.package import Element, attribute, child

_ROMAN = {"c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


class Numbering:
    def __init__(self, root: Element | None) -> None:
        lists, kinds = (
            [] if root is None else root.findall(f"{{*}}{name}") for name in ("num", "abstractNum")
        )
        self._lists = {attribute(each, "numId"): each for each in lists}
        self._kinds = {attribute(each, "abstractNumId"): each for each in kinds}
        self._counts: dict[str | None, dict[int, int]] = defaultdict(dict)
        self._begun: set[tuple[Element, int]] = set()

    def label(self, holders: Sequence[Element]) -> str:
        """`holders` are a paragraph and its styles. Each call counts one item."""
        found = (child(holder, "pPr", "numPr") for holder in holders)
        properties = next((each for each in found if each is not None), None)
        if (own := self._lists.get(attribute(child(properties, "numId")) or "")) is None:
            return ""
        depth, kind = _whole(attribute(child(properties, "ilvl"))), attribute(child(own, "abstractNumId"))
        level, counts = self._level(own, kind, depth), self._counts[kind]
        restart = child(_at(own, "lvlOverride", depth), "startOverride")
        if restart is not None and (own, depth) not in self._begun:
            counts[depth] = _whole(attribute(restart)) - 1
        self._begun.add((own, depth))
        counts[depth] = counts.get(depth, _whole(attribute(child(level, "start"))) - 1) + 1
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]
        if level is None or attribute(child(level, "numFmt")) == "bullet":
            return "- "

        def spelt(place: re.Match[str]) -> str:
            above = self._level(own, kind, int(place[1]) - 1)
            count = counts.get(int(place[1]) - 1, _whole(attribute(child(above, "start"))))
            return _spelt(count, attribute(child(above, "numFmt")) or "decimal")

        label = re.sub(r"%([1-9])", spelt, (attribute(child(level, "lvlText")) or "")[:100])
        # A bare number would read as the first word of its line, which may be a dose.
        return f"{label}{'.' if label[-1:].isdigit() else ''} " if label else ""

    def _level(self, own: Element, kind: str | None, depth: int) -> Element | None:
        overriding = child(_at(own, "lvlOverride", depth), "lvl")
        return _at(self._kinds.get(kind), "lvl", depth) if overriding is None else overriding


def _at(parent: Element | None, name: str, depth: int) -> Element | None:
    levels = () if parent is None else parent.findall(f"{{*}}{name}")
    return next((level for level in levels if _whole(attribute(level, "ilvl")) == depth), None)


def _whole(text: str | None) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,5}", text) else 0


def _spelt(count: int, form: str) -> str:
    if form.endswith("Letter"):
        text = chr(ord("a") + (count - 1) % 26)
    elif form.endswith("Roman"):
        text = ""
        for letters, value in _ROMAN.items():
            times, count = divmod(count, value)
            text += letters * times
    else:
        text = "" if form == "none" else str(count)
    return text.upper() if form.startswith("upper") else text
