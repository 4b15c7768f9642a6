"""What the notes lane says about one message."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from chartsieve.models.job import Usage
from chartsieve.vocabulary import Identity, Outcome, Result, Span


@dataclass(frozen=True)
class Scan:
    outcome: Outcome
    # What subscribers get: the record when clean or sanitized, a placeholder with no text when held,
    # and None when rejected or when the input was a tombstone.
    output: bytes | None = field(default=None, repr=False)
    reason: str | None = None  # the cause of `held` or `rejected`
    spans: Sequence[Span] = ()
    evidence: Sequence[Span | Result] = ()
    identity: Identity = field(default_factory=Identity)
    changes: Sequence[str] = ()  # edits other than withheld spans, such as a dropped signature
    usage: Usage = field(default_factory=Usage)

    @property
    def flags(self) -> int:
        return sum(span.flag is not None for span in self.spans)
