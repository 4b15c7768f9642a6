"""A message as spans to judge, and the copy that lacks some of them."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

from chartsieve.domain.facts import Fact
from chartsieve.domain.patients import PatientId
from chartsieve.domain.spans import Form, Place, Span
from chartsieve.fhir.attachments import Fetched
from chartsieve.messages.format import Copy, Parsed
from chartsieve.messages.sniff import parse_message
from chartsieve.messages.unstructured import PlainText
from chartsieve.text import limits
from chartsieve.text.copies import what_goes
from chartsieve.text.invisible import as_meant, without_unseen
from chartsieve.text.lists import with_lead_ins
from chartsieve.text.lookalikes import fold
from chartsieve.text.passage import Cuts, Edit, Passage
from chartsieve.text.spans import LocatedSpan, locate_spans, parted


class Message:
    def __init__(
        self, value: bytes, parsed: Parsed, fetched: Fetched, keep_unread: bool = False, path: str = ""
    ) -> None:
        self._value, self._parsed, self._path = value, parsed, path
        self._reading = parsed.read(fetched, keep_unread).below(path)
        located_spans = (located for passage in self._reading.passages for located in locate_spans(passage))
        self._located_spans = limits.collect(located_spans, limits.SPANS, "spans")
        self.statements = statements = parsed.statements().below(path)
        self.facts: Sequence[Fact] = statements.facts
        dated = {path: entry.moment for entry in statements.entries for path in entry.paths if entry.moment}
        self._moments = {**self._reading.moments, **dated}
        self.spans: Sequence[Span] = [self._dated(located.span) for located in self._located_spans]
        self.results = self._reading.results
        self.identity = parsed.identity

    def without(self, withheld: Sequence[Span], marks: Cuts | None = None) -> Copy:
        """Makes the copy that lacks the withheld spans.

        It has the same bytes, unless something is withheld or some content cannot be published as it came.
        """
        named, entailed = what_goes(withheld, self._located_spans)
        cuts: dict[Passage, list[Edit]] = {passage: [*edits] for passage, edits in (marks or {}).items()}
        for located in named | entailed:
            cuts.setdefault(located.passage, []).extend(located.cuts)
        copy = self._reading.write(cuts) or Copy(self._value)
        return replace(copy, entailed=[self._dated(located.span) for located in entailed], cuts=cuts)

    def with_lead_ins(self, labelled: Sequence[Span]) -> Sequence[Span]:
        return with_lead_ins(labelled, self._located_spans)

    @property
    def value(self) -> bytes:
        return self._value

    @property
    def patients(self) -> set[PatientId | None]:
        """The patients about whom the message has prose or facts.

        None stands for one that it does not name.
        """
        prose = (span for span in self.spans if span.form is Form.PROSE)
        return {*(span.patient for span in prose), *(fact.patient for fact in self.facts)}

    @property
    def moment(self) -> str:
        """The date of its latest prose. It is empty if any of the prose has none."""
        moments = {span.moment for span in self.spans if span.form is Form.PROSE}
        return max(moments) if moments and all(moments) else ""

    @property
    def passages(self) -> Sequence[Passage]:
        return self._reading.passages

    def passages_of(self, copy: Copy) -> Sequence[Passage]:
        """The text of a copy of this message, as a subscriber's reader would find it."""
        parsed = parse_message(copy.value, plain_text=isinstance(self._parsed, PlainText))
        return parsed.read({}, True).below(self._path).passages

    @property
    def fields(self) -> dict[str, str]:
        """What each path holds, where the format says."""
        return {passage.path: passage.caption for passage in self._reading.passages}

    def layout(self, places: Container[Place]) -> dict[Passage, list[LocatedSpan]]:
        """Each passage that has spans, with where they lie in it.

        A sentence is parted at the clauses named.
        """
        located_spans: dict[Passage, list[LocatedSpan]] = defaultdict(list)
        for located in self._located_spans:
            located_spans[located.passage] += parted(located, places)
        return located_spans

    def _dated(self, span: Span) -> Span:
        path, moments = span.path, self._moments
        while moments and path and path not in moments:
            path = path.rpartition("/")[0]
        return replace(span, moment=moments[path]) if moments.get(path) else span

    def as_text(self) -> str:
        """The record as a model would meet it: prose, hidden text, names and results, each copy once."""
        if isinstance(self._parsed, PlainText):
            return self._parsed.text
        return "\n".join([*self._paragraphs(), *dict.fromkeys(result.text for result in self.results)])

    def _paragraphs(self) -> Iterator[str]:
        sentences: dict[Passage, set[str]] = defaultdict(set)
        for located in self._located_spans:
            if located.span.form is Form.PROSE:
                sentences[located.passage].add(located.span.text)
        seen: set[tuple[PatientId | None, str]] = set()
        for passage in self._reading.passages:
            text = fold(without_unseen(as_meant(passage.text))).strip()
            if (
                (passage.whole and passage.form is not Form.HIDDEN)
                or not text
                or passage.caption.endswith(".meta")
            ):
                continue
            if passage.form is Form.CODED and passage.caption:
                text = f"{passage.caption}: {text}"
            parts = sentences[passage] if passage.form is Form.PROSE else {text}
            if new := {(passage.patient, part) for part in parts} - seen:
                seen |= new
                yield text


def read_message(
    value: bytes,
    *,
    plain_text: bool = False,
    media_type: str | None = None,
    attachments: Fetched | None = None,
) -> Message:
    """Reads a message into spans.

    It raises Malformed for what is not a message, and Unreadable for one whose text cannot be read.
    """
    return Message(
        value, parse_message(value, plain_text=plain_text, media_type=media_type), attachments or {}
    )


def read_around_unread(value: bytes) -> Message:
    """Reads what can be read of a held message, for its reviewer, and leaves the rest as it came."""
    return Message(value, parse_message(value), {}, keep_unread=True)
