"""Faust's Kafka driver, changed where its defaults lose records or stop the worker. It uses private names."""

import asyncio
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from faust.transport.drivers import aiokafka as faust_driver
from faust.types import TP

from chartsieve.logs import get_logger
from chartsieve.settings import Settings
from chartsieve.streams.clients import connection
from chartsieve.streams.intake import Incoming, Partition, foreign
from chartsieve.streams.worker.lanes import Window
from chartsieve.streams.worker.reader import Batches, Reader

log = get_logger(__name__)

RECORDS_A_POLL = 32
POLL_INTERVAL_SESSIONS = 3
_COMMIT_DEADLINE = 2.5


class _KafkaConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    async def start(self) -> None:
        await super().start()
        self._coordinator._stop_heartbeat_task = self._stop_heartbeats

    async def _stop_heartbeats(self) -> None:
        # aiokafka lets this cancellation end its coordinator too, and then never rejoins the group.
        if (heartbeats := self._coordinator._heartbeat_task) is not None:
            heartbeats.cancel()
            await asyncio.wait([heartbeats])
            self._coordinator._heartbeat_task = None


class _Thread(faust_driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        session_ms = int(transport.settings.session_timeout * 1000)
        return _KafkaConsumer(
            **connection(transport.settings),
            group_id=self.app.conf.id,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            isolation_level="read_committed",  # Faust would read aborted records
            max_poll_records=RECORDS_A_POLL,
            session_timeout_ms=session_ms,
            heartbeat_interval_ms=min(3000, session_ms // 4),
            max_poll_interval_ms=session_ms * POLL_INTERVAL_SESSIONS,
            request_timeout_ms=session_ms + 10_000,
            metadata_max_age_ms=30_000,
            retry_backoff_ms=250,
        )

    async def _commit(self, offsets: Mapping[TP, Any]) -> bool:
        # Faust crashes on a failed commit. It only means that some records will be read again.
        consumer = self._ensure_consumer()
        ours = {TopicPartition(*at): offset for at, offset in offsets.items() if at in consumer.assignment()}
        try:
            # Commits that wait for an absent broker would fill Faust's queue and stop the polls behind them.
            await asyncio.wait_for(consumer.commit(ours), _COMMIT_DEADLINE)
        except (KafkaError, TimeoutError) as error:
            log.warning("commit failed", error=type(error).__name__)
            return False
        return True

    async def seek_to_committed(self) -> Mapping[TP, int]:
        committed: Mapping[TP, int] = await self.call_thread(self._rewind)
        return committed

    async def _rewind(self) -> Mapping[TP, int]:
        # Faust drops what it fetched during a rebalance, and rewinds only partitions that have a commit.
        consumer = self._ensure_consumer()
        committed: Mapping[TP, int] = await consumer.seek_to_committed()
        if never := [at for at in consumer.assignment() if (committed.get(at) or 0) <= 0]:
            await consumer.seek_to_beginning(*never)
        return committed

    async def positions(self) -> dict[Partition, int]:
        async def known() -> dict[Partition, int]:
            assignment = self._ensure_consumer()._subscription.subscription.assignment
            states = {at: assignment.state_value(at) for at in (assignment.tps if assignment else ())}
            return {at: state.position for at, state in states.items() if state.has_valid_position}

        positions: dict[Partition, int] = await self.call_thread(known)
        return positions

    async def go_to(self, offsets: Mapping[Partition, int]) -> None:
        async def seek() -> None:
            consumer = self._ensure_consumer()
            for at in offsets.keys() & consumer.assignment():
                consumer.seek(TopicPartition(*at), offsets[at])

        await self.call_thread(seek)

    def stay_in_group(self) -> None:
        if self._consumer:
            self._consumer._subscription._last_fetch_ended = time.monotonic()


class Consumer(faust_driver.Consumer):
    _thread: _Thread
    polled_at = 0.0
    _fetched: Mapping[TP, Any] = {}

    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    async def on_partitions_revoked(self, revoked: set[TP]) -> None:
        self.stop_flow()  # Faust leaves it running when it holds no partition
        await super().on_partitions_revoked(revoked)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        """Backpressure: fetch only for lanes with room. Faust's own blocks the poll and leaves the group."""
        assert isinstance(self.transport, Transport)
        window = self.transport.window
        self.polled_at = time.monotonic()
        window.moved.clear()
        held = (active_partitions or set()) & window.lanes.keys()
        wanted = held & window.with_room()
        # While some lanes are shut out, come back soon to see whether they have room.
        vouched = await self.transport.reader.read(self, held, wanted, timeout if wanted == held else 0.05)
        for at in vouched:
            # Faust drops what lies before the last offset that it saw, even in a topic that was made again.
            self._read_offset.pop(TP(*at), None)
        return {TP(*at): self._fetched[TP(*at)] for at in vouched}

    async def fetch(self, partitions: Collection[Partition], timeout: float) -> Batches:
        assert isinstance(self.transport, Transport)
        if not partitions:
            with suppress(TimeoutError):
                async with asyncio.timeout(max(timeout, 0.5)):
                    await self.transport.window.moved.wait()
            return {}
        self._fetched = await super()._getmany({TP(*at) for at in partitions}, timeout)
        return {at: [*map(_incoming, records)] for at, records in self._fetched.items() if records}

    def stay_in_group(self) -> None:
        """aiokafka does not rejoin a group until it is polled, and Faust does not poll until it has
        rejoined.
        """
        self._thread.stay_in_group()

    async def positions(self) -> Mapping[Partition, int]:
        return await self._thread.positions()

    async def go_to(self, offsets: Mapping[Partition, int]) -> None:
        if offsets:
            await self._thread.go_to(offsets)

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust reports a paused partition as an error. Our metrics and liveness tell the two apart."""


class Transport(faust_driver.Transport):
    Consumer = Consumer

    def __init__(self, app: Any, settings: Settings, window: Window, reader: Reader) -> None:
        super().__init__(app.conf.broker_consumer, app)
        self.settings = settings
        self.window = window
        self.reader = reader


def _incoming(got: Any) -> Incoming:
    headers = foreign(got.headers)
    return Incoming(got.topic, got.partition, got.offset, got.timestamp or 0, got.key, got.value, headers)
