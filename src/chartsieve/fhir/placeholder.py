"""The resource that stands in for a held one: the same identity, and no text."""

from typing import Any

from chartsieve.domain.records import Identity
from chartsieve.fhir.directory import is_patient_reference
from chartsieve.fhir.marks import HELD, MASKED
from chartsieve.fhir.types import Json, Slot, child, elements_of, resource_types, string
from chartsieve.text.inert import is_identifier, is_inert

_ABSENT = {"extension": [MASKED]}
# These elements are optional, but FHIR's invariants ask for them.
_STATUSES = ("clinicalStatus", "verificationStatus")


def placeholder_of(original: Json, identity: Identity) -> Json:
    name, _, identifier = (identity.resource or "").partition("/")
    version = {"versionId": identity.version} if identity.version else {}
    resource: Json = {"resourceType": name, **({"id": identifier} if identifier else {})}
    resource["meta"] = {**version, "tag": [HELD]}
    if name == "Bundle":
        return resource | {"type": "collection"}
    for key, slot in elements_of(resource_types(name)).items():
        reference = string(child(original, key), "reference")
        if key in ("subject", "patient") and is_patient_reference(reference):
            subject = {"reference": reference}
            resource[key] = [subject] if isinstance(original[key], list) else subject
        elif slot.required and slot.types == ("code",) and _is_code(original.get(key)):
            resource[key] = original[key]
        elif key in _STATUSES and (coding := _coding(child(original, key))):
            resource[key] = {"coding": [coding]}
        elif slot.required:
            resource |= _absent(key, slot)
    return resource


def _is_code(value: object) -> bool:
    return isinstance(value, str) and is_identifier(value.replace("/", "-"))


def _coding(concept: Json) -> Json | None:
    system, code = (string(child(concept, "coding"), name) for name in ("system", "code"))
    return {"system": system, "code": code} if system and is_inert(system) and _is_code(code) else None


def _absent(key: str, slot: Slot) -> Json:
    """A required element that says only that it is masked."""
    value: dict[str, Any] = {}
    for name, inner in elements_of(slot.types[:1]).items():
        value |= _absent(name, inner) if inner.required else {}
    element = value or _ABSENT
    return {f"_{key}" if slot.types[0][0].islower() else key: [element] if slot.repeats else element}
