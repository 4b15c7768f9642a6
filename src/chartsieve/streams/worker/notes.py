"""The notes lane on Kafka: a record is checked, however long the model is away."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from chartsieve.models.protocol import ModelDown
from chartsieve.models.serving import Serving
from chartsieve.pipeline.outcome import Scan
from chartsieve.streams.intake import Incoming
from chartsieve.streams.note_outputs import NoteOutputs
from chartsieve.streams.topics import Topics
from chartsieve.streams.worker.lanes import Delivery
from chartsieve.streams.worker.metrics import Metrics
from chartsieve.streams.worker.sources import Sources


@dataclass(frozen=True)
class NotesLane:
    topics: Topics
    limits: Mapping[str, int]
    sources: Sources
    serving: Serving
    metrics: Metrics

    async def handle(self, record: Incoming) -> Delivery:
        scan = await self._scan(record)
        outputs = NoteOutputs(self.topics, self.limits, self.sources[record.topic], record, record.origin)
        messages = await outputs.for_scan(scan)
        scan = messages.scan
        counted = partial(self.metrics.published, record, scan.outcome, scan.spans, scan.usage, scan.reason)
        return Delivery(messages.audit, messages.outputs, counted)

    async def _scan(self, record: Incoming) -> Scan:
        while True:
            try:
                await self.sources.settle()
                return await self.sources[record.topic].scan(record.value)
            except ModelDown:
                pass
            await self.serving.recovery()
