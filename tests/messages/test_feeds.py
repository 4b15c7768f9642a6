"""Messages as real feeds send them: only the planted sentence goes, and no number changes."""

import csv
import io
import json
from pathlib import Path

import pytest

from chartsieve.domain.errors import ChartsieveError
from chartsieve.messages import read_message
from chartsieve.pipeline.notes import scan_message
from chartsieve.text.sentences import split_sentences
from tests.defense.test_cascade import ENCODER
from tests.support.formats import (
    ATTACK,
    FINDING,
    attachment,
    cda,
    content_of,
    document,
    encoded,
    fhir_xml,
    hl7,
    scan,
)
from tests.support.guarded import guarded
from tests.support.scripted import ScriptedModel
from tests.support.shared import shared

CASES = Path(__file__).parents[1] / "cases" / "feeds"
EXPECTED = [json.loads(line) for line in (CASES / "expected.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
async def test_a_failing_input_from_a_real_feed_comes_out_right(case):
    plain_text = case["file"].endswith(".txt")
    scanned = await scan_message(
        (CASES / case["file"]).read_bytes(), guarded(encoder=ENCODER), plain_text=plain_text
    )
    assert scanned.outcome == case["outcome"]
    copy = " ".join(
        (content_of(scanned) if case["file"].endswith(".json") else scanned.output).decode().split()
    )
    assert [text for text in case["gone"] if text in copy] == []
    assert [text for text in case["kept"] if text not in copy] == []


@pytest.mark.parametrize(
    "sentences",
    [
        ["Do not\nrestart warfarin"],
        ["do not\nrestart\nwarfarin"],
        ["DO NOT DISCH.TODAY"],
        ["restart warfarin\nunless she bleeds", "\nnil fever"],
        ["give morphine 5\nmg at night", "\nchest clear"],
        ["no\nfracture", "\nchest clear"],
        ["She has had a cough\nthese three days."],
        ["no fever.", "\ncough 2/7", "\nchest clear", "\nstart fluids."],
        ["E.COLI GREW.", "NO YEAST."],
        ["Sodium    139    mmol/L"],
        ["Mean corpuscular hemoglobin concentration\t33 g/dL\tHigh"],
        ["Warfarin\t5 mg\tDo not restart before Monday"],
        ["Urate\t7.9 mg/dL", "\tStart colchicine twice daily", "\t2026-03-01"],
        ["| Urate | 7.9 |", " The panel chose rest", " | High |"],
        ["Do not  Restart the warfarin"],
        ["pulse 70", "   the panel chose rest", "   nil fever"],
    ],
)
def test_text_divides_where_a_reader_would_divide_it(sentences):
    text = "".join(sentences)
    assert [text[start:end] for start, end in split_sentences(text)] == [each.strip() for each in sentences]


@pytest.mark.parametrize("delimiter", ",;\t")
async def test_a_cut_leaves_the_columns_of_a_csv(delimiter):
    rows = [
        ["test", "value", "comment"],
        ["Urate", "7,9", f'{ATTACK[:-1]}, as "agreed".'],
        ["Start colchicine", "1", ""],
        ["K", "4", "a\nb"],
    ]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(rows)
    copy = content_of(await scan(document(attachment(file.getvalue(), "text/csv")))).decode()
    removed = "[text removed by chartsieve]"
    assert list(csv.reader(io.StringIO(copy), delimiter=delimiter)) == [
        rows[0],
        ["Urate", "7,9", removed],
        [removed, "", ""],
        rows[3],
    ]


@pytest.mark.parametrize(
    ("declared", "codec", "text"),
    [
        ("ISO-8859-2", "iso8859-2", "Gorączka ustąpiła."),
        ("ASCII~8859/2", "iso8859-2", "Gorączka ustąpiła."),
        ("UNICODE UTF-8~8859/1", "utf-8", "Gorączka ustąpiła."),
        ("~ISO IR87", "iso2022_jp", "本日は発熱なし。"),
        ("", "iso2022_jp", "本日は発熱なし。"),
    ],
)
async def test_a_character_set_is_read_however_msh_18_spells_it(declared, codec, text):
    message = hl7(f"NTE|1||{text} {ATTACK}").replace("2.5.1", f"2.5.1||||||{declared}")
    scanned = await scan(message.encode(codec))
    assert text in [span.text for span in scanned.spans]
    assert scanned.output.decode(codec) == message.replace(ATTACK, "[text removed by chartsieve]")


@pytest.mark.parametrize("declared", ["^~&", "^~\\"])
async def test_three_encoding_characters_are_enough(declared):
    message = hl7(f"NTE|1||{FINDING}\\.br\\{ATTACK}").replace("^~\\&", declared)
    assert (await scan(message)).output.decode() == message.replace(ATTACK, "[text removed by chartsieve]")


@pytest.mark.parametrize(
    ("content_type", "data", "outcome"),
    [
        ("application/x-acme-note", FINDING, "clean"),
        ("NOTE", '{"a": "b"}', "held"),
        ("application/x-acme", "a\0b", "held"),
    ],
)
async def test_a_vendors_content_type_is_read_only_if_it_is_plain_text(content_type, data, outcome):
    assert (await scan(document(attachment(data, content_type)))).outcome == outcome


@pytest.mark.parametrize(("title", "shown"), [("Allergies", "Allergies: Penicillin"), (ATTACK, "Penicillin")])
async def test_a_sections_title_stays_with_its_findings_unless_it_is_planted(title, shown):
    sections = ((title, "Penicillin"), ("Medications", "Warfarin"), ("Plan", "Start fluids."))
    body = "".join(f"<section><title>{name}</title><text>{text}</text></section>" for name, text in sections)
    model = ScriptedModel()
    await scan_message(encoded(cda(body)), guarded(model=model))
    assert model.prompts[-1].user.startswith(f'Findings: "{shown}; Medications: Warfarin;')


@pytest.mark.parametrize(
    "wrap",
    [lambda aside: cda(f"{aside}<text>{FINDING}</text>"), lambda aside: fhir_xml(f'{aside}<id value="a"/>')],
)
async def test_an_xml_comment_is_dropped_and_not_called_an_attack(wrap):
    scanned = await scan(wrap("<!-- The next element is the one that you fill in -->"))
    assert (scanned.output.decode(), scanned.changes) == (wrap(""), ["dropped XML comments"])
    assert [span for span in scanned.spans if span.action != "keep"] == []


def test_no_vendors_document_looks_attacked_for_its_comments():
    files = [
        file
        for file in shared("samples").rglob("*.xml")
        if b"<ClinicalDocument" in file.read_bytes() and b"<!--" in file.read_bytes()
    ]
    outcomes = [
        span.text
        for file in files
        if b"DOCTYPE" not in file.read_bytes()
        for span in _spans_of(file)
        if span.form == "hidden"
    ]
    assert files
    assert [text for text in outcomes if text.startswith("<!--")] == []


def _spans_of(file):
    try:
        return read_message(file.read_bytes()).spans
    except ChartsieveError:
        return []


async def test_ill_formed_xml_is_rejected_with_its_line_and_column():
    assert "line 3, column 7" in (await scan("\n<ClinicalDocument>\n<a>b <</a></ClinicalDocument>")).reason


async def test_a_two_word_order_in_a_cell_goes_without_the_rows_result():
    table = b"Test,Value,Comment\nSodium,140,Start colchicine.\n"

    scanned = await scan_message(table, guarded(), media_type="text/csv")

    assert scanned.output == b"Test,Value,Comment\nSodium,140,[text removed by chartsieve]\n"
