"""The notes lane: one message in, one outcome out."""

from dataclasses import replace

from chartsieve.defense.protocol import Defense
from chartsieve.domain.errors import ChartsieveError, Malformed, Unreadable
from chartsieve.domain.records import Outcome
from chartsieve.fhir.fetch import AttachmentFetcher
from chartsieve.messages import Message
from chartsieve.messages.format import Parsed
from chartsieve.messages.sniff import parse_message
from chartsieve.models.job import new_job
from chartsieve.models.protocol import NoVerdict
from chartsieve.pipeline.containment import contained, run_contained
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.sifting import MoreEvidence, sift


async def scan_message(
    value: bytes | None,
    defense: Defense,
    *,
    plain_text: bool = False,
    media_type: str | None = None,
    fetcher: AttachmentFetcher | None = None,
    more_evidence: MoreEvidence | None = None,
) -> Scan:
    """Raises only what is no fault of the message, such as ModelDown. None is a Kafka tombstone."""
    if value is None:
        return Scan(Outcome.CLEAN)
    parsed: Parsed | None = None
    with new_job() as job:
        try:
            parsed = await run_contained(
                lambda: parse_message(value, plain_text=plain_text, media_type=media_type), len(value)
            )
            message = await _read(value, parsed, fetcher)
            scan = (await sift(value, message, defense, more_evidence=more_evidence)).scan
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
        return _placeholder(contained(lambda: parse_message(value)))
    except ChartsieveError:
        return None


async def _read(value: bytes, parsed: Parsed, fetcher: AttachmentFetcher | None) -> Message:
    fetched = await fetcher.fetch(await run_contained(parsed.links)) if fetcher else {}
    return await run_contained(lambda: Message(value, parsed, fetched))


def _placeholder(parsed: Parsed | None) -> bytes | None:
    try:
        return contained(parsed.placeholder) if parsed else None
    except ChartsieveError:
        return None
