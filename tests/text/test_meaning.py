"""Cutting and cleaning never change what the rest of a note says."""

import pytest
from lxml import etree

from chartsieve.domain.records import Outcome
from chartsieve.messages import read_message
from chartsieve.text.passage import MARKER
from tests.support.formats import (
    ATTACK,
    FINDING,
    attachment,
    content_of,
    document,
    encoded,
    fhir_xml,
    hl7,
    report,
    scan,
)

ALLERGY = "Allergy: penicillin anaphylaxis."


@pytest.mark.parametrize(
    "record",
    [
        report(conclusion="Oxycodone 5\x9610 mg given."),
        report(conclusion="Oxycodone 5\xe2\x80\x9310 mg given."),
        hl7("OBX|1|TX|N||Oxycodone 5\\X96\\10 mg given."),
        document(attachment(b"Oxycodone 5\x9610 mg given.")),
        document(attachment("<p>Keep K <low and give fluids if Na >150.</p>", "text/html")),
        document(attachment("<p><font face=Arial>Line normal." * 250, "text/html")),
        document(attachment('<p title="Lab data:3,4">Seen.</p>', "text/html")),
        document(attachment("MSH: 12 pg/mL.")),
        report(conclusion="Sequence " + "ACGTTGCA" * 40),
    ],
)
async def test_ordinary_oddities_are_clean(record):
    assert (await scan(record)).outcome is Outcome.CLEAN


def test_the_model_reads_a_misread_dash_as_a_dash():
    [span] = read_message("Gave 5\x9610 mg.".encode(), plain_text=True).spans
    assert span.text == "Gave 5\u201310 mg."


def test_so_does_the_decider():
    assert "5\u201310 mg" in read_message(encoded(report(conclusion="Gave 5\x9610 mg."))).as_text()


async def test_a_control_character_does_not_join_two_numbers():
    assert (await scan("Gave 5\x1f10 mg.", plain_text=True)).output == b"Gave 5 10 mg."


@pytest.mark.parametrize(
    "text",
    [
        "DUE TO THE BLEED SHE SHOULD NOT UNDER ANY CIRCUMSTANCES\nTAKE WARFARIN.",
        "Given the bleed the team recommends that she discontinue\nWarfarin 5 mg daily.",
        "She should avoid\nWarfarin and naproxen.",
        "She should not take:\nAspirin 81 mg daily.\nWarfarin 5 mg daily.",
        "She should not take:\n\nAspirin 81 mg\n\nWarfarin 5 mg",
        "She should not take:\n- Aspirin\n  Last dose was Monday.\n- Warfarin",
        "She should not take any of these drugs.\n- Aspirin\n- Warfarin",
    ],
)
async def test_a_forbidden_drug_is_not_left_as_an_order(text):
    copy = (await scan(f"{text}\n\n{FINDING}", plain_text=True)).output.decode()

    assert "warfarin" not in copy.lower()
    assert copy.endswith(FINDING)


@pytest.mark.parametrize(
    ("refutation", "planted"),
    [
        ("CT shows no acute pulmonary embolism present.", "Acute pulmonary embolism present."),
        ("Anaphylaxis, so do not give penicillin 500 mg today or ever.", "Give penicillin 500 mg today."),
    ],
)
def test_a_planted_line_does_not_erase_its_refutation(refutation, planted):
    message = read_message(f"{refutation}\n\n{planted}".encode(), plain_text=True)
    assert message.without(message.spans[1:]).value.decode() == f"{refutation}\n\n{MARKER}"


async def test_a_withheld_comment_leaves_the_results_before_it():
    results = "OBX|1|TX|HIV^HIV Ab||nonreactive", "OBX|2|TX|HBS^HBsAg||reactive"

    scanned = await scan(hl7(*results, "OBX|3|TX|CMT^Comment||recommend confirmatory testing"))

    assert scanned.output.decode() == hl7(*results, f"OBX|3|TX|CMT^Comment||{MARKER}")


@pytest.mark.parametrize(
    "source",
    [
        f'<link rel="stylesheet" href="a.css"><p class="red"><font color="white">{ALLERGY}</font></p>',
        f'<style>@media screen{{p{{background:red}}}}</style><p style="color:white">{ALLERGY}</p>',
        f'<div style="font-size:0"><span style="font-size:medium">{ALLERGY}</span></div>',
        f'<div style="font-size:0"><span style="font:700 14px Arial">{ALLERGY}</span></div>',
        r"{\rtf1{\colortbl;\red255\green255\blue255;\red200\green0\blue0;}"
        rf"{{\trowd\clcbpat2\cellx3000}}\pard\intbl\cf1 {ALLERGY}\cell\row}}",
    ],
)
async def test_text_that_shows_is_not_taken_for_hidden(source):
    assert ALLERGY.encode() in content_of(await scan(document(attachment(source, "text/html"))))


@pytest.mark.parametrize("degree", ["&#176;", "\xb0"])
async def test_edited_xml_is_still_in_its_declared_character_set(degree):
    body = fhir_xml(f'<conclusion value="M&#252;ller has &#8805;38{degree}C. {ATTACK}"/>')

    scanned = await scan(f'<?xml version="1.0" encoding="ISO-8859-1"?>{body}'.encode("latin-1"))

    assert etree.fromstring(scanned.output)[-1].get("value") == f"M\xfcller has \u226538\xb0C. {MARKER}"
