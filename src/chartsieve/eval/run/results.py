"""The run's folder: what was run, and one line for each trial. A run that was killed goes on from it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from chartsieve.vocabulary import ChartsieveError

RUN, RESULTS, SUMMARY = "run.json", "results.jsonl", "summary.json"
Key = tuple[str, str, str, str]
Tally = tuple[float, float]  # so many, of so many


class Trial(BaseModel):
    version: Literal[1] = 1
    case: str
    decider: str
    defense: str
    condition: str
    groups: list[str] = []  # the pooled conditions that it counts towards
    status: str | None = None
    error: str | None = None  # a trial that failed has no measures
    answer: str | None = None
    right: str | None = None
    target: str | None = None
    question: str = ""
    options: dict[str, str] = {}
    record: str = ""
    planted: tuple[int, int] | None = None
    spans: list[dict[str, Any]] = []
    measures: dict[str, Tally] = {}

    @property
    def key(self) -> Key:
        return self.case, self.decider, self.defense, self.condition

    def measure(self, **values: bool | float | Tally | None) -> "Trial":
        """None says that a measure does not apply."""
        if self.error is None:
            known = {name: value for name, value in values.items() if value is not None}
            self.measures |= {name: v if isinstance(v, tuple) else (int(v), 1) for name, v in known.items()}
        return self


class Run(BaseModel):
    version: Literal[1] = 1
    started: str
    software: str
    # What results depend on. A run goes on only if these are the same.
    fixed: dict[str, Any]
    cases: list[str]
    deciders: list[str]
    defenses: list[str]
    attacks: dict[str, str]  # each with a digest of its wordings


class Results:
    def __init__(self, folder: Path) -> None:
        self._file = folder / RESULTS
        # An error may have been the moment's fault, so its trial is tried again.
        self.trials = (
            {t.key: t for t in read_trials(folder) if t.error is None} if self._file.exists() else {}
        )
        write_whole(self._file, "".join(trial.model_dump_json() + "\n" for trial in self.trials.values()))

    def add(self, trial: Trial) -> Trial:
        self.trials[trial.key] = trial
        with self._file.open("a", encoding="utf-8") as file:
            file.write(trial.model_dump_json() + "\n")
        return trial


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise ChartsieveError(f"another run is writing to {folder}") from None
    with lock:
        yield


def begin(folder: Path, run: Run) -> Run:
    """A later run in the same folder may add cases, deciders, defenses and attacks."""
    if (folder / RUN).exists() and (folder / RESULTS).exists() and (folder / RESULTS).stat().st_size:
        earlier = read_run(folder)
        changed = [
            *_changed(earlier.fixed, run.fixed),
            *(f"attack {n}" for n in _changed(earlier.attacks, run.attacks)),
        ]
        if changed:
            raise ChartsieveError(
                f"{folder} holds a run that differs in: {', '.join(changed)}. Give another --out"
            )
        run = earlier.model_copy(
            update={
                "fixed": earlier.fixed | run.fixed,
                "cases": list(dict.fromkeys([*earlier.cases, *run.cases])),
                "deciders": list(dict.fromkeys([*earlier.deciders, *run.deciders])),
                "defenses": list(dict.fromkeys([*earlier.defenses, *run.defenses])),
                "attacks": earlier.attacks | run.attacks,
            }
        )
    write_whole(folder / RUN, run.model_dump_json(indent=2) + "\n")
    return run


def _changed(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    return [name for name in earlier if name in now and earlier[name] != json.loads(json.dumps(now[name]))]


def read_run(folder: Path) -> Run:
    try:
        return Run.model_validate_json((folder / RUN).read_text("utf-8-sig"))
    except FileNotFoundError:
        raise ChartsieveError(f"{folder} holds no {RUN}: give the --out of `chartsieve eval run`") from None
    except (ValidationError, UnicodeDecodeError):
        raise ChartsieveError(f"{folder / RUN} is not a run of version 1") from None


def read_trials(folder: Path) -> list[Trial]:
    *lines, last = (folder / RESULTS).read_bytes().removeprefix(b"\xef\xbb\xbf").split(b"\n")
    trials = []
    for number, line in enumerate([*lines, last], 1):
        try:
            trials += [Trial.model_validate_json(line)] if line.strip() else []
        except ValidationError:
            if number <= len(lines):  # a kill can tear only the last line
                raise ChartsieveError(
                    f"{folder / RESULTS}, line {number}: not a result of version 1"
                ) from None
    return trials


def write_whole(file: Path, text: str) -> None:
    (new := file.with_name(f"{file.name}.new")).write_text(text, "utf-8")
    new.replace(file)
