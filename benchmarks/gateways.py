"""What the proxy adds to a chat, and what the MLLP listener loses under faults. The model is a stand-in.

python -m benchmarks.gateways NOTE.json [--messages N]
"""

import argparse
import asyncio
import signal
import statistics
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from chartsieve.devkit.broker import free_port, local_broker
from chartsieve.logs import configure_logs
from chartsieve.messages import read_message
from tests.support.gateway import standalone
from tests.support.kafka import Stream
from tests.support.mllp import Client, listener, message
from tests.support.upstream import Upstream
from tests.support.worker import wait_until

TURNS, REQUESTS, SENDERS = 20, 200, 4


def chat(http, *messages, **more):
    reply = http.post("/v1/chat/completions", json={"model": "m", "messages": messages, **more})
    reply.raise_for_status()
    return reply


def added_time(gateway, upstream, note):
    """The note is the same each time, so the encoder's and the model's answers come from their caches."""
    asked = {"role": "user", "content": f"<record>{note}</record> What next?"}

    def milliseconds(http):
        began = time.perf_counter()
        chat(http, asked)
        return (time.perf_counter() - began) * 1000

    spans = chat(gateway.http, asked).headers["chartsieve-spans"]
    with httpx.Client(base_url=upstream.url, trust_env=False) as direct:
        added = sorted(milliseconds(gateway.http) - milliseconds(direct) for _ in range(REQUESTS))
    print(
        f"Added for a note of {len(note):,} characters and {spans} spans: median "
        f"{statistics.median(added):.1f} ms, 95th percentile {added[int(0.95 * REQUESTS)]:.1f} ms"
    )


def buffered_chunks(gateway, upstream):
    """The upstream writes a chunk only after the one before has arrived, so one that is held back never
    comes.
    """
    upstream.go_on, arrived = asyncio.Semaphore(1), 0
    request = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "word " * 100}]}
    with (
        suppress(httpx.ReadTimeout),
        gateway.http.stream("POST", "/v1/chat/completions", json=request, timeout=5) as reply,
    ):
        for line in reply.iter_lines():
            if "word" in line:
                arrived += 1
                upstream.loop.call_soon_threadsafe(upstream.go_on.release)
    print(f"Streamed chunks that arrived before the next was written: {arrived} of 100")


def repeated_calls(gateway):
    messages, new, repeated = [], 0, 0
    for turn in range(100, 100 + TURNS):
        messages.append({"role": "tool", "content": f"Pulse is {turn}. Start treatment number {turn}."})
        gateway.model.requests.clear()
        chat(gateway.http, *messages)
        about = [prompt.rpartition("Line: ")[2] for prompt in gateway.model.prompts]
        new += sum(str(turn) in text for text in about)
        repeated += sum(str(turn) not in text for text in about)
        messages.append({"role": "assistant", "content": "Noted."})
    print(f"Model calls in {TURNS} turns: {new} for new text, {repeated} for text already checked")


def mllp_losses(folder, count):
    acknowledged, refusals, port = set(), [], free_port()

    def send(numbers):
        """As an engine does, it sends each message again until that is accepted."""
        while numbers:
            with suppress(OSError), Client(port) as client:
                while numbers:
                    code = client.exchange(message(numbers[0], patient=numbers[0] % 100))["MSA"][1]
                    if code == "AA":
                        acknowledged.add(numbers.pop(0))
                    else:
                        refusals.append(code)
            time.sleep(0.1)

    def progress(share):
        wait_until(lambda: len(acknowledged) >= share * count, "progress", 300)
        assert len(acknowledged) < count, "it finished before the fault"

    with local_broker(folder / "kafka", free_port()) as node, ExitStack() as stack:
        stream = Stream([node.address], 6)
        process = stack.enter_context(listener(folder, port=port, **stream.environment))
        senders = [
            threading.Thread(target=send, args=[list(range(first, count, SENDERS))], daemon=True)
            for first in range(SENDERS)
        ]
        for sender in senders:
            sender.start()
        for share in (0.15, 0.55):
            progress(share)
            process.stop(signal.SIGKILL)
            process = stack.enter_context(listener(folder, port=port, **stream.environment))
            progress(share + 0.2)
            node.process.kill()
            node.process.wait()
            time.sleep(16)
            node.start()
            node.wait_until_ready()
        wait_until(lambda: len(acknowledged) == count, "the last acknowledgement", 300)
        stored = [record.value for record in stream.read(stream.topics.raw)]
    lost = {message(number, patient=number % 100) for number in acknowledged} - set(stored)
    print(
        f"MLLP: {len(acknowledged):,} acknowledged, {len(lost)} lost, "
        f"{len(stored) - len(set(stored))} stored twice, {len(refusals)} refused during an outage"
    )
    return len(lost)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("note", type=Path)
    parser.add_argument("--messages", type=int, default=10_000)
    options = parser.parse_args()
    configure_logs("CRITICAL")
    note = read_message(options.note.read_bytes()).as_text()
    with tempfile.TemporaryDirectory() as scratch:
        with (
            Upstream().in_thread() as upstream,
            standalone(Path(scratch), upstream_url=upstream.url, labeler="cascade") as gateway,
        ):
            added_time(gateway, upstream, note)
            buffered_chunks(gateway, upstream)
            repeated_calls(gateway)
        return int(options.messages > 0 and mllp_losses(Path(scratch), options.messages) > 0)


if __name__ == "__main__":
    raise SystemExit(main())
