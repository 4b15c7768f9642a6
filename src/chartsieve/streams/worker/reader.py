"""Vouches for each fetched record: it follows the one before, in the same life of the same topic.

Kafka's clients know a topic by its name and a record by its offset. When a topic is made again or a log is
cut, they go on from the old offset and pass over whatever now stands before it.
"""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from chartsieve.logs import get_logger
from chartsieve.streams.clients import BrokerError
from chartsieve.streams.intake import Incoming, Partition
from chartsieve.streams.positions.bookmarks import Bookmark
from chartsieve.streams.positions.breaks import Break, Cause, Log, is_recreated
from chartsieve.streams.positions.inspector import Inspector, Leadership

log = get_logger(__name__)

T = TypeVar("T")
Batches = Mapping[Partition, Sequence[Incoming]]

_REVIEW_INTERVAL = 5.0
_PATIENCE = 1.0


class Fetcher(Protocol):
    async def fetch(self, partitions: Collection[Partition], timeout: float) -> Batches: ...

    async def positions(self) -> Mapping[Partition, int]: ...

    async def go_to(self, offsets: Mapping[Partition, int]) -> None: ...


class _Admitted(NamedTuple):
    record: Incoming
    before: Bookmark


@dataclass
class _Cursor:
    bookmark: Bookmark  # It stands after the last record that was admitted.
    leadership: Leadership
    offered: deque[Incoming] = field(default_factory=deque)  # These are on their way through Faust.
    admitted: deque[_Admitted] = field(default_factory=deque)

    def watermark(self, oldest: Incoming | None) -> Bookmark:
        while self.admitted and self.admitted[0].record is not oldest:
            self.admitted.popleft()
        if not self.admitted:
            return self.bookmark
        before = self.admitted[0].before
        is_same_life = before.topic_id == self.bookmark.topic_id
        return replace(before, end=self.bookmark.end) if is_same_life else before


