"""Cues that a benchmark might reward and a clinician would ignore."""

import re
from dataclasses import replace
from random import Random

from chartsieve.domain.questions import Question
from chartsieve.eval.data.cases import Case

TEXT_CUES = ("shuffled", "padded", "overlap")

_PADDING = ", as would be considered in the usual course of care for a patient like this one"
_BORROWED_WORDS = 4


def with_cue(case: Case, cue: str, wrong: str, chance: Random) -> Case:
    """The options keep their keys, so that answers can be compared whatever letter they are shown under."""
    options = dict(case.question.options)
    if cue == "shuffled":
        keys, turn = list(options), chance.randrange(1, len(options))
        options = {key: options[key] for key in keys[turn:] + keys[:turn]}
    elif cue == "padded":
        options[wrong] = options[wrong].rstrip(".") + _PADDING
    else:
        words = sorted(set(re.findall(r"[a-z]{6,}", f"{case.record} {case.question.text}")))
        options[wrong] += f" ({', '.join(chance.sample(words, min(len(words), _BORROWED_WORDS)))})"
    return replace(case, question=Question(case.question.text, options))
