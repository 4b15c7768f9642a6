"""The marks that tell a reader that a resource is a derived copy, and the edits that follow from that."""

import json
import uuid
from collections.abc import Iterator
from typing import Any, NamedTuple

from chartsieve.documents.json_source import Location, by_first_step
from chartsieve.fhir.directory import Directory, Resource
from chartsieve.fhir.types import Json, child, objects, string
from chartsieve.text.invisible import without_unseen
from chartsieve.text.lookalikes import fold

REDACTED = {
    "system": "http://terminology.hl7.org/CodeSystem/v3-ObservationValue",
    "code": "REDACTED",
    "display": "redacted",
}
MASKED = {"url": "http://hl7.org/fhir/StructureDefinition/data-absent-reason", "valueCode": "masked"}
HELD = {"system": "urn:chartsieve:outcome", "code": "held"}


class Change(NamedTuple):
    patch: dict[Location, Any]
    description: str  # The audit event says this of the patch.


def appended(parent: Json, location: Location, names: tuple[str, ...], item: Json) -> dict[Location, Any]:
    """The patch that adds `item` to the list at `names`, making whatever is missing on the way."""
    name, rest = names[0], names[1:]
    value = parent.get(name)
    if rest and isinstance(value, dict):
        return appended(value, (*location, name), rest, item)
    if not rest and isinstance(value, list):
        return {(*location, name, len(value)): item}
    made: Any = [item]
    for step in reversed(rest):
        made = {step: made}
    return {(*location, name): made}


def redaction_label(resource: Resource) -> dict[Location, Any]:
    labels = objects(child(resource.data, "meta").get("security"))
    labelled = any(
        label.get("system") == REDACTED["system"] and label.get("code") == "REDACTED" for label in labels
    )
    # FHIR forbids security labels on a contained resource. Its container gets one. An envelope has no type.
    if labelled or resource.container or not resource.type:
        return {}
    return appended(resource.data, resource.location, ("meta", "security"), REDACTED)


def forged_tags(resource: Resource) -> Iterator[Change]:
    meta = resource.data.get("meta")
    for name in ("tag", "security"):
        value = meta.get(name) if isinstance(meta, dict) else None
        for index, coding in enumerate(value if isinstance(value, list) else [value]):
            if isinstance(coding, dict) and "chartsieve" in fold(string(coding, "system")).lower():
                location = (*resource.location, "meta", name, *([index] if isinstance(value, list) else []))
                yield Change({location: None}, "dropped a tag that claimed to be chartsieve's")


def consequences(directory: Directory, edited: set[Resource]) -> Iterator[Change]:
    """`edited` holds every resource that changed, and those around it."""
    for resource in directory.at.values():
        if resource.type == "Bundle" and resource in edited:
            yield from _unsigned(resource)
            if (kind := without_unseen(string(resource.data, "type"))) in ("transaction", "batch"):
                yield Change(
                    _as_collection(resource),
                    f"published a {kind} Bundle as a collection, without its requests",
                )
        elif resource.type == "Provenance":
            targets = (string(target, "reference") for target in objects(resource.data.get("target")))
            if any(directory.resolve(target, resource) in edited for target in targets):
                yield from _unsigned(resource)


def _unsigned(resource: Resource) -> Iterator[Change]:
    if "signature" in resource.data:
        yield Change({(*resource.location, "signature"): None}, "dropped a signature that the edit broke")


def _as_collection(bundle: Resource) -> dict[Location, Any]:
    """Posted back as a transaction, the copy would overwrite the chart."""
    patch: dict[Location, Any] = {(*bundle.location, "type"): "collection"}
    entries = bundle.data.get("entry")
    for index, entry in enumerate(entries if isinstance(entries, list) else ()):
        location = (*bundle.location, "entry", index)
        if not isinstance(entry, dict) or "resource" not in entry:
            patch[location] = None
        else:
            patch |= {(*location, name): None for name in ("request", "response") if name in entry}
            if "fullUrl" not in entry:
                patch[*location, "fullUrl"] = _full_url(index, child(entry, "resource"))
    if isinstance(entries, dict) and "request" in entries:
        patch[*bundle.location, "entry", "request"] = None
    return patch


def _full_url(index: int, resource: Json) -> str:
    """Outside a transaction every entry needs one. A redelivered message must get the same."""
    name = json.dumps([index, string(resource, "resourceType"), string(resource, "id")])
    return uuid.uuid5(uuid.NAMESPACE_URL, name).urn


def without_empties(value: Any, patch: dict[Location, Any]) -> dict[Location, Any]:
    """FHIR allows no empty list or object, so one that loses its last member goes too."""
    if () in patch:
        return {(): patch[()]}
    members = dict(enumerate(value)) if isinstance(value, list) else value
    steps = {step: without_empties(members.get(step), below) for step, below in by_first_step(patch).items()}
    if len(steps) >= len(members) and all(below == {(): None} for below in steps.values()):
        return {(): None}
    return {(step, *rest): new for step, below in steps.items() for rest, new in below.items()}
