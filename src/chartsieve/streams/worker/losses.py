"""Tells the log, Prometheus and the audit trail when an input's log has broken."""

import json
from dataclasses import dataclass, field

from chartsieve.events.losses import Loss, loss_event
from chartsieve.events.schema import LOST
from chartsieve.keys import Key
from chartsieve.logs import get_logger
from chartsieve.streams.intake import message_id
from chartsieve.streams.outgoing import audit_message, our_headers
from chartsieve.streams.positions.breaks import EXPLANATIONS, Break, Cause
from chartsieve.streams.topics import Topics
from chartsieve.streams.worker.lanes import Sender
from chartsieve.streams.worker.metrics import Metrics

log = get_logger(__name__)


@dataclass(frozen=True)
class BreakReporter:
    topics: Topics
    sender: Sender
    key: Key
    metrics: Metrics
    _deletions: set[tuple[str, int, str]] = field(default_factory=set)

    async def report(self, found: Break) -> None:
        """Returns once the broker has the event, so that no commit passes a loss that is not on record."""
        topic, partition = found.at
        if found.cause is Cause.RECREATED:
            # The worker's memory, the group's commit and the audit topic can each show the same deletion.
            if (topic, partition, found.topic_id) in self._deletions:
                return
            self._deletions.add((topic, partition, found.topic_id))
        cause = EXPLANATIONS[found.cause]
        log.error(
            "an input's log is broken", topic=topic, partition=partition, cause=cause, lost=len(found.lost)
        )
        self.metrics.breaks.labels(topic, found.cause).inc()
        self.metrics.lost.labels(topic).inc(len(found.lost))
        if found.lost:
            loss = Loss(
                topic=topic, partition=partition, topic_id=found.topic_id, offsets=found.lost, cause=cause
            )
            id = message_id(
                json.dumps([found.cause, found.at, found.topic_id, found.lost.start, found.lost.stop])
            )
            event = loss_event(id, loss, self.key)
            await self.sender.publish([audit_message(self.topics, id, event, our_headers(id, LOST, 0))], 0)
