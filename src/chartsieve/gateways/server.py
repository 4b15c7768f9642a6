"""Serves the application, and keeps the archive that it reads up to date."""

import asyncio
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

import uvicorn

from chartsieve.audit.archiver import keep_archiving
from chartsieve.audit.chain_watch import ChainWatch
from chartsieve.audit.heads import Tampered
from chartsieve.audit.writer import open_writer
from chartsieve.domain.errors import ChartsieveError
from chartsieve.engine import Engine
from chartsieve.gateways.app import create_app
from chartsieve.gateways.service import Service
from chartsieve.logs import describe, get_logger
from chartsieve.settings import Settings
from chartsieve.streams.audit_publisher import AuditPublisher

log = get_logger(__name__)


class _Server(uvicorn.Server):
    def capture_signals(self) -> nullcontext[None]:  # type: ignore[override]
        return nullcontext()  # The command handles signals, and cancels the server.


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ChartsieveError(f"cannot listen on {host}:{port}: {error.strerror}") from None


async def run_console(
    engine: Engine,
    listener: socket.socket,
    cert: Path | None = None,
    key: Path | None = None,
) -> None:
    """Ends when it is cancelled."""
    settings = engine.settings
    async with AuditPublisher(settings) as audit_publisher:
        app = create_app(Service(engine.channel(), audit_publisher, ChainWatch(settings)))
        # An access log would hold the patients that were searched for.
        config = uvicorn.Config(
            app, log_config=None, access_log=False, server_header=False, lifespan="off",
            timeout_graceful_shutdown=5, ssl_certfile=cert, ssl_keyfile=key,
        )  # fmt: skip
        try:
            config.load()
        except OSError:
            raise ChartsieveError("--cert and --cert-key must be a PEM certificate and its key") from None
        server = _Server(config)
        with _archiving(settings):
            serve = asyncio.create_task(server.serve([listener]))
            try:
                await asyncio.shield(serve)
            finally:
                server.should_exit = True
                await serve


@contextmanager
def _archiving(settings: Settings) -> Iterator[None]:
    def archive() -> None:
        while not stop.is_set():
            try:
                keep_archiving(settings, stop)
            except Exception as error:  # The console must stay up to show a broken chain.
                log.error("archiving stopped", **describe(error))
                stop.wait(30)

    # Opening the archive creates it, so that the console has one to show even with no broker.
    with suppress(Tampered), open_writer(settings):
        pass
    stop = threading.Event()
    thread = threading.Thread(target=archive, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(3)
