"""The parts of an OpenAI-compatible reply that we read. Anything else in their place is garbage."""

import math
import re
from collections.abc import Sequence

from pydantic import BaseModel, Field

from chartsieve.models.job import Usage
from chartsieve.models.labels import label_scores
from chartsieve.models.protocol import InvalidReply, Scores


class _Token(BaseModel):
    token: str
    logprob: float | None = Field(le=0.01)  # llama.cpp writes minus infinity as null


class _Position(BaseModel):
    top_logprobs: list[_Token] = []


class _Logprobs(BaseModel):
    content: list[_Position] | None = None


class _Message(BaseModel):
    content: str | None = None


class Choice(BaseModel):
    index: int = 0
    message: _Message
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None

    @property
    def first_tokens(self) -> list[tuple[str, float]]:
        if not self.logprobs or not self.logprobs.content:
            return []
        top = self.logprobs.content[0].top_logprobs
        return [(entry.token, math.exp(entry.logprob)) for entry in top if entry.logprob is not None]

    def scores(self, labels: Sequence[str]) -> Scores:
        return label_scores(self.first_tokens, labels)

    def stated_label(self, labels: Sequence[str]) -> Scores:
        """For a server without log-probabilities: the reply must be one label and nothing more."""
        words = re.findall(r"\w+", self.message.content or "")
        whole = len(words) == 1 and words[0].casefold() in map(str.casefold, labels)
        return label_scores([(words[0], 1.0)] if whole else [], labels)

    def text(self) -> str:
        if self.finish_reason == "length":
            raise InvalidReply("the model's reply was cut short")
        if self.finish_reason != "stop" or not (text := (self.message.content or "").strip()):
            raise InvalidReply("the model gave no reply")
        return text


class _Details(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    prompt_tokens_details: _Details | None = None


class Completion(BaseModel):
    choices: list[Choice]
    usage: _Usage | None = None

    def spent(self) -> Usage:
        usage = self.usage or _Usage()
        cached = usage.prompt_tokens_details.cached_tokens if usage.prompt_tokens_details else 0
        return Usage(len(self.choices), usage.prompt_tokens, cached or 0, usage.completion_tokens)


class Listed(BaseModel):
    id: str
    root: str | None = None  # vLLM: the weights behind a served name


class ModelList(BaseModel):
    data: list[Listed] = Field(min_length=1)
