"""Hands audit events to the calling program's file or function."""

import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from chartsieve.domain.errors import ChartsieveError
from chartsieve.events.audit_file import AuditFile
from chartsieve.library.errors import wrong_type

_NEEDS_ASYNC = "audit: an async function needs AsyncSieve"


class Sink:
    """A function is called on the thread or event loop of the call, where its own connections belong."""

    def __init__(self, audit: object, *, can_await: bool) -> None:
        self._file: AuditFile | None = None
        self._take: Callable[[bytes], object]
        if isinstance(audit, str | os.PathLike):
            try:
                self._file = AuditFile(Path(audit).expanduser())
            except (OSError, ValueError) as error:
                raise ChartsieveError(f"audit: the file cannot be opened: {_cause(error)}") from None
            self._take = self._file.append
        elif not callable(audit):
            raise wrong_type("audit", "a file's path, or a function that takes each event", audit)
        elif inspect.iscoroutinefunction(audit) and not can_await:
            raise ChartsieveError(_NEEDS_ASYNC)
        else:
            self._take = audit

    def write(self, events: Sequence[bytes]) -> None:
        for event in events:
            returned = self._call(event)
            # An event that was never awaited was never stored.
            if inspect.isawaitable(returned):
                if inspect.iscoroutine(returned):
                    returned.close()
                raise ChartsieveError(_NEEDS_ASYNC)

    async def write_async(self, events: Sequence[bytes]) -> None:
        for event in events:
            returned = self._call(event)
            if inspect.isawaitable(returned):
                try:
                    await returned
                    continue
                except Exception as error:
                    failure = _not_stored(error)
                raise failure

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _call(self, event: bytes) -> object:
        try:
            return self._take(event)
        except Exception as error:
            failure = _not_stored(error)
        raise failure


def _not_stored(error: Exception) -> ChartsieveError:
    return ChartsieveError(f"audit: the event could not be stored ({_cause(error)}), so no result is given")


def _cause(error: Exception) -> str:
    """The words of the caller's own exception are left out, since nothing says that they hold no record."""
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
