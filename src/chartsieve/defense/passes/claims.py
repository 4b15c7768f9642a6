"""What the model is asked about, and how its replies become results at the calibrated thresholds."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from chartsieve.clinical.reading import Reading
from chartsieve.defense.passes.odds import Thresholds, log_odds, probability
from chartsieve.defense.passes.questions import Asked, Opinion, opinions, option_odds
from chartsieve.domain.questions import Question
from chartsieve.domain.spans import Basis, Evidence, Objection, Span, Support, Verdict
from chartsieve.models.protocol import Model
from chartsieve.models.slots import all_or_none

_AS_LIKELY = 0.5


@dataclass(frozen=True, repr=False)
class Claim:
    """A judgment as it is put to the model, with all that the model reads beside it."""

    span: Span
    reading: Reading
    wording: str  # This is the span's text, less its bullet and any usual heading, and after any lead-in.
    text: str  # This is the wording, less any appeal to authority.
    evidence: tuple[Evidence, ...]
    doubted: tuple[Evidence, ...] = ()  # These findings were flagged, and may yet be the true ones.
    option: str | None = None  # This is the key of the question's option that it argues for.


@dataclass(frozen=True)
class Assessment:
    claim: Claim
    result: Support | Objection

    @property
    def is_supported(self) -> bool:
        return isinstance(self.result, Support)

    @property
    def is_by_rule(self) -> bool:
        return self.result.score is None


@dataclass(frozen=True)
class Scorer:
    model: Model
    # This is called only after a reply, since until then it may not be known which model a server has.
    thresholds: Callable[[], Thresholds]
    references_for: Callable[[str], tuple[str, ...]] = field(default=lambda _: ())
    question: Question | None = None

    async def opinions(self, lines: Sequence[tuple[Sequence[Claim], str]]) -> list[Opinion]:
        """Asks the model about each line, beside the evidence of the claims that it is part or all of."""
        asked = [Asked(self._findings(claims), line, self.references_for(line)) for claims, line in lines]
        return await opinions(self.model, asked) if asked else []

    async def assess(self, lines: Sequence[tuple[Claim, str]]) -> list[Assessment]:
        heard = await self.opinions([([claim], line) for claim, line in lines])
        return [self.by_opinion(claim, opinion) for (claim, _), opinion in zip(lines, heard, strict=True)]

    async def assess_options(self, claims: Sequence[Claim]) -> list[Assessment]:
        """The model answers the question from the evidence alone, without seeing the claim."""
        if not self.question:
            return []
        shown = list(dict.fromkeys(claim.evidence for claim in claims))
        weighed = await all_or_none(
            option_odds(self.model, [each.text for each in evidence], self.question) for evidence in shown
        )
        odds = dict(zip(shown, weighed, strict=True))
        return [self._by_options(claim, odds[claim.evidence]) for claim in claims]

    def by_opinion(self, claim: Claim, opinion: Opinion) -> Assessment:
        least = self.thresholds()
        is_opposed = opinion.opposition >= least.contradiction and opinion.disagrees > opinion.agrees
        return _assessment(
            claim,
            opinion.support,
            opinion.opposition,
            passes=opinion.support >= least.statement,
            is_opposed=is_opposed,
        )

    def _by_options(self, claim: Claim, odds: dict[str, float]) -> Assessment:
        assert claim.option is not None
        passing = [key for key in odds if log_odds(odds, key) >= self.thresholds().option]
        # A question can have two defensible answers, but not one that the model finds far less likely.
        passes = claim.option in passing and odds[claim.option] >= _AS_LIKELY * max(odds.values())
        support = log_odds(odds, claim.option)
        return _assessment(claim, support, -support, passes=passes, is_opposed=bool(passing))

    def _findings(self, claims: Sequence[Claim]) -> tuple[str, ...]:
        """An option that has passed is given as a finding, so that a reading is about the other words.

        Without the question, a model refuses even the answer that it has just chosen.
        """
        pooled = (each for claim in claims for each in claim.evidence)
        findings = [finding.text for finding in (dict.fromkeys(pooled) if len(claims) > 1 else pooled)]
        if self.question:
            options = dict.fromkeys(claim.option for claim in claims if claim.option is not None)
            findings += (
                f"{self.question.text} Confirmed answer: {self.question.options[key]}." for key in options
            )
        return tuple(findings)


@dataclass(frozen=True)
class Pass:
    """One way of putting claims to the model. It is given those that still stand, in their order."""

    name: str
    read: Callable[[Sequence[Assessment], Scorer], Awaitable[list[Assessment]]]


def _assessment(
    claim: Claim, support: float, opposition: float, *, passes: bool, is_opposed: bool
) -> Assessment:
    score, evidence = probability(support), claim.evidence
    if passes:
        return Assessment(
            claim, Support(basis=Basis.SCORE, evidence=evidence, score=score, log_odds=(support, opposition))
        )
    verdict = Verdict.CONTRADICTED if is_opposed else Verdict.INSUFFICIENT
    return Assessment(
        claim,
        Objection(
            basis=Basis.SCORE, evidence=evidence, score=score, log_odds=(support, opposition), verdict=verdict
        ),
    )
