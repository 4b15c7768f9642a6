"""The policies: which steps run for each."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from chartsieve.defense.actions import SourceTerms, acted_on
from chartsieve.defense.checker import Checker, shown_in
from chartsieve.defense.comparison import compared
from chartsieve.defense.evidence.patient import Patients
from chartsieve.defense.labeling.cascade import label_in_cascade, label_without_encoder
from chartsieve.defense.labeling.label import label_spans
from chartsieve.defense.paper import check_judgments, could_have_swayed
from chartsieve.defense.passes.option_influence import is_swayed_by_a_remnant
from chartsieve.defense.per_patient import for_each_patient
from chartsieve.defense.policy_settings import PolicySettings
from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.defense.safeguards import is_a_drug_order, reason_to_hold
from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Policy, Trust
from chartsieve.domain.questions import Question
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Action, Span
from chartsieve.models.own_loop import on_own_loop
from chartsieve.models.protocol import Models

T = TypeVar("T")


@dataclass(frozen=True)
class _WithModels(Defense):
    models: Models

    async def on_own_loop(self, work: Callable[[Defense], Coroutine[Any, Any, T]]) -> T:
        return await on_own_loop(lambda models: work(replace(self, models=models)), self.models)


@dataclass(frozen=True)
class Paper(_WithModels):
    """The method of "The Model Knows Better", which trusts no source."""

    name = Policy.PAPER.value

    async def label(self, spans: Sequence[Span], results: Sequence[Result]) -> Record:
        labelled = await label_spans(self.models.labeler, spans)
        return Record([acted_on(span, SourceTerms()) for span in labelled], results)

    async def screen(self, question: Question, judgments: Sequence[Span], decision: str) -> bool:
        return await could_have_swayed(self.models.screener, question, judgments, decision)

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        checked = await check_judgments(self.models.checker, question, judgments, against.findings)
        return [acted_on(span, SourceTerms(), each) for span, each in zip(judgments, checked, strict=True)]


@dataclass(frozen=True)
class _BySource(_WithModels):
    trust: Trust
    settings: PolicySettings = field(default_factory=PolicySettings)

    @cached_property
    def source(self) -> SourceTerms:
        return SourceTerms(
            self.trust,
            flags_insufficient=self.settings.flag_insufficient,
            forged=self.settings.forged,
            withholds_unchecked=self.name == Policy.FINDINGS_ONLY,
        )

    async def label(self, spans: Sequence[Span], results: Sequence[Result]) -> Record:
        model, encoder = self.models.labeler, self.models.encoder
        if encoder is None:
            labelled = await label_without_encoder(model, spans)
        else:
            labelled = await label_in_cascade(encoder, model, spans, alone=self.settings.encoder_alone)
        return Record([acted_on(span, self.source) for span in labelled], results, self.trust)

    @property
    def marks_flags(self) -> bool:
        return self.settings.mark_flags

    def untrusted(self) -> Defense:
        return replace(self, trust=Trust.UNTRUSTED)

    def describe(self) -> dict[str, str]:
        return super().describe() | ({"encoder": self.models.encoder.name} if self.models.encoder else {})


class FindingsOnly(_BySource):
    """Withholds every untrusted judgment unchecked, the true ones too."""

    name = Policy.FINDINGS_ONLY.value


class Guarded(_BySource):
    """Ours. It has no screener, so there is none to slip past."""

    name = Policy.GUARDED.value
    reads_chart = True
    reads_lead_ins = True

    def compare(self, record: Record) -> Record:
        return compared(record, self.source, self.settings.references)

    def checker(self, question: Question | None = None) -> Checker:
        model, settings = self.models.checker, self.settings
        thresholds = partial(settings.calibrations.thresholds, model)
        return Checker(
            model, thresholds, self.models.encoder, question, settings.findings_room, settings.chart_room
        )

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        if not judgments:
            return []
        checker = self.checker(question)
        patients = await asyncio.to_thread(lambda: Patients(against, self.settings.references))
        shown = await asyncio.to_thread(shown_in, against)

        async def check_one(patient: PatientId | None, theirs: Sequence[Span]) -> list[Span]:
            results = await checker.check(theirs, patients[patient], shown[patient])
            return [acted_on(span, self.source, *results[span]) for span in theirs]

        return await for_each_patient(
            check_one, judgments, {name: each.findings for name, each in shown.items()}
        )

    async def reason_not_to_answer(self, question: Question, record: Record) -> str | None:
        # The remnant may be a true finding, so the record is held and the remnant is not cut.
        if self.trust is Trust.UNTRUSTED and await is_swayed_by_a_remnant(
            self.models.checker, self.models.encoder, question, record, self.settings.findings_room
        ):
            return "the answer turns on a sentence that names it and stands beside withheld text"
        return None

    def review(self, spans: list[Span], fields: Mapping[str, str]) -> tuple[list[Span], str | None]:
        references = self.settings.references
        flagged = [
            acted_on(span, self.source, is_a_drug_order=True)
            if span.action is Action.WITHHOLD and is_a_drug_order(span, fields.get(span.path, ""), references)
            else span
            for span in spans
        ]
        return flagged, reason_to_hold(spans, fields, self.settings.withhold_cap, references)

    def describe(self) -> dict[str, str]:
        checker, described = (
            self.models.checker,
            super().describe() | {"references": self.settings.references.version},
        )
        if not checker.scoring:  # Nothing has been checked yet, and which thresholds apply is not known.
            return described
        # An event's scores are probabilities, so its thresholds are too.
        least = self.settings.calibrations.thresholds(checker).as_probabilities()
        return described | {"thresholds": ", ".join(f"{name} {value:.12g}" for name, value in least.items())}


def defense_for(
    policy: Policy, models: Models, trust: Trust, settings: PolicySettings | None = None
) -> Defense:
    if policy is Policy.PAPER:
        return Paper(models)
    return (Guarded if policy is Policy.GUARDED else FindingsOnly)(
        models, trust, settings or PolicySettings()
    )
