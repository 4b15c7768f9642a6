"""The page that `scan --report` writes."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from chartsieve.console.marking import Marked, mark
from chartsieve.console.rendering import render
from chartsieve.domain.records import Outcome
from chartsieve.events.schema import Event


class _ReportedRecord(NamedTuple):
    name: str
    event: Event
    marked: Marked


class Report:
    def __init__(self) -> None:
        self._records: list[_ReportedRecord] = []

    def add(self, name: str, value: bytes, event: Event, *, plain_text: bool) -> None:
        marked = mark(value, event, plain_text=plain_text)
        if not marked.unread:
            marked.source = ""  # The source would double the size of the page.
        self._records.append(_ReportedRecord(name, event, marked))

    def write(self, file: Path) -> None:
        counts = Counter(record.event.outcome for record in self._records)
        # Clean records come last, because a reader looks for what changed.
        records = sorted(self._records, key=lambda record: record.event.outcome == Outcome.CLEAN)
        file.touch(mode=0o600)
        file.write_bytes(render("report", records=records, counts={kind: counts[kind] for kind in Outcome}))
