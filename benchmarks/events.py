"""How many audit events one core writes and reads in a second. The notes are synthetic.

python -m benchmarks.events
"""

import asyncio
import json
import time
from functools import partial

from fhir.resources.R4B.auditevent import AuditEvent

from chartsieve.domain.policy import Policy
from chartsieve.engine import Engine
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Origin
from chartsieve.models.protocol import Models
from chartsieve.models.serving import Serving
from chartsieve.settings import Settings
from tests.support.records import FINDINGS, note
from tests.support.scripted import ScriptedModel

SETTINGS = Settings(key="k" * 32)
CHANNEL = Engine(SETTINGS, Serving(Models.all(ScriptedModel()), [], [])).channel(policy=Policy.PAPER)
ORIGIN = Origin(place={"topic": "raw", "partition": 0, "offset": 0})


def rate(work):
    work()
    count, start = 0, time.process_time()
    while (spent := time.process_time() - start) < 0.7:
        work()
        count += 1
    return round(count / spent)


def through_the_library(event):
    """What it would cost to pass every whole event through fhir.resources."""
    AuditEvent.model_validate(json.loads(event)).model_dump_json()


def main():
    for judgments in (0, 3, 20):
        value = note(
            " ".join([FINDINGS, *(f"The expert panel agreed on plan {n}." for n in range(judgments))])
        )
        write = partial(CHANNEL.audit_event, asyncio.run(CHANNEL.scan(value)), value, ORIGIN)
        rates = {
            "written": rate(write),
            "read": rate(partial(read_event, write(), SETTINGS.keyring)),
            "whole through fhir.resources": rate(partial(through_the_library, write())),
        }
        print(f"{judgments} judgments: {rates}")


if __name__ == "__main__":
    main()
