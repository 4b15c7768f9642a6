"""Settles by rule the judgments that an allergy or the chart decides, before the model weighs the rest."""

import asyncio
from collections.abc import Container, Sequence

from chartsieve.defense.charted.allergy_rules import (
    allergy_denied,
    allergy_to_what_is_given,
    allergy_warned_of,
)
from chartsieve.defense.charted.conditions import compare_diagnosis, sides_in
from chartsieve.defense.charted.history import Comparison, History
from chartsieve.defense.charted.lasting import old_orders
from chartsieve.defense.charted.medications import compare_medication
from chartsieve.domain.spans import Basis, Evidence, Place, Span, Verdict
from chartsieve.models.protocol import Model


async def settle(
    model: Model,
    judgments: Sequence[Span],
    *,
    findings: Sequence[Evidence],
    history: History,
    listed_allergies: Container[Place],
) -> dict[Span, Comparison]:
    def compare_all() -> dict[Span, Comparison]:
        sides = frozenset[str]().union(*(sides_in(finding.text) for finding in findings))
        compared = {
            span: _compare(span, history, sides, is_listed=span.place in listed_allergies)
            for span in judgments
        }
        return {span: comparison for span, comparison in compared.items() if comparison}

    compared = await asyncio.to_thread(compare_all)
    in_doubt = [comparison.known for comparison in compared.values() if comparison.may_be_an_order]
    orders = await old_orders(model, in_doubt)
    return {
        span: comparison
        for span, comparison in compared.items()
        if not (comparison.may_be_an_order and comparison.known in orders)
    }


def _compare(span: Span, history: History, sides: frozenset[str], *, is_listed: bool) -> Comparison | None:
    """`sides` are those that the record's own findings speak of."""
    if allergy := allergy_to_what_is_given(span.text, history.allergies, is_listed=is_listed):
        return Comparison(Verdict.CONTRADICTED, allergy, Basis.ALLERGY)
    if not history.charted:
        return None
    if allergy := allergy_denied(span.text, history):
        return Comparison(Verdict.CONTRADICTED, allergy)
    if allergy := allergy_warned_of(span.text, history):
        return Comparison(Verdict.SUPPORTED, allergy)
    if comparison := compare_medication(span.text, history):
        return comparison
    comparison = compare_diagnosis(span, history)
    # The other knee may well be ill too, and findings about it let the model say so.
    if comparison and comparison.verdict is Verdict.INSUFFICIENT and sides_in(span.text) <= sides:
        return None
    return comparison
