"""Hands a reviewer's decision to the worker, and learns what became of it."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress

from kafka import KafkaConsumer

from chartsieve.audit.archive import Archive, open_archive
from chartsieve.audit.search import deliveries, with_term
from chartsieve.audit.writer import current_heads
from chartsieve.domain.errors import ChartsieveError
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Coordinates, Event
from chartsieve.messages import read_message
from chartsieve.review.decisions import Review, ReviewDecision
from chartsieve.review.eligibility import publishes, refusal
from chartsieve.settings import Settings
from chartsieve.streams.access import topic_identity
from chartsieve.streams.clients import consumer_client, producer_client
from chartsieve.streams.feed import partitions_of, poll
from chartsieve.streams.originals import NoOriginal, find_original
from chartsieve.streams.topics import Topics
from chartsieve.streams.worker.reviews import review_partition

LONGEST_REASON = 500
_QUOTED_WORDS = 6


class ReviewRefused(ChartsieveError):
    pass


def submit_review(
    settings: Settings,
    id: str,
    decision: ReviewDecision,
    reason: str,
    reviewer: str,
    via: str,
    patience: float = 30,
) -> Event | None:
    """The worker's audit event. With no answer in time it is None, and the review waits on its topic."""
    topics, reason = Topics(settings), " ".join(reason.split())
    topic = topic_identity(settings, topics.audit)
    with open_archive(settings) as archive, consumer_client(settings) as consumer:
        # The position is taken first: an event archived meanwhile is then seen twice, not missed.
        heads, partitions = current_heads(archive), partitions_of(consumer, topics.audit)
        delivered = deliveries(archive, id)
        entry = delivered[-1]
        related = list(_related(archive, entry.event))
        if cause := refusal(entry.event, decision, related):
            raise ReviewRefused(f"cannot {decision} it: {cause}")
        _check_reason(reason, settings, entry.event)
        firsts = consumer.beginning_offsets(partitions)
        seen = {
            at.partition: max(firsts[at], heads.next_position(f"{topic}/{at.partition}")) for at in partitions
        }
        review = Review(
            decision=decision,
            reviewer=reviewer,
            via=via,
            reason=reason,
            seen=seen,
            event=entry.row.event,
            publishes=publishes(decision, [each.event for each in delivered], related),
        )
        consumer.assign(partitions)
        for at, end in consumer.end_offsets(partitions).items():
            consumer.seek(at, end)
        with producer_client(settings) as producer:
            value, partition = review.to_json(settings.keyring.current), review_partition(settings, id)
            sent = producer.send(topics.reviews, value, id.encode(), partition=partition).get(30)
        return _answer(consumer, settings, Coordinates(topics.reviews, sent.partition, sent.offset), patience)


def _related(archive: Archive, subject: Event) -> Iterator[Event]:
    terms = [f"about {subject.id}", *(f"resource {name}" for name in subject.identity.versions)]
    if key := subject.received.key_digest:
        terms.append(f"deleted {key}")
    return (entry.event for term in terms for entry in with_term(archive, term))


def _check_reason(reason: str, settings: Settings, subject: Event) -> None:
    if not reason or len(reason) > LONGEST_REASON or not reason.isprintable():
        raise ReviewRefused(f"give a reason of 1 to {LONGEST_REASON} printable characters")
    try:
        value = find_original(settings, subject).value or b""
    except NoOriginal:
        return  # The worker refuses the review if it needs the original.
    text = value.decode(errors="replace")
    with suppress(ChartsieveError):
        text = " ".join(span.text for span in read_message(value).spans)
    note, words = " ".join(_words(text)), _words(reason)
    runs = (" ".join(words[at : at + _QUOTED_WORDS]) for at in range(len(words) - _QUOTED_WORDS + 1))
    if any(run in note for run in runs):
        raise ReviewRefused(
            "the reason quotes the note, and audit events hold no note text: use your own words"
        )


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _answer(
    consumer: KafkaConsumer, settings: Settings, review: Coordinates, patience: float
) -> Event | None:
    ends = time.monotonic() + patience
    while time.monotonic() < ends:
        for record in poll(consumer):
            event = read_event(record.value, settings.keyring)
            if event and event.coordinates == review:
                return event
    return None
