"""Base64 as interface engines write it: in lines, in padded chunks, unpadded or URL-safe."""

import base64
import re

from chartsieve.domain.errors import Unreadable

_ALPHABET = re.compile(r"[A-Za-z0-9+/=]*")
_STANDARD = str.maketrans("-_", "+/", " \t\r\n")


def from_base64(text: str) -> bytes:
    compact = text.translate(_STANDARD)
    chunks = [chunk for chunk in compact.split("=") if chunk]
    # A lenient decoder skips stray characters, and those could spell anything.
    if not _ALPHABET.fullmatch(compact) or any(len(chunk) % 4 == 1 for chunk in chunks):
        raise Unreadable("the data is not base64")
    return b"".join(base64.b64decode(chunk + "=" * (-len(chunk) % 4)) for chunk in chunks)


def to_base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")
