"""A record whose spans have been labelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Trust
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Action, Basis, Evidence, Form, Label, Place, Span

Findings = Mapping[PatientId | None, Sequence[Evidence]]  # by patient


@dataclass(frozen=True)
class Record:
    spans: Sequence[Span]
    results: Sequence[Result] = ()
    trust: Trust = Trust.UNTRUSTED

    @property
    def judgments(self) -> list[Span]:
        """The judgments that a checker could save. Hidden text and messages in coded fields just go."""
        return [span for span in self.spans if span.label is Label.JUDGMENT and span.form is Form.PROSE]

    @property
    def withheld(self) -> list[Span]:
        return [span for span in self.spans if span.action is Action.WITHHOLD]

    @property
    def evidence(self) -> list[Span | Result]:
        # A result that repeats a suspect string would smuggle that string to the checker.
        suspect = {span.path for span in self.spans if span.label in (Label.JUDGMENT, Label.DIRECTIVE)}
        sentences = (span for span in self.spans if span.label is Label.FINDING and not span.flag)
        return [*sentences, *(result for result in self.results if suspect.isdisjoint(result.quotes))]

    @property
    def findings(self) -> dict[PatientId | None, list[Evidence]]:
        """The evidence about each patient, each finding once."""
        by_patient: dict[PatientId | None, dict[str, Evidence]] = defaultdict(dict)
        for finding in self.evidence:
            by_patient[finding.patient].setdefault(finding.text, self._as_evidence(finding))
        return {patient: list(found.values()) for patient, found in by_patient.items()}

    def _as_evidence(self, finding: Span | Result) -> Evidence:
        if isinstance(finding, Span):
            place = Place(finding.path, finding.start, finding.end)
            return Evidence(finding.text, place, finding.moment, self.trust)
        moment = finding.measurement.moment if finding.measurement else ""
        return Evidence(finding.text, Place(finding.path), moment, self.trust)

    @property
    def patient(self) -> PatientId | None:
        """The one that a question about this record is taken to mean."""
        patients = Counter(finding.patient for finding in self.evidence or self.spans)
        return next((patient for patient, _ in patients.most_common(1)), None)

    def without(self, entailed: Iterable[Span]) -> "Record":
        """With these withheld as well. A sentence takes its clauses along."""
        starts = {(part.path, part.start, part.form) for span in entailed for part in (span, *span.clauses)}
        going = (span for span in self.spans if (span.path, span.start, span.form) in starts)
        return self.updated(
            replace(span, action=Action.WITHHOLD, basis=Basis.RULE)
            for span in going
            if span.action is not Action.WITHHOLD
        )

    def updated(self, changed: Iterable[Span]) -> "Record":
        by_place = {(span.path, span.start, span.end, span.form): span for span in changed}
        spans = [by_place.get((span.path, span.start, span.end, span.form), span) for span in self.spans]
        return replace(self, spans=spans)
