"""Finds a value in the text that disagrees with a structured result of the same test and time."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from chartsieve.vocabulary import Action, Flag, Form, Measurement, Result, Span

_SYNONYMS = [
    names.split("|")
    for names in (
        "potassium|k|k+", "sodium|na|na+", "hemoglobin|haemoglobin|hgb|hb", "hematocrit|haematocrit|hct",
        "creatinine|cr|creat", "urea nitrogen|blood urea nitrogen|bun", "glucose|blood sugar",
        "leukocytes|leukocyte count|white blood cell count|white cell count|white count|wbc",
        "platelets|platelet count|plt", "hemoglobin a1c|haemoglobin a1c|hba1c|a1c", "heart rate|pulse|hr",
        "respiratory rate|respirations|rr", "temperature|temp", "oxygen saturation|spo2|o2 sat",
        "systolic blood pressure|systolic|sbp|blood pressure|bp", "diastolic blood pressure|diastolic|dbp",
        "thyrotropin|tsh", "c reactive protein|c-reactive protein|crp", "alanine aminotransferase|alt",
        "aspartate aminotransferase|ast", "troponin|troponin i|troponin t", "lactate|lactic acid",
    )
]  # fmt: skip
_CANONICAL = {name: names[0] for names in _SYNONYMS for name in names}
_QUALIFIER = re.compile(r"\s*[\[(/,.].*| (?:in|by) .*|^(?:serum|plasma|body|total) ")
_OTHER_SPECIMEN = re.compile(r"\b(?:urin\w+|csf|cerebrospinal|pleural|ascitic|stool|fluid)\b")
_LINK = (
    r"(?:[\s:=,]|\b(?:is|was|of|at|now|today|level|value|count|result|measured|came|back|high|low|"
    r"elevated|normal|stable|only)\b){1,12}"
)
_VALUE = (
    r"(?P<value>\d{1,3}(?:,\d{3})+|\d+(?:[.,]\d+)?)(?:/(?P<second>\d{2,3})\b)?\s*(?P<unit>%|°?\s?[cf]\b|"
    r"[a-zµμ]+/[a-z0-9]+|kg|lbs?|cm|in\b|mg\b|mcg\b|meq\b|units?\b)?"
)
_OTHER_TIME = re.compile(
    r"\b(?:yesterday|last|ago|previous\w*|prior|baseline|earlier|before|formerly|initial\w*|on admission|"
    r"repeat|"
    r"goal|target|if|when|until|in (?:19|20)\d\d)\b"
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}|[a-z]{3,9} \d\d?, \d{4}|\d\d? [a-z]{3,9} \d{4}")
_DATE_FORMATS = ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")
_SAME_UNITS = {"meq/l": "mmol/l", "cel": "c", "degf": "f", "lbs": "lb", "lb_av": "lb", "beats/min": "/min"}

Tests = dict[str, list[Measurement]]


def flag_disagreements(spans: Sequence[Span], results: Sequence[Result]) -> list[Span]:
    """Nothing says which of the two is forged, so the text is kept, flagged and not used as evidence."""
    by_patient: dict[str | None, Tests] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if measured := result.measurement:
            for name in filter(None, set(map(_test_name, measured.names))):
                by_patient[result.patient][name].append(measured)
    patterns = {patient: _mentions(tests) for patient, tests in by_patient.items()}

    def disagrees(span: Span) -> bool:
        if span.form is not Form.PROSE or span.patient not in patterns:
            return False
        return _disagrees(span, patterns[span.patient], by_patient[span.patient])

    return [
        replace(
            span,
            flag=Flag.DISAGREES_WITH_RESULT,
            action=Action.FLAG if span.action is Action.KEEP else span.action,
        )
        if disagrees(span)
        else span
        for span in spans
    ]


def _test_name(name: str) -> str:
    plain = "" if _OTHER_SPECIMEN.search(name.lower()) else _QUALIFIER.sub("", name.lower()).strip()
    return _CANONICAL.get(plain, plain)


def _mentions(tests: Tests) -> re.Pattern[str]:
    # Names with no result are looked for too, so that "hemoglobin A1c" is not read as "hemoglobin".
    names = "|".join(map(re.escape, sorted({*tests, *_CANONICAL}, key=len, reverse=True)))
    return re.compile(
        rf"(?<![\w-])(?<!vitamin )(?P<name>{names})(?:{_LINK}on (?:{_DATE.pattern}))?{_LINK}{_VALUE}"
    )


def _disagrees(span: Span, mentions: re.Pattern[str], tests: Tests) -> bool:
    text = span.text.lower()
    days = {day for found in _DATE.findall(text) for day in _days(found)}
    if _OTHER_SPECIMEN.search(text) or (not days and _OTHER_TIME.search(text)):
        return False
    days = days or set(_days(span.moment[:10]))
    for found in mentions.finditer(text):
        name = _CANONICAL.get(found["name"], found["name"])
        stated = [(name, found["value"])]
        if found["second"] and name == "systolic blood pressure":
            stated.append(("diastolic blood pressure", found["second"]))
        for test, value in stated:
            alike = [m for m in tests.get(test, ()) if _comparable(m, days, _unit(found["unit"] or ""))]
            if alike and not any(_agrees(value, float(measured.value)) for measured in alike):
                return True
    return False


def _comparable(measured: Measurement, days: set[date], unit: str) -> bool:
    """Where either side gives no date or no unit, they are taken to share it."""
    when, own = _days(measured.moment[:10]), _unit(measured.unit)
    return (not (days and when) or not days.isdisjoint(when)) and (not (unit and own) or unit == own)


def _agrees(stated: str, measured: float) -> bool:
    """Allows for rounding, for counts given in thousands, and for a temperature in the other scale."""
    number = stated.replace(",", "" if re.fullmatch(r"\d{1,3}(,\d{3})+", stated) else ".")
    slack = max(10.0 ** -len(number.partition(".")[2]) * 0.51, float(number) * 0.005)
    others = (measured * 1000, measured / 1000, *([measured * 1.8 + 32] if 30 < measured < 45 else []))
    return any(abs(float(number) - value) <= slack for value in (measured, *others))


def _unit(unit: str) -> str:
    plain = re.sub(r"[\s°\[\]]", "", unit.lower()).replace("µ", "u").replace("μ", "u")
    return _SAME_UNITS.get(plain, plain)


def _days(text: str) -> list[date]:
    """Both readings of a date such as 03/04/2025."""
    days = []
    for layout in _DATE_FORMATS if text else ():
        with suppress(ValueError):
            days.append(datetime.strptime(text, layout).date())
    return days
