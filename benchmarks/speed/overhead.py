"""Records a second through Kafka, against the same engine called directly, on a real vLLM."""

import asyncio
import time
from contextlib import ExitStack

from chartsieve.engine import open_engine
from chartsieve.settings import DEFAULT_MODEL, Settings
from chartsieve.streams.feed import read_topic
from tests.support.kafka import Stream
from tests.support.vllm import real_vllm
from tests.support.worker import DEFAULT_POLICY, Worker

TARGET = 0.95
TIMEOUT = 900


async def directly(url, notes):
    async with open_engine(Settings(model_urls=[url], reply_cache=False, model_timeout=TIMEOUT)) as engine:
        await engine.serving.pools[0].check_all()
        await engine.models.encoder.load()
        channel, began = engine.channel(), time.time()
        scans = await asyncio.gather(*(channel.scan(note) for note in notes))
        assert not any(scan.reason for scan in scans)
        return time.time() - began, sum(scan.usage.calls for scan in scans)


def through_kafka(folder, broker, url, notes):
    stream = Stream([broker], 6)
    settings = {"MODEL_URLS": url, "REPLY_CACHE": False, "MODEL_TIMEOUT": TIMEOUT, "SESSION_TIMEOUT": 30}
    with Worker(folder, **stream.environment, **settings, **DEFAULT_POLICY) as worker:
        worker.wait_until_ready()
        began = time.time()
        stream.send(*notes, key=None)
        for count, _ in enumerate(read_topic(stream.settings, stream.topics.sanitized, follow=True), 1):
            if count == len(notes):
                return time.time() - began, worker.metric("chartsieve_model_calls_total")
    raise AssertionError


def measure(folder, broker, notes, options):
    notes = notes[: options.count]
    with ExitStack() as stack:
        url = options.model_url or stack.enter_context(real_vllm(DEFAULT_MODEL, folder, cache_gigabytes=4))
        # Warms vLLM's prefix cache, so that no arm pays for it. A faster model is also the harder case.
        asyncio.run(directly(url, notes))
        runs = {"direct": [], "kafka": []}
        for arm in ("direct", "kafka", "kafka", "direct"):
            seconds, calls = (
                asyncio.run(directly(url, notes))
                if arm == "direct"
                else through_kafka(folder, broker, url, notes)
            )
            runs[arm].append(seconds)
            print(f"  {arm}: {len(notes)} notes, {calls:.0f} model calls, {seconds:.1f} s", flush=True)
    ratio = sum(runs["direct"]) / sum(runs["kafka"])
    print(
        f"Through Kafka on a real vLLM: {ratio:.2f}x the records/s of direct calls (target {TARGET})",
        flush=True,
    )
    return ratio >= TARGET
