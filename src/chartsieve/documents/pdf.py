"""Reads a PDF's text layer. A PDF cannot be edited safely, so its text is all that is published."""

import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.generic import ContentStream, DictionaryObject, NameObject

from chartsieve.documents.document import Document
from chartsieve.domain.errors import ChartsieveError, Unreadable
from chartsieve.domain.spans import Form
from chartsieve.text import limits
from chartsieve.text.passage import Passage, Piece

Operation = tuple[Any, bytes]

# pypdf's warnings quote the file.
logging.getLogger("pypdf").setLevel(logging.CRITICAL + 1)

_SHOW_TEXT = (b"Tj", b"TJ", b"'", b'"')
_FILL = (b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*", b"sh")
_PICTURE = (b"Do", b"INLINE IMAGE")
_SMALLEST_LEGIBLE_POINTS = 2
_FILLER = re.compile(r"[\s_.=*|\u2500-\u25ff-]")
_UNMAPPED = re.compile(r"[\0-\x1f\x7f-\x9f\ufffd]|/g[0-9A-F]")
_NOTES = ("/FreeText", "/Text", "/StrikeOut", "/Redact")


def read_pdf(data: bytes) -> Document:
    try:
        shown, hidden = _text_of(PdfReader(io.BytesIO(data)))
    except ChartsieveError:
        raise
    except Exception as error:  # pypdf meets a damaged file with errors of every kind.
        raise Unreadable(f"the PDF cannot be opened ({type(error).__name__})") from None
    document = Document(shown + hidden, [Passage.of([Piece(shown, 0, len(shown))])])
    if hidden.strip():
        document.passages.append(Passage.of([Piece(hidden, len(shown), len(shown + hidden))], Form.HIDDEN))
    document.notes.append("published a PDF as its plain text, without its layout or pictures")
    return document


def _text_of(reader: PdfReader) -> tuple[str, str]:
    limits.check(len(reader.pages), limits.PDF_PAGES, "pages in a PDF")
    # The text of a form lists every choice. Without the ticks it would say the opposite of the order.
    if any(field.get("/V") not in (None, "", "/Off") for field in (reader.get_fields() or {}).values()):
        raise Unreadable("the PDF is a filled-in form, whose answers are not in its text layer")
    shown, hidden, budget = [], [], _Budget()
    for page in reader.pages:
        if any(note.get_object().get("/Subtype") in _NOTES for note in page.annotations or ()):
            raise Unreadable("the PDF has annotations that add to its text or strike it out")
        contents = page.get_contents()
        budget.spend(len(contents.get_data()) if contents is not None else 0)
        # Strings stay bytes: only their font says which characters they are.
        operations = ContentStream(contents, reader, "bytes").operations
        unseen = set(_unseen(operations))
        shown.append(_extract(page, operations, unseen, budget))
        if unseen:
            seen = {at for at, (_, name) in enumerate(operations) if name in (*_SHOW_TEXT, b"Do")} - unseen
            hidden.append(_extract(page, operations, seen, budget))
        if _is_garbled(shown[-1]):
            raise Unreadable("the fonts of the PDF do not say which characters they draw")
        if not shown[-1].strip() and any(name in (*_PICTURE, *_FILL) for _, name in operations):
            raise Unreadable("a page of the PDF has no text layer")
    text = "\n\n".join(shown)
    if not text.strip():
        raise Unreadable("the PDF has no text layer")
    return text + "\n", "".join(hidden)


def _is_garbled(text: str) -> bool:
    """Without a map to Unicode, glyph numbers come out as control characters and punctuation."""
    marks = _FILLER.sub("", text)
    unmapped, legible = len(_UNMAPPED.findall(marks)), sum(map(str.isalnum, marks))
    return len(marks) > 20 and (unmapped * 20 > len(marks) or legible * 2 < len(marks))


class _Budget:
    """Counts operations as well as bytes, because forms that draw forms multiply a few bytes."""

    spent = 0

    def spend(self, amount: int) -> None:
        self.spent += amount
        limits.check(self.spent, limits.PDF_CONTENT_BYTES, "bytes of page content in a PDF")


def _extract(page: PageObject, operations: list[Operation], left_out: set[int], budget: _Budget) -> str:
    stream = ContentStream(None, page.pdf, "bytes")
    stream.operations = [operation for at, operation in enumerate(operations) if at not in left_out]
    copy = PageObject(page.pdf)
    copy.update({NameObject("/Resources"): page.get("/Resources", DictionaryObject())})
    copy[NameObject("/Contents")] = stream
    text = copy.extract_text(visitor_operand_before=lambda *_: budget.spend(4))
    budget.spend(0)  # pypdf swallows what is raised inside a form, so the limit is checked again.
    return text.encode("utf-8", "replace").decode()


@dataclass(frozen=True)
class _Pen:
    white: bool = False
    invisible: bool = False
    size: float = 12
    text_scale: float = 1
    page_scale: float = 1


def _unseen(operations: list[Operation]) -> Iterator[int]:
    """Text drawn with no ink, too small to read, or in white with nothing darker painted before it."""
    pen, saved, painted = _Pen(), [], False
    # Over a scan, invisible text is what OCR read, and is the text layer.
    scanned = any(name in _PICTURE for _, name in operations)
    for at, (operands, name) in enumerate(operations):
        if name == b"q":
            saved.append(pen)
        elif name == b"Q" and saved:
            pen = saved.pop()
        elif name in _SHOW_TEXT:
            tiny = pen.size * pen.text_scale * pen.page_scale < _SMALLEST_LEGIBLE_POINTS
            if tiny or (pen.invisible and not scanned) or (pen.white and not painted):
                yield at
        else:
            painted = painted or name in _PICTURE or (name in _FILL and not pen.white)
            pen = _changed(pen, name, operands)


def _changed(pen: _Pen, name: bytes, operands: Any) -> _Pen:
    match name, operands:
        case b"g" | b"rg", _:
            return replace(pen, white=all(float(level) > 0.95 for level in operands))
        case b"k", _:
            return replace(pen, white=all(float(ink) < 0.05 for ink in operands))
        case b"sc" | b"scn" | b"cs", _:
            return replace(pen, white=False)
        case b"Tr", [mode]:
            return replace(pen, invisible=mode in (3, 7))
        case b"Tf", [_, size]:
            return replace(pen, size=abs(float(size)))
        case b"BT", _:
            return replace(pen, text_scale=1)
        case b"Tm", [_, _, c, d, _, _]:
            return replace(pen, text_scale=abs(complex(float(c), float(d))))
        case b"cm", [_, _, c, d, _, _]:
            return replace(pen, page_scale=pen.page_scale * abs(complex(float(c), float(d))))
    return pen
