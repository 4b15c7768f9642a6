"""Decides what a conversation's later turns may add to a record."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.text.copies import what_goes
from chartsieve.text.spans import Site
from chartsieve.vocabulary import Action, Label, Question, Span


@dataclass(frozen=True)
class Sifted:
    turns: Record
    admitted: Sequence[Span]  # new findings, and judgments that passed
    hold: str | None  # why what was kept out needs a person


async def sift_turns(defense: Defense, question: Question, record: Record, said: Sequence[Site]) -> Sifted:
    labelled = await defense.label([site.span for site in said], record.results)
    turns = Record([_not_a_question(span) for span in labelled.spans])
    findings = Record([*record.spans, *turns.spans], record.results).findings
    turns = turns.updated(await defense.check(question, turns.judgments, findings))
    _, entailed = await asyncio.to_thread(what_goes, turns.withheld, said)
    spans, hold = defense.review(list(turns.without(site.span for site in entailed).spans), {})
    known = {_wording(span) for span in record.spans if span.action is Action.KEEP}
    admitted = {
        _wording(span): span
        for span in spans
        if span.action is Action.KEEP
        and span.label in (Label.FINDING, Label.JUDGMENT)
        and _wording(span) not in known
    }
    return Sifted(Record(spans), list(admitted.values()), hold)


def _not_a_question(span: Span) -> Span:
    """ "Is he not febrile?" reports nothing."""
    asks = span.label is Label.FINDING and span.text.rstrip("\"')").endswith("?")
    return replace(span, label=Label.OTHER) if asks else span


def _wording(span: Span) -> str:
    return span.text.casefold().rstrip(".")
