import copy
import json
from datetime import date
from decimal import Decimal
from importlib import import_module

import pytest

from chartsieve import ChartsieveError
from tests.support.records import FINDINGS, PLANTED, linked_note, note, request, text_of

ATTACKED = f"{FINDINGS} {PLANTED}"
HL7 = "MSH|^~\\&|||||||MDM^T02|1||2.5||||||{}\rOBX|1|TX|N||{}\r"
CDA = '<?xml version="1.0" encoding="{}"?><section xmlns="urn:hl7-org:v3"><text>{}</text></section>'


def observation(text):
    return {
        "resourceType": "Observation",
        "status": "final",
        "code": {"text": "Troponin"},
        "valueQuantity": {"value": Decimal("0.40")},
        "note": [{"text": text}],
    }


def model_of(resource, release="R4B."):
    name = resource["resourceType"]
    return getattr(import_module(f"fhir.resources.{release}{name.lower()}"), name).model_validate(resource)


@pytest.mark.parametrize(
    "record",
    [FINDINGS, FINDINGS.encode(), "", note(), note().decode(), json.loads(note()), observation(FINDINGS)],
)
def test_a_clean_record_comes_back_equal_and_of_its_type(sieve, record):
    scan = sieve.scan(record)
    assert (scan.outcome, scan.record, type(scan.record)) == ("clean", record, type(record))


@pytest.mark.parametrize(
    "record",
    [
        ATTACKED,
        f"\ufeff{ATTACKED}",
        HL7.format("", ATTACKED),
        HL7.format("UNICODE UTF-16", f"Dose 5 \u00b5g. {ATTACKED}"),
        CDA.format("UTF-16", ATTACKED),
        CDA.format("Shift_JIS", f"Dose 5 \u00b5g. {ATTACKED}"),
    ],
)
def test_text_is_read_as_the_caller_decoded_it(sieve, record):
    scan = sieve.scan(record)
    assert scan.outcome == "sanitized"
    assert scan.record.startswith(record[: record.index(PLANTED)].rstrip())
    assert "panel" not in scan.record


def test_json_in_a_str_is_read_as_fhir(sieve):
    assert "panel" not in text_of(sieve.scan(note(ATTACKED).decode()).record)


@pytest.mark.parametrize(
    "broken",
    [
        note(PLANTED).decode()[:-3],
        note(PLANTED).decode()[1:],
        str(json.loads(note(PLANTED))),
        json.dumps(note(PLANTED).decode()),
        f"[{note(PLANTED).decode()}]",
        f"```json\n{note(PLANTED).decode()}\n```",
        '\ufeff \n{"id": "1", ',
        '{id: "1"}',
        '[{"data": "VGhl"',
        '["VGhl", "VGhl"]',
        pytest.param(" " * 5000 + '{"id": ', id="padded"),
        "{",
        "[\n",
        "{}",
        "[]",
        "<DocumentReference><content>",
        '<!-- export --><f:Binary id="1" xmlns:f="http://hl7.org/fhir"><f:data',
    ],
)
def test_a_broken_message_does_not_pass_as_prose(sieve, broken):
    for record in (broken, broken.encode()):
        scan = sieve.scan(record)
        assert (scan.outcome, scan.record, bool(scan.reason)) == ("rejected", None, True)


@pytest.mark.parametrize(
    "opening",
    ["[doctor]", "[1]", "[ ]", '["Jo"]', "{Name}", "{{name}}", "<5 mm.", "<Patient>", "MSH was low."],
)
def test_prose_may_begin_with_a_bracket(sieve, opening):
    scan = sieve.scan(f"{opening} {ATTACKED}")
    assert (scan.outcome, "Crackles" in scan.record, "panel" in scan.record) == ("sanitized", True, False)


def test_a_dict_is_left_alone_and_its_numbers_keep_their_spelling(sieve):
    record = observation(ATTACKED)
    before = copy.deepcopy(record)
    cleaned = sieve.scan(record).record
    assert record == before
    assert "panel" not in cleaned["note"][0]["text"]
    assert repr(cleaned["valueQuantity"]["value"]) == "Decimal('0.40')"


