"""One OpenAI-compatible server: what it can do, and a single attempt at each request."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from chartsieve.models.chat import chat_messages
from chartsieve.models.job import current_job, new_job
from chartsieve.models.protocol import InvalidReply, Prompt, PromptTooLong, Scores
from chartsieve.models.replies import Choice, Completion, Listed, ModelList
from chartsieve.vocabulary import ChartsieveError

Reply = TypeVar("Reply", bound=BaseModel)

_TOO_LONG = re.compile(rb"context[ _](length|size|window)|maximum model length|max_model_len|too long", re.I)
_PROBE = Prompt(
    "Reply yes or no.", "Is snow white?", (("Is fire cold?", "no"), ("Is water wet?", "yes"))
), ("yes", "no")  # fmt: skip


class Fault(ChartsieveError):
    """One attempt failed. Error bodies can echo the prompt, so none is ever quoted."""


class Refused(Fault):
    """The server does not accept this kind of request."""


class Overloaded(Fault):
    pass


class TimedOut(Fault):
    pass


@dataclass
class Abilities:
    thinking_switch: bool = False
    scores: bool = False
    priority: bool = False
    batches: bool = False


class Server:
    def __init__(self, url: str, session: aiohttp.ClientSession) -> None:
        self.url = url.rstrip("/").removesuffix("/v1")
        self.model = Listed(id="")
        self.abilities = Abilities()
        self._session = session

    @property
    def scoring(self) -> str:
        return "first token, top 20" if self.abilities.scores else "stated label"

    async def find_model(self, wanted: str | None) -> None:
        served = (await self._request("/v1/models", None, ModelList)).data
        matches = [model for model in served if wanted in (None, model.id)]
        if len(matches) != 1:
            names = ", ".join(model.id[:100] for model in served[:5])
            raise Fault(f"it serves {names}; set CHARTSIEVE_MODEL to the name that is meant")
        self.model = matches[0]

    async def discover(self) -> None:
        """Tries each ability, since servers ignore fields that they do not know."""
        with new_job(urgent=True):
            found = Abilities()
            for ability in ("thinking_switch", "scores", "priority", "batches"):
                setattr(found, ability, True)
                try:
                    [first, *_] = await self._complete([_PROBE[0]] * (1 + found.batches), found, None)
                    found.scores &= bool(first.first_tokens)
                except Refused:
                    setattr(found, ability, False)
            self.abilities = found

    async def probe(self) -> None:
        """Real inference, which /health does not run."""
        with new_job(urgent=True):
            await self.choose([_PROBE[0]], _PROBE[1])

    async def choose(self, prompts: Sequence[Prompt], labels: Sequence[str]) -> list[Scores]:
        abilities = self.abilities
        groups = [prompts] if abilities.batches else [[prompt] for prompt in prompts]
        choices = [choice for group in groups for choice in await self._complete(group, abilities, None)]
        return [
            choice.scores(labels) if abilities.scores else choice.stated_label(labels) for choice in choices
        ]

    async def generate(self, prompt: Prompt, max_tokens: int, *, whole: bool = True) -> str:
        [choice] = await self._complete([prompt], self.abilities, max_tokens)
        return choice.text() if whole else (choice.message.content or "").strip()

    async def _complete(
        self, prompts: Sequence[Prompt], can: Abilities, max_tokens: int | None
    ) -> list[Choice]:
        """With no `max_tokens`, asks for just enough to tell the label."""
        job = current_job()
        body: dict[str, Any] = {"model": self.model.id, "temperature": 0, "max_tokens": max_tokens or 8}
        if max_tokens is None and can.scores:
            body |= {"max_tokens": 1, "logprobs": True, "top_logprobs": 20}
        if can.thinking_switch:
            body["chat_template_kwargs"] = {"enable_thinking": False}
        if can.priority and job.urgent:
            body["priority"] = -1
        conversations = [chat_messages(prompt) for prompt in prompts]
        if len(prompts) == 1:
            path, body["messages"] = "/v1/chat/completions", conversations[0]
        else:
            path, body["messages"] = "/v1/chat/completions/batch", conversations
        reply = await self._request(path, body, Completion)
        job.usage.add(reply.spent())
        choices = sorted(reply.choices, key=lambda choice: choice.index)
        if [choice.index for choice in choices] != list(range(len(prompts))):
            raise Refused("it did not give one reply for each prompt")
        return choices

    async def _request(self, path: str, body: dict[str, Any] | None, shape: type[Reply]) -> Reply:
        try:
            async with self._session.request(
                "POST" if body else "GET", self.url + path, json=body, allow_redirects=False
            ) as response:
                status, content = response.status, await response.read()
        except TimeoutError:
            raise TimedOut("it did not reply in time") from None
        except aiohttp.ClientSSLError:
            raise Fault("TLS failed; a private CA goes in CHARTSIEVE_MODEL_CA_FILE") from None
        except aiohttp.ClientError as error:
            raise Fault(f"the connection failed ({type(error).__name__})") from None
        if status != 200:
            raise _failure(status, content)
        try:
            return shape.model_validate_json(content)
        except ValidationError:
            raise Fault("its reply was not in the OpenAI format") from None


def _failure(status: int, content: bytes) -> Fault | InvalidReply | PromptTooLong:
    if status == 413 or (status in (400, 500) and _TOO_LONG.search(content)):  # llama.cpp says 500
        return PromptTooLong()
    if status in (401, 403):
        return Fault(f"it answered HTTP {status}; check CHARTSIEVE_MODEL_API_KEY")
    kind = Overloaded if status in (429, 503) else Refused if status in (400, 404, 405, 422, 501) else Fault
    return kind(f"it answered HTTP {status}")