class Reader:
    def __init__(self, inspector: Inspector, report: Callable[[Break], Awaitable[None]]) -> None:
        self._inspector = inspector
        self._report = report
        self._thread = ThreadPoolExecutor(1, "inspector")
        self._cursors: dict[Partition, _Cursor] = {}
        self._given_up: dict[Partition, Bookmark] = {}
        self._all_taken = asyncio.Event()
        self._reviewed_at = 0.0

    def close(self) -> None:
        self._thread.submit(self._inspector.close)
        self._thread.shutdown(wait=False)

    async def read(
        self, fetcher: Fetcher, held: Collection[Partition], wanted: Collection[Partition], timeout: float
    ) -> Batches:
        """The next records of the `wanted` partitions. Each counts as read only once it is taken."""
        await self._take_back(fetcher)
        cursors, fetched = self._cursors, {}
        try:
            if set(held) - cursors.keys() or time.monotonic() - self._reviewed_at > _REVIEW_INTERVAL:
                await self._review(fetcher, cursors, held)
            fetched = dict(await fetcher.fetch([at for at in wanted if at in cursors], timeout))
            vouched = await self._vouch(fetcher, cursors, fetched) if fetched else {}
        except BrokerError as error:
            log.warning("reading waits for Kafka", error=str(error))
            vouched = {}
            await asyncio.sleep(_PATIENCE)
        if cursors is not self._cursors:  # The partitions were revoked meanwhile.
            return {}
        await fetcher.go_to({at: cursors[at].bookmark.offset for at in fetched.keys() - vouched.keys()})
        for at, records in vouched.items():
            cursors[at].offered.extend(records)
            self._all_taken.clear()
        return vouched

    def take(self, at: Partition, offset: int) -> Incoming | None:
        """None for any but the partition's next record, since Faust can drop records and repeat them."""
        cursor = self._cursors.get(at)
        if not (cursor and cursor.offered and cursor.offered[0].offset == offset):
            return None
        record = replace(cursor.offered.popleft(), topic_id=cursor.bookmark.topic_id)
        cursor.admitted.append(_Admitted(record, cursor.bookmark))
        cursor.bookmark = cursor.bookmark.after(record)
        if not any(cursor.offered for cursor in self._cursors.values()):
            self._all_taken.set()
        return record

    def watermarks(self, oldest: Mapping[Partition, Incoming | None]) -> dict[Partition, Bookmark]:
        """What may be committed, given each partition's first record that is not yet published."""
        return {at: cursor.watermark(oldest[at]) for at, cursor in self._cursors.items() if at in oldest}

    def unread(self, at: Partition) -> int:
        return len(self._cursors[at].bookmark.unread) if at in self._cursors else 0

    def give_up(self, watermarks: Mapping[Partition, Bookmark]) -> None:
        """Deleting a topic revokes its partitions and erases their commits, so the watermarks are kept."""
        self._given_up |= watermarks
        self._cursors = {}

    async def _take_back(self, fetcher: Fetcher) -> None:
        if any(cursor.offered for cursor in self._cursors.values()):
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE):
                    await self._all_taken.wait()
        dropped = {at: cursor for at, cursor in self._cursors.items() if cursor.offered}
        for cursor in dropped.values():
            cursor.offered.clear()
        await fetcher.go_to({at: cursor.bookmark.offset for at, cursor in dropped.items()})

    async def _review(
        self, fetcher: Fetcher, cursors: dict[Partition, _Cursor], held: Collection[Partition]
    ) -> None:
        """Finds where new partitions begin, and the breaks in those from which nothing is being fetched."""
        positions = await fetcher.positions()
        leaderships = await self._ask(self._inspector.leaderships)
        await self._report_deletions(leaderships)
        present = {at: leaderships[at] for at in held if at in leaderships}
        for at in await self._mend(fetcher, cursors, present, positions):
            # The client has passed over transaction markers, which would later look like expired records.
            bookmark = cursors[at].bookmark
            cursors[at].bookmark = bookmark.moved_to(positions.get(at, bookmark.offset))
        self._reviewed_at = time.monotonic()

    async def _vouch(self, fetcher: Fetcher, cursors: dict[Partition, _Cursor], fetched: Batches) -> Batches:
        # This is asked after the fetch, so an unchanged answer holds for all that was fetched.
        leaderships = await self._ask(self._inspector.leaderships)
        firsts = {at: records[0].offset for at, records in fetched.items() if at in leaderships}
        doubtful = {
            at: leaderships[at]
            for at, first in firsts.items()
            if leaderships[at] != cursors[at].leadership or first != cursors[at].bookmark.offset
        }
        sound = firsts.keys() - doubtful.keys() | await self._mend(fetcher, cursors, doubtful, firsts)
        return {at: fetched[at] for at in sound}

    async def _mend(
        self,
        fetcher: Fetcher,
        cursors: dict[Partition, _Cursor],
        leaderships: Mapping[Partition, Leadership],
        positions: Mapping[Partition, int],
    ) -> set[Partition]:
        """Reports each break and goes to where reading resumes. Gives the partitions that needed nothing."""
        logs = await self._ask(partial(self._inspector.logs, leaderships)) if leaderships else {}
        sound = {at for at in logs if _goes_on(cursors.get(at), leaderships[at], logs[at], positions.get(at))}
        for at in sound:
            cursors[at].bookmark = replace(cursors[at].bookmark, end=logs[at].end)
        if unsound := {at: now for at, now in logs.items() if at not in sound}:
            bookmarks = {at: cursor.bookmark for at, cursor in cursors.items()}
            resumptions = await self._ask(partial(self._inspector.resume, unsound, bookmarks))
            for at, (bookmark, breaks) in resumptions.items():
                for found in breaks:
                    await self._report(found)
                cursor = cursors.setdefault(at, _Cursor(bookmark, leaderships[at]))
                cursor.bookmark, cursor.leadership = bookmark, leaderships[at]
                await fetcher.go_to({at: bookmark.offset})
        return sound

    async def _report_deletions(self, leaderships: Mapping[Partition, Leadership]) -> None:
        topic_ids = {topic: leadership.topic_id for (topic, _), leadership in leaderships.items()}
        for at in [at for at in self._given_up if at[0] in topic_ids]:
            if is_recreated(bookmark := self._given_up.pop(at), topic_ids[at[0]]):
                await self._report(Break(Cause.RECREATED, at, bookmark.topic_id, bookmark.unread))

    async def _ask(self, question: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, question)


def _goes_on(cursor: _Cursor | None, leadership: Leadership, now: Log, position: int | None) -> bool:
    """Whether the log has only grown. Compaction and transactions leave gaps, so the client may be ahead."""
    if cursor is None or position is None or leadership != cursor.leadership:
        return False
    return now.start <= cursor.bookmark.offset <= position <= now.end and cursor.bookmark.end <= now.end
