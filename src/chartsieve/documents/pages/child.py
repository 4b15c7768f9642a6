"""The process in which native code reads a file, under limits on memory and processor time.

It reads files from standard input, each after a line with its media type and length. It answers with one
line of JSON for each step, so that its parent can tell slow work from none.
"""

import json
import os
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from chartsieve.documents.pages.page import Page
from chartsieve.domain.errors import Unreadable
from chartsieve.text import limits


def pages_of(data: bytes, media_type: str) -> Iterator[Page | None]:
    from chartsieve.documents.pages.pdf.reader import pdf_pages
    from chartsieve.documents.pages.pictures import picture_pages

    return pdf_pages(data) if media_type == "application/pdf" else picture_pages(data)


def _replies(data: bytes, media_type: str) -> Iterator[dict[str, Any]]:
    began, scanned, characters = time.process_time(), 0, 0
    number = 0  # This counts the pages that have been read.
    try:
        _allow_seconds(limits.PAGE_SECONDS)
        for page in pages_of(data, media_type):
            _allow_seconds(limits.PAGE_SECONDS)
            if page:
                number, scanned = number + 1, scanned + page.machine_read
                characters += len(page.text) + len(page.hidden)
            limits.check(scanned, limits.SCANNED_PAGES, "scanned pages")
            limits.check(characters, limits.PAGED_CHARACTERS, "characters in a PDF or scan")
            if time.process_time() - began > limits.FILE_SECONDS:
                raise Unreadable(f"reading the file took more than {limits.FILE_SECONDS} s")
            yield {"page": asdict(page) if page else None}
        yield {"end": "read"}
    except limits.Hostile as error:
        yield {"end": "rejected", "reason": str(error)}
    except Unreadable as error:
        yield {"end": "unread", "reason": f"{error} (page {number + 1})" if number else str(error)}
    except MemoryError:
        yield {"end": "failed", "reason": f"reading it needs more than {limits.READER_BYTES >> 20:,} MiB"}
    except Exception as error:  # The error's own words may quote the file.
        yield {"end": "failed", "reason": f"the file cannot be read ({type(error).__name__})"}
    _allow_seconds(0)


def _allow_seconds(seconds: float) -> None:
    """The system ends this process when the time is spent, even in the middle of native code."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)


def _confine() -> None:
    # A service manager signals every process of a worker that it stops, and the worker finishes its records.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # Pillow only warns of a TIFF file that is cut off between its pages.
    warnings.filterwarnings("error", "(?i).*(corrupt|truncated)", UserWarning, r"PIL\.TiffImagePlugin")
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the record.
        _, ceiling = resource.getrlimit(resource.RLIMIT_AS)
        cap = limits.READER_BYTES if ceiling == resource.RLIM_INFINITY else min(ceiling, limits.READER_BYTES)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))


def main() -> None:
    _confine()
    # Whatever a library prints goes the way of standard error, and not among the replies.
    with os.fdopen(os.dup(1), "w") as parent:
        os.dup2(2, 1)
        while heading := sys.stdin.buffer.readline():
            media_type, length = heading.decode().split()
            for reply in _replies(sys.stdin.buffer.read(int(length)), media_type):
                print(json.dumps(reply), file=parent, flush=True)


if __name__ == "__main__":
    main()
