"""Outcomes over time, by source."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from chartsieve.audit.archive import Archive
from chartsieve.audit.modes import CONSOLE
from chartsieve.audit.rows import RECHECKED, Standing, milliseconds
from chartsieve.events.schema import ReviewOutcome

_COUNTS = f"""
    SELECT source, (recorded - ?1) / ?2, outcome, count(*) FROM events INDEXED BY events_by_time
    WHERE recorded >= ?1 AND recorded < ?3 AND standing = ?4
    AND number NOT IN (SELECT number FROM terms WHERE term = '{RECHECKED}' AND recorded >= ?1)
    GROUP BY 1, 2, 3"""


@dataclass(frozen=True)
class Trend:
    starts: list[datetime]
    step: timedelta
    sources: dict[str, list[Counter[str]]]  # Each source has a count of outcomes for each step.


def trend(archive: Archive, step: timedelta, steps: int) -> Trend:
    """Of the inputs to both lanes, each counted once, in the steps up to and including the present one.

    The console's only inputs are trials, which are left out.
    """
    width = round(step.total_seconds() * 1000)
    end = (milliseconds(datetime.now(UTC)) // width + 1) * width
    start = end - steps * width
    sources: dict[str, list[Counter[str]]] = defaultdict(lambda: [Counter() for _ in range(steps)])
    for source, index, outcome, count in archive.db.execute(_COUNTS, (start, width, end, Standing.FIRST)):
        if outcome not in tuple(ReviewOutcome) and source != CONSOLE:
            sources[source][index][outcome] = count
    first = datetime.fromtimestamp(start / 1000, UTC)
    return Trend([first + index * step for index in range(steps)], step, dict(sources))
