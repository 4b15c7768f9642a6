"""Reads an AuditEvent of ours back into plain fields."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, get_args

from chartsieve.domain.patients import PatientId
from chartsieve.fhir.attachments import INLINED
from chartsieve.fhir.audit_event import FORMAT_SYSTEM, FORMAT_VERSION
from chartsieve.keys import Keyring, signer
from chartsieve.pipeline.signature import is_authentic, signature_of
from chartsieve.settings import Role
from chartsieve.vocabulary import Action, Form, Identity, Label, Outcome, Verdict

Pairs = list[tuple[str, str]]
Place = tuple[str, int, int]

_ROLES = get_args(Role)
_ID = re.compile(r"[A-Za-z0-9.-]{1,64}")


@dataclass(frozen=True, slots=True)
class Ruling:
    """What became of one span."""

    place: Place
    form: Form
    label: Label
    verdict: Verdict | None
    score: float | None
    action: Action
    findings: str | None  # the set that the checker saw
    flag: str | None = None


@dataclass(frozen=True, slots=True)
class FindingSet:
    spans: Sequence[Place] = ()
    results: Sequence[str] = ()  # the paths of structured results
    picked_from: int | None = None  # how many the record had, when the checker saw only these


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    recorded: datetime
    outcome: str
    reason: str | None
    software: str
    person: str | None
    identity: Identity
    input: Mapping[str, str]
    coordinates: tuple[str, int, int] | None  # the input's topic, partition and offset
    output_digest: str | None
    changes: Sequence[str]
    defense: Mapping[str, str]
    about: Mapping[str, str]  # of a review or a viewing: the message, and the decision and its reason
    rulings: Sequence[Ruling]
    findings: Mapping[str, FindingSet]
    key: str
    authentic: bool
    fhir: dict[str, Any]

    @property
    def source(self) -> str:
        return self.input.get("topic") or self.input.get("channel") or "file"

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(self.defense[role] for role in _ROLES if role in self.defense))

    @property
    def is_note(self) -> bool:
        return self.outcome in tuple(Outcome)

    @property
    def went_out(self) -> bool:
        """Whether subscribers got this note, or a placeholder for it."""
        enforced = self.coordinates is not None and self.defense.get("mode") == "enforce"
        return enforced and self.is_note and self.outcome != Outcome.REJECTED

    @property
    def fetched(self) -> bool:
        """Whether some of its text came from FHIR_BASE, and so is not in the original."""
        return any(change.startswith(INLINED) for change in self.changes)

    def count(self, action: Action) -> int:
        """A span can be both withheld and flagged."""
        flags = action is Action.FLAG
        return sum(ruling.action is action or (flags and bool(ruling.flag)) for ruling in self.rulings)


def read_event(value: bytes | str | None, keyring: Keyring) -> Event | None:
    """None for anything that is not shaped like an event of ours."""
    try:
        return _read(json.loads(value or ""), keyring)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        return None


def _read(data: dict[str, Any], keyring: Keyring) -> Event:
    if {"system": FORMAT_SYSTEM, "code": FORMAT_VERSION} not in data["meta"]["tag"] or not _ID.fullmatch(
        data["id"]
    ):
        raise ValueError
    named: dict[str, list[tuple[str | None, Pairs]]] = defaultdict(list)
    for entity in data["entity"]:
        pairs = [(_text(item["type"]), _text(item["valueString"])) for item in entity.get("detail", ())]
        named[entity["name"]].append((_name(entity.get("what")), pairs))

    def details(name: str) -> Pairs:
        return [pair for _, pairs in named[name] for pair in pairs]

    given = dict(details("input"))
    coordinates = (
        (given["topic"], _count(given["partition"]), _count(given["offset"])) if "topic" in given else None
    )
    patients = tuple(PatientId.parse(str(name)) for name, _ in named["patient"])
    keys = tuple(key for _, key in details("patient-keys"))
    entries = tuple((str(name), dict(pairs).get("version")) for name, pairs in named["entry"])
    return Event(
        id=data["id"],
        recorded=datetime.fromisoformat(data["recorded"]).astimezone(UTC),
        outcome=_text(data["subtype"][0]["code"]),
        reason=_text(data.get("outcomeDesc", "")) or None,
        software=_text(data["source"]["observer"]["display"]),
        person=next((_text(agent["who"]["display"]) for agent in data["agent"] if agent["requestor"]), None),
        identity=Identity(named["input"][0][0], given.get("version"), patients, entries, keys),
        input=given,
        coordinates=coordinates,
        output_digest=dict(details("output")).get("digest"),
        changes=[value for kind, value in details("output") if kind == "change"],
        defense=dict(details("defense")),
        about=dict(details("about")),
        rulings=[_ruling(dict(pairs)) for _, pairs in named["span"]],
        findings={dict(pairs)["set"]: _finding_set(pairs) for _, pairs in named["findings"]},
        key=signer(signature_of(data)),
        authentic=is_authentic(data, keyring),
        fhir=data,
    )


def _text(value: str) -> str:
    return value.encode().decode()  # raises on anything but well-formed text


def _count(digits: str) -> int:
    if not 0 <= (number := int(digits)) < 2**63:
        raise OverflowError
    return number


def _name(what: dict[str, Any] | None) -> str | None:
    return _text(what.get("reference") or what["identifier"]["value"]) if what else None


def _ruling(details: Mapping[str, str]) -> Ruling:
    return Ruling(
        (details.get("path", ""), int(details["start"]), int(details["end"])),
        Form(details.get("form", Form.PROSE)),
        Label(details["label"]),
        Verdict(details["verdict"]) if "verdict" in details else None,
        float(details["score"]) if "score" in details else None,
        Action(details["action"]),
        details.get("findings"),
        details.get("flag"),
    )


def _finding_set(pairs: Pairs) -> FindingSet:
    spans = []
    for ranges, _, path in (value.partition(" ") for kind, value in pairs if kind == "spans"):
        spans += [(path, int(start), int(end)) for start, end in (r.split("-") for r in ranges.split(","))]
    picked_from = next((int(value) for kind, value in pairs if kind == "picked-from"), None)
    return FindingSet(spans, [value for kind, value in pairs if kind == "result"], picked_from)
