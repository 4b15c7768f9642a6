"""Hands each published copy to a destination, in order, and commits it only once the destination has it."""

import asyncio
from collections.abc import Container
from contextlib import suppress
from typing import Protocol

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from chartsieve.domain.errors import ChartsieveError
from chartsieve.logs import get_logger
from chartsieve.settings import Settings
from chartsieve.streams.clients import BrokerError, connection, explain
from chartsieve.streams.intake import Incoming
from chartsieve.streams.topics import Topics, require_topics

log = get_logger(__name__)

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_LONGEST_OUTAGE_MS = 2**31 - 1  # A forwarder that waits for its destination must keep its partitions.


class NotDelivered(ChartsieveError):
    pass


class Destination(Protocol):
    async def deliver(self, record: Incoming) -> str | None:
        """Gives a reason if the record is not for this destination. Raises NotDelivered."""


async def forward(settings: Settings, group: str, destination: Destination, skipped: Container[str]) -> None:
    """Ends when it is cancelled. `skipped` holds the ids of messages that an operator has given up on."""
    topic = Topics(settings).sanitized
    await asyncio.to_thread(require_topics, settings, [topic])
    consumer = AIOKafkaConsumer(
        topic,
        **connection(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=int(settings.session_timeout * 1000),
        max_poll_interval_ms=_LONGEST_OUTAGE_MS,
    )
    try:
        async with consumer:
            async for got in consumer:
                record = Incoming(
                    got.topic, got.partition, got.offset, got.timestamp, got.key, got.value, got.headers
                )
                await _deliver(record, destination, skipped)
                # After a rebalance the commit fails, and the partition's new owner delivers the record again.
                with suppress(KafkaError):
                    await consumer.commit({TopicPartition(got.topic, got.partition): got.offset + 1})
    except KafkaError as error:
        raise BrokerError(explain(error, settings)) from None


async def _deliver(record: Incoming, destination: Destination, skipped: Container[str]) -> None:
    id = (dict(record.headers).get("chartsieve-id") or b"").decode()
    pause = _FIRST_PAUSE
    while True:
        try:
            reason = "--skip names it" if id in skipped else await destination.deliver(record)
        except NotDelivered as error:
            log.warning("a message was not delivered, and will be sent again", id=id, cause=str(error))
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
        else:
            if reason:
                log.info("a message was passed over", id=id, cause=reason)
            return
