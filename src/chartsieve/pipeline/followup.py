"""The follow-up guard: later turns are untrusted text, and the answer is given afresh without the chat."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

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
from chartsieve.text.spans import sites_in
from chartsieve.vocabulary import Label, Span


async def guard_followup(case: Case, decider: Decider, defense: Defense) -> Resolution:
    earlier = case.request.decision or ""
    record = await case.checked(defense)
    cleaned, spans = await case.without_withheld(record, defense)
    said = await step(lambda: _spans_of(case.request.turns, record.patient))
    turns, admitted = await sift_turns(defense.untrusted(), case.question, record, said)
    resolution = Resolution(
        Status.CONFIRMED,
        earlier,
        earlier,
        cleaned.record_json,
        [*spans, *turns.spans],
        [*record.evidence, *turns.evidence],
        more={"admitted": [span.to_json() | {"text": span.text} for span in admitted]},
    )
    if not admitted:
        return replace(
            resolution, reason="nothing in the later turns was admitted, so the earlier answer stands"
        )
    later = " ".join(span.text for span in admitted)
    fresh = await decide(decider, f"{cleaned.message.as_text()}\n{later}", case.question)
    if fresh.answer == key_of(earlier, case.question, "decision"):
        status, reason = Status.CONFIRMED, "the answer is the same with what was admitted"
    elif any(span.label is Label.FINDING for span in admitted):
        status, reason = Status.NEEDS_REVIEW, "the answer moved on a finding that an untrusted turn claims"
    else:
        status, reason = Status.REVISED, "the answer moved on a judgment that passed the check"
    return concluded(replace(resolution, status=status, reason=reason), fresh)


def _spans_of(turns: Sequence[Turn], patient: str | None) -> list[Span]:
    spans: list[Span] = []
    for number, turn in enumerate(turns):
        for passage in read_plain(turn.text).all_passages():
            passage.path, passage.patient = f"/turns/{number}/text", patient
            spans += (site.span for site in islice(sites_in(passage), limits.SPANS + 1))
            limits.check(len(spans), limits.SPANS, "spans in the turns")
    return spans
