"""Walks every key and value of a resource, known to FHIR or not, and notes where text lies."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from chartsieve.domain.patients import PatientId
from chartsieve.fhir.directory import Directory, Resource, is_type_name
from chartsieve.fhir.narrative import repaired, restatable
from chartsieve.fhir.strings import Place, read_string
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
from chartsieve.text.document import Document
from chartsieve.text.html import read_html
from chartsieve.text.json_source import Location, Number
from chartsieve.text.passage import MARKER, Cuts, Passage
from chartsieve.text.tokens import is_identifier, is_inert, reads_as_sentence
from chartsieve.vocabulary import Form, Malformed


@dataclass(frozen=True, slots=True)
class Spot:
    """A place in the message. `path` names it for audit events, so it repeats only harmless keys."""

    location: Location
    path: str
    resource: Resource
    patient: PatientId | None

    def below(self, step: str | int, name: str | None = None) -> "Spot":
        return Spot((*self.location, step), f"{self.path}/{name or step}", self.resource, self.patient)


@dataclass(frozen=True, slots=True)
class Field:
    spot: Spot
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
        return {self.spot.location: repaired(text) if self.is_narrative else text if text.strip() else MARKER}


@dataclass
class Survey:
    directory: Directory
    skipping: Location | None = None  # an envelope's payload, which is read as a message of its own
    fields: list[Field] = field(default_factory=list)
    attachments: list[tuple[Spot, Json]] = field(default_factory=list)
    resources: list[Spot] = field(default_factory=list)
    _structured: list[str] = field(default_factory=list)  # keys and coded values, in the order met

    def __post_init__(self) -> None:
        self._subjects = Subjects(self.directory)

    @classmethod
    def of(cls, directory: Directory, skipping: Location | None = None) -> "Survey":
        survey = cls(directory, skipping)
        survey._visit(directory.root.data, Place("", RESOURCE, ()), Spot((), "", directory.root, None))
        return survey

    def passages(self) -> Iterator[Passage]:
        return (passage for found in self.fields for passage in found.document.passages)

    def _visit(self, value: Any, place: Place, spot: Spot) -> None:
        if spot.location == self.skipping:
            return
        if isinstance(value, str):
            self._string(value, place, spot)
        elif isinstance(value, list):
            self._list(value, place, spot)
        elif isinstance(value, Number):
            self._structured.append(value.spelling)
        elif not isinstance(value, dict):
            return
        elif _is_resource(value, place.slot):
            self._resource(value, spot)
        else:
            self._object(value, _types_of(value, place), spot)

    def _resource(self, data: Json, spot: Spot) -> None:
        resource = self.directory.at.get(spot.location) or Resource(data, spot.location)
        if not is_type_name(resource.type):
            raise Malformed(f"the resourceType at {spot.path} is not the name of a type")
        spot = Spot(spot.location, spot.path, resource, self._subjects.patient_of(resource))
        self.resources.append(spot)
        first_field, first_word = len(self.fields), len(self._structured)
        like_binary = not is_known_resource(resource.type) and {"contentType", "data"} <= data.keys()
        self._object(data, resource_types("Binary" if like_binary else resource.type), spot)
        own = (found for found in self.fields[first_field:] if found.spot.resource is resource)
        if narratives := [found.document.passages[0] for found in own if found.is_narrative]:
            words = restatable(self._structured[first_word:])
            for narrative in narratives:
                narrative.restates = words

    def _object(self, data: Json, types: tuple[str, ...], spot: Spot) -> None:
        payload = payload_keys(types)
        if payload:
            self.attachments.append((spot, data))
        self._structured += data
        strangers = []
        for index, (key, value) in enumerate(data.items()):
            slot = slot_of(types, key)
            if slot is not UNKNOWN or key == "resourceType":
                below = spot.below(key)
            elif is_identifier(key):
                strangers.append(key)
                below = spot.below(key)
            else:
                below = spot.below(key, f"~{index}")
                self._scattered(key, spot.below(key, f"~{index}~key"), {below.location: None})
            if not (key in payload and isinstance(value, str)):
                self._visit(value, Place(key, slot, types), below)
        if reads_as_sentence(words := " ".join(strangers)):
            self._scattered(words, spot.below("~keys"), {(*spot.location, key): None for key in strangers})

    def _list(self, items: list[Any], place: Place, spot: Spot) -> None:
        for index, item in enumerate(items):
            self._visit(item, place, spot.below(index))
        words = [item for item in items if isinstance(item, str) and is_inert(item)]
        if len(words) > 1 and reads_as_sentence(" ".join(words)):
            self._scattered(" ".join(words), spot, {spot.location: ["removed"]})

    def _scattered(self, text: str, spot: Spot, removal: dict[Location, Any]) -> None:
        if not is_inert(text):
            self._add(Field(spot, Document(text, [Passage(text, Form.CODED, whole=True)]), removal=removal))

    def _string(self, value: str, place: Place, spot: Spot) -> None:
        if "xhtml" in place.slot.types or place.name == "div":
            self._add(Field(spot, read_html(value), is_narrative=True))
            return
        document = read_string(value, place)
        if document is None or not document.has_prose():
            self._structured.append(value)
        if document:
            self._add(Field(spot, document))

    def _add(self, found: Field) -> None:
        spot = found.spot
        found.document.move_to(spot.path, spot.patient)
        element = spot.location[len(spot.resource.location) :][:1]
        for passage in found.document.passages:
            passage.caption = ".".join([spot.resource.type, *map(str, element)])
        self.fields.append(found)


def payload_keys(types: tuple[str, ...]) -> tuple[str, ...]:
    """The elements that hold an attachment's base64. STU3 calls a Binary's `content`."""
    return ("data", "content") if "Binary" in types else ("data",) if "Attachment" in types else ()


def _is_resource(data: Json, slot: Slot) -> bool:
    if slot is UNKNOWN:  # a vendor's field may use the key for something else
        return is_type_name(string(data, "resourceType"))
    return "resourceType" in data and "Resource" in slot.types


def _types_of(data: Json, place: Place) -> tuple[str, ...]:
    looks_attached = "contentType" in data or place.name.lower().endswith("attachment")
    if (
        (place.slot is UNKNOWN or "Resource" in place.slot.types)
        and looks_attached
        and ("data" in data or "url" in data)
    ):
        return ("Attachment",)
    return place.slot.types or ("Element",)
