"""A stored message as a reviewer meets it, and the copy that goes out after their choice."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from chartsieve.domain.errors import ChartsieveError, Unreadable
from chartsieve.domain.records import Outcome
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Action, Basis, Flag, Form, Label, Place, Span, Verdict
from chartsieve.events.schema import Answer, Event, Ruling, SpanMark
from chartsieve.messages import Message, read_around_unread, read_message
from chartsieve.messages.format import Copy
from chartsieve.review.decisions import Choice, ReviewDecision, SpanAt
from chartsieve.text.copies import copies_of
from chartsieve.text.passage import Passage
from chartsieve.text.spans import LocatedSpan

_BY_THE_MODEL = (None, Basis.SCORE, Basis.NEIGHBOUR, Basis.UNLABELLED)


class ReviewRefused(ChartsieveError):
    pass


@dataclass(frozen=True)
class Revision:
    copy: Copy = field(repr=False)
    withheld: frozenset[SpanAt]  # All that the copy lacks, with whatever had to go along.
    marks: Sequence[SpanMark]


class ListedSpan(NamedTuple):
    number: int
    text: str
    ruling: Ruling | None
    at: SpanAt

    @property
    def action(self) -> Action:
        return self.ruling.action if self.ruling else Action.KEEP

    @property
    def is_decided_by_a_rule(self) -> bool:
        ruling = self.ruling
        return ruling is not None and (
            ruling.basis not in _BY_THE_MODEL or ruling.flag is Flag.DISAGREES_WITH_RESULT
        )


class StoredNote:
    def __init__(self, value: bytes, subject: Event) -> None:
        self.subject = subject
        self.message = _read(value)
        self.rulings = {SpanAt.of(ruling): ruling for ruling in subject.rulings}
        findings = {place for found in subject.findings.values() for place in found.spans}
        self.layout = self.message.layout(findings | {at.place for at in self.rulings})
        self.located = {SpanAt.of(each.span): each for found in self.layout.values() for each in found}
        ruled = span_numbers(subject)
        others = (at for at in self.located if at not in ruled)
        self.numbers = ruled | {at: number for number, at in enumerate(others, len(ruled) + 1)}
        self.withheld = {at for at, ruling in self.rulings.items() if ruling.action is Action.WITHHOLD}

    @property
    def visible(self) -> list[ListedSpan]:
        """The prose and whatever else was ruled on, in reading order."""
        return [
            self.listed(at)
            for at in self.located
            if at.form is Form.PROSE or (at in self.rulings and at.form is not Form.HIDDEN)
        ]

    @cached_property
    def labelled(self) -> dict[SpanAt, Span]:
        """The spans with their labels and lead-ins, which decide how far their copies are sought."""
        spans = [
            replace(each.span, label=self.rulings[at].label if at in self.rulings else Label.FINDING)
            for at, each in self.located.items()
        ]
        return dict(zip(self.located, self.message.with_lead_ins(spans), strict=True))

    def listed(self, at: SpanAt) -> ListedSpan:
        text = self.located[at].span.text if at in self.located else ""
        return ListedSpan(self.numbers[at], text, self.rulings.get(at), at)

    def withheld_under(self, choice: Choice) -> set[SpanAt]:
        """What a choice's copy lacks. For a placeholder, it is what the check withheld."""
        if choice.decision is not ReviewDecision.RELEASE:
            return self.withheld
        try:
            return set(self.revised(choice.overruled).withheld)
        except ReviewRefused:
            return self.withheld.symmetric_difference(choice.overruled or ()) & self.numbers.keys()

    def findings(self, name: str) -> list[str]:
        return findings_in(self.message, self.layout, self.subject).get(name, [])

    def numbered(self, numbers: Iterable[int]) -> tuple[SpanAt, ...]:
        spans = {number: at for at, number in self.numbers.items()}
        if unknown := [number for number in numbers if number not in spans]:
            raise ReviewRefused(f"it has no span {unknown[0]}: its spans are numbered 1 to {len(spans)}")
        return tuple(spans[number] for number in sorted(set(numbers)))

    def overruling(self, *, restored: Collection[int], withheld: Collection[int]) -> tuple[SpanAt, ...]:
        """A mistyped number must not do the opposite of what was meant."""
        for at in self.numbered(restored):
            if at not in self.withheld:
                raise ReviewRefused(f"span {self.numbers[at]} was not withheld, so it cannot be restored")
        for at in self.withheld.intersection(self.numbered(withheld)):
            raise ReviewRefused(f"span {self.numbers[at]} is withheld already")
        return self.numbered([*restored, *withheld])

    def revised(self, overruled: Collection[SpanAt] | None) -> Revision:
        """Makes the copy in which those spans are overruled. With None, every withheld span is restored.

        The reviewer vouches for what a person can see, so hidden text always goes.
        """
        going = set() if overruled is None else self._going(set(overruled))
        going |= {at for at in self.located if at.form is Form.HIDDEN}
        copy = self.message.without(self._spans(going))
        gone = going | self._within(copy.entailed)
        if stuck := self.withheld.intersection(overruled or (), gone):
            raise ReviewRefused(
                f"span {min(self.numbers[at] for at in stuck)} repeats text that stays withheld, or is in a "
                "list that such text introduces: restore that text too"
            )
        if going and copy.value == self.message.value:
            raise ReviewRefused("the text to withhold cannot be cut from this message: withdraw the message")
        added = sorted(set(overruled or ()) - self.withheld, key=self.numbers.__getitem__)
        marks = [*marks_on_withheld(self.subject, restored=self.withheld - gone), *map(self._mark, added)]
        return Revision(copy, frozenset(gone), marks)

    def _going(self, overruled: set[SpanAt]) -> set[SpanAt]:
        if not self.located.keys() >= self.withheld | overruled:
            raise ReviewRefused(
                "this release divides the text otherwise than the one that checked it, so single spans "
                "cannot be named: run `chartsieve reprocess`, or decide on the whole message"
            )
        if hidden := [self.numbers[at] for at in overruled if at.form is Form.HIDDEN]:
            raise ReviewRefused(f"span {min(hidden)} is hidden text, which is never published")
        restored = overruled & self.withheld
        restored |= {twin for at in restored for twin in self._twins(at)}
        causes = {at for at in self.withheld if not _went_by_a_rule(self.rulings[at])}
        # What went only because of other text comes back with that text, and the cut decides that afresh.
        dependent = self._within(self.message.without(self._spans(causes)).entailed) - causes
        return (self.withheld - restored - dependent) | (overruled - self.withheld)

    def _twins(self, at: SpanAt) -> list[SpanAt]:
        """The same statement elsewhere in the message. Left withheld, each would take this one with it."""
        visible = (other for other in self.withheld if other.form is not Form.HIDDEN)
        copies = [other for other in visible if self._is_copy(other, of=at)]
        return [other for other in copies if self._is_copy(at, of=other)]

    def _is_copy(self, at: SpanAt, *, of: SpanAt) -> bool:
        return bool(copies_of(self._spans([of]), [self.located[at]]))

    def _spans(self, spans: Iterable[SpanAt]) -> list[Span]:
        return [self.labelled[at] for at in spans]

    def _within(self, spans: Sequence[Span]) -> set[SpanAt]:
        """A cut may take a whole sentence that the checker had ruled on clause by clause."""
        return {
            at
            for span in spans
            for at, located in self.located.items()
            if (at.place.path, at.form) == (span.path, span.form)
            and span.start <= located.span.start < span.end
        }

    def _mark(self, at: SpanAt) -> SpanMark:
        was_flagged = at in self.rulings and self.rulings[at].action is Action.FLAG
        span = self.located[at].span
        return (
            span_mark(span, Action.FLAG, Answer.RIGHT)
            if was_flagged
            else span_mark(span, Action.KEEP, Answer.WRONG)
        )


