"""Has files read by child processes, so that a crash or a hang in native code costs only that file."""

import atexit
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import IO, Any, cast

from chartsieve.documents.pages.page import Page
from chartsieve.domain.errors import Unreadable
from chartsieve.text import limits

_MOST_READERS = min(os.cpu_count() or 1, 4)
# A reader gets none of the worker's settings, among which are its secrets.
_INHERITED = ("PATH", "HOME", "LANG", "LD_LIBRARY_PATH", "PYTHONHOME", "SYSTEMROOT", "TMPDIR")
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1")


class ReaderFailed(Unreadable):
    """The reader crashed or ran out of time or memory. Another attempt might end differently."""


class _Reader:
    def __init__(self) -> None:
        inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "chartsieve.documents.pages.child"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # The warnings of native libraries quote the file.
            env=inherited | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent, which may want to finish this file.
        )
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(IO[bytes], self.process.stdout)
        self._was_silent = False
        self.is_ready = True

    def read(self, data: bytes, media_type: str) -> list[Page]:
        self.is_ready = False
        pages = []
        reply = self._exchange(f"{media_type} {len(data)}\n".encode() + data)
        while "end" not in reply:
            if reply["page"]:
                pages.append(Page(**reply["page"]))
            reply = self._exchange(b"")
        if reply["end"] == "failed":
            raise ReaderFailed(reply["reason"])
        self.is_ready = True
        if reply["end"] != "read":
            raise (limits.Hostile if reply["end"] == "rejected" else Unreadable)(reply["reason"])
        return pages

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        self.process.wait()

    def _exchange(self, request: bytes) -> dict[str, Any]:
        watchdog = threading.Timer(limits.READER_SILENCE_SECONDS, self._give_up)
        watchdog.daemon = True
        watchdog.start()
        try:
            self._requests.write(request)
            self._requests.flush()
            return dict(json.loads(self._replies.readline(limits.MESSAGE_BYTES)))
        except (OSError, ValueError):
            raise ReaderFailed(self._cause_of_death()) from None
        finally:
            watchdog.cancel()

    def _give_up(self) -> None:
        self._was_silent = True
        self.process.kill()

    def _cause_of_death(self) -> str:
        self.close()
        if self._was_silent:
            return f"its reader was stopped after {limits.READER_SILENCE_SECONDS} s without progress"
        if sys.platform != "win32" and self.process.returncode == -signal.SIGPROF:
            return f"its reader was stopped after {limits.PAGE_SECONDS} s of work on one page"
        return f"its reader crashed or ran out of memory (exit status {self.process.returncode})"


class Readers:
    """Readers are started when they are first needed, and kept for the next file."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._idle: list[_Reader] = []
        self._places = threading.Semaphore(_MOST_READERS)

    def read(self, data: bytes, media_type: str) -> list[Page]:
        with self._places:
            reader = self._take()
            try:
                return reader.read(data, media_type)
            finally:
                if reader.is_ready:
                    self._idle.append(reader)
                else:
                    reader.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _take(self) -> _Reader:
        with suppress(IndexError):
            while (reader := self._idle.pop()).process.poll() is not None:
                reader.close()
            return reader
        return _Reader()


READERS = Readers()
atexit.register(READERS.close)
if sys.platform != "win32":
    # A forked process that shared its parent's readers could be given another record's pages.
    os.register_at_fork(after_in_child=READERS.forget)
