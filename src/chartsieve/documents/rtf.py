"""Reads RTF: the text on the page, hidden runs, and the destinations that no page shows."""

import re
from dataclasses import dataclass, field, replace

from chartsieve.documents.css import Colour
from chartsieve.documents.document import Document
from chartsieve.documents.rtf_tokens import Bytes, Control, rtf_tokens
from chartsieve.documents.styles import BLACK, WHITE, indistinct
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.spans import Form
from chartsieve.text.charsets import decode_escaped
from chartsieve.text.inert import is_inert, is_more_than_a_name, reads_as_sentence
from chartsieve.text.passage import Edit, Passage, Piece

_STICKY = re.compile(r"\\(?:[a-zA-Z]+(?:-?[0-9]*)|'[0-9a-fA-F]?)\Z")
_BREAKS = {
    **dict.fromkeys(("par", "line", "row", "\n", "\r"), "\n"),
    **dict.fromkeys(("page", "sect"), "\n\n"),
    **dict.fromkeys(("tab", "cell", "nestcell"), "\t"),
}
_TABLES = {"fonttbl", "stylesheet", "listtable", "listoverridetable", "latentstyles", "xmlnstbl", "generator"}
_ASIDES = {"*", "info", "colortbl", "revtbl", "title", "subject", "author", "doccomm", "keywords"}
_MARGINS = re.compile(r"(?:header|footer)[lrf]?|footnote|shptxt")
_EMBEDDED = {"pict", "object", "objdata", "shppict", "nonshppict"}
# Word's own bookkeeping, in hexadecimal that could hold anything.
_BLOBS = {"themedata", "colorschememapping", "datastore", "datafield", "fontfile"}
_HIGHLIGHTS = {"highlight", "cb", "chcbpat"}
_SHADINGS = {"cbpat", "clcbpat"}
_SMALLEST_LEGIBLE_HALF_POINTS = 6


@dataclass(frozen=True)
class _State:
    flow: list[Piece]  # The group's text is added to this list.
    opened: int = 0
    is_aside: bool = False
    in_table: bool = False
    masked_from: int | None = None
    vanished: bool = False
    deleted: bool = False
    size: int = 24
    ink: int = 0
    paper: int = 0
    shaded: bool = False  # Some cells or paragraphs have a colour, so white text may well show.


@dataclass
class _Reader:
    document: Document
    stack: list[_State]
    # The body comes first, and then each header, footer and note.
    pages: list[list[Piece]] = field(default_factory=list)
    asides: list[list[Piece]] = field(default_factory=list)
    # These are the tables of fonts, styles and the like.
    tables: list[list[Piece]] = field(default_factory=list)
    hidden: list[list[Piece]] = field(default_factory=lambda: [[]])
    colours: list[Colour | None] = field(default_factory=list)
    words: dict[str, None] = field(default_factory=dict)

    def text(self, piece: Piece) -> None:
        state = self.stack[-1]
        if state.masked_from is not None:
            return
        if not state.is_aside and self._is_hidden(state):
            self.hidden[-1].append(piece)
            return
        state.flow.append(piece)
        if self.hidden[-1]:
            self.hidden.append([])

    def encoded_text(self, run: Bytes) -> None:
        state = self.stack[-1]
        if state.masked_from is not None:
            return
        if state.in_table:
            # Word names each Asian font in that font's own code page, even in an English letter.
            text = run.data.decode(run.codec, "replace")
        else:
            text = decode_escaped(run.data, run.codec)
        self.text(Piece(text, run.start, run.end))

    def control(self, control: Control) -> None:
        word, state = control.word, self.stack[-1]
        self.words[word] = None
        if word == "{":
            self.stack.append(replace(state, opened=control.start))
        elif word == "}":
            self._close(control)
        # A row's colour may be defined in a group of its own.
        elif word == "intbl" and "clcbpat" in self.words:
            self.stack[-1] = replace(state, shaded=True)
        elif word in _BREAKS:
            state.flow.append(Piece(_BREAKS[word], 0, 0))
        else:
            self.stack[-1] = self._redirected(word, state) or _formatted(control, state)

    def _redirected(self, word: str, state: _State) -> _State | None:
        if word in _EMBEDDED or word in _BLOBS:
            return replace(state, masked_from=state.opened) if state.masked_from is None else state
        if word in _TABLES:
            self.tables.append([])
            return replace(state, flow=self.tables[-1], is_aside=True, in_table=True)
        if word in _ASIDES and not state.in_table:
            self.asides.append([])
            return replace(state, flow=self.asides[-1], is_aside=True)
        if _MARGINS.fullmatch(word):
            self.pages.append([])
            return replace(state, flow=self.pages[-1], is_aside=False, in_table=False)
        return None

    def _close(self, brace: Control) -> None:
        if len(self.stack) == 1:
            return
        state = self.stack.pop()
        if state.masked_from == state.opened:
            self.document.mask("a picture or other binary data in RTF", Edit(state.opened, brace.end, "{}"))
        elif state.in_table:
            state.flow.append(Piece(";", 0, 0))

    def _is_hidden(self, state: _State) -> bool:
        ink = self._colour(state.ink) or BLACK
        paper = self._colour(state.paper) or (None if state.shaded else WHITE)
        return (
            state.vanished
            or state.deleted
            or state.size < _SMALLEST_LEGIBLE_HALF_POINTS
            or indistinct(ink, paper)
        )

    def _colour(self, index: int) -> Colour | None:
        return self.colours[index] if 0 <= index < len(self.colours) else None


