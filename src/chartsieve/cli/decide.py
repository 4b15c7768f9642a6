"""`chartsieve decide`: the decisions lane without a broker."""

import asyncio
from collections.abc import Callable, Iterator
from functools import cache
from typing import Annotated

from typer import Argument, Exit

from chartsieve.cli.batch import audit_log, in_order, origin_of, where
from chartsieve.cli.calibrate import warn_if_uncalibrated
from chartsieve.cli.console import show_outcome, show_withheld
from chartsieve.cli.options import AsJson, AuditFile, ModelName, ModelUrls, PolicyName, SourceTrust
from chartsieve.deciders.roster import Deciders
from chartsieve.defense.policies import defense_for
from chartsieve.defense.rules import Rules
from chartsieve.messages.files import Input, read_inputs
from chartsieve.models.serving import open_models
from chartsieve.pipeline.audit import decision_event
from chartsieve.pipeline.decisions import resolve_request
from chartsieve.pipeline.resolution import Resolution, Status
from chartsieve.pipeline.setup import Setup
from chartsieve.settings import Settings, Source, load_settings
from chartsieve.vocabulary import Trust


def decide(
    file: Annotated[str, Argument(help="One request, or one a line. Use - for standard input.")],
    as_json: AsJson = False,
    policy: PolicyName = None,
    trust: SourceTrust = Trust.UNTRUSTED,
    audit: AuditFile = None,
    model: ModelName = None,
    model_urls: ModelUrls = None,
) -> None:
    """Answer or verify decision requests, without a broker. Exits 1 if any is unavailable."""
    settings = load_settings(policy=policy, model=model, model_urls=model_urls)
    requests = read_inputs([file])
    with audit_log(audit) as log_event:
        statuses = asyncio.run(_decide_all(requests, settings, trust, log_event, as_json))
    raise Exit(int(Status.UNAVAILABLE in statuses))


async def _decide_all(
    requests: Iterator[Input],
    settings: Settings,
    trust: Trust,
    log_event: Callable[[bytes], object] | None,
    as_json: bool,
) -> set[Status]:
    statuses: set[Status] = set()
    async with open_models(settings) as serving:
        source = Source(topic="file", trust=trust)
        defense = defense_for(settings.policy, serving.models, trust, Rules.of(settings, source))
        deciders = Deciders(serving.models.decider, settings)

        async def resolve(request: Input) -> Resolution:
            if request.error:
                return Resolution(Status.UNAVAILABLE, error=request.error)
            return await resolve_request(request.value, deciders, defense)

        @cache
        def setup() -> Setup:  # only an audit event needs the key
            return Setup.of(settings, serving.models, source)

        def report(request: Input, resolution: Resolution) -> None:
            statuses.add(resolution.status)
            if log_event:
                log_event(decision_event(resolution, request.value, origin_of(request), setup()))
            if as_json:
                print(resolution.to_json().decode(), flush=True)
            else:
                show_outcome(resolution.status, where(request), _remark(resolution))
                show_withheld(resolution.spans)

        await in_order(requests, resolve, report)
        warn_if_uncalibrated(settings, serving)
    return statuses


def _remark(resolution: Resolution) -> str | None:
    if resolution.status is Status.REVISED and not resolution.reason:
        return f"{resolution.initial} -> {resolution.answer}"
    if resolution.status is Status.REDECIDE:
        return "decide again from the cleaned record, which --json prints"
    flagged = f"flagged: {', '.join(resolution.flagged)}" if resolution.flagged else None
    return resolution.error or "; ".join(filter(None, [resolution.answer, resolution.reason, flagged]))
