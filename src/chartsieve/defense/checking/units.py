"""Converts a test's result from one unit to another, by UCUM."""

import re
import threading
from functools import cache, lru_cache
from typing import Any, NamedTuple

# UCUM's codes for what people write. Litres, grams and moles are valid codes as they stand.
_CODES = {
    "c": "Cel", "cel": "Cel", "f": "[degF]", "degf": "[degF]", "mmhg": "mm[Hg]", "kpa": "kPa",
    "lb": "[lb_av]", "lbs": "[lb_av]", "lb_av": "[lb_av]", "pounds": "[lb_av]",
    "in": "[in_i]", "in_i": "[in_i]", "inches": "[in_i]",
    "k": "10*3", "thou": "10*3", "cells": "", "beats": "", "breaths": "", "bpm": "/min", "minute": "min",
    "mcg": "ug", "mcl": "ul", "mcmol": "umol", "gm": "g", "cumm": "mm3", "sec": "s",
    # Laboratories write U and IU for the same unit.
    "u": "U", "iu": "U", "unit": "U", "units": "U", "mu": "mU", "miu": "mU", "uu": "uU", "uiu": "uU",
}  # fmt: skip

# A code with a large power, such as 10*999999999, would take hours to work out.
_PLAIN_CODE = re.compile(r"(?!.*\d{3})[\w\[\]/*.%]{1,32}", re.ASCII)
_REGISTRY_LOCK = threading.Lock()  # Pint's registry cannot be shared between threads.


class _Substance(NamedTuple):
    grams_per_mole: float
    charge: int = 1


# UCUM cannot go between mass and moles, or moles and equivalents, without knowing the substance.
_SUBSTANCES = {
    "glucose": _Substance(180.16), "creatinine": _Substance(113.12), "urea nitrogen": _Substance(28.014),
    "urea": _Substance(60.06), "urate": _Substance(168.11), "lactate": _Substance(90.08),
    "bilirubin": _Substance(584.66), "cholesterol": _Substance(386.65), "ldl": _Substance(386.65),
    "hdl": _Substance(386.65), "triglyceride": _Substance(885.7), "phosphate": _Substance(30.974),
    "potassium": _Substance(39.098), "sodium": _Substance(22.99), "chloride": _Substance(35.45),
    "calcium": _Substance(40.078, 2), "magnesium": _Substance(24.305, 2), "iron": _Substance(55.845, 2),
    "hemoglobin": _Substance(16114.5),
}  # fmt: skip

# A note that gives a bare number may mean any of these, whichever the laboratory uses.
_BY_MASS_OR_MOLES = ("mg/dl", "mmol/l")
_CUSTOMARY = {
    **dict.fromkeys(("glucose", "urea nitrogen", "calcium", "magnesium", "phosphate"), _BY_MASS_OR_MOLES),
    **dict.fromkeys(("cholesterol", "ldl", "hdl", "triglyceride"), _BY_MASS_OR_MOLES),
    **dict.fromkeys(("creatinine", "bilirubin", "urate"), ("mg/dl", "umol/l")),
    **dict.fromkeys(("leukocytes", "platelets"), ("10*3/ul", "/ul")),
    "hemoglobin": ("g/dl", "g/l"),
    "temperature": ("Cel", "[degF]"),
    "weight": ("kg", "[lb_av]"),
    "height": ("cm", "[in_i]"),
}


def customary_units(test: str) -> tuple[str, ...]:
    return _CUSTOMARY.get(test, ())


@lru_cache(1024)
def ucum_code(unit: str) -> str:
    """Empty for no unit, and for one that is only an annotation such as {score}."""
    plain = unit.lower().replace("\u00b5", "u").replace("\u03bc", "u")
    plain = re.sub(r"[\s°\[\]]|\{[^}]*\}|^[x\u00d7](?=\s*10)", "", plain)
    plain = re.sub(r"^10(?:\^|e)(?=\d)", "10*", plain).rstrip("/")
    return "/".join(_CODES.get(part, part) for part in plain.split("/"))


def converted(value: float, source: str, target: str, test: str) -> float | None:
    """The units are UCUM codes. None if one is unknown, or if they do not measure the same thing."""
    if source == target:
        return value
    if not (_PLAIN_CODE.fullmatch(source) and _PLAIN_CODE.fullmatch(target)):
        return None
    with _REGISTRY_LOCK:
        return _converted(value, source, target, test)


def _converted(value: float, source: str, target: str, test: str) -> float | None:
    substance = _SUBSTANCES.get(test)
    given, wanted = _unit(source), _unit(target)
    if given is None or wanted is None:
        return None
    # A1c in percent and in mmol/mol are both ratios, but of different things.
    if given.dimensionless and wanted.dimensionless:
        return None
    registry = _registry()
    quantity = registry.Quantity(value * given.magnitude, given.units)
    readings = [quantity]
    if substance:
        if "eq" in source:
            quantity = quantity / substance.charge
        if "eq" in target:
            quantity = quantity * substance.charge
        molar_mass = registry.Quantity(substance.grams_per_mole, "gram / mole")
        readings = [quantity, quantity / molar_mass, quantity * molar_mass]
    for reading in readings:
        if reading.dimensionality == wanted.dimensionality:
            return float(reading.to(wanted.units).magnitude / wanted.magnitude)
    return None


@lru_cache(1024)
def _unit(code: str) -> Any:
    from lark.exceptions import LarkError
    from pint import PintError

    try:
        return _registry().from_ucum(code)
    except (LarkError, PintError, ArithmeticError, AttributeError):  # A bare number has no units to give.
        return None


@cache
def _registry() -> Any:
    from ucumvert import PintUcumRegistry  # It takes over a second, and most notes never need it.

    return PintUcumRegistry()
