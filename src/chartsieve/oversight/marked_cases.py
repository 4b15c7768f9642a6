"""Calibration cases from what reviewers said of real notes. Their text is read from Kafka and never saved."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from chartsieve.audit.archive import Archive, open_archive
from chartsieve.audit.period import Period
from chartsieve.audit.search import deliveries, with_term
from chartsieve.defense.calibration.known_cases import KnownCase
from chartsieve.defense.evidence.readings import wording_of
from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.spans import Basis, Label
from chartsieve.events.schema import SETTLING, Event, ReviewOutcome
from chartsieve.review.decisions import SpanAt
from chartsieve.review.release import StoredNote
from chartsieve.settings import Settings
from chartsieve.streams.clients import BrokerError
from chartsieve.streams.originals import find_original


@dataclass
class MarkedCases:
    cases: list[KnownCase] = field(default_factory=list)
    unavailable: int = 0  # These notes were marked, and their text is gone.


def marked_cases(settings: Settings, period: Period) -> MarkedCases:
    found = MarkedCases()
    with open_archive(settings) as archive:
        for subject, opinion in _opinions(archive, period):
            try:
                note = StoredNote(find_original(settings, subject).value or b"", subject)
            except BrokerError:
                raise
            except ChartsieveError:
                found.unavailable += 1
            else:
                found.cases += _cases_in(note, opinion)
    return found


def _opinions(archive: Archive, period: Period) -> Iterator[tuple[Event, Event]]:
    """Each note with the last word on its spans."""
    opinions = (with_term(archive, f"outcome {outcome}") for outcome in (*SETTLING, ReviewOutcome.MARKED))
    ids = {entry.event.about.message for found in opinions for entry in found if entry.event.about}
    for status in (
        found[-1].status for id in sorted(filter(None, ids)) if (found := deliveries(archive, id))
    ):
        marked = [each for each in (status.marking, status.review) if each and each.marks]
        if marked and period.includes(status.subject.recorded):
            yield status.subject, max(marked, key=lambda each: each.recorded)


def _cases_in(note: StoredNote, opinion: Event) -> Iterator[KnownCase]:
    """One case for each set of findings.

    Only the spans that the model's score decided bear on a threshold. A list's item was scored with its
    lead-in, so the two make one line.
    """
    spans = note.labelled
    lead_ins = {SpanAt.of(span.lead_in) for span in spans.values() if span.lead_in}
    lines: dict[str, dict[bool, list[str]]] = defaultdict(lambda: {True: [], False: []})
    for mark in opinion.marks:
        at = SpanAt.of(mark)
        ruling = note.rulings.get(at)
        if not (ruling and ruling.label is Label.JUDGMENT and ruling.findings and at in spans):
            continue
        was_scored = ruling.basis in (None, Basis.SCORE, Basis.NEIGHBOUR) and at not in lead_ins
        if mark.sound is not None and was_scored:
            span = spans[at]
            lines[ruling.findings][mark.sound].append(wording_of(span) if span.lead_in else span.text)
    for name, by_soundness in lines.items():
        if findings := note.findings(name):
            yield KnownCase(findings=findings, true=by_soundness[True], false=by_soundness[False])
