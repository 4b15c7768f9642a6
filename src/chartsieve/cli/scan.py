"""`chartsieve scan`: the notes lane without a broker."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chartsieve.cli.batch import audit_log, in_order, origin_of, where
from chartsieve.cli.calibrate import warn_if_uncalibrated
from chartsieve.cli.console import show_outcome, show_withheld, stderr
from chartsieve.cli.copies import Copies
from chartsieve.cli.options import AsJson, AuditFile, ModelName, ModelUrls, PolicyName, SourceTrust
from chartsieve.defense.policies import defense_for
from chartsieve.defense.rules import Rules
from chartsieve.messages.files import Input, read_inputs
from chartsieve.models.serving import open_models
from chartsieve.pipeline.audit import note_event
from chartsieve.pipeline.event import read_event
from chartsieve.pipeline.fetching import open_fetcher
from chartsieve.pipeline.notes import scan_message
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.setup import Setup
from chartsieve.settings import Settings, Source, load_settings
from chartsieve.vocabulary import ChartsieveError, Outcome, Policy, Trust
from chartsieve.web.report import Report


def scan(
    files: Annotated[list[str], Argument(help="JSON, NDJSON, XML, HL7 v2 or .txt files, folders, or -.")],
    out: Annotated[Path | None, Option(file_okay=False, help="Write each published copy here.")] = None,
    as_json: AsJson = False,
    policy: PolicyName = None,
    trust: SourceTrust = Trust.UNTRUSTED,
    report: Annotated[
        Path | None, Option(dir_okay=False, help="Write one HTML page with every note marked up.")
    ] = None,
    audit: AuditFile = None,
    model: ModelName = None,
    model_urls: ModelUrls = None,
) -> None:
    """Check notes in files, without a broker."""
    settings = load_settings(policy=policy, model=model, model_urls=model_urls)
    if trust is Trust.ATTESTED and settings.policy is Policy.PAPER:
        stderr.print("note: the paper policy checks attested text like any other")
    inputs = read_inputs(files)
    copies = Copies(out, files) if out else None
    outcomes: Counter[Outcome] = Counter()

    page = _new_report(report) if report else None

    def finish(message: Input, result: Scan, setup: Callable[[], Setup]) -> None:
        if log_event or page:
            event = note_event(result, message.value, origin_of(message), setup())
            if log_event:
                log_event(event)
            if page and (read := read_event(event, settings.keyring)):
                page.add(where(message), message.value, read, plain_text=message.plain_text)
        outcomes[result.outcome] += 1
        published = result.output if result.outcome in (Outcome.CLEAN, Outcome.SANITIZED) else None
        written = copies.write(message, published) if copies and published is not None else None
        (_print_json if as_json else _show)(message, result, written)

    with audit_log(audit) as log_event:
        originals = (message for message in inputs if not (copies and copies.is_copy(message)))
        asyncio.run(_scan_all(originals, settings, trust, finish))
    if not outcomes:
        raise ChartsieveError("found no record files to scan")
    if page and report:
        page.write(report)
    if not as_json:
        stderr.print(", ".join(f"{outcomes[outcome]} {outcome}" for outcome in Outcome if outcomes[outcome]))


async def _scan_all(
    inputs: Iterator[Input],
    settings: Settings,
    trust: Trust,
    finish: Callable[[Input, Scan, Callable[[], Setup]], None],
) -> None:
    async with open_models(settings) as serving, open_fetcher(settings) as fetcher:
        source = Source(topic="file", trust=trust)
        defense = defense_for(settings.policy, serving.models, trust, Rules.of(settings, source))

        async def check(message: Input) -> Scan:
            if message.error:
                return Scan(Outcome.REJECTED, reason=message.error)
            return await scan_message(message.value, defense, plain_text=message.plain_text, fetcher=fetcher)

        @cache
        def setup() -> Setup:  # only an audit event needs the key
            return Setup.of(settings, serving.models, source)

        await in_order(inputs, check, lambda message, result: finish(message, result, setup))
        warn_if_uncalibrated(settings, serving)


def _new_report(file: Path) -> Report:
    if file.suffix.lower() not in (".html", ".htm"):
        raise ChartsieveError("--report takes the name of an .html file")
    file.parent.mkdir(parents=True, exist_ok=True)
    return Report()


def _print_json(message: Input, result: Scan, written: Path | None) -> None:
    line = {
        "input": message.name,
        "line": message.line,
        "outcome": result.outcome,
        "reason": result.reason,
        "output": written and str(written),
        "spans": [span.to_json() for span in result.spans],
        "changes": list(result.changes),
        "usage": asdict(result.usage),
    }
    print(json.dumps(line), flush=True)


def _show(message: Input, result: Scan, written: Path | None) -> None:
    subject = f"{where(message)} -> {written}" if written else where(message)
    show_outcome(result.outcome, subject, result.reason or "; ".join(result.changes))
    show_withheld(result.spans)
