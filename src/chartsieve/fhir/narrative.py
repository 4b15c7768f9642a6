"""Narratives: XHTML that often only repeats its resource, and that must stay well-formed."""

import html
import re
from collections.abc import Iterable

from chartsieve.documents.html import read_html
from chartsieve.documents.markup import check_well_formed
from chartsieve.domain.errors import Malformed
from chartsieve.text.passage import MARKER
from chartsieve.text.spans import words_of

XHTML = "http://www.w3.org/1999/xhtml"

# What HL7's and HAPI's narrative generators add to a resource's own words.
_GENERATORS_WORDS = words_of(
    "Generated Narrative with Details code codes given as SNOMED CT LOINC RxNorm UCUM resource profile "
    "version updated last AM PM ongoing true false use id Summary "
    "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
)
_NAMED_ENTITY = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)[A-Za-z][A-Za-z0-9]{1,31};")


def restatable(structured: Iterable[str]) -> frozenset[str]:
    """The words of which a narrative can be made without saying anything new."""
    return frozenset(words_of(" ".join(structured)) | _GENERATORS_WORDS)


def repaired(div: str) -> str:
    """An edited narrative as FHIR wants it: well-formed, not blank, and without HTML's named entities."""
    div = _NAMED_ENTITY.sub(lambda match: "".join(f"&#{ord(c)};" for c in html.unescape(match[0])), div)
    shown = read_html(div).passages[0].text.strip()
    if shown and _is_well_formed(div):
        return div
    paragraphs = (line.strip() for line in (shown or MARKER).splitlines())
    body = "".join(f"<p>{html.escape(paragraph, quote=False)}</p>" for paragraph in paragraphs if paragraph)
    return f'<div xmlns="{XHTML}">{body}</div>'


def _is_well_formed(div: str) -> bool:
    try:
        check_well_formed(div)
    except Malformed:
        return False
    return True
