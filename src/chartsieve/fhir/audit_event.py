"""Builds a FHIR R4 AuditEvent. It holds identifiers, offsets and digests, and never note text."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from chartsieve.domain.patients import PatientId
from chartsieve.vocabulary import Action, Evidence, Form, Identity, Label, Result, Span

FORMAT_VERSION = "1"
FORMAT_SYSTEM = "urn:chartsieve:audit-format"
THO = "http://terminology.hl7.org/CodeSystem"
Details = Mapping[str, str | int | float | None]
Entity = dict[str, Any]


def audit_event(
    id: str,
    *,
    outcome: str,
    activity: str,
    software: str,
    entities: Iterable[Entity],
    failure: str | None = None,
    person: str | None = None,
) -> dict[str, Any]:
    """FHIR's `outcome` says whether processing worked, so ours is the subtype."""
    device = {"type": "Device", "display": software}
    people = [{"who": {"display": person}, "requestor": True}] if person else []
    return {
        "resourceType": "AuditEvent",
        "id": id,
        "meta": {"tag": [{"system": FORMAT_SYSTEM, "code": FORMAT_VERSION}]},
        "type": {"system": f"{THO}/iso-21089-lifecycle", "code": activity},
        "subtype": [{"system": "urn:chartsieve:outcome", "code": outcome}],
        "action": "R" if activity == "access" else "E",
        "recorded": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "outcome": "4" if failure else "0",
        **({"outcomeDesc": failure} if failure else {}),
        "purposeOfEvent": [{"coding": [{"system": f"{THO}/v3-ActReason", "code": "PATSFTY"}]}],
        "agent": [{"who": device, "requestor": False}, *people],
        "source": {"observer": device},
        "entity": list(entities),
    }


def entity(name: str, details: Details | Sequence[tuple[str, str]], reference: str | None = None) -> Entity:
    pairs = details.items() if isinstance(details, Mapping) else details
    detail = [{"type": kind, "valueString": str(value)} for kind, value in pairs if value not in (None, "")]
    return {
        "name": name,
        **({"what": as_reference(reference)} if reference else {}),
        **({"detail": detail} if detail else {}),
    }


def identity_entities(identity: Identity) -> list[Entity]:
    person = {"system": f"{THO}/audit-entity-type", "code": "1"}
    patient = {"system": f"{THO}/object-role", "code": "1"}
    return [
        *(
            entity("patient", {}, known) | {"type": person, "role": patient}
            for known in identity.patient_names
        ),
        entity("patient-keys", [("key", key) for key in identity.patient_keys]),
        *(entity("entry", {"version": version}, name) for name, version in identity.entries),
    ]


def verdict_entities(spans: Sequence[Span], evidence: Sequence[Span | Result]) -> list[Entity]:
    """Every judgment, whatever else was not simply kept, and the sets of findings that the checker saw."""
    checked = {span.patient for span in spans if span.verdict}
    sets: dict[PatientId | None, list[Span | Result]] = defaultdict(list)
    for finding in evidence:
        if isinstance(finding, Span) or finding.patient in checked:
            sets[finding.patient].append(finding)
    seen: dict[tuple[PatientId | None, tuple[Evidence, ...] | None], int] = {
        (patient, None): number for number, patient in enumerate(sets, 1)
    }
    for span in spans:
        if span.relied_on is not None:
            seen.setdefault((span.patient, span.relied_on), len(seen) + 1)
    return [
        *(
            _span(span, seen.get((span.patient, span.relied_on)) if span.verdict else None)
            for span in spans
            if span.label is Label.JUDGMENT or span.action is not Action.KEEP
        ),
        *(_findings(number, sets[patient], picked) for (patient, picked), number in seen.items()),
    ]


def _span(span: Span, findings: int | None) -> Entity:
    form = None if span.form is Form.PROSE else span.form
    return entity("span", span.to_json() | {"form": form, "score": span.score, "findings": findings})


def _findings(number: int, findings: Sequence[Span | Result], picked: Sequence[Evidence] | None) -> Entity:
    """`picked` is what the checker saw of a record that had too many."""
    selection = [] if picked is None else [("picked-from", str(len({finding.text for finding in findings})))]
    if picked is not None:
        texts = {finding.text for finding in picked}
        findings = list({finding.text: finding for finding in findings if finding.text in texts}.values())
    ranges: dict[str, list[str]] = defaultdict(list)
    for span in findings:
        if isinstance(span, Span):
            ranges[span.path].append(f"{span.start}-{span.end}")
    spans = [("spans", f"{','.join(found)} {path}".strip()) for path, found in ranges.items()]
    results = [("result", result.path or "/") for result in findings if isinstance(result, Result)]
    return entity("findings", [("set", str(number)), *selection, *spans, *dict.fromkeys(results)])


def as_reference(name: str) -> dict[str, Any]:
    # An HL7 v2 identifier is not a FHIR reference.
    literal = "/" in name or name.startswith("urn:")
    return {"reference": name} if literal and "|" not in name else {"identifier": {"value": name}}
