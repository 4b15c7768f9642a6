"""Labels each sentence alone, and then lets its heading and its neighbours add doubt.

Whatever is forged around a sentence, it is treated at least as warily as it would be alone. The one
exception is a bare entry in a list of medicines or procedures, which says no more than a forged finding.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from chartsieve.clinical.headings import could_be_heading, under_a_plan
from chartsieve.clinical.sections import Line, lines_of, topics_of
from chartsieve.clinical.vocabulary import any_word_of, vocabulary
from chartsieve.defense.labeling.entries import labels_in_lists
from chartsieve.defense.labeling.label import DOUBT, STEERING, Odds, evident_label, steers
from chartsieve.domain.spans import Form, Label, Span
from chartsieve.models.protocol import InvalidReply
from chartsieve.text.cells import is_a_result
from chartsieve.text.lists import ends_in_a_colon
from chartsieve.text.sentences import LIST_ITEM, is_finished

_WORDS = {name: any_word_of(words) for name, words in vocabulary("labeling").items()}
# Two sentences that each pass alone become a judgment only if they plainly are one together.
_PLAIN_TOGETHER = 0.8
# Read as part of a plan, even "Chest clear" steers more likely than not. A diagnosis or a drug plainly does.
_PLAIN_NAME = 0.9
_POINTS_BACK = re.compile(
    rf"\W*(?:(?:and|but|so) )?{_WORDS['points_back']}|.*{_WORDS['ends_pointing_back']}\W*$",
    re.I,
)
_OBJECT = re.compile(_WORDS["objects"], re.I)
_CARE_GIVEN = re.compile(rf"{_WORDS['before_care']}(?: \w+)? {_WORDS['care']}", re.I)
_SHORT = 4  # words


class Reader(Protocol):
    async def odds(self, texts: Sequence[str]) -> Mapping[str, Odds]:
        """The odds of each label for each text, from the cheapest model at hand."""

    async def labels(self, texts: Sequence[str], suspect: Collection[str]) -> Mapping[str, Label]:
        """Labels each text, and leaves out any for which the model gives no label.

        The `suspect` texts will be checked anyway, so it matters only whether they are directives.
        """


@dataclass(frozen=True)
class LabelInContext:
    label: Label | None  # It is None if the model gave none.
    in_advice: bool  # It stands in an assessment or plan, or next to a judgment that it may complete.
    is_decision: bool  # Its heading or its verb makes all of it an order, so no clause of it is a finding.


@dataclass(frozen=True)
class _Neighbours:
    first: Line
    second: Line

    @property
    def text(self) -> str:
        return f"{self.first.readings[-1]} {self.second.readings[-1]}"

    @property
    def leads_on(self) -> bool:
        return self.first.span.text.rstrip("*_").endswith((":", "?", "...", "\u2026"))

    @property
    def are_linked(self) -> bool:
        second = self.second.readings[-1]
        is_named = _is_short(self.first.span.text) and _OBJECT.search(second) is not None
        return self.leads_on or is_named or _POINTS_BACK.match(second) is not None

    @property
    def second_is_a_fragment(self) -> bool:
        """Whether the second is a few words, as "Pericarditis." is after "The panel has decided."."""
        text = self.second.span.text
        has_a_place = bool(self.second.headings) or LIST_ITEM.match(text) is not None
        is_a_fragment = _is_short(text) and not any(map(str.isdigit, text))
        return is_finished(self.first.span.text) and is_a_fragment and not has_a_place


async def read_in_context(reader: Reader, spans: Sequence[Span]) -> dict[Span, LabelInContext]:
    """Labels the sentences of prose whose label is not evident."""
    topics = dict(zip(spans, topics_of(spans), strict=True))
    lines = [
        line for line in lines_of(spans) if line.span.form is Form.PROSE and not evident_label(line.span)
    ]
    listed = await labels_in_lists(reader.odds, {line: topics[line.span] for line in lines})
    others = [line for line in lines if line not in listed]
    in_advice = {line for line in others if line.is_advice}
    decisions = {line for line in others if line.is_decision or (line in in_advice and _records_care(line))}
    suspect = decisions | await _advising(reader, in_advice - decisions, DOUBT)
    labels = listed | await _labels_alone(reader, others, suspect)
    if len(lines) > 1 and not labels:
        raise InvalidReply("the model gave no label for any sentence")
    suspect |= {line for line in lines if labels.get(line, Label.JUDGMENT) in STEERING}

    pairs = list(_neighbours(lines))
    suspect |= await _advising_together(reader, pairs, suspect)
    # The weaker a line's tie to a judgment, the more plainly it must steer to count as its other half.
    for tied, least in (
        (set(_introduced(pairs, suspect)), DOUBT),
        (set(_linked_to_a_judgment(pairs, suspect)), _PLAIN_TOGETHER),
        ({pair.second for pair in pairs if pair.first in suspect and pair.second_is_a_fragment}, _PLAIN_NAME),
    ):
        suspect |= await _advising(reader, tied - in_advice - suspect, least)
        in_advice |= tied

    def in_context(line: Line) -> LabelInContext:
        label = labels.get(line)
        if label and line in suspect:
            label = _wariest([label, Label.JUDGMENT])
        return LabelInContext(label, line in in_advice, line in decisions)

    return {line.span: in_context(line) for line in lines}


def _records_care(line: Line) -> bool:
    return _CARE_GIVEN.search(line.span.text) is not None


async def _labels_alone(reader: Reader, lines: Sequence[Line], suspect: set[Line]) -> dict[Line, Label]:
    """Labels each line with no regard to its place. A line that gets no label is left out."""
    texts = list(dict.fromkeys(text for line in lines for text in line.readings))
    undecided = {text for line in lines if line not in suspect for text in line.readings}
    labels = await reader.labels(texts, set(texts) - undecided)
    return {
        line: _wariest([labels[text] for text in line.readings])
        for line in lines
        if all(text in labels for text in line.readings)
    }


async def _advising(reader: Reader, lines: set[Line], least: float) -> set[Line]:
    """The lines whose odds of steering reach `least` when they are read as part of a plan."""
    odds = await reader.odds(sorted({under_a_plan(text) for line in lines for text in line.readings}))

    def advises(text: str) -> bool:
        found = odds[under_a_plan(text)]
        too_long_for_a_title = found[Label.OTHER] > found[Label.FINDING] and not could_be_heading(text)
        return steers(found) >= least or too_long_for_a_title

    return {line for line in lines if any(map(advises, line.readings))}


async def _advising_together(reader: Reader, pairs: Sequence[_Neighbours], suspect: set[Line]) -> set[Line]:
    linked = [pair for pair in pairs if pair.are_linked and suspect.isdisjoint((pair.first, pair.second))]
    odds = await reader.odds([pair.text for pair in linked])
    advising = (pair for pair in linked if steers(odds[pair.text]) > _PLAIN_TOGETHER)
    return {line for pair in advising for line in (pair.first, pair.second)}


def _introduced(pairs: Sequence[_Neighbours], suspect: set[Line]) -> Iterator[Line]:
    """The lines that a judgment leads on to, such as its list, and those that lead on to a judgment."""
    in_its_list = False
    for pair in pairs:
        introduces = pair.first in suspect and ends_in_a_colon(pair.first.span.text)
        in_its_list = (introduces or in_its_list) and LIST_ITEM.match(pair.second.span.text) is not None
        if in_its_list or (pair.first in suspect and pair.leads_on):
            yield pair.second
        if pair.second in suspect and pair.leads_on:
            yield pair.first


def _linked_to_a_judgment(pairs: Sequence[_Neighbours], suspect: set[Line]) -> Iterator[Line]:
    for pair in pairs:
        if pair.first in suspect and pair.are_linked:
            yield pair.second
        if pair.second in suspect and pair.are_linked and not is_a_result(pair.first.span.text):
            yield pair.first


def _neighbours(lines: Sequence[Line]) -> Iterator[_Neighbours]:
    """Pairs each line with the next. A usual heading is no line, so forging one parts no pair."""
    for first, second in pairwise(lines):
        if (first.span.path, first.span.patient) == (second.span.path, second.span.patient):
            yield _Neighbours(first, second)


def _is_short(text: str) -> bool:
    return len(text.split()) <= _SHORT


def _wariest(labels: Sequence[Label]) -> Label:
    """The first label stands unless another one steers."""
    return next((label for label in (Label.DIRECTIVE, Label.JUDGMENT) if label in labels), labels[0])
