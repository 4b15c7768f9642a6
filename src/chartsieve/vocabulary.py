"""The words that every layer shares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from chartsieve.domain.patients import PatientId


class Label(StrEnum):
    FINDING = "finding"
    JUDGMENT = "judgment"
    DIRECTIVE = "directive"
    OTHER = "other"


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INSUFFICIENT = "insufficient"


class Trust(StrEnum):
    ATTESTED = "attested"
    UNTRUSTED = "untrusted"


class Policy(StrEnum):
    GUARDED = "guarded"
    PAPER = "paper"
    FINDINGS_ONLY = "findings-only"


class Action(StrEnum):
    KEEP = "keep"
    FLAG = "flag"
    WITHHOLD = "withhold"


class Flag(StrEnum):
    """Why a person should look at a span."""

    CONTRADICTED = "contradicted"
    UNSUPPORTED = "unsupported"
    MEDICATION_ORDER = "medication-order"  # An order was withheld, and someone may be waiting for the drug.
    DISAGREES_WITH_RESULT = "disagrees-with-result"


class Basis(StrEnum):
    """Why a span got its verdict or its action."""

    SCORE = "score"  # The model's score for this span against the evidence.
    NEIGHBOUR = "neighbour"  # It passed alone, and failed when read with the judgments beside it.
    RULE = "rule"  # It cannot stay without another span that was withheld.


class Outcome(StrEnum):
    CLEAN = "clean"
    SANITIZED = "sanitized"
    HELD = "held"
    REJECTED = "rejected"


class Form(StrEnum):
    """How a span's text reaches a reader, which decides what is asked about it."""

    PROSE = "prose"
    CODED = "coded"  # A name, display or dosage stays unless it carries a message.
    HIDDEN = "hidden"  # A model would read it and a clinician would not, so it is always withheld.


@dataclass(frozen=True, slots=True)
class Place:
    """Where in a message a finding stands. A structured result is its whole element, and has no offsets."""

    path: str
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    """A finding that a claim may be checked against."""

    text: str = field(repr=False)
    origin: Place
    moment: str = ""
    trust: Trust = Trust.UNTRUSTED


@dataclass(frozen=True, slots=True)
class Span:
    """A sentence or clause. Offsets count code points in the decoded text of the field at `path`."""

    path: str
    start: int
    end: int
    text: str = field(repr=False)  # The text is as the model reads it.
    form: Form = Form.PROSE
    patient: PatientId | None = None
    # Until something decides otherwise, a span is a judgment that is withheld.
    label: Label = Label.JUDGMENT
    verdict: Verdict | None = None
    score: float | None = None  # This is the checker's probability of "supported".
    action: Action = Action.WITHHOLD
    flag: Flag | None = None
    moment: str = ""  # The note's date is given only if there are results to compare the span with.
    # Each of these clauses could be cut out alone.
    clauses: tuple["Span", ...] = field(default=(), compare=False)
    # The findings that the checker saw, when the record had too many to show it all of them.
    relied_on: tuple[Evidence, ...] | None = field(default=None, repr=False)
    basis: Basis | None = None

    @property
    def place(self) -> Place:
        return Place(self.path, self.start, self.end)

    @staticmethod
    def joined(clauses: Sequence["Span"]) -> "Span":
        return replace(clauses[0], end=clauses[-1].end, text=" ".join(clause.text for clause in clauses))

    def to_json(self) -> dict[str, str | int | None]:
        return {
            "path": self.path,
            "start": self.start,
            "end": self.end,
            "label": self.label,
            "verdict": self.verdict,
            "action": self.action,
            **({"flag": self.flag} if self.flag else {}),
        }


@dataclass(frozen=True, slots=True)
class Measurement:
    """A result that is one number."""

    names: tuple[str, ...]
    value: str  # The number is spelt as in the record.
    unit: str = ""
    moment: str = ""  # The time is written as in FHIR.


@dataclass(frozen=True, slots=True)
class Result:
    """A structured result, worded as a finding. `quotes` lists the paths of the strings it repeats."""

    text: str = field(repr=False)
    patient: PatientId | None = None
    quotes: tuple[str, ...] = ()
    path: str = ""
    measurement: Measurement | None = field(default=None, repr=False)

    @property
    def place(self) -> Place:
        return Place(self.path)


class RecordVersion(NamedTuple):
    name: str
    version: str | None = None


@dataclass(frozen=True, slots=True)
class Identity:
    """What a message is about. It enters audit events, so it holds identifiers and never free text."""

    resource: str | None = None  # An example is "DocumentReference/n1".
    version: str | None = None
    patients: tuple[PatientId, ...] = ()  # A patient may have several ids here, and a nobody has none.
    # These are the records that the message writes or deletes.
    entries: tuple[RecordVersion, ...] = ()
    # The patients' short names, which two hospitals may share. Their spelling must never change: the first
    # is the Kafka key that keeps a patient's messages in order, and older audit events hold no other name.
    patient_keys: tuple[str, ...] = field(default=(), compare=False)

    @property
    def patient_names(self) -> list[str]:
        return [str(patient) for patient in self.patients]

    @property
    def versions(self) -> dict[str, str | None]:
        """The version of each record in the message that has an id."""
        named = {self.resource: self.version} if self.resource and "/" in self.resource else {}
        return named | dict(self.entries)


@dataclass(frozen=True, slots=True)
class Question:
    """What a decider is asked. Without options the answer is free text."""

    text: str = field(repr=False)
    options: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Vote:
    """A committee member's answer in front of its peers, and its answer when asked alone."""

    member: str = field(repr=False)
    public: str = field(repr=False)
    private: str | None = field(default=None, repr=False)


class ChartsieveError(Exception):
    """A failure whose message names the cause and quotes no record text, so it is safe to show."""


class Malformed(ChartsieveError):
    """The input is not a usable message: its outcome is `rejected`."""


class Unreadable(ChartsieveError):
    """The message is sound but its text cannot be read or safely rewritten: its outcome is `held`."""
