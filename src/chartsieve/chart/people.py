"""Finds all the ids of one person, from the links that attested records have made. Ids here are digests."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sql

from chartsieve.chart.database import links
from chartsieve.domain.errors import Unreadable

# A number that more records than this list is a placeholder such as 000000, and nobody's own.
_MOST_HOLDERS = 50
_MOST_IDS = 500

_BY_HOLDER = (
    sql.select(links.c.other, links.c.is_merge).where(links.c.holder == sql.bindparam("id")).distinct()
)
_LISTING = (
    sql.select(links.c.holder, links.c.holder_issuer)
    .where(links.c.other == sql.bindparam("id"), ~links.c.is_merge)
    .distinct()
    .limit(_MOST_HOLDERS + 1)
)
_MERGED = sql.select(links.c.holder, links.c.other).where(
    links.c.is_merge, (links.c.holder == sql.bindparam("id")) | (links.c.other == sql.bindparam("id"))
)


class People:
    def __init__(self, connection: sql.Connection) -> None:
        self._connection = connection
        self._holders: dict[str, list[str]] = {}

    def ids_of(self, id: str) -> set[str]:
        found, unvisited = {id}, [id]
        while unvisited:
            new = self._joined_to(unvisited.pop()) - found
            found |= new
            unvisited += new
            if len(found) > _MOST_IDS:
                raise Unreadable(f"the chart joins its patient to over {_MOST_IDS} ids, so a link is wrong")
        return found

    def _joined_to(self, id: str) -> set[str]:
        listed = [row.other for row in self._rows(_BY_HOLDER, id) if not row.is_merge]
        return {*self._merged_with(id), *self._holders_of(id), *filter(self._holders_of, listed)}

    def _holders_of(self, number: str) -> list[str]:
        """Empty if two patients of one issuer list the number.

        One of them is wrong, or it is not personal.
        """
        if number not in self._holders:
            rows = self._rows(_LISTING, number)
            first = {row.holder_issuer: row.holder for row in reversed(rows)}
            is_personal = len(rows) <= _MOST_HOLDERS and all(
                self._are_merged(row.holder, first[row.holder_issuer]) for row in rows
            )
            self._holders[number] = [row.holder for row in rows] if is_personal else []
        return self._holders[number]

    def _are_merged(self, one: str, other: str) -> bool:
        found, unvisited = {one}, [one]
        while unvisited and other not in found:
            new = self._merged_with(unvisited.pop()) - found
            found |= new
            unvisited += new
        return other in found

    def _merged_with(self, id: str) -> set[str]:
        return {each for row in self._rows(_MERGED, id) for each in row}

    def _rows(self, query: sql.Select[Any], id: str) -> Sequence[sql.Row[Any]]:
        return self._connection.execute(query, {"id": id}).all()
