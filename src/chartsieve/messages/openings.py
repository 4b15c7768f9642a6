"""Tells JSON and XML, even when they are broken, from prose that merely begins with a bracket."""

import re

from chartsieve.fhir.types import is_known_resource
from chartsieve.messages.unstructured import CDA_ROOTS

_JSON = re.compile(
    r"""
    [\s\[]*+\{\s*+(?:\\*["'\u201c\u2018]|\w+\s*:|/[/*]|\}|\Z)  # An object, however its first key is quoted.
    | \s*+\[\s*+"[^"\n]*"\s*(?:,|\]\s*\Z)                     # A list of strings.
    | \s*+\[[\s\[\]]*+\Z                                      # A list that is empty or was cut off.
    | .{0,200}?\bresourceType\\*["']\s*:                      # FHIR with a lost start, or text before it.
    """,
    re.VERBOSE | re.DOTALL,
)
_XML_START = re.compile(
    r"\s*+(?:<!--.*?-->\s*)*+<(?:(?P<declaration>\?xml)|(?:[\w.-]+:)?(?P<name>\w+)(?P<attributes>\s[^<>]*)?"
    r"(?P<then_markup>/>|>\s*<)?)",
    re.DOTALL,
)


def opens_a_structure(start: bytes) -> bool:
    """If so, it must be parsed or rejected. Read as prose, its base64 and escapes would pass unread."""
    text = start.decode(errors="ignore")
    return bool(_JSON.match(text)) or _opens_xml(text)


def _opens_xml(text: str) -> bool:
    """Tags of no known format, such as <b> or a template's <Patient>, are part of the prose."""
    if not (tag := _XML_START.match(text)):
        return False
    if tag["declaration"] or "xmlns" in (tag["attributes"] or ""):
        return True
    return bool(tag["then_markup"]) and (tag["name"] in CDA_ROOTS or is_known_resource(tag["name"]))
