"""Checks a calling program's arguments. An error names the argument, and never quotes its value."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, cast

from pydantic import BaseModel

from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.policy import Trust
from chartsieve.library.errors import wrong_type
from chartsieve.library.records import Given, given_record
from chartsieve.pipeline.sending import chunks_in
from chartsieve.pipeline.together import Chunk
from chartsieve.settings import Settings, load_settings

_FILE_NAME = re.compile(r"[^\s{<]*(?:[/\\]|\.[a-z])[\w./\\-]*")


def settings_from(keywords: Mapping[str, Any]) -> Settings:
    # pydantic-settings would take some unknown names, such as `_env_file`, for options of its own.
    if unknown := [name for name in keywords if name not in Settings.model_fields]:
        raise ChartsieveError(f"bad setting: {unknown[0]}: there is no such setting")
    try:
        return load_settings(**keywords)
    except ChartsieveError as error:
        # The message spells a setting as its variable does, and the caller knows it as a keyword.
        message = str(error)
        for name in keywords:
            message = re.sub(rf"\b{name.upper()}\b", name, message)
        raise ChartsieveError(message) from None


def trust_from(trust: object) -> Trust:
    if not isinstance(trust, str) or trust not in list(Trust):
        raise ChartsieveError('trust: give "untrusted" or "attested"')
    return Trust(trust)


def chunks_from(chunks: object) -> list[Given]:
    # A single record can be iterated over too, and would be taken for its characters or its keys.
    if isinstance(chunks, str | bytes | bytearray | Mapping | BaseModel) or not isinstance(chunks, Iterable):
        raise wrong_type("chunks", "a list of records", chunks)
    return [given_record(chunk, f"chunks[{number}]") for number, chunk in enumerate(chunks)]


def chart_from(chart: object) -> list[Chunk] | None:
    """A path object names a file or a folder. A str is a record, as it is everywhere else."""
    if chart is None:
        return None
    is_one = isinstance(chart, str | bytes | bytearray | Mapping | BaseModel | os.PathLike)
    if not (is_one or isinstance(chart, Iterable)):
        raise wrong_type("chart", "a record, a Path, or a list of them", chart)
    chunks: list[Chunk] = []
    for number, part in enumerate([chart] if is_one else cast(Iterable[object], chart)):
        name = "chart" if is_one else f"chart[{number}]"
        if isinstance(part, os.PathLike):
            chunks += chunks_in([os.fspath(part)])
        elif isinstance(part, str) and _FILE_NAME.fullmatch(part):
            # Read as prose, a file's name would be an empty chart, and nothing would say so.
            raise ChartsieveError(
                f"{name}: a str is read as a record, so give a file or folder as a pathlib.Path"
            )
        else:
            chunks.append(replace(given_record(part, name).chunk, name=name))
    return chunks
