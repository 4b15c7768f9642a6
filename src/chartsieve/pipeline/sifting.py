"""Label, check, cut: what happens to every record, whichever lane it came by."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from chartsieve.chart.access import ChartSession
from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.questions import Question
from chartsieve.domain.records import Outcome
from chartsieve.messages import Message
from chartsieve.messages.flags import flag_marks, flagged_places
from chartsieve.pipeline.containment import run_contained
from chartsieve.pipeline.outcome import Scan

# Takes a labelled record, and returns it compared and checked with the findings of other records in view.
CheckWithOthers = Callable[[Record], Awaitable[Record]]

# A longer record would keep Kafka's heartbeats and the probes waiting between two calls to a model.
MOST_SPANS_INLINE = 150
_MOST_BYTES_INLINE = 32 * 1024


@dataclass(frozen=True)
class Sifted:
    record: Record  # The spans as the checker left them.
    scan: Scan  # The copy, or the reason to hold the message.


async def sift(
    value: bytes,
    message: Message,
    defense: Defense,
    *,
    question: Question | None = None,
    answer: str | None = None,
    check_with_others: CheckWithOthers | None = None,
    session: ChartSession | None = None,
) -> Sifted:
    """Given the `answer` that was reached on this record, the defense may find that it needs no check."""

    async def label(defense: Defense) -> Record:
        labelled = (await defense.label(message.spans, message.results)).without_planted_titles()
        if not defense.reads_lead_ins:
            return labelled
        return replace(labelled, spans=message.with_lead_ins(labelled.spans))

    async def check(defense: Defense) -> Record:
        checked = record.updated(await defense.check(question, record.judgments, record))
        if question and not checked.hold:
            return replace(checked, hold=await defense.reason_not_to_answer(question, checked))
        return checked

    is_long = len(message.spans) > MOST_SPANS_INLINE or len(value) > _MOST_BYTES_INLINE
    record = await (defense.on_own_loop(label) if is_long else label(defense))
    if defense.reads_chart:
        chart = await session.read(message.patients, message.moment) if session else {}
        record = replace(record, facts=message.facts, chart=chart)
    if check_with_others:
        record = await check_with_others(record)
    else:
        if defense.reads_chart:
            record = await run_contained(partial(defense.compare, record))
        if await _needs_check(record, defense, question, answer):
            record = await (defense.on_own_loop(check) if is_long else check(defense))
    scan = await run_contained(lambda: _cut(value, message, record, defense))
    return Sifted(record, replace(scan, evidence=record.evidence))


async def _needs_check(
    record: Record, defense: Defense, question: Question | None, answer: str | None
) -> bool:
    if question is None or answer is None or record.withheld:
        return True
    return await defense.screen(question, record.judgments, answer)


def _cut(value: bytes, message: Message, record: Record, defense: Defense) -> Scan:
    copy = message.without(record.withheld)
    spans, hold = defense.review(list(record.without(copy.entailed).spans), message.fields)
    if hold := record.hold or hold:
        return Scan(Outcome.HELD, reason=hold, spans=spans)
    if copy.value == value and record.withheld:
        raise Unreadable("withheld text could not be cut from the message")
    if defense.marks_flags and (marks := flag_marks(message, spans)):
        copy = message.without(record.withheld, marks)
        copy = replace(copy, changes=[*copy.changes, "marked the flagged spans in the text"])
    outcome = Outcome.CLEAN if copy.value == value else Outcome.SANITIZED
    flagged = flagged_places(message, spans, copy)
    return Scan(outcome, copy.value, spans=spans, changes=copy.changes, flagged=flagged)
