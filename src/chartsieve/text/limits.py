"""Limits on input, each set above what real feeds bring."""

from chartsieve.domain.errors import Malformed

MIB = 1 << 20

MESSAGE_BYTES = 32 * MIB
JSON_DEPTH = 100
MARKUP_DEPTH = 200  # This counts nested elements in XML and HTML, and groups in RTF.
WRAPPINGS = 4  # This counts envelopes in envelopes, or attachments in attachments.
NODES = 1_000_000  # This counts one document's JSON values, markup tokens, RTF tokens or HL7 v2 components.
SPANS = 300_000
GZIP_RATIO = 200
PDF_PAGES = 500
PDF_CONTENT_BYTES = 8 * MIB


class Hostile(Malformed):
    """Input built to exhaust or mislead a parser. Even inside an attachment it rejects the message."""


def check(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise Hostile(f"over the limit of {limit:,} {what}")
