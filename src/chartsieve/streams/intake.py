"""A record as it came off a topic."""

import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field

from chartsieve.domain.statements import Arrival
from chartsieve.events.schema import TOPIC_ID, Details, Origin

Partition = tuple[str, int]
Headers = Sequence[tuple[str, bytes | None]]

OUR_HEADERS = "chartsieve-"
_ID_NAMESPACE = uuid.UUID("6f0c1f0e-6a53-4c57-9d0e-5b1c7f4a2e90")


@dataclass(frozen=True, slots=True)
class Incoming:
    topic: str
    partition: int
    offset: int
    timestamp_ms: int
    key: bytes | None = field(repr=False)
    value: bytes | None = field(repr=False)
    headers: Headers = field(repr=False)
    fetched_at: float = field(default_factory=time.monotonic)
    topic_id: str = ""  # Only a worker knows it, and only if the broker gives topics an id.

    @property
    def id(self) -> str:
        """The same on redelivery. The timestamp tells apart a topic that was deleted and made again."""
        return message_id(f"{self.topic}/{self.partition}/{self.offset}/{self.timestamp_ms}")

    @property
    def origin(self) -> Origin:
        place: Details = {"topic": self.topic, "partition": self.partition, "offset": self.offset}
        return Origin(self.id, {**place, TOPIC_ID: self.topic_id} if self.topic_id else place, self.key)

    @property
    def arrival(self) -> Arrival:
        # A sender's clock may be years ahead, and nothing could then ever follow what it sent.
        sent = min(self.timestamp_ms / 1000, time.time()) if self.timestamp_ms > 0 else time.time()
        return Arrival(id=self.id, time=sent, partition=self.partition, offset=self.offset, key=self.key)

    @property
    def size(self) -> int:
        return wire_size(self.key, self.value, self.headers)


def message_id(name: str) -> str:
    return str(uuid.uuid5(_ID_NAMESPACE, name))


def foreign(headers: Headers | None) -> Headers:
    """Our own headers are dropped from input, so that a sender cannot forge an outcome."""
    return [
        (name, value) for name, value in headers or () if not name.strip().lower().startswith(OUR_HEADERS)
    ]


def wire_size(key: bytes | None, value: bytes | None, headers: Headers) -> int:
    """At least what Kafka counts for a batch of this one record."""
    framing = 128 + 10 * len(headers)
    return (
        framing
        + sum(len(name.encode()) + len(data or b"") for name, data in headers)
        + len(key or b"")
        + len(value or b"")
    )
