"""One scenario's topics, model and workers."""

import random
import time
from contextlib import ExitStack

from kafka import TopicPartition
from kafka.admin import OffsetSpec

from benchmarks.chaos.ledger import number_asked, numbered_note, tally
from chartsieve.streams.clients import admin_client, producer_client
from chartsieve.streams.worker.agent import COMMIT_INTERVAL
from tests.support.kafka import Stream
from tests.support.model_server import ModelServer
from tests.support.worker import DEFAULT_POLICY, Worker, wait_until

PARTITIONS = 6
PATIENTS = 97
SESSION_TIMEOUT = 6


class Run(ExitStack):
    def __init__(self, folder, brokers, records):
        super().__init__()
        self.folder, self.records = folder, records
        self.chance = random.Random(0)
        self.stream = Stream(brokers, PARTITIONS)
        self.expected, self.asked, self.workers = {}, set(), []
        self.inputs = [self.stream.topics.raw]
        self.count_wrong_facts = lambda outputs: 0
        self.model = self.enter_context(ModelServer().in_thread())
        self.model.keep_requests = False
        self.model.delay = self._delay

    def _delay(self, prompt):
        if (number := number_asked(prompt)) is not None:
            self.asked.add(number)
            # A fast model hides commit bugs, so some calls outlast two commit ticks.
            return 2.5 * COMMIT_INTERVAL if number % 50 == 7 else 0.05
        return 0

    def send(self, numbers=None, extra=lambda number: "", producer=None):
        with ExitStack() as stack:
            producer = producer or stack.enter_context(producer_client(self.stream.settings))
            sends = []
            for number in range(self.records) if numbers is None else numbers:
                self.expected[number] = "sanitized" if number % 3 == 0 else "clean"
                key = f"Patient/{number % PATIENTS}".encode()
                sends.append(producer.send(self.stream.topics.raw, numbered_note(number, extra(number)), key))
            for send in sends:
                send.get(60)

    def start_worker(self, **settings):
        # The window holds a tenth of the records, so that every fault finds work in flight and work to come.
        usual = DEFAULT_POLICY | {
            "MODEL_URLS": self.model.url,
            "MODEL_CONCURRENCY": max(4, self.records // 50),
            "SESSION_TIMEOUT": SESSION_TIMEOUT,
            "REPLY_CACHE": False,
            "LOG_LEVEL": "INFO",
        }
        self.workers.append(
            self.enter_context(Worker(self.folder, **self.stream.environment | usual | settings))
        )
        return self.workers[-1]

    def end_offsets(self, topic):
        with admin_client(self.stream.settings) as admin:
            specs = {TopicPartition(topic, number): OffsetSpec.LATEST for number in range(PARTITIONS)}
            return sum(found.offset for found in admin.list_partition_offsets(specs).values())

    def progress(self, share=0.08):
        """Waits until more has been published, and makes sure that a fault now would hit unfinished work."""
        target = self.end_offsets(self.stream.topics.sanitized) + share * self.records
        wait_until(lambda: self.end_offsets(self.stream.topics.sanitized) >= target, "progress", 180)
        assert self.stream.committed() < sum(map(self.end_offsets, self.inputs)), (
            "it finished before the fault"
        )

    def finish(self):
        """Waits until all the input is committed, or nothing has moved for a long time, then counts."""
        topics, total = self.stream.topics, sum(map(self.end_offsets, self.inputs))
        committed, moved = -1, time.monotonic()
        while committed < total and time.monotonic() - moved < 90:
            time.sleep(0.5)
            if (now := self.stream.committed()) != committed:
                committed, moved = now, time.monotonic()
        assert self.workers[-1].process.poll() is None, "the last worker did not survive"
        outputs = self.stream.read(topics.sanitized)
        notes = [output for output in outputs if not output.key.startswith(b"Chart/")]
        result = tally(
            self.expected, notes, self.stream.read(topics.audit), self.stream.read(topics.held), self.asked
        )
        result.wrong_facts = self.count_wrong_facts(
            [output for output in outputs if output.key.startswith(b"Chart/")]
        )
        return result
