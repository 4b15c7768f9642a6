"""A long note is checked off the event loop, with the same result."""

import asyncio
import threading

import pytest

from chartsieve.models.protocol import ModelDown
from chartsieve.pipeline.notes import scan_message
from tests.support.guarded import guarded
from tests.support.records import note
from tests.support.scripted import ScriptedModel

LONG = note(" ".join(f"Reading {number} is normal." for number in range(400)) + " Start colchicine.")


async def test_the_model_is_asked_on_its_own_loop_and_its_calls_are_counted():
    threads = set()

    class Watched(ScriptedModel):
        async def choose(self, prompts, labels):
            threads.add(threading.current_thread())
            return await super().choose(prompts, labels)

    scan = await scan_message(LONG, guarded(model=(model := Watched())))

    assert [span.text for span in scan.spans if span.action == "withhold"] == ["Start colchicine."]
    assert (threads, scan.usage.calls) == ({threading.current_thread()}, len(model.prompts))


async def test_an_outage_reaches_the_caller():
    class Down(ScriptedModel):
        async def choose(self, prompts, labels):
            raise ModelDown("away")

    with pytest.raises(ModelDown):
        await scan_message(LONG, guarded(model=Down()))


async def test_cancelling_the_scan_cancels_its_calls():
    asked, cancelled = asyncio.Event(), asyncio.Event()

    class Silent(ScriptedModel):
        async def choose(self, prompts, labels):
            asked.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

    scanning = asyncio.create_task(scan_message(LONG, guarded(model=Silent())))
    await asked.wait()
    scanning.cancel()

    await asyncio.wait([asyncio.create_task(cancelled.wait())], timeout=10)
    assert cancelled.is_set()
