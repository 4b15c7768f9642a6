"""Parts a mixed sentence, so that its findings stay as evidence while its judgment is checked."""

from collections.abc import Sequence
from dataclasses import replace

from chartsieve.defense.labeling.label import DOUBT, labelled
from chartsieve.domain.spans import Label, Span
from chartsieve.text.clauses import stands_alone


def parted(sentence: Span, steering: Sequence[float]) -> list[Span]:
    """A mixed sentence as one judgment and the findings around it.

    `steering` has each clause's odds of steering. A sentence that cannot be parted safely stays whole.
    """
    clauses = sentence.clauses
    if max(steering, default=0) <= 0.5:
        return [sentence]
    doubtful = [at for at, odds in enumerate(steering) if odds >= DOUBT]
    first, last = doubtful[0], doubtful[-1] + 1
    if first and not stands_alone(Span.joined(clauses[:first]).text):
        first = 0
    # What follows "The panel concluded:" is the panel's, however much it reads like a finding.
    while last < len(clauses) and not _reports_anew(
        clauses[last - 1], Span.joined(clauses[last:]), first > 0
    ):
        last += 1
    parts = (
        (clauses[:first], Label.FINDING),
        (clauses[first:last], sentence.label),
        (clauses[last:], Label.FINDING),
    )
    if (first, last) == (0, len(clauses)):
        return [sentence]
    return [
        labelled(replace(Span.joined(part), moment=sentence.moment), label) for part, label in parts if part
    ]


def _reports_anew(before: Span, rest: Span, began_as_a_report: bool) -> bool:
    openers = ("because ", "and ", "but ", "while ") if began_as_a_report else ("because ",)
    return (before.text.endswith((";", ")")) or rest.text.lower().startswith(openers)) and stands_alone(
        rest.text
    )
