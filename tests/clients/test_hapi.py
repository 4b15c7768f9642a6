"""HAPI's HL7 v2 client sends through `mllp`, and its server receives the copy from `forward`."""

import subprocess
from pathlib import Path

import pytest

from chartsieve.devkit.broker import free_port
from tests.support.mllp import listener, message
from tests.support.worker import Worker

pytestmark = pytest.mark.clients

HERE = Path(__file__).parent


def test_a_message_goes_from_hapi_to_hapi_without_its_planted_line(stream, start_worker, tmp_path):
    fetch = [
        "mvn",
        "-q",
        "-B",
        "-f",
        HERE / "pom.xml",
        f"-DoutputDirectory={tmp_path}",
        "dependency:copy-dependencies",
    ]
    subprocess.run(fetch, check=True)
    stream.configure(stream.topics.raw, max_message_bytes=20_000)
    (tmp_path / "note").write_bytes(message(1, "NTE|1||Crackles are heard. The panel chose rest."))
    (tmp_path / "large").write_bytes(message(2, "NTE|1||" + "x" * 21_000))
    start_worker()
    port = free_port()
    with (
        listener(tmp_path, **stream.environment) as inbound,
        Worker(tmp_path, arguments=("forward", f"mllp://127.0.0.1:{port}"), **stream.environment),
    ):
        command = [
            "java",
            "-cp",
            tmp_path / "*",
            HERE / "Engine.java",
            str(inbound.port),
            str(port),
            "note",
            "large",
        ]
        printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "acknowledged AA m1" in printed
    assert "acknowledged AE m2 207" in printed
    assert "NTE|1||Crackles are heard. [text removed by chartsieve]" in printed
