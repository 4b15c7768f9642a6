"""Decides what a conversation's later turns may add to a record."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chartsieve.defense.guards.admission import admit, asks, spans_of, statements
from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Findings, Record
from chartsieve.domain.policy import Trust
from chartsieve.domain.questions import Question
from chartsieve.domain.spans import Action, Label, Span
from chartsieve.text.copies import what_goes
from chartsieve.text.lists import with_lead_ins
from chartsieve.text.spans import LocatedSpan


@dataclass(frozen=True)
class SiftedTurns:
    record: Record  # Every span of the turns, with what became of it.
    admitted: Sequence[Span]  # The findings, the judgments that passed, and the lines that introduce them.
    hold: str | None  # Why a person should see what was kept out.


async def sift_turns(
    defense: Defense, question: Question, record: Record, located_spans: Sequence[LocatedSpan]
) -> SiftedTurns:
    labelled = await defense.label([located.span for located in located_spans], record.results)
    spoken: Sequence[Span] = [_unless_a_question(span) for span in labelled.spans]
    if defense.reads_lead_ins:
        spoken = with_lead_ins(spoken, located_spans)
    turns = await asyncio.to_thread(
        defense.compare, Record(spoken, record.results, chart=record.chart, allergies=record.allergies)
    )
    record = replace(record, allergies=turns.allergies)
    turns = Record(turns.spans)
    turns = await _checked(defense, question, record, turns, located_spans)
    spans, hold = defense.review(list(turns.spans), {})
    stated = list(statements(spans))
    if not hold:
        # The decider misses what is left out as surely as what is withheld, so the same safeguards apply.
        as_the_decider_sees_it = Record(spans).without(_left_out(spans, spans_of(stated)))
        _, hold = defense.review(list(as_the_decider_sees_it.spans), {})
    return SiftedTurns(Record(spans), admit(stated, list(statements(record.spans))), hold)


async def _checked(
    defense: Defense, question: Question, record: Record, turns: Record, located_spans: Sequence[LocatedSpan]
) -> Record:
    """Checks the turns' judgments until the evidence stops changing.

    A finding that goes with its withheld lead-in is no evidence, so what leant on it is checked again.
    """
    judgments = turns.judgments
    checked_against: Findings | None = None
    while True:
        both = replace(record, spans=[*record.spans, *_kept(turns.spans)], trust=Trust.UNTRUSTED)
        findings = both.findings
        if findings == checked_against:
            return turns
        turns = turns.updated(await defense.check(question, judgments, both))
        checked_against = findings
        _, entailed = await asyncio.to_thread(what_goes, turns.withheld, located_spans)
        turns = turns.without(located.span for located in entailed)
        judgments = _kept(turns.judgments)


def _kept(spans: Sequence[Span]) -> list[Span]:
    return [span for span in spans if span.action is not Action.WITHHOLD]


def _unless_a_question(span: Span) -> Span:
    """Relabels a finding that is a question, since "Is he not febrile?" reports nothing."""
    if span.label is Label.FINDING and asks(span):
        return replace(span, label=Label.OTHER)
    return span


def _left_out(spans: Sequence[Span], stated: Sequence[Span]) -> list[Span]:
    """The kept spans that are in no statement, such as a question whose reply could not be tied to it."""
    places = {(span.path, span.start) for span in stated}
    return [span for span in _kept(spans) if (span.path, span.start) not in places]
