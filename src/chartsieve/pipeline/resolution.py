"""What the decisions lane says about one request."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from enum import StrEnum

from chartsieve.models.job import Usage
from chartsieve.vocabulary import Identity, Result, Span

FORMAT_VERSION = 1


class Status(StrEnum):
    CONFIRMED = "confirmed"
    REVISED = "revised"
    REDECIDE = "redecide"
    NEEDS_REVIEW = "needs_review"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Resolution:
    status: Status
    initial: str | None = field(default=None, repr=False)
    answer: str | None = field(default=None, repr=False)
    record_json: str = field(default="null", repr=False)  # as source, so that 0.40 stays 0.40
    spans: Sequence[Span] = ()
    evidence: Sequence[Span | Result] = ()
    error: str | None = None
    malformed: bool = False  # the error is the caller's
    id: str | int | None = field(default=None, repr=False)
    identity: Identity = field(default_factory=Identity)
    usage: Usage = field(default_factory=Usage)
    decider_usage: Usage = field(default_factory=Usage)  # the protected system's part of `usage`
    route: str | None = None
    reason: str | None = None  # why an answer held, moved or needs review
    flagged: Sequence[str] = field(default=(), repr=False)  # committee members
    more: Mapping[str, object] = field(default_factory=dict, repr=False)  # the fields of one kind of request

    @property
    def flags(self) -> int:
        return sum(span.flag is not None for span in self.spans)

    def to_json(self) -> bytes:
        """One line."""
        fields = {
            "version": FORMAT_VERSION,
            "id": self.id,
            "status": self.status,
            "initial": self.initial,
            "answer": self.answer,
            "error": self.error,
            "spans": [span.to_json() for span in self.spans],
            "flagged": list(self.flagged),
            "reason": self.reason,
            "route": self.route,
            **self.more,
            "usage": asdict(self.usage),
            "decider_usage": asdict(self.decider_usage),
        }
        record = re.sub(r"[\r\n][ \t\r\n]*", "", self.record_json)  # JSON has no raw line break in a string
        return f'{json.dumps(fields)[:-1]}, "record": {record}}}'.encode()
