"""A share of spans with its 95% interval, when whole notes and not single spans were drawn."""

from collections.abc import Sequence
from typing import NamedTuple

from pydantic import BaseModel


class Tally(NamedTuple):
    """One note's spans."""

    hits: int
    of: int


class Rate(BaseModel, frozen=True):
    count: int
    of: int
    low: float
    high: float

    def __str__(self) -> str:
        return (
            f"{self.count:,} of {self.of:,}, {self.count / self.of:.1%} ({self.low:.1%} to {self.high:.1%})"
        )


def rate_over(notes: Sequence[Tally]) -> Rate | None:
    """Wilson's interval at the effective sample size (Kish 1965), since a note's spans err together."""
    from scipy.stats import binomtest

    notes = [note for note in notes if note.of]
    count, of = sum(note.hits for note in notes), sum(note.of for note in notes)
    if not of:
        return None
    share, size = count / of, len(notes)
    spread = sum((note.hits - share * note.of) ** 2 for note in notes) / of**2
    # With no spread there is nothing to show that spans vary apart, so each note counts once.
    if size > 1 and spread > 1e-12:
        size = max(1, min(of, int(share * (1 - share) / (spread * size / (size - 1)))))
    low = binomtest(int(share * size + 1e-9), size).proportion_ci(method="wilson").low
    high = binomtest(size - int((1 - share) * size + 1e-9), size).proportion_ci(method="wilson").high
    return Rate(count=count, of=of, low=low, high=high)
