"""Python values to JSON and back, with no number changed on the way."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from fhir_core.fhirabstractmodel import FHIRAbstractModel

from chartsieve.domain.errors import ChartsieveError


class ExactJson:
    """The `json` module cannot write a Decimal, and fhir.resources writes 0.40 as 0.4."""

    def __init__(self, value: object, argument: str) -> None:
        self._argument = argument
        self._decimals: dict[str, Decimal] = {}  # By their spelling.
        try:
            self.source = self._written(value)
        except RecursionError:
            raise ChartsieveError(f"{argument}: it contains itself, or is nested too deeply") from None

    def read(self, source: str | bytes) -> Any:
        """Reads an edited copy. A number that was given as a Decimal is one again."""
        return json.loads(source, parse_float=lambda number: self._decimals.get(number, float(number)))

    def _written(self, value: object) -> str:
        if isinstance(value, FHIRAbstractModel):
            return self._written(_with_decimals(value, value.model_dump(mode="json")))
        if isinstance(value, Mapping):
            if not all(isinstance(key, str) for key in value):
                raise ChartsieveError(f"{self._argument}: it has a key that is not a str")
            members = (f"{json.dumps(key)}: {self._written(member)}" for key, member in value.items())
            return "{" + ", ".join(members) + "}"
        if isinstance(value, list | tuple):
            return "[" + ", ".join(self._written(item) for item in value) + "]"
        if isinstance(value, Decimal):
            self._decimals[str(value)] = value
            return str(value)
        if value is None or isinstance(value, str | int | float):
            return json.dumps(value)
        raise ChartsieveError(f"{self._argument}: it holds a {type(value).__name__}, which JSON cannot")


def _with_decimals(value: object, dumped: Any) -> Any:
    """Puts a model's own Decimals back into its dump, which has made floats of them."""
    if isinstance(value, Decimal):
        return value
    if isinstance(value, list) and isinstance(dumped, list) and len(value) == len(dumped):
        return [_with_decimals(item, each) for item, each in zip(value, dumped, strict=True)]
    if isinstance(value, FHIRAbstractModel) and isinstance(dumped, dict):
        attributes = {field.alias: name for name, field in type(value).model_fields.items()}
        return {
            key: _with_decimals(getattr(value, attributes[key]), member) if key in attributes else member
            for key, member in dumped.items()
        }
    return dumped
