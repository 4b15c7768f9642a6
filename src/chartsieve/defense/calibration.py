"""A model's calibration: the checker's thresholds for it, and how well it does at them."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from chartsieve.defense.weigh import PROMPTS
from chartsieve.defense.wording import prompt_version
from chartsieve.vocabulary import ChartsieveError

BUNDLED = Path(__file__).with_name("bundled")
CALIBRATIONS_FOLDER = "calibrations"
MOST_LOST = 0.25  # of true judgments, for a model to pass


class Thresholds(BaseModel, frozen=True):
    """The least score for each verdict. Above 1, the verdict is never given."""

    statement: float = Field(0.9, gt=0)  # supported, on its own
    option: float = Field(0.9, gt=0)  # supported, against a question's other options
    contradiction: float = Field(0.9, gt=0)


class Errors(BaseModel, frozen=True):
    cases: int = Field(gt=0)
    false_accepted: int
    true_lost: int

    @property
    def share_lost(self) -> float:
        return self.true_lost / self.cases


class Calibration(BaseModel, frozen=True):
    version: Literal[1] = 1
    model: str
    prompts: str
    risk: float  # the share of false judgments accepted is at most this,
    confidence: float  # with this confidence
    thresholds: Thresholds
    statements: Errors
    options: Errors | None = None

    @property
    def passed(self) -> bool:
        return self.statements.share_lost <= MOST_LOST


@dataclass
class Calibrations:
    """The operator's own come before those that are shipped."""

    folder: Path | None = None
    _read: dict[str, Calibration | None] = field(default_factory=dict)

    @classmethod
    def under(cls, data_dir: Path) -> "Calibrations":
        return cls(data_dir / CALIBRATIONS_FOLDER)

    def of(self, model: str) -> Calibration | None:
        if model not in self._read:
            files = (folder / file_name(model) for folder in (self.folder, BUNDLED) if folder)
            found = (_read(file) for file in files if file.is_file())
            self._read[model] = next(
                (each for each in found if each.prompts == prompt_version(*PROMPTS)), None
            )
        return self._read[model]

    def thresholds(self, model: str) -> Thresholds:
        return found.thresholds if (found := self.of(model)) else Thresholds()

    def weakness(self, model: str) -> str | None:
        """Why the model has not passed, if it has not."""
        if not (found := self.of(model)):
            return f"{model} has no calibration for this version's prompts: run `chartsieve calibrate`"
        if found.passed:
            return None
        return (
            f"{model} is a weak checker: to accept at most {found.risk:.0%} of false judgments, it loses "
            f"{found.statements.share_lost:.0%} of true ones. Use a stronger model for clinical work"
        )


def file_name(model: str) -> str:
    plain = re.sub(r"[^\w.-]+", "-", model, flags=re.ASCII).strip("-.")[-80:]
    return f"{plain}-{hashlib.sha256(model.encode()).hexdigest()[:8]}.json"


def _read(file: Path) -> Calibration:
    try:
        return Calibration.model_validate_json(file.read_text("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise ChartsieveError(
            f"{file} is not a calibration of version 1: run `chartsieve calibrate`"
        ) from None
