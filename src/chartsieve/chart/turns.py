"""Lets messages about one patient use the chart in the order in which they came, and all others at once."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


class Turn:
    def __init__(self, earlier: list["Turn"]) -> None:
        self._earlier = earlier
        self._reach: set[str] = set()
        self._is_known = asyncio.Event()
        self._is_over = asyncio.Event()

    @property
    def has_writers_ahead(self) -> bool:
        return bool(self._earlier)

    async def claim(self, reach: set[str]) -> None:
        """Says what the message reads and writes. Later messages cannot go on until this is known."""
        if self._is_known.is_set():
            return
        ahead = []
        for turn in self._earlier:
            await turn._is_known.wait()
            if not reach.isdisjoint(turn._reach):
                # The earlier message may be a merge, which gives this one's patient another id.
                reach = reach | turn._reach
                ahead.append(turn)
        self._earlier, self._reach = ahead, reach
        self._is_known.set()

    async def wait(self) -> None:
        for turn in self._earlier:
            await turn._is_over.wait()
        self._earlier = []

    def end(self) -> None:
        self._is_known.set()
        self._is_over.set()


class Turns:
    def __init__(self) -> None:
        self._writers: dict[Turn, None] = {}

    @contextmanager
    def next(self, *, writes: bool) -> Iterator[Turn]:
        """Nothing waits for a message that only reads."""
        turn = Turn(list(self._writers))
        if writes:
            self._writers[turn] = None
        try:
            yield turn
        finally:
            self._writers.pop(turn, None)
            turn.end()
