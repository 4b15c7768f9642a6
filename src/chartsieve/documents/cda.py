"""Reads C-CDA, and any other XML as far as it shares its shape: narrative, values and enclosed files."""

from chartsieve.documents import markup
from chartsieve.documents.asides import aside_passages, attribute_passages, check_names, is_a_worded_comment
from chartsieve.documents.document import Content, ContentReader, Document, Enclosure
from chartsieve.documents.markup import Aside, Element, Text, pieces_of, text_of
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.spans import Form
from chartsieve.text.base64_text import from_base64, to_base64
from chartsieve.text.fact_wording import plain
from chartsieve.text.invisible import without_unseen
from chartsieve.text.passage import MARKER, Edit, Passage, Piece

_PROSE = {"text", "value"}
_NAMES = {"title", "name", "addr", "originalText", "softwareName", "manufacturerModelName", "lotNumberText"}
_BREAKS = {
    **dict.fromkeys(("paragraph", "list", "item", "table", "tr", "caption", "footnote"), "\n\n"),
    **dict.fromkeys(("td", "th"), "\t"),
    **dict.fromkeys(("content", "sub", "sup", "linkHtml", "reference"), ""),
    "br": "\n",
}
# Without a sign of its own, 10<sup>5</sup> would be read as 105.
_OPENINGS = {"item": "- ", "sup": "^"}
_LONGEST_TITLE = 100
_DESCRIBING_BYTES = ("integrityCheck", "integrityCheckAlgorithm", "compression")


def read_cda(source: str, root: Element, read_enclosed: ContentReader) -> Document:
    check_names(root)
    reader = _Reader(source, read_enclosed)
    reader.read_children(root, None)
    if reader.unread_body:
        raise Unreadable(f"the body of the CDA document is unread: {reader.unread_body}")
    return reader.document


class _Reader:
    def __init__(self, source: str, read_enclosed: ContentReader) -> None:
        self.source, self.read_enclosed = source, read_enclosed
        self.document = Document(source, sticky=markup.STICKY)
        self.unread_body: str | None = None

    def read_children(self, parent: Element, flow: list[Piece] | None, *, encoded: bool = False) -> None:
        """Text goes to `flow`, which is None between the elements that hold text."""
        for child in parent.children:
            if isinstance(child, Aside) and is_a_worded_comment(self.source, child):
                self.document.drop_comment(*child)
            elif isinstance(child, Aside):
                self.document.passages += aside_passages(self.source, child)
            elif isinstance(child, Element):
                self._read_element(
                    child, None if encoded else flow, is_body=parent.local_name == "nonXMLBody"
                )
            elif flow is not None and not encoded:
                flow += pieces_of(self.source, child)

    def _read_element(self, element: Element, flow: list[Piece] | None, *, is_body: bool) -> None:
        name = element.local_name
        for attribute in element.attributes:
            self.document.passages += attribute_passages(self.source, attribute)
        texts = [child for child in element.children if isinstance(child, Text)]
        has_text = any(self.source[text.start : text.end].strip() for text in texts)
        if has_text and without_unseen(element.get("representation", self.source) or "").strip() == "B64":
            self._read_enclosed(element, texts, is_body)
            self.read_children(element, None, encoded=True)
        elif element.get("revised", self.source) == "delete":
            self._read_passage(element, Form.HIDDEN)
        elif flow is not None:
            gap = _BREAKS.get(name, " ")
            flow.append(Piece(gap + _OPENINGS.get(name, ""), 0, 0))
            self.read_children(element, flow)
            if name != "br":
                flow.append(Piece(gap, 0, 0))
        elif has_text or name in _PROSE or name in _NAMES:
            self._read_passage(element, Form.CODED if name in _NAMES else Form.PROSE)
            if is_body and not has_text:
                self.unread_body = "its content is only at a URL outside the message"
        else:
            first = len(self.document.passages)
            self.read_children(element, None)
            if name == "section":
                self._entitle(element, self.document.passages[first:])

    def _entitle(self, section: Element, passages: list[Passage]) -> None:
        """Without its title, penicillin under Allergies reads like warfarin under Medications."""
        titles = [each for each in section.elements() if each.local_name == "title"]
        texts = (text for title in titles[:1] for text in title.children if isinstance(text, Text))
        title = plain("".join(text_of(self.source, text) for text in texts)).rstrip(": ")
        for passage in passages if len(title) <= _LONGEST_TITLE else ():
            passage.section = passage.section or title

    def _read_passage(self, element: Element, form: Form) -> None:
        flow: list[Piece] = []
        self.read_children(element, flow)
        if (passage := Passage.of(flow, form)).text.strip():
            self.document.passages.append(passage)

    def _read_enclosed(self, element: Element, texts: list[Text], is_body: bool) -> None:
        try:
            if element.attribute("compression"):
                raise Unreadable("it is compressed")
            data = from_base64("".join(text_of(self.source, text) for text in texts))
            content = self.read_enclosed(data, element.get("mediaType", self.source) or "text/plain")
        except Unreadable as error:
            if is_body:
                self.unread_body = str(error)
            self.document.mask(str(error), *_replaced(element, texts, MARKER.encode(), as_plain_text=True))
            return
        self.document.enclose(_enclosure(element, texts, content), f"/~{len(self.document.enclosures)}")


def _enclosure(element: Element, texts: list[Text], content: Content) -> Enclosure:
    return Enclosure(content, lambda data: _replaced(element, texts, data, as_plain_text=content.converted))


def _replaced(element: Element, texts: list[Text], data: bytes, *, as_plain_text: bool) -> list[Edit]:
    edits = [Edit(text.start, text.end, "" if index else to_base64(data)) for index, text in enumerate(texts)]
    edits += (Edit(each.start, each.end) for each in element.attributes if each.name in _DESCRIBING_BYTES)
    if as_plain_text and (media_type := element.attribute("mediaType")):
        edits.append(Edit(media_type.value.start, media_type.value.end, "text/plain"))
    return edits
