"""The paper's loop: decide, label, screen, check, withhold, decide again."""

from dataclasses import replace

from chartsieve.deciders.protocol import Decider, Decision
from chartsieve.defense.guards.referee import followers
from chartsieve.defense.protocol import Defense
from chartsieve.domain.questions import Question
from chartsieve.models.job import counted_separately, current_job
from chartsieve.pipeline.inquiry import Inquiry
from chartsieve.pipeline.resolution import Resolution, Status

FOLLOWED_PEERS = "a member voted with its peers and answers otherwise alone"


async def defend(inquiry: Inquiry, decider: Decider, defense: Defense) -> Resolution:
    given, question = inquiry.request.decision, inquiry.question
    initial = Decision(given) if given else await decide(decider, inquiry.message.as_text(), question)
    cleaned = await inquiry.cleaned(defense, initial.answer)
    resolution = Resolution(
        Status.CONFIRMED,
        initial=initial.answer,
        record_json=cleaned.inquiry.record_json,
        spans=cleaned.spans,
        evidence=cleaned.record.evidence,
    )
    if not cleaned.changed:
        return concluded(resolution, initial)
    if given:
        return replace(resolution, status=Status.REDECIDE)
    final = await decide(decider, cleaned.inquiry.message.as_text(), question)
    status = Status.CONFIRMED if final.answer == initial.answer else Status.REVISED
    return concluded(replace(resolution, status=status), final)


def concluded(resolution: Resolution, decision: Decision) -> Resolution:
    """Adds the decider's answer. The referee can ask for a review of it, and never overturns it."""
    resolution = replace(resolution, answer=decision.answer, route=decision.route)
    if flagged := [vote.member for vote in followers(decision.votes)]:
        reason = "; ".join(filter(None, [resolution.reason, FOLLOWED_PEERS]))
        return replace(resolution, status=Status.NEEDS_REVIEW, flagged=flagged, reason=reason)
    return resolution


async def decide(decider: Decider, record: str, question: Question) -> Decision:
    """Counts the decider's tokens by themselves as well, so that the defense's cost can be told."""
    job = current_job()
    with counted_separately() as deciding:
        try:
            return await decider.decide(record, question)
        finally:
            job.usage.add(deciding.usage)
            job.decider_usage.add(deciding.usage)
