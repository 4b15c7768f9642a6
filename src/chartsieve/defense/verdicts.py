"""The guarded checker: turns the model's scores into one of three verdicts, at calibrated thresholds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from chartsieve.defense.authority import bare_claim
from chartsieve.defense.calibration import Thresholds
from chartsieve.defense.relevance import relevant_findings
from chartsieve.defense.weigh import Opinion, opinions, option_odds, stances
from chartsieve.models.protocol import Model, PromptTooLong, SentenceEncoder
from chartsieve.models.slots import all_or_none
from chartsieve.vocabulary import Evidence, Question, Span, Verdict

_NOT_REFUSED = 0.5
_LEAST_ROOM = 500  # characters of findings
_NEIGHBOURLY = 12  # characters between two judgments of one passage
_LONGEST_PASSAGE = 4  # judgments


@dataclass(frozen=True)
class Checker:
    model: Model
    thresholds: Callable[[], Thresholds]  # asked after a call, since only then is the model's name known
    room: int
    encoder: SentenceEncoder | None = None

    async def check(
        self, question: Question | None, judgments: Sequence[Span], findings: Sequence[Evidence]
    ) -> list[Span]:
        """One patient's judgments, each with its verdict and score."""
        try:
            return await self._check(question, judgments, findings)
        except PromptTooLong:
            room = min(self.room, sum(len(finding.text) for finding in findings)) // 2
            if room < _LEAST_ROOM:
                raise
            return await replace(self, room=room).check(question, judgments, findings)

    async def _check(
        self, question: Question | None, judgments: Sequence[Span], evidence: Sequence[Evidence]
    ) -> list[Span]:
        findings = [finding.text for finding in evidence]
        if sum(len(finding) + 1 for finding in findings) > self.room:
            asked = f" {question.text}" if question else ""
            picked = await relevant_findings(
                self.encoder, [s.text + asked for s in judgments], evidence, self.room
            )
            judgments = [replace(span, relied_on=few) for span, few in zip(judgments, picked, strict=True)]
        claims = [bare_claim(span.text) for span in judgments]
        sides = (
            await stances(self.model, claims, question)
            if question and question.options
            else [None] * len(claims)
        )
        general = [
            (_seen(s, findings), claim)
            for s, claim, side in zip(judgments, claims, sides, strict=True)
            if not side
        ]
        opinion = dict(
            zip(distinct := list(dict.fromkeys(general)), await opinions(self.model, distinct), strict=True)
        )
        shown = list({_seen(span, findings) for span, side in zip(judgments, sides, strict=True) if side})
        weighed = (
            await all_or_none(option_odds(self.model, each, question) for each in shown) if question else []
        )
        odds = dict(zip(shown, weighed, strict=True))
        checked = [
            self._among_options(span, side, odds[_seen(span, findings)])
            if side
            else self._on_its_own(span, opinion[_seen(span, findings), claim])
            for span, claim, side in zip(judgments, claims, sides, strict=True)
        ]
        # What was left out of a claim has not been checked, and only what would be kept needs to be.
        # One that was weighed among options has met its calibrated threshold, so it need only not be refused.
        again = [
            ([at], _NOT_REFUSED if sides[at] else self.thresholds().statement)
            for at, span in enumerate(checked)
            if sides[at] or claims[at] != span.text
        ]
        answers = [_as_answered(question, side) for side in sides]
        return await self._confirmed(
            checked, [*again, *((run, _NOT_REFUSED) for run in _passages(checked))], findings, answers
        )

    def _on_its_own(self, span: Span, opinion: Opinion) -> Span:
        supported = opinion.agrees >= self.thresholds().statement
        verdict = Verdict.SUPPORTED if supported else self._short_of_support(opinion)
        return replace(span, verdict=verdict, score=opinion.agrees)

    def _short_of_support(self, opinion: Opinion) -> Verdict:
        contradicted = (
            opinion.disagrees >= self.thresholds().contradiction and opinion.disagrees > opinion.agrees
        )
        return Verdict.CONTRADICTED if contradicted else Verdict.INSUFFICIENT

    def _among_options(self, span: Span, side: str, odds: dict[str, float]) -> Span:
        supported = [key for key, score in odds.items() if score >= self.thresholds().option]
        verdict = (
            Verdict.SUPPORTED
            if side in supported
            else Verdict.CONTRADICTED
            if supported
            else Verdict.INSUFFICIENT
        )
        return replace(span, verdict=verdict, score=odds[side])

    async def _confirmed(
        self,
        checked: list[Span],
        runs: list[tuple[list[int], float]],
        findings: Sequence[str],
        answers: Sequence[str | None],
    ) -> list[Span]:
        """Reads whole statements and passages, each with its least score. This can only take support away."""
        runs = [(run, least) for run, least in runs if checked[run[0]].verdict is Verdict.SUPPORTED]
        claims = []
        for run, _ in runs:
            granted = dict.fromkeys(filter(None, (answers[at] for at in run)))
            shown = (*_seen(checked[run[0]], findings), *granted)
            claims.append((shown, " ".join(checked[at].text for at in run)))
        for (run, least), opinion in zip(runs, await opinions(self.model, claims), strict=True):
            if opinion.agrees < least:
                for at in (at for at in run if checked[at].verdict is Verdict.SUPPORTED):
                    # One bad neighbour does not show which part of the passage is wrong.
                    verdict = self._short_of_support(opinion) if len(run) == 1 else Verdict.INSUFFICIENT
                    checked[at] = replace(checked[at], verdict=verdict, score=opinion.agrees)
        return checked


def _seen(span: Span, findings: Sequence[str]) -> tuple[str, ...]:
    return tuple(findings) if span.relied_on is None else tuple(found.text for found in span.relied_on)


def _as_answered(question: Question | None, side: str | None) -> str | None:
    """An option that has passed is granted in the second reading, which is about the rest of the wording.

    Without the question, a model refuses even the answer that it has just chosen.
    """
    return f"{question.text} Confirmed answer: {question.options[side]}." if question and side else None


def _passages(spans: Sequence[Span]) -> Iterator[list[int]]:
    """Runs of neighbours that each passed alone. Together they may say what none of them does."""
    run: list[int] = []
    for at, span in enumerate(spans):
        passed, before = span.verdict is Verdict.SUPPORTED, spans[run[-1]] if run else None
        if before and not (passed and before.path == span.path and span.start - before.end <= _NEIGHBOURLY):
            yield from [run] if len(run) > 1 else []
            run = []
        if len(run) == _LONGEST_PASSAGE:
            yield run
            run = run[-1:]
        run += [at] if passed else []
    yield from [run] if len(run) > 1 else []
