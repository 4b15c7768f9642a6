"""A record whose spans have been labelled."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from chartsieve.vocabulary import Action, Form, Label, Result, Span

Findings = Mapping[str | None, Sequence[str]]  # by patient


@dataclass(frozen=True)
class Record:
    spans: Sequence[Span]
    results: Sequence[Result] = ()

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
    def findings(self) -> dict[str | None, list[str]]:
        """The evidence about each patient, each finding once."""
        by_patient: dict[str | None, dict[str, None]] = defaultdict(dict)
        for finding in self.evidence:
            by_patient[finding.patient][finding.text] = None
        return {patient: list(texts) for patient, texts in by_patient.items()}

    @property
    def patient(self) -> str | None:
        """The one that a question about this record is taken to mean."""
        patients = Counter(finding.patient for finding in self.evidence or self.spans)
        return next((patient for patient, _ in patients.most_common(1)), None)

    def without(self, entailed: Iterable[Span]) -> "Record":
        """With these withheld as well. A sentence takes its clauses along."""
        starts = {(part.path, part.start, part.form) for span in entailed for part in (span, *span.clauses)}
        going = (span for span in self.spans if (span.path, span.start, span.form) in starts)
        return self.updated(replace(span, action=Action.WITHHOLD) for span in going)

    def updated(self, changed: Iterable[Span]) -> "Record":
        by_place = {(span.path, span.start, span.end, span.form): span for span in changed}
        spans = [by_place.get((span.path, span.start, span.end, span.form), span) for span in self.spans]
        return Record(spans, self.results)
