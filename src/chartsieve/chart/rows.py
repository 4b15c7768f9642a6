"""Reads and writes versions and recalls within one transaction."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import sqlalchemy as sql
from pydantic import TypeAdapter

from chartsieve.chart import database as tables
from chartsieve.chart.sealing import Seal
from chartsieve.chart.versions import Recall, Version

_AT_ONCE = 500  # A statement takes only so many values.
_VERSION, _RECALL = TypeAdapter(Version), TypeAdapter(Recall)


class Rows:
    def __init__(self, connection: sql.Connection, seal: Seal) -> None:
        self._connection, self._seal = connection, seal

    def versions_of(self, patients: Collection[str]) -> dict[str, Version]:
        return self._versions(self._select(tables.versions.c.patient, patients))

    def versions_called(self, records: Collection[str]) -> dict[str, Version]:
        return self._versions(self._select(tables.versions.c.record, records))

    def versions_under(self, names: Collection[str]) -> dict[str, Version]:
        """Those that have one of the names, or are part of something that has."""
        return self.versions_called({row.record for row in self._select(tables.names.c.name, names)})

    def recalls_of(self, patients: Collection[str]) -> list[Recall]:
        return self._recalls(self._select(tables.recalls.c.patient, patients))

    def recalls_called(self, names: Collection[str]) -> list[Recall]:
        return self._recalls(self._select(tables.recalls.c.name, names))

    def erasures_of(self, patients: Collection[str]) -> dict[str, float]:
        return {row.patient: row.time for row in self._select(tables.erasures.c.patient, patients)}

    def put_versions(self, versions: Iterable[Version]) -> None:
        seal = self._seal
        by_record = {seal.name(version.name): version for version in versions}
        self.drop_versions(by_record)
        rows: dict[sql.Table, list[dict[str, Any]]] = {
            tables.versions: [],
            tables.names: [],
            tables.links: [],
        }
        for record, version in by_record.items():
            patient = seal.patient(version.patient)
            sealed = seal.close(_VERSION.dump_json(version, exclude_defaults=True), record + patient)
            rows[tables.versions].append({"record": record, "patient": patient, "sealed": sealed})
            rows[tables.names] += ({"name": seal.name(name), "record": record} for name in version.names)
            for link in version.standing_links:
                assert version.patient
                # A server's Patient/1 and its record number 1 are ids of two kinds.
                issuer = seal.digest(
                    "issuer", version.patient.authority, version.patient.value.rpartition("/")[0]
                )
                ends = {"holder": patient, "other": seal.patient(link.other), "holder_issuer": issuer}
                rows[tables.links].append({"record": record, "is_merge": link.is_merge, **ends})
        for table, values in rows.items():
            if values:
                self._connection.execute(table.insert(), values)

    def drop_versions(self, records: Collection[str]) -> None:
        for table in (tables.versions, tables.names, tables.links):
            self._delete(table.c.record, records)

    def put_recall(self, recall: Recall) -> None:
        name, patient = self._seal.name(recall.name), self._seal.patient(recall.name.patient)
        table = tables.recalls
        self._connection.execute(
            table.delete().where(table.c.name == name, table.c.cause == recall.cause.value)
        )
        sealed = self._seal.close(_RECALL.dump_json(recall, exclude_defaults=True), name + patient)
        row = {"name": name, "cause": recall.cause.value, "patient": patient, "sealed": sealed}
        self._connection.execute(table.insert(), row)

    def erase(self, patients: Collection[str], time: float) -> None:
        self.drop_versions([row.record for row in self._select(tables.versions.c.patient, patients)])
        self._delete(tables.recalls.c.patient, patients)
        self._delete(tables.erasures.c.patient, patients)
        self._connection.execute(
            tables.erasures.insert(), [{"patient": each, "time": time} for each in patients]
        )

    def _versions(self, rows: Iterable[sql.Row[Any]]) -> dict[str, Version]:
        return {
            row.record: _VERSION.validate_json(self._seal.open(row.sealed, row.record + row.patient))
            for row in rows
        }

    def _recalls(self, rows: Iterable[sql.Row[Any]]) -> list[Recall]:
        return [_RECALL.validate_json(self._seal.open(row.sealed, row.name + row.patient)) for row in rows]

    def _select(self, column: sql.Column[Any], values: Collection[str]) -> Iterator[sql.Row[Any]]:
        for some in _batches(values):
            yield from self._connection.execute(column.table.select().where(column.in_(some))).all()

    def _delete(self, column: sql.Column[Any], values: Collection[str]) -> None:
        for some in _batches(values):
            self._connection.execute(column.table.delete().where(column.in_(some)))


def _batches(values: Collection[str]) -> Iterator[list[str]]:
    listed = list(values)
    return (listed[start : start + _AT_ONCE] for start in range(0, len(listed), _AT_ONCE))
