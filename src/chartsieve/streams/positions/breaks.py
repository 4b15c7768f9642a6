"""The ways in which a partition can stop being the log that was read, and where to go on after each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import NamedTuple

from chartsieve.streams.intake import Partition
from chartsieve.streams.positions.bookmarks import Bookmark, Mark


class Cause(StrEnum):
    RECREATED = "recreated"
    TRUNCATED = "truncated"
    EXPIRED = "expired"


EXPLANATIONS = {
    Cause.RECREATED: "the topic was deleted and made again",
    Cause.TRUNCATED: "the partition's log was cut back, or the group's offset was past its end",
    Cause.EXPIRED: "records expired or were deleted before they were read",
}


@dataclass(frozen=True)
class Break:
    cause: Cause
    at: Partition
    topic_id: str  # It is that of the topic which was being read.
    lost: range = range(0)  # These offsets are known to have gone unread.


class Log(NamedTuple):
    """A partition as it is now."""

    topic_id: str
    start: int
    end: int


class Resumption(NamedTuple):
    bookmark: Bookmark
    breaks: list[Break]


def resume(at: Partition, bookmark: Bookmark, log: Log, mark_at: Callable[[int], Mark | None]) -> Resumption:
    """`mark_at` reads one offset back, and gives None if there is no record to compare."""
    breaks = []
    if is_recreated(bookmark, log.topic_id):
        breaks.append(Break(Cause.RECREATED, at, bookmark.topic_id, bookmark.unread))
        bookmark = Bookmark(offset=0, topic_id=log.topic_id)
    elif (whole := _whole_until(bookmark, log, mark_at)) is not None:
        breaks.append(Break(Cause.TRUNCATED, at, bookmark.topic_id, bookmark.unread))
        bookmark = bookmark.moved_to(whole)
    elif log.end < bookmark.end:
        breaks.append(Break(Cause.TRUNCATED, at, bookmark.topic_id, range(log.end, bookmark.end)))
    if log.start > bookmark.offset:
        breaks.append(Break(Cause.EXPIRED, at, bookmark.topic_id, range(bookmark.offset, log.start)))
        bookmark = replace(bookmark, offset=log.start, marks=())
    return Resumption(replace(bookmark, topic_id=log.topic_id or bookmark.topic_id, end=log.end), breaks)


def is_recreated(bookmark: Bookmark, topic_id: str) -> bool:
    return bool(bookmark.topic_id and topic_id) and bookmark.topic_id != topic_id


def _whole_until(bookmark: Bookmark, log: Log, mark_at: Callable[[int], Mark | None]) -> int | None:
    """None if nothing that was read has been cut.

    A log that was cut may since have grown past its old end.
    """
    was_cut = bookmark.offset > log.end
    for mark in reversed(bookmark.marks):
        found = mark_at(mark.offset) if log.start <= mark.offset < log.end else None
        if found == mark:
            return mark.offset + 1 if was_cut else None
        was_cut = was_cut or found is not None
    return log.start if was_cut else None
