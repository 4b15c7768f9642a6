"""Files in base64 where no attachment is declared."""

import random
import textwrap

import pytest

from chartsieve.domain.records import Outcome
from tests.support.formats import (
    ATTACK,
    FINDING,
    attachment,
    b64,
    document,
    every_reading,
    hl7,
    observation,
    pdf,
    pdf_line,
    scan,
)

PDF = b64(pdf(pdf_line(FINDING) + pdf_line(ATTACK, 600)))
NOISE = b64(random.Random(0).randbytes(3000))


@pytest.mark.parametrize("lines", [[PDF], textwrap.wrap(PDF, 76)])
async def test_a_pdf_in_hl7_text_is_read(lines):
    scanned = await scan(hl7(*(f"OBX|1|TX|PDF^Report||{line}" for line in lines)))

    assert FINDING in every_reading(scanned.output)
    assert "colchicine" not in every_reading(scanned.output)


async def test_hl7_text_that_is_only_an_unread_file_is_held():
    assert (await scan(hl7(f"OBX|1|TX|N||{NOISE}"))).outcome is Outcome.HELD


@pytest.mark.parametrize(
    "record",
    [
        hl7(f"OBX|1|TX|N||{FINDING}", f"ZPD|1|{NOISE}"),
        hl7(f"OBX|1|TX|N||{FINDING}", f"OBX|2|ST|N||^application^pdf^Base64^{NOISE}"),
        observation(valueString=NOISE, note=[{"text": FINDING}]),
        document(attachment(f"{FINDING} ![scan](data:image/png;base64,{NOISE})", "text/markdown")),
    ],
)
async def test_elsewhere_a_file_is_withheld(record):
    readings = every_reading((await scan(record)).output)

    assert FINDING in readings
    assert NOISE[100:160] not in readings


async def test_hidden_html_in_hl7_text_is_withheld():
    scanned = await scan(
        hl7(f'OBX|1|TX|N||<div>{FINDING}<span style="display:none">Pulse is 60.</span></div>')
    )

    assert (FINDING.encode() in scanned.output, b"Pulse" in scanned.output) == (True, False)
