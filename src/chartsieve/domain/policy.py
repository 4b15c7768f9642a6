"""What a source's settings say about how its messages are checked."""

from enum import StrEnum


class Trust(StrEnum):
    ATTESTED = "attested"
    UNTRUSTED = "untrusted"


class Policy(StrEnum):
    GUARDED = "guarded"
    PAPER = "paper"
    FINDINGS_ONLY = "findings-only"
