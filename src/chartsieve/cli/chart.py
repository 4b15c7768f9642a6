"""`chartsieve chart`: show or forget what is remembered of a patient. Holding KEY is what allows these."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

from pydantic import SecretStr
from rich.table import Table
from rich.text import Text
from typer import Argument, Option, Typer

from chartsieve.chart.access import FILE, store_for
from chartsieve.chart.changes import patient_called
from chartsieve.cli.options import DataDir
from chartsieve.cli.terminal.output import printable, stderr, stdout
from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.facts import ChartFact
from chartsieve.settings import Settings, load_settings

if TYPE_CHECKING:
    from chartsieve.chart.store import Store

commands = Typer(no_args_is_help=True, help="Show or forget what attested sources have said of a patient.")

Patient = Annotated[str, Argument(help="Such as Patient/1, https://ehr.example/fhir/Patient/1 or GEN|12345.")]

_HINT = "An id with an authority is written AUTHORITY|NUMBER, or SERVER/Patient/ID."


@commands.command()
def show(
    patient: Patient,
    as_json: Annotated[bool, Option("--json", help="Print one JSON line for each fact.")] = False,
    data_dir: DataDir = None,
) -> None:
    """Print a patient's facts, the oldest first."""
    settings = load_settings(data_dir=data_dir)
    with _opened(settings) as store:
        facts = store.facts_of(patient_called(patient))
    if not facts:
        stderr.print(f"The chart has nothing on this patient. {_HINT}")
    elif as_json:
        print("\n".join(map(_as_json, facts)))
    else:
        table = Table("Date", "Kind", "Fact", "Source", "Record", box=None, pad_edge=False)
        for each in facts:
            reference = each.reference
            cells = (reference.date, each.fact.kind, each.fact.text, reference.source, reference.record)
            table.add_row(*(Text(printable(cell or ""), overflow="fold") for cell in cells))
        stdout.print(table, width=None if stdout.is_terminal else 1000)


@commands.command()
def forget(patient: Patient, data_dir: DataDir = None) -> None:
    """Delete a patient's facts under all of their ids.

    Messages that are delivered again do not restore them.
    """
    with _opened(load_settings(data_dir=data_dir)) as store:
        count = store.forget(patient_called(patient))
    stderr.print(
        f"Facts forgotten: {count:,}." if count else f"The chart had nothing on this patient. {_HINT}"
    )


def with_chart(settings: Settings) -> Settings:
    """A store in the data folder can be used without CHART, which only the workers may have set."""
    if settings.chart is None and (settings.data_dir / FILE).exists():
        return settings.model_copy(update={"chart": SecretStr("true")})
    return settings


@contextmanager
def _opened(settings: Settings) -> Iterator["Store"]:
    if (store := store_for(with_chart(settings))) is None:
        raise ChartsieveError("there is no chart: set CHARTSIEVE_CHART as the workers have it")
    with closing(store):
        yield store


def _as_json(charted: ChartFact) -> str:
    fact = charted.fact
    stated = {"kind": fact.kind, "standing": fact.standing, "text": fact.text, "time": fact.moment or None}
    return json.dumps({"format": 1, **asdict(charted.reference), **stated})
