"""Reads the allergies, medications, problems and results in the entries of a C-CDA document."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from chartsieve.documents.cda_nodes import Node
from chartsieve.domain.facts import Fact, Standing
from chartsieve.domain.results import Measurement
from chartsieve.text import fact_wording
from chartsieve.text.moments import instant_of

_TEMPLATES = "2.16.840.1.113883.10.20.22.4."
_ALLERGY, _PROBLEM, _MEDICATION, _REACTION, _SEVERITY = (f"{_TEMPLATES}{n}" for n in (7, 4, 16, 9, 8))
_RESULTS = {f"{_TEMPLATES}2", f"{_TEMPLATES}27"}  # These are laboratory results and vital signs.
# A sender that leaves out an entry's template still gives its section a LOINC code.
_SECTIONS = {"48765-2": _ALLERGY, "11450-4": _PROBLEM, "10160-0": _MEDICATION, "30954-2": f"{_TEMPLATES}2"}
_STATUS = "33999-4"
_INACTIVE = ("413322009", "73425007")  # These are SNOMED CT's resolved and inactive.
_NO_PROBLEM = (
    "55607006",
    "64572001",
)  # These are SNOMED CT's problem and disease, which a denial of all names.
_STOPPED = ("aborted", "cancelled", "suspended", "held")
_VOID = ("nullified", "obsolete")
_NUMBER = re.compile(r"-?\d{1,12}(?:\.\d{1,12})?", re.ASCII)
_PERIODS = {"h": "hours", "d": "days", "wk": "weeks", "mo": "months", "min": "minutes"}
_DAILY = {
    "24 h": "once daily",
    "1 d": "once daily",
    "12 h": "twice daily",
    "8 h": "3 times daily",
    "6 h": "4 times daily",
}


class Item(NamedTuple):
    about: tuple[str, ...]  # A later document that says the same here is about the same item.
    fact: Fact | None  # It is None when the item is taken back.
    is_preliminary: bool = False


def items_in(root: Node, written: str) -> Iterator[Item]:
    yield from _within(root, root, "", written)


def _within(node: Node, parent: Node, expected: str, written: str) -> Iterator[Item]:
    if node.name == "section":
        expected = _SECTIONS.get(node.child("code").get("code"), "")
    # An entry with a subject of its own is about someone else, as in a family history.
    if node.child("subject") or node.name == "text":
        return
    templates = {each.get("root") for each in node.children("templateId")} or {expected}
    is_event = node.name == "observation" and node.get("moodCode") in ("EVN", "")
    if is_event and _ALLERGY in templates:
        yield from _allergy(node, parent, written)
    elif is_event and _PROBLEM in templates:
        yield from _problem(node, parent, written)
    elif is_event and templates & _RESULTS:
        yield from _result(node, parent)
    elif node.name == "substanceAdministration" and _MEDICATION in templates:
        yield from _medication(node, written)
    else:
        owner = node if node.name in ("act", "organizer") else parent
        for child in node.children():
            yield from _within(child, owner, expected, written)


def _allergy(node: Node, concern: Node, written: str) -> Iterator[Item]:
    entity = node.child("participant", "participantRole", "playingEntity")
    code, names = (
        entity.child("code").get("code"),
        [*entity.child("code").names(), entity.child("name").text()],
    )
    standing = _standing(node, concern)
    fact: Fact | None
    if standing is Standing.DENIED and not (code or any(names)):
        is_drugs = "drug" in node.child("value").get("displayName").lower()
        fact = fact_wording.no_allergies("No known drug allergies" if is_drugs else "No known allergies")
    else:
        related = [each for each in node.descendants() if each.name == "observation" and not each.is_negated]
        signs = (each for each in related if each.has_template(_REACTION) or each.has_template(_SEVERITY))
        remarks = [name for sign in signs for name in sign.child("value").names()[:1]]
        fact = fact_wording.allergy(names, standing, codes=[code], remarks=remarks)
    if fact:
        yield _item(("allergy", code or "".join(fact.names[:1])), fact, node, concern, written)


def _problem(node: Node, concern: Node, written: str) -> Iterator[Item]:
    value = node.child("value")
    if node.is_negated and value.get("code") in _NO_PROBLEM:
        return
    sites = [each.child("value") for each in value.children("qualifier")] + node.children("targetSiteCode")
    remarks = [name for site in sites for name in site.names()[:1]]
    if fact := fact_wording.condition(value.names(), _standing(node, concern), remarks=remarks):
        yield _item(("condition", value.get("code") or fact.names[0]), fact, node, concern, written)


def _standing(node: Node, concern: Node) -> Standing:
    if node.is_negated:
        return Standing.DENIED
    related = (each.child("observation") for each in node.children("entryRelationship"))
    statuses = [
        each.child("value").get("code") for each in related if each.child("code").get("code") == _STATUS
    ]
    end = node.child("effectiveTime", "high")
    # An unknown end says that a problem has resolved, but senders also write it under an active concern.
    has_ended = bool(end.moment()) or (end.get("nullFlavor") == "UNK" and concern.status != "active")
    if statuses:
        has_ended = statuses[0] in _INACTIVE
    elif node.has_template(_PROBLEM) and concern.has_template(f"{_TEMPLATES}3"):
        has_ended = has_ended or concern.status in ("completed", *_STOPPED)
    return Standing.ENDED if has_ended else Standing.CURRENT


def _medication(node: Node, written: str) -> Iterator[Item]:
    material = node.child("consumable", "manufacturedProduct", "manufacturedMaterial")
    end = instant_of(node.child("effectiveTime", "high").moment())
    is_over = end is not None and end <= (instant_of(written) or end)
    if node.is_negated:
        standing = Standing.DENIED
    elif node.status in _STOPPED or is_over:
        standing = Standing.ENDED
    elif node.child("effectiveTime").moment() and node.get("moodCode") == "EVN":
        standing = Standing.GIVEN
    elif node.status == "completed" and end is None:
        # Older senders call every entry completed, so this does not say whether the drug goes on.
        standing = Standing.GIVEN
    else:
        standing = Standing.CURRENT
    parts = [
        node.child("doseQuantity").quantity("dose"),
        *node.child("routeCode").names()[:1],
        _frequency(node),
    ]
    names = [*material.child("code").names(), material.child("name").text()]
    if fact := fact_wording.medication(names, standing, " ".join(filter(None, parts))):
        yield _item(("drug", material.child("code").get("code") or fact.names[0]), fact, node, node, written)


def _frequency(node: Node) -> str:
    for time in node.children("effectiveTime"):
        value, unit = time.child("period").get("value"), time.child("period").get("unit")
        if value and unit in _PERIODS:
            is_by_day = time.get("institutionSpecified") == "true" or f"{value} {unit}" in ("24 h", "1 d")
            return (is_by_day and _DAILY.get(f"{value} {unit}")) or f"every {value} {_PERIODS[unit]}"
    return ""


def _result(node: Node, organizer: Node) -> Iterator[Item]:
    code, value = node.child("code"), node.child("value")
    times = (each.child("effectiveTime") for each in (node, organizer))
    moment = next(filter(None, (time.moment() or time.child("low").moment() for time in times)), "")
    names = code.names()
    if not names:
        return
    about = ("result", code.get("code") or names[0], moment)
    found = value.quantity() or next(iter(value.names()), "") or value.text()
    if node.status in (*_VOID, *_STOPPED) or organizer.status in _VOID:
        yield Item(about, None)
    elif found and not node.is_negated:
        number, unit = value.get("value"), value.unit
        measurement = Measurement(tuple(names), number, unit, moment) if _NUMBER.fullmatch(number) else None
        fact = fact_wording.result(f"{names[0]}: {found}", names, measurement)
        yield Item(about, replace(fact, moment=moment), is_preliminary=node.status in ("active", "new"))


def _item(about: tuple[str, ...], fact: Fact, node: Node, concern: Node, written: str) -> Item:
    if node.status in _VOID or concern.status in _VOID:
        return Item(about, None)
    time = node.child("effectiveTime")
    if fact.standing is Standing.ENDED:
        moment = time.child("high").moment()
    else:
        moment = time.moment() or time.child("low").moment()
    return Item(about, replace(fact, moment=moment or written))
