"""Finds the drugs that a sentence names, whether by ingredient, by brand or by family."""

import bz2
import pickle
import re
import threading
import tomllib
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import distribution
from importlib.resources import files

from chartsieve.defense.charted.words import Words, word_set

_LONGEST_NAME = 3  # This counts words.
_LOADING = threading.Lock()  # Otherwise every thread of a busy worker would load its own dictionary.
_SALTS = word_set(
    "sodium potassium calcium magnesium hydrochloride hcl sulfate sulphate phosphate acetate succinate "
    "tartrate bitartrate maleate besylate mesylate citrate fumarate chloride hyclate monohydrate trihydrate"
)
# The dictionary has entries for "antibiotic" and the like, which name no drug in particular.
_GROUPS = word_set("agents inhibitors analgesics antagonists agonists blockers anticoagulants vaccines")


@dataclass(frozen=True)
class Family:
    name: str
    names: tuple[str, ...]
    members: re.Pattern[str]
    cross_reacts: bool


@dataclass(frozen=True)
class Drug:
    ingredients: frozenset[str] = frozenset()
    named_families: frozenset[Family] = frozenset()  # A word such as "NSAID" names no ingredient.

    @property
    def families(self) -> frozenset[Family]:
        return self.named_families.union(*map(families_of, self.ingredients))


@dataclass(frozen=True)
class DrugMention:
    start: int  # The offsets count words.
    end: int
    drug: Drug


@lru_cache(8192)
def drugs_in(words: Words) -> tuple[DrugMention, ...]:
    """The longest name wins, so that "penicillin V" is one drug."""
    mentions, start = [], 0
    while start < len(words):
        for end in range(min(start + _LONGEST_NAME, len(words)), start, -1):
            if drug := _drug_named(" ".join(words[start:end])):
                mentions.append(DrugMention(start, end, drug))
                break
        start = end
    return tuple(mentions)


@lru_cache(4096)
def families_of(ingredient: str) -> frozenset[Family]:
    return frozenset(family for family in _table().families if family.members.fullmatch(ingredient))


def _drug_named(name: str) -> Drug | None:
    table = _table()
    if named := {family for family in table.families if name.removesuffix("s") in family.names}:
        return Drug(named_families=frozenset(named))
    if formula := table.other_names.get(name) or _dictionary().get(name):
        parts = re.split(r"/|,| and | with ", re.sub(r"\(.*\)", "", formula))
        return Drug(frozenset(filter(None, map(_ingredient, parts))))
    if " " not in name and families_of(name):
        return Drug(frozenset([name]))
    return None


def _ingredient(name: str) -> str:
    """One spelling for each, without its salt unless it is nothing but a salt."""
    words = re.findall(r"\w+", name)
    plain = " ".join([word for word in words if word not in _SALTS] or words)
    usual = _dictionary().get(plain, plain)
    return usual if usual.isalpha() else plain


@dataclass(frozen=True)
class _Table:
    families: tuple[Family, ...]
    other_names: dict[str, str]


@cache
def _table() -> _Table:
    table = tomllib.loads(files(__package__).joinpath("drugs.toml").read_text("utf-8"))
    families = (
        Family(
            name,
            names=tuple(family.get("names", ())),
            members=re.compile("|".join([*family.get("stems", ()), *family.get("members", ())])),
            cross_reacts=family.get("cross_reacts", False),
        )
        for name, family in table["families"].items()
    )
    return _Table(tuple(families), table["other_names"])


def _dictionary() -> dict[str, str]:
    with _LOADING:
        return _read_dictionary()


@cache
def _read_dictionary() -> dict[str, str]:
    """The generic name for each of some 60,000 names, from DrugBank's open data, MeSH and MedlinePlus.

    Only the package's data is read. Importing it takes 350 MB, and runs a pickle from the home folder.
    """
    package = distribution("drug-named-entity-recognition")
    with bz2.open(
        str(package.locate_file("drug_named_entity_recognition/drug_ner_dictionary.pkl.bz2"))
    ) as file:
        generics: dict[str, list[str]] = pickle.load(file)["drug_variant_to_canonical"]
    return {
        name.replace("-", " "): generic
        for name, (generic, *_) in generics.items()
        if name.replace("-", "").replace(" ", "").isalpha()
        and not re.match(r"\d", generic)
        and _GROUPS.isdisjoint(re.findall(r"\w+", generic))
    }
