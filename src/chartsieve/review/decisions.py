"""A reviewer's decision on a message, in the signed form in which it travels to the worker."""

import json
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from chartsieve.keys import Key, Keyring, canonical


class ReviewDecision(StrEnum):
    RELEASE = "release"
    REJECT = "reject"


class Review(BaseModel, frozen=True):
    version: Literal[1] = 1
    decision: ReviewDecision
    reviewer: str
    via: str
    reason: str
    # Where the reviewer's view of each audit partition ended. The worker reads on from there.
    seen: dict[int, int]
    event: str  # The message's own audit event.
    publishes: bool = True  # It is false for a rejection that leaves subscribers' copy as it is.

    def to_json(self, key: Key) -> bytes:
        fields = self.model_dump(mode="json")
        return json.dumps(fields | {"signature": key.sign("review", canonical(fields))}).encode()


def read_review(value: bytes | None, keyring: Keyring) -> Review | None:
    """None unless one of our keys signed it."""
    try:
        fields = json.loads(value or b"")
        signature = fields.pop("signature")
        return Review(**fields) if keyring.vouches("review", canonical(fields), signature) else None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
