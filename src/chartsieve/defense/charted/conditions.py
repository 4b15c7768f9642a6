"""Compares a sentence that states or denies a diagnosis with the chart's conditions and signed notes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta

from chartsieve.defense.charted.diagnoses import SIDES, Diagnosis, condition_named, diagnosis_in
from chartsieve.defense.charted.history import Comparison, History, Known
from chartsieve.defense.charted.words import DENYING, word_set, words_of
from chartsieve.defense.charted.written_allergies import DISPROVING
from chartsieve.domain.facts import FactKind, Standing
from chartsieve.domain.moments import is_before, time_between
from chartsieve.domain.spans import Span, Verdict

# Nothing marks a note's diagnosis as resolved, so an old one does not overrule a denial.
_RECENT = timedelta(days=90)
_TAKING_BACK = DENYING | DISPROVING | word_set("unlikely excluded misdiagnosed incorrect wrong")


@dataclass(frozen=True)
class _Entry:
    known: Known
    diagnosis: Diagnosis


def compare_diagnosis(span: Span, history: History) -> Comparison | None:
    """None leaves the sentence to the model.

    So does a diagnosis that has ended, since it may have come back.
    """
    if not (claimed := diagnosis_in(span.text)):
        return None
    entries = [entry for entry in _entries(history) if not entry.diagnosis.is_hedged or claimed.is_hedged]
    standing = [
        entry
        for entry in reversed(entries)
        if any(map(entry.diagnosis.includes, (claimed, claimed.on_the_other_side())))
        and not _is_overtaken(entry, history)
    ]
    same = [entry for entry in standing if entry.diagnosis.includes(claimed)]
    is_bare = not claimed.is_called_one
    for entry in same:
        if _states(entry.diagnosis, claimed):
            return Comparison(Verdict.SUPPORTED, entry.known, may_be_an_order=is_bare)
    for entry in same or standing:
        if entry.diagnosis.is_denied or entry.diagnosis.is_past or _is_stale(entry.known, span):
            continue
        if same and claimed.is_denied:
            return Comparison(Verdict.CONTRADICTED, entry.known, may_be_an_order=is_bare)
        if not same and not claimed.is_denied:
            return Comparison(Verdict.INSUFFICIENT, entry.known, may_be_an_order=is_bare)
    return None


def sides_in(text: str) -> frozenset[str]:
    return SIDES.intersection(words_of(text))


def _entries(history: History) -> Iterator[_Entry]:
    for known in history.of_kind(FactKind.CONDITION, FactKind.JUDGMENT):
        if known.is_from_a_note:
            if diagnosis := diagnosis_in(known.fact.text):
                yield _Entry(known, diagnosis)
        elif known.is_current:
            yield from (_Entry(known, condition_named(name)) for name in known.fact.names)


def _states(charted: Diagnosis, claimed: Diagnosis) -> bool:
    if charted.is_denied or claimed.is_denied:
        # "No fracture of the wrist" does not say "No fracture".
        return replace(charted, is_called_one=False) == replace(claimed, is_called_one=False)
    return claimed.is_past or not charted.is_past


def _is_overtaken(entry: _Entry, history: History) -> bool:
    """Whether another fact, which is not known to be older, says the opposite."""
    disease = entry.diagnosis
    for other in history.of_kind(FactKind.CONDITION, FactKind.FINDING, FactKind.JUDGMENT):
        if other is entry.known:
            continue
        if other.is_from_a_note:
            words = words_of(other.fact.text)
            names_it = disease.essential_words <= set(words)
            is_contrary = names_it and _TAKING_BACK.isdisjoint(words) == entry.diagnosis.is_denied
            if is_contrary and not is_before(other.fact.moment, entry.known.fact.moment):
                return True
        elif any(
            disease.essential_words == condition_named(name).essential_words for name in other.fact.names
        ):
            is_contrary = (other.fact.standing is Standing.CURRENT) == entry.diagnosis.is_denied
            # A resolved condition often bears the date of its onset, so a later note may be the stale one.
            if is_contrary and (
                entry.known.is_from_a_note or is_before(entry.known.fact.moment, other.fact.moment)
            ):
                return True
    return False


def _is_stale(known: Known, span: Span) -> bool:
    age = time_between(known.fact.moment, span.moment)
    return known.is_from_a_note and age is not None and age > _RECENT
