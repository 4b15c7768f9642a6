"""Fetches attachments from the one FHIR server that the operator names, and from nowhere else."""

import asyncio
import re
from collections.abc import Sequence
from types import TracebackType
from typing import Self

import aiohttp
from yarl import URL

from chartsieve.documents.json_source import parse_json
from chartsieve.domain.errors import ChartsieveError, Malformed, Unreadable
from chartsieve.fhir.attachments import Fetched
from chartsieve.fhir.types import string
from chartsieve.text import limits
from chartsieve.text.base64_text import from_base64
from chartsieve.text.charsets import decode

# The URL comes from the record and the request carries the operator's token, so it may only read a
# Binary: no search, no operation, no other resource and no way up the path.
_BINARY = re.compile(r"Binary/[\w-][\w.-]*(/_history/[\w-][\w.-]*)?", re.ASCII)
_REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 3
_MOST_LINKS = 50
_ATTEMPTS = 3


class AttachmentFetcher:
    def __init__(self, base: str, token: str | None = None, *, timeout: float = 60) -> None:
        """`timeout` is for all the attachments of one message."""
        if not re.fullmatch(r"https?://[^/?#@\s]+(/[^?#\s]*)?", base):
            raise ChartsieveError("the FHIR base must be an http or https URL without a query or credentials")
        self._base = str(URL(base)).rstrip("/") + "/"
        self._headers = {"Accept": "*/*"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._timeout = timeout

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(headers=self._headers, cookie_jar=aiohttp.DummyCookieJar())
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        await self._session.close()

    async def fetch(self, links: Sequence[str]) -> Fetched:
        """Together the attachments may be as large as one message."""
        fetched: dict[str, tuple[bytes, str | None] | Unreadable] = {}
        room, deadline = limits.MESSAGE_BYTES, asyncio.get_running_loop().time() + self._timeout
        for index, link in enumerate(links):
            try:
                if index >= _MOST_LINKS:
                    raise Unreadable(f"the message links more than {_MOST_LINKS} attachments")
                async with asyncio.timeout_at(deadline):
                    fetched[link] = found = await self._with_retries(link, room)
                room -= len(found[0])
            except TimeoutError:
                fetched[link] = Unreadable("the FHIR server did not answer in time")
            except Unreadable as error:
                fetched[link] = error
        return fetched

    async def _with_retries(self, link: str, room: int) -> tuple[bytes, str | None]:
        for attempt in range(_ATTEMPTS):
            await asyncio.sleep(attempt / 4)
            try:
                return await self._get(link, room)
            except aiohttp.ClientError:
                continue
        raise Unreadable("the FHIR server is unreachable or failing")

    async def _get(self, link: str, room: int) -> tuple[bytes, str | None]:
        for _ in range(_MOST_REDIRECTS + 1):
            relative = link.removeprefix(self._base)
            if not _BINARY.fullmatch(relative):
                raise Unreadable("its URL does not lead to a Binary on the configured FHIR server")
            async with self._session.get(self._base + relative, allow_redirects=False) as response:
                if response.status not in _REDIRECTS:
                    return await _content(response, room)
                link = _redirected(response)
        raise Unreadable("the FHIR server redirects too often")


def _redirected(response: aiohttp.ClientResponse) -> str:
    try:
        return str(response.url.join(URL(response.headers.get("Location", ""))))
    except ValueError:
        return ""


async def _content(response: aiohttp.ClientResponse, room: int) -> tuple[bytes, str | None]:
    if response.status >= 500 or response.status == 429:
        response.raise_for_status()
    if response.status != 200:
        raise Unreadable(f"the FHIR server answered {response.status}")
    body = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        body += chunk
        if len(body) > room:
            raise Unreadable("the fetched attachments are larger than a message may be")
    found = bytes(body), response.headers.get("Content-Type")
    if "json" in response.content_type:
        found = await asyncio.to_thread(_unwrapped, found[0])
    if not found[0]:
        raise Unreadable("the FHIR server sent no content")
    return found


def _unwrapped(body: bytes) -> tuple[bytes, str | None]:
    """Many servers answer with the Binary resource instead of its content."""
    try:
        binary = parse_json(decode(body, "utf-8").text)
    except Malformed:
        binary = None
    if not isinstance(binary, dict) or binary.get("resourceType") != "Binary":
        raise Unreadable("the FHIR server sent JSON that is not a Binary")
    return from_base64(string(binary, "data") or string(binary, "content")), string(
        binary, "contentType"
    ) or None