def read_rtf(source: str) -> Document:
    """`source` has one character for each byte."""
    body: list[Piece] = []
    document = Document(source, sticky=_STICKY)
    reader = _Reader(document, [_State(body, opened=-1)], [body], colours=_colour_table(source))
    end = len(source.rstrip("\0\r\n "))
    for token in rtf_tokens(source[:end]):
        if isinstance(token, Control):
            reader.control(token)
        elif isinstance(token, Bytes):
            reader.encoded_text(token)
        else:
            reader.text(token)
    if len(reader.stack) > 1 or reader.stack[0].masked_from is not None:
        raise Unreadable("the RTF is cut off or its groups do not balance")
    if not all(map(is_inert, reader.words)) or reads_as_sentence(" ".join(reader.words)):
        raise Unreadable("the RTF's control words spell out text")
    document.passages += map(Passage.of, reader.pages)
    document.passages += (
        Passage.of(run, Form.HIDDEN) for run in reader.hidden if any(p.text.strip() for p in run)
    )
    document.passages += (Passage.of(table, Form.HIDDEN) for table in reader.tables if _says_something(table))
    for aside in reader.asides:
        document.passages.append(Passage.of(aside, Form.HIDDEN if _says_something(aside) else Form.CODED))
    return document


def _formatted(control: Control, state: _State) -> _State:
    word, number = control.word, control.number
    if word == "plain":
        return replace(state, vanished=False, deleted=False, size=24, ink=0, paper=0)
    if word == "v":
        return replace(state, vanished=number != 0)
    if word == "deleted":
        return replace(state, deleted=number != 0)
    if word == "fs" and number is not None:
        return replace(state, size=number)
    if word == "cf":
        return replace(state, ink=number or 0)
    if word in _HIGHLIGHTS:
        return replace(state, paper=number or 0)
    return replace(state, shaded=True) if word in _SHADINGS else state


def _colour_table(source: str) -> list[Colour | None]:
    table = re.search(r"\\colortbl([^}]*)", source)
    entries = (
        re.findall(r"\\(?:red|green|blue)([0-9]{1,3})", entry)
        for entry in (table[1] if table else "").split(";")
    )
    return [(int(rgb[0]), int(rgb[1]), int(rgb[2])) if len(rgb) == 3 else None for rgb in entries]


def _says_something(aside: list[Piece]) -> bool:
    """Off the page, names and titles are usual. Anything more is hidden text."""
    text = "".join(piece.text for piece in aside)
    return reads_as_sentence(text) or any(map(is_more_than_a_name, text.split(";")))
