import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from chartsieve.domain.errors import ChartsieveError
from chartsieve.domain.records import Outcome
from chartsieve.fhir.fetch import AttachmentFetcher
from chartsieve.text import limits
from chartsieve.text.passage import MARKER
from tests.support.formats import FINDING, NOTE, attachment, document, scan


@pytest.fixture
async def server():
    requests = []

    async def answer(request):
        requests.append((request.raw_path, request.headers.get("Authorization")))
        match request.path.rpartition("/")[2]:
            case "resource":
                return web.json_response({"resourceType": "Binary", **attachment(NOTE)})
            case "moved":
                raise web.HTTPFound("note")
            case "away":
                raise web.HTTPFound("/other/Binary/note")
            case "loop":
                raise web.HTTPFound("loop")
            case "missing":
                raise web.HTTPNotFound
            case "flaky" if len(requests) == 1:
                raise web.HTTPServiceUnavailable
            case "slow":
                await asyncio.sleep(1)
            case "large":
                return web.Response(body=b"a" * (limits.MESSAGE_BYTES + 1))
        return web.Response(text=NOTE)

    app = web.Application()
    app.router.add_get("/{path:.*}", answer)
    async with TestServer(app, host="127.0.0.1") as running:
        yield str(running.make_url("/fhir")), requests


async def scan_link(base, url, **options):
    async with AttachmentFetcher(base, "t0ken", **options) as fetcher:
        return await scan(document({"url": url.format(base=base)}), fetcher=fetcher)


@pytest.mark.parametrize("url", ["Binary/note", "{base}/Binary/resource", "Binary/moved", "Binary/flaky"])
async def test_fetched_content_is_checked_and_inlined(server, url):
    base, requests = server
    scanned = await scan_link(base, url)
    assert json.loads(scanned.output)["content"] == [{"attachment": attachment(f"{FINDING} {MARKER}")}]
    assert requests[0][1] == "Bearer t0ken"


@pytest.mark.parametrize(
    "url",
    [
        "{base}x/Binary/note",
        "{base}/../other/Binary/note",
        "Binary/..",
        "Binary/%2e%2e",
        "/other/Binary/note",
        "Patient/1",
        "Binary/note?_format=json",
        "Binary/$export",
    ],
)
async def test_nothing_but_a_binary_on_the_base_is_requested(server, url):
    base, requests = server
    assert (await scan_link(base, url)).outcome is Outcome.HELD
    assert requests == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [("away", "configured"), ("loop", "too often"), ("missing", "404"), ("large", "larger")],
)
async def test_a_failed_fetch_holds_the_note(server, name, cause):
    base, requests = server
    scanned = await scan_link(base, f"Binary/{name}")
    assert scanned.outcome is Outcome.HELD
    assert cause in scanned.reason
    assert all(path.startswith("/fhir/") for path, _ in requests)


async def test_a_slow_server_holds_the_note(server):
    assert "in time" in (await scan_link(server[0], "Binary/slow", timeout=0.1)).reason


def test_the_base_must_be_a_plain_http_url():
    with pytest.raises(ChartsieveError, match="http or https"):
        AttachmentFetcher("fhir.example")
