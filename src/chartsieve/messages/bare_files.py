"""A document that comes as a file of its own, such as a PDF or a Word letter, with no record around it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from chartsieve.documents.content import read_content
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.records import Identity
from chartsieve.domain.statements import Statements
from chartsieve.fhir.attachments import Fetched
from chartsieve.messages.format import HELD_MARKER, Reading


@dataclass(frozen=True)
class FileType:
    name: str
    media_type: str
    suffixes: tuple[str, ...]
    signature: bytes | None = None  # This is a pattern for the opening bytes, which outrank the suffix.
    is_text: bool = False  # The copy of such a file keeps its format. Any other copy is plain text.


_DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
_HTML = FileType("HTML", "text/html", (".html", ".htm", ".xhtml"), is_text=True)
_FILE_TYPES = (
    FileType("PDF", "application/pdf", (".pdf",), rb"\s*%PDF-"),
    FileType("Word", _DOCX, (".docx", ".docm", ".dotx"), rb"PK\x03\x04.*?word/document\d?\.xml"),
    FileType("Word 97-2003", "application/msword", (".doc",)),
    FileType("RTF", "text/rtf", (".rtf",), rb"(?:\xef\xbb\xbf)?\s*\{\\rtf", is_text=True),
    FileType("TIFF", "image/tiff", (".tif", ".tiff"), rb"II\*\0|MM\0\*"),
    FileType("PNG", "image/png", (".png",), rb"\x89PNG"),
    FileType("JPEG", "image/jpeg", (".jpg", ".jpeg"), rb"\xff\xd8\xff"),
    _HTML,
    FileType("Markdown", "text/markdown", (".md", ".markdown"), is_text=True),
    FileType("CSV", "text/csv", (".csv",), is_text=True),
    FileType("TSV", "text/tab-separated-values", (".tsv",), is_text=True),
)
_WHOLE_PAGE = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!DOCTYPE html|html)[\s>]", re.I)


def type_by_signature(value: bytes) -> FileType | None:
    signed = (each for each in _FILE_TYPES if each.signature and re.match(each.signature, value, re.S))
    return next(signed, None)


def type_by_suffix(suffix: str) -> FileType | None:
    return next((each for each in _FILE_TYPES if suffix in each.suffixes), None)


def type_of_page(text: str) -> FileType | None:
    return _HTML if _WHOLE_PAGE.match(text) else None


@dataclass(frozen=True)
class BareFile:
    value: bytes = field(repr=False)
    media_type: str
    identity = Identity()

    def statements(self) -> Statements:
        return Statements.of_bare_note()

    def placeholder(self) -> bytes:
        return HELD_MARKER.encode()

    def links(self) -> Sequence[str]:
        return ()

    def read(self, fetched: Fetched, keep_unread: bool) -> Reading:
        try:
            return Reading.of(read_content(self.value, self.media_type))
        except Unreadable as error:
            if keep_unread:
                return Reading(passages=[], write=lambda cuts: None)
            raise Unreadable(f"the file is unread: {error}") from None
