"""Finds the items of the list that a line introduces."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from itertools import groupby, pairwise
from typing import NamedTuple

from chartsieve.domain.spans import Form, Label, Place, Span
from chartsieve.text.sentences import LIST_ITEM, is_finished, is_labelled
from chartsieve.text.spans import LocatedSpan, parted
from chartsieve.text.words import NEGATIONS, SENTENCE_WORDS, STOPPING

Words = tuple[str, ...]

_WORD = re.compile(r"[^\W_]+|[<>≤≥+]")
_NEW_LINE = re.compile(r"[\r\n]")
_BLANK_LINE = re.compile(r"\n\s*\n|\r\r")
_INDENTED = re.compile(r"[\r\n][ \t]+\Z")
_COUNT = re.compile(r"\d+|[a-z]")
_DEEPEST_INDENT = 40
_LONGEST_LEAD_IN = 200  # This counts characters. A lead-in is read again with every item.
FORBIDDING = NEGATIONS | STOPPING | {"no", "t", "contraindicated"}  # The "t" is what is left of "don't".
_POINTING = frozenset(("these", "those", "following", "below", "listed"))


class Item(NamedTuple):
    lead_in: LocatedSpan
    located: LocatedSpan


def with_lead_ins(labelled: Sequence[Span], located_spans: Sequence[LocatedSpan]) -> Sequence[Span]:
    """Sets `lead_in` on the items of each list that a judgment introduces, so each is checked with it.

    Only judgments are checked, so a list with any other item is skipped, and its lead-in is checked alone.
    """
    judgments = {span.place: span for span in labelled if span.label is Label.JUDGMENT}
    lead_ins = {
        place
        for place, span in judgments.items()
        if ends_in_a_colon(span.text) and len(span.text) <= _LONGEST_LEAD_IN
    }
    if not lead_ins:
        return labelled
    parts = [part for located in located_spans for part in parted(located, judgments)]
    lists: dict[Place, list[Place]] = defaultdict(list)
    for item in items_under({part for part in parts if part.span.place in lead_ins}, parts):
        lists[item.lead_in.span.place].append(item.located.span.place)
    # An item that has a list of its own is only half a sentence, even with the lead-in over it.
    whole = {place for place, span in judgments.items() if not ends_in_a_colon(span.text)}
    introduced = {
        item: judgments[lead_in]
        for lead_in, items in lists.items()
        if whole.issuperset(items)
        for item in items
    }
    return [
        replace(span, lead_in=introduced[span.place]) if span.place in introduced else span
        for span in labelled
    ]


def items_under(lead_ins: Set[LocatedSpan], located_spans: Sequence[LocatedSpan]) -> Iterator[Item]:
    """Finds the items under these lead-ins. Left without "Do not give:", a list of drugs is an order.

    The next item of the list that the lead-in stands in is its equal, and is not among them.
    """
    for run in visible_runs(located_spans):
        lead_in = run[0]
        listing = in_bullet = forbidden = False
        outer: set[_Mark] = set()  # These marks go on with the lists that the lead-in itself stands in.
        inner: _Mark | None = None  # This one goes on with the list that it introduced.
        for (before, located), expected in zip(pairwise(run), _next_marks(run), strict=False):
            text, gap = located.span.text, located.passage.text[before.cuts[0].end : located.cuts[0].start]
            first = before in lead_ins and _introduces(before.span.text, text)
            forbidden = (listing and forbidden) or (first and _forbids(before.span.text))
            same_item = not _NEW_LINE.search(gap) or _INDENTED.search(gap) is not None
            in_bullet = bool(LIST_ITEM.match(text)) or (in_bullet and not first and same_item)
            is_item = in_bullet or _is_bare_item(text, gap, first=first) or (forbidden and is_phrase(text))
            mark = _mark_of(located)
            if first:
                # A sender's software may number "Do not give:" and its drugs as equals.
                is_a_ban = forbidden and _points_ahead(before.span.text)
                lead_in = before
                outer, inner = expected - ({mark} if is_a_ban else set()), None
            listing = (listing or first) and is_item and (mark not in outer or mark == inner)
            if listing:
                yield Item(lead_in, located)
                inner = mark.following if mark else inner


class _Mark(NamedTuple):
    """An item's bullet or number, and how far it is indented."""

    indent: int
    text: str

    @property
    def following(self) -> "_Mark":
        """The mark of the next item in the same list."""

        def advance(count: re.Match[str]) -> str:
            return str(int(count[0]) + 1) if count[0].isdigit() else chr(ord(count[0]) + 1)

        return _Mark(self.indent, _COUNT.sub(advance, self.text))


def _mark_of(located: LocatedSpan) -> _Mark | None:
    if not (item := LIST_ITEM.match(located.span.text)):
        return None
    start = located.cuts[0].start
    before = located.passage.text[max(start - _DEEPEST_INDENT, 0) : start]
    return _Mark(len(before) - len(before.rstrip(" \t")), item[0].strip())


def _next_marks(run: Sequence[LocatedSpan]) -> Iterator[set[_Mark]]:
    """After each span, the marks with which the lists that are open there would go on."""
    marks: dict[tuple[int, str], _Mark] = {}
    for before, located in pairwise((run[0], *run)):
        gap = located.passage.text[before.cuts[0].end : located.cuts[0].start]
        if mark := _mark_of(located):
            marks = {style: each for style, each in marks.items() if each.indent <= mark.indent}
            marks[mark.indent, _COUNT.sub(lambda count: str(count[0].isdigit()), mark.text)] = mark.following
        elif _NEW_LINE.search(gap) and not _INDENTED.search(gap):
            # Numbering goes on after a line of prose, but the next bullet begins a new list.
            marks = {style: each for style, each in marks.items() if _COUNT.search(each.text)}
        yield set(marks.values())


def ends_in_a_colon(text: str) -> bool:
    return text.rstrip("*_").endswith(":")


def _points_ahead(text: str) -> bool:
    return ends_in_a_colon(text) or not _POINTING.isdisjoint(item_words(text))


def _introduces(text: str, following: str) -> bool:
    if ends_in_a_colon(text):
        return True
    leads_on = not LIST_ITEM.match(text) and (
        (_forbids(text) and _points_ahead(text)) or not is_finished(text)
    )
    return leads_on and LIST_ITEM.match(following) is not None


def _forbids(text: str) -> bool:
    return not FORBIDDING.isdisjoint(item_words(text))


def is_phrase(text: str) -> bool:
    """Whether the text is a phrase with no grammar of its own, and so may be one more thing forbidden."""
    is_heading = text.startswith("#") or text.endswith(":") or is_labelled(text)
    return not is_heading and SENTENCE_WORDS.isdisjoint(item_words(text))


def _is_bare_item(text: str, gap: str, *, first: bool) -> bool:
    """Whether a line goes on with a list that has no bullets.

    A full sentence does only if it is the first.
    """
    if text.startswith("#") or text.endswith(":"):
        return False
    return first or not (is_finished(text) or _BLANK_LINE.search(gap))


def visible_runs(located_spans: Sequence[LocatedSpan]) -> Iterator[list[LocatedSpan]]:
    visible = (located for located in located_spans if located.span.form is not Form.HIDDEN)
    return (list(run) for _, run in groupby(visible, key=lambda located: located.passage))


def item_words(text: str) -> Words:
    item = LIST_ITEM.match(text)
    return tuple(_WORD.findall(text[item.end() if item else 0 :].casefold()))