def findings_in(
    message: Message, layout: Mapping[Passage, Sequence[LocatedSpan]], event: Event
) -> dict[str, list[str]]:
    """The text at each origin, by set. An Observation with components has several results in one place."""
    texts_at: dict[Place, list[str]] = defaultdict(list)
    spans = (each.span for found in layout.values() for each in found if each.span.form is Form.PROSE)
    findings: list[Span | Result] = [*spans, *message.results]
    for finding in findings:
        texts_at[finding.place].append(finding.as_finding)
    return {
        name: list(dict.fromkeys(text for origin in found.origins for text in texts_at[origin]))
        for name, found in event.findings.items()
    }


def span_numbers(subject: Event) -> dict[SpanAt, int]:
    """The withheld spans count from 1 in reading order, and the other ruled spans follow them."""
    rulings = sorted(subject.rulings, key=lambda ruling: ruling.action is not Action.WITHHOLD)
    return {at: number for number, at in enumerate(dict.fromkeys(map(SpanAt.of, rulings)), 1)}


def marks_on_withheld(subject: Event, restored: Collection[SpanAt] = ()) -> list[SpanMark]:
    return [
        span_mark(ruling, Action.WITHHOLD, Answer.WRONG if SpanAt.of(ruling) in restored else Answer.RIGHT)
        for ruling in subject.rulings
        if ruling.action is Action.WITHHOLD and ruling.form is not Form.HIDDEN
    ]


def overruled_by(review: Event, subject: Event) -> tuple[SpanAt, ...]:
    """The spans that a review restored or withheld. A release with no marks restored every one."""
    if review.about and review.about.decision == ReviewDecision.RELEASE and not review.marks:
        return tuple(map(SpanAt.of, marks_on_withheld(subject)))
    is_confirmed = (Action.WITHHOLD, Answer.RIGHT)
    return tuple(SpanAt.of(mark) for mark in review.marks if (mark.handled, mark.answer) != is_confirmed)


def overrulings(review: Event) -> tuple[int, int]:
    """How many spans the review restored, and how many more it withheld."""
    restored = sum(mark.handled is Action.WITHHOLD and mark.answer is Answer.WRONG for mark in review.marks)
    return restored, sum(mark.handled is not Action.WITHHOLD for mark in review.marks)


def leaves_a_placeholder(choice: Choice, subject: Event) -> bool:
    accepts_a_hold = choice.decision is ReviewDecision.ACCEPT and subject.outcome == Outcome.HELD
    return choice.decision is ReviewDecision.REJECT or accepts_a_hold


def revision_for(choice: Choice, note: StoredNote) -> Revision:
    """The copy of a choice that leaves subscribers with text."""
    return note.revised(() if choice.decision is ReviewDecision.ACCEPT else choice.overruled)


def _read(value: bytes) -> Message:
    try:
        return read_message(value)
    except Unreadable:
        return read_around_unread(value)


def _went_by_a_rule(ruling: Ruling) -> bool:
    # Older events record no basis. In them, only a rule withholds a finding or a supported judgment.
    is_harmless = ruling.label in (Label.FINDING, Label.OTHER) or ruling.verdict is Verdict.SUPPORTED
    return ruling.basis == Basis.RULE if ruling.basis else is_harmless


def span_mark(span: Span | Ruling, handled: Action, answer: Answer) -> SpanMark:
    return SpanMark(
        path=span.path, start=span.start, end=span.end, form=span.form, handled=handled, answer=answer
    )
