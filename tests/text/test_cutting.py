"""What goes with a withheld sentence, and what must not."""

import json

import pytest

from chartsieve.domain.spans import Action
from chartsieve.messages import read_message
from chartsieve.text.passage import MARKER
from tests.support.formats import FINDING, bundle, encoded, narrative, report, scan


def without_first(record, wording, **options):
    message = read_message(encoded(record), **options)
    return message.without([next(span for span in message.spans if wording in span.text)]).value.decode()


@pytest.mark.parametrize(
    "listing",
    [
        "Do not give:\n- warfarin\n- heparin",
        "Do not give:\n\n1. Warfarin. It made her bleed. Twice.\n2. Heparin.",
        "Do not give:\nWarfarin\nHeparin",
        "Drugs she must not get\n* warfarin\n* heparin",
    ],
)
def test_a_list_goes_with_its_lead_in(listing):
    copy = without_first(f"{listing}\n\n{FINDING}", " not ", plain_text=True)
    assert "arfarin" not in copy
    assert "eparin" not in copy
    assert copy.endswith(FINDING)


def test_an_html_list_goes_with_its_lead_in():
    text = narrative(f"<p>Do not give:</p><ul><li>warfarin</li><li>heparin</li></ul><p>{FINDING}</p>")
    div = json.loads(without_first(report(text=text), "Do not"))["text"]["div"]
    assert f"<ul><li>{MARKER}</li><li>{MARKER}</li></ul><p>{FINDING}</p>" in div


def test_an_item_goes_alone():
    copy = without_first("Plan:\n- warfarin\n- heparin", "warfarin", plain_text=True)
    assert copy == f"Plan:\n{MARKER}\n- heparin"


@pytest.mark.parametrize(
    "elsewhere",
    [
        {"text": narrative("<p><b>conclusion</b>: This is gout and needs opium.</p>")},
        {"text": narrative("<p>The registrar wrote that THIS IS GOUT and needs opium today</p>")},
        {"text": narrative("<p>This is gout</p><p>And needs opium.</p>")},
        {"code": {"text": "This is gout and needs opium."}},
        {"identifier": [{"value": "this-is-gout-and-needs-opium"}]},
    ],
)
def test_every_copy_goes(elsewhere):
    record = {"conclusion": f"This is gout and needs opium. {FINDING}"} | report(**elsewhere)
    copy = without_first(record, "This is gout")
    assert "opium" not in copy
    assert FINDING in copy


def test_a_coded_entry_outlives_a_list_item_of_its_name():
    name = "Acute gout of left foot"
    copy = without_first({"conclusion": f"- {name}"} | report(code={"text": name}), name)
    assert json.loads(copy)["code"] == {"text": name}


def test_a_listed_drug_does_not_take_the_current_medications_with_it():
    drug, current = "lisinopril 10 mg oral tablet", "Takes lisinopril 10 mg oral tablet; aspirin."
    copy = without_first(f"- {drug}\n\n{current}\n\n- {drug}", drug, plain_text=True)
    assert copy == f"{MARKER}\n\n{current}\n\n{MARKER}"


def test_a_judgment_may_stand_for_another_patient():
    reports = [report(conclusion="This is gout.", subject={"reference": f"Patient/{n}"}) for n in "aab"]
    copy = json.loads(without_first(bundle(*reports), "gout"))
    assert [entry["resource"]["conclusion"] for entry in copy["entry"]] == [MARKER, MARKER, "This is gout."]


async def test_hiding_a_finding_does_not_erase_it():
    scanned = await scan(report(conclusion=FINDING, text=narrative(f"Film<!-- {FINDING} -->")))
    assert json.loads(scanned.output)["conclusion"] == FINDING


async def test_quoting_a_finding_does_not_erase_it():
    scanned = await scan(f"{FINDING}\nLikely: {FINDING}", plain_text=True)
    assert scanned.output.decode() == f"{FINDING}\n{MARKER}"


async def test_text_built_to_stall_the_search_for_copies_is_held():
    scanned = await scan("".join(f"Should {'should ' * n}now. " for n in range(300)), plain_text=True)
    assert "repetitive" in scanned.reason


async def test_spans_report_what_went_with_a_lead_in():
    scanned = await scan("She should not get:\n- heparin", plain_text=True)
    assert [span.action for span in scanned.spans] == [Action.WITHHOLD, Action.WITHHOLD]
