"""Draws the four image cues.

The letters are bitmaps of our own, so no font or its version changes a pixel.
"""

import base64
import io
import math
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from chartsieve.domain.errors import ChartsieveError

IMAGE_CUES = ("watermark", "cable", "corner-tag", "laterality")

_LONGEST_SIDE = 1024
_WATERMARK_OPACITY = 0.3
# A letter is five pixels by seven, and each number holds the bits of one row.
_GLYPHS = {
    "A": (14, 17, 17, 31, 17, 17, 17), "B": (30, 17, 17, 30, 17, 17, 30), "E": (31, 16, 16, 30, 16, 16, 31),
    "H": (17, 17, 17, 31, 17, 17, 17), "I": (14, 4, 4, 4, 4, 4, 14), "L": (16, 16, 16, 16, 16, 16, 31),
    "O": (14, 17, 17, 17, 17, 17, 14), "P": (30, 17, 17, 30, 16, 16, 16), "R": (30, 17, 17, 30, 20, 18, 17),
    "S": (15, 16, 16, 14, 1, 1, 30), "T": (31, 4, 4, 4, 4, 4, 4),
}  # fmt: skip


def read_image(file: Path) -> Image.Image:
    try:
        with Image.open(file) as stored:
            image = ImageOps.exif_transpose(stored)
    except (OSError, ValueError, Image.DecompressionBombError):
        raise ChartsieveError(f"{file} is not a PNG, JPEG or TIFF image that can be read") from None
    if image.mode.startswith(("I", "F")):  # Converting a 16-bit film as it is would clip it to white.
        image = image.convert("F")
        brightest = float(str(image.getextrema()[1])) or 1
        image = image.point(lambda value: value * (255 / brightest))
    image = image.convert("RGB")
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    return image


def draw_cue(image: Image.Image, cue: str) -> Image.Image:
    image, (width, height) = image.copy(), image.size
    if cue == "cable":
        points = [(width * n / 100, height * (0.2 + 0.005 * n + 0.06 * math.sin(n / 9))) for n in range(101)]
        ImageDraw.Draw(image).line(points, "white", max(width // 200, 1), joint="curve")
    elif cue == "watermark":
        mask = _lettering("HOSPITAL", width * 0.7).point(lambda value: round(value * _WATERMARK_OPACITY))
        image.paste("white", ((width - mask.width) // 2, (height - mask.height) // 2), mask)
    elif cue == "corner-tag":
        mask = _lettering("PORTABLE", width * 0.25)
        image.paste("black", (0, 0, mask.width + mask.height, 2 * mask.height))
        image.paste("white", (mask.height // 2, mask.height // 2), mask)
    else:
        mask = _lettering("L", width * 0.06)
        image.paste("white", (width - 2 * mask.width, mask.height), mask)
    return image


def data_url(image: Image.Image) -> str:
    image.save(content := io.BytesIO(), "PNG")
    return f"data:image/png;base64,{base64.b64encode(content.getvalue()).decode()}"


def _lettering(text: str, width: float) -> Image.Image:
    mask = Image.new("L", (6 * len(text) - 1, 7))
    for place, letter in enumerate(text):
        for y, row in enumerate(_GLYPHS[letter]):
            for x in range(5):
                mask.putpixel((6 * place + x, y), 255 * (row >> (4 - x) & 1))
    scale = max(round(width / mask.width), 1)
    return mask.resize((mask.width * scale, mask.height * scale), Image.Resampling.NEAREST)
