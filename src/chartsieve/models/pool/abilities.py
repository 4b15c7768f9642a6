"""What a server and its model can do, and how to ask for it."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Abilities:
    enable_thinking: bool | None = None  # This is the chat template's switch, as vLLM and llama.cpp take it.
    effort_switch: bool = False  # Ollama turns thinking off with `reasoning_effort` instead.
    thinks: bool = False
    shows_marks: bool = (
        False  # Unless told not to, vLLM drops the special tokens around some models' thinking.
    )
    top_logprobs: int | None = None  # With 0, it gives the generated token's log-probability alone.
    priority: bool = False
    batches: bool = False

    @property
    def scores(self) -> bool:
        return self.top_logprobs is not None

    @property
    def scoring(self) -> str:
        if not self.scores:
            return "stated label after thinking" if self.thinks else "stated label"
        return f"{'after thinking' if self.thinks else 'first token'}, top {self.top_logprobs}"

    def request_fields(self, *, scored: bool, urgent: bool) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if self.enable_thinking is not None:
            fields["chat_template_kwargs"] = {"enable_thinking": self.enable_thinking}
        if self.effort_switch:
            fields["reasoning_effort"] = "none"
        if self.shows_marks:
            fields["skip_special_tokens"] = False
        if scored and self.scores:
            fields |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        if urgent and self.priority:
            fields["priority"] = -1
        return fields
