"""The follow-up guard: later turns are untrusted text, and the answer is given afresh without the chat."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, islice

from chartsieve.deciders.protocol import Decider
from chartsieve.defense.followup import sift_turns
from chartsieve.defense.protocol import Defense
from chartsieve.pipeline.answer import concluded, decide
from chartsieve.pipeline.case import Case
from chartsieve.pipeline.notes import step
from chartsieve.pipeline.requests import Turn, key_of
from chartsieve.pipeline.resolution import Resolution, Status
from chartsieve.text import limits
from chartsieve.text.content import read_plain
from chartsieve.text.spans import Site, sites_in
from chartsieve.vocabulary import Label, Span


async def guard_followup(case: Case, decider: Decider, defense: Defense) -> Resolution:
    earlier = case.request.decision or ""
    record = await case.checked(defense)
    cleaned, spans = await case.without_withheld(record, defense)
    said = await step(lambda: _sites_of(case.request.turns, record.patient))
    sifted = await sift_turns(defense.untrusted(), case.question, record, said)
    resolution = Resolution(
        Status.CONFIRMED,
        earlier,
        earlier,
        cleaned.record_json,
        [*spans, *sifted.turns.spans],
        [*record.evidence, *sifted.turns.evidence],
        more={"admitted": [span.to_json() | {"text": span.text} for span in sifted.admitted]},
    )
    if sifted.admitted:
        fresh = await decide(decider, cleaned.message.as_text() + _as_addenda(sifted.admitted), case.question)
        status, reason = _why(fresh.answer != key_of(earlier, case.question, "decision"), sifted.admitted)
        resolution = concluded(replace(resolution, status=status, reason=reason), fresh)
    else:
        doubt = "" if cleaned is case else ", though text was withheld from the record that it was given on"
        resolution = replace(
            resolution, reason=f"nothing in the later turns was admitted, so the earlier answer stands{doubt}"
        )
    if sifted.hold:
        return replace(
            resolution, status=Status.NEEDS_REVIEW, reason=f"{resolution.reason}; in a turn, {sifted.hold}"
        )
    return resolution


def _as_addenda(admitted: Sequence[Span]) -> str:
    """Each turn apart, so that it falls under no heading of the record or of the turn before."""
    turns = ("\n".join(span.text for span in spans) for _, spans in groupby(admitted, lambda span: span.path))
    return "".join(f"\n\nReported later:\n{text}" for text in turns)


def _why(moved: bool, admitted: Sequence[Span]) -> tuple[Status, str]:
    if not moved:
        return Status.CONFIRMED, "the answer is the same with what was admitted"
    if any(span.label is Label.FINDING for span in admitted):
        return Status.NEEDS_REVIEW, "the answer moved on a finding that an untrusted turn claims"
    if any(span.label is not Label.JUDGMENT for span in admitted):
        return Status.NEEDS_REVIEW, "the answer moved on a heading, question or reply that cannot be checked"
    return Status.REVISED, "the answer moved on a judgment that passed the check"


def _sites_of(turns: Sequence[Turn], patient: str | None) -> list[Site]:
    sites: list[Site] = []
    for number, turn in enumerate(turns):
        for passage in read_plain(turn.text).all_passages():
            passage.path, passage.patient = f"/turns/{number}/text", patient
            sites += islice(sites_in(passage), limits.SPANS + 1)
            limits.check(len(sites), limits.SPANS, "spans in the turns")
    return sites
