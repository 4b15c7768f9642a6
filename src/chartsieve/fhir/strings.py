"""Decides how one string is read. Its type only chooses the question: no type excuses prose."""

import re
from dataclasses import dataclass

from chartsieve.documents.document import Document
from chartsieve.documents.markdown import read_markdown
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.spans import Form
from chartsieve.fhir.types import UNKNOWN, Slot
from chartsieve.text.base64_text import from_base64, to_base64
from chartsieve.text.inert import count_words, is_inert, with_base64_decoded
from chartsieve.text.passage import MARKER, Edit, Passage


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Types whose strings name, measure or dose something.
_CODED_TYPES = _names(
    "Coding CodeableConcept Reference Identifier HumanName Address ContactPoint ContactDetail Quantity Age "
    "Count Distance Duration SampledData Dosage Attachment Expression ObservationReferenceRange "
    "QuestionnaireItem QuestionnaireResponseItem BundleLink BundleEntryRequest BundleEntryResponse"
)
_CODED_ELEMENTS = _names("id name title subtitle alias label display version publisher manufacturer unit")
# Where even two words are somebody's statement. Elsewhere so few are taken for a value.
_NOTE_ELEMENTS = _names(
    "text conclusion description comment summary rationale mitigation basis detail valueString contentString"
)
_GENERIC_TYPES = _names("Extension ParametersParameter")
_LONGEST_VALUE = 3
# One-word values that need no model, but that a decider would miss.
_TELLING = _names("text display gender birthDate")

_URL_TYPES = _names("uri url canonical")
_JOINED = re.compile(r"[A-Za-z]+(?:[-_.,;+][A-Za-z]+)+[.!]?")
_LONGEST_DIGEST = 64
_BASE64_MARKER = to_base64(MARKER.encode())
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]{8}")


@dataclass(frozen=True, slots=True)
class ElementKind:
    """An element: its name and slot, and the types of the object that holds it."""

    name: str
    slot: Slot
    owner: tuple[str, ...]


def read_string(value: str, kind: ElementKind) -> Document | None:
    """None when the string can carry no message."""
    types = kind.slot.types
    if "base64Binary" in types:
        return _read_binary(value, signed="Signature" in kind.owner)
    is_text = not kind.slot.is_primitive or "string" in types or "markdown" in types
    if is_text and _is_prose(value, kind):
        return read_markdown(value) if "markdown" in types else Document(value, [Passage(value)])
    if is_inert(value):
        if is_text and _is_joined_phrase(value, kind):
            return Document(value, [Passage(value, Form.CODED, whole=True)])
        return Document(value, [Passage(value, Form.CODED)]) if kind.name in _TELLING else None
    if is_text and kind.name != "reference":
        return Document(value, [Passage(value, Form.CODED)])
    marker = "removed" if _URL_TYPES.isdisjoint(types) else "urn:chartsieve:removed"
    return Document(value, [Passage(value, Form.CODED, marker=marker, whole=True)])


def _is_prose(value: str, kind: ElementKind) -> bool:
    if kind.name in _CODED_ELEMENTS or not _CODED_TYPES.isdisjoint(kind.owner):
        return False
    if kind.name in _NOTE_ELEMENTS and _GENERIC_TYPES.isdisjoint(kind.owner):
        return True
    return len(value.split(maxsplit=_LONGEST_VALUE)) > _LONGEST_VALUE or bool(_UNSPACED_SCRIPT.search(value))


def _is_joined_phrase(value: str, kind: ElementKind) -> bool:
    """In a code, a few words joined by hyphens are usual. Where people write, they are worth asking about."""
    written = kind.slot is UNKNOWN or kind.name in _NOTE_ELEMENTS or kind.name in ("display", "title")
    return written and _JOINED.fullmatch(value) is not None and count_words(value) >= _LONGEST_VALUE


def _read_binary(value: str, *, signed: bool) -> Document | None:
    """Bytes outside an attachment: a digest, a signature, a query, or something smuggled."""
    compact = "".join(value.split())
    try:
        size = len(from_base64(value))
    except Unreadable:
        size = None
    if size is None or with_base64_decoded(compact) != compact:
        text = Passage(value, Form.CODED, marker=_BASE64_MARKER, whole=True)
        return None if is_inert(value) else Document(value, [text])
    if signed or size <= _LONGEST_DIGEST:
        return None
    document = Document(value)
    document.mask("binary data outside an attachment", Edit(0, len(value), _BASE64_MARKER))
    return document
