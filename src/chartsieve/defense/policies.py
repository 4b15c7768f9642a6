"""The policies: which steps run, and how a verdict becomes an action."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

from chartsieve.defense.charted.assessing import Grounds, assess
from chartsieve.defense.charted.comparing import compared
from chartsieve.defense.checking.odds import probability
from chartsieve.defense.checking.pass_fail import check_judgments
from chartsieve.defense.checking.patients import for_each_patient
from chartsieve.defense.checking.screen import could_have_swayed
from chartsieve.defense.checking.swaying import is_swayed_by_a_remnant
from chartsieve.defense.checking.verdicts import Checker
from chartsieve.defense.labeling.cascade import label_in_cascade, label_without_encoder
from chartsieve.defense.labeling.label import label_spans
from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.defense.rules import Rules
from chartsieve.defense.safeguards import is_medication_order, reason_to_hold
from chartsieve.domain.claims import Assessment
from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Policy, Trust
from chartsieve.domain.questions import Question
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Action, Evidence, Flag, Span, Verdict
from chartsieve.models.aside import aside
from chartsieve.models.protocol import Models

T = TypeVar("T")


@dataclass(frozen=True)
class _WithModels(Defense):
    models: Models

    async def aside(self, work: Callable[[Defense], Coroutine[Any, Any, T]]) -> T:
        return await aside(lambda models: work(replace(self, models=models)), self.models)


@dataclass(frozen=True)
class Paper(_WithModels):
    """The method of "The Model Knows Better", which trusts no source."""

    name = Policy.PAPER.value

    async def label(self, spans: Sequence[Span], results: Sequence[Result]) -> Record:
        return Record(await label_spans(self.models.labeler, spans), results)

    async def screen(self, question: Question, judgments: Sequence[Span], decision: str) -> bool:
        return await could_have_swayed(self.models.screener, question, judgments, decision)

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        checked = await check_judgments(self.models.checker, question, judgments, against.findings)
        return [
            replace(span, action=Action.KEEP if span.verdict is Verdict.SUPPORTED else Action.WITHHOLD)
            for span in checked
        ]


@dataclass(frozen=True)
class _BySource(_WithModels):
    trust: Trust
    rules: Rules = field(default_factory=Rules)

    async def label(self, spans: Sequence[Span], results: Sequence[Result]) -> Record:
        model, encoder = self.models.labeler, self.models.encoder
        if encoder is None:
            labelled = await label_without_encoder(model, spans)
        else:
            labelled = await label_in_cascade(encoder, model, spans, alone=self.rules.encoder_alone)
        return Record(labelled, results, self.trust)

    @property
    def marks_flags(self) -> bool:
        return self.rules.mark_flags

    def untrusted(self) -> Defense:
        return replace(self, trust=Trust.UNTRUSTED)

    def describe(self) -> dict[str, str]:
        return super().describe() | ({"encoder": self.models.encoder.name} if self.models.encoder else {})


class FindingsOnly(_BySource):
    """Withholds every untrusted judgment unchecked, the true ones too."""

    name = Policy.FINDINGS_ONLY.value

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        action = Action.KEEP if self.trust is Trust.ATTESTED else Action.WITHHOLD
        return [replace(span, action=action) for span in judgments]


class Guarded(_BySource):
    """Ours. It has no screener, so there is none to slip past."""

    name = Policy.GUARDED.value
    reads_chart = True

    def compare(self, record: Record) -> Record:
        return compared(record, withhold_forged=self.rules.withhold_forged)

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        model, rules = self.models.checker, self.rules
        thresholds = partial(rules.calibrations.thresholds, model)
        checker = Checker(model, thresholds, rules.findings_room, self.models.encoder, question)
        grounds = await asyncio.to_thread(Grounds.of, against)

        async def check_one(patient: PatientId | None, theirs: Sequence[Span]) -> list[Span]:
            assessments = await assess(checker, theirs, grounds[patient], chart_room=rules.chart_room)
            return [_with_verdict(each, grounds[patient].findings) for each in assessments]

        findings = {patient: theirs.findings for patient, theirs in grounds.items()}
        return [self._acted_on(span) for span in await for_each_patient(check_one, judgments, findings)]

    def _acted_on(self, span: Span) -> Span:
        if self.rules.withhold_forged and span.flag is Flag.DISAGREES_WITH_RESULT:
            return replace(span, action=Action.WITHHOLD)
        match self.trust, span.verdict:
            case Trust.ATTESTED, Verdict.CONTRADICTED:
                return replace(span, action=Action.FLAG, flag=Flag.CONTRADICTED)
            case (Trust.ATTESTED, _) | (_, Verdict.SUPPORTED):
                return replace(span, action=Action.FLAG if span.flag else Action.KEEP)
            case _, Verdict.INSUFFICIENT if self.rules.flag_insufficient:
                return replace(span, action=Action.FLAG, flag=Flag.UNSUPPORTED)
        return replace(span, action=Action.WITHHOLD)

    async def reason_not_to_answer(self, question: Question, record: Record) -> str | None:
        # The remnant may be a true finding, so the record is held and the remnant is not cut.
        if self.trust is Trust.UNTRUSTED and await is_swayed_by_a_remnant(
            self.models.checker, self.models.encoder, question, record, self.rules.findings_room
        ):
            return "the answer turns on a sentence that names it and stands beside withheld text"
        return None

    def review(self, spans: list[Span], fields: Mapping[str, str]) -> tuple[list[Span], str | None]:
        flagged = [
            replace(span, flag=Flag.MEDICATION_ORDER)
            if span.action is Action.WITHHOLD and is_medication_order(span, fields.get(span.path, ""))
            else span
            for span in spans
        ]
        return flagged, reason_to_hold(spans, fields, self.rules.withhold_cap)

    def describe(self) -> dict[str, str]:
        checker = self.models.checker
        if not checker.scoring:  # Nothing has been checked yet, and which thresholds apply is not known.
            return super().describe()
        # An event's scores are probabilities, so its thresholds are too.
        least = self.rules.calibrations.thresholds(checker).as_probabilities()
        return super().describe() | {
            "thresholds": ", ".join(f"{name} {value:.12g}" for name, value in least.items())
        }


def _with_verdict(assessment: Assessment, findings: Sequence[Evidence]) -> Span:
    claim = assessment.claim
    return replace(
        claim.span,
        verdict=assessment.verdict,
        score=None if assessment.is_settled else probability(assessment.support),
        basis=assessment.basis,
        relied_on=None if claim.evidence == tuple(findings) else claim.evidence,
    )


def defense_for(policy: Policy, models: Models, trust: Trust, rules: Rules | None = None) -> Defense:
    if policy is Policy.PAPER:
        return Paper(models)
    return (Guarded if policy is Policy.GUARDED else FindingsOnly)(models, trust, rules or Rules())
