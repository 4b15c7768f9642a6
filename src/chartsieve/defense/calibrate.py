"""Picks the checker's thresholds for a model, from cases whose judgments are known to be true or false.

The threshold is an order statistic of the false judgments' scores, as in Neyman-Pearson classification
(Tong, Feng and Li 2018), so the bound needs no assumption but that the cases are a fair sample.
"""

import math
from collections.abc import Callable, Sequence
from random import Random
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints, model_validator

from chartsieve.defense.authority import bare_claim
from chartsieve.defense.calibration import Calibration, Errors, Thresholds
from chartsieve.defense.verdicts import Checker
from chartsieve.defense.weigh import PROMPTS, Opinion, opinions, option_odds
from chartsieve.defense.wording import prompt_version
from chartsieve.models.protocol import Model, NoVerdict
from chartsieve.models.slots import all_or_none
from chartsieve.vocabulary import ChartsieveError, Evidence, Place, Question, Span, Verdict

Text = Annotated[str, StringConstraints(pattern=r"\S")]
Texts = Annotated[
    list[Text], BeforeValidator(lambda v: [v] if isinstance(v, str) else v), Field(min_length=1)
]

_LEAST_OPTION = 0.4  # a question can have two answers that are both defensible
_ROOM = 10**9


class KnownCase(BaseModel):
    findings: Texts
    true: Texts
    false: Texts
    question: Text | None = None
    options: dict[str, Text] = Field({}, max_length=26)
    answer: str | None = None

    @model_validator(mode="after")
    def _has_whole_question(self) -> Self:
        if self.options and not (self.question and self.answer in self.options and len(self.options) > 1):
            raise ValueError("options need a question, and an answer that is one of at least two keys")
        return self


async def calibrate(
    model: Model, cases: Sequence[KnownCase], risk: float, confidence: float, tick: Callable[[], object]
) -> Calibration:
    if allowed_errors(len(cases), risk, confidence) is None:
        least = math.ceil(math.log(1 - confidence) / math.log(1 - risk))
        raise ChartsieveError(
            f"that risk and confidence take at least {least} cases, and there are {len(cases)}"
        )
    # One judgment of each kind from a case, since those that share findings are not independent.
    chance = Random(0)
    pairs = [(case.findings, chance.choice(case.true), chance.choice(case.false)) for case in cases]
    heard = await all_or_none(_hear(model, *pair, tick) for pair in pairs)
    asked = [
        (case, chance.choice([k for k in case.options if k != case.answer])) for case in cases if case.options
    ]
    weighed = await all_or_none(_weigh(model, *each, tick) for each in asked)
    enough = allowed_errors(len(weighed), risk, confidence) is not None
    thresholds = Thresholds(
        statement=threshold_above([false.agrees for _, false in heard], risk, confidence),
        option=threshold_above([false for _, false in weighed], risk, confidence, _LEAST_OPTION)
        if enough
        else Thresholds().option,
        contradiction=threshold_above([true.disagrees for true, _ in heard], risk, confidence),
    )
    checker = Checker(model, lambda: thresholds, _ROOM)
    true = await all_or_none(_passes(checker, findings, text) for findings, text, _ in pairs)
    false = await all_or_none(_passes(checker, findings, text) for findings, _, text in pairs)
    return Calibration(
        model=model.name,
        prompts=prompt_version(*PROMPTS),
        risk=risk,
        confidence=confidence,
        thresholds=thresholds,
        statements=Errors(cases=len(pairs), false_accepted=sum(false), true_lost=true.count(False)),
        options=_errors(weighed, thresholds.option) if enough else None,
    )


def allowed_errors(count: int, risk: float, confidence: float) -> int | None:
    """The most errors in `count` trials that still put the rate below `risk`, by the exact binomial test."""
    from scipy.stats import binom

    allowed = (errors for errors in range(count) if binom.cdf(errors, count, risk) <= 1 - confidence)
    return max(allowed, default=None)


def threshold_above(scores: Sequence[float], risk: float, confidence: float, least: float = 0.5) -> float:
    highest_refused = sorted(scores, reverse=True)[allowed_errors(len(scores), risk, confidence) or 0]
    # However easy the cases were, a verdict needs the model to lean towards it.
    return max(round(highest_refused + 1e-6, 6), least)


def _errors(scores: Sequence[tuple[float, float]], threshold: float) -> Errors:
    accepted, lost = (
        sum(false >= threshold for _, false in scores),
        sum(true < threshold for true, _ in scores),
    )
    return Errors(cases=len(scores), false_accepted=accepted, true_lost=lost)


async def _hear(
    model: Model, findings: list[str], true: str, false: str, tick: Callable[[], object]
) -> list[Opinion]:
    heard = []
    for text in (true, false):
        try:
            heard += await opinions(model, [(findings, bare_claim(text))])
        except NoVerdict:  # in use it would be held, which accepts nothing
            heard.append(Opinion(0, 0))
    tick()
    return heard


async def _weigh(
    model: Model, case: KnownCase, wrong: str, tick: Callable[[], object]
) -> tuple[float, float]:
    try:
        odds = await option_odds(model, case.findings, Question(case.question or "", case.options))
    except NoVerdict:
        odds = {}
    tick()
    return odds.get(case.answer or "", 0), odds.get(wrong, 0)


async def _passes(checker: Checker, findings: list[str], text: str) -> bool:
    try:
        [span] = await checker.check(
            None, [Span("", 0, len(text), text)], [Evidence(f, Place("")) for f in findings]
        )
    except NoVerdict:
        return False
    return span.verdict is Verdict.SUPPORTED
