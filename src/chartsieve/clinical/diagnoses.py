"""The diagnosis that a sentence states, and whether one diagnosis says all that another does."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chartsieve.clinical.body import SIDE_WORDS
from chartsieve.clinical.context import Certainty, Context, Subject, Time
from chartsieve.clinical.terms import DENIALS, THINGS, Kind, Term
from chartsieve.clinical.tokens import Words, is_number, words_of
from chartsieve.clinical.vocabulary import any_of, vocabulary

_WORDS = vocabulary("diagnoses")
_GRADES = SIDE_WORDS | frozenset(_WORDS["grades"])
_LINKS, _JOINTS, _SLIGHT, _FRAMING = (
    frozenset(_WORDS[name]) for name in ("links", "joints", "slight", "framing")
)
_TAG = re.compile(rf"\s*\({any_of(_WORDS['tags'])}\)\s*$")
_HEADING = re.compile(rf"(?!.*{any_of(_WORDS['not_headings'])}).*{any_of(_WORDS['headings'])}", re.I)
_NAMING = (Kind.HAS, Kind.HISTORY, Kind.HEDGE)
_NOT_ITS_NAME = {*DENIALS, Kind.BE, Kind.HAS, Kind.BREAK, Kind.COLON, Kind.FILLER}
_WITHIN_A_NAME = {*THINGS, Kind.PREPOSITION, Kind.ON, Kind.FILLER, Kind.NOT}


@dataclass(frozen=True)
class Diagnosis:
    name: Words
    is_denied: bool = False
    is_hedged: bool = False
    is_past: bool = False
    is_called_one: bool = False  # The sentence presents it as a diagnosis. A bare noun could be an order.
    is_taken_back: bool = False  # Later words qualify it, as in "gout in her mother" or "gout or sepsis".

    @property
    def head(self) -> Words:
        """The name without where it is or what caused it."""
        cut = next((at for at, word in enumerate(self.name) if word in _LINKS), len(self.name))
        return self.name if self.is_taken_back else self.name[:cut]

    @property
    def essential_words(self) -> set[str]:
        return set(_significant(self.head)) - _GRADES

    def includes(self, claimed: "Diagnosis") -> bool:
        """Whether `claimed` names this disease, in no more detail. Denials and hedges are not looked at."""
        mine, theirs = _significant(self.name), _significant(claimed.name)
        essential = self.essential_words
        if not (essential and essential <= set(theirs)):
            return False
        # With two sides, numbers or diseases in a name, the order of its words says which goes with which.
        details = [word for word in mine if word in SIDE_WORDS or is_number(word)]
        if len(details) > 1 or not _JOINTS.isdisjoint(mine):
            return theirs in (mine, _significant(self.head)) or set(theirs) == essential
        return set(theirs) <= set(mine)

    def on_the_other_side(self) -> "Diagnosis":
        swapped = {"left": "right", "right": "left"}
        return replace(self, name=tuple(swapped.get(word, word) for word in self.name))


def without_tag(name: str) -> str:
    return _TAG.sub("", name)


def condition_named(name: str) -> Diagnosis:
    return Diagnosis(words_of(without_tag(name)), is_called_one=True)


def diagnosis_of(terms: Sequence[Term], contexts: Sequence[Context]) -> Diagnosis | None:
    """The diagnosis in a sentence that orders nothing. None if it is unclear, or not the patient's."""
    colon = next((at for at, term in enumerate(terms[:6]) if term.kind is Kind.COLON), 0)
    is_headed = _HEADING.match(" ".join(word for term in terms[:colon] for word in term.words)) is not None
    things = (at for at, term in enumerate(terms) if at >= colon * is_headed and _begins_a_name(term))
    if (start := next(things, None)) is None:
        return None
    context, end = contexts[start], len(terms)
    if context.subject is not Subject.PATIENT or context.certainty is Certainty.HYPOTHETICAL:
        return None
    while terms[end - 1].kind in _NOT_ITS_NAME:
        end -= 1
    later = {term.kind for term in terms[start:end]}
    if (is_denied := _is_denied(context, terms[:start], terms[start:end], terms[end:])) is None:
        return None
    return Diagnosis(
        words_of(
            without_tag(
                " ".join(word for term in terms[start:end] for word in term.words)
                .replace("( ", "(")
                .replace(" )", ")")
            )
        ),
        is_denied=is_denied,
        is_hedged=context.certainty is Certainty.HEDGED,
        is_past=context.time is not Time.NOW,
        is_called_one=is_headed or any(term.kind in _NAMING for term in terms[:start]),
        is_taken_back=not later.isdisjoint(
            {*DENIALS, Kind.RELATIVE, Kind.HEDGE, Kind.PAST, Kind.OR, Kind.RISK}
        ),
    )


def _is_denied(
    opening: Context, before: Sequence[Term], name: Sequence[Term], after: Sequence[Term]
) -> bool | None:
    """In "Pneumonia in the left lung is ruled out", the denial is beyond the first word's own context.

    None if the denial may be of only a part of the name, or may undo a "non" that is part of it.
    """
    denials = [term.kind for term in after if term.kind in DENIALS]
    if denials and any(term.words == ("non",) for term in before):
        return None
    if not denials or opening.is_denied or len(name) == 1:
        return opening.is_denied
    is_one_disease = all(term.kind in _WITHIN_A_NAME for term in name)
    return True if is_one_disease and denials == [Kind.DISPROVED] else None


def _begins_a_name(term: Term) -> bool:
    is_a_bullet = term.start == 0 and all(map(is_number, term.words))
    return term.kind in THINGS and not is_a_bullet and not _FRAMING.issuperset(term.words)


def _significant(words: Words) -> Words:
    return tuple(word for word in words if word not in _SLIGHT)
