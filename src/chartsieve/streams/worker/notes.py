"""The notes lane on Kafka: what each outcome publishes, and where."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from chartsieve.domain.records import Outcome
from chartsieve.models.protocol import ModelDown
from chartsieve.models.serving import Serving
from chartsieve.pipeline.notes import placeholder_for
from chartsieve.pipeline.outcome import Scan
from chartsieve.streams.intake import Incoming
from chartsieve.streams.outgoing import FORMAT_VERSION, Outgoing, audit_message, our_headers
from chartsieve.streams.topics import Topics
from chartsieve.streams.worker.lanes import Delivery
from chartsieve.streams.worker.metrics import Metrics
from chartsieve.streams.worker.sources import Sources

# For a hold that has no placeholder of its own. An empty value would be a tombstone.
BARE_PLACEHOLDER = (
    b'{"resourceType":"OperationOutcome","issue":[{"severity":"warning","code":"suppressed",'
    b'"diagnostics":"A message was held for review."}]}'
)


@dataclass(frozen=True)
class NotesLane:
    topics: Topics
    limits: Mapping[str, int]
    sources: Sources
    serving: Serving
    metrics: Metrics

    async def handle(self, record: Incoming) -> Delivery:
        scan = await self._scan(record)
        delivery = self._delivery(record, scan)
        # Sizes are settled first, because the audit event goes out before the output and must stay true.
        for message in (delivery.audit, *delivery.outputs):
            if not self._fits(message):
                return await self._hold_oversized(record, scan, message)
        return delivery

    async def _scan(self, record: Incoming) -> Scan:
        while True:
            try:
                await self.sources.settle()
                return await self.sources[record.topic].scan(record.value)
            except ModelDown:
                pass
            await self.serving.recovery()

    async def _hold_oversized(self, record: Incoming, scan: Scan, message: Outgoing) -> Delivery:
        limit = self.limits[message.topic]
        reason = f"{message.size:,} bytes are too large for {message.topic}, which takes {limit:,}"
        placeholder = await asyncio.to_thread(placeholder_for, record.value or b"")
        held = replace(scan, outcome=Outcome.HELD, output=placeholder, reason=reason, changes=())
        delivery = self._delivery(record, held)
        if not self._fits(delivery.audit):
            identity = replace(
                scan.identity, patients=scan.identity.patients[:1], patient_keys=(), entries=()
            )
            delivery = self._delivery(record, replace(held, spans=(), evidence=(), identity=identity))
        return delivery

    def _delivery(self, record: Incoming, scan: Scan) -> Delivery:
        channel = self.sources[record.topic]
        ours = our_headers(record.id, scan.outcome, scan.flags)
        if scan.outcome in (Outcome.CLEAN, Outcome.SANITIZED):
            outputs = [Outgoing(self.topics.sanitized, record.key, scan.output, [*record.headers, *ours])]
        elif scan.outcome is Outcome.REJECTED:
            outputs = [self._set_aside(self.topics.rejected, record, scan)]
        else:
            placeholder = self._first_that_fits(
                Outgoing(
                    self.topics.sanitized,
                    record.key,
                    scan.output or BARE_PLACEHOLDER,
                    [*record.headers, *ours],
                ),
                Outgoing(self.topics.sanitized, record.key, BARE_PLACEHOLDER, ours),
            )
            scan = replace(scan, output=placeholder.value)
            outputs = [self._set_aside(self.topics.held, record, scan), placeholder]
        event = channel.audit_event(scan, record.value, record.origin)
        audit = audit_message(self.topics, record.id, event, ours)
        counted = partial(self.metrics.published, record, scan.outcome, scan.spans, scan.usage, scan.reason)
        return Delivery(audit, () if channel.shadow else outputs, counted)

    def _set_aside(self, topic: str, record: Incoming, scan: Scan) -> Outgoing:
        source = f"{record.topic}/{record.partition}/{record.offset}"
        ours = our_headers(record.id, scan.outcome, scan.flags, reason=scan.reason or "", source=source)
        coordinates = json.dumps({"version": FORMAT_VERSION, **record.origin.place, "reason": scan.reason})
        return self._first_that_fits(
            Outgoing(topic, record.key, record.value, [*record.headers, *ours]),
            Outgoing(topic, record.key, coordinates.encode(), [*ours, ("chartsieve-original", b"omitted")]),
        )

    def _first_that_fits(self, whole: Outgoing, small: Outgoing) -> Outgoing:
        if self._fits(whole):
            return whole
        return small if self._fits(small) else replace(small, key=None)

    def _fits(self, message: Outgoing) -> bool:
        return message.size <= self.limits[message.topic]
