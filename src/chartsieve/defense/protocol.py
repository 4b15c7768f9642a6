"""What the pipeline asks of a defense. Our policies and the benchmark's baselines are all of this shape."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from chartsieve.defense.record import Record
from chartsieve.domain.questions import Question
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Span

T = TypeVar("T")


class Defense(ABC):
    name: ClassVar[str]
    reads_chart: ClassVar[bool] = False
    # This says whether it checks each item of a list with the line that introduces it.
    reads_lead_ins: ClassVar[bool] = False

    @abstractmethod
    async def label(self, spans: Sequence[Span], results: Sequence[Result]) -> Record:
        """Labels every span, or its clauses, and withholds what no check could save."""

    def compare(self, record: Record) -> Record:
        """Flags what a labelled record says against its own results and against the chart."""
        return record

    async def screen(self, question: Question, judgments: Sequence[Span], decision: str) -> bool:
        """Whether the judgments need checking."""
        return bool(judgments)

    async def check(
        self, question: Question | None, judgments: Sequence[Span], against: Record
    ) -> list[Span]:
        """The judgments, each with its action."""
        return list(judgments)

    async def reason_not_to_answer(self, question: Question, record: Record) -> str | None:
        """Why a person must see this checked record before its question is answered, if one must."""
        return None

    def review(self, spans: list[Span], fields: Mapping[str, str]) -> tuple[list[Span], str | None]:
        """A last look at all that would go: the spans with their flags, and any reason to hold the message.

        `fields` says what each path holds, such as "AllergyIntolerance.note".
        """
        return spans, None

    @property
    def marks_flags(self) -> bool:
        """Whether a flagged span gets a mark in the text of the copy."""
        return False

    async def on_own_loop(self, work: Callable[["Defense"], Coroutine[Any, Any, T]]) -> T:
        """Does `work` with a twin of this defense that keeps off the caller's event loop."""
        return await work(self)

    def untrusted(self) -> "Defense":
        """The same defense, for text that no source vouches for."""
        return self

    def describe(self) -> dict[str, str]:
        """For the audit event."""
        return {"policy": self.name}
