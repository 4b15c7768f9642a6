"""The HTTP API, for engines that cannot speak Kafka."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from chartsieve.domain.records import Outcome
from chartsieve.domain.spans import Action, Flag, Label, Verdict
from chartsieve.events.schema import Origin
from chartsieve.gateways.access import Anyone, Client, read_body
from chartsieve.gateways.service import Served
from chartsieve.messages.framing import is_plain_text
from chartsieve.models.job import Usage
from chartsieve.pipeline.outcome import copy_in_json
from chartsieve.pipeline.requests import request_schema
from chartsieve.pipeline.resolution import Resolution, Status
from chartsieve.streams.clients import LARGEST_MESSAGE

router = APIRouter()


class Span(BaseModel):
    path: str
    start: int
    end: int
    label: Label
    verdict: Verdict | None
    action: Action
    flag: Flag | None = Field(None, exclude_if=lambda flag: flag is None)


class ScanResult(BaseModel):
    version: int = 1
    id: str = Field(description="The id of the audit event.")
    outcome: Outcome
    reason: str | None = Field(description="The cause of `held` or `rejected`.")
    record: str | None = Field(None, description="The copy, or a placeholder when held. Null if not UTF-8.")
    record_base64: str | None = Field(None, description="The copy, only when it is not UTF-8.")
    spans: list[Span]
    changes: list[str]
    usage: Usage


class DecisionResult(BaseModel):
    version: int
    id: str | int | None
    status: Status
    initial: str | None
    answer: str | None
    error: str | None
    record: str | dict[str, Any] | None
    spans: list[Span]
    flagged: list[str] = Field(description="The committee members who followed their peers.")
    reason: str | None
    route: str | None
    admitted: list[dict[str, Any]] | None = Field(None, description="For a followup request.")
    unchecked: list[str] | None = Field(None, description="For a committee request.")
    adopted: list[dict[str, Any]] | None = Field(None, description="For a committee request.")
    usage: Usage
    decider_usage: Usage


class Problem(BaseModel):
    error: str


def _body(schema: dict[str, Any], *media_types: str) -> dict[str, Any]:
    # The body is read as bytes, since parsing and dumping it would change the record.
    return {"requestBody": {"required": True, "content": {kind: {"schema": schema} for kind in media_types}}}


_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        401: "No valid token.",
        403: "The token is not a client's.",
        413: "The body is over 16 MiB.",
        503: "The model or Kafka is unavailable. Try again.",
    }.items()
}
_RECORD_TYPES = ("application/fhir+json", "application/fhir+xml", "x-application/hl7-v2+er7", "text/plain")


@router.post(
    "/v1/scan",
    operation_id="scan",
    responses=_REFUSALS | {422: {"model": ScanResult, "description": "The outcome is `rejected`."}},
    openapi_extra=_body({"type": "string", "format": "binary"}, *_RECORD_TYPES),
)
async def scan(caller: Client, request: Request, response: Response, service: Served) -> ScanResult:
    """Check one message from an untrusted source. Bare text needs the content type text/plain."""
    value = await read_body(request, LARGEST_MESSAGE)
    plain = request.headers.get("content-type", "").lower().startswith("text/plain") and is_plain_text(value)
    origin = Origin(place={"channel": "api"}, person=caller.holder.name)
    found, _ = await service.scan(value, plain, origin)
    response.status_code = 422 if found.outcome is Outcome.REJECTED else 200
    response.headers.update({"chartsieve-id": origin.id, "chartsieve-outcome": found.outcome})
    spans = [Span.model_validate(span.to_json()) for span in found.spans]
    return ScanResult(
        id=origin.id,
        outcome=found.outcome,
        reason=found.reason,
        spans=spans,
        changes=list(found.changes),
        usage=found.usage,
        **copy_in_json(found),
    )


@router.post(
    "/v1/decide",
    operation_id="decide",
    response_model=DecisionResult,
    responses=_REFUSALS | {422: {"model": DecisionResult, "description": "The request is malformed."}},
    openapi_extra=_body(request_schema(), "application/json"),
)
async def decide(caller: Client, request: Request, service: Served) -> Response:
    """Answer or verify one decision. The header chartsieve-id names its audit event."""
    origin = Origin(place={"channel": "api"}, person=caller.holder.name)
    resolution = await service.decide(await read_body(request, LARGEST_MESSAGE), origin)
    headers = {"chartsieve-id": origin.id, "chartsieve-outcome": resolution.status}
    return Response(resolution.to_json(), _http_status(resolution), headers, "application/json")


def _http_status(resolution: Resolution) -> int:
    if resolution.malformed:
        return 422
    return 503 if resolution.status is Status.UNAVAILABLE else 200


@router.get("/openapi.json", include_in_schema=False)
async def description(_: Anyone, request: Request) -> dict[str, Any]:
    return dict(request.app.openapi())
