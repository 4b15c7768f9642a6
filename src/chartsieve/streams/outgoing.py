"""A message to publish, and the headers that we put on it."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

from chartsieve.domain.spans import FlaggedPlace
from chartsieve.streams.intake import OUR_HEADERS, Headers, wire_size
from chartsieve.streams.topics import Topics

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class Outgoing:
    topic: str
    key: bytes | None = field(repr=False)
    value: bytes | None = field(repr=False)
    headers: Headers = field(repr=False)

    @property
    def size(self) -> int:
        return wire_size(self.key, self.value, self.headers)


def our_headers(id: str, outcome: str, flags: int, **more: str) -> Headers:
    values = {"id": id, "outcome": outcome, "flags": flags, "format": FORMAT_VERSION, **more}
    return [(OUR_HEADERS + name, str(value).encode()) for name, value in values.items()]


def flagged_header(flagged: Sequence[FlaggedPlace]) -> Headers:
    places = [{**asdict(each.place), "flag": each.flag, "action": each.action} for each in flagged]
    return [(f"{OUR_HEADERS}flagged", json.dumps(places, separators=(",", ":")).encode())] if places else []


def audit_message(topics: Topics, id: str, event: bytes, headers: Headers) -> Outgoing:
    """Keyed by our id, not the sender's key, so that a redelivery lands beside the first event."""
    return Outgoing(topics.audit, id.encode(), event, headers)
