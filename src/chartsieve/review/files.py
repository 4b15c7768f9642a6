"""The attachments that a reviewer must open to know what a message shows."""

from contextlib import suppress
from typing import NamedTuple

from chartsieve.documents.content import extension_of, files_met
from chartsieve.domain.errors import ChartsieveError
from chartsieve.events.schema import Event
from chartsieve.messages import read_around_unread


class AttachedFile(NamedTuple):
    name: str  # It is ours, since the sender could name a program like a letter.
    content: bytes


def attached_files(value: bytes, subject: Event) -> list[AttachedFile]:
    with files_met() as files, suppress(ChartsieveError):
        read_around_unread(value)
    return named_files(files, subject)


def named_files(files: list[bytes], subject: Event) -> list[AttachedFile]:
    return [
        AttachedFile(f"{subject.id[:8]}-{number}.{extension_of(content)}", content)
        for number, content in enumerate(dict.fromkeys(files), 1)
    ]
