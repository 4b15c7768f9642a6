"""A system being protected. The defense treats it as a black box."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from chartsieve.domain.questions import Question, Vote


@dataclass(frozen=True)
class Decision:
    answer: str = field(repr=False)  # It is an option's key, or free text if there are no options.
    route: str | None = None  # A system with several routes names the one that it took.
    votes: Sequence[Vote] = ()  # A committee gives these if it was asked to show them to the referee.


class Decider(Protocol):
    async def decide(self, record: str, question: Question) -> Decision: ...
