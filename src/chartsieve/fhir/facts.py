"""Reads the allergy, condition or medication that one resource states."""

from collections.abc import Iterator
from dataclasses import replace

from chartsieve.domain.facts import Fact, Standing
from chartsieve.fhir.directory import Directory, Resource
from chartsieve.fhir.dosage import dosage_of
from chartsieve.fhir.results import result_facts
from chartsieve.fhir.types import Json, child, objects, string
from chartsieve.text import fact_wording

_INACTIVE = ("inactive", "resolved", "remission")
_NOT_ESTABLISHED = ("provisional", "differential", "unconfirmed")
_NOT_ORDERS = ("proposal", "plan", "option")
_TAKEN = {
    **dict.fromkeys(("active", "recorded"), Standing.CURRENT),
    **dict.fromkeys(("stopped", "completed", "cancelled", "on-hold", "ended"), Standing.ENDED),
    "not-taken": Standing.DENIED,
}
# A status that is not here, such as draft or unknown, says nothing of what the patient takes.
_STANDINGS = {
    "MedicationRequest": _TAKEN,
    "MedicationStatement": _TAKEN,
    "MedicationAdministration": dict.fromkeys(("completed", "in-progress", "stopped"), Standing.GIVEN),
    "MedicationDispense": {"completed": Standing.GIVEN},
}
_ADHERENCE = {"not-taking": Standing.DENIED, "n": Standing.DENIED, "stopped": Standing.ENDED}
_STARTS = ("effectiveDateTime", "occurenceDateTime", "whenHandedOver", "authoredOn", "dateAsserted")
STATING = ("AllergyIntolerance", "Condition", "Observation", *_STANDINGS)


def facts_in(resource: Resource, directory: Directory) -> Iterator[Fact]:
    data, fact = resource.data, None
    if resource.type == "Observation":
        yield from result_facts(data)
    elif "entered-in-error" in (*codes_of(data.get("verificationStatus")), data.get("status")):
        return
    elif resource.type == "AllergyIntolerance":
        fact = _allergy(data)
    # Only its author knows how a modifier changes what a resource means. An allergy is kept anyway.
    elif "modifierExtension" in data:
        return
    elif resource.type == "Condition":
        fact = _condition(data)
    elif resource.type in _STANDINGS:
        fact = _medication(resource, directory)
    if fact:
        yield fact


def codes_of(concept: object) -> list[str]:
    """Where R4 has a concept, STU3 often has a bare code."""
    if isinstance(concept, str):
        return [concept]
    codes = [string(coding, "code") for each in objects(concept) for coding in objects(each.get("coding"))]
    return list(filter(None, codes)) or [string(each, "text").lower() for each in objects(concept)]


def _names(concept: Json) -> list[str]:
    concept = child(concept, "concept") or concept  # R5 wraps a concept that could be a reference.
    displays = (string(coding, "display") for coding in objects(concept.get("coding")))
    return list(filter(None, [string(concept, "text"), *displays]))


def _standing(data: Json) -> Standing:
    if "refuted" in codes_of(data.get("verificationStatus")):
        return Standing.DENIED
    statuses = codes_of(data.get("clinicalStatus"))
    has_abated = any(name.startswith("abatement") and value is not False for name, value in data.items())
    has_ended = any(status in _INACTIVE for status in statuses) or (has_abated and not any(statuses))
    return Standing.ENDED if has_ended else Standing.CURRENT


def _allergy(data: Json) -> Fact | None:
    reactions = objects(data.get("reaction"))
    substances = [child(data, "code"), *(child(each, "substance") for each in (data, *reactions))]
    remarks = [
        name for each in reactions for sign in objects(each.get("manifestation")) for name in _names(sign)[:1]
    ]
    remarks += (string(each, "severity") for each in reactions)
    if data.get("criticality") == "high":
        remarks.append("high risk")
    if "intolerance" in codes_of(data.get("type")):
        remarks.append("an intolerance")
    if "unconfirmed" in codes_of(data.get("verificationStatus")):
        remarks.append("unconfirmed")
    names = [name for substance in substances for name in _names(substance)]
    fact = fact_wording.allergy(names, _standing(data), codes=codes_of(data.get("code")), remarks=remarks)
    return fact and replace(fact, moment=_first(data, "recordedDate", "assertedDate", "onsetDateTime"))


def _condition(data: Json) -> Fact | None:
    if any(status in _NOT_ESTABLISHED for status in codes_of(data.get("verificationStatus"))):
        return None
    sites = [name for site in objects(data.get("bodySite")) for name in _names(site)[:1]]
    standing = _standing(data)
    fact = fact_wording.condition(_names(child(data, "code")), standing, remarks=sites)
    ended = string(data, "abatementDateTime") if standing is Standing.ENDED else ""
    return fact and replace(
        fact, moment=ended or _first(data, "recordedDate", "assertedDate", "onsetDateTime")
    )


def _medication(resource: Resource, directory: Directory) -> Fact | None:
    data = resource.data
    standing = _STANDINGS[resource.type].get(string(data, "status"))
    if standing is None or string(data, "intent") in _NOT_ORDERS or data.get("notGiven") is True:
        return None
    if data.get("doNotPerform") is True:
        if standing is not Standing.CURRENT:
            return None
        standing = Standing.DENIED
    for code in (*codes_of(child(data, "adherence").get("code")), string(data, "taken")):
        standing = _ADHERENCE.get(code, standing)
    fact = fact_wording.medication(_drug_names(resource, directory), standing, dosage_of(data))
    period = child(data, "effectivePeriod") or child(data, "occurencePeriod")
    moment = _first(data, *_STARTS) or string(period, "start")
    if standing is Standing.ENDED:
        moment = string(period, "end") or string(data, "statusChanged") or moment
    return fact and replace(fact, moment=moment, is_an_order=resource.type == "MedicationRequest")


def _drug_names(resource: Resource, directory: Directory) -> list[str]:
    data = resource.data
    names = _names(child(data, "medicationCodeableConcept") or child(data, "medication"))
    reference = child(data, "medicationReference") or child(child(data, "medication"), "reference")
    if drug := directory.resolve(string(reference, "reference"), resource):
        names += _names(child(drug.data, "code"))
        for ingredient in objects(drug.data.get("ingredient")):
            if ingredient.get("isActive") is not False:
                names += _names(child(ingredient, "itemCodeableConcept") or child(ingredient, "item"))
    return [*names, string(reference, "display")]


def _first(data: Json, *names: str) -> str:
    return next(filter(None, (string(data, name) for name in names)), "")
