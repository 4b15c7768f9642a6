"""Finds columns of running text, which are read one after the other.

Anything doubtful is left to be read across, as a table is: read downwards, a table's values would leave
their labels.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from chartsieve.documents.pages.page import Box, Word
from chartsieve.documents.pages.rows import Phrase, Row, is_ruled_off, rows_of

_GUTTERS_TRIED = 6
_SENTENCE_BREAK = re.compile(r"[a-z][.?!] [A-Z]")


def in_reading_order(words: Sequence[Word], rules: Sequence[Box]) -> Iterator[list[Row]]:
    """Parts of the page, each of which is read from top to bottom."""
    rows = rows_of(words, rules)
    for gutter in _gutters(rows):
        if parts := _divided_at(gutter, rows, rules):
            for part in filter(None, parts):
                yield from in_reading_order(part, rules)
            return
    if rows:
        yield rows


def _gutters(rows: Sequence[Row]) -> list[float]:
    """The places just left of where many phrases begin."""
    phrases = [phrase for row in rows for phrase in row]
    if not phrases:
        return []
    step = median(phrase.size for phrase in phrases) / 2
    starts = Counter(round(phrase.left / step) for phrase in phrases)
    return sorted((at - 1) * step for at, count in starts.most_common(_GUTTERS_TRIED) if count > 1)


def _divided_at(gutter: float, rows: Sequence[Row], rules: Sequence[Box]) -> list[list[Word]]:
    parts: list[list[Word]] = [[]]
    for is_crossed, group in groupby(rows, lambda row: any(p.left < gutter < p.right for p in row)):
        run = list(group)
        if is_crossed or not _are_columns(*_beside(gutter, run)):
            parts[-1] += _words_in(run)
            continue
        for band in _bands(gutter, run, rules):
            words = _words_in(band)
            parts += [[w for w in words if w.left < gutter], [w for w in words if w.left >= gutter]]
        parts.append([])
    return parts if len(parts) > 1 else []


def _beside(gutter: float, rows: Sequence[Row]) -> tuple[list[Phrase], list[Phrase]]:
    """The phrases that border the gutter, on its left and on its right."""
    lefts = [[phrase for phrase in row if phrase.left < gutter] for row in rows]
    rights = [[phrase for phrase in row if phrase.left >= gutter] for row in rows]
    return [_rejoined(row[::-1]) for row in lefts if row], [_rejoined(row) for row in rights if row]


def _rejoined(outwards: Sequence[Phrase]) -> Phrase:
    """Justified text has spaces wide enough to divide a line into phrases of a word or two."""
    words = list(outwards[0].words)
    for near, far in pairwise(outwards):
        if len(far.words) > 2 or max(far.left - near.right, near.left - far.right) > 2.5 * near.size:
            break
        words += far.words
    return Phrase(sorted(words, key=lambda word: word.left))


def _are_columns(left: Sequence[Phrase], right: Sequence[Phrase]) -> bool:
    if len(left) < 2 or len(right) < 2:
        return False
    if _is_prose(left) and _is_prose(right):
        return True
    # A side bar, such as a letterhead's list of partners, keeps its own line spacing.
    prose, other = (left, right) if _is_prose(left) else (right, left)
    level = sum(any(abs(a.baseline - b.baseline) < 0.15 * a.size for b in prose) for a in other)
    is_smaller = median(each.size for each in other) < 0.9 * median(each.size for each in prose)
    return _is_prose(prose) and len(other) > 3 and level * 2 < len(other) and is_smaller


def _is_prose(lines: Sequence[Phrase]) -> bool:
    """A list of drugs can fill its lines too, but no sentence ends or breaks off in mid-line."""
    margin = max(line.right for line in lines)
    wrapped = [
        line for line, below in pairwise(lines) if len(line.words) > 2 and line.wraps_to(below, margin)
    ]
    broken = sum(line.is_unfinished() or bool(_SENTENCE_BREAK.search(line.text)) for line in wrapped)
    return len(wrapped) >= 0.3 * len(lines) and broken >= max(1, 0.2 * len(wrapped))


def _bands(gutter: float, rows: Sequence[Row], rules: Sequence[Box]) -> Iterator[Sequence[Row]]:
    """Where both sides start afresh, a table of long cells starts its next row."""
    left, right = _beside(gutter, rows)
    fresh = _fresh_starts(right, rules)
    starts = [
        line.baseline - line.size / 2
        for line in _fresh_starts(left, rules)
        if any(abs(line.baseline - other.baseline) < 0.2 * line.size for other in fresh)
    ]
    # What stands well above or below both columns is a heading or a footer.
    for above, below in pairwise(rows):
        if below[0].baseline - above[0].baseline > 4 * below[0].size:
            starts.append(below[0].baseline - below[0].size)
    for _, band in groupby(rows, lambda row: sum(start < row[0].baseline for start in starts)):
        yield list(band)


def _fresh_starts(lines: Sequence[Phrase], rules: Sequence[Box]) -> list[Phrase]:
    leading = min(below.baseline - above.baseline for above, below in pairwise(lines))
    return [
        below
        for above, below in pairwise(lines)
        if is_ruled_off(above, below, rules)
        or (below.baseline - above.baseline > 1.15 * leading and not below.text[0].islower())
    ]


def _words_in(rows: Sequence[Row]) -> list[Word]:
    return [word for row in rows for phrase in row for word in phrase.words]
