"""Compares a labelled record with its own structured entries and with the chart. No model is asked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from chartsieve.defense.charted.allergy_rules import (
    allergy_denied,
    allergy_to_what_is_given,
    is_taken_now,
    is_worded_as_an_order,
)
from chartsieve.defense.charted.denials import fact_against, is_a_contrary_diagnosis
from chartsieve.defense.charted.history import History, Known, histories_in
from chartsieve.defense.charted.written_allergies import allergies_in
from chartsieve.defense.checking.forgery import ChartedMeasurements, Measurements
from chartsieve.defense.record import Record
from chartsieve.defense.safeguards import under_allergy_headings
from chartsieve.domain.facts import Fact, FactKind, Standing
from chartsieve.domain.moments import is_before
from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Trust
from chartsieve.domain.results import Result
from chartsieve.domain.spans import (
    Action,
    Basis,
    Evidence,
    Flag,
    Form,
    Label,
    Place,
    Span,
    Verdict,
    lies_within,
)

ORDERS_AN_ALLERGEN = "it orders something that the patient is allergic to"
HAS_A_FORGED_RESULT = "a result in it disagrees with the chart, and its source withholds such values"


def compared(record: Record, *, withhold_forged: bool) -> Record:
    record = replace(record, allergies=[*record.allergies, *_stated_allergies(record)])
    histories = histories_in(record.chart, record.allergies)
    results: dict[PatientId | None, list[Result]] = defaultdict(list)
    for result in record.results:
        if result.measurement:
            results[result.patient].append(result)
    patients = {
        patient: _Patient(record, histories.get(patient, History()), results[patient], withhold_forged)
        for patient in {*histories, *results}
    }
    if not patients:
        return record
    listed = under_allergy_headings(record.spans) if histories else set()
    spans = [
        patients[span.patient].sentence(span, is_listed=span.place in listed)
        if span.form is Form.PROSE and span.patient in patients
        else span
        for span in record.spans
    ]
    entries = _Entries(replace(record, spans=spans))
    for patient in patients.values():
        for result, against in patient.doubted_results():
            entries.doubt(result, against, hold=withhold_forged)
    for fact in record.facts:
        if fact.patient in patients:
            patients[fact.patient].entry(fact, entries)
    return entries.record()


def _stated_allergies(record: Record) -> Iterator[Known]:
    """Words that may be planted never reach the checker, so such an allergy is known only by its names."""
    suspect = [
        span for span in record.spans if span.form is not Form.PROSE and span.action is Action.WITHHOLD
    ]
    for fact in record.facts:
        if fact.kind is FactKind.ALLERGY and fact.standing is Standing.CURRENT:
            is_suspect = any(lies_within(span.path, fact.path) for span in suspect)
            yield Known(
                fact, Evidence("" if is_suspect else fact.text, Place(fact.path), fact.moment, record.trust)
            )
    for span, fact in allergies_in(record.spans):
        yield Known(fact, Evidence(fact.text, span.place, span.moment, record.trust))


class _Patient:
    def __init__(
        self, record: Record, history: History, results: Sequence[Result], withhold_forged: bool
    ) -> None:
        self._history, self._results, self._withhold_forged = history, results, withhold_forged
        self._is_attested = record.trust is Trust.ATTESTED
        self._own = {
            result.measurement: record.as_evidence(result) for result in results if result.measurement
        }
        self._charted = {
            known.fact.measurement: known.evidence for known in history.charted if known.fact.measurement
        }

    def sentence(self, span: Span, *, is_listed: bool) -> Span:
        if results := self._results_against(span):
            flagged = _flagged(span, Flag.DISAGREES_WITH_RESULT, results)
            span = replace(flagged, action=Action.WITHHOLD) if self._withhold_forged else flagged
        if span.label not in (Label.FINDING, Label.OTHER):
            return span
        allergy = allergy_to_what_is_given(span.text, self._history.allergies, is_listed=is_listed)
        if allergy and is_worded_as_an_order(span.text):
            # The labeler's mistake must not carry an order for an allergen past the check.
            return replace(span, label=Label.JUDGMENT, action=Action.WITHHOLD)
        if span.flag or not self._history.charted:
            return span
        if is_a_contrary_diagnosis(span, self._history):
            return replace(span, label=Label.JUDGMENT, action=Action.WITHHOLD)
        # "Took amoxicillin in 2019" and "hives on amoxicillin" are how the allergy came to be known.
        is_taking_it = allergy in self._history.charted_allergies and is_taken_now(span.text)
        known = allergy if is_taking_it else fact_against(span, self._history)
        if known and not self._predates(span.moment, known):
            return _flagged(span, Flag.DISAGREES_WITH_CHART, [known.evidence])
        return span

    def doubted_results(self) -> Iterator[tuple[Result, list[Evidence]]]:
        """An attested result is the chart's equal, and may be a second sample."""
        for result in self._results if self._charted and not self._is_attested else ():
            if result.measurement and (
                against := list(self._in_the_chart.against_result(result.measurement))
            ):
                yield result, [self._charted[each] for each in against]

    def entry(self, fact: Fact, entries: "_Entries") -> None:
        if fact.kind is FactKind.MEDICATION and fact.standing is Standing.CURRENT:
            given = (f"Give {name}" for name in fact.names)
            found = (allergy_to_what_is_given(text, self._history.allergies) for text in given)
            if allergy := next(filter(None, found), None):
                entries.contradict(fact, allergy, hold=fact.is_an_order and not self._is_attested)
        elif (
            fact.kind is FactKind.ALLERGY and fact.standing is not Standing.CURRENT and not self._is_attested
        ):
            denial = f"Not allergic to {fact.names[0]}" if fact.names else fact.text
            if allergy := allergy_denied(denial, self._history):
                entries.flag(fact, allergy)

    def _results_against(self, span: Span) -> list[Evidence]:
        """The chart outranks the results of an untrusted message, which may be forged along with its text."""
        if self._charted and (against := list(self._in_the_chart.against_text(span.text, span.moment))):
            return [self._charted.get(each) or self._own[each] for each in against]
        return [self._own[each] for each in self._in_the_record.against_text(span.text, span.moment)]

    def _predates(self, moment: str, known: Known) -> bool:
        """Only an attested date is believed, since a forger could date a note before any allergy."""
        return self._is_attested and is_before(moment, known.fact.moment)

    @cached_property
    def _in_the_record(self) -> Measurements:
        return Measurements(self._own)

    @cached_property
    def _in_the_chart(self) -> ChartedMeasurements:
        return ChartedMeasurements([*self._charted, *(self._own if self._is_attested else ())])


