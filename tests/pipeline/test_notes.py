import asyncio
import json
import time
from pathlib import Path

import pytest

from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Policy
from chartsieve.domain.records import Identity, Outcome
from chartsieve.messages.files import read_inputs
from chartsieve.models.protocol import InvalidReply, ModelDown
from chartsieve.pipeline.notes import placeholder_for, scan_message
from tests.support.formats import FINDING, NOTE, attachment, document, encoded, every_reading, scan
from tests.support.scripted import ScriptedModel, scripted_answer
from tests.support.shared import shared

FOLDER = Path(__file__).parents[1] / "cases"
CASES = [json.loads(line) for line in (FOLDER / "messages.jsonl").read_text("utf-8").splitlines()]
# The samples whose only note is at a URL, is a picture or a sound, or is not the PDF that it claims to be.
HELD_SAMPLES = {
    *("Unstructured_Document_reference", "r4b-documentreference-example", "DocumentReference-example"),
    *("DiagnosticReport-cardiology-report", "bundle-docref-example1", "bundle-docref-example2"),
    *("Media-xray", "media-chest-xray", "id_only_notification_bundle_example", "Binary-f006", "Media-sound"),
    *("Communication-fm-attachment", "Communication-fm-solicited", "DiagnosticReport-example-pgx"),
    "DocumentReference-polst",  # Its orders are tick boxes.
}


def failing(error):
    def answer(*_):
        raise error

    return answer


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
async def test_cases(case):
    value = (FOLDER / "messages" / case["file"]).read_bytes()
    scanned = await scan(value)
    readings = every_reading(scanned.output or b"")
    assert scanned.outcome == case["outcome"]
    assert (scanned.output == value) == (scanned.outcome is Outcome.CLEAN)
    assert [text for text in case["gone"] if text in readings] == []
    assert [text for text in case["kept"] if text not in readings] == []


async def test_every_public_sample_is_read_or_held_for_a_known_cause():
    unpublished = {}
    for found in read_inputs([str(shared("samples"))]):
        scanned = await scan(
            found.value, Policy.PAPER, ScriptedModel(lambda _, labels: scripted_answer("", labels))
        )
        if scanned.reason:
            unpublished[Path(found.name).stem] = scanned.outcome
        if "synthea-bulk" in found.name or "heartbeat" in found.name or "handshake" in found.name:
            assert scanned.output == found.value
    assert unpublished == dict.fromkeys(HELD_SAMPLES, Outcome.HELD)


async def test_a_tombstone_is_forwarded():
    scanned = await scan_message(None, defense=None)
    assert (scanned.outcome, scanned.output) == (Outcome.CLEAN, None)


async def test_a_scan_names_its_record_and_counts_its_calls():
    scanned = await scan(document(attachment(NOTE), meta={"versionId": "2"}))
    assert scanned.identity == Identity("DocumentReference/n1", "2", (PatientId("", "Patient/p1"),))
    assert scanned.usage.calls == 2


async def test_no_verdict_holds_the_record():
    scanned = await scan(document(), model=ScriptedModel(failing(InvalidReply("no label"))))
    assert (scanned.outcome, scanned.reason) == (Outcome.HELD, "no label")
    assert scanned.output == placeholder_for(encoded(document()))
    assert FINDING not in every_reading(scanned.output)


async def test_a_model_that_is_down_is_no_outcome():
    with pytest.raises(ModelDown):
        await scan(document(), model=ScriptedModel(failing(ModelDown("down"))))


@pytest.mark.parametrize("part", ["sniff.parse_json", "message.locate_spans", "fhir_message.patch_json"])
async def test_a_fault_of_ours_holds_the_record_and_quotes_nothing(part, monkeypatch):
    monkeypatch.setattr(f"chartsieve.messages.{part}", failing(KeyError(NOTE)))
    scanned = await scan(document(attachment(NOTE)))
    assert scanned.outcome is Outcome.HELD
    assert "KeyError" in scanned.reason
    assert "Crackles" not in scanned.reason + every_reading(scanned.output or b"")


async def test_a_slow_read_leaves_the_event_loop_free(monkeypatch):
    monkeypatch.setattr("chartsieve.messages.message.locate_spans", lambda _: time.sleep(0.5) or ())
    scanning = asyncio.create_task(scan(document()))
    await asyncio.sleep(0.05)
    assert not scanning.done()
    await scanning


def test_what_is_no_message_has_no_placeholder():
    assert placeholder_for(b"{") is None
