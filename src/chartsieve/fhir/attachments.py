"""Reads each attachment from its data, a Binary in the message or a fetched copy, and writes it back."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from chartsieve.documents.content import PLAIN_TEXT, read_content
from chartsieve.documents.document import Content
from chartsieve.documents.json_source import Location
from chartsieve.domain.errors import Malformed, Unreadable
from chartsieve.fhir.marks import MASKED, appended
from chartsieve.fhir.survey import Address, Survey
from chartsieve.fhir.types import Json, string
from chartsieve.text.base64_text import from_base64, to_base64
from chartsieve.text.passage import Cuts

# By URL: the bytes and their media type as the server gave it, or why they could not be had.
Fetched = Mapping[str, tuple[bytes, str | None] | Unreadable]
INLINED = "inlined fetched content"


@dataclass(eq=False)
class Attachment:
    address: Address
    element: Json = field(repr=False)
    # For a Binary, these are the attachments that point to it.
    referrers: list["Attachment"] = field(default_factory=list)
    content: Content | None = None
    unread: str | None = None  # This says why the content could not be read.
    fetched: tuple[bytes, str | None] | None = field(default=None, repr=False)

    @property
    def is_binary(self) -> bool:
        return self.element is self.address.resource.data

    @property
    def key(self) -> str:
        return "content" if self.is_binary and "content" in self.element else "data"

    @property
    def link(self) -> str:
        """The URL, when that is all there is."""
        return "" if self.is_binary or self.element.get("data") else string(self.element, "url")

    def read(self, fetched: Fetched) -> None:
        if not isinstance(self.element.get(self.key) or "", str) or (
            self.key != "data" and "data" in self.element
        ):
            raise Malformed(f"the data of the attachment at {self.address.path or '/'} is not one string")
        try:
            data, media_type = self._bytes(fetched)
            self.content = read_content(data, media_type) if data else None
        except Unreadable as error:
            self.unread = str(error)
        if self.content:
            patients = {attachment.address.patient for attachment in self.referrers or [self]}
            patient = patients.pop() if len(patients) == 1 else None
            self.content.document.move_to(f"{self.address.path}/{self.key}", patient)

    def _bytes(self, fetched: Fetched) -> tuple[bytes, str | None]:
        declared = string(self.element, "contentType") or None
        if not self.link:
            return from_base64(string(self.element, self.key)), declared
        found = fetched.get(self.link, Unreadable("its content is only at a URL outside the message"))
        if isinstance(found, Unreadable):
            raise found
        self.fetched = found[0], found[1] or declared
        return self.fetched

    def changes(self) -> Iterator[str]:
        notes = [f"masked unread content: {self.unread}"] if self.unread else []
        if self.content:
            notes += self.content.document.notes
            if self.fetched:
                notes.append(INLINED)
        return (f"{note} ({self.address.path or '/'})" for note in notes)

    def patch(self, cuts: Cuts) -> dict[Location, Any]:
        if self.unread:
            return {key: value for each in (self, *self.referrers) for key, value in each._masked().items()}
        data = self.content.write(cuts) if self.content else None
        media_type = PLAIN_TEXT if self.content and self.content.converted else None
        if self.fetched and self.content:
            # The server could answer differently next time, so what was checked is what is published.
            data = data or self.fetched[0]
            media_type = media_type or (None if "contentType" in self.element else self.content.media_type)
        if data is None:
            return {}
        patch = self._at({self.key: to_base64(data), "url": None})
        for each in (self, *self.referrers):
            patch |= each._describing(data, media_type)
        return patch

    def _describing(self, data: bytes, media_type: str | None) -> dict[Location, Any]:
        size = str(len(data)) if isinstance(self.element.get("size"), str) else len(data)  # R5 quotes it
        digest = to_base64(hashlib.sha1(data, usedforsecurity=False).digest())
        values = {name: value for name, value in (("size", size), ("hash", digest)) if name in self.element}
        return self._at(values | ({"contentType": media_type} if media_type else {}))

    def _masked(self) -> dict[Location, Any]:
        if self.is_binary:
            return self._at({self.key: None, f"_{self.key}": {"extension": [MASKED]}})
        gone = self._at(dict.fromkeys(("data", "url", "size", "hash")))
        return gone | appended(self.element, self.address.location, ("extension",), MASKED)

    def _at(self, values: Mapping[str, Any]) -> dict[Location, Any]:
        return {
            (*self.address.location, name): value
            for name, value in values.items()
            if value is not None or name in self.element
        }


def attachments_in(survey: Survey) -> list[Attachment]:
    """Those with content of their own. One that points to a Binary in the message is its referrer."""
    found = [Attachment(address, element) for address, element in survey.attachments]
    filled = {each.address.resource: each for each in found if each.is_binary and each.element.get(each.key)}
    groups: dict[Attachment | None, list[Attachment]] = defaultdict(list)
    for each in found:
        target = survey.directory.resolve(each.link, each.address.resource) if each.link else None
        groups[filled.get(target) if target else None].append(each)
    for binary in filled.values():
        binary.referrers = groups[binary]
    return groups[None]
