"""Lines and shapes that change what a page's text means: table rules, strike-outs and tick boxes."""

import ctypes
from collections.abc import Iterator, Sequence

import numpy as np
import pypdfium2.raw as raw

from chartsieve.documents.pages.page import STRUCK_OUT, TICK_BOXES, Box, Word
from chartsieve.documents.pages.pdf.sheet import Drawn, Rendering, Sheet, matrix_of
from chartsieve.domain.errors import Unreadable

# Lengths are in points.
_THICKEST_RULE = 2.5
_SHORTEST_RULE = 4
_TICK_BOX_SIDES = (6, 20)
_MOST_RULES = 2000  # A page with more is a graph, such as an ECG.
_CONTRAST = 40


def rules_on(sheet: Sheet, backdrop: Rendering) -> list[Box]:
    """The level and upright lines that can be seen."""
    rules = [rule for path in sheet.paths for rule in _straight_edges(sheet, path)]
    return [rule for rule in rules if _is_seen(rule, backdrop)] if len(rules) <= _MOST_RULES else []


def outlines_on(sheet: Sheet) -> list[Box]:
    """The filled shapes that may be letters: some printer drivers draw text as curves."""
    return [
        path.box
        for path in sheet.paths
        if 3 < path.box.height < 30 and raw.FPDFPath_CountSegments(path.handle) > 11 and _is_filled(path)
    ]


def check_drawings(sheet: Sheet, backdrop: Rendering, words: Sequence[Word], rules: Sequence[Box]) -> None:
    for rule in rules:
        if rule.width > rule.height and (struck := [word for word in words if word.is_struck_by(rule)]):
            # A strike-out ends with its words. A line that runs on is a border or part of a graph.
            extent = max(word.right for word in struck) - min(word.left for word in struck)
            if rule.width < extent + 3 * struck[0].size:
                raise Unreadable(STRUCK_OUT)
    least, most = _TICK_BOX_SIDES
    for drawn in (*sheet.paths, *sheet.pictures):
        box = drawn.box
        is_square = least <= box.width <= most and abs(box.width - box.height) < 0.2 * box.width
        if is_square and _is_frame(box, backdrop) and _is_labelled(box, words):
            raise Unreadable(TICK_BOXES)


def _straight_edges(sheet: Sheet, path: Drawn) -> Iterator[Box]:
    thickness, length = sorted((path.box.width, path.box.height))
    if thickness <= _THICKEST_RULE:
        if length >= _SHORTEST_RULE:
            yield path.box
        return
    count = raw.FPDFPath_CountSegments(path.handle)
    if count > _MOST_RULES or (_is_filled(path) and not _is_stroked(path)):
        return
    to_page, last = matrix_of(path.handle).multiply(path.to_page), None
    for at in range(count):
        segment, x, y = raw.FPDFPath_GetPathSegment(path.handle, at), ctypes.c_float(), ctypes.c_float()
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        point = sheet.box(*to_page.on_point(x.value, y.value) * 2)
        if last and raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_LINETO:
            edge = Box.around([last, point])
            if min(edge.width, edge.height) < 0.5 and max(edge.width, edge.height) >= _SHORTEST_RULE:
                yield edge
        last = point


def _draw_mode(path: Drawn) -> tuple[int, int]:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path.handle, fill, stroke)
    return fill.value, stroke.value


def _is_filled(path: Drawn) -> bool:
    return bool(_draw_mode(path)[0])


def _is_stroked(path: Drawn) -> bool:
    return bool(_draw_mode(path)[1])


def _is_seen(rule: Box, backdrop: Rendering) -> bool:
    around = backdrop.under(Box(rule.left - 1, rule.top - 1, rule.right + 1, rule.bottom + 1))
    return bool(around.size and np.ptp(around) > _CONTRAST / 2)


def _is_frame(box: Box, backdrop: Rendering) -> bool:
    """It is dark in the middle of each side, and not all dark inside. A radio button is one too."""
    grey = backdrop.under(Box(box.left - 1, box.top - 1, box.right + 1, box.bottom + 1))
    if min(grey.shape) < 12:
        return False
    dark = grey < int(grey.max()) - _CONTRAST
    height, width = dark.shape
    row, column, rim = dark[height // 2], dark[:, width // 2], width // 3
    has_sides = row[:rim].any() and row[-rim:].any() and column[:rim].any() and column[-rim:].any()
    return bool(has_sides and not dark[rim:-rim, rim:-rim].all())


def _is_labelled(box: Box, words: Sequence[Word]) -> bool:
    level = [word for word in words if box.top < word.baseline - 0.3 * word.size < box.bottom]
    # A frame around a number, as in a comb of boxes for a date, hides no meaning.
    is_filled_in = any(
        box.left < (word.left + word.right) / 2 < box.right and word.text.isdigit() for word in level
    )
    return bool(level) and not is_filled_in
