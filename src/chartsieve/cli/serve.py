"""`chartsieve serve` and `chartsieve tokens`: the console, the API and who may use them."""

import asyncio
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from chartsieve.cli.options import Brokers, DataDir, ModelName, ModelUrls, PolicyName, TopicPrefix
from chartsieve.cli.terminal.output import stderr, stdout
from chartsieve.cli.terminal.signals import until_stopped
from chartsieve.engine import open_engine
from chartsieve.gateways.tokens import Role, Tokens
from chartsieve.logs import configure_logs
from chartsieve.settings import load_settings

DEFAULT_PORT = 8700

token_commands = Typer(no_args_is_help=True, help="Manage the tokens of the console and the API.")


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = DEFAULT_PORT,
    cert: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Serve HTTPS with this.")] = None,
    cert_key: Annotated[Path | None, Option(exists=True, dir_okay=False, help="Its private key.")] = None,
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
    data_dir: DataDir = None,
    policy: PolicyName = None,
    model: ModelName = None,
    model_urls: ModelUrls = None,
) -> None:
    """Serve the auditor's console and the HTTP API until stopped."""
    from chartsieve.gateways.server import listen, run_console

    settings = load_settings(
        brokers=brokers,
        topic_prefix=topic_prefix,
        data_dir=data_dir,
        policy=policy,
        model=model,
        model_urls=model_urls,
    )
    if not Tokens(settings.data_dir).holders():
        stderr.print(
            "Nobody has a token yet: run `chartsieve tokens add NAME --role reviewer`", style="yellow"
        )
    listener = listen(host, port)
    address, port = listener.getsockname()[:2]
    if not cert and not address.startswith(("127.", "::1")):
        stderr.print("Tokens and notes will cross the network unencrypted: see --cert", style="yellow")
    stdout.print(f"Serving on {'https' if cert else 'http'}://{f'[{host}]' if ':' in host else host}:{port}")
    configure_logs(settings.log_level)

    async def run() -> None:
        async with open_engine(settings) as engine:
            await run_console(engine, listener, cert, cert_key)

    asyncio.run(until_stopped(run()))


@token_commands.command()
def add(
    name: Annotated[str, Argument(help="The person or system, as audit events will name them.")],
    role: Annotated[Role, Option(help="An auditor sees no note text, and a client only calls the API.")],
    data_dir: DataDir = None,
) -> None:
    """Make a token and print it. It cannot be shown again."""
    print(Tokens(load_settings(data_dir=data_dir).data_dir).add(name, role))


@token_commands.command("list")
def list_(data_dir: DataDir = None) -> None:
    """List who has a token."""
    for holder in Tokens(load_settings(data_dir=data_dir).data_dir).holders():
        stdout.print(f"{holder.role:<10}{holder.name}")


@token_commands.command()
def revoke(name: str, data_dir: DataDir = None) -> None:
    """End a token, and any sign-in made with it."""
    Tokens(load_settings(data_dir=data_dir).data_dir).revoke(name)
    stdout.print(f"revoked {name}")
