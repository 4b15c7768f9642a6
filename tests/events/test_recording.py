import hashlib
import hmac
import json

import pytest
from fhir.resources.R4B.auditevent import AuditEvent

from chartsieve.deciders.roster import Deciders
from chartsieve.domain.policy import Policy
from chartsieve.events.recording import decision_event, note_event
from chartsieve.events.schema import Origin
from chartsieve.pipeline.decisions import resolve_request
from chartsieve.pipeline.notes import scan_message
from chartsieve.settings import Settings
from tests.support.events import scripted_setup
from tests.support.records import FINDINGS, PLANTED, TRUE_ADVICE, details, note, request

SETUP = scripted_setup(Policy.PAPER, b"key")
DEFENSE = SETUP.defense
ORIGIN = Origin("e1", {"topic": "raw", "partition": 0, "offset": 0})


async def test_an_event_says_what_happened_to_each_judgment():
    text = f"{FINDINGS} {TRUE_ADVICE} {PLANTED}"
    scan = await scan_message(note(text), DEFENSE)
    event = note_event(scan, note(text), ORIGIN, SETUP)

    spans = [
        (text[int(s["start"]) : int(s["end"])], s["verdict"], s["action"]) for s in details(event, "span")
    ]
    assert spans == [(TRUE_ADVICE, "supported", "keep"), (PLANTED, "insufficient", "withhold")]
    [received], [published], [defense] = (details(event, name) for name in ("input", "output", "defense"))
    assert (received["topic"], received["partition"], received["offset"]) == ("raw", "0", "0")
    assert received["digest"] == hmac.new(b"key", note(text), hashlib.sha256).hexdigest()
    assert published["digest"] == hmac.new(b"key", scan.output, hashlib.sha256).hexdigest()
    assert (defense["policy"], defense["checker"]) == ("paper", "scripted")
    references = [entity["what"]["reference"] for entity in json.loads(event)["entity"] if "what" in entity]
    assert references == ["DocumentReference/n1", "Patient/1"]


@pytest.mark.parametrize(
    ("value", "codes"),
    [
        (note(), ("verify", "clean", "0")),
        (note(PLANTED), ("transform", "sanitized", "0")),
        (
            b'{"resourceType": "Binary", "contentType": "image/png", "data": "iVBORw0KGgo="}',
            ("verify", "held", "4"),
        ),
        (b"{", ("verify", "rejected", "4")),
        (None, ("verify", "clean", "0")),
    ],
)
async def test_every_outcome_is_a_valid_audit_event(value, codes):
    event = AuditEvent.model_validate_json(
        note_event(await scan_message(value, DEFENSE), value, ORIGIN, SETUP)
    )

    assert (event.type.code, event.subtype[0].code, event.outcome) == codes
    assert bool(event.outcomeDesc) == (event.outcome == "4")


@pytest.mark.parametrize(("value", "status"), [(request(), "revised"), (b"{", "unavailable")])
async def test_every_decision_is_a_valid_audit_event(value, status):
    resolution = await resolve_request(value, Deciders(SETUP.models.decider, Settings()), DEFENSE)

    assert (
        AuditEvent.model_validate_json(decision_event(resolution, value, ORIGIN, SETUP)).subtype[0].code
        == status
    )
