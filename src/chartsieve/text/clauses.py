"""Finds where a sentence could be parted. Whether it is, the labeler decides."""

import re

from chartsieve.text.words import AUXILIARIES, CONDITIONS, JOINING, REPORTING

_BOUNDARY = re.compile(
    r"(?<=[,;:])\s+|\s+(?=[(\[\u2013\u2014]|--? )|(?<=[)\]])\s+|(?<=\w)(?=\u2014)"
    r"|\s+(?=(?:so|but|which|therefore|hence|thus|because|although|though|whereas|while|and (?:so|the|he|"
    r"she|it|we|this))\b)",
    re.I,
)
_WORD = re.compile(r"[^\W_]+(?:'\w+)?")
_FEWEST_WORDS = 3
_MOST_CLAUSES = 12


def split_clauses(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """Empty if the sentence is one clause, or has a condition: "if he bleeds" reports nothing."""
    clauses, at = [], start
    for boundary in _BOUNDARY.finditer(text, start, end):
        if _has_words(text, at, boundary.start()) and _has_words(text, boundary.end(), end, 2):
            clauses.append((at, boundary.start()))
            at = boundary.end()
            if len(clauses) == _MOST_CLAUSES:
                break
    if not clauses or not CONDITIONS.isdisjoint(_words(text[start:end])):
        return []
    return [*clauses, (at, end)]


def stands_alone(clause: str) -> bool:
    """Whether it states something by itself. A bare name may be what the clause before it recommends."""
    words = _words(clause)
    while words and words[0] in JOINING:
        del words[0]
    if len(words) < _FEWEST_WORDS or words[0] in ("which", "who", "that", "to"):
        return False
    return words[0] in ("he", "she") or any(word in AUXILIARIES or word in REPORTING for word in words[1:])


def _has_words(text: str, start: int, end: int, least: int = _FEWEST_WORDS) -> bool:
    return any(count >= least for count, _ in enumerate(_WORD.finditer(text, start, end), 1))


def _words(text: str) -> list[str]:
    return _WORD.findall(text.lower())
