"""The pages that show no note text: the overview, the search and the state of the chain."""

from collections import Counter
from datetime import timedelta
from itertools import islice
from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from chartsieve.audit import search as finder
from chartsieve.audit.archive import open_archive
from chartsieve.audit.trend import trend
from chartsieve.console.page import page
from chartsieve.domain.spans import Verdict
from chartsieve.gateways.access import Staff, read_form
from chartsieve.gateways.service import Served

router = APIRouter(include_in_schema=False)

_PERIODS = {
    "1h": (timedelta(minutes=1), 60),
    "24h": (timedelta(minutes=30), 48),
    "7d": (timedelta(hours=3), 56),
    "30d": (timedelta(hours=12), 60),
}
_PAGE = 50


@router.get("/")
def overview(
    _: Staff, request: Request, service: Served, period: Literal["1h", "24h", "7d", "30d"] = "24h"
) -> Response:
    with open_archive(service.settings) as archive:
        found = trend(archive, *_PERIODS[period])
        latest = next(finder.search(archive, finder.Query()), None)
    totals = {source: sum(steps, Counter[str]()) for source, steps in found.sources.items()}
    return page(
        request, "overview", trend=found, totals=totals, latest=latest, period=period, periods=_PERIODS
    )


@router.get("/search")
def search(
    _: Staff,
    request: Request,
    service: Served,
    query: Annotated[finder.Query, Depends()],
    skip: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> Response:
    entries, problem = [], None
    with open_archive(service.settings) as archive:
        try:
            entries = list(islice(finder.search(archive, query, skip), _PAGE + 1))
        except finder.BadQuery as error:
            problem = str(error)
    older = urlencode({**request.query_params, "skip": skip + _PAGE}) if len(entries) > _PAGE else None
    choices = {"outcome": finder.OUTCOMES, "verdict": list(Verdict)}
    values = {"entries": entries[:_PAGE], "query": query, "older": older, "problem": problem}
    return page(request, "search", 400 if problem else 200, choices=choices, **values)


@router.get("/chain")
async def chain(_: Staff, request: Request, service: Served) -> Response:
    await service.chain.refresh()
    return page(request, "chain", found=service.chain.latest, running=service.chain.running)


@router.post("/chain")
async def verify_again(caller: Staff, request: Request, service: Served) -> Response:
    await read_form(request, caller)
    await service.chain.refresh(force=True)
    return RedirectResponse("/chain", 303)
