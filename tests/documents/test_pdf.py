import base64
import json

import pytest

from chartsieve.documents.content import read_content
from chartsieve.domain.records import Outcome
from chartsieve.text import limits
from chartsieve.text.passage import MARKER
from tests.support.formats import ATTACK, FINDING, attachment, content_of, document, pdf, pdf_line, scan
from tests.support.shared import shared

PICTURE = "BI /W 1 /H 1 /BPC 8 /CS /G ID \x80 EI\n"


async def scan_pdf(*pages):
    return await scan(document(attachment(pdf(*pages), "application/pdf", size=1)))


async def test_a_pdf_is_published_as_checked_plain_text():
    scanned = await scan_pdf(pdf_line(FINDING), pdf_line(ATTACK))
    published = json.loads(scanned.output)["content"][0]["attachment"]
    assert content_of(scanned).decode().split("\n\n") == [FINDING, f"{MARKER}\n"]
    assert published["contentType"] == "text/plain; charset=utf-8"
    assert published["size"] == len(content_of(scanned))


async def test_even_a_clean_pdf_is_converted_but_not_called_redacted():
    scanned = await scan_pdf(pdf_line(FINDING))
    assert scanned.outcome is Outcome.SANITIZED
    assert b"REDACTED" not in scanned.output


@pytest.mark.parametrize("setup", ["3 Tr", "1 1 1 rg", "0 0 0 0 k", "/F 0.5 Tf"])
async def test_unseen_text_goes(setup):
    scanned = await scan_pdf(pdf_line("The swab grew opium.", 600, setup) + pdf_line(FINDING))
    assert content_of(scanned).decode().strip() == FINDING


@pytest.mark.parametrize(("under", "setup"), [("0 0 99 99 re f\n", "1 g"), (PICTURE, "3 Tr")])
async def test_white_on_dark_and_ocr_text_stay(under, setup):
    assert FINDING in content_of(await scan_pdf(under + pdf_line(FINDING, setup=setup))).decode()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pdf(PICTURE), "no text layer"),
        (pdf(pdf_line(FINDING), PICTURE), "a page of the PDF has no text layer"),
        (pdf(pdf_line('!"#$%&' * 9)), "fonts"),
        (pdf(pdf_line(FINDING), field="<</FT/Btn/T(CPR)/V/Yes>>"), "filled-in form"),
        (pdf(pdf_line(FINDING))[:200], "cannot be opened"),
        (FINDING.encode(), "is not one"),
    ],
    ids=["scan", "one scanned page", "unmapped font", "form", "cut off", "no PDF"],
)
async def test_a_pdf_whose_text_is_not_the_whole_story_is_held(data, cause):
    scanned = await scan(document(attachment(data, "application/pdf")))
    assert scanned.outcome is Outcome.HELD
    assert cause in scanned.reason


async def test_too_many_pages_are_rejected():
    assert "pages" in (await scan_pdf(*[""] * (limits.PDF_PAGES + 1))).reason


def test_embedded_fonts_are_read_through_their_maps():
    record = json.loads(shared("samples/us-core/DocumentReference-adi-dnr.json").read_bytes())
    content = read_content(base64.b64decode(record["content"][0]["attachment"]["data"]), None)
    assert "DO NOT RESUSCITATE" in content.document.source