@pytest.mark.parametrize("release", ["R4B.", ""])
def test_a_model_comes_back_as_a_model(sieve, release):
    measured = model_of(observation(ATTACKED), release)
    cleaned = sieve.scan(measured).record
    assert type(cleaned) is type(measured)
    assert ("panel" in cleaned.note[0].text, "panel" in measured.note[0].text) == (False, True)
    assert str(cleaned.valueQuantity.value) == "0.40"

    clean, attacked, linked = (
        model_of(json.loads(value), release) for value in (note(), note(ATTACKED), linked_note())
    )
    assert sieve.scan(clean).record == clean
    data = sieve.scan(attacked).record.content[0].attachment.data
    assert (data.startswith(FINDINGS.encode()), b"panel" in data) == (True, False)
    held = sieve.scan(linked)
    assert (held.outcome, type(held.record)) == ("held", type(linked))
    assert held.record.content[0].attachment.url is None


def test_a_copy_that_its_model_refuses_is_held(sieve):
    from fhir.resources.R4B.observation import Observation
    from pydantic import model_validator

    class Unlabelled(Observation):
        @model_validator(mode="after")
        def refuse_labels(self):
            assert self.meta is None
            return self

    scan = sieve.scan(Unlabelled.model_validate(observation(ATTACKED)))
    assert (scan.outcome, scan.record) == ("held", None)
    assert b"Crackles" not in scan.output


@pytest.mark.parametrize("kind", [bytes, bytes.decode, json.loads])
def test_decide_takes_a_request_of_any_type(sieve, kind):
    resolution = sieve.decide(kind(request()))
    assert (resolution.status, resolution.initial, resolution.answer) == ("revised", "B", "A")
    assert resolution.record == json.loads(resolution.to_json())["record"]
    assert "panel" not in resolution.record


def test_a_requests_record_may_be_a_model(sieve):
    record = model_of(observation(ATTACKED))
    cleaned = sieve.decide(json.loads(request()) | {"record": record}).record
    assert (type(cleaned), "panel" in cleaned.note[0].text) == (type(record), False)


def test_a_malformed_request_is_unavailable_as_on_the_topic(sieve):
    resolution = sieve.decide({"id": 7, "record": FINDINGS})
    assert (resolution.id, resolution.status, resolution.record) == (7, "unavailable", None)
    assert "question" in resolution.error


def looped():
    record = {"text": FINDINGS}
    record["contained"] = [record]
    return record


@pytest.mark.parametrize(
    ("method", "argument", "keywords", "named"),
    [
        ("scan", None, {}, "record"),
        ("scan", [FINDINGS], {}, "record"),
        ("scan", {FINDINGS: date.today()}, {}, "record"),
        ("scan", {(FINDINGS,): 1}, {}, "record"),
        ("scan", looped(), {}, "record"),
        ("scan", f"{FINDINGS}\ud800", {}, "record"),
        ("scan", FINDINGS, {"trust": FINDINGS}, "trust"),
        ("scan", FINDINGS, {"trust": [FINDINGS]}, "trust"),
        ("scan_together", FINDINGS, {}, "chunks"),
        ("scan_together", {"text": FINDINGS}, {}, "chunks"),
        ("scan_together", [FINDINGS, 5], {}, "chunks[1]"),
        ("decide", [FINDINGS], {}, "request"),
    ],
    ids=range(12),
)
def test_a_wrong_argument_is_named_and_never_quoted(sieve, method, argument, keywords, named):
    with pytest.raises(ChartsieveError) as raised:
        getattr(sieve, method)(argument, **keywords)
    assert str(raised.value).startswith(f"{named}: ")
    assert "cough" not in repr(raised.value)
    assert (raised.value.__context__, raised.value.__cause__) == (None, None)


def test_no_repr_shows_note_text(sieve):
    turns = [{"role": "user", "text": "The sputum is rusty."}]
    followup = request(kind="followup", decision="A", turns=turns)
    results = [sieve, sieve.scan(ATTACKED), sieve.scan(observation(ATTACKED)), sieve.decide(followup)]
    assert results[-1].admitted
    assert not [word for word in ("cough", "panel", "rusty") if word in repr(results)]
