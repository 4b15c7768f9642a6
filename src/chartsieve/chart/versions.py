"""What the chart keeps of a record, and which of two messages about it stands.

These types are stored as JSON, so the names of their fields belong to the store's format.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import timedelta

from chartsieve.domain.facts import Fact
from chartsieve.domain.moments import time_between
from chartsieve.domain.patients import PatientId
from chartsieve.domain.statements import Cause, Link, RecordName, Revision
from chartsieve.text.fact_wording import stopped

# Senders' clocks differ by less than this many seconds, and a topic that was made again by more.
_CLOCK_SKEW = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class Stamp:
    """Says how new a statement is, by its sender's word and by its arrival."""

    revision: Revision = Revision()  # noqa: RUF009
    message: str  # This is the id of the message's audit event.
    source: str
    time: float
    partition: int | None = None
    offset: int | None = None

    def follows(self, other: "Stamp") -> bool:
        mine, theirs = self.revision, other.revision
        numbers = [int(each.version or 0) for each in (mine, theirs) if _is_number(each.version)]
        if mine.series == theirs.series and len(set(numbers)) == 2:
            return numbers[0] > numbers[1]
        if elapsed := time_between(theirs.written, mine.written):
            return elapsed > timedelta(0)
        in_one_partition = (self.source, self.partition) == (other.source, other.partition)
        in_one_log = in_one_partition and abs(self.time - other.time) < _CLOCK_SKEW
        if in_one_log and self.offset is not None and other.offset is not None:
            return self.offset > other.offset
        return self.time >= other.time


@dataclass(frozen=True, slots=True, kw_only=True)
class Sentence:
    """A fact from a note, and where it began, so that a reviewer can take it out."""

    fact: Fact
    start: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Version:
    """The newest version of one record. Once it is taken back it states nothing, and keeps older ones out."""

    name: RecordName
    part_of: tuple[RecordName, ...]
    patient: PatientId | None
    stamp: Stamp
    label: str | None = None
    facts: tuple[Fact, ...] = ()
    sentences: tuple[Sentence, ...] = ()
    links: tuple[Link, ...] = ()
    # A review can be corrected, so what it takes out is hidden and not deleted.
    is_withdrawn: bool = False
    withheld: tuple[tuple[str, int], ...] = ()  # Each is the path and the start of a sentence.

    @property
    def names(self) -> tuple[RecordName, ...]:
        return tuple(dict.fromkeys((self.name, *self.part_of)))

    @property
    def standing_facts(self) -> list[Fact]:
        if self.is_withdrawn:
            return []
        kept = (each.fact for each in self.sentences if (each.fact.path, each.start) not in self.withheld)
        return [*self.facts, *kept]

    @property
    def standing_links(self) -> tuple[Link, ...]:
        return () if self.is_withdrawn else self.links

    def after(self, recalls: Iterable["Recall"]) -> "Version":
        """What is left of it once those of the recalls that reach it have taken effect."""
        version = self
        for recall in recalls:
            if recall.stamp.message == self.stamp.message:
                continue
            if recall.cause is not Cause.REPLACED and not recall.stamp.follows(self.stamp):
                continue
            if recall.cause is Cause.STOPPED:
                written = recall.stamp.revision.written
                version = replace(version, facts=tuple(stopped(fact, written) for fact in version.facts))
            else:
                version = replace(version, facts=(), sentences=(), links=())
        return version


@dataclass(frozen=True, slots=True, kw_only=True)
class Recall:
    """A retraction as it is kept, since what it takes back may arrive after it, or arrive again."""

    name: RecordName
    cause: Cause
    stamp: Stamp


@dataclass(frozen=True, slots=True)
class Change:
    """All that one message does to the chart."""

    versions: tuple[Version, ...] = ()
    recalls: tuple[Recall, ...] = ()


def message_name(id: str) -> RecordName:
    """Every version is part of the message that brought it, which is what a reviewer acts on."""
    return RecordName(id, "(message)")


def key_name(source: str, key: bytes) -> RecordName:
    """Every version is part of its Kafka key, which is what a tombstone deletes."""
    return RecordName(f"{source} {key.hex()}", "(key)")


def _is_number(version: str | None) -> bool:
    return version is not None and version.isascii() and version.isdecimal() and len(version) < 20
