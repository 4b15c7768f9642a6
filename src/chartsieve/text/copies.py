"""Finds what must go with a withheld span: its copies, and the list that it introduced."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise

from chartsieve.domain.errors import Unreadable
from chartsieve.domain.patients import PatientId
from chartsieve.domain.spans import Form, Label, Span
from chartsieve.text.sentences import LIST_ITEM, is_finished, is_labelled
from chartsieve.text.spans import LocatedSpan, parted
from chartsieve.text.words import NEGATIONS, SENTENCE_WORDS, STOPPING

Words = tuple[str, ...]

_WORD = re.compile(r"[^\W_]+|[<>≤≥+]")
_NEW_LINE = re.compile(r"[\r\n]")
_BLANK_LINE = re.compile(r"\n\s*\n|\r\r")
_INDENTED = re.compile(r"[\r\n][ \t]+\Z")
_FORBIDDING = NEGATIONS | STOPPING | {"no", "t", "contraindicated"}  # The "t" is what is left of "don't".
_DENYING = _FORBIDDING | {"without", "denies", "negative"}
_POINTING = frozenset(("these", "those", "following", "below", "listed"))
_WORDS_A_DENIAL_REACHES = 3
# Fewer words than this turn up inside other sentences by chance.
_DISTINCTIVE = 4
# The search is linear on real text. These keep it so on text that is built to repeat itself.
_EFFORT_A_WORD = 20
_LEAST_EFFORT = 1_000_000


def what_goes(
    withheld: Sequence[Span], located_spans: Sequence[LocatedSpan]
) -> tuple[set[LocatedSpan], set[LocatedSpan]]:
    """The withheld spans where they lie, and the others that must go with them."""
    places = {(span.path, span.start, span.end, span.form) for span in withheld}
    edges = {span.place for span in withheld}
    located_spans = [part for located in located_spans for part in parted(located, edges)]
    named = {
        located
        for located in located_spans
        if (located.span.path, located.span.start, located.span.end, located.span.form) in places
    }
    going = named | copies_of(withheld, located_spans)
    return named, (going | governed_by(going, located_spans)) - named


def copies_of(withheld: Iterable[Span], located_spans: Sequence[LocatedSpan]) -> set[LocatedSpan]:
    """The located spans that repeat a withheld span, alone, after a label or inside a longer sentence."""
    # Hidden text goes for where it is, not for what it says. If it took its copies along, hiding a
    # true finding somewhere would erase that finding.
    originals = _Originals(span for span in withheld if span.form is not Form.HIDDEN)
    return (
        {located for run in _visible_runs(located_spans) for located in originals.found_in(run)}
        if originals.reach
        else set()
    )


class _Originals:
    def __init__(self, spans: Iterable[Span]) -> None:
        # For each wording: whose records it goes from (None: everyone's), and whether from coded fields too.
        self.reach: dict[Words, dict[PatientId | None, bool]] = defaultdict(dict)
        # By opening words, and then by length: the last words.
        self._endings: dict[Words, dict[int, set[str]]] = defaultdict(dict)
        self._effort = _LEAST_EFFORT
        self._messages: set[Words] = set()
        for span in spans:
            # A judgment may be true of another patient. And a drug or a diagnosis that a note lists
            # does not take the coded entry of that name with it.
            is_message = span.label is Label.DIRECTIVE or span.form is Form.CODED
            patient, coded_too = None if is_message else span.patient, is_message or is_finished(span.text)
            if words := _words(span.text):
                self.reach[words][patient] = coded_too or self.reach[words].get(patient, False)
            if is_message:
                self._messages.add(words)
            # Nor does it take every sentence that mentions it, such as the list of current drugs.
            is_name = not coded_too and LIST_ITEM.match(span.text) and SENTENCE_WORDS.isdisjoint(words)
            if len(words) >= _DISTINCTIVE and not is_name:
                self._endings[words[:_DISTINCTIVE]].setdefault(len(words), set()).add(words[-1])

    def found_in(self, run: Sequence[LocatedSpan]) -> Iterator[LocatedSpan]:
        owners: list[LocatedSpan] = []
        stream: list[str] = []
        for located in run:
            words = _words(located.span.text)
            if self._takes(words, located) or self._takes(
                _words(located.span.text.partition(": ")[2]), located
            ):
                yield located
            stream += words
            owners += [located] * len(words)
        # Another rendition may break the same words into other sentences.
        for start, words in self._occurrences(stream):
            # After a denial the words say the opposite, and a planted line must not erase what refutes it.
            before = range(max(start - _WORDS_A_DENIAL_REACHES, 0), start)
            denied = any(stream[at] in _DENYING and owners[at] is owners[start] for at in before)
            if words in self._messages or not denied:
                found = set(owners[start : start + len(words)])
                yield from (located for located in found if self._takes(words, located))

    def _occurrences(self, stream: list[str]) -> Iterator[tuple[int, Words]]:
        self._effort += _EFFORT_A_WORD * len(stream)
        for start in range(len(stream) - _DISTINCTIVE + 1):
            for length, last_words in self._endings.get(
                tuple(stream[start : start + _DISTINCTIVE]), {}
            ).items():
                likely = start + length <= len(stream) and stream[start + length - 1] in last_words
                self._effort -= length if likely else 1
                if self._effort < 0:
                    raise Unreadable("the text is too repetitive to search for copies of what is withheld")
                if likely and (words := tuple(stream[start : start + length])) in self.reach:
                    yield start, words

    def _takes(self, words: Words, located: LocatedSpan) -> bool:
        reach, copy = self.reach.get(words, {}), located.span
        scopes = [scope for scope in (copy.patient, None) if scope in reach] if copy.patient else reach
        return any(copy.form is Form.PROSE or reach[scope] for scope in scopes)


def _words(text: str) -> Words:
    item = LIST_ITEM.match(text)
    return tuple(_WORD.findall(text[item.end() if item else 0 :].casefold()))


def governed_by(withheld: set[LocatedSpan], located_spans: Sequence[LocatedSpan]) -> set[LocatedSpan]:
    """The items under a withheld lead-in. Left without "Do not give:", a list of drugs is an order."""
    governed = set()
    for run in _visible_runs(located_spans):
        listing = in_bullet = forbidden = False
        for before, located in pairwise(run):
            text, gap = located.span.text, located.passage.text[before.cuts[0].end : located.cuts[0].start]
            first = before in withheld and _introduces(before.span.text, text)
            forbidden = (listing and forbidden) or (first and _forbids(before.span.text))
            same_item = not _NEW_LINE.search(gap) or _INDENTED.search(gap) is not None
            in_bullet = bool(LIST_ITEM.match(text)) or (in_bullet and not first and same_item)
            is_item = in_bullet or _is_bare_item(text, gap, first=first) or (forbidden and _is_phrase(text))
            listing = (listing or first) and is_item
            if listing:
                governed.add(located)
    return governed


def _introduces(text: str, following: str) -> bool:
    if text.rstrip("*_").endswith(":"):
        return True
    points_ahead = _forbids(text) and not _POINTING.isdisjoint(_words(text))
    leads_on = not LIST_ITEM.match(text) and (points_ahead or not is_finished(text))
    return leads_on and LIST_ITEM.match(following) is not None


def _forbids(text: str) -> bool:
    return not _FORBIDDING.isdisjoint(_words(text))


def _is_phrase(text: str) -> bool:
    """However it is laid out, a phrase with no grammar of its own may be one more thing forbidden."""
    is_heading = text.startswith("#") or text.endswith(":") or is_labelled(text)
    return not is_heading and SENTENCE_WORDS.isdisjoint(_words(text))


def _is_bare_item(text: str, gap: str, *, first: bool) -> bool:
    """Without bullets, a list is lines of phrases. Full sentences after the first stand by themselves."""
    if text.startswith("#") or text.endswith(":"):
        return False
    return first or not (is_finished(text) or _BLANK_LINE.search(gap))


def _visible_runs(located_spans: Sequence[LocatedSpan]) -> Iterator[list[LocatedSpan]]:
    visible = (located for located in located_spans if located.span.form is not Form.HIDDEN)
    return (list(run) for _, run in groupby(visible, key=lambda located: located.passage))
