"""What the routes ask of the engine. Each answer is audited before it is given."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from chartsieve.audit.chain_watch import ChainWatch
from chartsieve.engine import Channel
from chartsieve.events.recording import viewing_event
from chartsieve.events.schema import Event, Origin, ReviewOutcome
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.resolution import Resolution
from chartsieve.settings import Settings
from chartsieve.streams.audit_publisher import AuditPublisher
from chartsieve.streams.originals import find_original


@dataclass(frozen=True)
class Service:
    channel: Channel
    audit_publisher: AuditPublisher
    chain: ChainWatch

    @property
    def settings(self) -> Settings:
        return self.channel.engine.settings

    async def scan(
        self, value: bytes, plain_text: bool, origin: Origin, media_type: str | None = None
    ) -> tuple[Scan, bytes]:
        scan = await self.channel.scan(value, plain_text=plain_text, media_type=media_type)
        event = self.channel.audit_event(scan, value, origin)
        await self.audit_publisher.record(origin.id, scan.outcome, scan.flags, event)
        return scan, event

    async def decide(self, value: bytes, origin: Origin) -> Resolution:
        resolution = await self.channel.decide(value, expires=time.time() + self.settings.decision_deadline)
        event = self.channel.audit_event(resolution, value, origin)
        await self.audit_publisher.record(origin.id, resolution.status, resolution.flags, event)
        return resolution

    async def view(self, subject: Event, origin: Origin) -> bytes:
        original = await asyncio.to_thread(find_original, self.settings, subject)
        await self.audit_publisher.record(
            origin.id, ReviewOutcome.VIEWED, 0, viewing_event(subject, origin, self.settings.keyring.current)
        )
        return original.value or b""


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
