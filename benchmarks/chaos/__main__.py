"""python -m benchmarks.chaos [--records N] [SCENARIO...]"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.chaos import scenarios
from benchmarks.chaos.cluster import three_brokers
from benchmarks.chaos.ledger import Tally
from benchmarks.chaos.run import Run
from chartsieve.devkit.broker import free_port, local_broker
from chartsieve.logs import configure_logs


def play(scenario, folder, brokers, records, *arguments):
    began = time.monotonic()
    with Run(folder, brokers, records) as run:
        scenario(run, *arguments)
        result = run.finish()
    counts = "".join(f"{count:>13}" for count in vars(result).values())
    print(f"{scenario.__name__:<22}{counts}{time.monotonic() - began:>13.0f}", flush=True)
    return result


def main():
    every = [*scenarios.ON_ANY_BROKER, scenarios.broker_restart, scenarios.leader_killed]
    parser = argparse.ArgumentParser(epilog=f"scenarios: {' '.join(scenario.__name__ for scenario in every)}")
    parser.add_argument("--records", type=int, default=4000)
    parser.add_argument("names", nargs="*", metavar="SCENARIO")
    options = parser.parse_args()
    chosen = [scenario for scenario in every if scenario.__name__ in options.names or not options.names]
    if len(chosen) < len(set(options.names)):
        parser.error("no such scenario")
    configure_logs("CRITICAL")
    sys.excepthook = sys.__excepthook__
    print(f"{'scenario':<22}" + "".join(f"{name:>13}" for name in [*vars(Tally()), "seconds"]))
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with local_broker(folder / "kafka", free_port()) as node:
            for scenario in chosen:
                if scenario is not scenarios.leader_killed:
                    arguments = [node] if scenario is scenarios.broker_restart else []
                    results.append(play(scenario, folder, [node.address], options.records, *arguments))
        if scenarios.leader_killed in chosen:
            with three_brokers(folder) as nodes:
                brokers = [node.address for node in nodes.values()]
                results.append(play(scenarios.leader_killed, folder, brokers, options.records, nodes))
    return int(any(result.faults for result in results))


sys.exit(main())
