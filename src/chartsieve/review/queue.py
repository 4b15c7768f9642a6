"""The messages that wait for a reviewer."""

from collections.abc import Iterator

from chartsieve.audit.archive import Archive
from chartsieve.audit.rows import AWAITING
from chartsieve.audit.search import BY_TERM, Entry, deliveries, entries_in


def awaiting_review(archive: Archive) -> Iterator[Entry]:
    """Held and flagged messages that nobody has settled, the oldest first."""
    unsettled = "NOT EXISTS (SELECT 1 FROM terms WHERE term = 'settled ' || json_extract(event, '$.id'))"
    clauses = f"{BY_TERM} WHERE term = ? AND {unsettled} ORDER BY terms.recorded, terms.number"
    for entry in entries_in(archive, archive.rows(clauses, (AWAITING,))):
        if entry.event.authentic and deliveries(archive, entry.event.id)[-1].row == entry.row:
            yield entry
