"""Finds events in the archive, the newest first."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from chartsieve.audit.archive import Archive
from chartsieve.audit.rows import ON_A_SERVER, Row, Standing, milliseconds
from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.patients import PatientId
from chartsieve.domain.records import Outcome
from chartsieve.domain.spans import Verdict
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Event, ReviewOutcome
from chartsieve.fhir.directory import named_resource, server_of
from chartsieve.pipeline.resolution import Status
from chartsieve.text.authorities import authority_named

OUTCOMES = [outcome.value for kind in (Outcome, Status, ReviewOutcome) for outcome in kind]
_AGO = re.compile(r"(\d{1,4})([mhd])")
_UNITS = {"m": "minutes", "h": "hours", "d": "days"}
BY_TERM = "terms CROSS JOIN events USING (number)"
_HAS_TERM = "? IN (SELECT value FROM json_each(events.terms))"
_SHORTEST_ID = 6


class BadQuery(ChartsieveError):
    pass


@dataclass(frozen=True)
class Entry:
    row: Row
    event: Event

    @property
    def mark(self) -> str:
        if not self.event.authentic:
            return Standing.UNSIGNED
        return Standing.REDELIVERED if self.row.standing == Standing.REDELIVERED else ""


@dataclass(frozen=True)
class Query:
    patient: str | None = None
    resource: str | None = None
    source: str | None = None
    outcome: str | None = None
    verdict: str | None = None
    model: str | None = None
    since: str | None = None
    until: str | None = None

    def terms(self) -> list[str]:
        """The search terms, with the most selective first."""
        for name, known in (("outcome", OUTCOMES), ("verdict", list(Verdict))):
            if (value := getattr(self, name)) and value not in known:
                raise BadQuery(f"{name} must be one of {', '.join(known)}")
        names = ("resource", "patient", "outcome", "verdict", "model")
        return [f"{name} {_stored(value.strip())}" for name in names if (value := getattr(self, name))]


class _Condition(NamedTuple):
    clause: str
    parameters: Sequence[object] = ()


def search(archive: Archive, query: Query, skip: int = 0) -> Iterator[Entry]:
    terms = query.terms()
    table = "terms" if terms else "events"
    conditions = list(_conditions(query, terms, table, archive.topic_prefix))
    where = " AND ".join(condition.clause for condition in conditions)
    order = f"ORDER BY {table}.recorded DESC, {table}.number DESC LIMIT -1 OFFSET ?"
    parameters = [parameter for condition in conditions for parameter in condition.parameters]
    rows = archive.rows(f"{BY_TERM if terms else 'events'} WHERE {where} {order}", [*parameters, skip])
    return entries_in(archive, rows)


def _conditions(query: Query, terms: list[str], table: str, topic_prefix: str) -> Iterator[_Condition]:
    yield _Condition("outcome != ''")
    if terms:
        yield _Condition("terms.term = ?", terms[:1])
    for term in terms[1:]:
        yield _Condition(_HAS_TERM, [term])
    if query.since:
        yield _Condition(f"{table}.recorded >= ?", [_moment(query.since, "since", time.min)])
    if query.until:
        yield _Condition(f"{table}.recorded <= ?", [_moment(query.until, "until", time.max)])
    if query.source:
        # Our own topics may be named without the prefix.
        yield _Condition("source IN (?, ?)", [query.source, f"{topic_prefix}{query.source}"])
    url = (query.patient or "").strip()
    if server := server_of(url):
        # An event that gives another server is about another person. One that gives none may not be.
        patient = PatientId(authority_named(server), _stored(url))
        wanted, known = f"patient {patient}", f"{ON_A_SERVER} {patient.value}"
        yield _Condition(f"({_HAS_TERM} OR NOT {_HAS_TERM})", [wanted, known])


def with_term(archive: Archive, term: str) -> list[Entry]:
    """The events that have the term, with the oldest first."""
    rows = archive.rows(f"{BY_TERM} WHERE term = ? ORDER BY terms.recorded, terms.number", (term,))
    return list(entries_in(archive, rows))


def deliveries(archive: Archive, id: str) -> list[Entry]:
    """Every event of one message. The one that counts comes last.

    A hold counts even if a redelivery passed, since a subscriber may have dropped that as a duplicate.
    """
    entries = with_term(archive, f"id {id}")
    return sorted(entries, key=lambda entry: (entry.event.authentic, entry.event.awaits_review))


def id_or_latest(archive: Archive, name: str) -> str:
    """Also takes a resource's name. That can match several patients' notes, so never act on the result."""
    try:
        return whole_id(archive, name)
    except BadQuery:
        for entry in search(archive, Query(resource=name.strip() or "-")):
            if entry.event.is_note:
                return entry.event.id
        raise


def whole_id(archive: Archive, name: str) -> str:
    """The id of the message whose id is `name`, or begins with it."""
    name = name.strip().removeprefix("AuditEvent/")
    found = archive.db.execute(
        "SELECT DISTINCT term FROM terms WHERE term BETWEEN ?1 AND ?1 || '~' LIMIT 2", (f"id {name}",)
    ).fetchall()
    if found and (found[0][0] == f"id {name}" or (len(found) == 1 and len(name) >= _SHORTEST_ID)):
        return str(found[0][0]).removeprefix("id ")
    raise BadQuery("give more of the id" if found else "no archived message has that id: try `audit search`")


def is_settled(archive: Archive, id: str) -> bool:
    return archive.db.execute("SELECT 1 FROM terms WHERE term = ?", (f"settled {id}",)).fetchone() is not None


def _stored(name: str) -> str:
    """An event may name a resource without its server."""
    is_url = name.startswith("http") and "|" not in name
    return (named_resource(name) or name) if is_url else name


def entries_in(archive: Archive, rows: Iterator[Row]) -> Iterator[Entry]:
    return (Entry(row, event) for row in rows if (event := read_event(row.event, archive.keyring)))


def _moment(text: str, name: str, time_of_day: time) -> int:
    if ago := _AGO.fullmatch(text):
        return milliseconds(datetime.now(UTC) - timedelta(**{_UNITS[ago[2]]: int(ago[1])}))
    try:
        whole_day = len(text) <= len("2026-01-31")
        moment = (
            datetime.combine(date.fromisoformat(text), time_of_day)
            if whole_day
            else datetime.fromisoformat(text)
        )
        return milliseconds(
            moment.replace(tzinfo=moment.tzinfo or UTC, microsecond=moment.microsecond // 1000 * 1000)
        )
    except ValueError:
        raise BadQuery(f"{name} must be like 2026-01-31, 2026-01-31T08:00 (UTC), 90m, 12h or 7d") from None
