"""The text and results of one FHIR message, and the patch that makes its derived copy."""

from collections.abc import Iterable, Iterator
from typing import Any

from chartsieve.documents.json_source import Location, Patch
from chartsieve.domain.errors import Unreadable
from chartsieve.fhir.attachments import Attachment, Fetched, attachments_in
from chartsieve.fhir.directory import Directory, Resource
from chartsieve.fhir.marks import consequences, forged_tags, redaction_label, without_empties
from chartsieve.fhir.notifications import check_notification
from chartsieve.fhir.results import moment_of, results_in
from chartsieve.fhir.survey import Survey, TextField
from chartsieve.fhir.types import child
from chartsieve.text.passage import Cuts, Passage

# These resources wrap an attachment, and their other fields only describe it.
_WRAPPERS = ("DocumentReference", "Binary", "Media")
_REPORTS = ("DiagnosticReport", "Composition", "Communication")
_NOTES = (*_WRAPPERS, *_REPORTS)


class ResourceReading:
    def __init__(self, survey: Survey, fetched: Fetched, keep_unread: bool = False) -> None:
        if not keep_unread:
            check_notification(survey.directory)
        self._survey = survey
        self._attachments = attachments_in(survey)
        for attachment in self._attachments:
            attachment.read(fetched)
        if keep_unread:
            self._attachments = [each for each in self._attachments if not each.unread]
        self.results = [result for address in survey.resources for result in results_in(address)]
        self._check_something_was_read()

    def moments(self) -> dict[str, str]:
        """The date of each resource, by its path."""
        return {address.path: moment_of(address.resource.data) for address in self._survey.resources}

    def passages(self) -> Iterator[Passage]:
        yield from self._survey.passages()
        for attachment in self._attachments:
            yield from _passages_of(attachment)

    def patch(self, cuts: Cuts, *, cut_elsewhere: bool = False) -> tuple[Patch, list[str]]:
        """The edits, and what the audit event should say of those that are not withheld spans.

        `cut_elsewhere` says that text is cut from the source outside any field, such as an XML comment.
        """
        survey, directory = self._survey, self._survey.directory
        patch: dict[Location, Any] = {}
        changes = [
            f"{note} ({found.address.path})" for found in survey.fields for note in found.document.notes
        ]
        redacted: list[Location] = [("meta",)] if cut_elsewhere else []
        parts: list[TextField | Attachment] = [*survey.fields, *self._attachments]
        for part in parts:
            patch |= (edits := part.patch(cuts))
            if edits and any(passage in cuts for passage in _passages_of(part)):
                redacted += edits
        changes += (change for attachment in self._attachments for change in attachment.changes())
        for edits, change in (
            found for address in survey.resources for found in forged_tags(address.resource)
        ):
            patch |= edits
            changes.append(change)
        for edits, change in consequences(directory, _around(directory, [*patch, *redacted])):
            patch |= edits
            changes.append(change)
        for resource in _around(directory, redacted):
            patch |= redaction_label(resource)
        return without_empties(directory.root.data, patch) if patch else {}, changes

    def _check_something_was_read(self) -> None:
        """A copy with its only note masked would look like a record with nothing to say."""
        unread = [each for each in self._attachments if each.unread and each.address.resource.type in _NOTES]
        if not unread or self.results or any(map(_is_note_text, self._survey.fields)):
            return
        if not any(each.content for each in self._attachments):
            raise Unreadable(
                f"the attachment at {unread[0].address.path or '/'} is unread: {unread[0].unread}"
            )


def links_in(survey: Survey) -> list[str]:
    return list(dict.fromkeys(each.link for each in attachments_in(survey) if each.link))


def _is_note_text(found: TextField) -> bool:
    resource = found.address.resource
    if (resource.container or resource).type in _WRAPPERS or not found.document.has_prose():
        return False
    if found.is_narrative:
        written = (
            "section" in found.address.location or child(resource.data, "text").get("status") == "additional"
        )
        return resource.type in _REPORTS and written
    return resource.type in _REPORTS and "extension" not in found.address.location


def _passages_of(part: TextField | Attachment) -> Iterable[Passage]:
    if isinstance(part, TextField):
        return part.document.passages
    return part.content.document.all_passages() if part.content else ()


def _around(directory: Directory, locations: Iterable[Location]) -> set[Resource]:
    prefixes = {location[:length] for location in locations for length in range(len(location))}
    return {directory.at[prefix] for prefix in prefixes if prefix in directory.at}
