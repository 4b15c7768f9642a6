"""An engine with a thread and an event loop of its own, so that any thread or loop can use it."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from chartsieve.domain.errors import ChartsieveError
from chartsieve.engine import Engine, open_engine
from chartsieve.library.errors import safe_error
from chartsieve.settings import Settings

T = TypeVar("T")


class EngineThread:
    """Starts at the first call, so that a server may make one before it forks its workers."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._lock = threading.Lock()
        self._closed = False
        self._thread: threading.Thread | None = None
        self._process: int | None = None
        # What follows is used only on the thread.
        self._engine: Engine | None = None
        self._opening = asyncio.Lock()
        self._resources = AsyncExitStack()
        self._calls: set[asyncio.Task[Any]] = set()

    def submit(self, work: Callable[[Engine], Awaitable[T]]) -> Future[T]:
        """Cancelling the future cancels the work."""
        if self._was_forked:
            raise ChartsieveError("this sieve was in use before the process forked: make one in each process")
        with self._lock:
            if self._closed:
                raise ChartsieveError("this sieve has been closed")
            if self._thread is None:
                self._loop = asyncio.new_event_loop()
                self._process = os.getpid()
                self._thread = threading.Thread(target=self._serve, name="chartsieve", daemon=True)
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(self._call(work), self._loop)

    def close(self) -> None:
        if self._was_forked:
            return
        with self._lock:
            was_running = self._thread is not None and not self._closed
            # The thread reads this to tell why a call was cancelled, so it is set before the loop stops.
            self._closed = True
            if was_running:
                self._loop.call_soon_threadsafe(self._loop.stop)
        # The garbage collector may close a forgotten sieve from any thread, even this engine's own.
        if self._thread and self._thread is not threading.current_thread():
            self._thread.join()

    @property
    def _was_forked(self) -> bool:
        return self._process not in (None, os.getpid())

    def _serve(self) -> None:
        try:
            self._loop.run_forever()
            self._loop.run_until_complete(self._shut_down())
        finally:
            self._loop.close()

    async def _call(self, work: Callable[[Engine], Awaitable[T]]) -> T:
        task = asyncio.current_task()
        assert task
        self._calls.add(task)
        task.add_done_callback(self._calls.discard)
        try:
            return await work(await self._opened())
        except asyncio.CancelledError:
            if not self._closed:
                raise
            failure = ChartsieveError("this sieve was closed during the call")
        except Exception as error:
            failure = safe_error(error)
        raise failure

    async def _opened(self) -> Engine:
        async with self._opening:
            if self._engine is None:
                self._engine = await self._resources.enter_async_context(open_engine(self._settings))
            return self._engine

    async def _shut_down(self) -> None:
        for task in self._calls:
            task.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        await self._resources.aclose()
        self._engine = None
