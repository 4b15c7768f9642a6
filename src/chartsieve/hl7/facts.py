"""Reads the allergy, diagnosis or medication that HL7 v2 segments state."""

from collections.abc import Sequence
from dataclasses import replace

from chartsieve.domain.facts import Fact, Standing
from chartsieve.hl7.fields import Fields
from chartsieve.text import fact_wording

_SEVERITIES = {"SV": "severe", "MO": "moderate", "MI": "mild"}
_FREQUENCIES = {
    **dict.fromkeys(("QD", "Q1D", "DAILY"), "once daily"),
    "BID": "twice daily",
    "TID": "3 times daily",
    "QID": "4 times daily",
}
# The standard leaves a problem's statuses to each site, so these are words as well as codes.
_RESOLVED = {"resolved", "inactive", "remission", "r", "i", "413322009", "73425007"}
_RULED_OUT = {"refuted", "ruled out", "excluded"}
_NOT_ESTABLISHED = {"provisional", "differential", "unconfirmed", "rule-out", "rule out", "r/o", "suspected"}
# In each segment that names a drug: the fields of the drug, the amount and its unit.
DRUG_FIELDS = {"RXE": (2, 3, 5), "RXO": (1, 2, 4), "RXA": (5, 6, 7), "RXD": (2, 4, 5)}


def allergy_in(segment: Fields) -> Fact | None:
    """Reads an AL1 or an IAM, whose first fields are alike. None if it takes the allergy back."""
    is_iam = segment.name == "IAM"
    action, status = (segment.code(6), segment.code(17)) if is_iam else ("", "")
    if action == "D" or status == "E":
        return None
    remarks = [each[1] if len(each) > 1 and each[1] else each[0] for each in segment.repetitions(5)]
    remarks.append(_SEVERITIES.get(segment.code(4), ""))
    if status in ("U", "P", "S", "D"):
        remarks.append("unconfirmed")
    standing = Standing.ENDED if status == "I" else Standing.CURRENT
    fact = fact_wording.allergy(segment.names(3), standing, codes=[segment.value(3)], remarks=remarks)
    return fact and replace(fact, moment=segment.moment(20, 13, 11) if is_iam else segment.moment(6))


def diagnosis_in(dg1: Fields) -> Fact | None:
    if dg1.code(21) == "D" or dg1.code(6) == "W":  # It is deleted, or only a working diagnosis.
        return None
    names = [dg1.value(3, 2), dg1.value(4), dg1.value(3, 5)]
    fact = fact_wording.condition(names if any(names) else [dg1.value(3)], Standing.CURRENT)
    return fact and replace(fact, moment=dg1.moment(5, 19))


def problem_in(prb: Fields) -> Fact | None:
    confirmation, course = ({word.lower() for word in prb.components(number)} for number in (13, 14))
    if prb.code(1) == "DE" or confirmation & _NOT_ESTABLISHED:
        return None
    standing = Standing.ENDED if prb.moment(9) or course & _RESOLVED else Standing.CURRENT
    fact = fact_wording.condition(prb.names(3), Standing.DENIED if confirmation & _RULED_OUT else standing)
    return fact and replace(fact, moment=prb.moment(9, 2, 7, 16))


def medication_in(drug: Fields, order: Sequence[Fields], standing: Standing) -> Fact | None:
    """`order` has the segments around `drug`, which give its route, its timing and its ingredients."""
    name, amount, unit = DRUG_FIELDS[drug.name]
    # RXA-6 is 999 when the amount is not known.
    dose = "" if (drug.name, drug.value(amount)) == ("RXA", "999") else drug.value(amount)
    is_order = drug.name in ("RXE", "RXO")
    if dose and is_order and (most := drug.value(amount + 1)) not in ("", dose):
        dose += f" to {most}"
    route = next((each.named(1) for each in order if each.name == "RXR"), "")
    parts = [
        dose,
        dose and (drug.value(unit) or drug.named(unit)),
        route,
        _frequency(order) if is_order else "",
    ]
    dosage = " ".join(filter(None, parts))
    if is_order and (instructions := drug.named(7)):
        dosage = f"{dosage} ({instructions})" if dosage else instructions
    ingredients = [text for each in order if each.name == "RXC" for text in each.names(2)]
    return fact_wording.medication([*drug.names(name), *ingredients], standing, dosage)


def _frequency(order: Sequence[Fields]) -> str:
    """Version 2.5 moved the timing to TQ1 from a field of RXE and of ORC."""
    places = {"TQ1": (3, 1), "RXE": (1, 2), "ORC": (7, 2)}
    for each in reversed(order):
        if each.name in places and (pattern := each.value(*places[each.name])):
            code = pattern.partition(each.syntax.encoding[3])[0]
            return _FREQUENCIES.get(code.upper(), code)
    return ""
