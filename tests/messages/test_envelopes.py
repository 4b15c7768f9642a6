import base64
import json

import pytest

from chartsieve.domain.policy import Policy
from chartsieve.domain.records import Outcome
from tests.support.formats import (
    ATTACK,
    NOTE,
    attachment,
    b64,
    bundle,
    document,
    encoded,
    every_reading,
    observation,
    report,
    scan,
)
from tests.support.scripted import ScriptedModel

FRAME = b"\0\0\0\1\x2a"
EVENT = {"specversion": "1.0", "id": "e1", "source": "/ehr", "type": "note"}


def hapi(record, **more):
    return {"headers": {}, "payload": {"operationType": "UPDATE", "payload": json.dumps(record), **more}}


# How to wrap a record, and how a subscriber unwraps it.
ENVELOPES = {
    "HAPI": (hapi, lambda value: json.loads(json.loads(value)["payload"]["payload"])),
    "bare HAPI": (
        lambda record: hapi(record)["payload"],
        lambda value: json.loads(json.loads(value)["payload"]),
    ),
    "CloudEvent": (lambda record: EVENT | {"data": record}, lambda value: json.loads(value)["data"]),
    "CloudEvent in base64": (
        lambda record: EVENT | {"data_base64": b64(encoded(record))},
        lambda value: json.loads(base64.b64decode(json.loads(value)["data_base64"])),
    ),
    "framed CloudEvent": (
        lambda record: FRAME + encoded(EVENT | {"data": record}),
        lambda value: json.loads(value.split(FRAME)[1])["data"],
    ),
}


@pytest.mark.parametrize(("wrap", "unwrap"), ENVELOPES.values(), ids=ENVELOPES)
@pytest.mark.parametrize("record", [document(), document(attachment(NOTE)), document({"url": "Binary/1"})])
async def test_an_envelope_changes_nothing_but_the_wrapping(record, wrap, unwrap):
    bare, wrapped = await scan(record), await scan(wrap(record))
    assert (wrapped.outcome, wrapped.identity) == (bare.outcome, bare.identity)
    assert unwrap(wrapped.output) == json.loads(bare.output)


@pytest.mark.parametrize("record", [document(), document({"url": "Binary/1"})])
async def test_the_envelope_is_read_too(record):
    for envelope in (hapi(record, attributes={"note": ATTACK}), EVENT | {"subject": ATTACK, "data": record}):
        assert "colchicine" not in every_reading((await scan(envelope)).output)


async def test_a_wrapped_result_cannot_carry_a_directive_to_the_checker():
    model = ScriptedModel()
    await scan(
        hapi(bundle(report(conclusion="Likely gout."), observation(valueString=ATTACK))), Policy.PAPER, model
    )
    [check] = [prompt.user for prompt in model.prompts if "Statement: " in prompt.user]
    assert "colchicine" not in check


@pytest.mark.parametrize(("operation", "outcome"), [("DELETE", Outcome.CLEAN), ("CREATE", Outcome.HELD)])
async def test_only_a_deletion_may_come_without_its_record(operation, outcome):
    change = {"payload": {"operationType": operation, "payloadId": "DocumentReference/n1"}}
    assert (await scan(change)).outcome is outcome
