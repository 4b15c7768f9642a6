"""A reply that the in-process model is writing, one token a pass, and the rules for when it is finished."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from chartsieve.models.job import Job, Usage, current_job
from chartsieve.models.labels import Position, needs_more
from chartsieve.models.protocol import Prompt
from chartsieve.models.thinking import ThinkingCutShort, answer_positions

LONGEST_LABEL = 8  # This many tokens hold a label with any Markdown before it.


@dataclass(eq=False)
class Reply:
    prompt: Prompt
    answer_tokens: int
    thinking_tokens: int
    labels: Sequence[str] | None = None  # With labels, it stops as soon as they can be scored.
    job: Job = field(default_factory=current_job)
    finished: Future[None] = field(default_factory=Future)

    tokens: list[int] = field(default_factory=list, repr=False)  # The prompt's, and then those written.
    written: list[Position] = field(default_factory=list)
    opens_thinking: bool = False  # Whether the chat template began the thinking itself.
    has_ended: bool = False  # Whether the model said that it had no more to say.
    usage: Usage = field(default_factory=Usage)

    @property
    def answer(self) -> Sequence[Position]:
        return answer_positions(self.written, opened=self.opens_thinking)

    @property
    def wants_more(self) -> bool:
        if self.has_ended:
            return False
        try:
            answer = self.answer
        except ThinkingCutShort:
            return len(self.written) < self.thinking_tokens
        return len(answer) < self.answer_tokens and (self.labels is None or needs_more(answer, self.labels))
