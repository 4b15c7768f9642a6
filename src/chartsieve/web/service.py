"""What the routes ask of the pipeline. Each answer is audited before it is given."""

import asyncio
import time
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from chartsieve.deciders.roster import Deciders
from chartsieve.fhir.fetch import AttachmentFetcher
from chartsieve.pipeline.audit import Origin, decision_event, note_event
from chartsieve.pipeline.decisions import resolve_request
from chartsieve.pipeline.event import Event
from chartsieve.pipeline.notes import scan_message
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.resolution import Resolution
from chartsieve.pipeline.review import Reviewing, viewing_event
from chartsieve.pipeline.setup import Setup
from chartsieve.settings import Settings
from chartsieve.streams.originals import find_original
from chartsieve.streams.trail import Trail
from chartsieve.web.chain import ChainWatch


@dataclass(frozen=True)
class Service:
    settings: Settings
    setup: Setup
    fetcher: AttachmentFetcher | None
    trail: Trail
    chain: ChainWatch

    async def scan(self, value: bytes, plain_text: bool, origin: Origin) -> tuple[Scan, bytes]:
        scan = await scan_message(value, self.setup.defense, plain_text=plain_text, fetcher=self.fetcher)
        event = note_event(scan, value, origin, self.setup)
        await self.trail.record(origin.id, scan.outcome, scan.flags, event)
        return scan, event

    async def decide(self, value: bytes, origin: Origin) -> Resolution:
        deciders = Deciders(self.setup.models.decider, self.settings)
        expires = time.time() + self.settings.decision_deadline
        resolution = await resolve_request(value, deciders, self.setup.defense, expires=expires)
        event = decision_event(resolution, value, origin, self.setup)
        await self.trail.record(origin.id, resolution.status, resolution.flags, event)
        return resolution

    async def view(self, subject: Event, origin: Origin) -> bytes:
        original = await asyncio.to_thread(find_original, self.settings, subject)
        await self.trail.record(
            origin.id, Reviewing.VIEWED, 0, viewing_event(subject, origin, self.setup.key)
        )
        return original.value or b""


def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


Served = Annotated[Service, Depends(_service)]
