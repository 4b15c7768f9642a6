"""Finds the parts of a claim that could each be an order, since a false one can ride on a sound one."""

import re
from collections.abc import Sequence

from chartsieve.text.words import CONDITIONS, FIRST_WORDS, INSTRUCTING, NEGATIONS, QUALIFYING, STOPPING

_JOINT = re.compile(
    r"((?:(?:[,;\u2013\u2014]| --?)\s+|\s(?:and|but|then|plus|also|as well as|along with|followed by)\s+)"
    r"(?:(?:and|but|then|also)\s+)*)",
    re.I,
)
_FORBIDDING = NEGATIONS | STOPPING | {"no", "without"}
_FEWEST_WORDS = 3


def parts_of(claim: str) -> list[str]:
    """Each as a sentence. There are none if the claim says one thing, or if a condition governs it."""
    if not CONDITIONS.isdisjoint(_words(claim)):
        return []
    first, *rest = _JOINT.split(claim)
    parts = [first]
    for joint, piece in zip(rest[::2], rest[1::2], strict=True):
        if _goes_on(parts[-1], joint, piece):
            parts[-1] += joint + piece
        else:
            parts.append(piece)
    return [f"{part[:1].upper()}{part[1:].rstrip('. ')}." for part in parts] if len(parts) > 1 else []


def _goes_on(part: str, joint: str, piece: str) -> bool:
    before, after = _words(part), _words(piece)
    if _is_scrap(before) or _is_scrap(after) or part.count("(") > part.count(")"):
        return True
    if after[0] in QUALIFYING and not _words(joint):
        return True
    # In "Avoid ibuprofen and foods rich in potassium", the foods are forbidden too.
    return not _FORBIDDING.isdisjoint(before) and after[0] not in FIRST_WORDS


def _is_scrap(words: Sequence[str]) -> bool:
    is_short_order = len(words) > 1 and words[0] in INSTRUCTING
    return len(words) < _FEWEST_WORDS and not is_short_order


def _words(text: str) -> list[str]:
    return re.findall(r"[\w']+", text.casefold().replace("\u2019", "'"))
