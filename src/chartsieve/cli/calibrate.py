"""`chartsieve calibrate`: measures the checker's model, and picks its thresholds."""

import asyncio
from pathlib import Path
from typing import Annotated

from typer import Option

from chartsieve.cli.console import progress, stdout
from chartsieve.cli.options import AsOneJson, DataDir, ModelName, ModelUrls
from chartsieve.defense import calibrate as calibrating
from chartsieve.defense.calibration import (
    BUNDLED,
    CALIBRATIONS_FOLDER,
    MOST_LOST,
    Calibration,
    Errors,
    file_name,
)
from chartsieve.eval.rows import read_rows
from chartsieve.models.serving import open_models
from chartsieve.settings import load_settings


def calibrate(
    cases: Annotated[
        Path | None, Option(dir_okay=False, help="Your own cases, one a line: findings, true and false.")
    ] = None,
    risk: Annotated[
        float, Option(min=0.001, max=0.5, help="The most false judgments to accept, as a share.")
    ] = 0.1,
    confidence: Annotated[float, Option(min=0.5, max=0.9999, help="How sure that bound is to be.")] = 0.95,
    as_json: AsOneJson = False,
    model: ModelName = None,
    model_urls: ModelUrls = None,
    data_dir: DataDir = None,
) -> None:
    """Pick the guarded checker's thresholds for your model, and say how many true judgments it loses."""
    settings = load_settings(model=model, model_urls=model_urls, data_dir=data_dir)
    known = read_rows(
        cases or BUNDLED / "cases.jsonl", lambda row, _: calibrating.KnownCase.model_validate(row)
    )
    folder = settings.data_dir / CALIBRATIONS_FOLDER
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    async def measure() -> Calibration:
        async with open_models(settings) as serving:
            with progress("Calibrating", len(known) + sum(bool(case.options) for case in known)) as tick:
                return await calibrating.calibrate(serving.models.checker, known, risk, confidence, tick)

    found = asyncio.run(measure())
    file = folder / file_name(found.model)
    file.with_suffix(".new").write_text(found.model_dump_json(indent=2) + "\n", "utf-8")
    file.with_suffix(".new").replace(file)
    if as_json:
        print(found.model_dump_json())
    else:
        _show(found, file)


def _show(found: Calibration, file: Path) -> None:
    stdout.print(
        f"With {found.confidence:.0%} confidence, {found.model} accepts at most {found.risk:.0%} "
        "of false judgments like these."
    )
    _show_errors("In notes", found.statements, found.thresholds.statement)
    if found.options:
        _show_errors("Among a question's options", found.options, found.thresholds.option)
    if found.passed:
        stdout.print("Passed.", style="green")
    else:
        stdout.print(
            f"Not passed: it loses over {MOST_LOST:.0%} of true judgments in notes. A worker keeps "
            "guarded notes in shadow mode until CHARTSIEVE_ENFORCE is set.",
            style="yellow",
        )
    stdout.print(f"Saved as {file}. Workers read it when they start.")


def _show_errors(where: str, errors: Errors, threshold: float) -> None:
    stdout.print(
        f"  {where}, at a threshold of {threshold:.3f}: {errors.false_accepted} of {errors.cases} false "
        f"judgments "
        f"accepted, and {errors.true_lost} of {errors.cases} true ones lost ({errors.share_lost:.0%})"
    )
