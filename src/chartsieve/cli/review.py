"""`chartsieve review`: list, release and reject. Holding KEY is what authenticates these."""

import getpass
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from chartsieve.audit.archive import open_archive
from chartsieve.audit.archiver import catch_up
from chartsieve.audit.explain import what_happened
from chartsieve.audit.search import whole_id
from chartsieve.cli.options import AsJson, Brokers, DataDir, TopicPrefix
from chartsieve.cli.terminal.events import list_entries
from chartsieve.cli.terminal.output import show_outcome, stderr
from chartsieve.events.schema import ReviewOutcome
from chartsieve.gateways.tokens import checked_name
from chartsieve.review.decisions import ReviewDecision
from chartsieve.review.queue import awaiting_review
from chartsieve.review.submission import submit_review
from chartsieve.settings import Settings, load_settings
from chartsieve.streams.clients import BrokerError

commands = Typer(no_args_is_help=True, help="Release or reject held and flagged messages.")

Id = Annotated[str, Argument(help="The message's id or the start of it, as `review list` shows it.")]
Reason = Annotated[str, Option(help="It goes into the audit event, so do not quote the note.")]
Reviewer = Annotated[str | None, Option(help="Default: your account, which is recorded either way.")]


@commands.command("list")
def list_(
    as_json: AsJson = False,
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
    data_dir: DataDir = None,
) -> None:
    """List the messages that await review, the oldest first."""
    settings = load_settings(brokers=brokers, topic_prefix=topic_prefix, data_dir=data_dir)
    try:
        catch_up(settings)
    except BrokerError as error:
        stderr.print(f"note: the list may be out of date: {error}", style="yellow")
    with open_archive(settings) as archive:
        if not list_entries(awaiting_review(archive), as_json):
            stderr.print("nothing awaits review")


@commands.command()
def release(
    id: Id,
    reason: Reason,
    reviewer: Reviewer = None,
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
    data_dir: DataDir = None,
) -> None:
    """Have the worker publish a message's original text, on your authority."""
    settings = load_settings(brokers=brokers, topic_prefix=topic_prefix, data_dir=data_dir)
    _review(settings, id, ReviewDecision.RELEASE, reason, reviewer)


@commands.command()
def reject(
    id: Id,
    reason: Reason,
    reviewer: Reviewer = None,
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
    data_dir: DataDir = None,
) -> None:
    """Leave subscribers with a placeholder for a message, for good."""
    settings = load_settings(brokers=brokers, topic_prefix=topic_prefix, data_dir=data_dir)
    _review(settings, id, ReviewDecision.REJECT, reason, reviewer)


def _review(settings: Settings, id: str, decision: ReviewDecision, reason: str, reviewer: str | None) -> None:
    catch_up(settings)
    with open_archive(settings) as archive:
        id = whole_id(archive, id)
    account = getpass.getuser()
    name = checked_name(reviewer) if reviewer else account
    event = submit_review(settings, id, decision, reason, name, f"command line, as {account}")
    if event is None:
        stderr.print("No worker has answered. The review waits on its topic until one does.", style="yellow")
        raise Exit(1)
    catch_up(settings)
    show_outcome(event.outcome, id, what_happened(event))
    raise Exit(int(event.outcome == ReviewOutcome.REFUSED))
