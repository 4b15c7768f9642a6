"""Reads a DOCX file as the text that Word shows, with what it hides set apart."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chartsieve.documents.document import Document
from chartsieve.documents.pages.page import PICTURE, UNREADABLE, lowered, raised
from chartsieve.documents.symbols import symbol_in
from chartsieve.documents.word.formatting import WHITE, Look, Styles, shade_of, shadings_in
from chartsieve.documents.word.numbering import Numbering
from chartsieve.documents.word.package import Element, Package, attribute, child, is_on, name_of
from chartsieve.domain.errors import Unreadable

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_DELETED = ("del", "moveFrom")
_DRAWINGS = ("drawing", "pict", "object", "AlternateContent")
_NOT_TEXT = re.compile(r"Pr(?:Ex|Change)?$|^tblGrid$")
_WIDEST_CELL = 64


@dataclass(frozen=True)
class _Context:
    is_hidden: bool = False
    background: float | None = WHITE  # It is a grey, or None if it is not known.
    styles: Sequence[Element] = ()


def read_word(data: bytes) -> Document:
    package = Package(data)
    main = next((name for _, kind, name in package.relations("") if kind == "officeDocument"), None)
    if main is None or (body := child(package.part(main), "body")) is None:
        raise Unreadable("it is a ZIP archive, and not a Word file")
    reader = _Reader(package, main)
    shown = reader.whole(body)
    if not shown.replace(PICTURE, "").strip():
        raise Unreadable("the Word file shows no text: send a scan as a PDF or a picture")
    document = Document.of_text(shown + "\n", "\n".join(reader.hidden))
    document.notes.append("published a Word file as its plain text, without its layout or pictures")
    return document


class _Reader:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._relations = package, list(package.relations(main))
        self._styles, self._numbering = Styles(self._part("styles")), Numbering(self._part("numbering"))
        self._cited: dict[tuple[str, str | None], int] = {}
        self.hidden: list[str] = []

    def whole(self, body: Element) -> str:
        headers, footers = (self._margins(body, kind) for kind in ("header", "footer"))
        parts = [*headers, "\n\n".join(self._blocks(body, _Context())), *self._notes(), *footers]
        if (comments := self._part("comments")) is not None:
            list(self._blocks(comments, _Context(is_hidden=True)))
        return "\n\n".join(filter(None, parts))

    def _part(self, kind: str) -> Element | None:
        return next((self._package.part(name) for _, each, name in self._relations if each == kind), None)

    def _margins(self, body: Element, kind: str) -> list[str]:
        """A header for the first or the even pages is kept in the file even when it is switched off."""
        has_even_pages = is_on(child(self._part("settings"), "evenAndOddHeaders"))
        shown = set()
        for reference in body.iter(f"{{*}}{kind}Reference"):
            pages = {"first": is_on(child(reference.getparent(), "titlePg")), "even": has_even_pages}
            if pages.get(attribute(reference, "type") or "", True):
                shown.add(attribute(reference, "id"))
        texts = (
            "\n\n".join(self._blocks(self._package.part(name), _Context(is_hidden=id not in shown)))
            for id, each, name in self._relations
            if each == kind
        )
        return list(dict.fromkeys(texts))

    def _notes(self) -> list[str]:
        texts = {}
        for kind in ("footnote", "endnote"):
            for note in () if (part := self._part(f"{kind}s")) is None else part:
                number = self._cited.get((kind, attribute(note, "id")))
                text = " ".join(self._blocks(note, _Context(is_hidden=number is None)))
                if number:
                    texts[number] = f"[note {number}] {text}"
        return [texts[number] for number in sorted(texts)]

    def _blocks(self, parent: Element, context: _Context) -> Iterator[str]:
        for element, within in _contents(parent, context, ("p", "tbl", "altChunk")):
            if name_of(element) == "altChunk":
                raise Unreadable("the Word file encloses another document: open it in Word and save it again")
            if name_of(element) == "tbl":
                yield from filter(str.strip, self._rows(element, within))
            else:
                yield from filter(None, self._paragraph(element, within))

    def _rows(self, table: Element, context: _Context) -> Iterator[str]:
        styles = self._styles.behind(child(table, "tblPr"), "tblStyle", "table")
        # A table's style shades some of its rows, by rules that are not followed here.
        is_shaded = any(shade_of(each, WHITE) != WHITE for style in styles for each in style.iter("{*}shd"))
        background = None if is_shaded else shade_of(child(table, "tblPr", "shd"), context.background)
        for row, in_row in _contents(table, replace(context, background=background, styles=styles), ("tr",)):
            in_row = replace(in_row, is_hidden=in_row.is_hidden or child(row, "trPr", "del") is not None)
            cells = [""] * _count(child(row, "trPr", "gridBefore"))
            for cell, in_cell in _contents(row, in_row, ("tc",)):
                in_cell = replace(in_cell, background=shade_of(child(cell, "tcPr", "shd"), background))
                lines = [line for block in self._blocks(cell, in_cell) for line in block.splitlines()]
                cells += [_on_one_line(lines), *[""] * (_count(child(cell, "tcPr", "gridSpan")) - 1)]
            yield "\t".join(cells).rstrip("\t")

    def _paragraph(self, paragraph: Element, context: _Context) -> list[str]:
        """Its own text, and then that of the text boxes which are anchored in it."""
        styles = self._styles.behind(child(paragraph, "pPr"), "pStyle", "paragraph")
        background = shade_of(next(shadings_in([paragraph, *styles], "pPr"), None), context.background)
        context = replace(context, background=background, styles=[*styles, *context.styles])
        shown, unseen, boxes = "", "", []
        for run, within in _contents(paragraph, context, ("r", "oMath")):
            look = self._styles.look_of(run, within.styles)
            is_hidden = within.is_hidden or look.is_hidden(within.background)
            text = self._text_of(run, look, is_hidden=is_hidden)
            if is_hidden:
                unseen += text
                # White words take up room, and without it the numbers on either side would join.
                takes_room = not (within.is_hidden or is_on(look["vanish"]))
                shown += " " if text and takes_room else ""
            else:
                shown += text
            for drawing in (each for each in run if name_of(each) in _DRAWINGS):
                boxes += self._drawing(drawing, _Context(is_hidden=within.is_hidden or is_on(look["vanish"])))
        if unseen.strip():
            self.hidden.append(unseen.strip())
        is_gone = context.is_hidden or (unseen and not shown.strip())
        label = "" if is_gone else self._numbering.label([paragraph, *styles])
        return [label + shown.strip() if shown.strip() else "", *boxes]

    def _text_of(self, run: Element, look: Look, *, is_hidden: bool) -> str:
        if name_of(run) == "oMath":
            return UNREADABLE  # Run together, a fraction's two numbers would make a third.
        text = "".join(self._characters(each, look.font, is_hidden=is_hidden) for each in run)
        if not (look.shift and text.strip()) or text.startswith(" [note "):
            return text
        return text.replace(text.strip(), (raised if look.shift > 0 else lowered)(text.strip()))

    def _characters(self, element: Element, font: str, *, is_hidden: bool) -> str:
        name = name_of(element)
        if name in ("t", "delText"):
            return "".join(_in_font(font, ord(each)) for each in element.text or "")
        if name == "sym":
            code = attribute(element, "char") or ""
            is_code = re.fullmatch(r"[0-9A-Fa-f]{1,4}", code)
            return (
                _in_font((attribute(element, "font") or "").lower(), int(code, 16)) if is_code else UNREADABLE
            )
        if name in ("footnoteReference", "endnoteReference") and not is_hidden:
            cited = name.removesuffix("Reference"), attribute(element, "id")
            return f" [note {self._cited.setdefault(cited, len(self._cited) + 1)}]"
        if name == "fldChar":
            return _answer_in(child(element, "ffData"))
        return _SIGNS.get(name, "")

    def _drawing(self, drawing: Element, context: _Context) -> list[str]:
        drawing = _preferred(drawing)
        if any(attribute(each, "hidden") in ("1", "true") for each in drawing.iter("{*}docPr")):
            context = replace(context, is_hidden=True)
        fills = (attribute(colour) for fill in drawing.iterfind(".//{*}spPr/{*}solidFill") for colour in fill)
        if any(fill not in ("bg1", "lt1", "FFFFFF") for fill in fills):
            context = replace(context, background=None)
        boxes = [box for box, _ in _contents(drawing, context, ("txbxContent",))]
        has_picture = any(
            name_of(each) in ("blip", "imagedata", "chart", "relIds") for each in drawing.iter()
        )
        marker = [PICTURE] if has_picture and not context.is_hidden else []
        return [*marker, *(block for box in boxes for block in self._blocks(box, context))]


def _contents(parent: Element, context: _Context, names: Sequence[str]) -> Iterator[tuple[Element, _Context]]:
    """The elements of those names, through whatever wraps them, such as a link or a tracked change."""
    for element in parent:
        name = name_of(element)
        if name in names:
            yield element, context
        elif not _NOT_TEXT.search(name):
            within = replace(context, is_hidden=True) if name in _DELETED else context
            yield from _contents(_preferred(element), within, names)


def _preferred(element: Element) -> Element:
    """Word writes a text box twice, the second time for older readers."""
    return element[0] if name_of(element) == "AlternateContent" and len(element) else element


def _in_font(font: str, code: int) -> str:
    is_private = 0xF020 <= code <= 0xF0FF
    if code > 0x20 and (is_private or code < 0x100) and (symbol := symbol_in(font, code & 0xFF, True)):
        return UNREADABLE if symbol == "\ufffd" else symbol
    return UNREADABLE if is_private or 0xD800 <= code <= 0xDFFF else chr(code)


def _answer_in(field: Element | None) -> str:
    """A form's tick box or list keeps its answer outside the text."""
    if (box := child(field, "checkBox")) is not None:
        ticked = child(box, "checked")
        return "☒" if is_on(child(box, "default") if ticked is None else ticked) else "☐"
    entries = [] if (choices := child(field, "ddList")) is None else choices.findall("{*}listEntry")
    chosen = _count(child(choices, "result"))
    return attribute(entries[chosen]) or "" if chosen < len(entries) else ""


def _on_one_line(lines: Sequence[str]) -> str:
    """Two lines of a cell may each hold a number, and a space alone would run them together."""
    texts = [" ".join(line.split()) for line in lines if line.strip()]
    return " ".join([*(text if text[-1] in ".,;:" else f"{text};" for text in texts[:-1]), *texts[-1:]])


def _count(element: Element | None) -> int:
    value = attribute(element) or ""
    return min(int(value), _WIDEST_CELL) if re.fullmatch(r"[0-9]{1,5}", value) else 0
