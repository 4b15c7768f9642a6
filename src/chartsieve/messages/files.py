"""Finds the messages in files, folders and standard input."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from chartsieve.domain.errors import ChartsieveError
from chartsieve.messages.bare_files import FileType
from chartsieve.messages.folders import Skipped, files_below
from chartsieve.messages.framing import is_plain_text, split_messages
from chartsieve.text import limits

_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Input:
    name: str
    line: int | None = None  # The line on which it starts is given only if its file holds several messages.
    value: bytes = field(default=b"", repr=False)
    plain_text: bool = False
    error: str | None = None
    file_type: FileType | None = None  # This is set for a document that is no message, such as a PDF.

    @property
    def media_type(self) -> str | None:
        return self.file_type.media_type if self.file_type else None


def read_inputs(names: Sequence[str], skip: Callable[[Skipped], None] = lambda _: None) -> Iterator[Input]:
    """Checks at once that every name exists, then reads lazily, a message at a time.

    `skip` is told of each file in a folder that is left out.
    """
    for name in names:
        if name != "-" and not Path(name).exists():
            raise ChartsieveError(f"no such file or folder: {name}")
    return (found for name in names for found in _read_named(name, skip))


def _read_named(name: str, skip: Callable[[Skipped], None]) -> Iterator[Input]:
    if name == "-":
        yield from read_stream(name, cast(io.BufferedIOBase, sys.stdin.buffer))
    elif not Path(name).is_dir():
        yield from _read_file(name)
    else:
        for file in files_below(Path(name)):
            if isinstance(file, Skipped):
                skip(file)
            else:
                yield from _read_file(file)


def _read_file(path: Path | str) -> Iterator[Input]:
    try:
        with Path(path).open("rb") as stream:
            yield from read_stream(str(path), stream)
    except OSError as error:
        yield Input(str(path), error=f"the file cannot be read: {error.strerror}")


def read_stream(name: str, stream: io.BufferedIOBase) -> Iterator[Input]:
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    try:
        for line, value, plain_text, file_type in split_messages(_chunks(stream), suffix):
            if len(value) > limits.MESSAGE_BYTES:
                yield Input(
                    name, line, error=f"over the limit of {limits.MESSAGE_BYTES:,} bytes in a message"
                )
            elif file_type:
                yield Input(name, line, value, file_type=file_type)
            elif name == "-" and line is None and value.strip():
                # Standard input has no suffix to say that it is prose.
                yield Input(name, line, value, is_plain_text(value))
            else:
                yield Input(name, line, value, plain_text)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        yield Input(name, error="the gzip data is damaged or cut off")
    except ChartsieveError as error:
        yield Input(name, error=str(error))


class _Replayed(io.RawIOBase):
    """A stream whose opening bytes were already taken, and that counts what it gives."""

    def __init__(self, opening: bytes, rest: io.BufferedIOBase) -> None:
        self._opening, self._rest, self.given = io.BytesIO(opening), rest, 0

    def read(self, size: int = -1) -> bytes:
        data = self._opening.read(size) or self._rest.read1(size)
        self.given += len(data)
        return data


def _chunks(stream: io.BufferedIOBase) -> Iterator[bytes]:
    opening = stream.read(len(_GZIP))
    raw = _Replayed(opening, stream)
    read, total = gzip.GzipFile(fileobj=raw, mode="rb").read1 if opening == _GZIP else raw.read, 0
    while chunk := read(1 << 16):
        total += len(chunk)
        if total > limits.MESSAGE_BYTES:
            limits.check(total // raw.given, limits.GZIP_RATIO, "times the compressed size")
        yield chunk
