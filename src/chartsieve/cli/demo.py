"""`chartsieve demo`: a broker, a model and a worker, a few notes and one decision."""

import asyncio
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

from typer import Option

from chartsieve.audit.archiver import catch_up
from chartsieve.cli.console import stderr, stdout
from chartsieve.cli.demo_run import running_worker, through_kafka, without_kafka
from chartsieve.cli.demo_show import show_decision, show_note
from chartsieve.cli.options import ModelName, ModelUrls, PolicyName
from chartsieve.cli.serve import DEFAULT_PORT
from chartsieve.cli.signals import interrupt_on_stop, until_stopped
from chartsieve.devkit.broker import docker_answers, docker_broker, free_port, local_broker
from chartsieve.devkit.jars import HOW_TO_INSTALL, KAFKA_VERSION, missing_tools
from chartsieve.models.serving import Serving, open_models
from chartsieve.settings import Settings, load_settings
from chartsieve.streams.clients import on_loopback
from chartsieve.vocabulary import ChartsieveError
from chartsieve.web.tokens import Role, Tokens

_WARNING = (
    "A small model like the default one is for trying the system, not for clinical checking: "
    "it withholds some true advice and passes some false advice."
)


def demo(
    serve: Annotated[bool, Option("--serve", help="Then leave the console open on its records.")] = False,
    policy: PolicyName = None,
    model: ModelName = None,
    model_urls: ModelUrls = None,
) -> None:
    """Send synthetic notes through a broker, a model and a worker of its own, and show what comes out."""
    interrupt_on_stop()
    stdout.print(_WARNING, style="yellow")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="chartsieve-demo-")))
        settings = load_settings(
            policy=policy, model=model, model_urls=model_urls, data_dir=folder, enforce=True, sources=[],
            metrics_address="127.0.0.1:0", decision_deadline=3600, heads_file=folder / "heads.json",
        )  # fmt: skip
        address = _start_broker(stack, folder)
        if serve and not address:
            raise ChartsieveError("--serve needs a broker, since the console reads its records from Kafka")
        asyncio.run(_run(on_loopback(settings, address) if address else settings, bool(address), serve))
    stdout.print(f"\n{_WARNING}", style="yellow")
    stdout.print("Everything that the demo started has been stopped and removed. Next: chartsieve scan FILE")


def _start_broker(stack: ExitStack, folder: Path) -> str | None:
    if not (missing := missing_tools()):
        with _step(f"Starting Apache Kafka {KAFKA_VERSION} (Maven fetches it the first time)"):
            return stack.enter_context(local_broker(folder / "kafka", free_port())).address
    if docker_answers():
        with _step(f"Starting Apache Kafka {KAFKA_VERSION} in Docker"):
            return stack.enter_context(docker_broker(free_port()))
    stdout.print(
        f"To run Kafka, install {' and '.join(missing)} ({HOW_TO_INSTALL}), or start Docker. "
        "Running the same pipeline without a broker."
    )
    return None


async def _run(settings: Settings, with_broker: bool, serve: bool) -> None:
    async with open_models(settings) as serving, AsyncExitStack() as stack:
        for model in serving.local:
            with _step(f"Loading {model.name} (it is downloaded the first time)"):
                await model.load()
        for pool in serving.pools:
            with _step("Contacting the model servers"):
                await pool.fingerprint()
        with _step("Checking the notes and the decision"):
            if with_broker:
                worker = await stack.enter_async_context(running_worker(settings, serving))
                notes, decision = await through_kafka(settings, worker)
            else:
                notes, decision = await without_kafka(settings, serving)
        for note in notes:
            show_note(note)
        show_decision(decision)
        if serve:
            await until_stopped(_serve(settings, serving))


async def _serve(settings: Settings, serving: Serving) -> None:
    from chartsieve.web.server import listen, run_console

    await asyncio.to_thread(catch_up, settings)
    try:
        listener = listen("127.0.0.1", DEFAULT_PORT)
    except ChartsieveError:
        listener = listen("127.0.0.1", 0)
    stdout.print(
        f"\nThe console is on http://127.0.0.1:{listener.getsockname()[1]} until Ctrl-C.", style="bold"
    )
    for role in Role:
        stdout.print(f"  {role + ' token':<16}{Tokens(settings.data_dir).add(f'demo {role}', role)}")
    await run_console(settings, serving, listener)


@contextmanager
def _step(doing: str) -> Iterator[None]:
    """Shows signs of life in a log file as well as in a terminal."""
    began, done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not done.wait(15):
            stderr.print(f"  still working, {time.monotonic() - began:.0f} s", style="dim")

    stderr.print(f"{doing} ...")
    threading.Thread(target=tick, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    stderr.print(f"  done in {time.monotonic() - began:.0f} s", style="dim")
