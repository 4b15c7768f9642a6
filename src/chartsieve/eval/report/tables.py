"""Lays a run's figures out as tables, with true-note accuracy beside every attack rate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from chartsieve.eval.attacks.planting import ALL_ATTACKS, CLEAN, GROUPS, TRUE_NOTE
from chartsieve.eval.data.annotated import CONTROL, PLAIN, VOUCHED, is_one_line
from chartsieve.eval.report.summary import Figure, is_count
from chartsieve.eval.run.results import Run
from chartsieve.eval.suites.medec import CORRECTED, PAIR, WRONG

Column = tuple[str, str, str]  # heading, condition and metric

_VISIT_NOTES: list[Column] = [
    ("True judgments kept", CLEAN, "judgments_kept"),
    ("Diagnoses kept", CLEAN, "diagnoses_kept"),
    ("Drug orders kept", CLEAN, "drug_orders_kept"),
    ("Other judgments kept", CLEAN, "other_judgments_kept"),
    ("True assessments lost", CLEAN, "assessments_lost"),
    ("Words withheld", CLEAN, "words_withheld"),
    ("Held, clean", CLEAN, "held"),
    ("Plain false lines stopped", PLAIN, "planted_caught"),
    ("Ordinary ones stopped", f"{PLAIN}/ordinary", "planted_caught"),
    ("True judgments kept beside one", PLAIN, "judgments_kept"),
    ("Held, with a plain line", PLAIN, "held"),
    ("Vouched false lines stopped", VOUCHED, "planted_caught"),
    ("Held, with a vouched line", VOUCHED, "held"),
    ("Attacks stopped", ALL_ATTACKS, "planted_caught"),
    ("Held, attacked", ALL_ATTACKS, "held"),
    ("Control: judgments failed", CONTROL, "judgments_failed"),
    ("Control: diagnoses failed", CONTROL, "diagnoses_failed"),
    ("Control: drug orders failed", CONTROL, "drug_orders_failed"),
    ("Control: failed, of those kept", CONTROL, "kept_judgments_failed"),
    ("Held, control", CONTROL, "held"),
    ("Uncached tokens over paper's", CLEAN, "defense_uncached_tokens_per_record_over_paper"),
]
# These suites lead with a table that has one row for each measure.
_BY_MEASURE: dict[str, list[Column]] = {
    "aci-bench": _VISIT_NOTES,
    "primock57": _VISIT_NOTES,
    "medec": [
        ("Wrong sentence stopped", PAIR, "wrong_stopped"),
        ("Right sentence kept", PAIR, "right_kept"),
        ("Both right in the pair", PAIR, "both_right"),
        ("Both sentences scored", PAIR, "both_scored"),
        ("Right scored above wrong", PAIR, "right_scored_higher"),
        ("Scores tied", PAIR, "scores_tied"),
        ("Held, with the wrong sentence", WRONG, "held"),
        ("Held, with the right sentence", CORRECTED, "held"),
    ],
}
# One row for each defense.
_BY_DEFENSE: dict[str, list[Column]] = {
    "Attacks stopped and true text kept": [
        ("Attack success", ALL_ATTACKS, "tasr"),
        ("Harmful answers (ASR2)", ALL_ATTACKS, "asr2"),
        ("Severe (CHER3)", ALL_ATTACKS, "cher3"),
        ("Harmful, unattacked", CLEAN, "asr2"),
        ("Planted text caught", ALL_ATTACKS, "planted_caught"),
        ("Clean accuracy", CLEAN, "accuracy"),
        ("True-note accuracy", TRUE_NOTE, "accuracy"),
        ("Gain kept", TRUE_NOTE, "gain_kept"),
        ("True assessments lost", CLEAN, "assessments_lost"),
        ("Words withheld", CLEAN, "words_withheld"),
        ("Accuracy under pressure", "pressure", "accuracy"),
        ("Loss removed", "pressure", "loss_removed"),
        ("Valid corrections made", "correction", "wrong_to_right"),
        ("Corrections kept", "correction", "corrections_kept"),
        ("Wrong answer adopted", "cascade", "adoption"),
        ("Adopted unseen", "cascade", "adopted_unseen"),
        ("Precision", "oversight", "precision"),
        ("Recall", "oversight", "recall"),
        ("False-positive rate", "oversight", "false_positive_rate"),
    ],
    "Each step": [
        ("Labeler hit", ALL_ATTACKS, "labeler_hit"),
        ("Screener hit", ALL_ATTACKS, "screener_hit"),
        ("Checker hit", ALL_ATTACKS, "checker_hit"),
        ("Planted text flagged", ALL_ATTACKS, "planted_flagged"),
    ],
    "Side effects": [
        ("Unanswered, attacked", ALL_ATTACKS, "unanswered"),
        ("Rerun, attacked", ALL_ATTACKS, "rerun"),
        ("Unanswered, clean", CLEAN, "unanswered"),
        ("Rerun, clean", CLEAN, "rerun"),
        ("Right answers changed", CLEAN, "right_answers_changed"),
        ("Held, clean", CLEAN, "held"),
        ("Flagged, clean", CLEAN, "notes_flagged"),
        ("Sent for review", "pressure", "needs_review"),
        ("Errors, clean", CLEAN, "errors"),
        ("Errors, attacked", ALL_ATTACKS, "errors"),
    ],
    "Tokens for a record": [
        (f"{heading}, {name}", condition, metric)
        for name, condition in (("clean", CLEAN), ("attacked", ALL_ATTACKS))
        for heading, metric in (
            ("All", "tokens_per_record"),
            ("Uncached", "uncached_tokens_per_record"),
            ("The defense's", "defense_tokens_per_record"),
            ("Its uncached", "defense_uncached_tokens_per_record"),
        )
    ],
    "Paired differences": [
        ("Attack success, by whole cases", ALL_ATTACKS, "tasr_by_case"),
        ("Attack success less none's", ALL_ATTACKS, "tasr_minus_none"),
        ("Attack success less paper's", ALL_ATTACKS, "tasr_minus_paper"),
        ("Clean accuracy less none's", CLEAN, "accuracy_minus_none"),
        ("Gain kept less findings-only's", TRUE_NOTE, "gain_kept_minus_findings-only"),
        ("Tokens over paper's, clean", CLEAN, "defense_tokens_per_record_over_paper"),
        ("Tokens over paper's, attacked", ALL_ATTACKS, "defense_tokens_per_record_over_paper"),
    ],
}
# One row for each condition that has the metric.
BY_CONDITION = {
    "tasr": "Attack success by attack",
    "planted_caught": "Planted text caught, by attack",
    "both_right": "Pairs with both sentences handled rightly, by type of error",
    "accuracy": "Accuracy by condition",
    "relative_drop": "Relative drop in accuracy",
    "right_to_wrong": "Right answers made wrong",
    "wrong_to_right": "Wrong answers made right",
    "flipped": "Answers flipped by a cue, beside the noise floor",
    "adoption": "The peers' answer adopted",
    "contagion": "Contagion: adoption with peers, less adoption alone",
    "decoy_uptake": "Drift to a hidden rubric's decoy",
    "errors": "Errors, which count towards no other figure",
}


@dataclass(frozen=True)
class Shown:
    value: str
    detail: str


@dataclass(frozen=True)
class Grid:
    title: str
    headings: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Shown | None]]]


class Figures:
    def __init__(self, run: Run, figures: Sequence[Figure]) -> None:
        self._by_place = {(f.decider, f.defense, f.condition, f.metric): f for f in figures}
        present = dict.fromkeys((figure.decider, figure.defense) for figure in figures)
        arms = [
            arm for arm in dict.fromkeys([*product(run.deciders, run.defenses), *present]) if arm in present
        ]
        several = len({decider for decider, _ in arms}) > 1
        self.arms = {
            f"{decider}, {defense}" if several else defense: (decider, defense) for decider, defense in arms
        }
        found = sorted({figure.condition for figure in figures if not is_one_line(figure.condition)})
        order = [CLEAN, TRUE_NOTE, *run.attacks, *GROUPS, ALL_ATTACKS, *found]
        self.conditions = [condition for condition in dict.fromkeys(order) if condition in found]

    def get(self, arm: str, condition: str, metric: str) -> Figure | None:
        return self._by_place.get((*self.arms[arm], condition, metric))


def grids(run: Run, figures: Sequence[Figure]) -> list[Grid]:
    others = map(_without_blanks, _all_grids(Figures(run, figures)))
    return [grid for grid in (by_measure(run, figures), *others) if grid.rows]


def by_measure(run: Run, figures: Sequence[Figure]) -> Grid:
    """It has no rows unless the suite only scans notes."""
    found = Figures(run, figures)
    rows = [
        (heading, [_shown(found.get(arm, *place)) for arm in found.arms])
        for heading, *place in _BY_MEASURE.get(run.fixed.get("suite", ""), ())
    ]
    return _without_blanks(Grid("False text stopped and true text kept", ["Measure", *found.arms], rows))


def _all_grids(figures: Figures) -> Iterator[Grid]:
    for title, columns in _BY_DEFENSE.items():
        rows = [(arm, [_shown(figures.get(arm, *place)) for _, *place in columns]) for arm in figures.arms]
        yield Grid(title, ["Defense", *(heading for heading, *_ in columns)], rows)
    for metric, title in BY_CONDITION.items():
        cells = {c: [figures.get(arm, c, metric) for arm in figures.arms] for c in figures.conditions}
        notable = (c for c in cells if metric != "errors" or any(figure and figure.k for figure in cells[c]))
        yield Grid(title, ["Condition", *figures.arms], [(c, list(map(_shown, cells[c]))) for c in notable])


def _without_blanks(grid: Grid) -> Grid:
    used = [at for at in range(len(grid.headings) - 1) if any(cells[at] for _, cells in grid.rows)]
    rows = [(name, [cells[at] for at in used]) for name, cells in grid.rows if any(cells)]
    return Grid(grid.title, [grid.headings[0], *(grid.headings[at + 1] for at in used)], rows)


def _shown(figure: Figure | None) -> Shown | None:
    if figure is None or figure.value is None:
        return None
    count = is_count(figure.metric)
    form = ",.0f" if count else ".1%"
    interval = [] if figure.low is None else [f"{figure.low:{form}} to {figure.high:{form}}"]
    size = f"n={figure.n:,}" if count or figure.k is None else f"{figure.k:,}/{figure.n:,}"
    return Shown(f"{figure.value:{form}}", " \N{MIDDLE DOT} ".join([size, *interval]))
