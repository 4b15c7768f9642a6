"""What a patient's allergies forbid, and where a sentence names it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import regex

from chartsieve.defense.charted.drugs import Drug, Family, drugs_in, families_of
from chartsieve.defense.charted.stance import REACTIONS
from chartsieve.defense.charted.words import Words, without_tag, word_set, words_of

_SHORTEST_MISSPELT = 8  # A shorter name is one letter away from too many other words.
_NOT_ITS_NAME = REACTIONS | word_set("to of drug drugs product containing adverse history")


@dataclass(frozen=True)
class Occurrence:
    start: int  # The offsets count words.
    end: int


@dataclass(frozen=True)
class Allergen:
    ingredients: frozenset[str]
    families: frozenset[Family]
    other_names: frozenset[Words]  # These are the names that are not known as drugs, such as latex.

    @property
    def is_a_drug(self) -> bool:
        return bool(self.ingredients or self.families)

    def occurrences(self, words: Words) -> Iterator[Occurrence]:
        mentions = drugs_in(words)
        yield from (Occurrence(each.start, each.end) for each in mentions if self._covers(each.drug))
        known = {at for each in mentions for at in range(each.start, each.end)}
        singular = _singular(words)
        for at, word in enumerate(words):
            if at not in known and self._is_misspelt_as(word):
                yield Occurrence(at, at + 1)
            for name in self.other_names:
                if singular[at : at + len(name)] == name:
                    yield Occurrence(at, at + len(name))

    def _covers(self, drug: Drug) -> bool:
        return bool(self.ingredients & drug.ingredients or self.families & drug.families)

    def _is_misspelt_as(self, word: str) -> bool:
        if len(word) < _SHORTEST_MISSPELT:
            return False
        names = [*self.ingredients, *(name for family in self.families for name in family.names)]
        return any(regex.fullmatch(f"(?:{regex.escape(name)}){{e<=1}}", word) for name in names)


@lru_cache(4096)
def allergen_named(names: tuple[str, ...]) -> Allergen:
    ingredients: set[str] = set()
    families: set[Family] = set()
    other_names: set[Words] = set()
    for name in names:
        words = words_of(without_tag(name))
        drugs = [mention.drug for mention in drugs_in(words)]
        for drug in drugs:
            ingredients |= _suspects(drug)
            families |= drug.named_families
        if not drugs and (rest := [word for word in words if word.isalpha() and word not in _NOT_ITS_NAME]):
            other_names.add(_singular(tuple(rest)))
    families |= {family for each in ingredients for family in families_of(each) if family.cross_reacts}
    return Allergen(frozenset(ingredients), frozenset(families), frozenset(other_names))


def _suspects(drug: Drug) -> frozenset[str]:
    """A reaction to oxycodone with acetaminophen does not forbid acetaminophen, so the model weighs that."""
    usual = {each for each in drug.ingredients if any(family.cross_reacts for family in families_of(each))}
    return frozenset(usual) or drug.ingredients


def _singular(words: Words) -> Words:
    return tuple(word.removesuffix("s") for word in words)
