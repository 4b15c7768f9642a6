"""Reads Markdown as it is written, but for the HTML and the link definitions that a renderer hides."""

import re

from chartsieve.documents.asides import hidden
from chartsieve.documents.document import Document
from chartsieve.documents.html import TAGS, read_html
from chartsieve.text.inert import is_wordy
from chartsieve.text.passage import Passage, Piece

_TAG = re.compile(r"<!--|<([a-z][a-z0-9]*)[\s/>]", re.I)
# "[//]: # (text)" is the usual way to write a comment.
_DEFINITION = re.compile(r"""^ {0,3}\[[^\]\n]{1,200}\]:[ \t]*\S++[ \t]+["'(].*""", re.M)


def read_markdown(source: str) -> Document:
    if any(match[1] is None or match[1].lower() in TAGS for match in _TAG.finditer(source)):
        document = read_html(source, keep_lines=True)
    else:
        document = Document(source, [Passage.of([Piece(source, 0, len(source))])])
    comments = (match for match in _DEFINITION.finditer(source) if " # " in match[0] or is_wordy(match[0]))
    document.passages += (hidden(source, *match.span()) for match in comments)
    return document
