"""A worker's memory with a long backlog and no model."""

import time
from itertools import cycle, islice

import psutil

from chartsieve.devkit.broker import free_port
from chartsieve.streams.feed import send_messages
from tests.support.kafka import Stream
from tests.support.worker import DEFAULT_POLICY, Worker

RECORDS = 100_000
LIMIT_MB, FLAT_MB = 500, 10
SETTLE, WATCHED = 20, 120


def measure(folder, broker, notes, _options):
    stream = Stream([broker], 6)
    keyed = ((f"Patient/{number % 997}".encode(), note) for number, note in enumerate(cycle(notes)))
    send_messages(stream.settings, stream.topics.raw, islice(keyed, RECORDS))
    settings = {"MODEL_URLS": f"http://127.0.0.1:{free_port()}", "SESSION_TIMEOUT": 30, "LOG_LEVEL": "INFO"}
    with Worker(folder, **stream.environment, **settings, **DEFAULT_POLICY) as worker:
        process, sizes = psutil.Process(worker.process.pid), []
        for _ in range(SETTLE + WATCHED):
            time.sleep(1)
            sizes.append(process.memory_info().rss / 1e6)
        assert worker.metric("chartsieve_lag_records") == RECORDS, "the worker does not hold the backlog"
    growth = sizes[-1] - sizes[SETTLE]
    print(
        f"Backlog of {RECORDS:,}, model down: peak {max(sizes):.0f} MB, {growth:+.1f} MB over {WATCHED} s",
        flush=True,
    )
    return max(sizes) < LIMIT_MB and growth < FLAT_MB
