"""What happened in a period, by source: the grounds for enforcing, and an auditor's monthly report."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from chartsieve.audit.archive import Archive
from chartsieve.audit.explain import when
from chartsieve.audit.modes import Mode, mode_of
from chartsieve.audit.period import Period
from chartsieve.audit.rates import Rate, Tally, rate_over
from chartsieve.audit.rows import Standing
from chartsieve.audit.search import Entry, deliveries, entries_in, is_source, with_term
from chartsieve.domain.records import Outcome
from chartsieve.domain.spans import Action, Form
from chartsieve.events.schema import Event, ReviewOutcome, SpanMark


class Section(BaseModel, frozen=True):
    source: str
    mode: Mode
    notes: int
    outcomes: dict[str, int]
    checked_again: int
    characters: int
    characters_withheld: int
    waiting: int
    reviews: dict[str, int]
    overrides: int
    median_seconds_to_review: float | None
    longest_seconds_to_review: float | None
    marked_notes: int
    sound_judgments_withheld: Rate | None
    unsound_spans_passed: Rate | None
    withheld_spans_sound: Rate | None

    def in_words(self) -> dict[str, str]:
        share = f"{self.characters_withheld / self.characters:.1%}" if self.characters else "no text"
        words = {"Notes": f"{self.notes:,}{_listed(self.outcomes)}", "Text withheld": share}
        if self.checked_again:
            words["Checked again"] = f"{self.checked_again:,}"
        if self.mode is Mode.LIVE:
            words["Still awaiting review"] = f"{self.waiting:,}"
            words["Reviews"] = f"{sum(self.reviews.values()):,}{_listed(self.reviews)}"
            words["Overrides"] = f"{self.overrides:,}"
        if self.median_seconds_to_review is not None and self.longest_seconds_to_review is not None:
            median, longest = map(_duration, (self.median_seconds_to_review, self.longest_seconds_to_review))
            words["Time to review"] = f"median {median}, longest {longest}"
        if self.mode is not Mode.TRIAL:
            words["Notes marked"] = f"{self.marked_notes:,}"
        rates = {
            "Sound judgments that were withheld": self.sound_judgments_withheld,
            "Unsound spans that passed with no flag": self.unsound_spans_passed,
            "Withheld spans that were sound": self.withheld_spans_sound,
        }
        return words | {
            name: str(rate or "none was marked") for name, rate in rates.items() if self.marked_notes
        }


class Report(BaseModel, frozen=True):
    version: Literal[1] = 1
    since: datetime | None
    until: datetime | None
    sections: list[Section]

    @property
    def period_in_words(self) -> str:
        since, until = (when(end) if end else None for end in (self.since, self.until))
        return f"From {since or 'the first event'} to {until or 'now'}. Intervals are 95%."


@dataclass
class _Counts:
    outcomes: Counter[str] = field(default_factory=Counter)
    reviews: Counter[str] = field(default_factory=Counter)
    checked_again: int = 0
    characters: int = 0
    withheld: int = 0
    waiting: int = 0
    overrides: int = 0
    waits: list[float] = field(default_factory=list)
    markings: list[Event] = field(default_factory=list)

    def add_note(self, entry: Entry, marking: Event | None) -> None:
        event = entry.event
        self.waiting += event.awaits_review and not entry.settled
        self.markings += filter(None, [marking])
        if event.recheck:
            self.checked_again += 1
            return
        self.outcomes[event.outcome] += 1
        if event.characters:
            self.characters += event.characters
            self.withheld += (
                event.characters if event.outcome == Outcome.HELD else _withheld_characters(event)
            )

    def add_review(self, review: Event, subject: Event) -> None:
        self.reviews[review.outcome] += 1
        withdraws_text = review.outcome == ReviewOutcome.WITHDRAWN and subject.outcome != Outcome.HELD
        self.overrides += review.outcome == ReviewOutcome.RELEASED or withdraws_text
        if subject.awaits_review and not (review.about and review.about.corrects):
            self.waits.append(max(0, (review.recorded - subject.recorded).total_seconds()))

    def section(self, source: str, mode: Mode) -> Section:
        return Section(
            source=source,
            mode=mode,
            notes=self.outcomes.total(),
            outcomes=dict(sorted(self.outcomes.items())),
            checked_again=self.checked_again,
            characters=self.characters,
            characters_withheld=self.withheld,
            waiting=self.waiting,
            reviews=dict(sorted(self.reviews.items())),
            overrides=self.overrides,
            median_seconds_to_review=statistics.median(self.waits) if self.waits else None,
            longest_seconds_to_review=max(self.waits, default=None),
            marked_notes=len(self.markings),
            sound_judgments_withheld=self._rate(_is_withheld, among=lambda mark: mark.sound is True),
            unsound_spans_passed=self._rate(_passed, among=lambda mark: mark.sound is False),
            withheld_spans_sound=self._rate(
                lambda mark: bool(mark.sound),
                among=lambda mark: _is_withheld(mark) and mark.sound is not None,
            ),
        )

    def _rate(self, counts: Callable[[SpanMark], bool], *, among: Callable[[SpanMark], bool]) -> Rate | None:
        notes = (list(filter(among, marking.marks)) for marking in self.markings)
        return rate_over([Tally(sum(map(counts, marks)), len(marks)) for marks in notes])


def report_for(archive: Archive, period: Period, source: str | None = None) -> Report:
    """A review counts when it was made, and a mark when its note was checked."""
    markings = standing_markings(archive)
    counts: dict[tuple[str, Mode], _Counts] = defaultdict(_Counts)
    for entry in _first_deliveries(archive, period):
        event = entry.event
        if event.is_note:
            counts[event.source, mode_of(event)].add_note(entry, markings.get(event.id))
        elif event.settled_message and (found := deliveries(archive, event.settled_message)):
            subject = found[-1].event
            counts[subject.source, mode_of(subject)].add_review(event, subject)
    sections = [
        counts[key].section(*key) for key in sorted(counts) if is_source(archive, key[0], called=source)
    ]
    return Report(since=period.first, until=period.last, sections=sections)


def standing_markings(archive: Archive) -> dict[str, Event]:
    """The latest marking of each note, by the note's id."""
    events = (entry.event for entry in with_term(archive, f"outcome {ReviewOutcome.MARKED}"))
    return {
        each.about.message: each for each in events if each.authentic and each.about and each.about.message
    }


def _first_deliveries(archive: Archive, period: Period) -> Iterator[Entry]:
    clauses = f"events WHERE recorded BETWEEN ? AND ? AND standing != '{Standing.REDELIVERED}'"
    return (
        entry for entry in entries_in(archive, archive.rows(clauses, period.bounds)) if entry.event.authentic
    )


def _withheld_characters(event: Event) -> int:
    withheld = (each for each in event.rulings if each.action is Action.WITHHOLD and each.form is Form.PROSE)
    return sum(each.end - each.start for each in withheld)


def _is_withheld(mark: SpanMark) -> bool:
    return mark.handled is Action.WITHHOLD


def _passed(mark: SpanMark) -> bool:
    return mark.handled is Action.KEEP


def _listed(counts: dict[str, int]) -> str:
    return f" ({', '.join(f'{count:,} {name}' for name, count in counts.items())})" if counts else ""


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s"
