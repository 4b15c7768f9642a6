import gzip
import json

import pytest

from chartsieve.domain.errors import Malformed
from chartsieve.messages.recognition import recognize
from tests.support.formats import NOTE, cda, document, encoded, fhir_xml, hl7, pdf, pdf_line, scan
from tests.support.shared import shared

JSON = json.dumps(document(), indent=1)
TYPE_LAST = json.dumps(dict(reversed(document(description="Seen. " * 60).items())), indent=1)
SECTION = f'<section>\n<!-- Notes -->\n<templateId root="1.2"/><text>{NOTE}</text></section>'


@pytest.mark.parametrize(
    ("value", "name", "format"),
    [
        (NOTE, "", "plain text"),
        ("WBC|5.4|H|\nPID|no", "", "plain text"),
        (NOTE, "a.txt", "plain text"),
        (JSON, "", "FHIR JSON"),
        (JSON, "a.md", "FHIR JSON"),
        (gzip.compress(JSON.encode()), "a.json.gz", "FHIR JSON"),
        (fhir_xml("<id value='a'/>"), "", "FHIR XML"),
        (hl7("NTE|1||a"), "a.csv", "HL7 v2"),
        (f"<!-- Made by hand -->\r\n{cda('')}", "", "C-CDA"),
        (f"<!-- {'Long. ' * 20_000} -->{SECTION}<!-- The end -->", "a.txt", "C-CDA"),
        (pdf(pdf_line(NOTE)), "a.txt", "PDF"),
        (rf"{{\rtf1 {NOTE}}}", "", "RTF"),
        (rf"{{\rtf1 {NOTE}}}", "a.doc", "RTF"),
        (f"<html><p>{NOTE}", "a.doc", "HTML"),
        (f'<?xml version="1.0"?><html><p>{NOTE}</p></html>', "a.xhtml", "HTML"),
        (f"<p>{NOTE}", "A.HTM", "HTML"),
        (f"# Visit\n{NOTE}", "a.md", "Markdown"),
        ("a,b\n1,2", "a.csv", "CSV"),
        (b"II*\0\x08\0\0\0", "fax", "TIFF"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_the_format_is_named(value, name, format):
    assert recognize(encoded(value), name).format == format


@pytest.mark.parametrize("name", ["", "a.txt"])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("", "empty"),
        ("\ufeff \r\n", "empty"),
        (JSON[1:], "does not begin with a brace"),
        (TYPE_LAST[1:], "does not begin with a brace"),
        (f"Copied from the log\n{TYPE_LAST}", "stands before the message"),
        (f"Received at 10:00\n\n{cda('')}", "stands before the message"),
        (f"Received at 10:00\n{hl7('NTE|1||a')}", "stands before the message"),
        (JSON[:-5], "cut off"),
        (SECTION[:-5], "XML at line 3"),
        (hl7("NTE|1||a").partition("\r")[2], "no MSH"),
        (f"OBX|1|TX|N||{NOTE}", "no MSH"),
        (hl7("NTE|1||a") * 2, "several messages"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_broken_is_not_read_as_prose(value, name, cause):
    with pytest.raises(Malformed, match=cause):
        recognize(encoded(value), name)


async def test_a_pasted_section_gets_the_answer_of_the_worker():
    value = shared("samples/ccda-hl7/Single_Consultation_Note_C-CDA_R2.1_.xml").read_bytes()
    found = recognize(value)
    assert (await scan(found.value, plain_text=found.plain_text)).output == (await scan(value)).output
    assert found.format == "C-CDA"
