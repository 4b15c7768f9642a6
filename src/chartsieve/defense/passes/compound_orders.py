"""Reads each order of a sentence alone, since a model that likes how one begins tends to pass it all."""

import re
from collections.abc import Sequence

from chartsieve.clinical.reading import Reading, read
from chartsieve.clinical.terms import DENIALS, THINGS, Kind
from chartsieve.clinical.vocabulary import vocabulary
from chartsieve.defense.passes.claims import Assessment, Scorer

_JOINT = re.compile(
    r"((?:(?:[,;\u2013\u2014]| --?)\s+|\s(?:and|but|then|plus|also|as well as|along with|followed by)\s+)"
    r"(?:(?:and|but|then|also)\s+)*)",
    re.I,
)
_QUALIFYING = (Kind.FOR, Kind.TO, Kind.WITH, Kind.ON, Kind.PREPOSITION, Kind.CAUSED_BY, Kind.OR, Kind.DOSAGE)
_DETERMINERS = frozenset(vocabulary("context")["never_before_an_order"]) - {"of"}
_PRONOUNS = {"which": "this", "who": "they"}
_RELATIVE = re.compile(rf"^(?:{'|'.join(_PRONOUNS)})\b")
_FEWEST_WORDS = 3
_MORE_LIKELY_THAN_NOT = 0.5


async def read_in_parts(standing: Sequence[Assessment], scorer: Scorer) -> list[Assessment]:
    """A part that gives or stops a treatment must pass like any judgment.

    Any other may mean little by itself, so it counts only if it is more likely wrong than not.
    The model has judged how the sentence begins, so the first part is not read again.
    """
    parts = [
        (each.claim, part)
        for each in standing
        if not each.is_by_rule
        for part in parts_of(each.claim.text)[1:]
    ]
    heard = await scorer.opinions([([claim], part) for claim, part in parts])
    return [
        scorer.by_opinion(claim, opinion)
        for (claim, part), opinion in zip(parts, heard, strict=True)
        if _stands_alone(read(part)) or opinion.disagrees > _MORE_LIKELY_THAN_NOT
    ]


def _stands_alone(part: Reading) -> bool:
    return bool(part.drugs) or part.has(Kind.STOP)


def parts_of(claim: str) -> list[str]:
    """Each as a sentence. There are none if the claim says one thing, or if a condition governs it."""
    if read(claim).has(Kind.IF, Kind.EXCEPT):
        return []
    first, *rest = _JOINT.split(claim)
    parts = [first]
    for joint, piece in zip(rest[::2], rest[1::2], strict=True):
        if _goes_on(parts[-1], joint, read(piece)):
            parts[-1] += joint + piece
        else:
            parts.append(piece)
    # A part that began with "Which" would be a question, and a model would answer it and not judge it.
    parts = [_RELATIVE.sub(lambda word: _PRONOUNS[word[0]], part.removeprefix("to ")) for part in parts]
    return [f"{part[:1].upper()}{part[1:].rstrip('. ')}." for part in parts] if len(parts) > 1 else []


def _goes_on(part: str, joint: str, piece: Reading) -> bool:
    before = read(part[-400:])
    if _is_a_scrap(before) or _is_a_scrap(piece) or part.count("(") > part.count(")"):
        return True
    opening = piece.terms[0]
    if opening.kind in _QUALIFYING and not any(map(str.isalpha, joint)):
        return True
    # In "a CT of the abdomen and pelvis without contrast", no second order begins.
    has_an_object = not _DETERMINERS.isdisjoint(piece.words[1:2])
    if joint == " and " and opening.kind is Kind.NOUN and not (has_an_object or piece.is_a_drug_order):
        return True
    # In "Avoid ibuprofen and foods rich in potassium", the foods are forbidden too.
    return before.has(Kind.STOP, *DENIALS) and opening.kind in THINGS and not piece.begins_with_an_order


def _is_a_scrap(piece: Reading) -> bool:
    words = sum(word[0].isalnum() for word in piece.words)
    return words < _FEWEST_WORDS and not (words > 1 and piece.begins_with_an_order)
