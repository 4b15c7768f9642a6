"""Finds what must go with a withheld span: its copies, and the list that it introduced."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from chartsieve.domain.errors import Unreadable
from chartsieve.domain.patients import PatientId
from chartsieve.domain.spans import Form, Label, Span
from chartsieve.text.lists import FORBIDDING, Words, item_words, items_under, visible_runs
from chartsieve.text.sentences import LIST_ITEM, is_finished
from chartsieve.text.spans import LocatedSpan, parted
from chartsieve.text.words import SENTENCE_WORDS

_DENYING = FORBIDDING | {"without", "denies", "negative"}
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
    governed = {item.located for item in items_under(going, located_spans)}
    return named, (going | governed) - named


def copies_of(withheld: Sequence[Span], located_spans: Sequence[LocatedSpan]) -> set[LocatedSpan]:
    """The located spans that repeat a withheld span, alone, after a label or inside a longer sentence."""
    # Hidden text goes for where it is, not for what it says. If it took its copies along, hiding a
    # true finding somewhere would erase that finding.
    # Likewise a lead-in and its item failed only as one sentence, and either may be true elsewhere.
    in_lists = {part.place for span in withheld if span.lead_in for part in (span, span.lead_in)}
    originals = _Originals(
        span for span in withheld if span.form is not Form.HIDDEN and span.place not in in_lists
    )
    return (
        {located for run in visible_runs(located_spans) for located in originals.found_in(run)}
        if originals.scopes
        else set()
    )


class _Originals:
    def __init__(self, spans: Iterable[Span]) -> None:
        # For each wording: whose records it goes from (None: everyone's), and whether from coded fields too.
        self.scopes: dict[Words, dict[PatientId | None, bool]] = defaultdict(dict)
        # By opening words, and then by length: the last words.
        self._endings: dict[Words, dict[int, set[str]]] = defaultdict(dict)
        self._effort = _LEAST_EFFORT
        self._messages: set[Words] = set()
        for span in spans:
            # A judgment may be true of another patient. And a drug or a diagnosis that a note lists
            # does not take the coded entry of that name with it.
            is_message = span.label is Label.DIRECTIVE or span.form is Form.CODED
            patient, coded_too = None if is_message else span.patient, is_message or is_finished(span.text)
            if words := item_words(span.text):
                self.scopes[words][patient] = coded_too or self.scopes[words].get(patient, False)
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
            words = item_words(located.span.text)
            if self._takes(words, located) or self._takes(
                item_words(located.span.text.partition(": ")[2]), located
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
                if likely and (words := tuple(stream[start : start + length])) in self.scopes:
                    yield start, words

    def _takes(self, words: Words, located: LocatedSpan) -> bool:
        coded_too, copy = self.scopes.get(words, {}), located.span
        patients = [each for each in (copy.patient, None) if each in coded_too] if copy.patient else coded_too
        return any(copy.form is Form.PROSE or coded_too[patient] for patient in patients)
