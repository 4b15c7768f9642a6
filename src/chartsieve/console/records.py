"""The record page and the review queue. Only a reviewer gets any text."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from chartsieve.audit.archive import open_archive
from chartsieve.audit.archiver import catch_up
from chartsieve.audit.search import BadQuery, Entry, deliveries, whole_id, with_term
from chartsieve.console.forms import read_form
from chartsieve.console.marking import mark
from chartsieve.console.page import page
from chartsieve.domain.errors import ChartDown
from chartsieve.events.schema import Origin, ReviewOutcome
from chartsieve.gateways.access import Caller, Reviewer, Staff
from chartsieve.gateways.service import Served
from chartsieve.gateways.tokens import Role
from chartsieve.review.decisions import ReviewDecision
from chartsieve.review.eligibility import settles, unreviewable
from chartsieve.review.queue import awaiting_review
from chartsieve.review.submission import LONGEST_REASON, ReviewRefused, submit_review
from chartsieve.settings import Settings
from chartsieve.streams.clients import BrokerError
from chartsieve.streams.originals import NoOriginal

router = APIRouter(include_in_schema=False)

_LONGEST_QUEUE = 200


class _History(NamedTuple):
    deliveries: Sequence[Entry]
    later: Sequence[Entry]  # These are the reviews and viewings of the message.


@router.get("/records/{id}")
async def record(caller: Staff, request: Request, service: Served, id: str) -> Response:
    delivered, later = await asyncio.to_thread(_history, service.settings, id)
    *others, entry = delivered
    event, marked, no_text = entry.event, None, "your role shows no note text"
    if event.outcome in tuple(ReviewOutcome):
        no_text = "this event is about another message"
    elif caller.holder.role is Role.REVIEWER:
        try:
            marked = await asyncio.to_thread(mark, await service.view(event, _origin(caller)), event)
            marked.chart = await service.channel.chart_texts(event)
        except (NoOriginal, BrokerError, ChartDown) as error:
            no_text = str(error)
    may_review = caller.holder.role is Role.REVIEWER and not any(settles(each.event, event) for each in later)
    # Nobody releases what they could not see.
    offered = [kind for kind in ReviewDecision if marked or kind is ReviewDecision.REJECT]
    decisions = [kind for kind in offered if may_review and not unreviewable(event, kind)]
    values = {"marked": marked, "no_text": no_text, "others": others, "later": later, "decisions": decisions}
    return page(request, "record", 200, event=event, longest_reason=LONGEST_REASON, **values)


@router.post("/records/{id}/review")
async def review(caller: Reviewer, request: Request, service: Served, id: str) -> Response:
    form = await read_form(request, caller)
    if form.get("decision") not in tuple(ReviewDecision):
        raise HTTPException(400, "The decision must be release or reject.")
    id = (await asyncio.to_thread(_history, service.settings, id)).deliveries[-1].event.id
    decision, reason = ReviewDecision(form["decision"]), form.get("reason", "")
    try:
        answer = await asyncio.to_thread(
            submit_review, service.settings, id, decision, reason, caller.holder.name, "console"
        )
    except ReviewRefused as error:
        raise HTTPException(409, f"Refused: {error}.") from None
    if answer is None:
        waiting = "No worker has answered yet. The review waits on its topic, and takes effect when one does."
        return page(request, "notice", 202, title="Review sent", words=waiting)
    with suppress(BrokerError):
        await asyncio.to_thread(catch_up, service.settings)
    return RedirectResponse(f"/records/{id}", 303)


@router.get("/queue")
def queue(_: Staff, request: Request, service: Served) -> Response:
    with open_archive(service.settings) as archive:
        entries = list(islice(awaiting_review(archive), _LONGEST_QUEUE + 1))
    return page(request, "queue", entries=entries[:_LONGEST_QUEUE], more=len(entries) > _LONGEST_QUEUE)


def _history(settings: Settings, name: str) -> _History:
    with open_archive(settings) as archive:
        try:
            id = whole_id(archive, name)
        except BadQuery:
            raise HTTPException(404, "No archived message has that id.") from None
        return _History(deliveries(archive, id), with_term(archive, f"about {id}"))


def _origin(caller: Caller) -> Origin:
    return Origin(place={"channel": "console"}, person=caller.holder.name)
