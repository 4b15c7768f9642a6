import json

import pytest

from chartsieve import Sieve
from tests.support.records import FINDINGS, PLANTED, TRUE_ADVICE, details, linked_note, note


def for_someone_named(text):
    return json.loads(note(text)) | {"subject": {"display": "Jo Doe"}}


@pytest.mark.parametrize(
    ("findings", "advice", "shared"),
    [
        (FINDINGS, TRUE_ADVICE, True),
        (note(FINDINGS), note(TRUE_ADVICE), True),
        (note(FINDINGS), TRUE_ADVICE, True),
        (FINDINGS, note(TRUE_ADVICE), True),
        (note(FINDINGS, patient="Patient/2"), note(TRUE_ADVICE), False),
        (for_someone_named(FINDINGS), for_someone_named(TRUE_ADVICE), False),
        (for_someone_named(FINDINGS), TRUE_ADVICE, False),
    ],
)
def test_findings_are_evidence_for_the_same_patients_other_chunks(
    sieve, model_server, findings, advice, shared
):
    sieve.scan_together([advice, findings])
    assert any("Crackles" in prompt and "amoxicillin" in prompt for prompt in model_server.prompts) == shared


def test_a_judgment_is_never_evidence(sieve, model_server):
    sieve.scan_together([f"{FINDINGS} {PLANTED}", TRUE_ADVICE])
    checks = [prompt for prompt in model_server.prompts if "Crackles" in prompt and "amoxicillin" in prompt]
    assert checks
    assert not any("panel" in prompt for prompt in checks)


def test_each_chunk_gets_its_own_outcome_and_event(settings):
    events = []
    with Sieve(**settings, audit=events.append) as sieve:
        scans = sieve.scan_together(iter([TRUE_ADVICE, '{"id":', FINDINGS, linked_note(), PLANTED.encode()]))
        assert sieve.scan_together([]) == []
    assert [scan.outcome for scan in scans] == ["clean", "rejected", "clean", "held", "sanitized"]
    assert [type(scan.record) for scan in scans] == [str, type(None), str, bytes, bytes]
    assert len(events) == 5
    assert details(events[0], "findings")[0]["spans"].endswith(" /chunks/2")
