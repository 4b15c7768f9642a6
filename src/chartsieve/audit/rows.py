"""One row of the archive: an event, what it can be found by, and the link that seals both."""

import hashlib
import json
from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from chartsieve.pipeline.event import Event
from chartsieve.pipeline.release import awaits_review, took_effect

AWAITING = "review due"


class Standing(StrEnum):
    FIRST = "first"
    REDELIVERED = "redelivered"  # the worker handled the same input again
    UNSIGNED = "unsigned"  # no key known at the time had signed it


class Row(NamedTuple):
    number: int  # its place in the archive, from 1
    chain: str  # the audit topic's name, id and partition
    position: int  # its offset there
    standing: str
    recorded: int  # milliseconds since 1970
    source: str
    source_partition: int | None
    source_offset: int | None
    outcome: str
    terms: str  # a JSON list
    event: str
    link: str = ""

    def sealed(self, previous_link: str) -> bytes:
        """What the link signs."""
        # The event comes last and unescaped, since it is most of the bytes.
        return f"{json.dumps([previous_link, *self[:-2]])}\n{self.event}".encode()


def row_for(number: int, chain: str, position: int, event: Event, standing: Standing) -> Row:
    _, partition, offset = event.coordinates or (None, None, None)
    terms = json.dumps(list(dict.fromkeys(_terms(event))))
    source = json.dumps(event.fhir, separators=(",", ":"))
    moment = milliseconds(event.recorded)
    return Row(
        number,
        chain,
        position,
        standing,
        moment,
        event.source,
        partition,
        offset,
        event.outcome,
        terms,
        source,
    )


def row_for_stray(number: int, chain: str, position: int, timestamp_ms: int, value: bytes) -> Row:
    """What is no event could be a note sent to the wrong topic, so only its hash is kept."""
    stub = json.dumps({"bytes": len(value), "sha256": hashlib.sha256(value).hexdigest()})
    return Row(number, chain, position, Standing.UNSIGNED, timestamp_ms, "", None, None, "", "[]", stub)


def milliseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def _terms(event: Event) -> Iterator[str]:
    identity = event.identity
    yield f"id {event.id}"
    yield f"outcome {event.outcome}"
    for patient in (*identity.patient_names, *identity.patient_keys):
        yield from (f"patient {name}" for name in _spellings(patient))
    yield from (f"resource {name}" for resource in identity.versions for name in _spellings(resource))
    yield from (f"model {name}" for model in event.models for name in _spellings(model))
    yield from (f"verdict {ruling.verdict}" for ruling in event.rulings if ruling.verdict)
    if awaits_review(event):
        yield AWAITING
    if event.went_out and "digest" not in event.input:
        yield f"deleted {event.input.get('key-digest')}"
    if message := event.about.get("message"):
        yield f"about {message}"
        if took_effect(event):
            yield f"settled {message}"


def _spellings(name: str) -> list[str]:
    """In full, without a server's address, and as the bare id."""
    bare = name.removeprefix("urn:uuid:").replace("|", "/").rpartition("/")[2]
    return [name, "/".join(name.split("/")[-2:]), bare]
