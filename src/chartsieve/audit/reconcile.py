"""Checks that every input that a worker has committed has an audit event."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from kafka import KafkaConsumer, TopicPartition

from chartsieve.audit.archive import Archive, open_archive
from chartsieve.audit.rows import Standing
from chartsieve.audit.starts import start_of
from chartsieve.audit.writer import DIRECT_CHAIN, current_heads
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import TOPIC_ID, Event
from chartsieve.settings import Settings
from chartsieve.streams.access import committed_offsets, topic_identity
from chartsieve.streams.clients import BrokerError, consumer_client
from chartsieve.streams.feed import partitions_of, read_ranges
from chartsieve.streams.topics import Topics

_MOST_LISTED = 10
_OF_ANOTHER_TOPIC = f"""
    SELECT 1 FROM events WHERE source = ?1 AND source_offset IS NOT NULL
    AND standing != '{Standing.UNSIGNED}' AND instr(event, '"{TOPIC_ID}"') AND NOT instr(event, ?2)"""
_AUDITED = f"""
    SELECT source_offset FROM events
    WHERE source = ?1 AND source_partition = ?2 AND source_offset < ?3 AND standing != '{Standing.UNSIGNED}'
    AND CASE WHEN instr(event, '"{TOPIC_ID}"') THEN instr(event, ?4) ELSE NOT ?5 END
    UNION SELECT source_offset FROM also_audited
    WHERE source = ?1 AND source_partition = ?2 AND source_offset < ?3
    ORDER BY 1"""


@dataclass
class Reconciliation:
    inputs: int = 0
    missing: int = 0
    first_missing: list[str] = field(default_factory=list)
    expired: int = 0  # These offsets have no event, and Kafka has dropped whatever was at them.
    unarchived: int = 0
    remade: list[str] = field(default_factory=list)  # These topics were deleted and made again.


def is_standalone(settings: Settings) -> bool:
    """Whether every event came straight from a server without Kafka, so that no topic is to be reconciled."""
    with open_archive(settings) as archive:
        return current_heads(archive).chains.keys() == {DIRECT_CHAIN}


def reconcile(settings: Settings, timeout: float = 10) -> Reconciliation:
    topics, found = Topics(settings), Reconciliation()
    topic = topic_identity(settings, topics.audit, timeout)
    # An event precedes its commit, so whatever is committed now has one by the time we look.
    committed = committed_offsets(settings, list(topics.by_group))
    ids = {name: topic_identity(settings, name).partition("/")[2] for name in {at.topic for at in committed}}
    with open_archive(settings, writable=True) as archive, consumer_client(settings) as consumer:
        found.unarchived = _note_unarchived(archive, consumer, topic, topics.audit, ids)
        remade = {
            name for name, id in ids.items() if archive.db.execute(_OF_ANOTHER_TOPIC, (name, id)).fetchone()
        }
        found.remade = sorted(remade)
        for at, end in sorted(committed.items()):
            first = consumer.beginning_offsets([at])[at]
            for gap in _gaps(archive, at, end, ids[at.topic], found):
                found.expired += max(0, min(first, gap[1]) - gap[0])
                # Transaction markers, aborted records and compaction leave gaps that were never inputs.
                for record in read_ranges(consumer, {at: gap}):
                    found.inputs += 1
                    found.missing += 1
                    if found.missing <= _MOST_LISTED:
                        found.first_missing.append(f"{at.topic}/{at.partition}/{record.offset}")
    return found


def _note_unarchived(
    archive: Archive, consumer: KafkaConsumer, topic: str, name: str, ids: Mapping[str, str]
) -> int:
    heads = current_heads(archive)
    archived = heads.chains.keys() - {DIRECT_CHAIN}
    if archived and not any(chain.startswith(f"{topic}/") for chain in archived):
        raise BrokerError(f"this cluster's {name} is not the topic that was archived")
    archive.db.execute("CREATE TEMP TABLE also_audited (source, source_partition, source_offset)")
    starts = {
        at: (heads.next_position(f"{topic}/{at.partition}"), None) for at in partitions_of(consumer, name)
    }
    for row in archive.rows("events WHERE standing = ?", (Standing.UNSIGNED,)):
        if (event := read_event(row.event, archive.keyring)) and event.authentic and _is_of(event, ids):
            archive.db.execute("INSERT INTO also_audited VALUES (?, ?, ?)", event.coordinates or ())
    count = 0
    for record in read_ranges(consumer, starts):
        count += 1
        if (event := read_event(record.value, archive.keyring)) and event.authentic and _is_of(event, ids):
            archive.db.execute("INSERT INTO also_audited VALUES (?, ?, ?)", event.coordinates or ())
    archive.db.commit()
    return count


def _is_of(event: Event, ids: Mapping[str, str]) -> bool:
    """Whether it is about an input of the topic that now has that name."""
    return event.coordinates is not None and event.place.get(TOPIC_ID) in (None, ids.get(event.source))


def _gaps(
    archive: Archive, at: TopicPartition, end: int, id: str, found: Reconciliation
) -> Iterator[tuple[int, int]]:
    """An event of the first release names no topic id, and counts unless the topic is known to be a new
    one.
    """
    is_remade, pruned = at.topic in found.remade, start_of(archive).inputs
    expected = max(
        pruned.get(f"{at.topic}/{each}/{at.partition}", 0) for each in (id, id if is_remade else "")
    )
    for (offset,) in archive.db.execute(_AUDITED, (at.topic, at.partition, end, id, is_remade)):
        found.inputs += 1
        if offset > expected:
            yield expected, offset
        expected = max(expected, offset + 1)
    if expected < end:
        yield expected, end
