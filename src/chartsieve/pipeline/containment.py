"""Runs the readers and writers of messages, so that they can neither stall the event loop nor leak text."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from chartsieve.domain.errors import ChartsieveError, Unreadable

T = TypeVar("T")

_LARGEST_INLINE = 16 * 1024


async def run_contained(work: Callable[[], T], size: int | None = None) -> T:
    """Runs `work` on a thread unless its input is small, because Kafka's heartbeats share the event loop.

    Give no `size` where it does not foretell the time: a small message can hold a slow PDF.
    """
    if size is not None and size <= _LARGEST_INLINE:
        return contained(work)
    return await asyncio.to_thread(contained, work)


def contained(work: Callable[[], T]) -> T:
    """Turns a fault in a reader or writer into a hold. The fault's own words may quote the record."""
    try:
        return work()
    except ChartsieveError:
        raise
    except Exception as error:
        kind = type(error).__name__
    raise Unreadable(f"an internal error ({kind}) stopped the reading or rewriting of this message")
