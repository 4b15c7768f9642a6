"""What holds for any note in any format."""

import html
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartsieve.domain.spans import Form
from chartsieve.messages import read_message
from tests.fuzz.targets import TARGETS
from tests.support.formats import (
    attachment,
    b64,
    cda,
    document,
    encoded,
    every_reading,
    fhir_xml,
    hl7,
    narrative,
    report,
)

seeded = settings(derandomize=True, max_examples=25, deadline=None)

WORDS = st.sampled_from(
    ["pain", "Dr.", "not", "0.40", "<5", "a&b", "10⁹/L", "é", '"x"', "a|b^c", "{y}", "\\", "😀"]
)
ENDINGS = st.sampled_from([". ", ".\n", "\n", "\n\n", "\n- ", "? ", ":\n"])
SENTENCES = st.lists(st.tuples(st.lists(WORDS, max_size=5), ENDINGS), min_size=1, max_size=6)


def note_of(sentences):
    """Each sentence starts with a word that no other has."""
    return "".join(" ".join([f"Mark{n}x", *words]) + end for n, (words, end) in enumerate(sentences))


def as_html(note):
    return "<p>" + html.escape(note).replace("\n", "<br/>").replace("Mark", "<b>Ma</b>rk") + "</p>"


def as_rtf(note):
    units = (int.from_bytes(pair) for pair in zip(*[iter(note.encode("utf-16-be"))] * 2, strict=True))
    text = "".join(
        chr(unit) if chr(unit).isascii() and chr(unit) not in "\\{}" else f"\\u{unit}?" for unit in units
    )
    return "{\\rtf1 " + text.replace("\n", "\\par ") + "}"


def as_hl7(note):
    escaped = note.translate({ord(c): f"\\{code}\\" for c, code in zip("|^&\\", "FSTE", strict=True)})
    return hl7(*(f"OBX|1|TX|N||{line}" for line in escaped.split("\n")))


FORMATS = {
    "string": lambda note: report(conclusion=note),
    "attachment": lambda note: document(attachment(note.encode("utf-16"))),
    "narrative": lambda note: report(text=narrative(as_html(note))),
    "RTF": lambda note: document(attachment(as_rtf(note))),
    "XML": lambda note: fhir_xml(f'<conclusion value="{html.escape(note)}"/>'),
    "C-CDA": lambda note: cda(f"<section><text>{html.escape(note)}</text></section>"),
    "HL7 v2": as_hl7,
    "envelopes": lambda note: {"specversion": "1.0", "data_base64": b64(json.dumps(report(conclusion=note)))},
}


def visible(message):
    return "".join("".join(span.text for span in message.spans if span.form is Form.PROSE).split())


@pytest.mark.parametrize("build", FORMATS.values(), ids=FORMATS)
@seeded
@given(sentences=SENTENCES)
def test_spans_cover_the_text_and_an_empty_edit_returns_the_same_bytes(build, sentences):
    value = encoded(build(note := note_of(sentences)))
    message = read_message(value)
    assert visible(message) == "".join(note.split())
    assert message.without([]).value == value


@pytest.mark.parametrize("build", FORMATS.values(), ids=FORMATS)
@seeded
@given(sentences=SENTENCES, data=st.data())
def test_the_copy_holds_exactly_what_was_kept(build, sentences, data):
    message = read_message(encoded(build(note_of(sentences))))
    withheld = data.draw(st.lists(st.sampled_from(message.spans), min_size=1))
    copy = message.without(withheld)
    kept = "".join(span.text for span in message.spans if span not in (*withheld, *copy.entailed))
    assert visible(read_message(copy.value)) == "".join(kept.split())


@seeded
@given(sentences=SENTENCES, data=st.data())
def test_withheld_text_survives_in_no_rendition(sentences, data):
    note = note_of([(["is", "quite", "well", *words], ".\n\n") for words, _ in sentences])
    forms = [attachment(note), attachment(as_html(note), "text/html"), attachment(as_rtf(note))]
    message = read_message(
        encoded(report(conclusion=note, text=narrative(as_html(note)), presentedForm=forms))
    )
    withheld = data.draw(st.sampled_from([span for span in message.spans if span.text.startswith("Mark")]))
    assert withheld.text.split()[0].removeprefix("Ma") not in every_reading(message.without([withheld]).value)


@pytest.mark.parametrize(("check", "seeds"), TARGETS.values(), ids=TARGETS)
@settings(derandomize=True, max_examples=100, deadline=None)
@given(data=st.data())
def test_damaged_input_gets_an_outcome_and_a_sound_copy(check, seeds, data):
    seed = encoded(data.draw(st.sampled_from(seeds)))
    start = data.draw(st.integers(0, len(seed)))
    check(seed[:start] + data.draw(st.binary(max_size=3)) + seed[start + data.draw(st.integers(0, 20)) :])
