"""Words an allergy, a medication or a condition the same way, whichever format stated it."""

import re
from collections.abc import Iterable
from dataclasses import replace

from chartsieve.domain.facts import Fact, FactKind, Standing
from chartsieve.domain.results import Measurement
from chartsieve.text.invisible import hidden_runs, stand_in
from chartsieve.text.lookalikes import fold
from chartsieve.text.passage import Edit, splice

# SNOMED CT's codes for no known allergy: of any kind, to drugs, to food, to the environment, and an old one.
_NO_ALLERGY_CODES = {
    "716186003": "No known allergies",
    "160244002": "No known allergies",
    "409137002": "No known drug allergies",
    "429625007": "No known food allergies",
    "428607008": "No known environmental allergies",
}
_NO_ALLERGY = re.compile(r"nk[dfem]?a|none( known)?|no (known )?(history of )?(\w+ ){0,2}allerg\w+.*", re.I)
_NO_ALLERGY_TO = re.compile(r"no known (?:allergy to (.+)|(latex) allergy)", re.I)
_NOT_ASKED = re.compile(r"unknown|not asked|unable to (assess|obtain)|not on file|no information.*", re.I)
_OPENINGS = {
    FactKind.ALLERGY: {
        Standing.CURRENT: "Allergy",
        Standing.ENDED: "Past allergy, no longer active",
        Standing.DENIED: "Not allergic to",
    },
    FactKind.MEDICATION: {
        Standing.CURRENT: "Current medication",
        Standing.ENDED: "Stopped medication",
        Standing.DENIED: "Medication not taken",
        Standing.GIVEN: "Medication given or dispensed",
    },
    FactKind.CONDITION: {
        Standing.CURRENT: "Diagnosis",
        Standing.ENDED: "Past condition, no longer active",
        Standing.DENIED: "Ruled out",
    },
}


def plain(text: str) -> str:
    """As a span has it: on one line, and without what a person would not see."""
    unseen = [Edit(*run, stand_in(text, *run)) for run in hidden_runs(text)]
    return " ".join(fold(splice(text, unseen)).split())


def allergy(
    names: Iterable[str], standing: Standing, *, codes: Iterable[str] = (), remarks: Iterable[str] = ()
) -> Fact | None:
    """Senders also put "no known allergies" and "not asked" where the substance belongs."""
    names, codes = _distinct(names), _distinct(codes)
    first = next(iter(names), "")
    if _NOT_ASKED.fullmatch(first):
        return None
    if denied := _NO_ALLERGY_TO.fullmatch(first):
        fact = _worded(FactKind.ALLERGY, Standing.DENIED, [denied[1] or denied[2]])
        return fact if standing is Standing.CURRENT else None
    coded = next(filter(None, map(_NO_ALLERGY_CODES.get, codes)), "")
    if coded or _NO_ALLERGY.fullmatch(first):
        spelt_out = "No known drug allergies" if first.upper() in ("NKDA", "NKMA") else "No known allergies"
        text = coded or (first if "allerg" in first.lower() else spelt_out)
        return no_allergies(text) if standing is Standing.CURRENT else None
    # An allergy that has only a code must still be seen beside an order.
    return _worded(FactKind.ALLERGY, standing, names or codes, remarks=remarks)


def no_allergies(text: str = "No known allergies") -> Fact:
    return Fact(kind=FactKind.ALLERGY, text=text, standing=Standing.DENIED)


def medication(names: Iterable[str], standing: Standing, dosage: str = "") -> Fact | None:
    return _worded(FactKind.MEDICATION, standing, names, dosage=plain(dosage))


def stopped(fact: Fact, moment: str) -> Fact:
    """The same medication, once its order has ended."""
    ended = medication(fact.names, Standing.ENDED, fact.dosage)
    if not ended or fact.kind is not FactKind.MEDICATION or fact.standing is not Standing.CURRENT:
        return fact
    return replace(fact, text=ended.text, standing=Standing.ENDED, moment=moment or fact.moment)


def condition(names: Iterable[str], standing: Standing, *, remarks: Iterable[str] = ()) -> Fact | None:
    return _worded(FactKind.CONDITION, standing, names, remarks=remarks)


def result(text: str, names: Iterable[str], measurement: Measurement | None) -> Fact:
    if measurement:
        measurement = replace(measurement, names=_distinct(measurement.names), unit=plain(measurement.unit))
    return Fact(kind=FactKind.RESULT, text=plain(text), names=_distinct(names), measurement=measurement)


def _worded(
    kind: FactKind, standing: Standing, names: Iterable[str], *, dosage: str = "", remarks: Iterable[str] = ()
) -> Fact | None:
    names, remarks = _distinct(names), _distinct(remarks)
    if not names:
        return None
    text = f"{_OPENINGS[kind][standing]}: {names[0]}"
    if dosage:
        text += f", {dosage}"
    if remarks:
        text += f" ({', '.join(remarks)})"
    return Fact(kind=kind, text=text, names=names, dosage=dosage, standing=standing)


def _distinct(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, map(plain, texts))))
