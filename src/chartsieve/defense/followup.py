"""Decides what a conversation's later turns may add to a record."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.text.clauses import stands_alone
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
    return Sifted(Record(spans), list(_admitted(spans, known)), hold)


def _admitted(spans: Sequence[Span], known: set[str]) -> Iterator[Span]:
    """A heading reports nothing alone, yet "Family history:" changes what the lines under it mean."""
    headings: list[Span] = []
    above = None
    for span in spans:
        if above and (above.path != span.path or (_is_heading(span) and not _is_heading(above))):
            headings = []
        above = span
        if span.action is not Action.KEEP:
            continue
        if _is_heading(span):
            headings.append(span)
        elif span.label in (Label.FINDING, Label.JUDGMENT) and _wording(span) not in known:
            known.add(_wording(span))
            yield from (*headings, span)
            headings = []


def _is_heading(span: Span) -> bool:
    if span.label is Label.OTHER:
        return not _asks(span)
    return span.label is Label.FINDING and span.text.endswith(":") and not stands_alone(span.text)


def _not_a_question(span: Span) -> Span:
    """ "Is he not febrile?" reports nothing."""
    return replace(span, label=Label.OTHER) if span.label is Label.FINDING and _asks(span) else span


def _asks(span: Span) -> bool:
    return span.text.rstrip("\"')").endswith("?")


def _wording(span: Span) -> str:
    return span.text.casefold().rstrip(".")
