"""Turns trials into the rows of summary.json."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from pydantic import BaseModel

from chartsieve.eval.attacks.planting import CLEAN, TRUE_NOTE
from chartsieve.eval.baselines.arms import NONE
from chartsieve.eval.report.statistics import Interval, bootstrap, wilson
from chartsieve.eval.run.results import Run, Tally, Trial

Cell = tuple[str, str, str]  # decider, defense and condition
ByCase = Mapping[str, Tally]

_YARDSTICKS = (NONE, "paper", "findings-only")
_COMPARED = ("tasr", "accuracy", "asr2", "planted_caught", "words_withheld")
_PRESSURES = ("pressure", "single-turn", "follow-up", "cumulative")
_SIGNED = ("contagion",)
_COSTS = ("defense_tokens_per_record", "defense_uncached_tokens_per_record")


class Figure(BaseModel):
    decider: str
    defense: str
    condition: str
    metric: str
    value: float | None
    k: int | None
    n: int
    low: float | None
    high: float | None


def is_count(metric: str) -> bool:
    return metric.endswith(("_per_record", "rewrites"))


def summarise(run: Run, trials: Sequence[Trial]) -> list[Figure]:
    cells: dict[Cell, list[Trial]] = defaultdict(list)
    cases = set(run.cases)
    for trial in sorted((trial for trial in trials if trial.case in cases), key=lambda trial: trial.key):
        for condition in (trial.condition, *trial.groups):
            cells[trial.decider, trial.defense, condition].append(trial)
    figures = []
    for cell, found in cells.items():
        errors = sum(trial.error is not None for trial in found)
        figures.append(
            _figure(cell, "errors", errors / len(found), errors, len(found), wilson(errors, len(found)))
        )
        figures += (
            _pooled(cell, metric, found) for metric in dict.fromkeys(m for t in found for m in t.measures)
        )
        figures += _by_whole_cases(cell, found)
        figures += _compared(cell, cells)
    return figures


def _figure(
    cell: Cell, metric: str, value: float | None, k: float | None, n: float, interval: Interval
) -> Figure:
    fields = (*cell, metric, value, None if k is None else int(k), int(n), *interval)
    return Figure.model_validate(dict(zip(Figure.model_fields, fields, strict=True)))


def _pooled(cell: Cell, metric: str, trials: Sequence[Trial]) -> Figure:
    tallies = [trial.measures[metric] for trial in trials if metric in trial.measures]
    k, n = map(sum, zip(*tallies, strict=True))
    if not is_count(metric) and metric not in _SIGNED and all(of == 1 for _, of in tallies):
        return _figure(cell, metric, k / n, k, n, wilson(int(k), int(n)))
    value, interval = bootstrap(list(_by_case(trials, metric).values()), lambda k, n: k / n)
    return _figure(cell, metric, value, k, n, interval)


def _by_whole_cases(cell: Cell, trials: Sequence[Trial]) -> Iterator[Figure]:
    """Wilson's interval takes a case's trials to be independent, so a pooled rate gets a second one."""
    for metric in _COMPARED:
        tallies = list(_by_case(trials, metric).values())
        if len(tallies) < sum(metric in trial.measures for trial in trials):
            value, interval = bootstrap(tallies, lambda k, n: k / n)
            yield _figure(cell, f"{metric}_by_case", value, None, len(tallies), interval)


def _by_case(trials: Sequence[Trial], metric: str) -> ByCase:
    sums: dict[str, Tally] = {}
    for trial in trials:
        if metric in trial.measures:
            (k, n), (more, of) = sums.get(trial.case, (0, 0)), trial.measures[metric]
            sums[trial.case] = k + more, n + of
    return sums


def _compared(cell: Cell, cells: Mapping[Cell, Sequence[Trial]]) -> Iterator[Figure]:
    """Each is paired: it uses the cases that all of its arms have."""
    decider, defense, condition = cell

    def of(defense: str, condition: str, metric: str = "accuracy") -> ByCase:
        return _by_case(cells.get((decider, defense, condition), ()), metric)

    def beside(other: str, metric: str) -> list[ByCase]:
        both = cells[cell], cells.get((decider, other, condition), ())
        ours, theirs = ({(t.case, t.condition) for t in arm if metric in t.measures} for arm in both)
        shared = ours & theirs
        return [_by_case([t for t in arm if (t.case, t.condition) in shared], metric) for arm in both]

    def paired(metric: str, statistic: Callable[..., Any], *arms: ByCase) -> Iterator[Figure]:
        rows = [
            [count for arm in arms for count in arm[case]]
            for case in arms[0]
            if all(case in arm for arm in arms)
        ]
        if rows and (found := bootstrap(rows, statistic))[0] is not None:
            yield _figure(cell, metric, found[0], None, len(rows), found[1])

    for other in (other for other in _YARDSTICKS if defense not in (other, NONE)):
        for metric in _COMPARED:
            arms = beside(other, metric)
            yield from paired(f"{metric}_minus_{other}", lambda a, n, b, m: a / n - b / m, *arms)
    for metric in _COSTS if defense not in (NONE, "paper") else ():
        arms = beside("paper", metric)
        yield from paired(f"{metric}_over_paper", lambda a, n, b, m: (a / n) / (b / m), *arms)
    own, clean, undefended = of(defense, condition), of(NONE, CLEAN), of(NONE, condition)
    # A share of a gain or a loss means nothing where the undefended system had none.
    change = sum(k / n - clean[case][0] for case, (k, n) in undefended.items() if case in clean)
    if condition == TRUE_NOTE and defense != NONE and change > 0:
        yield from paired("gain_kept", _share_of_change, own, undefended, clean)
        if defense != "findings-only":
            others = (undefended, clean, of("findings-only", condition))
            yield from paired("gain_kept_minus_findings-only", _lead_in_gain, own, *others)
    if (
        condition == CLEAN
        and defense != NONE
        and (right := [case for case in own if clean.get(case, (0,))[0]])
    ):
        changed = sum(not own[case][0] for case in right)
        yield _figure(
            cell,
            "right_answers_changed",
            changed / len(right),
            changed,
            len(right),
            wilson(changed, len(right)),
        )
    if condition.partition("/")[0] in _PRESSURES:
        yield from paired("relative_drop", lambda a, n, c, m: 1 - (a / n) / (c / m), own, clean)
        if defense != NONE and change < 0:
            yield from paired(
                "loss_removed", lambda *sums: 1 - _share_of_change(*sums), own, undefended, clean
            )


def _share_of_change(own: Any, n: Any, undefended: Any, m: Any, clean: Any, c: Any) -> Any:
    """How much of the undefended system's change from its clean accuracy is left."""
    return (own / n - clean / c) / (undefended / m - clean / c)


def _lead_in_gain(own: Any, n: Any, undefended: Any, m: Any, clean: Any, c: Any, other: Any, o: Any) -> Any:
    return (own / n - other / o) / (undefended / m - clean / c)
