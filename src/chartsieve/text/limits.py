"""Limits on input, each set above what real feeds bring."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

from chartsieve.domain.errors import Malformed

Item = TypeVar("Item")

MIB = 1 << 20

MESSAGE_BYTES = 32 * MIB
JSON_DEPTH = 100
MARKUP_DEPTH = 200  # This counts nested elements in XML and HTML, and groups in RTF.
WRAPPINGS = 4  # This counts envelopes in envelopes, or attachments in attachments.
NODES = 1_000_000  # This counts one document's JSON values, markup tokens, RTF tokens or HL7 v2 components.
SPANS = 300_000
GZIP_RATIO = 200
PDF_PAGES = 500
UNZIPPED_BYTES = 64 * MIB
SCANNED_PAGES = 200
PICTURE_PIXELS = 80_000_000  # A legal page at 600 dots an inch has 43 million.
PAGE_MARKS = 200_000  # This counts the characters of one PDF page, and likewise the things drawn on it.
PAGED_CHARACTERS = 4_000_000

# These confine the process that reads a PDF or a picture. Past them the content is unread, not hostile.
READER_BYTES = 2048 * MIB
PAGE_SECONDS = 60  # This is processor time, as is the next.
FILE_SECONDS = 1500
READER_SILENCE_SECONDS = 300


class Hostile(Malformed):
    """Input built to exhaust or mislead a parser. Even inside an attachment it rejects the message."""


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise Hostile(f"over the limit of {limit:,} {what}")


def collect(items: Iterable[Item], limit: int, what: str) -> list[Item]:
    """Raises Hostile at the first item past the limit, so that the rest are never made."""
    collected = list(islice(items, limit + 1))
    check(len(collected), limit, what)
    return collected