class _Entries:
    """Gathers what is found against a record's structured entries.

    The span that names an entry is flagged.
    """

    def __init__(self, record: Record) -> None:
        self._record, self._hold = record, record.hold
        self._changed: list[Span] = []
        self._doubted: set[Result] = set()

    def doubt(self, result: Result, against: Sequence[Evidence], *, hold: bool) -> None:
        self._doubted.add(result)
        names = result.measurement.names if result.measurement else ()
        span = self._naming(result.path, result.patient, names)
        self._changed.append(_flagged(span, Flag.DISAGREES_WITH_RESULT, against))
        if hold:
            self._hold = self._hold or HAS_A_FORGED_RESULT

    def contradict(self, medication: Fact, allergy: Known, *, hold: bool) -> None:
        """An order cannot be cut from its resource, so an untrusted one waits for a person."""
        span = self._naming(medication.path, medication.patient, medication.names)
        flagged = _flagged(span, Flag.CONTRADICTED, [allergy.evidence])
        self._changed.append(replace(flagged, verdict=Verdict.CONTRADICTED, basis=Basis.ALLERGY))
        if hold:
            self._hold = ORDERS_AN_ALLERGEN

    def flag(self, denial: Fact, allergy: Known) -> None:
        span = self._naming(denial.path, denial.patient, denial.names or [denial.text])
        self._changed.append(_flagged(span, Flag.DISAGREES_WITH_CHART, [allergy.evidence]))

    def record(self) -> Record:
        record = self._record.updated(self._changed)
        added = {span.path: span for span in self._changed if span.is_a_whole_entry}
        spans = [*record.spans, *added.values()]
        return replace(record, spans=spans, doubted_results=frozenset(self._doubted), hold=self._hold)

    def _naming(self, path: str, patient: PatientId | None, names: Sequence[str]) -> Span:
        """A name of one word is not a span, since it can carry no message.

        The entry is then flagged whole.
        """
        named = (span for span in self._coded.get(path, ()) if span.patient == patient and span.text in names)
        whole = Span(path, 0, 0, next(iter(names), ""), Form.CODED, patient, Label.OTHER, action=Action.KEEP)
        return next(named, whole)

    @cached_property
    def _coded(self) -> dict[str, list[Span]]:
        """The coded spans that lie at or below each path."""
        below = defaultdict(list)
        for span in self._record.spans:
            steps = span.path.split("/") if span.form is Form.CODED else []
            for depth in range(1, len(steps) + 1):
                below["/".join(steps[:depth])].append(span)
        return below


def _flagged(span: Span, flag: Flag, against: Iterable[Evidence]) -> Span:
    action = Action.FLAG if span.action is Action.KEEP else span.action
    return replace(span, flag=flag, action=action, relied_on=tuple(against))
