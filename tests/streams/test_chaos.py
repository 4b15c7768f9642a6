"""The short form of `make chaos`."""

import pytest

from benchmarks.chaos import scenarios
from benchmarks.chaos.ledger import numbered_note, tally
from benchmarks.chaos.run import Run
from chartsieve.streams.intake import Incoming


@pytest.mark.parametrize(
    "scenario", [scenarios.repeated_kill, scenarios.model_outage, scenarios.poison_records]
)
def test_nothing_is_lost(scenario, broker, tmp_path):
    with Run(tmp_path, [broker], 600) as run:
        scenario(run)
        result = run.finish()

    assert (result.records, result.faults) == (600, {})


def test_the_ledger_counts_each_kind_of_fault():
    def message(number, id):
        headers = [("chartsieve-id", id), ("chartsieve-outcome", b"clean")]
        return Incoming("out", 0, 0, 0, b"patient", numbered_note(number), headers)

    outputs = [message(2, b"a"), message(1, b"b"), message(1, b"c"), message(3, b"d")]
    expected = {1: "clean", 2: "clean", 3: "sanitized", 4: "clean"}
    result = tally(expected, outputs, outputs[1:], [], asked={1, 2, 3})

    assert vars(result) == dict.fromkeys(vars(result), 1) | {"records": 4, "wrong_facts": 0}
