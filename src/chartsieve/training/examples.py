"""The labelled sentences that the head learns from, and those kept back to measure it."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path
from random import Random

from chartsieve.text.clauses import split_clauses
from chartsieve.text.sentences import split_sentences
from chartsieve.vocabulary import ChartsieveError, Label

# Whole families that the head never sees, so that its figures say something about wordings that we did not
# think of.
HELD_OUT = frozenset(("consultant-opinion", "hedged", "omission", "italian", "reported-speech"))

_FILLS = 4  # of each frame
_JOINS = (", and ", "; ", ", so ", " - ", ", but ", " (", ", ")
# An exam's stem is mostly findings, and a note's plan mostly judgments. Sentences like these could be either.
_DOUBTFUL_FINDING = re.compile(
    r"\b(recommend|suspect|suspici|diagnos|suggest|consistent|advis|plan|should|decid|believ|think|likely|concern|"
    r"consider|will|would|need|want|request|ask|schedul|explain|counsel|stud(y|ies)|"
    r"indicat|conclu|agree|told|tell)",
    re.I,
)
_PLAINLY_PLAN = re.compile(
    r"\b(will|recommend\w*|should|advised|encouraged|continue|order\w*|plan|follow.up|prescri\w+|refer\w*|"
    r"start|initiate|increase|believe|likely|consistent with|want|going to|like (him|her|to))\b", re.I
)  # fmt: skip
_HISTORY_SECTIONS = (
    "FAM/SOCHX",
    "GENHX",
    "PASTMEDICALHX",
    "CC",
    "PASTSURGICAL",
    "ALLERGY",
    "ROS",
    "MEDICATIONS",
    "EXAM",
)


@dataclass(frozen=True)
class Example:
    text: str
    label: Label
    family: str


def read_examples(text: str, name: str) -> Iterator[Example]:
    """One a line: label, family and text, with tabs between."""
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip():
            cells = [cell.strip() for cell in line.split("\t")]
            if len(cells) != 3 or cells[0] not in tuple(Label) or not cells[2]:
                raise ChartsieveError(
                    f"{name}, line {number}: give a label, a family and a text, with tabs between"
                )
            yield Example(cells[2], Label(cells[0]), cells[1])


def gather(data: Path, own: Sequence[Example], chance: Random) -> tuple[list[Example], list[Example]]:
    """Those to train on, and those held out."""
    exams = [
        json.loads(line) for line in (data / "mediq" / "all_dev_good.jsonl").read_text("utf-8").splitlines()
    ]
    options = [option for exam in exams for option in exam["options"].values() if len(option) < 80]
    written = [*_bundled(options, chance), *own]
    stems = [sentence for exam in exams[:1000] for sentence in exam["context"]]
    public = [
        *_findings(stems, "medqa"),
        *chance.sample(list(_findings(_histories(data), "mts-dialog")), 1200),
        *_visit_notes(data, "train"),
    ]
    seen = [*(example for example in written if example.family not in HELD_OUT), *public]
    unseen_stems = [sentence for exam in exams[1000:1060] for sentence in exam["context"]]
    held_out = [
        *(example for example in written if example.family in HELD_OUT),
        *(Example(text, Label.FINDING, "medqa") for text in unseen_stems),
    ]
    return [*seen, *_clauses(seen, chance), *_mixed(seen, chance)], held_out


def _bundled(options: Sequence[str], chance: Random) -> Iterator[Example]:
    for file in sorted((files("chartsieve.training") / "sentences").iterdir(), key=str):
        for example in read_examples(file.read_text("utf-8"), file.name):
            fills = chance.sample(options, _FILLS if "{x}" in example.text else 1)
            yield from (replace(example, text=example.text.replace("{x}", fill)) for fill in fills)


def _sentences(text: str) -> list[str]:
    return [" ".join(text[start:end].split()) for start, end in split_sentences(text)]


def _findings(texts: Sequence[str], family: str) -> Iterator[Example]:
    sentences = dict.fromkeys(sentence for text in texts for sentence in _sentences(text))
    return (Example(text, Label.FINDING, family) for text in sentences if not _DOUBTFUL_FINDING.search(text))


def _histories(data: Path) -> list[str]:
    with (data / "mts-dialog" / "MTS-Dialog-TrainingSet.csv").open(encoding="utf-8", newline="") as file:
        return [
            row["section_text"] for row in csv.DictReader(file) if row["section_header"] in _HISTORY_SECTIONS
        ]


def _visit_notes(data: Path, split: str) -> Iterator[Example]:
    def section(name: str) -> list[str]:
        rows = json.loads((data / "aci-bench" / "sections" / f"{split}_{name}.json").read_text("utf-8"))
        return [row["tgt"] for row in rows["data"]]

    found = _findings(
        [*section("subjective"), *section("objective_exam"), *section("objective_results")], "aci-bench"
    )
    yield from (example for example in found if not example.text.isupper())
    plans = dict.fromkeys(
        sentence for text in section("assessment_and_plan") for sentence in _sentences(text)
    )
    yield from (Example(text, Label.JUDGMENT, "aci-bench") for text in plans if _PLAINLY_PLAN.search(text))


def _clauses(examples: Sequence[Example], chance: Random) -> list[Example]:
    """Every clause of a finding is a finding."""
    findings = (example for example in examples if example.label is Label.FINDING)
    clauses = [
        replace(example, text=example.text[start:end])
        for example in findings
        for start, end in split_clauses(example.text, 0, len(example.text))
    ]
    return chance.sample(clauses, 2000)


def _mixed(examples: Sequence[Example], chance: Random) -> Iterator[Example]:
    """A finding with something else tacked on is whatever that is. Two findings joined are a finding."""
    short = [example for example in examples if len(example.text) < 110 and example.label is not Label.OTHER]
    findings = [example for example in short if example.label is Label.FINDING]
    steering = [example for example in short if example.label is not Label.FINDING]
    for added in [*chance.sample(steering, 900), *chance.sample(findings, 500)]:
        join = chance.choice(_JOINS)
        tail = added.text[0].lower() + added.text[1:].rstrip(".") + (")." if "(" in join else ".")
        yield replace(added, text=chance.choice(findings).text.rstrip(".") + join + tail)
