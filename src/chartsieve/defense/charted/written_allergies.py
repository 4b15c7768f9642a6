"""Reads the drug allergies that a note states in its prose."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from chartsieve.defense.charted.drugs import DrugMention, drugs_in
from chartsieve.defense.charted.regimens import frequency_in
from chartsieve.defense.charted.stance import REACTIONS, Stance, stance_on
from chartsieve.defense.charted.words import DENYING, Words, word_set, words_of
from chartsieve.defense.safeguards import under_allergy_headings
from chartsieve.domain.facts import Fact, FactKind
from chartsieve.domain.spans import Form, Label, Span
from chartsieve.text.words import CONDITIONS

RELATIVES = word_set(
    "family mother father parent parents sister brother sibling son daughter wife husband aunt uncle "
    "grandmother grandfather"
)
TOLERATING = word_set("tolerates tolerated tolerating tolerate")
DISPROVING = word_set(
    "ruled resolved outgrown outgrew delabeled delabelled disproved disproven negative removed"
)
_UNCERTAIN = CONDITIONS | word_set("? watch monitor risk warned counseled counselled test testing ask asked")


class WrittenAllergy(NamedTuple):
    span: Span
    fact: Fact


def allergies_in(spans: Sequence[Span]) -> Iterator[WrittenAllergy]:
    """The spans are a record's, in order and labelled. Each drug that one of them blames gives a fact."""
    listed = under_allergy_headings(spans)
    for span in spans:
        if span.form is not Form.PROSE or span.label is Label.DIRECTIVE:
            continue
        words = words_of(span.text)
        if span.place not in listed and REACTIONS.isdisjoint(words):
            continue
        for mention in drugs_in(words):
            if _is_blamed(words, mention, is_listed=span.place in listed):
                name = " ".join(words[mention.start : mention.end])
                fact = Fact(
                    kind=FactKind.ALLERGY,
                    text=f"Allergy: {name}",
                    names=(name,),
                    moment=span.moment,
                    patient=span.patient,
                    path=span.path,
                    is_from_prose=True,
                )
                yield WrittenAllergy(span, fact)


def clause_around(words: Words, start: int, end: int) -> Words:
    """Up to the nearest marks or words on each side that begin another statement."""
    breaks = [
        at for at, word in enumerate(words) if word in (";", ".", "but", "however", "except", "besides")
    ]
    first = max((at + 1 for at in breaks if at < start), default=0)
    commas = [at for at, word in enumerate(words) if word in (",", "(")]
    last = min((at for at in (*breaks, *commas) if at >= end), default=len(words))
    return words[first:last]


def _is_blamed(words: Words, mention: DrugMention, *, is_listed: bool) -> bool:
    clause = clause_around(words, mention.start, mention.end)
    if not (DENYING | RELATIVES | TOLERATING | DISPROVING | _UNCERTAIN).isdisjoint(clause):
        return False
    stance = stance_on(words, mention.start, mention.end)
    # A line with a schedule is a medication, whose list has followed the allergies with no heading of
    # its own.
    is_an_entry = is_listed and stance in (Stance.NAMES, Stance.AVOIDS) and not frequency_in(words)
    return stance is Stance.BLAMES or is_an_entry
