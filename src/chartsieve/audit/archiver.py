"""Drains the audit topic into the archive. The archive itself says where to resume."""

import threading
import time
from itertools import islice

from kafka import KafkaConsumer

from chartsieve.audit.search import is_settled
from chartsieve.audit.writer import Writer, current_heads, open_writer
from chartsieve.domain.errors import ChartsieveError
from chartsieve.logs import get_logger
from chartsieve.settings import Settings
from chartsieve.streams.access import topic_identity
from chartsieve.streams.clients import BrokerError, consumer_client
from chartsieve.streams.feed import partitions_of, poll, read_ranges
from chartsieve.streams.holds import pass_settled_holds
from chartsieve.streams.topics import Topics

log = get_logger(__name__)

_BATCH = 500
_ROUND = 30.0  # The archiver looks for new partitions, a new topic and settled holds this often, in seconds.


def catch_up(settings: Settings) -> int:
    """Archives up to where the topic ends now, and returns how many events were new."""
    return _round(settings, threading.Event(), 0)


def keep_archiving(settings: Settings, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            _round(settings, stop, _ROUND)
        except BrokerError as error:
            log.warning("the archiver waits for Kafka", error=str(error))
            stop.wait(5)


def _round(settings: Settings, stop: threading.Event, follow_seconds: float) -> int:
    topics = Topics(settings)
    topic = topic_identity(settings, topics.audit)
    with open_writer(settings) as writer, consumer_client(settings) as consumer:
        added = _drain(writer, consumer, topic, topics.audit, stop)
        pass_settled_holds(settings, topics, lambda id: is_settled(writer.archive, id))
        ends = time.monotonic() + follow_seconds
        while time.monotonic() < ends and not stop.is_set():
            if records := poll(consumer):
                added += writer.append(topic, records)
    return added


def _drain(writer: Writer, consumer: KafkaConsumer, topic: str, name: str, stop: threading.Event) -> int:
    added = writer.append(topic, ())  # This signs the heads afresh, in case the key was rotated.
    heads = current_heads(writer.archive)
    starts = {at: heads.next_position(f"{topic}/{at.partition}") for at in partitions_of(consumer, name)}
    if any(starts[at] > end for at, end in consumer.end_offsets(list(starts)).items()):
        raise ChartsieveError(
            f"{name} ends before the archive does, so Kafka has lost events: see docs/audit.md"
        )
    records = read_ranges(consumer, {at: (start, None) for at, start in starts.items()})
    while not stop.is_set() and (batch := list(islice(records, _BATCH))):
        added += writer.append(topic, batch)
    return added
