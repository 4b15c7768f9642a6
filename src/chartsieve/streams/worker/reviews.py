"""The reviews lane: a reviewer's release or rejection, checked against what has happened since."""

import asyncio
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from chartsieve.domain.errors import ChartsieveError
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Event, ReviewOutcome
from chartsieve.logs import get_logger
from chartsieve.models.job import Usage
from chartsieve.pipeline.containment import run_contained
from chartsieve.pipeline.notes import placeholder_for
from chartsieve.review.decisions import Review, ReviewDecision, read_review
from chartsieve.review.eligibility import refusal, settles, supersedes
from chartsieve.review.release import released_copy
from chartsieve.review.settlement import Settlement, review_event
from chartsieve.settings import Settings
from chartsieve.streams.clients import BrokerError, consumer_client
from chartsieve.streams.feed import partitions_of, read_ranges
from chartsieve.streams.intake import Incoming, foreign
from chartsieve.streams.note_outputs import BARE_PLACEHOLDER
from chartsieve.streams.originals import find_original
from chartsieve.streams.outgoing import Outgoing, audit_message, our_headers
from chartsieve.streams.topics import Topics
from chartsieve.streams.worker.chart_watch import ChartWatch
from chartsieve.streams.worker.lanes import Delivery
from chartsieve.streams.worker.metrics import Metrics

log = get_logger(__name__)

T = TypeVar("T")


class _Refused(ChartsieveError):
    pass


@dataclass(frozen=True)
class ReviewsLane:
    """Its records must be handled one at a time: each reads the audit events of those before it."""

    settings: Settings
    topics: Topics
    limits: Mapping[str, int]
    metrics: Metrics
    chart: ChartWatch

    async def handle(self, record: Incoming) -> Delivery:
        keyring = self.settings.keyring
        review = read_review(record.value, keyring)
        subject = read_event(review.event, keyring) if review else None
        try:
            if not (review and subject):
                raise _Refused("the review was not signed by a known key")
            # Two reviews of one message must share a partition, or they could both take effect.
            if record.partition != await self._ask(partial(review_partition, self.settings, subject.id)):
                raise _Refused("the review is on another partition than its message's")
            outputs = await self._outputs(record, review, subject)
            await self.chart.review(subject.id, is_withdrawn=review.decision is ReviewDecision.REJECT)
            settlement = Settlement(_outcome(review), output=outputs[0].value if outputs else None)
        except ChartsieveError as error:
            outputs, settlement = [], Settlement(ReviewOutcome.REFUSED, str(error))
        event = review_event(settlement, review, subject, record.origin, keyring.current)
        counted = partial(self.metrics.published, record, settlement.outcome, (), Usage(), settlement.refusal)
        audit = audit_message(self.topics, record.id, event, our_headers(record.id, settlement.outcome, 0))
        return Delivery(audit, outputs, counted)

    async def _outputs(self, record: Incoming, review: Review, subject: Event) -> list[Outgoing]:
        output = await self._revision(record, review, subject) if review.publishes else None
        # The audit topic is read last, to leave a newer version the least time to slip past.
        # An event with this record's id comes from an earlier delivery of this very review.
        events = [e for e in await self._ask(lambda: list(self._since(review, subject))) if e.id != record.id]
        if cause := refusal(subject, review.decision, events):
            raise _Refused(cause)
        return [output] if output and not any(supersedes(event, subject) for event in events) else []

    async def _revision(self, record: Incoming, review: Review, subject: Event) -> Outgoing:
        original = await self._ask(partial(find_original, self.settings, subject))
        rewrite = released_copy if review.decision is ReviewDecision.RELEASE else placeholder_for
        value = await run_contained(lambda: rewrite(original.value or b"")) or BARE_PLACEHOLDER
        headers = [
            *foreign(original.headers),
            *our_headers(record.id, _outcome(review), 0, revises=subject.id),
        ]
        output = Outgoing(self.topics.sanitized, original.key, value, headers)
        if output.size > self.limits[output.topic]:
            raise _Refused(
                f"it is too large for {output.topic}: raise max.message.bytes and restart the workers"
            )
        return output

    def _since(self, review: Review, subject: Event) -> Iterator[Event]:
        """The events about the subject that the reviewer had not seen."""
        with consumer_client(self.settings) as consumer:
            partitions = partitions_of(consumer, self.topics.audit)
            starts = {at: review.seen.get(at.partition, 0) for at in partitions}
            firsts, ends = consumer.beginning_offsets(partitions), consumer.end_offsets(partitions)
            if not all(firsts[at] <= start <= ends[at] for at, start in starts.items()):
                raise _Refused("the audit topic no longer shows what has happened since: review it again")
            for record in read_ranges(consumer, {at: (start, None) for at, start in starts.items()}):
                event = read_event(record.value, self.settings.keyring)
                if event and (settles(event, subject) or supersedes(event, subject)):
                    yield event

    async def _ask(self, question: Callable[[], T]) -> T:
        """A broker that is away is no reason to refuse a review."""
        while True:
            try:
                return await asyncio.to_thread(question)
            except BrokerError as error:
                log.warning("a review waits for Kafka", error=str(error))
                await asyncio.sleep(5)


def review_partition(settings: Settings, message_id: str) -> int:
    with consumer_client(settings) as consumer:
        return zlib.crc32(message_id.encode()) % len(partitions_of(consumer, Topics(settings).reviews))


def _outcome(review: Review) -> ReviewOutcome:
    return ReviewOutcome.RELEASED if review.decision is ReviewDecision.RELEASE else ReviewOutcome.WITHDRAWN
