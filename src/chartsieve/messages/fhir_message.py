"""A FHIR resource or Bundle, in JSON or XML."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

from chartsieve.documents.json_source import Patch, patch_json
from chartsieve.domain.statements import Statements
from chartsieve.fhir.attachments import Fetched
from chartsieve.fhir.directory import Directory
from chartsieve.fhir.identity import identity_of
from chartsieve.fhir.placeholder import placeholder_of
from chartsieve.fhir.reading import ResourceReading, links_in
from chartsieve.fhir.statements import statements_in
from chartsieve.fhir.survey import Survey
from chartsieve.fhir.types import Json
from chartsieve.messages.format import Copy, Reading
from chartsieve.text.charsets import Decoded
from chartsieve.text.passage import Cuts, Passage


class FhirSyntax(Protocol):
    @property
    def root(self) -> Json:
        """The resource in the shape of FHIR's JSON."""

    def asides(self) -> Sequence[Passage]:
        """Text in the source that is no part of the resource."""

    def changes(self) -> Sequence[str]:
        """The edits that every copy gets, whatever is withheld."""

    def write(self, patch: Patch, cuts: Cuts) -> str: ...

    def render(self, resource: Json) -> str: ...


@dataclass(frozen=True)
class JsonSyntax:
    source: str = field(repr=False)
    root: Json = field(repr=False)

    def asides(self) -> Sequence[Passage]:
        return ()

    def changes(self) -> Sequence[str]:
        return ()

    def write(self, patch: Patch, cuts: Cuts) -> str:
        return patch_json(self.source, patch)

    def render(self, resource: Json) -> str:
        return json.dumps(resource)


class FhirMessage:
    def __init__(self, decoded: Decoded, syntax: FhirSyntax) -> None:
        self._decoded, self.syntax = decoded, syntax
        self._directory = Directory(syntax.root)
        self.identity = identity_of(self._directory)

    @cached_property
    def _survey(self) -> Survey:
        return Survey.of(self._directory)

    def statements(self) -> Statements:
        return statements_in(self._directory)

    def placeholder(self) -> bytes:
        return self._decoded.encode(self.syntax.render(placeholder_of(self.syntax.root, self.identity)))

    def links(self) -> Sequence[str]:
        return links_in(self._survey)

    def read(self, fetched: Fetched, keep_unread: bool) -> Reading:
        reading, asides = ResourceReading(self._survey, fetched, keep_unread), self.syntax.asides()

        def write(cuts: Cuts) -> Copy | None:
            patch, changes = reading.patch(cuts, cut_elsewhere=any(aside in cuts for aside in asides))
            text = self.syntax.write(patch, cuts)
            changes += self.syntax.changes()
            return None if text == self._decoded.text else Copy(self._decoded.encode(text), changes)

        return Reading([*reading.passages(), *asides], write, reading.results, reading.moments())
