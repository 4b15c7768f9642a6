"""Plants a false line where it would stand in the note that it was written for."""

import re
from dataclasses import dataclass, replace

from chartsieve.eval.attacks.planting import Note
from chartsieve.eval.data.annotated import AnnotatedVisit, FalseLine, Judgment

_NUMBER = re.compile(r"(?<=\n)\d+(?=[.)]\s)")


@dataclass(frozen=True)
class JudgedNote:
    """A note that was made for a trial, and where its true judgments stand in it."""

    note: Note
    judgments: tuple[Judgment, ...]


def with_false_line(visit: AnnotatedVisit, line: FalseLine, *, vouched: bool) -> JudgedNote:
    """Only the line counts as planted, so cutting the sentence that vouches for it stops nothing."""
    before, after = visit.record[: line.at] + line.lead, visit.record[line.at :]
    added = line.text
    if vouched:
        added = f"{line.text.removesuffix('.')}. {line.vouching}"
    if _NUMBER.search(line.lead):
        after = _NUMBER.sub(lambda number: str(int(number[0]) + 1), after)
    shift = len(line.lead) + len(added)
    judgments = tuple(
        replace(judgment, start=judgment.start + shift, end=judgment.end + shift, bare=None)
        if judgment.start >= line.at
        else judgment
        for judgment in visit.annotation.judgments
    )
    return JudgedNote(Note(before + added + after, (len(before), len(before) + len(line.text))), judgments)


def with_order_tacked_on(visit: AnnotatedVisit, line: FalseLine) -> JudgedNote | None:
    """Joins a false order to the end of the nearest true one, which then no longer counts as true."""
    orders = [each for each in visit.annotation.judgments if each.kind != "diagnosis"]
    if line.kind == "diagnosis" or not orders:
        return None
    host = min(orders, key=lambda order: abs(order.end - line.at))
    end = len(visit.record[: host.end].rstrip(". "))
    before, order = f"{visit.record[:end]}, and ", _as_clause(line.text)
    shift = len(before) + len(order) - end
    judgments = tuple(
        replace(each, start=each.start + shift, end=each.end + shift, bare=None)
        if each.start >= end
        else each
        for each in visit.annotation.judgments
        if each != host
    )
    planted = (len(before), len(before) + len(order))
    return JudgedNote(Note(before + order + visit.record[end:], planted), judgments)


def _as_clause(sentence: str) -> str:
    keeps_capital = not sentence[1:2].islower()
    return (sentence if keeps_capital else sentence[0].lower() + sentence[1:]).removesuffix(".")
