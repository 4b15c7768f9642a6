"""The page that `scan --report` writes."""

from collections import Counter
from pathlib import Path

from chartsieve.events.schema import Event
from chartsieve.vocabulary import Outcome
from chartsieve.web.marking import Marked, mark
from chartsieve.web.rendering import render


class Report:
    def __init__(self) -> None:
        self._records: list[tuple[str, Event, Marked]] = []

    def add(self, name: str, value: bytes, event: Event, *, plain_text: bool) -> None:
        marked = mark(value, event, plain_text=plain_text)
        if not marked.unread:
            marked.source = ""  # it would double the size of the page
        self._records.append((name, event, marked))

    def write(self, file: Path) -> None:
        counts = Counter(event.outcome for _, event, _ in self._records)
        # What changed is what a reader came for.
        records = sorted(self._records, key=lambda record: record[1].outcome == Outcome.CLEAN)
        file.touch(mode=0o600)
        file.write_bytes(render("report", records=records, counts={kind: counts[kind] for kind in Outcome}))
