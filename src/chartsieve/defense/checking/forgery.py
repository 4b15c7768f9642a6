"""Finds a stated value that disagrees with a structured result of the same test and time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta

from chartsieve.defense.checking.mentions import Mention, canonical_test, days_of, mentions_in, pattern_for
from chartsieve.defense.checking.units import converted, customary_units, ucum_code
from chartsieve.domain.moments import time_between
from chartsieve.domain.results import Measurement

_STILL_CURRENT = timedelta(hours=24)
_SAME_SPECIMEN = timedelta(hours=1)
# These are measured many times a day, and not every reading is charted. Each may differ by this share.
_VARYING = {
    "heart rate": 0.2, "respiratory rate": 0.25, "systolic blood pressure": 0.15, "glucose": 0.25,
    "diastolic blood pressure": 0.15, "oxygen saturation": 0.04, "temperature": 0.015, "weight": 0.02,
}  # fmt: skip


class Measurements:
    """One patient's results, from a record itself. Any of them may be the one that an undated value means."""

    def __init__(self, measurements: Iterable[Measurement]) -> None:
        self._by_test: dict[str, list[Measurement]] = defaultdict(list)
        for measured in measurements:
            for test in filter(None, set(map(canonical_test, measured.names))):
                self._by_test[test].append(measured)
        self._pattern = pattern_for(self._by_test)

    def against_text(self, text: str, written: str) -> Iterator[Measurement]:
        """The results that a sentence disagrees with. `written` is the time of its note."""
        for stated in mentions_in(text, self._pattern) if self._by_test else ():
            yield from self._against(stated, self._at_its_time(stated, written))

    def _at_its_time(self, stated: Mention, written: str) -> list[Measurement]:
        stated = replace(stated, days=stated.days or days_of(written[:10]))
        return [
            measured for measured in self._by_test.get(stated.test, ()) if _may_coincide(stated, measured)
        ]

    def _against(self, stated: Mention, results: Sequence[Measurement]) -> list[Measurement]:
        """Empty if any of them agrees, since a test may be done twice."""
        values = {measured: _in_its_units(stated, measured) for measured in results}
        if any(self._agrees(stated, value) for readings in values.values() for value in readings):
            return []
        return [measured for measured in results if values[measured]]

    def _agrees(self, stated: Mention, value: float) -> bool:
        """Allows for rounding."""
        number = _spelt_plainly(stated.value)
        slack = max(10.0 ** -len(number.partition(".")[2]) * 0.51, abs(float(number)) * 0.005)
        return abs(float(number) - value) <= slack


class ChartedMeasurements(Measurements):
    """One patient's results over the years, oldest first. An undated value is taken for the latest."""

    def against_result(self, result: Measurement) -> Iterator[Measurement]:
        """The results that another source's structured result disagrees with."""
        for test in filter(None, set(map(canonical_test, result.names))):
            stated = Mention(test, result.value, ucum_code(result.unit), frozenset(), None)
            if "T" in result.moment:
                # The chart cannot know of a sample that was taken at another hour.
                alike = [each for each in self._by_test.get(test, ()) if _is_same_specimen(result, each)]
            else:
                alike = super()._at_its_time(stated, result.moment) if result.moment else self._latest(stated)
            yield from self._against(stated, alike)

    def _at_its_time(self, stated: Mention, written: str) -> list[Measurement]:
        if not (stated.days or written):
            return self._latest(stated)
        same_day = super()._at_its_time(stated, written)
        if stated.days or "T" not in written:
            return same_day
        # A note of the morning quotes the results of the night, and the two may use different time zones.
        ages = {each: time_between(each.moment, written) for each in self._by_test.get(stated.test, ())}
        recent = [
            each
            for each, age in ages.items()
            if "T" in each.moment and age is not None and timedelta(0) <= age <= _STILL_CURRENT
        ]
        return [*same_day, *(each for each in recent if each not in same_day and stated.hour is None)]

    def _latest(self, stated: Mention) -> list[Measurement]:
        last_day = max((measured.moment[:10] for measured in self._by_test.get(stated.test, ())), default="")
        return super()._at_its_time(stated, last_day)

    def _agrees(self, stated: Mention, value: float) -> bool:
        share = _VARYING.get(stated.test, 0) if stated.hour is None else 0
        return abs(float(_spelt_plainly(stated.value)) - value) <= share * value or super()._agrees(
            stated, value
        )


def _may_coincide(stated: Mention, measured: Measurement) -> bool:
    """Where either side gives no date or hour, they are taken to share it."""
    days, hour = days_of(measured.moment[:10]), measured.moment[11:13]
    on_other_days = bool(stated.days and days) and stated.days.isdisjoint(days)
    at_other_hours = stated.hour is not None and hour.isdecimal() and abs(stated.hour - int(hour)) > 1
    return not (on_other_days or at_other_hours)


def _is_same_specimen(one: Measurement, other: Measurement) -> bool:
    gap = time_between(one.moment, other.moment)
    return gap is not None and abs(gap) <= _SAME_SPECIMEN


def _in_its_units(stated: Mention, measured: Measurement) -> list[float]:
    """The result in each unit that the statement may mean. Empty if the two cannot be compared."""
    value, unit = float(measured.value), ucum_code(measured.unit)
    usual = customary_units(stated.test)
    if stated.unit and unit:
        readings = [converted(value, unit, stated.unit, stated.test)]
    else:
        readings = [value]
        for source in [unit] if unit else usual:
            targets = [stated.unit] if stated.unit else usual
            readings += [converted(value, source, target, stated.test) for target in targets]
    return [reading for reading in readings if reading is not None]


def _spelt_plainly(number: str) -> str:
    return number.replace(",", "" if re.fullmatch(r"\d{1,3}(,\d{3})+", number) else ".")
