"""Reads printed pages with the real OCR engine."""

import io
import json
import math
import os
import signal
import threading

import numpy as np
import psutil
import pytest
from PIL import Image, ImageDraw
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from chartsieve.documents.content import read_content
from chartsieve.documents.pages.document import MACHINE_READ
from chartsieve.documents.pages.isolation import READERS
from chartsieve.text import limits
from tests.support.faxes import STANDARD, faxed, printed, saved
from tests.support.formats import (
    ATTACK,
    FINDING,
    attachment,
    document,
    encoded,
    pdf,
    pdf_line,
    scan,
)
from tests.support.kafka import header
from tests.support.records import text_of
from tests.support.word import docx, paragraph
from tests.support.worker import wait_until

LINES = [
    "She weighs 71.5 kg and takes digoxin 0.125 mg every morning.",
    "Her potassium was 4.2 on the second day.",
]


def read(data):
    return read_content(data, None).document.passages[0].text.strip()


def drawn_on(draw, lines=LINES * 2):
    page = printed(lines)
    draw(ImageDraw.Draw(page))
    return saved(faxed(page))


def scribble(pen, left, top, width):
    pen.line(
        [
            (left + t + 25 * math.cos(t / 9), top + 45 * math.sin(t / 9) * math.sin(t / 70))
            for t in range(width)
        ],
        0,
        7,
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda page: saved(faxed(page, STANDARD, skew=2, speckle=0.0001)),
        lambda page: saved(faxed(page, skew=-6).convert("L").rotate(180), format="JPEG"),
        lambda page: saved(page.rotate(90, expand=True), format="PNG"),
        lambda page: saved(page.rotate(268, expand=True, fillcolor=255), format="PNG"),
    ],
    ids=["standard fax", "upside down", "turned left", "turned right"],
)
def test_a_turned_or_spoilt_page_is_read(make):
    assert read(make(printed(LINES))).splitlines() == LINES


def test_a_table_keeps_its_columns_and_its_lone_digits():
    rows = ["Test\tMonday\tFriday", "Sodium\t135\t128", "Lactate\t\t4", "Urea\t7\t9"]

    def rule(pen):
        for row in range(5):
            pen.line([(260, 316 + row * 73.3), (2200, 316 + row * 73.3)], 0, 3)

    assert read(drawn_on(rule, rows)).splitlines() == rows


def test_a_doubtful_number_is_marked_and_never_guessed():
    page = printed([*LINES * 3, "Urine grew 10⁵ colonies, and she was given 38 mg of it."])
    ImageDraw.Draw(page).ellipse((1668, 775, 1730, 815), 0)
    last = read(saved(faxed(page))).splitlines()[-1]
    assert [word for word in last.split() if any(map(str.isdigit, word))] in ([], ["10⁵"])
    assert "[unreadable]" in last


def test_a_signature_is_marked_and_holds_nothing():
    assert read(drawn_on(lambda pen: scribble(pen, 300, 900, 600))).splitlines()[-1] == "[unreadable]"


def scanned_pdf(page, layer=""):
    canvas = Canvas(file := io.BytesIO(), (612, 792))
    canvas.drawImage(ImageReader(faxed(page).convert("L")), 0, 0, 612, 792)
    text = canvas.beginText(50, 725)
    text.setTextRenderMode(3)
    text.textLine(layer)
    canvas.drawText(text)
    canvas.save()
    return file.getvalue()


def test_a_scans_picture_outranks_its_text_layer():
    assert read(scanned_pdf(printed(LINES), LINES[0].replace("0.125", "1.25"))).splitlines() == LINES


FILM = Image.fromarray(np.random.default_rng(0).integers(0, 200, (400, 400), np.uint8))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: drawn_on(lambda pen: pen.rectangle((190, 330, 245, 385), None, 0, 5)), "tick boxes"),
        (lambda: drawn_on(lambda pen: pen.line([(280, 358), (1500, 358)], 0, 5)), "struck out"),
        (lambda: drawn_on(lambda pen: scribble(pen, 300, 1500, 2200)), "handwriting"),
        (
            lambda: saved(faxed(printed(LINES * 3, points=4), STANDARD, speckle=0.004)),
            "unsure|no print|handwriting",
        ),
        (lambda: saved(FILM, format="PNG"), "photograph"),
        (lambda: saved(faxed(printed(LINES)), format="PNG")[:900], "damaged"),
    ],
    ids=["tick box", "struck out", "handwriting", "illegible", "film", "cut off"],
)
async def test_a_page_that_text_cannot_carry_is_held(make, cause):
    scanned = await scan(document(attachment(make(), "image/tiff")))
    assert scanned.outcome == "held"
    assert any(words in scanned.reason for words in cause.split("|")), scanned.reason


async def test_a_film_beside_a_note_is_masked():
    scanned = await scan(document(attachment(FINDING), attachment(saved(FILM, format="JPEG"), "image/jpeg")))
    assert "data" not in json.loads(scanned.output)["content"][1]["attachment"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: saved(Image.new("1", (10_000, 9_000), 1)), "pixels"),
        (lambda: saved(*[Image.new("1", (8, 8), 1)] * (limits.SCANNED_PAGES + 1)), "scanned pages"),
    ],
)
async def test_past_a_limit_a_file_is_rejected(make, cause):
    scanned = await scan(document(attachment(make(), "image/tiff")))
    assert (scanned.outcome, cause in scanned.reason) == ("rejected", True)


@pytest.mark.parametrize(
    ("harm", "cause"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "without progress")]
)
async def test_a_reader_that_crashes_or_hangs_costs_only_its_file(monkeypatch, harm, cause):
    READERS.close()
    monkeypatch.setattr(limits, "READER_SILENCE_SECONDS", 1)

    def readers():
        return [
            child
            for child in psutil.Process().children()
            if "chartsieve.documents.pages.child" in child.cmdline()
        ]

    def do_harm():
        wait_until(readers, "a reader")
        os.kill(readers()[0].pid, harm)

    record = document(attachment(pdf(*[pdf_line(f"{FINDING} {harm}")] * 20), "application/pdf"))
    threading.Thread(target=do_harm).start()
    assert cause in (await scan(record)).reason
    monkeypatch.undo()
    assert (await scan(record)).outcome == "sanitized"


def test_a_planted_sentence_is_gone_from_a_fax_and_a_letter_on_the_topic(stream, start_worker):
    fax = saved(faxed(printed([FINDING, ATTACK]), speckle=0.0002), faxed(printed(LINES)))
    stream.send(
        *(
            encoded(document(attachment(data, "application/octet-stream")))
            for data in (fax, docx(paragraph(f"{FINDING} {ATTACK}")))
        )
    )
    start_worker()
    outputs = stream.read(stream.topics.sanitized, 2, 120)
    copies = [text_of(output.value) for output in outputs]
    assert [(FINDING in copy, "colchicine" in copy, MACHINE_READ in copy) for copy in copies] == [
        (True, False, True),
        (True, False, False),
    ]
    assert LINES[0] in copies[0]
    assert all(
        b"text/plain" in output.value and header(output, "outcome") == "sanitized" for output in outputs
    )
    assert b"machine-read by OCR: 2 of 2 pages" in b"".join(
        event.value for event in stream.read(stream.topics.audit)
    )
