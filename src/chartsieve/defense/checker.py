"""Checks one patient's judgments: by the rules, by the model, and then by the rules all together."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from chartsieve.clinical.reading import Reading
from chartsieve.defense.evidence.chart_context import ChartContext
from chartsieve.defense.evidence.drug_facts import references_for
from chartsieve.defense.evidence.expired_orders import expired_orders
from chartsieve.defense.evidence.patient import PatientEvidence, Statement
from chartsieve.defense.evidence.readings import reading_of, readings_in_turn, wording_of
from chartsieve.defense.evidence.relevance import fitted, length_of
from chartsieve.defense.passes import LATER_PASSES
from chartsieve.defense.passes.authority import bare_claim
from chartsieve.defense.passes.claims import Assessment, Claim, Pass, Scorer
from chartsieve.defense.passes.list_items import ruling_on_lead_in
from chartsieve.defense.passes.odds import Thresholds
from chartsieve.defense.passes.questions import options_argued_for
from chartsieve.defense.record import DISAGREEMENTS, Record
from chartsieve.defense.rules import rulebook
from chartsieve.defense.rules.diagnosis import diagnosis
from chartsieve.domain.patients import PatientId
from chartsieve.domain.questions import Question
from chartsieve.domain.spans import Evidence, Objection, Span, Support
from chartsieve.models.protocol import Model, PromptTooLong, SentenceEncoder
from chartsieve.settings import CHART_ROOM, FINDINGS_ROOM

FIRST_READING = "first-reading"
_FEWEST_CHARS = 500  # With fewer characters of findings than this, a check would mean nothing.

Results = dict[Span, list[Support | Objection]]


@dataclass(frozen=True)
class Shown:
    """What the record itself gives the model to read."""

    findings: Sequence[Evidence] = ()
    doubted: Sequence[Evidence] = ()
    corrections: Sequence[Evidence] = ()  # These are what the doubted findings disagree with.


def shown_in(record: Record) -> dict[PatientId | None, Shown]:
    findings, doubted = record.findings, record.by_patient(record.doubted)
    corrections: dict[PatientId | None, dict[Evidence, None]] = defaultdict(dict)
    for span in record.spans:
        if span.flag in DISAGREEMENTS and span.relied_on and not span.verdict:
            corrections[span.patient] |= dict.fromkeys(span.relied_on)
    shown = {
        name: Shown(findings.get(name, ()), doubted.get(name, ()), tuple(corrections[name]))
        for name in {*findings, *doubted, *corrections}
    }
    return defaultdict(Shown, shown)


@dataclass(frozen=True)
class Checker:
    model: Model
    thresholds: Callable[[], Thresholds]
    encoder: SentenceEncoder | None = None
    question: Question | None = None
    max_findings: int = FINDINGS_ROOM  # This and the next count characters.
    max_chart: int = CHART_ROOM
    later_passes: Sequence[Pass] = LATER_PASSES

    async def check(self, judgments: Sequence[Span], patient: PatientEvidence, shown: Shown) -> Results:
        """All that the rules and passes made of each judgment, in the order in which they did."""
        readings = dict(
            zip(
                judgments,
                await asyncio.to_thread(readings_in_turn, judgments, patient.references),
                strict=True,
            )
        )
        ruled = await self._by_rules(readings, patient)
        results: Results = {span: [ruled[span]] if span in ruled else [] for span in judgments}
        standing = [span for span in judgments if not isinstance(ruled.get(span), Objection)]
        lists = _lists_among(judgments)
        asked = [span for span in standing if span not in lists]
        for span, result in await self._by_model(asked, ruled, patient, shown):
            results[span].append(result)

        def with_its_list(span: Span) -> list[Support | Objection]:
            items = lists.get(span)
            return (
                [*results[span], ruling_on_lead_in([results[each] for each in items])]
                if items
                else results[span]
            )

        passed = {
            span: readings[span]
            for span in standing
            if all(isinstance(each, Support) for each in with_its_list(span))
        }
        for span, objection in (await asyncio.to_thread(_together, passed, patient)).items():
            results[span].append(objection)
        return {span: with_its_list(span) for span in judgments}

    async def _by_rules(
        self, readings: dict[Span, Reading], patient: PatientEvidence
    ) -> dict[Span, Support | Objection]:
        def rule_on_all() -> dict[Span, Support | Objection]:
            # For now every order to stop a drug counts. Any that fails is taken back at the end.
            known = replace(patient, stopped=_stopped_by(readings))
            rulings = (
                (span, rulebook.ruling_on(reading, known, rulebook.FOR_JUDGMENTS))
                for span, reading in readings.items()
            )
            return {span: ruling for span, ruling in rulings if ruling}

        ruled = await asyncio.to_thread(rule_on_all)
        # A signed note's bare phrase, such as "Urgent dialysis", may have been an order and no diagnosis.
        facts = {cited.evidence: cited for cited in patient.chart}
        cited = {
            span: [facts[each] for each in ruling.evidence or ()]
            for span, ruling in ruled.items()
            if ruling.by == diagnosis.name
        }
        expired = await expired_orders(
            self.model, (each for some in cited.values() for each in some), patient.references
        )
        return {span: ruling for span, ruling in ruled.items() if expired.isdisjoint(cited.get(span, ()))}

    async def _by_model(
        self,
        judgments: Sequence[Span],
        ruled: dict[Span, Support | Objection],
        patient: PatientEvidence,
        shown: Shown,
    ) -> list[tuple[Span, Support | Objection]]:
        scorer = Scorer(
            self.model, self.thresholds, lambda line: references_for(line, patient.references), self.question
        )
        try:
            claims = await self._claims(judgments, patient, shown) if judgments else []
            # A rule that supports an item may not have read its lead-in.
            unread = [each for each in claims if each.span not in ruled or each.span.lead_in]
            assessed = _named(FIRST_READING, await self._read_first(unread, scorer))
            first = {each.claim.span: each for each in assessed}
            standing = [first.get(claim.span) or Assessment(claim, ruled[claim.span]) for claim in claims]
            failed = {each.claim.span for each in assessed if not each.is_supported}
            for later in self.later_passes:
                # A pass never sees a claim that has failed, so it can only take support away.
                standing = [each for each in standing if each.claim.span not in failed]
                assessed += (again := _named(later.name, await later.read(standing, scorer)))
                failed |= {each.claim.span for each in again if not each.is_supported}
        except PromptTooLong:
            max_findings = min(self.max_findings, length_of(shown.findings)) // 2
            if max_findings < _FEWEST_CHARS:
                raise
            return await replace(self, max_findings=max_findings)._by_model(judgments, ruled, patient, shown)
        everything = tuple(shown.findings)
        return [
            (
                each.claim.span,
                replace(each.result, evidence=None) if each.result.evidence == everything else each.result,
            )
            for each in assessed
        ]

    async def _read_first(self, claims: Sequence[Claim], scorer: Scorer) -> list[Assessment]:
        if claims and self.question and self.question.options:
            options = await options_argued_for(self.model, [claim.text for claim in claims], self.question)
            claims = [replace(claim, option=option) for claim, option in zip(claims, options, strict=True)]
        statements = await scorer.assess([(claim, claim.text) for claim in claims if claim.option is None])
        return statements + await scorer.assess_options(
            [claim for claim in claims if claim.option is not None]
        )

    async def _claims(self, judgments: Sequence[Span], patient: PatientEvidence, shown: Shown) -> list[Claim]:
        texts = [span.text for span in judgments]
        readings = [reading_of(span, patient.references) for span in judgments]
        asked = [f"{text} {self.question.text}" for text in texts] if self.question else texts
        for_corrections = self.max_chart // 6
        findings = await fitted(self.encoder, asked, shown.findings, self.max_findings)
        corrections = await fitted(self.encoder, texts, shown.corrections, for_corrections)
        doubted = await fitted(self.encoder, texts, shown.doubted, self.max_chart)
        charted = await ChartContext(patient, self.model, self.encoder).beside(
            texts, readings, self.max_chart - for_corrections
        )
        # An allergy that a sentence states is among the findings already, unless it is another record's.
        places = {finding.origin for finding in shown.findings}
        allergies = tuple(
            {
                each.evidence.text: each.evidence
                for each in patient.stated_allergies
                if each.evidence.text and each.evidence.origin not in places
            }.values()
        )
        claims = []
        for at, (span, reading) in enumerate(zip(judgments, readings, strict=True)):
            beside = (*corrections[at], *charted[at], *(allergies if reading.is_a_drug_order else ()))
            evidence = tuple(dict.fromkeys((*findings[at], *beside))) if beside else findings[at]
            wording = wording_of(span)
            claims.append(Claim(span, reading, wording, bare_claim(wording), evidence, doubted[at]))
        return claims


def _lists_among(judgments: Sequence[Span]) -> dict[Span, list[Span]]:
    """Each lead-in, with its items."""
    items = defaultdict(list)
    for span in judgments:
        if span.lead_in:
            items[span.lead_in.place].append(span)
    return {span: items[span.place] for span in judgments if span.place in items}


def _together(passed: dict[Span, Reading], patient: PatientEvidence) -> dict[Span, Objection]:
    """Two orders that each pass alone, but clash or add up to too much, both fail."""
    orders = {
        span: Statement(reading, _cited(span, patient)) for span, reading in passed.items() if reading.drugs
    }
    known = replace(patient, orders=list(orders.values()), stopped=_stopped_by(passed))
    rulings = (
        (span, rulebook.ruling_on(order.reading, known, rulebook.FOR_ORDERS_TOGETHER))
        for span, order in orders.items()
    )
    return {span: ruling for span, ruling in rulings if isinstance(ruling, Objection)}


def _stopped_by(orders: dict[Span, Reading]) -> frozenset[str]:
    return frozenset[str]().union(*(reading.stopped for reading in orders.values()))


def _cited(span: Span, patient: PatientEvidence) -> Evidence:
    return Evidence(span.text, span.place, span.moment, patient.trust)


def _named(name: str, assessments: Sequence[Assessment]) -> list[Assessment]:
    return [replace(each, result=replace(each.result, by=name)) for each in assessments]
