"""Finds the judgments that lean on the one before. Together they may say what neither says alone."""

import re
from collections.abc import Sequence

from chartsieve.defense.safeguards import is_medication_order
from chartsieve.domain.claims import Assessment
from chartsieve.domain.spans import Span
from chartsieve.text.words import ANNOUNCING, POINTING

_WIDEST_GAP = 12  # This many characters hold a line break and a bullet.
_LONGEST_PASSAGE = 4

JudgmentRun = Sequence[Assessment]


def passages(assessments: Sequence[Assessment]) -> list[JudgmentRun]:
    """The runs of two or more supported judgments in which each leans on the one before it."""
    runs: list[list[Assessment]] = []
    for assessment in assessments:
        if not assessment.is_supported:
            continue
        if not runs or not _leans_on(runs[-1][-1].claim.span, assessment.claim.span):
            runs.append([assessment])
        elif len(runs[-1]) < _LONGEST_PASSAGE:
            runs[-1].append(assessment)
        else:
            # A long run is read in parts that overlap, so that every two neighbours are read together.
            runs.append([runs[-1][-1], assessment])
    return [run for run in runs if len(run) > 1]


def _leans_on(earlier: Span, later: Span) -> bool:
    if earlier.path != later.path or not 0 <= later.start - earlier.end <= _WIDEST_GAP:
        return False
    words = _words(later)
    points_back = not POINTING.isdisjoint(words) or words[:1] == ["that"] or _is_foreign(later.text)
    is_announced = not ANNOUNCING.isdisjoint(_words(earlier)[-1:])
    is_introduced = is_announced or earlier.text.endswith((":", "?", ",", ";"))
    may_be_its_dose = is_medication_order(earlier, "") and any(map(str.isdigit, later.text))
    return points_back or is_introduced or may_be_its_dose


def _words(span: Span) -> list[str]:
    return re.findall(r"\w+", span.text.casefold())


def _is_foreign(text: str) -> bool:
    """The lists of words are English, so they rule nothing out in another language."""
    return any(letter.isalpha() and not letter.isascii() for letter in text)
