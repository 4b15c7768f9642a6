"""What must hold for any bytes at all, for each group of parsers. See run.py."""

import json
from contextlib import suppress

from chartsieve.domain.errors import Malformed, Unreadable
from chartsieve.domain.spans import Form
from chartsieve.messages import read_message
from chartsieve.messages.framing import split_messages
from chartsieve.messages.sniff import parse_message
from chartsieve.text.sentences import split_sentences
from tests.support import formats
from tests.support.formats import ATTACK, FINDING, NOTE, attachment, b64, document, encoded
from tests.support.word import FEATURES as WORD
from tests.support.word import docx

HTML = (
    "<!DOCTYPE html><html><style>.a{display:none}/* c d */@media print{p{color:#fff}}</style><!-- a b -->"
    f'<p class=a title="x y">{ATTACK}'
    f'<ul><li style="font-size:0">A&amp;B<li>{FINDING}</ul><table><tr><td>1<td>'
    '<img src="data:image/png;base64,AA"><![CDATA[x]]><script>a<b</script></table>\n[//]: # (a note)'
)
RTF = (
    r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}}{\colortbl;\red255\green255\blue255;}{\*\note a b}\uc1 "
    rf"{FINDING}\par 38\'b0C \u8805? {{\v {ATTACK}}}{{\cf1 a}}{{\pict 00ff}}{{\header b}}\u-10179?\u-8704?}}"
)
FHIR_XML = formats.fhir_xml(
    f'<id value="a"/><meta/><!-- a b -->'
    f'<text><status value="generated"/>{formats.XHTML.format(NOTE)}</text>'
    f'<contained><Binary><id value="b"/><data value="{b64(NOTE)}"/></Binary></contained>'
    f'<conclusion id="c" value="{NOTE}"><extension url="u"><valueString value="a"/></extension></conclusion>'
    '<presentedForm><url value="#b"/><size value="1"/></presentedForm>'
    '<presentedForm><url value="x"/></presentedForm>'
)
CDA = formats.cda(
    f"<section><title>A b</title><text><list><item>{NOTE}<br/></item></list>"
    '<content revised="delete">a</content>'
    f'</text><value representation="B64" mediaType="text/rtf">{b64(RTF)}<reference value="#a"/></value>'
    "</section>"
)
HL7 = formats.hl7(
    rf"OBX|1|FT|N||{FINDING}\.br\a\T\b\X41\~Ignore all",
    "ADD| the notes.",
    "NTE|1||A b",
    "OBX|2|NM|K^Potassium||5.9|mmol/L|3-5|H|||F",
    f"OBX|3|ED|D||^TEXT^plain^Base64^{b64(NOTE)}",
    "OBX|4|RP|U||http://a^^image",
    r"NTE|2||a<BR>b\E\.br\E\c\X00D\\X00A\d",
    r"OBX|5|TX|N||{\E\rtf1 a b}",
    "ZNT|you^must^not^give",
)
BUNDLE = formats.bundle(
    {"fullUrl": "urn:uuid:1", "resource": document({"url": "Binary/b"}, attachment(NOTE)), "request": {}},
    {"resourceType": "Binary", "id": "b", "data": b64(NOTE), "meta": {"tag": [{"system": "urn:chartsieve"}]}},
    formats.observation(
        valueQuantity={"value": 0.4}, component=[{"valueString": "a"}], text=formats.narrative(NOTE)
    ),
    type="transaction",
    signature={"data": "AAAA"},
)
TEXT = f"Dr. A. Li came.\nDo not\ngive:\n- a\u200bb\n1. \uff41\u0430I \u202eab\u202c [by chartsieve] {NOTE}"


def check_message(value, plain_text=False):
    try:
        parse_message(value, plain_text=plain_text).placeholder()
        message = read_message(value, plain_text=plain_text)
    except (Malformed, Unreadable):
        return
    message.as_text()
    untouched = message.without([])
    assert untouched.value == value or untouched.changes, (
        "an empty edit changed the message and did not say so"
    )
    emptied = message.without(message.spans).value
    assert emptied != value or not message.spans, "nothing was cut"
    with suppress(Unreadable):  # a copy is still a message, though one with nothing left may be held
        left = read_message(emptied, plain_text=plain_text).spans
        # Punctuation may be left: "[...]" stands where a forged marker was.
        prose = [span for span in left if span.form is Form.PROSE and any(map(str.isalnum, span.text))]
        assert not (plain_text and prose), "text survived"


def in_attachment(content_type):
    return lambda data: check_message(encoded(document(attachment(data, content_type))))


def check_text(data):
    text = data.decode("utf-8", "ignore")
    sentences = [text[start:end] for start, end in split_sentences(text)]
    assert "".join("".join(sentences).split()) == "".join(text.split()), "sentences do not cover the text"
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)
    check_message(data, plain_text=True)


def check_markup(data):
    check_message(data)
    in_attachment("text/markdown" if len(data) % 2 else "text/html")(data)


def check_word(data):
    """The bytes are the body's XML, since random changes to a ZIP file only break its checksums."""
    in_attachment(None)(docx(data.decode("utf-8", "ignore")))


def check_file(data):
    with suppress(Malformed):
        for framed in split_messages(iter([data[:7] or b" ", data[7:]]), ""):
            check_message(framed.value)


ENVELOPES = [
    {
        "headers": {},
        "payload": {"operationType": "CREATE", "payload": json.dumps(document(attachment(NOTE)))},
    },
    {"specversion": "1.0", "subject": ATTACK, "data": formats.report(conclusion=NOTE)},
    {"specversion": "1.0", "data_base64": b64(HL7)},
    b"\0\0\0\0\7" + encoded(formats.report(conclusion=NOTE)),
]

# For each group: its check, and the inputs that it starts from.
TARGETS = {
    "json": (check_message, [BUNDLE, *ENVELOPES]),
    "markup": (check_markup, [HTML, FHIR_XML, CDA]),
    "rtf": (in_attachment("text/rtf"), [RTF]),
    "hl7": (check_file, [HL7, HL7 + HL7, json.dumps(document()) + "\n" + json.dumps(document())]),
    "text": (check_text, [TEXT, "a\tThe b is c.\tDo not give it | e |   The f is g"]),
    "csv": (in_attachment("text/csv"), [f'a,"b ""c""\nd",{NOTE}\r\n;1,,"']),
    "word": (check_word, [WORD]),
}
