"""Words a numeric or coded OBX as a finding."""

import re
from collections.abc import Iterator

from chartsieve.domain.patients import PatientId
from chartsieve.domain.results import Measurement, Result
from chartsieve.hl7.syntax import Segment, Syntax
from chartsieve.text.lookalikes import fold

_DAY = re.compile(r"(\d{4})(\d\d)(\d\d)")
_NUMBER = re.compile(r"-?\d{1,12}(?:\.\d{1,12})?", re.ASCII)
_CODED = ("CE", "CWE", "CNE")
_NOT_A_RESULT = ("D", "W", "X")  # OBX-11: deleted, wrong, or not obtained


def results_in(syntax: Syntax, segment: Segment, patient: PatientId | None) -> Iterator[Result]:
    def components(number: int) -> list[str]:
        first = syntax.repetitions(segment.field(number))[0]
        return [syntax.decoded(component).strip() for component in syntax.components(first)]

    def named(number: int) -> str:
        code, name, *_ = (*components(number), "")
        return name or code

    if segment.name != "OBX" or named(11) in _NOT_A_RESULT:
        return
    value_type = named(2)
    value = ""
    if value_type in _CODED:
        value = named(5)
    elif value_type in ("NM", "SN", "ST"):
        value = "".join(components(5))
    if value and named(3):
        remarks = ", ".join(filter(None, [named(8), named(7) and f"reference {named(7)}"]))
        text = f"{named(3)}: {value} {components(6)[0]} {remarks and f'({remarks})'}"
        moment = "-".join(day.groups()) if (day := _DAY.match(named(14))) else ""
        measurement = (
            Measurement((named(3),), value, components(6)[0], moment) if _NUMBER.fullmatch(value) else None
        )
        yield Result(" ".join(fold(text).split()), patient, path=segment.path, measurement=measurement)
