"""Words how much of a drug is taken, and how often."""

from chartsieve.documents.json_source import Number
from chartsieve.fhir.types import Json, child, objects, string

_PERIODS = {"s": "second", "min": "minute", "h": "hour", "d": "day", "wk": "week", "mo": "month", "a": "year"}
_TIMES = {"1": "once", "2": "twice"}


def dosage_of(resource: Json) -> str:
    dosages = objects(resource.get("dosageInstruction")) or objects(resource.get("dosage"))
    return "; ".join(filter(None, (string(each, "text") or _assembled(each) for each in dosages)))


def _assembled(dosage: Json) -> str:
    amounts = child(dosage, "doseAndRate") or dosage
    low, high = (_quantity(child(child(amounts, "doseRange"), end)) for end in ("low", "high"))
    dose = _quantity(child(amounts, "doseQuantity") or child(amounts, "dose"))
    timing = child(dosage, "timing")
    is_as_needed = any(name.startswith("asNeeded") and value for name, value in dosage.items())
    parts = [
        dose or " to ".join(filter(None, [low, high])),
        _name(child(dosage, "route")),
        _frequency(child(timing, "repeat")) or _name(child(timing, "code")),
        "as needed" if is_as_needed else "",
    ]
    return " ".join(filter(None, parts))


def _frequency(repeat: Json) -> str:
    times, period = _number(repeat, "frequency") or "1", _number(repeat, "period")
    unit = _PERIODS.get(string(repeat, "periodUnit"))
    if not (period and unit):
        return ""
    if most := _number(repeat, "frequencyMax"):
        times += f" to {most}"
    if longest := _number(repeat, "periodMax"):
        period += f" to {longest}"
    how_often = _TIMES.get(times, f"{times} times")
    if period == "1":
        return f"{how_often} daily" if unit == "day" else f"{how_often} every {unit}"
    return f"every {period} {unit}s" if times == "1" else f"{how_often} every {period} {unit}s"


def _quantity(quantity: Json) -> str:
    value = _number(quantity, "value")
    return value and f"{value} {string(quantity, 'unit') or string(quantity, 'code') or 'dose'}"


def _number(parent: Json, name: str) -> str:
    value = parent.get(name)
    return value.spelling.removesuffix(".0") if isinstance(value, Number) else ""


def _name(concept: Json) -> str:
    coding = child(concept, "coding")
    return string(concept, "text") or string(coding, "display")
