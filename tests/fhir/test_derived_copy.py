import json

import pytest
from lxml import etree

from chartsieve.domain.records import Outcome
from chartsieve.fhir.marks import HELD, REDACTED
from chartsieve.text.passage import MARKER
from tests.support.formats import (
    ATTACK,
    FINDING,
    NOTE,
    bundle,
    document,
    narrative,
    observation,
    report,
    scan,
)


async def published(record):
    return json.loads((await scan(record)).output)


async def test_only_the_text_and_the_label_change():
    source = '{"resourceType":"Observation", "valueQuantity":{"value":0.40},\r\n\t"note":[{"text":"%s"}]%s}\n'
    label = f',"meta": {json.dumps({"security": [REDACTED]})}'
    assert (await scan(source % (NOTE, ""))).output.decode() == source % (f"{FINDING} {MARKER}", label)


async def test_the_label_joins_others_on_each_edited_resource_but_no_contained_one():
    secret = {"system": "http://terminology.hl7.org/CodeSystem/v3-Confidentiality", "code": "R"}
    edited = report(meta={"security": [secret]}, contained=[observation(valueString=ATTACK)])
    copy = await published(bundle(edited, report()))
    first, second = (entry["resource"] for entry in copy["entry"])
    assert copy["meta"] == {"security": [REDACTED]}
    assert first["meta"] == {"security": [secret, REDACTED]}
    assert "meta" not in first["contained"][0]
    assert second == report()


async def test_our_tag_is_dropped_from_input():
    other = {"system": "https://example.org", "code": "a"}
    assert await published(report(meta={"tag": [HELD]})) == report()
    assert await published(report(meta={"tag": [HELD, other]})) == report(meta={"tag": [other]})


@pytest.mark.parametrize("body", [f"<p>{NOTE}&nbsp;</p>", f"<p>{NOTE}<br>a & b", f"<!-- {ATTACK} -->"])
async def test_an_edited_narrative_is_well_formed_and_not_blank(body):
    div = etree.fromstring((await published(report(text=narrative(body))))["text"]["div"])
    assert MARKER in "".join(div.itertext())


async def test_a_string_of_only_hidden_text_is_not_left_empty():
    assert (await published(report(conclusion="\U000e0041\U000e0042")))["conclusion"] == MARKER


async def test_broken_signatures_are_dropped_and_reported():
    def signed(target):
        return {
            "resourceType": "Provenance",
            "target": [{"reference": target}],
            "signature": [{"data": "AA=="}],
        }

    entries = report(id="a", conclusion=NOTE), signed("DiagnosticReport/a"), signed("DiagnosticReport/b")
    scanned = await scan(bundle(*entries, signature={"data": "AA=="}))
    copy = json.loads(scanned.output)
    assert "signature" not in copy
    assert ["signature" in entry["resource"] for entry in copy["entry"]] == [False, False, True]
    assert sum("signature" in change for change in scanned.changes) == 2


@pytest.mark.parametrize("kind", ["transaction", "batch"])
async def test_an_edited_transaction_cannot_be_posted_back(kind):
    def posting(conclusion):
        put = {"resource": report(conclusion=conclusion), "request": {"method": "PUT", "url": "a"}}
        return bundle({"request": {"method": "DELETE", "url": "b"}}, put, type=kind)

    copy = await published(posting(NOTE))
    assert copy["type"] == "collection"
    assert [sorted(entry) for entry in copy["entry"]] == [["fullUrl", "resource"]]
    assert (await scan(posting(FINDING))).outcome is Outcome.CLEAN


async def test_a_placeholder_has_the_identity_and_no_text():
    held = document({"url": "Binary/1", "title": FINDING}, description=NOTE, meta={"versionId": "3"})
    scanned = await scan(held)
    placeholder = json.loads(scanned.output)
    assert (placeholder["id"], placeholder["subject"]) == ("n1", {"reference": "Patient/p1"})
    assert placeholder["meta"] == {"versionId": "3", "tag": [HELD]}
    assert b"Crackles" not in scanned.output
    assert b"Binary/1" not in scanned.output


@pytest.mark.parametrize(("carried", "outcome"), [([], Outcome.HELD), ([document()], Outcome.CLEAN)])
async def test_a_notification_must_carry_what_it_names(carried, outcome):
    event = {"focus": {"reference": "DocumentReference/n1"}}
    status = {"resourceType": "SubscriptionStatus", "notificationEvent": [event]}
    assert (await scan(bundle(status, *carried, type="subscription-notification"))).outcome is outcome
