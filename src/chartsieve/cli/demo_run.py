"""Runs the demo's samples through the worker, or through the pipeline alone."""

import asyncio
import json
import tomllib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from importlib.resources import files

from chartsieve.deciders.roster import Deciders
from chartsieve.models.serving import Serving
from chartsieve.pipeline.audit import Origin, decision_event, note_event
from chartsieve.pipeline.decisions import resolve_request
from chartsieve.pipeline.notes import scan_message
from chartsieve.pipeline.sending import document_reference
from chartsieve.pipeline.setup import Setup
from chartsieve.settings import Settings
from chartsieve.streams.feed import read_topic, send_messages
from chartsieve.streams.topics import Topics, create_topics


@dataclass(frozen=True)
class Trip:
    title: str
    key: bytes
    sent: bytes
    received: bytes = b""
    event: bytes = b""


def samples() -> tuple[list[Trip], Trip]:
    table = tomllib.loads((files("chartsieve.cli") / "demo.toml").read_text("utf-8"))
    notes = []
    for number, note in enumerate(table["notes"], 1):
        patient = f"Patient/demo-{number}"
        resource = document_reference(
            note.get("text", "").strip().encode(), id=f"note-{number}", subject={"reference": patient}
        )
        if "url" in note:
            resource["content"] = [{"attachment": {"contentType": "application/pdf", "url": note["url"]}}]
        notes.append(Trip(note["title"], patient.encode(), json.dumps(resource).encode()))
    request = table["decision"]
    return notes, Trip(request.pop("title"), request["id"].encode(), json.dumps(request).encode())


@asynccontextmanager
async def running_worker(settings: Settings, serving: Serving) -> AsyncIterator[asyncio.Task[None]]:
    from chartsieve.streams.worker.run import run_worker

    await asyncio.to_thread(create_topics, settings, 1)
    worker = asyncio.create_task(run_worker(settings, serving))
    try:
        yield worker
    finally:
        worker.cancel()
        await asyncio.wait([worker])


async def through_kafka(settings: Settings, worker: asyncio.Task[None]) -> tuple[list[Trip], Trip]:
    topics, (notes, decision) = Topics(settings), samples()
    for topic, trips in ((topics.raw, notes), (topics.requested, [decision])):
        await asyncio.to_thread(send_messages, settings, topic, [(trip.key, trip.sent) for trip in trips])
    while len(returned := await asyncio.to_thread(_returned, settings, topics)) <= len(notes):
        if (await asyncio.wait([worker], timeout=2))[0]:
            worker.result()
    *notes, decision = (
        Trip(trip.title, trip.key, trip.sent, *returned[trip.key]) for trip in (*notes, decision)
    )
    return notes, decision


def _returned(settings: Settings, topics: Topics) -> dict[bytes | None, tuple[bytes, bytes]]:
    outputs = [
        got
        for topic in (topics.sanitized, topics.resolved)
        for got in read_topic(settings, topic, follow=False)
    ]
    events = {event.key: event.value or b"" for event in read_topic(settings, topics.audit, follow=False)}
    return {got.key: (got.value or b"", events[dict(got.headers)["chartsieve-id"]]) for got in outputs}


async def without_kafka(settings: Settings, serving: Serving) -> tuple[list[Trip], Trip]:
    notes, decision = samples()
    setup = Setup.of(settings, serving.models)
    defense = setup.defense
    scanned = []
    for note in notes:
        scan = await scan_message(note.sent, defense)
        scanned.append(
            replace(note, received=scan.output or b"", event=note_event(scan, note.sent, Origin(), setup))
        )
    resolution = await resolve_request(decision.sent, Deciders(serving.models.decider, settings), defense)
    event = decision_event(resolution, decision.sent, Origin(), setup)
    return scanned, replace(decision, received=resolution.to_json(), event=event)
