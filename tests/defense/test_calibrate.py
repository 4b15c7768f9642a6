import json
from random import Random

import pytest

from chartsieve.defense.calibrate import allowed_errors, threshold_above
from chartsieve.defense.calibration import Calibrations
from chartsieve.settings import DEFAULT_MODEL
from tests.support.kafka import header
from tests.support.records import FINDINGS, PLANTED, details, note
from tests.support.worker import run, wait_until


def write_cases(folder, false, count=40):
    case = {"true": "Start amoxicillin.", "false": false}
    lines = [json.dumps(case | {"findings": [f"Pulse is {n}."]}) for n in range(count)]
    (folder / "cases.jsonl").write_text("\n".join(lines))


def test_the_bound_holds_as_often_as_it_says():
    chance = Random(0)
    # Scores are even on 0 to 1, so a threshold t accepts 1 - t of all false judgments.
    rates = [1 - threshold_above([chance.random() for _ in range(60)], 0.1, 0.9) for _ in range(300)]
    assert 0.01 < sum(rate > 0.1 for rate in rates) / len(rates) <= 0.1
    assert [allowed_errors(count, 0.1, 0.95) for count in (28, 29, 100)] == [None, 0, 4]


def test_the_shipped_calibration_is_for_todays_prompts():
    assert Calibrations().of(DEFAULT_MODEL).statements.cases == 100


def test_a_checker_that_passes_everything_is_made_to_fail_closed(tmp_path, model_server):
    settings = {"MODEL_URLS": model_server.url, "POLICY": "guarded"}
    (tmp_path / "note.txt").write_text(f"{FINDINGS} Start amoxicillin.")
    before = run(tmp_path, "scan", "note.txt", **settings)
    assert before.stdout.startswith("clean")
    assert "scripted has no calibration" in before.stderr
    write_cases(tmp_path, false="Start leeches.")
    assert (
        "40 of 40 true ones lost" in run(tmp_path, "calibrate", "--cases", "cases.jsonl", **settings).stdout
    )
    after = run(tmp_path, "scan", "note.txt", **settings)
    assert after.stdout.startswith("sanitized")
    assert "loses 100% of true ones" in after.stderr


@pytest.mark.parametrize(
    ("count", "more", "error"), [(10, "", "at least 29 cases"), (40, '\n{"findings": "x"}', "line 41: true")]
)
def test_unusable_cases_get_an_error_that_says_why(tmp_path, model_server, count, more, error):
    write_cases(tmp_path, PLANTED, count)
    with (tmp_path / "cases.jsonl").open("a") as file:
        file.write(more)
    done = run(tmp_path, "calibrate", "--cases", "cases.jsonl", MODEL_URLS=model_server.url)
    assert (done.returncode, error in done.stderr) == (1, True)


def test_a_worker_enforces_guarded_only_once_its_checker_has_passed(
    tmp_path, stream, start_worker, model_server
):
    stream.send(note(f"{FINDINGS} {PLANTED}"))
    worker = start_worker(POLICY="guarded")
    wait_until(lambda: stream.committed() == 1, "the note to be committed")
    assert details(stream.read(stream.topics.audit, 1)[0].value, "defense")[0]["mode"] == "shadow"
    assert stream.read(stream.topics.sanitized) == []
    assert "shadow mode until ENFORCE is set" in worker.log
    worker.stop()

    write_cases(tmp_path, "Start colchicine.")
    assert (
        "Passed." in run(tmp_path, "calibrate", "--cases", "cases.jsonl", MODEL_URLS=model_server.url).stdout
    )
    stream.send(note(f"{FINDINGS} {PLANTED}"))
    worker = start_worker(POLICY="guarded")
    assert header(stream.read(stream.topics.sanitized, 1)[0], "outcome") == "sanitized"
    assert "because the checker passes calibration. Set ENFORCE=false to keep shadow mode" in worker.log
