"""Publishes the audit events of work that did not come from a topic."""

import asyncio
from contextlib import AsyncExitStack

from chartsieve.settings import Settings
from chartsieve.streams.clients import BrokerError
from chartsieve.streams.outgoing import audit_message, our_headers
from chartsieve.streams.publisher import Publisher, open_publisher
from chartsieve.streams.topics import Topics, require_topics, size_limits

_PATIENCE = 15.0


class AuditPublisher(AsyncExitStack):
    """Connects when first needed, so that an archive can be read with no broker."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._topics = Topics(settings)
        self._publisher: Publisher | None = None
        self._connecting = asyncio.Lock()

    async def record(self, id: str, outcome: str, flags: int, event: bytes) -> None:
        """Returns only once the broker has the event."""
        message = audit_message(self._topics, id, event, our_headers(id, outcome, flags))
        try:
            async with asyncio.timeout(_PATIENCE):
                await (await self._connected()).publish([message], 0)
        except TimeoutError:
            raise BrokerError("Kafka did not take the audit event in time") from None

    async def check(self) -> None:
        await asyncio.to_thread(require_topics, self._settings, [self._topics.audit], timeout=2)

    async def _connected(self) -> Publisher:
        async with self._connecting:
            if self._publisher is None:
                await asyncio.to_thread(require_topics, self._settings, [self._topics.audit])
                limits = await asyncio.to_thread(size_limits, self._settings, [self._topics.audit])
                self._publisher = await self.enter_async_context(open_publisher(self._settings, limits))
            return self._publisher
