"""Publishes the audit events of work that did not come from a topic."""

import asyncio

from chartsieve.settings import Settings
from chartsieve.streams.inlet import Inlet
from chartsieve.streams.outgoing import audit_message, our_headers
from chartsieve.streams.topics import Topics, require_topics


class AuditPublisher(Inlet):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._topics = Topics(settings)

    async def record(self, id: str, outcome: str, flags: int, event: bytes) -> None:
        """Returns only once the broker has the event."""
        await self.put(audit_message(self._topics, id, event, our_headers(id, outcome, flags)))

    async def check(self) -> None:
        await asyncio.to_thread(require_topics, self._settings, [self._topics.audit], timeout=2)
