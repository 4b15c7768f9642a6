"""The text in markup that no page shows: comments, attribute values and the names of tags."""

import re
from collections.abc import Iterator

from chartsieve.documents.markup import Aside, Attribute, Element, pieces_of
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.spans import Form
from chartsieve.text.inert import is_inert, reads_as_sentence
from chartsieve.text.passage import Passage, Piece

_XML_DECLARATION = re.compile(
    r"""<\?xml(\s+(version|encoding|standalone)\s*=\s*["'][\w.-]{1,20}["'])+\s*\?>"""
)
_DOCTYPE = re.compile(
    r"""<!DOCTYPE\s+html(?:\s+PUBLIC\s+["']-//W3C//DTD\ X?HTML\ [\d.]+(?:\ \w{1,12})?//EN["']"""
    r"""(?:\s+["'](\S*)["'])?)?\s*>""",
    re.I,
)
_STYLESHEET = re.compile(r"""<\?xml-stylesheet\s+type=["']text/\w{3}["']\s+href=["'](\S*)["']\s*\?>""")


def hidden(source: str, start: int, end: int) -> Passage:
    return Passage.of([Piece(source[start:end], start, end)], Form.HIDDEN)


def is_a_worded_comment(source: str, aside: Aside) -> bool:
    return source.startswith("<!--", aside.start) and any(aside_passages(source, aside))


def aside_passages(source: str, aside: Aside) -> Iterator[Passage]:
    text = source[aside.start : aside.end]
    if _XML_DECLARATION.fullmatch(text):
        return
    if linking := _DOCTYPE.fullmatch(text) or _STYLESHEET.fullmatch(text):
        said = linking[1] or ""
    else:
        said = text.strip("<!?/->* \t\r\n")
    if not is_inert(said):
        yield hidden(source, *aside)


def attribute_passages(source: str, attribute: Attribute) -> Iterator[Passage]:
    passage = Passage.of(pieces_of(source, attribute.value), Form.CODED)
    if not is_inert(passage.text):
        yield passage


def check_names(root: Element) -> None:
    """Names cannot be cut without breaking the document, so text spelled in them makes it unreadable."""
    names: dict[str, None] = {}
    for element in root.descendants():
        names[element.name] = None
        names.update((attribute.name, None) for attribute in element.attributes)
    one_word = " ".join(name for name in names if name.isalpha() and (name.islower() or name.istitle()))
    if not all(map(is_inert, names)) or reads_as_sentence(one_word):
        raise Unreadable("the names of elements or attributes spell out text")
