"""Reads HTML and XHTML: what a browser would show as one passage, and everything else beside it."""

import re
from collections.abc import Iterator
from functools import cache

from lxml.html import defs

from chartsieve.documents import markup
from chartsieve.documents.asides import aside_passages, attribute_passages, hidden
from chartsieve.documents.css import Style, parse_style
from chartsieve.documents.document import Document
from chartsieve.documents.markup import Aside, Attribute, Element, Text, pieces_of, text_of
from chartsieve.documents.styles import Look, StyleSheet
from chartsieve.domain.spans import Form
from chartsieve.text.inert import is_inert, is_more_than_a_name, is_wordy, reads_as_sentence
from chartsieve.text.passage import Edit, Passage, Piece

TAGS = defs.tags | {"main", "template", "picture", "dialog", "bdi", "data"}

_CELLS = {"td", "th"}
_BLOCKS = (defs.block_tags | {"section", "article", "header", "footer", "main", "title", "option"}) - _CELLS
_BREAKS = {**dict.fromkeys(_BLOCKS, "\n\n"), **dict.fromkeys(_CELLS, "\t"), "br": "\n"}
_NEVER_SHOWN = {"script", "template", "noscript", "noframes", "noembed", "iframe", "object", "datalist"}
_PRESENTATION = {"color": "color", "text": "color", "bgcolor": "background-color"}
_WORD_LISTS = {"class", "face", "rel", "content", "headers", "xsi:schemalocation"}
_PHRASE = re.compile(r"(?<!\S)[A-Za-z]++ [A-Za-z]++ [A-Za-z]++(?!\S)")
_SOFT_BREAK = re.compile(r"(?<![\r\n])\r?\n(?![\r\n]|[-*#] )")
# A model reads a sheet's source, so these look for sentences there, whether or not they are valid CSS.
_CSS_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.S)
_CSS_PART = re.compile(r"""\bcontent\s*:[^;}]*|"[^"]*"|[^;,{}:"]+""")
_EMBEDDED = re.compile(r"\bdata:(?:[a-z;][^,\s]{0,100})?,", re.I)


def read_html(source: str, *, keep_lines: bool = False) -> Document:
    root = markup.parse_html(source)
    reader = _Reader(source, root)
    reader.read_children(root, reader.sheet.page, keep_lines)
    reader.document.passages.insert(0, Passage.of(reader.shown))
    reader.read_strange_names()
    return reader.document


class _Reader:
    def __init__(self, source: str, root: Element) -> None:
        self.source = source
        self.document = Document(source, sticky=markup.STICKY)
        self._parse_style = cache(parse_style)  # Word repeats a few styles on every element.
        self.shown: list[Piece] = []
        self.strangers: list[Element] = []  # These are the elements that HTML does not have.
        styles = [element for element in root.descendants() if element.name in ("style", "link")]
        linked = any((style.get("rel", source) or "").lower() == "stylesheet" for style in styles)
        self.sheet = StyleSheet((source[each.inner_start : each.inner_end] for each in styles), linked=linked)

    def read_children(self, parent: Element, look: Look, keep_lines: bool) -> None:
        for child in parent.children:
            if isinstance(child, Element):
                self._read_element(child, look, keep_lines or child.name in ("pre", "textarea"))
            elif isinstance(child, Aside):
                self.document.passages += aside_passages(self.source, child)
            elif parent.name == "style":
                self._read_css(child)
            elif not look.hidden:
                pieces = pieces_of(self.source, child)
                self.shown += pieces if keep_lines else map(_reflowed, pieces)
            elif self.source[child.start : child.end].strip():
                self.document.passages.append(Passage.of(pieces_of(self.source, child), Form.HIDDEN))

    def _read_element(self, element: Element, look: Look, keep_lines: bool) -> None:
        values = {
            attribute.name: text_of(self.source, attribute.value) for attribute in element.attributes[::-1]
        }
        style = self._style_of(element, values)
        look = look.styled(style)
        self._read_tag(element)
        gap = "" if look.gone else _BREAKS.get(element.name, "")
        self.shown.append(Piece(gap + ("- " if gap and element.name == "li" else ""), 0, 0))
        if element.name == "sup" and not look.hidden:
            self.shown.append(Piece("^", 0, 0))  # Otherwise 10<sup>5</sup> would be read as 105.
        self.read_children(element, look, keep_lines or style.get("white-space", "").startswith("pre"))
        if element.name != "br":
            self.shown.append(Piece(gap, 0, 0))

    def _style_of(self, element: Element, values: dict[str, str]) -> dict[str, str]:
        presented = {
            _PRESENTATION[name]: value.lower() for name, value in values.items() if name in _PRESENTATION
        }
        from_sheets = self.sheet.style_of(element.name, values.get("class", "").split(), values.get("id", ""))
        style = (Style(presented) | from_sheets | self._parse_style(values.get("style", ""))).in_force()
        if "hidden" in values or element.name in _NEVER_SHOWN:
            style["display"] = "none"
        return style

    def _read_tag(self, element: Element) -> None:
        if element.name not in TAGS:
            self.strangers.append(element)
        strange = [attribute for attribute in element.attributes if attribute.name not in defs.safe_attrs]
        names = [attribute.name for attribute in strange]
        bare = sum(attribute.value.start == attribute.end for attribute in strange)
        if bare > 1 or not all(map(is_inert, names)) or reads_as_sentence(" ".join([element.name, *names])):
            self.document.passages += (hidden(self.source, name.start, name.end) for name in strange)
        for attribute in element.attributes:
            self.document.passages += self._attribute_passages(attribute)

    def _attribute_passages(self, attribute: Attribute) -> Iterator[Passage]:
        value = text_of(self.source, attribute.value)
        if _EMBEDDED.search(value):
            self.document.mask("an image or file embedded in HTML", Edit(attribute.start, attribute.end))
        elif attribute.name == "style":
            if any(map(_says_something, _CSS_PART.findall(value))):
                yield hidden(self.source, attribute.start, attribute.end)
        elif is_wordy(value):
            # A label of a few words may be a tooltip. A sentence here is meant for a machine.
            yield hidden(self.source, attribute.start, attribute.end)
        elif attribute.name not in _WORD_LISTS or not value.isascii() or _PHRASE.search(value):
            yield from attribute_passages(self.source, attribute)

    def _read_css(self, css: Text) -> None:
        source = self.source[css.start : css.end]
        if _EMBEDDED.search(source):
            self.document.mask("an image or file embedded in HTML", Edit(css.start, css.end))
        comments = [match for match in _CSS_COMMENT.finditer(source) if not is_inert(match[0].strip("/* "))]
        for match in comments + [match for match in _CSS_PART.finditer(source) if _says_something(match[0])]:
            self.document.passages.append(
                hidden(self.source, css.start + match.start(), css.start + match.end())
            )

    def read_strange_names(self) -> None:
        names = [element.name for element in self.strangers]
        if not all(map(is_inert, names)) or reads_as_sentence(" ".join(names)):
            for element in self.strangers:
                tags = [(element.start, element.inner_start), (element.inner_end, element.end)]
                self.document.passages += (
                    hidden(self.source, start, end) for start, end in tags if end > start
                )


def _reflowed(piece: Piece) -> Piece:
    """A line break in the source is only a space on the page."""
    return piece._replace(text=_SOFT_BREAK.sub(lambda match: " " * len(match[0]), piece.text))


def _says_something(css: str) -> bool:
    generated = css.startswith("content") and re.search(r"""["'].*\w \w""", css[:200]) is not None
    return generated or is_more_than_a_name(css)
