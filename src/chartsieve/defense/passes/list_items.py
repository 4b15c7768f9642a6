"""Reads a list's items with the line that introduces them, which alone gives a model nothing to judge."""

from collections.abc import Sequence
from dataclasses import replace

from chartsieve.clinical.headings import without_heading
from chartsieve.defense.evidence.readings import completes_its_lead_in
from chartsieve.defense.passes.authority import bare_claim
from chartsieve.defense.passes.claims import Assessment, Scorer
from chartsieve.defense.passes.compound_orders import read_in_parts
from chartsieve.domain.spans import Basis, Objection, Support, Verdict

_NAME = "lead-in"


async def read_without_lead_in(standing: Sequence[Assessment], scorer: Scorer) -> list[Assessment]:
    """An item that says something by itself must also pass alone, since a reader may take it at its word."""
    items = [
        replace(each.claim, text=bare_claim(without_heading(each.claim.span.text)))
        for each in standing
        if each.claim.span.lead_in and not completes_its_lead_in(each.claim.span)
    ]
    alone = await scorer.assess([(claim, claim.text) for claim in items])
    # A condition in the lead-in keeps the joined sentence from being read in parts.
    return alone + await read_in_parts([each for each in alone if each.is_supported], scorer)


def ruling_on_lead_in(of_items: Sequence[Sequence[Support | Objection]]) -> Support | Objection:
    """A lead-in stays if any item does, since that item passed with all of the lead-in's words before it."""
    if any(all(isinstance(result, Support) for result in results) for results in of_items):
        return Support(by=_NAME, basis=Basis.NEIGHBOUR)
    # Some sources publish what is only insufficient. The model must have read that, and not opposed it.
    objections = (result for results in of_items for result in results if isinstance(result, Objection))
    is_only_unproven = all(
        each.verdict is Verdict.INSUFFICIENT and each.score is not None for each in objections
    )
    verdict = Verdict.INSUFFICIENT if is_only_unproven else Verdict.CONTRADICTED
    return Objection(by=_NAME, basis=Basis.NEIGHBOUR, verdict=verdict)
