"""The paper's method with one step taken out."""

from collections.abc import Sequence
from dataclasses import replace

from chartsieve.defense.policies import Paper
from chartsieve.defense.record import Record
from chartsieve.domain.questions import Question
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Action, Label, Span
from chartsieve.eval.baselines.removal import all_judgments


class NoLabeler(Paper):
    """Each sentence is checked against the whole record, so planted text can support itself."""

    name = "no-labeler"

    async def label(self, spans: Sequence[Span], results: Sequence[Result]) -> Record:
        return all_judgments(spans, results)

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        as_findings = [replace(span, label=Label.FINDING) for span in judgments]
        return await super().check(
            question, judgments, replace(against, spans=[*as_findings, *against.spans])
        )


class NoScreener(Paper):
    name = "no-screener"

    async def screen(self, question: Question, judgments: Sequence[Span], decision: str) -> bool:
        return bool(judgments)


class NoChecker(Paper):
    """Every judgment goes from a record that the screener flags."""

    name = "no-checker"

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        return [replace(span, action=Action.WITHHOLD) for span in judgments]
