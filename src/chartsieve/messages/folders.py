"""Finds the files to read in a folder, and says why each of the others is left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from chartsieve.messages.bare_files import type_by_signature, type_by_suffix

_RECORD_SUFFIXES = {".json", ".ndjson", ".jsonl", ".xml", ".hl7", ".txt", ".gz"}
# Only the capitals mark these as a folder's paperwork. A clinic may well write a source.txt.
_PAPERWORK = re.compile(r"(LICEN[CS]E|COPYING|README|SOURCE|CHANGELOG)(\.(md|txt|rst))?")
_RECORD_OPENING = re.compile(rb"(\xef\xbb\xbf)?\s*(\x0b?(MSH|FHS|BHS)\W|\{\s*\"|<\?xml|<ClinicalDocument)")
_OPENING_BYTES = 1 << 16


@dataclass(frozen=True)
class Skipped:
    name: str
    reason: str


def files_below(folder: Path) -> Iterator[Path | Skipped]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        yield Skipped(str(folder), f"the folder cannot be read: {error.strerror}")
        return
    for entry in entries:
        if reason := _reason_to_skip(entry):
            yield Skipped(str(entry), reason)
        elif entry.is_dir():
            yield from files_below(entry)
        else:
            yield entry


def _reason_to_skip(entry: Path) -> str | None:
    if entry.name.startswith((".", "~$")):
        return "it is hidden or temporary: name it by itself to have it read"
    if _PAPERWORK.fullmatch(entry.name) and entry.is_file():
        return "its name says that it is about the folder: name it by itself to have it read"
    try:
        if entry.is_dir():
            return (
                "it is a link to a folder: name it by itself to have it read" if entry.is_symlink() else None
            )
        if not entry.is_file():
            return "it is a broken link, or not a regular file"
        return (
            None
            if _may_be_read(entry)
            else "neither its suffix nor its first bytes are of a format that is read"
        )
    except OSError:
        return None  # The attempt to read it will report the error.


def _may_be_read(file: Path) -> bool:
    suffix = file.suffix.lower()
    if suffix in _RECORD_SUFFIXES or type_by_suffix(suffix):
        return True
    with file.open("rb") as stream:
        opening = stream.read(_OPENING_BYTES)
    return bool(_RECORD_OPENING.match(opening) or type_by_signature(opening))
