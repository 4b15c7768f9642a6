"""Reads a note that runs over OBX, NTE and ADD segments as one text."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from chartsieve.hl7.syntax import Range, Segment, Syntax
from chartsieve.text.passage import Edit, Passage, Piece

_TEXT_TYPES = ("TX", "FT", "")
_BREAK_TAG = re.compile(r"<br ?/?>", re.I)
_FORMATTED = re.compile(r"\s*(\{\\rtf|<(!DOCTYPE html|html|body|div|p|span|table)[\s>])", re.I)


def runs(syntax: Syntax, segments: Sequence[Segment]) -> Iterator[tuple[str, list[Segment]]]:
    """Neighbours that hold one text or file. The kind is "ED", "RP", another name for text, or empty."""
    for kind, group in groupby(_kinds(syntax, segments), key=lambda pair: pair[0]):
        yield kind, [segment for _, segment in group]


def _kinds(syntax: Syntax, segments: Sequence[Segment]) -> Iterator[tuple[str, Segment]]:
    kind = ""
    for segment in segments:
        value_type = syntax.code(segment.field(2)) if segment.name == "OBX" else None
        if value_type in _TEXT_TYPES:
            kind = "TX"  # The OBX's code is ignored, because a sentence may go on under another code.
        elif value_type == "ST":
            kind = f"ST {syntax.text(segment.field(3))}"
        elif value_type in ("ED", "RP"):
            kind = value_type
        elif segment.name != "ADD" or not kind:
            kind = "NTE" if segment.name in ("NTE", "ADD") else ""
        yield kind, segment


def text_field(segment: Segment) -> int:
    return {"OBX": 5, "NTE": 3, "ADD": 1}[segment.name]


def lines_of(syntax: Syntax, run: Sequence[Segment]) -> list[tuple[Segment, Range]]:
    return [
        (segment, line) for segment in run for line in syntax.repetitions(segment.field(text_field(segment)))
    ]


def note_in(syntax: Syntax, run: Sequence[Segment]) -> Passage:
    pieces: list[Piece] = []
    name = ""
    for segment, line in lines_of(syntax, run):
        # ADD goes on from the very character at which the segment before it stopped.
        goes_on = not pieces or (segment.name == "ADD" and line[0] == segment.field(1)[0])
        earlier, name = name, _test_name(syntax, segment) or name
        if not goes_on:
            # The text of another test begins a new paragraph.
            pieces.append(Piece("\n" if name == earlier else "\n\n", 0, 0))
        pieces += syntax.pieces(line)
    note = Passage.of(pieces)
    if is_formatted(note) or not _BREAK_TAG.search(note.text):
        return note
    return Passage.of(part for piece in pieces for part in _with_tags_as_breaks(piece))


def _with_tags_as_breaks(piece: Piece) -> Iterator[Piece]:
    at = 0
    for tag in _BREAK_TAG.finditer(piece.text) if len(piece.text) == piece.end - piece.start else ():
        yield Piece(piece.text[at : tag.start()], piece.start + at, piece.start + tag.start())
        yield Piece("\n", 0, 0)
        at = tag.end()
    yield Piece(piece.text[at:], piece.start + at, piece.end)


def _test_name(syntax: Syntax, segment: Segment) -> str:
    names = syntax.components(segment.field(3))[1:2] if segment.name == "OBX" else []
    return "".join(map(syntax.text, names))


def is_formatted(note: Passage) -> bool:
    return _FORMATTED.match(note.text) is not None


def filled(places: Sequence[Range], text: str) -> list[Edit]:
    """All of `text` goes in the first place that held anything, and the others are emptied."""
    used = [(start, end) for start, end in places if end > start]
    return [Edit(*place, "" if index else text) for index, place in enumerate(used)]
