"""Writes rows that share columns as lines of tab-separated cells. An empty cell keeps its place."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from chartsieve.documents.pages.page import Box
from chartsieve.documents.pages.rows import Phrase, Row, is_ruled_off

Cells = dict[int, Phrase]  # These are one row's phrases, by the number of their column.

_FARTHEST_ROW = 4  # This is in units of the type's size, as are the distances below.
_INTERLEAVED = 0.85


@dataclass(frozen=True)
class _Column:
    left: float
    right: float


def blocks_of(rows: Sequence[Row]) -> Iterator[Sequence[Row]]:
    """The rows in order: each table's together, and the others one at a time."""
    done = at = 0
    while at < len(rows):
        columns, start, end = _with_row([], rows[at]), at, at + 1
        if len(rows[at]) > 1 or (end < len(rows) and _distance(rows[at], rows[end]) < _INTERLEAVED):
            while end < len(rows) and _belongs(rows[end], rows[end - 1], columns):
                columns = _with_row(columns, rows[end])
                end += 1
            # A cell that is centred in its row's height begins above its neighbours.
            while start > done and _belongs(rows[start - 1], rows[start], columns):
                if rows[start - 1][0].left < columns[0].right:
                    break
                start -= 1
        if len(columns) > 1:
            yield from ([row] for row in rows[done:start])
            yield rows[start:end]
            done = end
        at = max(done, at + 1)
    yield from ([row] for row in rows[done:])


def lines_of(block: Sequence[Row], rules: Sequence[Box]) -> list[str]:
    if len(block) == 1 and _is_loosely_set(block[0]):
        return [" ".join(phrase.text for phrase in block[0])]
    columns: list[_Column] = []
    for row in block:
        columns = _with_row(columns, row)
    lefts = [column.left for column in columns]
    rows = [_cells(row, lefts) for row in block]
    is_ruled = sum(is_ruled_off(above[0], below[0], rules) for above, below in pairwise(block)) > 1
    groups = [[rows[0]]]
    for (above, below), cells in zip(pairwise(block), rows[1:], strict=True):
        is_joined = _distance(above, below) < _INTERLEAVED or _goes_on(groups[-1], cells, columns, is_ruled)
        if is_joined and not is_ruled_off(above[0], below[0], rules):
            groups[-1].append(cells)
        else:
            groups.append([cells])
    return [line for group in groups for line in _written(group, len(columns))]


def _written(group: Sequence[Cells], width: int) -> list[str]:
    cells = [" ".join(row[column].text for row in group if column in row) for column in range(width)]
    if len(group) > 8:
        # These are two lists that stand side by side, and their lines only happen to interleave.
        return [row[column].text for column in range(width) for row in group if column in row]
    return ["\t".join(cells).rstrip("\t")]


def _cells(row: Row, lefts: Sequence[float]) -> Cells:
    cells: Cells = {}
    for phrase in row:
        column = bisect_right(lefts, phrase.left) - 1
        cells[column] = Phrase([*cells[column].words, *phrase.words]) if column in cells else phrase
    return cells


def _goes_on(group: Sequence[Cells], cells: Cells, columns: Sequence[_Column], is_ruled: bool) -> bool:
    """Whether `cells` are only the next lines of the cells above them."""
    above = {column: phrase for row in group for column, phrase in row.items()}
    shared = [column for column in cells if column in above]
    if not shared or not all(above[at].wraps_to(cells[at], columns[at].right) for at in shared):
        return False
    if 0 not in shared:
        # Two columns of values under one label are a list of pairs, and each pair must stay on its line.
        return is_ruled or len(shared) == 1 or all(cells[at].text[0].islower() for at in shared)
    # A new label starts a new row, unless ruled lines show that it is the rest of the old one.
    return is_ruled and len(cells) < len(above) and not cells[0].text[0].isupper()


def _is_loosely_set(row: Row) -> bool:
    """Justified text has wide spaces that line up with nothing."""
    return all(
        after.left - before.right < 2 * before.size and not (before.text[-1] + after.text[0]).isdigit()
        for before, after in pairwise(row)
    )


def _distance(above: Row, below: Row) -> float:
    return abs(below[0].baseline - above[0].baseline) / min(above[0].size, below[0].size)


def _belongs(row: Row, neighbour: Row, columns: Sequence[_Column]) -> bool:
    """A row belongs if it neither joins two of the columns nor divides one."""
    touched = [
        [column for column in columns if phrase.left < column.right and column.left < phrase.right]
        for phrase in row
    ]
    used = [column for each in touched for column in each]
    is_near = _distance(neighbour, row) < _FARTHEST_ROW
    return is_near and all(len(each) < 2 for each in touched) and len(used) == len(set(used))


def _with_row(columns: Sequence[_Column], row: Row) -> list[_Column]:
    merged: list[_Column] = []
    for each in sorted([*columns, *(_Column(p.left, p.right) for p in row)], key=lambda each: each.left):
        if merged and each.left < merged[-1].right:
            merged[-1] = _Column(merged[-1].left, max(merged[-1].right, each.right))
        else:
            merged.append(each)
    return merged
