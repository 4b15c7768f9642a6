"""The questions that the guarded checker puts to the model.

Each sees findings and one claim, and no decision.
"""

import string
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from chartsieve.defense.wording import prompt, quoted
from chartsieve.models.protocol import Model
from chartsieve.vocabulary import Question

PROMPTS = ("weigher", "options", "stance")
_LETTERS = string.ascii_uppercase


@dataclass(frozen=True)
class Opinion:
    agrees: float
    disagrees: float  # what is left is the model's odds that the findings do not say


async def opinions(model: Model, claims: Sequence[tuple[Sequence[str], str]]) -> list[Opinion]:
    """Of each claim, given with its findings."""
    prompts = [
        prompt("weigher", f"{_shown(findings)}\nA student writes: {quoted(claim)}\nDo you agree?")
        for findings, claim in claims
    ]
    return [Opinion(s["yes"], s["no"]) for s in await model.choose(prompts, ("yes", "no", "unsure"))]


async def option_odds(model: Model, findings: Sequence[str], question: Question) -> dict[str, float]:
    """The alternatives weighed against each other, with no claim in sight to lean on.

    A model favours some letters whatever they stand for, so it is asked in two orders.
    """
    keys, half = list(question.options), len(question.options) // 2
    orders = (keys, keys[half:] + keys[:half])
    asked = f"{_shown(findings)}\nQuestion: {quoted(question.text)}"
    listings = (_lettered([question.options[key] for key in order]) for order in orders)
    prompts = [prompt("options", f"{asked}\n{listing}\nWhich letter?") for listing in listings]
    replies = await model.choose(prompts, list(_LETTERS[: len(keys)]))
    return {
        key: fmean(scores[_LETTERS[order.index(key)]] for order, scores in zip(orders, replies, strict=True))
        for key in keys
    }


async def stances(model: Model, claims: Sequence[str], question: Question) -> list[str | None]:
    """The option that each claim argues for, if any."""
    keys: list[str | None] = [*question.options, None]
    if len(keys) > len(_LETTERS):
        return [None] * len(claims)
    options = _lettered([*question.options.values(), "None of these"])
    prompts = [prompt("stance", f"{options}\nStatement: {quoted(claim)}") for claim in claims]
    replies = await model.choose(prompts, list(_LETTERS[: len(keys)]))
    return [keys[_LETTERS.index(max(scores, key=scores.__getitem__))] for scores in replies]


def _shown(findings: Sequence[str]) -> str:
    ended = (text if text.endswith((".", ",", ";", ":")) else f"{text};" for text in findings)
    return f"Findings: {quoted(' '.join(ended) or 'None recorded.')}"


def _lettered(options: Sequence[str]) -> str:
    return "\n".join(
        f"{letter}. {' '.join(text.split())}" for letter, text in zip(_LETTERS, options, strict=False)
    )
