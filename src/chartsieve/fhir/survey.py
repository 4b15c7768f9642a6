"""Walks every key and value of a resource, known to FHIR or not, and notes where text lies."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from chartsieve.documents.document import Document
from chartsieve.documents.html import read_html
from chartsieve.documents.json_source import Location, Number
from chartsieve.domain.errors import Malformed
from chartsieve.domain.patients import PatientId
from chartsieve.domain.spans import Form
from chartsieve.fhir.directory import Directory, Resource, is_type_name
from chartsieve.fhir.narrative import repaired, restatable
from chartsieve.fhir.strings import ElementKind, read_string
from chartsieve.fhir.subjects import Subjects
from chartsieve.fhir.types import (
    RESOURCE,
    UNKNOWN,
    Json,
    Slot,
    is_known_resource,
    resource_types,
    slot_of,
    string,
)
from chartsieve.text.inert import is_identifier, is_inert, reads_as_sentence
from chartsieve.text.passage import MARKER, Cuts, Passage


@dataclass(frozen=True, slots=True)
class Address:
    """Where a value lies in the message. `path` enters audit events, so it repeats only harmless keys."""

    location: Location
    path: str
    resource: Resource
    patient: PatientId | None

    def below(self, step: str | int, name: str | None = None) -> "Address":
        return Address((*self.location, step), f"{self.path}/{name or step}", self.resource, self.patient)


@dataclass(frozen=True, slots=True)
class TextField:
    address: Address
    document: Document
    is_narrative: bool = False
    # Set when the text is spread over keys or items: withholding it makes this patch instead.
    removal: dict[Location, Any] | None = None

    def patch(self, cuts: Cuts) -> dict[Location, Any]:
        text = self.document.write(cuts)
        if text == self.document.source:
            return {}
        if self.removal:
            return self.removal
        if self.is_narrative:
            return {self.address.location: repaired(text)}
        return {self.address.location: text if text.strip() else MARKER}


class FoundAttachment(NamedTuple):
    address: Address
    element: Json


@dataclass
class Survey:
    directory: Directory
    # An envelope's payload is skipped, because it is read as a message of its own.
    skipping: Location | None = None
    fields: list[TextField] = field(default_factory=list)
    attachments: list[FoundAttachment] = field(default_factory=list)
    resources: list[Address] = field(default_factory=list)
    # The keys and coded values are kept in the order met, since a narrative may only restate them.
    _structured: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._subjects = Subjects(self.directory)

    @classmethod
    def of(cls, directory: Directory, skipping: Location | None = None) -> "Survey":
        survey = cls(directory, skipping)
        survey._visit(
            directory.root.data, ElementKind("", RESOURCE, ()), Address((), "", directory.root, None)
        )
        return survey

    def passages(self) -> Iterator[Passage]:
        return (passage for found in self.fields for passage in found.document.passages)

    def _visit(self, value: Any, kind: ElementKind, address: Address) -> None:
        if address.location == self.skipping:
            return
        if isinstance(value, str):
            self._string(value, kind, address)
        elif isinstance(value, list):
            self._list(value, kind, address)
        elif isinstance(value, Number):
            self._structured.append(value.spelling)
        elif not isinstance(value, dict):
            return
        elif _is_resource(value, kind.slot):
            self._resource(value, address)
        else:
            self._object(value, _types_of(value, kind), address)

    def _resource(self, data: Json, address: Address) -> None:
        resource = self.directory.at.get(address.location) or Resource(data, address.location)
        if not is_type_name(resource.type):
            raise Malformed(f"the resourceType at {address.path} is not the name of a type")
        address = Address(address.location, address.path, resource, self._subjects.patient_of(resource))
        self.resources.append(address)
        first_field, first_word = len(self.fields), len(self._structured)
        like_binary = not is_known_resource(resource.type) and {"contentType", "data"} <= data.keys()
        self._object(data, resource_types("Binary" if like_binary else resource.type), address)
        own = (found for found in self.fields[first_field:] if found.address.resource is resource)
        if narratives := [found.document.passages[0] for found in own if found.is_narrative]:
            words = restatable(self._structured[first_word:])
            for narrative in narratives:
                narrative.restates = words

    def _object(self, data: Json, types: tuple[str, ...], address: Address) -> None:
        payload = payload_keys(types)
        if payload:
            self.attachments.append(FoundAttachment(address, data))
        self._structured += data
        strangers = []
        for index, (key, value) in enumerate(data.items()):
            slot = slot_of(types, key)
            if slot is not UNKNOWN or key == "resourceType":
                below = address.below(key)
            elif is_identifier(key):
                strangers.append(key)
                below = address.below(key)
            else:
                below = address.below(key, f"~{index}")
                self._scattered(key, address.below(key, f"~{index}~key"), {below.location: None})
            if not (key in payload and isinstance(value, str)):
                self._visit(value, ElementKind(key, slot, types), below)
        if reads_as_sentence(words := " ".join(strangers)):
            self._scattered(
                words, address.below("~keys"), {(*address.location, key): None for key in strangers}
            )

    def _list(self, items: list[Any], kind: ElementKind, address: Address) -> None:
        for index, item in enumerate(items):
            self._visit(item, kind, address.below(index))
        words = [item for item in items if isinstance(item, str) and is_inert(item)]
        if len(words) > 1 and reads_as_sentence(" ".join(words)):
            self._scattered(" ".join(words), address, {address.location: ["removed"]})

    def _scattered(self, text: str, address: Address, removal: dict[Location, Any]) -> None:
        if not is_inert(text):
            self._add(
                TextField(address, Document(text, [Passage(text, Form.CODED, whole=True)]), removal=removal)
            )

    def _string(self, value: str, kind: ElementKind, address: Address) -> None:
        if "xhtml" in kind.slot.types or kind.name == "div":
            self._add(TextField(address, read_html(value), is_narrative=True))
            return
        document = read_string(value, kind)
        if document is None or not document.has_prose():
            self._structured.append(value)
        if document:
            self._add(TextField(address, document))

    def _add(self, found: TextField) -> None:
        address = found.address
        found.document.move_to(address.path, address.patient)
        element = address.location[len(address.resource.location) :][:1]
        for passage in found.document.passages:
            passage.caption = ".".join([address.resource.type, *map(str, element)])
        self.fields.append(found)


def payload_keys(types: tuple[str, ...]) -> tuple[str, ...]:
    """The elements that hold an attachment's base64. STU3 calls a Binary's `content`."""
    if "Binary" in types:
        return ("data", "content")
    return ("data",) if "Attachment" in types else ()


def _is_resource(data: Json, slot: Slot) -> bool:
    if slot is UNKNOWN:  # A vendor's field may use the key resourceType for something else.
        return is_type_name(string(data, "resourceType"))
    return "resourceType" in data and "Resource" in slot.types


def _types_of(data: Json, kind: ElementKind) -> tuple[str, ...]:
    looks_attached = "contentType" in data or kind.name.lower().endswith("attachment")
    if (
        (kind.slot is UNKNOWN or "Resource" in kind.slot.types)
        and looks_attached
        and ("data" in data or "url" in data)
    ):
        return ("Attachment",)
    return kind.slot.types or ("Element",)
