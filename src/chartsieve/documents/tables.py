"""Reads CSV as rows of cells. A cut never takes a delimiter or a quotation mark, so the columns stay."""

import re
from collections.abc import Iterator

from chartsieve.documents.document import Document
from chartsieve.text import limits
from chartsieve.text.passage import Passage, Piece

_DELIMITERS = ",;\t"
_QUOTED = re.compile(r'"[^"]*"')


def read_csv(source: str) -> Document:
    heading = _QUOTED.sub("", source.lstrip()[:10_000]).partition("\n")[0]
    delimiter = max(_DELIMITERS, key=heading.count)
    limits.check(source.count(delimiter) + source.count("\n"), limits.NODES, "cells in a table")
    cell = re.compile(
        rf'(?: *"(?P<quoted>(?:[^"]|"")*+)"?)?(?P<bare>[^{delimiter}\r\n]*)(?P<end>{delimiter}|[\r\n]+|\Z)'
    )
    return Document(
        source, [Passage.of(piece for found in cell.finditer(source) for piece in _pieces(found))]
    )


def _pieces(cell: re.Match[str]) -> Iterator[Piece]:
    if cell["quoted"]:
        for part in re.finditer(r'""|[^"]+', cell["quoted"]):
            start = cell.start("quoted") + part.start()
            yield Piece('"' if part[0] == '""' else part[0], start, start + len(part[0]))
    yield Piece(cell["bare"], *cell.span("bare"))
    yield Piece("\t" if cell["end"] and cell["end"] in _DELIMITERS else "\n\n", 0, 0)
