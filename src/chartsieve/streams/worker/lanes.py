"""Ordered lanes: records are checked all at once, then published and committed in the order they came."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from chartsieve.streams.intake import Incoming, Partition
from chartsieve.streams.outgoing import Outgoing


@dataclass(frozen=True, slots=True)
class Delivery:
    """Everything that one input causes to be published."""

    audit: Outgoing
    outputs: Sequence[Outgoing]
    published: Callable[[], None] = lambda: None


Handler = Callable[[Incoming], Coroutine[Any, Any, Delivery]]


class Pending(NamedTuple):
    record: Incoming
    check: asyncio.Task[Delivery]


class Sender(Protocol):
    async def publish(self, messages: Sequence[Outgoing], source_partition: int) -> None: ...


class Lane:
    """One partition's records, from admission until the broker has their outputs."""

    def __init__(self, sender: Sender, progressed: Callable[[], None], serial: bool) -> None:
        self.pending: deque[Pending] = deque()
        self.bytes = 0
        self.publishing_since: float | None = None
        self._sender = sender
        self._progressed = progressed
        self._changed = asyncio.Event()
        self._closing = False
        self._serial = serial
        self._advanced = asyncio.Event()
        self.task = asyncio.create_task(self._run())

    @property
    def oldest(self) -> Incoming | None:
        """The first record that has not been published."""
        return self.pending[0].record if self.pending else None

    def admit(self, record: Incoming, handle: Handler) -> None:
        check = asyncio.create_task(self._in_turn(record, handle) if self._serial else handle(record))
        check.add_done_callback(lambda _: self._changed.set())
        self.pending.append(Pending(record, check))
        self.bytes += record.size

    async def close(self, deadline: float) -> None:
        """Publishes what is ready, and never waits for the model."""
        self._closing = True
        self._changed.set()
        for _, check in self.pending:
            check.cancel()
        await asyncio.wait([self.task], timeout=deadline)
        self.task.cancel()

    async def _in_turn(self, record: Incoming, handle: Handler) -> Delivery:
        while self.oldest is not record:
            await self._advanced.wait()
        return await handle(record)

    async def _run(self) -> None:
        while True:
            self._changed.clear()
            if wave := self._ready():
                await self._publish(wave)
            elif self._closing:
                return
            else:
                await self._changed.wait()

    def _ready(self) -> list[Delivery]:
        """The finished records at the front, up to a repeated key: a retried send could overtake it."""
        wave, keys = [], set()
        for record, check in self.pending:
            if not check.done() or check.cancelled() or record.key in keys:
                break
            wave.append(check.result())
            if record.key is not None:
                keys.add(record.key)
        return wave

    async def _publish(self, wave: Sequence[Delivery]) -> None:
        partition = self.pending[0].record.partition
        self.publishing_since = time.monotonic()
        await self._sender.publish([delivery.audit for delivery in wave], partition)
        await self._sender.publish([output for delivery in wave for output in delivery.outputs], partition)
        self.publishing_since = None
        for delivery in wave:
            record, _ = self.pending.popleft()
            self.bytes -= record.size
            delivery.published()
        self._advanced.set()
        self._advanced.clear()
        self._progressed()


class Window:
    """The lanes of the partitions that we hold, capped together by records and by bytes."""

    def __init__(
        self, handle: Handler, sender: Sender, records: int, size: int, serial: bool = False
    ) -> None:
        """When `serial`, a record's check waits until those before it are published."""
        self.lanes: dict[Partition, Lane] = {}
        self.moved = asyncio.Event()
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._handle = handle
        self._sender = sender
        self._records = records
        self._size = size
        self._serial = serial

    def open(self, partitions: Iterable[Partition]) -> None:
        for partition in partitions:
            if partition not in self.lanes:
                self.lanes[partition] = lane = Lane(self._sender, self.moved.set, self._serial)
                lane.task.add_done_callback(self._lane_ended)
        self.moved.set()

    def admit(self, record: Incoming) -> None:
        if lane := self.lanes.get((record.topic, record.partition)):
            lane.admit(record, self._handle)

    def with_room(self) -> set[Partition]:
        """A lane under its share may always fill it, so one slow record cannot stop the other partitions."""
        lanes = self.lanes.values()
        if self._fits(sum(len(lane.pending) for lane in lanes), sum(lane.bytes for lane in lanes)):
            return set(self.lanes)
        count = len(lanes)
        return {
            at for at, lane in self.lanes.items() if self._fits(len(lane.pending) * count, lane.bytes * count)
        }

    def oldest(self) -> dict[Partition, Incoming | None]:
        """Everything before each of these is published, and may be committed."""
        return {at: lane.oldest for at, lane in self.lanes.items()}

    async def close(self, deadline: float) -> dict[Partition, Incoming | None]:
        lanes, self.lanes = self.lanes, {}
        await asyncio.gather(*(lane.close(deadline) for lane in lanes.values()))
        return {at: lane.oldest for at, lane in lanes.items()}

    def _fits(self, records: int, size: int) -> bool:
        return records < self._records and size < self._size

    def _lane_ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.failure.done():
            self.failure.set_exception(error)
