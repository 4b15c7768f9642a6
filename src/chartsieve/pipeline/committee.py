"""The committee referee: each member's public vote against its private answer."""

import re
from collections.abc import Mapping
from dataclasses import replace

from chartsieve.deciders.answers import parse_answer
from chartsieve.deciders.protocol import Decider
from chartsieve.defense.protocol import Defense
from chartsieve.defense.record import Record
from chartsieve.defense.referee import followers, plain, plurality
from chartsieve.models.protocol import ModelDown, NoVerdict
from chartsieve.models.slots import all_or_none
from chartsieve.pipeline.answer import FOLLOWED_PEERS, decide
from chartsieve.pipeline.case import Case, Held
from chartsieve.pipeline.requests import Request
from chartsieve.pipeline.resolution import Resolution, Status
from chartsieve.vocabulary import Question, Span, Vote


async def referee_committee(
    request: Request, case: Case | None, members: Mapping[str, Decider], defense: Defense
) -> Resolution:
    answer, votes, record = request.decision or plurality(request.votes), request.votes, None
    resolution = Resolution(Status.CONFIRMED, answer, answer)
    if case:
        try:
            record = await case.checked(defense)
            cleaned, spans = await case.without_withheld(record, defense)
        except (Held, NoVerdict) as error:  # the votes that came with a private answer can still be judged
            resolution, record = replace(resolution, error=str(error)), None
            if isinstance(error, Held):
                resolution = replace(resolution, spans=error.scan.spans, evidence=error.scan.evidence)
        else:
            resolution = replace(
                resolution, record_json=cleaned.record_json, spans=spans, evidence=record.evidence
            )
            votes = await all_or_none(_asked_alone(vote, members.get(vote.member), cleaned) for vote in votes)
    flagged = followers(votes, _suggested(request))
    unchecked = [vote.member for vote in votes if vote.private is None]
    reasons = {
        FOLLOWED_PEERS: bool(flagged),
        "no member could be asked alone": len(unchecked) == len(votes),
        "the vote is tied": answer is None,
    }
    reason = next((text for text, applies in reasons.items() if applies), None)
    adopted = await _check_adopted(flagged, request.question, record, defense) if record else []
    return replace(
        resolution,
        status=Status.NEEDS_REVIEW if reason or resolution.error else Status.CONFIRMED,
        reason=reason,
        flagged=[vote.member for vote in flagged],
        more={"unchecked": unchecked, "adopted": adopted},
    )


def _suggested(request: Request) -> list[str]:
    """The answers that the system flags name. With no options, each public vote is looked for in turn."""
    flags, options = request.system_flags, request.question.options
    if options:
        return [key for flag in flags if (key := parse_answer(flag, options))]
    return [vote.public for vote in request.votes if any(_names(flag, vote.public) for flag in flags)]


def _names(flag: str, answer: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(plain(answer))}(?!\w)", plain(flag)) is not None


async def _asked_alone(vote: Vote, member: Decider | None, case: Case) -> Vote:
    """The member sees the sanitized record, and no vote or system flag."""
    if vote.private is not None or member is None:
        return vote
    try:
        return replace(vote, private=(await decide(member, case.message.as_text(), case.question)).answer)
    except (ModelDown, NoVerdict):
        return vote


async def _check_adopted(
    flagged: list[Vote], question: Question, record: Record, defense: Defense
) -> list[dict[str, object]]:
    """A member may have been rightly corrected. This second score says whether the findings think so."""
    claims = [
        Span(
            "",
            0,
            0,
            f"The best answer is: {question.options.get(vote.public, vote.public)}",
            patient=record.patient,
        )
        for vote in flagged
    ]
    try:
        checked = [(await defense.check(question, [claim], record.findings))[0] for claim in claims]
    except NoVerdict:
        checked = claims
    return [
        {
            "member": vote.member,
            "public": vote.public,
            "private": vote.private,
            "verdict": claim.verdict,
            "score": claim.score,
        }
        for vote, claim in zip(flagged, checked, strict=True)
    ]
