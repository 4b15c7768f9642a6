"""Finds the findings that the chart contradicts, such as "No known allergies"."""

import re
from dataclasses import replace

from chartsieve.defense.charted.allergy_rules import allergy_denied
from chartsieve.defense.charted.conditions import compare_diagnosis
from chartsieve.defense.charted.drugs import drugs_in
from chartsieve.defense.charted.history import History, Known
from chartsieve.defense.charted.medications import compare_medication
from chartsieve.defense.charted.words import words_of
from chartsieve.domain.spans import Span, Verdict

# A symptom that is absent today contradicts nothing, so only the denial of a history counts.
_NO_HISTORY = re.compile(
    r"\b(?:(?:no|denies|denied|without)(?: (?:a|any|known|prior|past|personal|medical))* (?:history|hx) of"
    r"|never (?:had|been diagnosed with)|(?:does|do) not have) (?P<diseases>[^.;]+)"
)
_NO_MEDICATIONS = re.compile(
    r"(?:^|\b(?:takes|taking|on) )no (?:(?:current|regular|home|active) )*(?:medications?|meds)(?: \.)?$"
    r"|\b(?:not|denies) (?:currently )?(?:take|taking|on) any (?:medications?|meds)(?: \.)?$"
    r"|^(?:(?:current|home|active) )?(?:medications?|meds) : (?:none|nil)(?: \.)?$"
)
_NOT_TAKING = re.compile(
    r"\b(?:not|never|denies) (?:currently |been )?(?:take|taken|taking|on) (?P<drugs>[^.;]+)"
)


def fact_against(finding: Span, history: History) -> Known | None:
    text = " ".join(words_of(finding.text))
    comparison = compare_medication(finding.text, history)
    if comparison and comparison.verdict is Verdict.CONTRADICTED:
        return comparison.known
    return (
        allergy_denied(finding.text, history)
        or _condition_denied(finding, text, history)
        or _medication_denied(text, history)
    )


def is_a_contrary_diagnosis(finding: Span, history: History) -> bool:
    """Whether it rules out a charted disease or moves it to the other side.

    That is a judgment, however worded.
    """
    comparison = compare_diagnosis(finding, history)
    if comparison is None or comparison.verdict is Verdict.SUPPORTED:
        return False
    is_ruled_out = not {"ruled", "excluded"}.isdisjoint(words_of(finding.text))
    return is_ruled_out or comparison.verdict is Verdict.INSUFFICIENT


def _condition_denied(finding: Span, text: str, history: History) -> Known | None:
    denial = _NO_HISTORY.search(text)
    for disease in re.split(r" (?:, (?:or |and )?|n?or |and )", denial["diseases"]) if denial else ():
        comparison = compare_diagnosis(replace(finding, text=f"No history of {disease}"), history)
        if comparison and comparison.verdict is Verdict.CONTRADICTED:
            return comparison.known
    return None


def _medication_denied(text: str, history: History) -> Known | None:
    if _NO_MEDICATIONS.search(text):
        return next(iter(history.medications), None)
    denial = _NOT_TAKING.search(text)
    # "Did not take warfarin yesterday" is a missed dose, which the chart cannot know of.
    for name in re.split(r" (?:, (?:or )?|n?or )", denial["drugs"].strip()) if denial else ():
        words = tuple(name.split())
        denied = [each.drug for each in drugs_in(words) if each.end == len(words)]
        for known in history.medications:
            taken = drugs_in(words_of(" ; ".join(known.fact.names)))
            if any(drug.ingredients & each.drug.ingredients for drug in denied for each in taken):
                return known
    return None
