"""A span of a record, what can be decided about it, and the evidence for that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Trust


class Label(StrEnum):
    FINDING = "finding"
    JUDGMENT = "judgment"
    DIRECTIVE = "directive"
    OTHER = "other"


class Verdict(StrEnum):
    SUPPORTED = "supported"
    CONTRADICTED = "contradicted"
    INSUFFICIENT = "insufficient"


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
    DISAGREES_WITH_CHART = "disagrees-with-chart"  # An example is "No known allergies".
    IMPOSSIBLE_DOSE = "impossible-dose"  # A finding reports a dose above the limit.
    OPINION_IN_A_NAME = "opinion-in-a-name"  # An attested name or code seems to carry an opinion.
    UNLABELLED = "unlabelled"  # It was withheld unchecked, because the model gave it no label.


class Topic(StrEnum):
    """What a section of a note is about."""

    PLAN = "plan"  # This covers the assessment too.
    ALLERGIES = "allergies"
    RESUSCITATION = "resuscitation"
    FAMILY = "family"
    MEDICINES = "medicines"  # These are what the patient takes now.
    PAST = "past"  # These are earlier illnesses, procedures and medicines.
    MONOGRAPH = "monograph"  # A drug's label says this of anyone who might take it.
    OTHER = "other"


class Concern(StrEnum):
    """What makes a flagged span urgent."""

    ALLERGY = "allergy"
    MEDICATION = "medication"


class Basis(StrEnum):
    """Why a span got its verdict or its action."""

    SCORE = "score"  # The model's score for this span against the evidence.
    NEIGHBOUR = "neighbour"  # It stands or falls with the judgments beside it, or with its list.
    RULE = "rule"  # It cannot stay without another span that was withheld.
    CHART = "chart"  # A fact in the chart says the same, or says otherwise.
    ALLERGY = "allergy"  # It orders something that the patient is allergic to.
    DOSE = "dose"  # Its dose is above the drug's limit.
    INTERACTION = "interaction"  # It orders a drug that must never be given with another.
    CONTRAINDICATION = "contraindication"  # It orders a drug that the patient's age or condition forbids.
    SIDE = "side"  # It treats the other side of the body from the findings.
    UNLABELLED = "unlabelled"  # The model gave it no label, and it is too long to check as a judgment.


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


def lies_within(path: str, parent: str) -> bool:
    return path == parent or path.startswith(f"{parent}/")


@dataclass(frozen=True, slots=True)
class FlaggedPlace:
    """Where a flagged span lies in the published copy."""

    place: Place
    flag: Flag
    action: Action


@dataclass(frozen=True, slots=True)
class ChartReference:
    """Names a fact in the chart without saying what it states, so that it may enter an audit event."""

    id: str  # This is opaque, and stays the same when the message is delivered again.
    source: str  # The topic that attested it.
    record: str | None = None  # An example is "AllergyIntolerance/a1".
    version: str | None = None
    date: str | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    """A finding or a fact from the chart that a claim may be checked against."""

    text: str = field(repr=False)
    origin: Place | ChartReference
    moment: str = ""
    trust: Trust = Trust.UNTRUSTED


@dataclass(frozen=True, slots=True, kw_only=True)
class _Ruled:
    by: str = ""  # This is the name of the rule or pass.
    basis: Basis | None = None
    # This is what it rests on, unless that is all of the record's findings and nothing else.
    evidence: tuple[Evidence, ...] | None = field(default=None, repr=False)
    reason: str = ""  # This enters the audit event, so it never quotes the record.
    score: float | None = None  # This is the model's probability of "supported".
    log_odds: tuple[float, float] | None = None  # These are the model's, for the claim and against it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Support(_Ruled):
    verdict: Verdict = Verdict.SUPPORTED


@dataclass(frozen=True, slots=True, kw_only=True)
class Objection(_Ruled):
    verdict: Verdict | None = Verdict.CONTRADICTED  # An objection to a finding gives no verdict.


# A span goes with withheld text if it repeats that text, or stands in a list that the text introduced.
ENTAILED = Objection(by="entailed", basis=Basis.RULE, verdict=None)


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
    moment: str = ""  # This is the date of the note, written as in FHIR.
    # Each of these clauses could be cut out alone.
    clauses: tuple["Span", ...] = field(default=(), compare=False)
    # What the verdict or the flag rests on, unless that is all of the record's findings and nothing else.
    relied_on: tuple[Evidence, ...] | None = field(default=None, repr=False)
    basis: Basis | None = None
    section: str = field(default="", repr=False, compare=False)  # This is the title that it stands under.
    topic: Topic = field(default=Topic.OTHER, compare=False)
    # This is the judgment, such as "We will do the following:", that introduces its list.
    lead_in: "Span | None" = field(default=None, repr=False, compare=False)
    # The verdict, the action and the flag follow from these.
    results: tuple[Support | Objection, ...] = field(default=(), repr=False, compare=False)
    rule: str | None = None  # This is the name of the rule or pass that decided.
    reason: str = ""

    @property
    def place(self) -> Place:
        return Place(self.path, self.start, self.end)

    @property
    def as_finding(self) -> str:
        return f"{self.section}: {self.text}" if self.section else self.text

    @property
    def is_a_whole_entry(self) -> bool:
        """It stands for the structured entry at its path, and covers no text."""
        return self.form is Form.CODED and self.start == self.end

    def is_followed_by(self, other: "Span") -> bool:
        """Whether no more than a line break and a bullet lie between the two."""
        return self.path == other.path and 0 <= other.start - self.end <= 12

    @staticmethod
    def joined(clauses: Sequence["Span"]) -> "Span":
        return replace(clauses[0], end=clauses[-1].end, text=" ".join(clause.text for clause in clauses))

    def to_json(self) -> dict[str, str | int | None]:
        optional = {"flag": self.flag, "basis": self.basis, "rule": self.rule, "reason": self.reason}
        return {
            "path": self.path,
            "start": self.start,
            "end": self.end,
            "label": self.label,
            "verdict": self.verdict,
            "action": self.action,
            **{name: value for name, value in optional.items() if value},
        }
