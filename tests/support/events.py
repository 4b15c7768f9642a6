"""Real audit events from the scripted model, and archives of them, with no broker."""

import asyncio
import json
from collections import Counter

from chartsieve.audit.writer import open_writer
from chartsieve.defense.policies import defense_for
from chartsieve.domain.policy import Policy, Trust
from chartsieve.events.encoding import read_event
from chartsieve.events.recording import note_event
from chartsieve.events.schema import Origin
from chartsieve.events.setup import Setup
from chartsieve.events.signing import signed
from chartsieve.keys import Key, Keyring
from chartsieve.models.protocol import Models
from chartsieve.pipeline.notes import scan_message
from chartsieve.streams.intake import Incoming
from tests.support.scripted import ScriptedModel

KEY = "k" * 32
TOPIC = "audit/topic-id"


def scripted_setup(policy, secret, shadow=False):
    models, trust = Models.all(ScriptedModel()), Trust.UNTRUSTED
    defense = defense_for(policy, models, trust)
    return Setup(models=models, defense=defense, trust=trust, key=Key(secret), shadow=shadow)


def event_for(
    value,
    offset=0,
    *,
    topic="raw",
    key=KEY,
    kafka_key=None,
    shadow=False,
    recorded=None,
    id=None,
    channel=None,
):
    setup = scripted_setup(Policy.PAPER, key.encode(), shadow)
    scan = asyncio.run(scan_message(value, setup.defense))
    place = {"channel": channel} if channel else {"topic": topic, "partition": 0, "offset": offset}
    origin = Origin(id or f"event-{topic}-{offset}", place, kafka_key)
    event = note_event(scan, value, origin, setup)
    return resigned(event, key, recorded=recorded) if recorded else event


def resigned(event, key=KEY, **changes):
    data = json.loads(event)
    return signed(data | {"entity": data["entity"][:-1]} | changes, Key(key.encode()))


def parsed(event):
    return read_event(event, Keyring(KEY.encode()))


class AuditTopic:
    """Deals events over two partitions."""

    def __init__(self):
        self.records, self._ends = [], Counter()

    def add(self, *events):
        for event in events:
            partition = len(self.records) % 2
            self.records.append(Incoming("audit", partition, self._ends[partition], 0, None, event, ()))
            self._ends[partition] += 1
        return self

    def archive(self, settings):
        with open_writer(settings) as writer:
            return writer.append(TOPIC, self.records)
