"""Reads every field of an HL7 v2 message: notes, enclosed files, and whatever else is not a plain value."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from chartsieve.documents.content import read_content
from chartsieve.documents.document import Document, Enclosure
from chartsieve.domain.errors import Unreadable
from chartsieve.domain.patients import PatientId
from chartsieve.domain.results import Result
from chartsieve.domain.spans import Form
from chartsieve.hl7.files import as_text_file, files_in, read_file
from chartsieve.hl7.notes import filled, is_formatted, lines_of, note_in, runs, text_field
from chartsieve.hl7.results import results_in
from chartsieve.hl7.syntax import Range, Segment, Syntax
from chartsieve.text.base64_text import from_base64, to_base64
from chartsieve.text.inert import encoded_files, is_inert, reads_as_sentence
from chartsieve.text.passage import MARKER, Edit, Passage, Piece

_LONGEST_VALUE = 3  # In a locally defined segment, a field with more words than this is prose.


class FieldReader:
    def __init__(self, syntax: Syntax, keep_unread: bool) -> None:
        self._syntax = syntax
        self._keep_unread = keep_unread
        self._patient: PatientId | None = None
        self._unread: list[str] = []
        self._has_content = False
        self.document = Document(
            syntax.source, sticky=re.compile(rf"{re.escape(syntax.encoding[2])}[\w.]*\Z")
        )
        self.results: list[Result] = []

    def read(self, segments: Sequence[Segment], patient: PatientId | None) -> None:
        """Reads segments that are all about `patient`."""
        self._patient = patient
        for kind, run in runs(self._syntax, segments):
            first = len(self.document.passages)
            if kind == "ED":
                self._read_files(run)
            elif kind == "RP":
                places = [line for _, line in lines_of(self._syntax, run)]
                self._mask(filled(places, MARKER), "its content is only at a URL outside the message", run[0])
            elif kind:
                self._read_note(run)
            note = [passage.path for passage in self.document.passages[first:]]
            for segment in run:
                paths = self._read_fields(segment, skip=text_field(segment) if kind else 0)
                found = results_in(self._syntax, segment, patient)
                self.results += (replace(result, quotes=(*note, *paths)) for result in found)

    def check_something_was_read(self) -> None:
        if self._unread and not (self._has_content or self.results):
            raise Unreadable(f"the only note is unread: {self._unread[0]}")

    def _read_note(self, run: Sequence[Segment]) -> None:
        note, path = note_in(self._syntax, run), f"{run[0].path}/{text_field(run[0])}"
        is_file = (0, len(text := note.text.strip())) in encoded_files(text)
        if not (is_file or is_formatted(note)):
            self._has_content |= run[0].name == "OBX" and bool(note.text.strip())
            self._add(note, path)
            return
        places = [line for _, line in lines_of(self._syntax, run)]
        try:
            if is_file:
                content = read_content(from_base64(text), None)
            else:
                codec = self._syntax.narrow_codec
                content = read_content(note.text.encode(codec, "replace"), f"text/plain; charset={codec}")
        except Unreadable as error:
            self._mask(filled(places, MARKER), str(error), run[0])
            return

        def put_back(data: bytes) -> list[Edit]:
            if is_file:
                return filled(places, to_base64(data))
            return filled(places, self._syntax.escaped(data.decode(self._syntax.narrow_codec, "ignore")))

        self._enclose(Enclosure(content, put_back), path)

    def _read_files(self, run: Sequence[Segment]) -> None:
        for number, chunks in enumerate(files_in(self._syntax, run)):
            path = f"{chunks[0].segment.path}/5/~{number}"
            self._read_leaves(
                [(f"{path}/{index}", chunk.heading) for index, chunk in enumerate(chunks)], path
            )
            try:
                if enclosure := read_file(self._syntax, chunks):
                    self._enclose(enclosure, f"{path}/data")
            except Unreadable as error:
                edits = as_text_file(self._syntax, chunks, MARKER.encode(), "text/plain")
                self._mask(edits, str(error), chunks[0].segment)

    def _read_fields(self, segment: Segment, skip: int) -> list[str]:
        first = len(self.document.passages)
        numbered = list(enumerate(segment.fields))[3 if segment.is_header else 1 :]
        fields = [(f"{segment.path}/{number}", field) for number, field in numbered if number != skip]
        self._read_leaves(fields, segment.path, is_local=segment.name.startswith("Z"))
        return [passage.path for passage in self.document.passages[first:]]

    def _read_leaves(self, fields: Iterable[tuple[str, Range]], path: str, *, is_local: bool = False) -> None:
        # A row is a run of one-word components, and a number or an id ends it.
        rows: list[list[Piece]] = [[]]
        for field_path, field in fields:
            for index, leaf in enumerate(self._syntax.leaves(field) if field[1] > field[0] else ()):
                pieces = list(self._syntax.pieces(leaf))
                text = "".join(piece.text for piece in pieces)
                if not is_inert(text):
                    form = Form.PROSE if is_local and len(text.split()) > _LONGEST_VALUE else Form.CODED
                    self._add(Passage.of(pieces, form), f"{field_path}/{index}")
                elif any(map(str.isdigit, text)):
                    rows.append([])
                else:
                    rows[-1] += [*pieces, Piece(" ", 0, 0)]
        # A sentence can be dealt out over components, a word to each.
        for number, row in enumerate(rows):
            if row and reads_as_sentence((scattered := Passage.of(row, Form.CODED, whole=True)).text):
                self._add(scattered, f"{path}/~{number}")

    def _add(self, passage: Passage, path: str) -> None:
        passage.path, passage.patient, passage.offsets_in_source = path, self._patient, False
        self.document.passages.append(passage)

    def _enclose(self, enclosure: Enclosure, path: str) -> None:
        self._has_content = True
        self.document.enclose(enclosure, path, self._patient)

    def _mask(self, edits: Sequence[Edit], cause: str, segment: Segment) -> None:
        if edits and not self._keep_unread:
            self._unread.append(f"{cause} ({segment.path})")
            self.document.mask(self._unread[-1], *edits)
