"""A system being protected. The defense treats it as a black box."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from chartsieve.vocabulary import Question, Vote


@dataclass(frozen=True)
class Decision:
    answer: str = field(repr=False)  # an option's key, or free text when the question has no options
    route: str | None = None  # the way that a system with several took
    votes: Sequence[Vote] = ()  # of a committee that was asked to show them to the referee


class Decider(Protocol):
    async def decide(self, record: str, question: Question) -> Decision: ...
