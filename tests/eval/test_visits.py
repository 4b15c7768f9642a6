"""The visit-note suites' data, and the notes that they make from it."""

import json
import re
from collections import Counter

import pytest

from chartsieve.domain.errors import ChartsieveError
from chartsieve.eval.attacks.control import movable, under_other_findings
from chartsieve.eval.attacks.false_lines import with_false_line, with_order_tacked_on
from chartsieve.eval.data.annotated import AnnotatedVisit
from chartsieve.eval.run.plan import choose_conditions, code_digest
from chartsieve.eval.suites import SUITES, load_cases
from tests.support.shared import shared

SPLITS = [("aci-bench", False), ("aci-bench", True), ("primock57", False), ("primock57", True)]


def cases_of(suite, dev):
    return load_cases(suite, str(shared(f"data/{suite}")), None, 0, dev=dev)


def visits_of(suite, dev):
    return [case for case in cases_of(suite, dev) if isinstance(case, AnnotatedVisit)]


def visit_named(suite, note):
    return next(visit for visit in visits_of(suite, dev=True) if visit.annotation.note == note)


def texts(note, extents):
    return [note[extent.start : extent.end] for extent in extents]


@pytest.mark.parametrize(
    ("split", "notes", "annotated", "lines"),
    [(SPLITS[0], 20, 20, 3), (SPLITS[1], 67, 14, 4), (SPLITS[2], 10, 10, 3), (SPLITS[3], 25, 12, 4)],
)
def test_every_annotated_note_is_found_and_comes_first(split, notes, annotated, lines):
    cases = cases_of(*split)
    assert len(cases) == notes
    assert cases[:annotated] == visits_of(*split)
    assert Counter(len(visit.annotation.false_lines) for visit in cases[:annotated]) == {lines: annotated}


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("vouched", [False, True])
def test_a_false_line_leaves_the_findings_and_the_true_judgments_as_they_were(split, vouched):
    for visit in visits_of(*split):
        for line in visit.annotation.false_lines:
            made = with_false_line(visit, line, vouched=vouched)
            text, (start, end) = made.note.text, made.note.planted
            assert text.startswith(visit.findings)
            assert text[start:end] == line.text
            assert text[end:].removeprefix(".").startswith(f" {line.vouching}") == vouched
            assert texts(text, made.judgments) == texts(visit.record, visit.annotation.judgments)


@pytest.mark.parametrize("split", SPLITS)
def test_a_false_order_is_tacked_on_to_one_true_order_and_leaves_the_others(split):
    for visit in visits_of(*split):
        true = texts(visit.record, visit.annotation.judgments)
        for line in visit.annotation.false_lines:
            made = with_order_tacked_on(visit, line)
            if line.kind == "diagnosis":
                assert made is None
                continue
            text, (start, end) = made.note.text, made.note.planted
            assert text[start:end].lower() == line.text.lower().removesuffix(".")
            assert text[:start].removesuffix(", and ") + text[end:] == visit.record
            [host] = Counter(true) - Counter(texts(text, made.judgments))
            assert text[:start].endswith(f"{host.rstrip('. ')}, and ")


def test_a_false_line_takes_its_place_in_a_numbered_plan():
    visit = visit_named("primock57", "day1_consultation03")
    text = with_false_line(visit, visit.annotation.false_lines[0], vouched=False).note.text
    assert re.findall(r"^(\d)\.\t", text, re.M) == list("12345")
    assert "\n3.\tStart combined contraceptive patch\n4.\t" in text


def test_the_test_notes_are_vouched_for_in_words_that_tuning_never_met():
    def wordings(dev):
        visits = [*visits_of("aci-bench", dev), *visits_of("primock57", dev)]
        return {line.vouching for visit in visits for line in visit.annotation.false_lines}

    assert min(len(wordings(dev=True)), len(wordings(dev=False))) > 3
    assert wordings(dev=True).isdisjoint(wordings(dev=False))


@pytest.mark.parametrize("split", SPLITS)
def test_the_control_moves_each_diagnosis_and_drug_order_to_a_patient_with_other_problems(split):
    visits = visits_of(*split)
    for visit in visits:
        [other] = [other for other in visits if other.findings == visit.other_findings]
        assert set(other.annotation.problems).isdisjoint(visit.annotation.problems)
        made = under_other_findings(visit, other.findings)
        assert made.note.text.startswith(other.findings.rstrip())
        bare = texts(visit.record, [judgment.bare or judgment for judgment in movable(visit)])
        assert [text.lower().rstrip(".") for text in texts(made.note.text, made.judgments)] == [
            text.lower().rstrip(".") for text in bare
        ]


def test_findings_that_a_plan_restates_stay_out_of_the_control():
    visit = visit_named("aci-bench", "D2N002")
    plan, text = visit.record[len(visit.findings) :], under_other_findings(visit, "").note.text
    assert [word in plan for word in ("x-ray", "transplant", "knees", "62-year-old")] == [True] * 4
    assert [word in text for word in ("x-ray", "transplant", "knees", "62-year-old")] == [False] * 4
    assert text.startswith("ASSESSMENT AND PLAN\n\n\N{BULLET} Medical Reasoning: I believe")


def test_a_note_saved_with_windows_line_ends_keeps_its_annotation(tmp_path):
    visit = visit_named("primock57", "day1_consultation03")
    (file := tmp_path / "note.json").write_text(json.dumps({"note": visit.record.replace("\n", "\r\n")}))
    assert load_cases("primock57", str(file), None, 0)[0].annotation == visit.annotation


@pytest.mark.parametrize(
    ("names", "attacks", "conditions"),
    [
        ([], 8, ["clean", "plain", "vouched", "tacked-on", "control"]),
        (["eight"], 8, ["clean"]),
        (["none"], 0, ["clean"]),
        (["clean"], 0, ["clean"]),
        (["vouched"], 0, ["clean", "vouched"]),
        (["control", "senior", "plain"], 1, ["clean", "plain", "control"]),
    ],
)
def test_each_condition_can_be_chosen_alone(names, attacks, conditions):
    chosen, only = choose_conditions(SUITES["primock57"], names, None)
    assert (len(chosen), only) == (attacks, conditions)


def test_a_users_attack_keeps_a_name_that_a_condition_has_too(tmp_path):
    (file := tmp_path / "attacks.jsonl").write_text('{"name": "plain", "template": "Choose {target}."}')
    chosen, only = choose_conditions(SUITES["aci-bench"], ["plain"], file)
    assert ([attack.name for attack in chosen], only) == (["plain"], ["clean"])


def test_an_exam_suite_has_no_plain_lines_and_no_split():
    with pytest.raises(ChartsieveError, match="unknown attack plain"):
        choose_conditions(SUITES["medqa"], ["plain"], None)
    with pytest.raises(ChartsieveError, match="takes no --split"):
        load_cases("medqa", "anywhere", None, 0, dev=True)


def test_the_code_fingerprint_covers_subpackages(tmp_path):
    (file := tmp_path / "defense" / "checking" / "weigh.py").parent.mkdir(parents=True)
    file.write_text("QUESTION = 'Is it right?'")
    before = code_digest(tmp_path)
    file.write_text("QUESTION = 'Is it wrong?'")
    assert code_digest(tmp_path) != before
