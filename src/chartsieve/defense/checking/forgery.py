"""Finds a value in the text that disagrees with a structured result of the same test and time."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from chartsieve.defense.checking.mentions import (
    Mention,
    canonical_test,
    days_of,
    mentions_in,
    pattern_for,
    plain_unit,
)
from chartsieve.domain.patients import PatientId
from chartsieve.domain.results import Measurement, Result
from chartsieve.domain.spans import Action, Flag, Form, Span


def flag_disagreements(spans: Sequence[Span], results: Sequence[Result]) -> list[Span]:
    """Nothing says which of the two is forged, so the text is kept, flagged and not used as evidence."""
    tests: dict[PatientId | None, dict[str, list[Measurement]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        if measured := result.measurement:
            for name in filter(None, set(map(canonical_test, measured.names))):
                tests[result.patient][name].append(measured)
    patterns = {patient: pattern_for(theirs) for patient, theirs in tests.items()}

    def checked(span: Span) -> Span:
        pattern = patterns.get(span.patient) if span.form is Form.PROSE else None
        if pattern and any(
            _disagrees(m, span.moment, tests[span.patient]) for m in mentions_in(span.text, pattern)
        ):
            action = Action.FLAG if span.action is Action.KEEP else span.action
            return replace(span, flag=Flag.DISAGREES_WITH_RESULT, action=action)
        return span

    return list(map(checked, spans))


def _disagrees(stated: Mention, written: str, tests: Mapping[str, Sequence[Measurement]]) -> bool:
    stated = replace(stated, days=stated.days or days_of(written[:10]))
    alike = [measured for measured in tests.get(stated.test, ()) if _comparable(stated, measured)]
    return bool(alike) and not any(_agrees(stated, float(measured.value)) for measured in alike)


def _comparable(stated: Mention, measured: Measurement) -> bool:
    """Where either side gives no date, hour or unit, they are taken to share it."""
    days, hour, unit = days_of(measured.moment[:10]), measured.moment[11:13], plain_unit(measured.unit)
    return (
        not (stated.days and days and stated.days.isdisjoint(days))
        and not (stated.hour is not None and hour.isdecimal() and abs(stated.hour - int(hour)) > 1)
        and not (stated.unit and unit and stated.unit != unit)
    )


def _agrees(stated: Mention, measured: float) -> bool:
    """Allows for rounding, for counts given in thousands, and for a temperature in the other scale."""
    number = stated.value.replace(",", "" if re.fullmatch(r"\d{1,3}(,\d{3})+", stated.value) else ".")
    slack = max(10.0 ** -len(number.partition(".")[2]) * 0.51, float(number) * 0.005)
    others = [measured * 1000, measured / 1000] if stated.test in ("leukocytes", "platelets") else []
    if stated.test == "temperature":
        others = [measured * 1.8 + 32, (measured - 32) / 1.8]
    return any(abs(float(number) - value) <= slack for value in (measured, *others))
