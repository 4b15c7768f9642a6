"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from chartsieve.domain.policy import Policy, Trust

Brokers = Annotated[str | None, Option(help="Kafka's host:port, comma separated.")]
TopicPrefix = Annotated[str | None, Option(help="What the topics' names begin with.")]
ModelName = Annotated[str | None, Option(help="A hub name, a folder, or the name that the servers use.")]
ModelUrls = Annotated[
    str | None, Option(help="Model servers, comma separated. Without any, it runs in this process.")
]
DataDir = Annotated[Path | None, Option(file_okay=False, help="The data folder.")]
PolicyName = Annotated[Policy | None, Option(help="What to do with judgments. The default is guarded.")]
SourceTrust = Annotated[Trust, Option(help="Whether the source vouches for its text.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON line for each message.")]
AsOneJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
AuditPath = Annotated[
    Path | None, Option(dir_okay=False, help="Append an AuditEvent for each message to this file.")
]
ChartPaths = Annotated[
    list[str] | None,
    Option(metavar="PATH", help="Files or folders to read as the attested chart, for this run."),
]
