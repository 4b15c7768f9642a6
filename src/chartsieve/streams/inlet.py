"""Puts messages that came by another way than Kafka on a topic, and says so only once the broker has them."""

import asyncio
from contextlib import AsyncExitStack

from chartsieve.domain.errors import ChartsieveError
from chartsieve.settings import Settings
from chartsieve.streams.clients import BrokerError
from chartsieve.streams.outgoing import Outgoing
from chartsieve.streams.publisher import Publisher, open_publisher
from chartsieve.streams.topics import require_topics, size_limits

# Integration engines commonly wait 30 seconds for an answer, and should get one.
_PATIENCE = 15.0


class TooLarge(ChartsieveError):
    """Sending it again cannot help."""


class Inlet(AsyncExitStack):
    """Connects when first needed, so that a server can start while the broker is away."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._publishers: dict[str, tuple[Publisher, int]] = {}
        self._connecting = asyncio.Lock()

    async def put(self, message: Outgoing) -> None:
        """After a BrokerError the message may still arrive, so one that is sent again may be there twice."""
        try:
            async with asyncio.timeout(_PATIENCE):
                publisher, limit = await self._publisher_for(message.topic)
                if message.size > limit:
                    raise TooLarge(
                        f"{message.size:,} bytes are too large for {message.topic}, which takes {limit:,}"
                    )
                await publisher.publish([message], 0)
        except TimeoutError:
            raise BrokerError("Kafka did not take the message in time") from None

    async def _publisher_for(self, topic: str) -> tuple[Publisher, int]:
        async with self._connecting:
            if topic not in self._publishers:
                await asyncio.to_thread(require_topics, self._settings, [topic])
                limits = await asyncio.to_thread(size_limits, self._settings, [topic])
                publisher = await self.enter_async_context(open_publisher(self._settings, limits))
                self._publishers[topic] = publisher, limits[topic]
            return self._publishers[topic]
