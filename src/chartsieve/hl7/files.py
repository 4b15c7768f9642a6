"""Encapsulated data: a file in OBX-5 as source^type^subtype^encoding^data, perhaps over many segments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from chartsieve.documents.content import read_content
from chartsieve.documents.document import Enclosure
from chartsieve.domain.errors import Unreadable
from chartsieve.hl7.notes import filled, lines_of
from chartsieve.hl7.syntax import Range, Segment, Syntax
from chartsieve.text.base64_text import from_base64, to_base64
from chartsieve.text.passage import Edit

_MEDIA_TYPES = {"PDF": "application/pdf", "HTML": "text/html", "XML": "text/xml"}
# PDF, RTF, TIFF, PNG, JPEG and Word files begin like this in base64.
_OPENINGS = ("JVBER", "e1xydG", "SUkqA", "TU0AK", "iVBORw0K", "/9j/4", "UEsDB")


@dataclass(frozen=True)
class FilePart:
    segment: Segment
    whole: Range
    data: Range

    @property
    def heading(self) -> Range:
        return self.whole[0], self.data[0]


def files_in(syntax: Syntax, run: Sequence[Segment]) -> list[list[FilePart]]:
    files: list[list[FilePart]] = []
    for segment, value in lines_of(syntax, run):
        components = syntax.components(value)
        has_heading = segment.name == "OBX" and len(components) > 4
        chunk = FilePart(segment, value, (components[4][0], value[1]) if has_heading else value)
        if files and _goes_on(syntax, files[-1][-1], chunk):
            files[-1].append(chunk)
        else:
            files.append([chunk])
    return files


def _goes_on(syntax: Syntax, last: FilePart, chunk: FilePart) -> bool:
    if chunk.segment.name == "ADD":
        return True
    before, after = (
        [syntax.text(each.segment.field(3)), syntax.text(each.heading)] for each in (last, chunk)
    )
    data = syntax.text(last.data)
    is_open = bool(data) and not data.endswith("=") and not syntax.text(chunk.data).startswith(_OPENINGS)
    return chunk.segment is not last.segment and before == after and is_open


def read_file(syntax: Syntax, chunks: Sequence[FilePart]) -> Enclosure | None:
    """None when there is no data."""
    heading = [syntax.code(part) for part in syntax.components(chunks[0].heading)]
    subtype, encoding = heading[2:4] if len(heading) > 4 else ("", "BASE64")
    data = _decoded("".join(syntax.decoded(chunk.data) for chunk in chunks), encoding)
    if not data:
        return None
    content = read_content(data, _MEDIA_TYPES.get(subtype))

    def put_back(data: bytes) -> list[Edit]:
        if encoding == "BASE64" and not content.converted:
            return filled([chunk.data for chunk in chunks], to_base64(data))
        return as_text_file(syntax, chunks, data, content.media_type)

    return Enclosure(content, put_back)


def as_text_file(syntax: Syntax, chunks: Sequence[FilePart], data: bytes, media_type: str) -> list[Edit]:
    subtype = media_type.partition(";")[0].removeprefix("text/")
    value = syntax.encoding[0].join(["", "TEXT", subtype, "Base64", to_base64(data)])
    return filled([chunk.whole for chunk in chunks], value)


def _decoded(data: str, encoding: str) -> bytes:
    if encoding == "A":
        return data.encode()
    if encoding != "HEX":
        return from_base64(data)
    if not re.fullmatch(r"(?:[0-9A-Fa-f]{2}|[ \r\n])*+", data):
        raise Unreadable("the data is not hexadecimal")
    return bytes.fromhex(data)
