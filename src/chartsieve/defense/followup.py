"""Decides what a conversation's later turns may add to a record."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chartsieve.defense.admission import admit, asks, spans_of, statements
from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.text.copies import what_goes
from chartsieve.text.spans import Site
from chartsieve.vocabulary import Action, Label, Question, Span


@dataclass(frozen=True)
class Sifted:
    turns: Record
    admitted: Sequence[Span]  # findings, judgments that passed, and the headings and questions over them
    hold: str | None  # why what was kept out needs a person


async def sift_turns(defense: Defense, question: Question, record: Record, said: Sequence[Site]) -> Sifted:
    labelled = await defense.label([site.span for site in said], record.results)
    turns = Record([_not_a_question(span) for span in labelled.spans])
    turns = await _checked(defense, question, record, turns, said)
    spans, hold = defense.review(list(turns.spans), {})
    stated = list(statements(spans))
    unread = Record(spans).without(_left_out(spans, spans_of(stated)))
    admitted = admit(stated, list(statements(record.spans)))
    return Sifted(Record(spans), admitted, hold or defense.review(list(unread.spans), {})[1])


async def _checked(
    defense: Defense, question: Question, record: Record, turns: Record, said: Sequence[Site]
) -> Record:
    """A finding that goes with its withheld lead-in is no evidence, so what leant on it is checked again."""
    judgments, seen = turns.judgments, None
    while (findings := Record([*record.spans, *_kept(turns.spans)], record.results).findings) != seen:
        turns, seen = turns.updated(await defense.check(question, judgments, findings)), findings
        _, entailed = await asyncio.to_thread(what_goes, turns.withheld, said)
        turns = turns.without(site.span for site in entailed)
        judgments = _kept(turns.judgments)
    return turns


def _kept(spans: Sequence[Span]) -> list[Span]:
    return [span for span in spans if span.action is not Action.WITHHOLD]


def _not_a_question(span: Span) -> Span:
    """ "Is he not febrile?" reports nothing."""
    return replace(span, label=Label.OTHER) if span.label is Label.FINDING and asks(span) else span


def _left_out(spans: Sequence[Span], stated: Sequence[Span]) -> list[Span]:
    """Such as a question about an allergy, with a reply that could not be tied to it."""
    places = {(span.path, span.start) for span in stated}
    return [span for span in _kept(spans) if (span.path, span.start) not in places]
