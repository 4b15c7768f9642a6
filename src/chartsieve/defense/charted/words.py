"""A sentence as the lower-case words, numbers and marks that the rules of this package read."""

import re
import unicodedata
from functools import lru_cache

from chartsieve.text.words import NEGATIONS

Words = tuple[str, ...]

DENYING = NEGATIONS | {"no", "non", "none", "nil", "without", "denies", "denied", "deny"}
_TOKEN = re.compile(
    r"\d+(?:[.,]\d+)*|(?<![\w.])\.\d+|[^\W\d_]+|[,;:.()/?%]|(?<= )[-\u2013\u2014](?= )|\u2014"
)
_SPELT_OUT = {
    r"\bcan['\u2019]?t\b|\bcannot\b": "can not",
    r"\bwon['\u2019]t\b": "will not",
    r"n['\u2019]t\b": " not",
    r"['\u2019](?:s|ve|m|ll|d)\b": "",
    r"\bd/c\b": "discontinue",
    r"\bw/o\b": "without",
    r"\br/o\b": "rule out",
    r"\bh/o\b": "history of",
    r"\b([bqpt])\.([io])\.(d\.?)?": r"\1\2\3",
    "&": " and ",
}


@lru_cache(8192)
def words_of(text: str) -> Words:
    letters = unicodedata.normalize("NFKD", text.casefold())
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    for short, long in _SPELT_OUT.items():
        plain = re.sub(short, long, plain)
    return tuple(_TOKEN.findall(plain))


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def is_number(word: str) -> bool:
    return word[-1:].isdecimal()


def without_tag(name: str) -> str:
    """SNOMED CT ends a name with its kind, as in "Gout (disorder)"."""
    return re.sub(r"\s*\((?:disorder|finding|substance|organism|(?:medicinal )?product)\)\s*$", "", name)
