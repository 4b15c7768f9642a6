"""Holds today's code to what commit 8a49ad7 made of some messages. Never regenerate released.jsonl.

Each line has an event that it signed, with its search terms, the patient searches that found it, and its
CSV row, explanation and Provenance. Most also have the message, and the Kafka key that `send` gave it.
"""

import json
from pathlib import Path

import pytest

from chartsieve.audit import explain
from chartsieve.audit.archive import open_archive
from chartsieve.audit.export import summary
from chartsieve.audit.search import Query, search
from chartsieve.audit.verify import verify_archive
from chartsieve.events.encoding import provenance_of, write_event
from chartsieve.keys import Key
from chartsieve.pipeline.sending import patient_key
from chartsieve.review.decisions import Choice, ReviewDecision
from chartsieve.review.eligibility import refusal
from chartsieve.settings import Settings
from tests.support.events import KEY, AuditTopic, event_for, parsed
from tests.support.formats import encoded
from tests.support.patients import A, B, about, at, bundle_of

RELEASED = [json.loads(line) for line in (Path(__file__).parent / "released.jsonl").read_text().splitlines()]
WITH_A_MESSAGE = [each for each in RELEASED if "message" in each]


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path, key=KEY)


def found(settings, patient):
    with open_archive(settings) as archive:
        return {entry.event.id for entry in search(archive, Query(patient=patient))}


def test_send_keeps_its_kafka_keys():
    keys = [patient_key(each["message"].encode()) for each in WITH_A_MESSAGE]

    assert [key and key.decode() for key in keys] == [each["kafka_key"] for each in WITH_A_MESSAGE]


def test_a_released_event_is_read_whole():
    for each in RELEASED:
        event = parsed(each["event"])

        assert event.authentic
        # The signature covers every byte of content, so writing gives the same one only if nothing was lost.
        assert json.loads(write_event(event, Key(KEY.encode()))) == json.loads(each["event"])


def test_a_released_event_is_explained_and_exported_as_before():
    for each in RELEASED:
        event = parsed(each["event"])
        origins = [place for findings in event.findings.values() for place in explain.relied_on(findings)]

        assert [explain.what_happened(event), *map(explain.why, event.rulings), *origins] == each["explained"]
        if "provenance" in each:
            assert provenance_of(event) == each["provenance"]


def test_released_events_are_archived_as_before(settings):
    AuditTopic().add(*(each["event"].encode() for each in RELEASED)).archive(settings)

    assert verify_archive(settings).problems == []
    with open_archive(settings) as archive:
        entries = sorted(search(archive, Query()), key=lambda entry: entry.row.number)
    assert [json.loads(entry.row.terms) for entry in entries] == [each["terms"] for each in RELEASED]
    for entry, each in zip(entries, RELEASED, strict=True):
        # New columns may only follow the released ones.
        assert list(summary(entry).items())[: len(each["summary"])] == list(each["summary"].items())
    for name in {name for each in RELEASED for name in each["found_by"]}:
        assert found(settings, name) == {
            each["summary"]["id"] for each in RELEASED if name in each["found_by"]
        }


def test_a_new_event_is_found_by_each_name_that_found_the_released_one(settings):
    events = [event_for(each["message"].encode(), offset) for offset, each in enumerate(WITH_A_MESSAGE)]
    AuditTopic().add(*events).archive(settings)

    for each in WITH_A_MESSAGE:
        for name in (term.removeprefix("patient ") for term in each["terms"] if term.startswith("patient ")):
            assert each["summary"]["id"] in found(settings, name)


def test_a_search_by_url_leaves_out_another_servers_patient(settings):
    messages = {
        "a": bundle_of(at(A, about("Patient/1"))),
        "b": bundle_of(at(B, about("Patient/1"))),
        "unknown": about("Patient/1"),
    }
    AuditTopic().add(*(event_for(encoded(each), id=name) for name, each in messages.items())).archive(
        settings
    )

    assert (
        found(settings, f"{A}/Patient/1") == found(settings, f"{A}/Patient/1/_history/2") == {"a", "unknown"}
    )
    assert found(settings, "Patient/1") == {"a", "b", "unknown"}


def test_a_released_event_and_a_new_one_can_be_about_one_record():
    [from_a] = [
        each
        for each in WITH_A_MESSAGE
        if each["message"].encode() == encoded(bundle_of(at(A, about("Patient/1"))))
    ]
    unread = about("Patient/1", conclusion="", presentedForm=[{"url": "https://records.example/Binary/1"}])

    def held_at(server):
        message = encoded(bundle_of(at(server, unread)))
        return parsed(event_for(message, topic="portal", recorded="2020-01-01T00:00:00.000+00:00"))

    released, new = parsed(from_a["event"]), parsed(event_for(from_a["message"].encode()))

    assert "newer version" in refusal(held_at(A), Choice(ReviewDecision.RELEASE), [released])
    assert "newer version" in refusal(held_at(A), Choice(ReviewDecision.RELEASE), [new])
    assert refusal(held_at(B), Choice(ReviewDecision.RELEASE), [new]) is None
