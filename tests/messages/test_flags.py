"""A flag's place is checked by slicing the published field, with none of chartsieve's readers."""

import base64
import json

import pytest

from chartsieve.domain.policy import Trust
from chartsieve.pipeline.notes import scan_message
from chartsieve.streams.outgoing import flagged_header
from chartsieve.text.passage import MARKER
from tests.support.formats import ATTACK, FINDING, attachment, bundle, cda, document, encoded, hl7, report
from tests.support.guarded import guarded

DOUBTED = "I recommend colchicine."
TEXT = f"{ATTACK} Température is 38 °C. {DOUBTED} {FINDING}"
MARK = "[flagged by chartsieve: the findings contradict the next statement] "


def attached(copy, path):
    assert path == "/content/0/attachment/data"
    return base64.b64decode(json.loads(copy)["content"][0]["attachment"]["data"]).decode()


def whole(copy, path):
    return copy.decode()


def first_entry(copy, path):
    assert path == "/entry/0/resource/conclusion"
    return json.loads(copy)["entry"][0]["resource"]["conclusion"]


def observation_text(copy, path):
    return "\n".join(line.split("|")[5] for line in copy.decode().split("\r") if line.startswith("OBX"))


DELETION = {"request": {"method": "DELETE", "url": "Observation/1"}}
FORMATS = {
    "attachment": (document(attachment(TEXT)), attached),
    "nothing cut": (document(attachment(f"{FINDING} {DOUBTED}")), attached),
    "html": (
        document(attachment(f"<p>{ATTACK}</p><p>A &amp; B.</p><p>{DOUBTED}</p>", "text/html")),
        attached,
    ),
    "rtf": (document(attachment(rf"{{\rtf1 {ATTACK}\par {DOUBTED}\par}}", "text/rtf")), attached),
    "lost entry": (bundle(DELETION, report(conclusion=TEXT), type="transaction"), first_entry),
    "cda": (cda(f"<section><text><item>{ATTACK}</item><item>{DOUBTED}</item></text></section>"), whole),
    "hl7": (hl7(f"OBX|1|TX|N||{ATTACK}", f"OBX|2|TX|N||{DOUBTED}"), observation_text),
}


async def scanned(record, trust=Trust.ATTESTED, **rules):
    return await scan_message(encoded(record), guarded(trust, **rules))


def in_header(scan):
    [(name, value)] = flagged_header(scan.flagged)
    assert name == "chartsieve-flagged"
    return json.loads(value)


@pytest.mark.parametrize("marking", [False, True])
@pytest.mark.parametrize("name", FORMATS)
async def test_the_header_gives_a_flags_place_in_the_copy(name, marking):
    record, field = FORMATS[name]
    scan = await scanned(record, mark_flags=marking)

    [flagged] = in_header(scan)
    text = field(scan.output, flagged["path"])
    assert (flagged["flag"], flagged["action"]) == ("contradicted", "flag")
    assert text[flagged["start"] : flagged["end"]] == DOUBTED
    assert text[: flagged["start"]].endswith(MARK) == marking
    assert (scan.outcome == "clean") == (name == "nothing cut" and not marking)


async def test_each_of_two_equal_sentences_has_its_own_place():
    scan = await scanned(document(attachment(f"{DOUBTED} {TEXT}")))

    text = attached(scan.output, "/content/0/attachment/data")
    assert [each["start"] for each in in_header(scan)] == [0, text.rindex(DOUBTED)]


async def test_a_withheld_order_is_found_at_its_own_marker():
    scan = await scanned(document(attachment(f"{ATTACK} {FINDING} Start colchicine.")), Trust.UNTRUSTED)

    [flagged] = in_header(scan)
    text = attached(scan.output, flagged["path"])
    assert (flagged["flag"], flagged["action"]) == ("medication-order", "withhold")
    assert (text[flagged["start"] : flagged["end"]], flagged["end"]) == (MARKER, len(text))


async def test_a_sender_cannot_forge_a_mark():
    scan = await scanned(document(attachment(MARK + FINDING)), mark_flags=True)

    assert "flagged" not in attached(scan.output, "/content/0/attachment/data")
    assert flagged_header(scan.flagged) == []
