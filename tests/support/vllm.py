"""A real vLLM server on the CPU."""

import os
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

from chartsieve.devkit.broker import free_port
from tests.support.worker import wait_until


@contextmanager
def real_vllm(model, folder, cache_gigabytes=1, options=()):
    port, log = free_port(), folder / "vllm.log"
    command = [Path(__file__).parents[2] / "scripts/serve-vllm-cpu", model, str(port), *options]
    variables = os.environ | {"VLLM_CPU_KVCACHE_SPACE": str(cache_gigabytes)}
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=variables, stdout=output, stderr=output, start_new_session=True
        )

    def started():
        assert server.poll() is None, log.read_text()[-3000:]
        return "Application startup complete" in log.read_text()

    try:
        wait_until(started, "vLLM", 500)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
