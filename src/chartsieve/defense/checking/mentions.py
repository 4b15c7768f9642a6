"""Reads the measurements that a sentence states, and the tests that structured results name."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from functools import lru_cache

from chartsieve.defense.checking.units import ucum_code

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
        "chloride|cl", "calcium|ca", "magnesium|mag", "phosphate|phosphorus|phos", "urate|uric acid",
        "bicarbonate|bicarb|hco3|carbon dioxide|co2", "bilirubin|bili", "alkaline phosphatase|alk phos|alp",
        "triglyceride|triglycerides", "ldl|ldl cholesterol|low density lipoprotein cholesterol",
        "hdl|hdl cholesterol|high density lipoprotein cholesterol", "inr|international normalized ratio",
        "egfr|gfr|glomerular filtration rate|estimated glomerular filtration rate", "bmi|body mass index",
        "weight|wt", "height|ht", "mcv|mean corpuscular volume", "esr|erythrocyte sedimentation rate",
        "psa|prostate specific ag|prostate specific antigen", "bnp|natriuretic peptide b",
    )
]  # fmt: skip
_CANONICAL = {name: names[0] for names in _SYNONYMS for name in names}
_QUALIFIER = re.compile(r"[\[(/,].*|\.(?:total|cardiac).*| (?:in|by) .*|^(?:serum|plasma|body|total) ")
_OTHER_SPECIMEN = r"\b(?:urin\w+|csf|cerebrospinal|pleural|ascitic|stool|fluid)\b"

_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?/\d\d?/\d{4}|\b[a-z]{3,9} \d\d?, \d{4}|\d\d? [a-z]{3,9} \d{4}")
_DATE_FORMATS = ("%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%B %d, %Y", "%b %d, %Y", "%d %B %Y", "%d %b %Y")
_CLOCK = re.compile(
    r"\b(?:(\d\d?):\d\d ?([ap]m)?|(\d\d?) ?([ap]m)|(?<=at )([01]\d|2[0-3])[0-5]\d(?= (?:was|is)))\b"
)
_OTHER_TIME = re.compile(
    r"\b(?:yesterday|last|ago|previous\w*|prior|baseline|earlier|before|formerly|initial\w*|on admission|"
    r"repeat|goal|target|if|when|until|in (?:19|20)\d\d)\b"
)
_LINK = (
    r"(?:[\s:=]|\b(?:is|was|of|on|at|now|today|this morning|level|value|count|result|measured|came|back|"
    r"high|low|elevated|normal|stable|only)\b){1,14}"
)
_VALUE = (
    r"(?P<value>\d{1,3}(?:,\d{3})++|\d++(?:[.,]\d++)?+)(?:/(?P<second>\d{2,3})\b)?+"
    # A grade, a range, a duration or a dose is no result.
    r"(?!\+| ?(?:-|to) ?\d| ?(?:hours?|hrs?|days?|weeks?|months?|years?|mg|mcg|meq|mmol|ml|units?)\b(?!/))"
    r" ?(?P<unit>%|°? ?[cf]\b|(?:[a-zµμ]*|[x\u00d7]? ?10[*^e]\d+)/[a-zµμ][a-z0-9]*"
    r"|(?:kg|lbs?|pounds|cm|inches)\b)?"
)


@dataclass(frozen=True)
class Mention:
    test: str
    value: str
    unit: str  # This is a UCUM code, or empty.
    days: frozenset[date]  # none if it gives no date
    hour: int | None


def canonical_test(name: str) -> str:
    """Empty for a test of another specimen than blood, which a note names in too many ways."""
    name = " ".join(name.lower().split())
    # LOINC's "Cholesterol in HDL" would otherwise lose its last words, as "in Serum" does.
    name = re.sub(r"^cholesterol in ([hl]dl)\b", r"\1", name)
    plain = "" if re.search(_OTHER_SPECIMEN, name) else _QUALIFIER.sub("", name).strip()
    return _CANONICAL.get(plain, plain)


def pattern_for(tests: Iterable[str]) -> re.Pattern[str]:
    # Names with no result are looked for too, so that "hemoglobin A1c" is not read as "hemoglobin".
    names = "|".join(map(re.escape, sorted({*tests, *_CANONICAL}, key=len, reverse=True)))
    other = rf"(?P<other>(?:{_OTHER_SPECIMEN}|\bvitamin) )?"
    return re.compile(rf"{other}(?<![\w-])(?P<name>{names}){_LINK}{_VALUE}")


def mentions_in(sentence: str, pattern: re.Pattern[str]) -> Iterator[Mention]:
    text = sentence.lower()
    days = frozenset(day for found in _DATE.findall(text) for day in days_of(found))
    clock = _CLOCK.search(text)
    hour = _hour(clock) if clock else None
    for clause in re.split(r"[;(]|, (?=[a-z])", _CLOCK.sub(" ", _DATE.sub(" ", text))):
        for found in pattern.finditer(clause) if days or not _OTHER_TIME.search(clause) else ():
            if not found["other"]:
                test = _CANONICAL.get(found["name"], found["name"])
                yield Mention(test, found["value"], ucum_code(found["unit"] or ""), days, hour)
                if found["second"] and test == "systolic blood pressure":
                    yield Mention("diastolic blood pressure", found["second"], "", days, hour)


def _hour(clock: re.Match[str]) -> int:
    hour, half = int(clock[1] or clock[3] or clock[5]), clock[2] or clock[4]
    return hour % 12 + 12 * (half == "pm") if half else hour


@lru_cache(4096)
def days_of(text: str) -> frozenset[date]:
    """Both readings of a date such as 03/04/2025."""
    days = set()
    for layout in _DATE_FORMATS:
        with suppress(ValueError):
            days.add(datetime.strptime(text, layout).date())
    return frozenset(days)
