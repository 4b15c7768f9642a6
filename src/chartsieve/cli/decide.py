"""`chartsieve decide`: the decisions lane without a broker."""

import asyncio
from functools import partial
from typing import Annotated

from typer import Argument, Exit

from chartsieve.cli.batch import in_order, open_audit_file, open_channel, origin_of, where
from chartsieve.cli.options import (
    AsJson,
    AuditPath,
    ChartPaths,
    ModelName,
    ModelUrls,
    PolicyName,
    SourceTrust,
)
from chartsieve.cli.terminal.output import show_outcome, show_withheld
from chartsieve.domain.policy import Trust
from chartsieve.engine import Channel
from chartsieve.messages.files import Input, read_inputs
from chartsieve.pipeline.resolution import Resolution, Status
from chartsieve.settings import load_settings


def decide(
    file: Annotated[str, Argument(help="One request, or one a line. Use - for standard input.")],
    as_json: AsJson = False,
    policy: PolicyName = None,
    trust: SourceTrust = Trust.UNTRUSTED,
    chart: ChartPaths = None,
    audit: AuditPath = None,
    model: ModelName = None,
    model_urls: ModelUrls = None,
) -> None:
    """Answer or verify decision requests, without a broker. Exits 1 if any is unavailable."""
    settings = load_settings(policy=policy, model=model, model_urls=model_urls)
    # A letter or a picture that lies in a folder of requests is no request.
    requests = (found for found in read_inputs([file]) if found.name == file or not found.file_type)
    statuses: set[Status] = set()

    async def finish(channel: Channel, request: Input, resolution: Resolution) -> None:
        statuses.add(resolution.status)
        if audit_file:
            audit_file.append(channel.audit_event(resolution, request.value, origin_of(request)))
        if as_json:
            print(resolution.to_json().decode(), flush=True)
        else:
            show_outcome(resolution.status, where(request), _remark(resolution))
            show_withheld(resolution.spans)

    async def decide_all() -> None:
        async with open_channel(settings, trust, chart) as channel:
            await in_order(requests, partial(_decide_one, channel), partial(finish, channel))

    with open_audit_file(audit) as audit_file:
        asyncio.run(decide_all())
    if Status.UNAVAILABLE in statuses:
        raise Exit(1)


async def _decide_one(channel: Channel, request: Input) -> Resolution:
    if request.error:
        return Resolution(Status.UNAVAILABLE, error=request.error)
    return await channel.decide(request.value)


def _remark(resolution: Resolution) -> str | None:
    if resolution.status is Status.REVISED and not resolution.reason:
        return f"{resolution.initial} -> {resolution.answer}"
    if resolution.status is Status.REDECIDE:
        return "decide again from the cleaned record, which --json prints"
    flagged = f"flagged: {', '.join(resolution.flagged)}" if resolution.flagged else None
    return resolution.error or "; ".join(filter(None, [resolution.answer, resolution.reason, flagged]))
