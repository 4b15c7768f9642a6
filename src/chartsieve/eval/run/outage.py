"""Ends a run whose model or endpoint has gone away. The worker would wait for it for ever."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from chartsieve.models.protocol import ModelDown
from chartsieve.models.serving import Serving
from chartsieve.settings import Endpoint

_SECONDS_BETWEEN = 5
_MISSES = 12


async def require_up(serving: Serving, endpoints: Mapping[str, Endpoint]) -> None:
    if not serving.healthy:
        raise ModelDown("the model is down")
    for name, endpoint in endpoints.items():
        url = urlsplit(endpoint.url)
        try:
            connecting = asyncio.open_connection(
                url.hostname, url.port or (443 if url.scheme == "https" else 80)
            )
            _, writer = await asyncio.wait_for(connecting, _SECONDS_BETWEEN)
            writer.close()
        except (OSError, ValueError):
            raise ModelDown(f"the endpoint {name} takes no connection") from None


async def watch(serving: Serving, endpoints: Mapping[str, Endpoint], done: asyncio.Event) -> None:
    misses = 0
    while not done.is_set():
        try:
            await require_up(serving, endpoints)
            misses = 0
        except ModelDown as error:
            if (misses := misses + 1) == _MISSES:
                raise ModelDown(f"{error}. When it is back, run the same command to go on") from None
        with suppress(TimeoutError):
            await asyncio.wait_for(done.wait(), _SECONDS_BETWEEN)
