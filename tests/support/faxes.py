"""Prints text on pages, and spoils them as a fax machine does."""

import io
import random
import textwrap
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = [
    Path(matplotlib.get_data_path()) / "fonts/ttf" / name
    for name in ("DejaVuSans.ttf", "STIXGeneral.ttf", "DejaVuSerif.ttf", "DejaVuSansMono.ttf")
]
FINE, STANDARD = 196, 98  # These are lines an inch. A fax has 204 dots an inch across.
_DPI, _LINES_A_PAGE = 400, 46


def paginated(text, width=80):
    lines = [
        part
        for line in text.splitlines()
        for part in textwrap.wrap(line, width, expand_tabs=False, replace_whitespace=False) or [""]
    ]
    return [lines[start : start + _LINES_A_PAGE] for start in range(0, len(lines), _LINES_A_PAGE)]


def printed(lines, font=FONTS[0], points=11):
    """A tab moves to the next of four columns."""
    page = Image.new("L", (int(8.5 * _DPI), 11 * _DPI), 255)
    pen, face = ImageDraw.Draw(page), ImageFont.truetype(font, round(points * _DPI / 72))
    for row, line in enumerate(lines):
        for column, cell in enumerate(line.split("\t")):
            pen.text(((0.7 + 1.7 * column) * _DPI, (0.8 + row * points * 1.2 / 72) * _DPI), cell, 0, face)
    return page


def faxed(page, resolution=FINE, skew=0.0, speckle=0.0, seed=0):
    """`speckle` is the share of the dots that are inverted."""
    chance = np.random.default_rng(seed)
    page = page.rotate(skew, Image.Resampling.BILINEAR, fillcolor=255).filter(ImageFilter.GaussianBlur(1))
    size = round(page.width * 204 / _DPI), round(page.height * resolution / _DPI)
    levels = np.asarray(page.resize(size, Image.Resampling.BOX)) + chance.normal(0, 10, size[::-1])
    is_white = (levels > random.Random(seed).uniform(125, 165)) ^ (chance.random(size[::-1]) < speckle)
    fax = Image.fromarray(is_white)
    fax.info["dpi"] = (204, resolution)
    return fax


def saved(*pages, format="TIFF"):
    file, more = io.BytesIO(), {"save_all": True, "append_images": pages[1:]} if len(pages) > 1 else {}
    options = {"compression": "group4"} if format == "TIFF" else {}
    first = pages[0].convert("L") if format == "JPEG" else pages[0]
    first.save(file, format, dpi=pages[0].info.get("dpi", (_DPI, _DPI)), **options, **more)
    return file.getvalue()
