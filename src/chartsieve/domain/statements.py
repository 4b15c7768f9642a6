"""What a message would change in the chart, whatever its format, if its source were attested."""

import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from chartsieve.domain.facts import Fact
from chartsieve.domain.patients import PatientId


@dataclass(frozen=True, slots=True)
class RecordName:
    """What a sender calls a record, so that a later message can correct it or take it back."""

    name: str = field(repr=False)  # An example is "Observation/k1".
    authority: str = ""  # The server or facility that gave the name, if the message says.
    # An order number or an allergen names a record only within one patient's chart.
    patient: PatientId | None = None


@dataclass(frozen=True, slots=True)
class Revision:
    """What a sender says of how new a record is."""

    version: str | None = None
    series: str = ""  # Versions can be compared only within one series.
    written: str = ""  # The time is written as in FHIR.


@dataclass(frozen=True, slots=True)
class Link:
    """Says that another id belongs to the patient of its entry."""

    other: PatientId
    # A merge is a decision that two charts are one. Any other link only lists a number, which may be wrong.
    is_merge: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One version of one record. It takes the place of all that earlier versions said."""

    name: RecordName | None  # A record with no name is known by what it says.
    patient: PatientId | None
    revision: Revision = Revision()
    # A retraction of any of these reaches this entry too. Examples are its order and its document.
    part_of: tuple[RecordName, ...] = ()
    label: str | None = None  # Audit events call it this, or else by the name of its message.
    facts: tuple[Fact, ...] = ()
    links: tuple[Link, ...] = ()
    paths: tuple[str, ...] = ()  # Its text lies at or below these paths of the message.
    moment: str = ""  # This is the date of that text.
    is_note: bool = False  # The sentences of a note are facts too.
    is_preliminary: bool = False


class Cause(StrEnum):
    DELETED = "deleted"  # A later message may write the record again.
    REPLACED = "replaced"  # Another document has taken its place, even if this one arrives afterwards.
    STOPPED = "stopped"  # An order has ended, and its drug is remembered as stopped.


@dataclass(frozen=True, slots=True)
class Retraction:
    """Takes back a record, and all that is part of it. It never reaches an entry of its own message."""

    name: RecordName
    cause: Cause = Cause.DELETED
    revision: Revision = Revision()


@dataclass(frozen=True, slots=True)
class Statements:
    entries: tuple[Entry, ...] = ()
    retractions: tuple[Retraction, ...] = ()

    @classmethod
    def of_bare_note(cls) -> "Statements":
        """For a text with no record around it, whose patient only the caller knows."""
        return cls((Entry(name=None, patient=None, paths=("",), is_note=True),))

    @property
    def facts(self) -> list[Fact]:
        return [fact for entry in self.entries for fact in entry.facts]

    def below(self, prefix: str) -> "Statements":
        """With its paths as they are inside an envelope."""
        return self.changed(
            lambda entry: replace(
                entry,
                paths=tuple(prefix + path for path in entry.paths),
                facts=tuple(replace(fact, path=prefix + fact.path) for fact in entry.facts),
            )
        )

    def changed(self, change: Callable[[Entry], Entry]) -> "Statements":
        return replace(self, entries=tuple(map(change, self.entries)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Arrival:
    """How a message reached us. It orders the versions of a record whose sender does not."""

    id: str = field(default_factory=lambda: str(uuid.uuid4()))  # This is the id of its audit event.
    time: float = field(default_factory=time.time)
    partition: int | None = None
    offset: int | None = None
    key: bytes | None = field(default=None, repr=False)  # A tombstone deletes all that came under its key.
