"""Gathers what an HL7 v2 message or a CDA document states of one patient.

In these formats most items have no lasting id, so an item is named by its order or by what it is about.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from chartsieve.domain.facts import Fact
from chartsieve.domain.patients import PatientId
from chartsieve.domain.statements import Cause, Entry, Link, RecordName, Retraction, Revision, Statements


class Listing:
    def __init__(
        self, patient: PatientId | None, *, sent: str, version: str | None = None, series: str = ""
    ) -> None:
        self.patient, self.sent = patient, sent
        self._revision = Revision(version, series, sent)
        self._items: dict[tuple[RecordName, bool], Entry] = {}
        self._others: list[Entry] = []
        self._retractions: list[Retraction] = []

    @staticmethod
    def together(listings: Sequence["Listing"]) -> Statements:
        return Statements(
            tuple(entry for each in listings for entry in (*each._items.values(), *each._others)),
            tuple(dict.fromkeys(retraction for each in listings for retraction in each._retractions)),
        )

    def name(self, *parts: str) -> RecordName:
        """A name that means something only within this patient's chart."""
        return RecordName("|".join(parts).casefold(), patient=self.patient)

    def state(
        self,
        name: RecordName,
        facts: Iterable[Fact],
        *,
        path: str = "",
        part_of: Sequence[RecordName] = (),
        is_preliminary: bool = False,
    ) -> None:
        """Items of one name stand side by side, as two attacks of a disease do. No facts take one back."""
        empty = Entry(name=name, patient=self.patient, revision=self._revision, is_preliminary=is_preliminary)
        entry = self._items.get((name, is_preliminary), empty)
        self._items[name, is_preliminary] = replace(
            entry,
            facts=(*entry.facts, *(replace(fact, patient=self.patient, path=path) for fact in facts)),
            part_of=tuple(dict.fromkeys((*entry.part_of, *part_of))),
        )

    def note(
        self,
        name: RecordName | None,
        paths: Sequence[str],
        *,
        moment: str,
        part_of: Sequence[RecordName],
        is_preliminary: bool,
    ) -> None:
        entry = Entry(name=name, patient=self.patient, revision=self._revision, part_of=tuple(part_of))
        self._others.append(
            replace(entry, paths=tuple(paths), moment=moment, is_note=True, is_preliminary=is_preliminary)
        )

    def link(self, holder: PatientId, link: Link, *, is_undone: bool = False) -> None:
        """A message that lists fewer numbers than the last takes none back, so each link is a record."""
        name = RecordName(f"{'merge' if link.is_merge else 'number'}|{link.other}|{holder}", patient=holder)
        links = () if is_undone else (link,)
        self._others.append(Entry(name=name, patient=holder, revision=self._revision, links=links))

    def retract(self, name: RecordName, cause: Cause = Cause.DELETED) -> None:
        self._retractions.append(Retraction(name, cause, self._revision))
