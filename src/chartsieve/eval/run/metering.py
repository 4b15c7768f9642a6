"""Shares replies between the arms of a run, and charges each record as if it had been the only one.

A server's own count of cached tokens depends on which arm came first. So a call is charged here for all that
an ideal prefix cache would lack, if it held only the standing prompts and this record's earlier calls.
"""

import os
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from chartsieve.models.cache import CachedModel
from chartsieve.models.job import Usage, counted_separately, current_job
from chartsieve.models.protocol import Backend, Prompt, Scores
from chartsieve.models.slots import all_or_none
from chartsieve.models.store import ReplyStore

_RECORDS_REMEMBERED = 4096


class MeteredModel(CachedModel):
    def __init__(self, backend: Backend, store: ReplyStore, secret: bytes) -> None:
        super().__init__(backend, store, secret)
        self.unmetered = CachedModel(
            backend, store, secret
        )  # for the benchmark's own calls, such as a judge's
        self._earlier: OrderedDict[int, list[Prompt]] = OrderedDict()  # by job

    async def choose(self, prompts: Sequence[Prompt], labels: Sequence[str]) -> list[Scores]:
        async def ask(prompt: Prompt) -> Scores:
            return (await self.backend.choose([prompt], labels))[0]

        return await all_or_none(self._charged(prompt, list(labels), ask) for prompt in prompts)

    async def generate(self, prompt: Prompt, max_tokens: int, *, whole: bool = True) -> str:
        async def ask(prompt: Prompt) -> str:
            return await self.backend.generate(prompt, max_tokens, whole=whole)

        return str(await self._charged(prompt, [max_tokens, whole], ask))

    async def _charged(self, prompt: Prompt, request: object, ask: Callable[[Prompt], Awaitable[Any]]) -> Any:
        repeated = self._share_repeated(prompt)
        _, standing, _ = await self._recorded(
            replace(prompt, user=""), "standing", lambda bare: self.backend.generate(bare, 1, whole=False)
        )
        reply, read, written = await self._recorded(prompt, request, ask)
        cached = min(read, standing + round(repeated * (read - standing)))
        current_job().usage.add(Usage(1, read, cached, written))
        return reply

    async def _recorded(
        self, prompt: Prompt, request: object, ask: Callable[[Prompt], Awaitable[Any]]
    ) -> tuple[Any, int, int]:
        """The reply, with the tokens that were read and written when it was first given."""
        with counted_separately() as job:
            job.urgent = False  # so that arms wait for each other's identical prompts

            async def ask_once(_: Sequence[Prompt]) -> list[Any]:
                reply, spent = await ask(prompt), job.usage
                tries = max(spent.calls, 1)
                return [(reply, spent.prompt_tokens // tries, spent.completion_tokens // tries)]

            [(reply, read, written)] = await self._replies([prompt], {"metered": request}, ask_once)
        return reply, read, written

    def _share_repeated(self, prompt: Prompt) -> float:
        """How much of this prompt's own text, by characters, began an earlier prompt of the same record."""
        earlier = self._earlier.setdefault(current_job().number, [])
        if len(self._earlier) > _RECORDS_REMEMBERED:
            self._earlier.popitem(last=False)
        alike = (p.user for p in earlier if (p.system, p.examples) == (prompt.system, prompt.examples))
        longest = max((len(os.path.commonprefix([user, prompt.user])) for user in alike), default=0)  # noqa: RUF071
        earlier.append(prompt)
        return longest / max(len(prompt.user), 1)
