"""Tells JSON and XML, even when they are broken, from prose that merely begins with a bracket."""

import re

from chartsieve.fhir.types import is_known_resource
from chartsieve.messages.unstructured import CDA_ROOTS

_NEVER_PROSE = re.compile(
    r"""
    \s*+(?:\{\s*+"|<\?xml|<\w+\s+xmlns)
    | \0                                    # A Schema Registry frame.
    | .{0,200}?\bresourceType\\*["']\s*:    # FHIR with a lost start, or text before it.
    | [\s\[]*+\{\s*+resourceType\s*:
    """,
    re.VERBOSE | re.DOTALL,
)
_LOOSE_JSON = re.compile(
    r"""
    [\s\[]*+\{\s*+(?:\\*["'\u201c\u2018]|/[/*]|\}|\Z)  # An object, however its first key is quoted.
    | [\s\[]*+\{\s*+\w+\s*:\s*["'{\[]                  # A bare key. A template's {ROS:304} has a bare value.
    | \s*+\[\s*+"[^"\n]*"\s*(?:,|\]\s*\Z)              # A list of strings.
    | \s*+\[[\s\[\]]*+\Z                               # A list that is empty or was cut off.
    """,
    re.VERBOSE,
)
# In JSON, only a comma or another closing bracket can follow a closing bracket.
_PHRASE_THEN_PROSE = re.compile(r"\s*+[\[{]++[^\[\]{}]*+[\]}]++\s*+[^,\]}]")
_FIRST_TAG = re.compile(
    r"""
    \s*+(?:(?:<!--.*?-->|<[?!][^<>]*>)\s*)*+
    <(?:[\w.-]+:)?(?P<name>\w+)(?P<attributes>\s[^<>]*)?
    (?P<child>>(?:[ \t]*[\r\n]\s*)?<[a-z!])?
    """,
    re.VERBOSE | re.DOTALL,
)
_HL7_NAMESPACE = re.compile(r"""\bxmlns[\w:]*\s*=\s*["'](?:http://hl7\.org/|urn:hl7-org:)""")


def opens_a_structure(start: bytes) -> bool:
    """If so, it must be parsed or rejected. Read as prose, its base64 and escapes would pass unread."""
    text = start.decode(errors="ignore")
    return bool(_NEVER_PROSE.match(text)) or _opens_json(text) or _opens_xml(text)


def _opens_json(text: str) -> bool:
    return bool(_LOOSE_JSON.match(text)) and not _PHRASE_THEN_PROSE.match(text)


def _opens_xml(text: str) -> bool:
    """Tags of no known format, such as <b> or a template's <Patient> <DOB>, are part of the prose."""
    if not (tag := _FIRST_TAG.match(text)):
        return False
    if _HL7_NAMESPACE.search(tag["attributes"] or ""):
        return True
    name = tag["name"]
    is_closed = text.rstrip().endswith((f"</{name}>", f":{name}>"))
    if name == "ClinicalDocument" or is_known_resource(name):
        return is_closed or bool(tag["child"])
    # A C-CDA's parts have everyday names, such as section, so only a whole one counts.
    return name in CDA_ROOTS and is_closed
