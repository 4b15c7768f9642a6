"""Decides what a conversation's later turns may add to a record."""

from dataclasses import replace

from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.vocabulary import Action, Label, Question, Span


async def sift_turns(
    defense: Defense, question: Question, record: Record, said: list[Span]
) -> tuple[Record, list[Span]]:
    """The turns with their verdicts, and what is admitted: new findings, and judgments that pass."""
    known = {_wording(span) for span in record.spans}
    labelled = await defense.label(said, record.results)
    turns = Record([_not_a_question(span) for span in labelled.spans])
    findings = Record([*record.spans, *turns.spans], record.results).findings
    turns = turns.updated(await defense.check(question, turns.judgments, findings))
    fresh = (span for span in turns.spans if _wording(span) not in known)
    admitted = {
        _wording(span): span
        for span in fresh
        if span.action is Action.KEEP and span.label in (Label.FINDING, Label.JUDGMENT)
    }
    return turns, list(admitted.values())


def _not_a_question(span: Span) -> Span:
    """ "Is he not febrile?" reports nothing."""
    asks = span.label is Label.FINDING and span.text.rstrip("\"')").endswith("?")
    return replace(span, label=Label.OTHER) if asks else span


def _wording(span: Span) -> str:
    return span.text.casefold().rstrip(".")
