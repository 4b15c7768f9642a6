"""The notes lane: one message in, one outcome out."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.fhir.fetch import AttachmentFetcher
from chartsieve.messages import Message
from chartsieve.messages.format import Parsed
from chartsieve.messages.sniff import parse_message
from chartsieve.models.job import new_job
from chartsieve.models.protocol import NoVerdict
from chartsieve.pipeline.outcome import Scan
from chartsieve.vocabulary import ChartsieveError, Malformed, Outcome, Unreadable

T = TypeVar("T")

_LARGEST_INLINE = 16 * 1024


async def scan_message(
    value: bytes | None,
    defense: Defense,
    *,
    plain_text: bool = False,
    fetcher: AttachmentFetcher | None = None,
) -> Scan:
    """Raises only what is no fault of the message, such as ModelDown."""
    if value is None:
        return Scan(Outcome.CLEAN)
    parsed: Parsed | None = None
    with new_job() as job:
        try:
            parsed = await step(lambda: parse_message(value, plain_text=plain_text), len(value))
            scan = await _scan(value, parsed, defense, fetcher)
        except Malformed as error:
            scan = Scan(Outcome.REJECTED, reason=str(error))
        except (Unreadable, NoVerdict) as error:
            scan = Scan(Outcome.HELD, reason=str(error))
    if scan.outcome is Outcome.HELD:
        scan = replace(scan, output=_placeholder(parsed))
    return replace(scan, usage=job.usage, identity=parsed.identity if parsed else scan.identity)


def placeholder_for(value: bytes) -> bytes | None:
    """What subscribers get in place of `value` when it is held. None if it is not a message."""
    try:
        return _placeholder(_contained(lambda: parse_message(value)))
    except ChartsieveError:
        return None


async def _scan(value: bytes, parsed: Parsed, defense: Defense, fetcher: AttachmentFetcher | None) -> Scan:
    fetched = await fetcher.fetch(await step(parsed.links)) if fetcher else {}
    message = await step(lambda: Message(value, parsed, fetched))
    record = await defense.label(message.spans, message.results)
    record = record.updated(await defense.check(None, record.judgments, record.findings))
    return await step(lambda: cut(value, message, record, defense))


def cut(value: bytes, message: Message, record: Record, defense: Defense) -> Scan:
    copy = message.without(record.withheld)
    spans, hold = defense.review(list(record.without(copy.entailed).spans), message.fields)
    if hold:
        return Scan(Outcome.HELD, reason=hold, spans=spans, evidence=record.evidence)
    outcome = Outcome.CLEAN if copy.value == value else Outcome.SANITIZED
    if outcome is Outcome.CLEAN and record.withheld:
        raise Unreadable("withheld text could not be cut from the message")
    return Scan(outcome, copy.value, spans=spans, evidence=record.evidence, changes=copy.changes)


def _placeholder(parsed: Parsed | None) -> bytes | None:
    try:
        return _contained(parsed.placeholder) if parsed else None
    except ChartsieveError:
        return None


async def step(work: Callable[[], T], size: int | None = None) -> T:
    """Kafka's heartbeats share the event loop, so only work on a few bytes is done on it.

    Give no `size` where it does not foretell the time: a small message can hold a slow PDF.
    """
    is_quick = size is not None and size <= _LARGEST_INLINE
    return _contained(work) if is_quick else await asyncio.to_thread(_contained, work)


def _contained(work: Callable[[], T]) -> T:
    """A fault in a reader or writer holds its message. Its words may quote the record, so they stay here."""
    try:
        return work()
    except ChartsieveError:
        raise
    except Exception as error:
        kind = type(error).__name__
    raise Unreadable(f"an internal error ({kind}) stopped the reading or rewriting of this message")
