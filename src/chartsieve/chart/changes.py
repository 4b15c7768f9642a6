"""Turns what a message states into a change to the chart, with every id qualified by its issuer."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from chartsieve.chart.versions import Change, Recall, Sentence, Stamp, Version, key_name, message_name
from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.patients import PatientId
from chartsieve.domain.statements import Arrival, Cause, Entry, Link, RecordName, Revision, Statements
from chartsieve.settings import Source
from chartsieve.text.authorities import authority_named
from chartsieve.text.inert import is_identifier


@dataclass(frozen=True)
class Sender:
    """Gives ids the meaning that they have for one source."""

    source: Source
    subject: PatientId | None = None  # Whatever names no patient is about this one.

    @property
    def authority(self) -> str:
        return authority_named((self.source.authority or "").rstrip("/"))

    def patient(self, named: PatientId | None) -> PatientId | None:
        """None for someone who cannot be found again in another message."""
        patient = (named and (named.number or named)) or self.subject
        if patient is None or patient.is_nobody or patient.value.startswith("Group/"):
            return None
        lacks_authority = patient.is_authority_assumed or not patient.authority
        if self.authority and lacks_authority and not patient.value.startswith("urn:"):
            return PatientId(self.authority, patient.value)
        return PatientId(patient.authority, patient.value)

    def name(self, name: RecordName) -> RecordName | None:
        if name.patient is None:
            return RecordName(name.name, authority_named(name.authority) or self.authority)
        patient = self.patient(name.patient)
        return replace(name, patient=patient) if patient else None

    def change(
        self,
        statements: Statements,
        arrival: Arrival,
        *,
        digest: str,
        label: str | None = None,
        sentences: Mapping[int, Sequence[Sentence]] | None = None,
    ) -> Change:
        """`digest` stands for the message's bytes. `sentences` are those of each entry, by its position."""
        stamp = self._stamp(arrival)
        carriers = [message_name(arrival.id)]
        if arrival.key is not None:
            carriers.append(key_name(self.source.topic, arrival.key))
        versions: dict[RecordName, list[Version]] = defaultdict(list)
        for number, entry in enumerate(statements.entries):
            patient = self.patient(entry.patient)
            # A named record that has lost its patient still takes the place of its earlier version.
            name = (
                self.name(entry.name)
                if entry.name
                else patient and RecordName(f"{digest} {number}", "", patient)
            )
            if name and not entry.is_preliminary:
                version = Version(
                    name=name,
                    part_of=(*self._names(entry.part_of), *carriers),
                    patient=patient,
                    stamp=replace(stamp, revision=entry.revision),
                    label=entry.label or label,
                )
                said = (sentences or {}).get(number, ())
                versions[name].append(self._filled(version, entry, said) if patient else version)
        recalls = [
            Recall(name=name, cause=each.cause, stamp=replace(stamp, revision=each.revision))
            for each in statements.retractions
            if (name := self.name(each.name))
        ]
        return Change(tuple(map(_as_one, versions.values())), tuple(recalls))

    def tombstone(self, arrival: Arrival) -> Change:
        if arrival.key is None:
            return Change()
        name = key_name(self.source.topic, arrival.key)
        return Change(recalls=(Recall(name=name, cause=Cause.DELETED, stamp=self._stamp(arrival)),))

    def _filled(self, version: Version, entry: Entry, sentences: Sequence[Sentence]) -> Version:
        others = ((self.patient(link.other), link.is_merge) for link in entry.links)
        return replace(
            version,
            facts=tuple(replace(fact, patient=None) for fact in entry.facts),
            sentences=tuple(replace(each, fact=replace(each.fact, patient=None)) for each in sentences),
            links=tuple(
                Link(other, is_merge) for other, is_merge in others if other and other != version.patient
            ),
        )

    def _names(self, names: Iterable[RecordName]) -> list[RecordName]:
        return [qualified for name in names if (qualified := self.name(name))]

    def _stamp(self, arrival: Arrival) -> Stamp:
        return Stamp(
            revision=Revision(),
            message=arrival.id,
            source=self.source.topic,
            time=arrival.time,
            partition=arrival.partition,
            offset=arrival.offset,
        )


def _as_one(namesakes: Sequence[Version]) -> Version:
    """A history Bundle lists the versions of a record, and a batch may state one record twice."""
    newest = namesakes[0]
    for version in namesakes[1:]:
        if version.stamp.revision == newest.stamp.revision and version.patient == newest.patient:
            is_one_record = version.name.patient is None
            newest = version if is_one_record else _side_by_side(newest, version)
        elif version.stamp.follows(newest.stamp):
            newest = version
    return newest


def _side_by_side(first: Version, second: Version) -> Version:
    """Two results of one order can share its number, so neither is taken for a correction of the other."""
    return replace(
        first,
        facts=tuple(dict.fromkeys((*first.facts, *second.facts))),
        sentences=(*first.sentences, *second.sentences),
        links=tuple(dict.fromkeys((*first.links, *second.links))),
    )


def patient_called(name: str) -> PatientId:
    """From the way in which a person, a header or an audit event spells an id."""
    patient = PatientId.parse(name.strip())
    # The id may enter an audit event, which holds no free text.
    if not all(map(is_identifier, re.split(r"[/:+]", patient.value))):
        raise ChartsieveError("a patient's id is written as Patient/1, SERVER/Patient/1 or AUTHORITY|NUMBER")
    return PatientId(authority_named(patient.authority), patient.value)
