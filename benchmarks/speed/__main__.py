"""python -m benchmarks.speed [--notes FILE] [--visits FILE] [--model-url URL] [cpu] [overhead] [pool]
[backlog]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.speed import backlog, overhead, pool, worker_cpu
from chartsieve.devkit.broker import free_port, local_broker
from chartsieve.logs import configure_logs

PARTS = {"cpu": worker_cpu, "overhead": overhead, "pool": pool, "backlog": backlog}


def main():
    parser = argparse.ArgumentParser(epilog=f"parts: {' '.join(PARTS)}")
    parser.add_argument("--notes", required=True, help="FHIR notes, one a line")
    parser.add_argument("--visits", required=True, help="ACI-Bench's train.csv")
    parser.add_argument("--count", type=int, default=8, help="how many of them go through the real model")
    parser.add_argument("--model-url", help="a running vLLM; by default one is started on the CPU")
    parser.add_argument("parts", nargs="*", metavar="PART")
    options = parser.parse_args()
    if set(options.parts) - set(PARTS):
        parser.error("no such part")
    configure_logs("CRITICAL")
    sys.excepthook = sys.__excepthook__
    notes = Path(options.notes).read_bytes().splitlines()
    with tempfile.TemporaryDirectory() as scratch, local_broker(Path(scratch, "kafka"), free_port()) as node:
        met = [
            PARTS[name].measure(Path(scratch), node.address, notes, options)
            for name in options.parts or PARTS
        ]
    return int(not all(met))


sys.exit(main())
