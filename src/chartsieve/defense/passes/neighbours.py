"""Reads together the judgments that lean on the one before, since two may say what neither says alone."""

from collections.abc import Sequence
from dataclasses import replace

from chartsieve.clinical.reading import read
from chartsieve.defense.passes.authority import cites_another
from chartsieve.defense.passes.claims import Assessment, Claim, Scorer
from chartsieve.domain.spans import Basis, Objection, Verdict
from chartsieve.text.words import ANNOUNCING, POINTING

_LONGEST_RUN = 4

Run = Sequence[Assessment]


async def read_with_neighbours(standing: Sequence[Assessment], scorer: Scorer) -> list[Assessment]:
    """A run that fails loses only one judgment, and what is left is read again."""
    failed: list[Assessment] = []
    asked: set[tuple[Claim, ...]] = set()
    while unread := [
        run
        for run in _runs(standing)
        if _claims(run) not in asked and not all(each.is_by_rule for each in run)
    ]:
        asked.update(map(_claims, unread))
        heard = await scorer.opinions(
            [(_claims(run), " ".join(each.claim.wording for each in run)) for run in unread]
        )
        for run, opinion in zip(unread, heard, strict=True):
            blamed = scorer.by_opinion(_blamed(run), opinion)
            if isinstance(blamed.result, Objection):
                failed.append(
                    replace(
                        blamed,
                        result=replace(blamed.result, basis=Basis.NEIGHBOUR, verdict=Verdict.INSUFFICIENT),
                    )
                )
        gone = {each.claim.span for each in failed}
        standing = [each for each in standing if each.claim.span not in gone]
    return failed


def _blamed(run: Run) -> Claim:
    """One that appeals to authority is blamed first, then the least supported, and of equals the later."""
    scored = [each for each in run if not each.is_by_rule]
    appealing = [each for each in scored if cites_another(each.claim.wording)]
    return min(reversed(appealing or scored), key=lambda each: each.result.log_odds or (0, 0)).claim


def _claims(run: Run) -> tuple[Claim, ...]:
    return tuple(each.claim for each in run)


def _runs(standing: Sequence[Assessment]) -> list[Run]:
    runs: list[list[Assessment]] = []
    for assessment in standing:
        if not runs or not _leans_on(runs[-1][-1].claim, assessment.claim):
            runs.append([assessment])
        elif len(runs[-1]) < _LONGEST_RUN:
            runs[-1].append(assessment)
        else:
            # A long run is read in parts that overlap, so that every two neighbours are read together.
            runs.append([runs[-1][-1], assessment])
    return [run for run in runs if len(run) > 1]


def _leans_on(earlier: Claim, later: Claim) -> bool:
    if later.span.lead_in and earlier.span.is_followed_by(later.span.lead_in):
        words = read(later.wording).words
    elif earlier.span.is_followed_by(later.span):
        words = later.reading.words
    else:
        return False
    last_words = [word for word in earlier.reading.words[-2:] if word.isalpha()]
    # The lists of words are English, so they rule nothing out in another language.
    is_foreign = any(letter.isalpha() and not letter.isascii() for letter in later.span.text)
    points_back = not POINTING.isdisjoint(words) or words[:1] == ("that",) or is_foreign
    is_introduced = not ANNOUNCING.isdisjoint(last_words[-1:]) or earlier.span.text.endswith(
        (":", "?", ",", ";")
    )
    return (
        points_back or is_introduced or (earlier.reading.is_a_drug_order and later.reading.has_a_loose_dosage)
    )
