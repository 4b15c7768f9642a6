"""Tokens for OAUTHBEARER: from an OAuth server by client credentials, or from the operator's own function."""

import asyncio
import pkgutil
import threading
from collections.abc import Callable
from functools import cache, partial

import httpx
from aiokafka.abc import AbstractTokenProvider as AsyncProvider
from cachetools import TLRUCache, cached
from kafka.net.sasl.oauth import AbstractTokenProvider as BlockingProvider

from chartsieve.domain.errors import ChartsieveError
from chartsieve.settings import Settings


class NoToken(ChartsieveError):
    pass


class BlockingTokens(BlockingProvider):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._get = _source(settings)
        self.token()  # The client would report a failure here only as a broker that cannot be reached.

    def token(self) -> str:
        return self._get()


class AsyncTokens(AsyncProvider):  # type: ignore[misc]
    def __init__(self, settings: Settings) -> None:
        self._get = _source(settings)

    async def token(self) -> str:
        try:
            return await asyncio.to_thread(self._get)
        except NoToken as error:  # The client retries a failed connection, and gives up on anything else.
            raise ConnectionError(str(error)) from None


def _source(settings: Settings) -> Callable[[], str]:
    if settings.sasl_token_provider:
        return partial(_provided, _function(settings.sasl_token_provider))
    secret = settings.sasl_password.get_secret_value() if settings.sasl_password else ""
    client = (settings.sasl_username or "", secret)
    return lambda: _granted(settings.sasl_token_url or "", client, settings.sasl_token_scope)[0]


@cache
def _function(name: str) -> Callable[[], object]:
    try:
        function: Callable[[], object] = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ChartsieveError(f"SASL_TOKEN_PROVIDER must name a function as module:name ({error})") from None
    return function


def _provided(function: Callable[[], object]) -> str:
    try:
        token = function()
    except Exception as error:  # It is the operator's code, and its words could hold a secret.
        raise NoToken(f"SASL_TOKEN_PROVIDER raised {type(error).__name__}") from None
    if not isinstance(token, str):
        raise NoToken("SASL_TOKEN_PROVIDER must return the token as a string")
    return token


# A token is used for half its life, so that no connection begins with one that is about to expire.
@cached(TLRUCache(8, lambda _, grant, now: now + grant[1] / 2), lock=threading.Lock())
def _granted(url: str, client: tuple[str, str], scope: str | None) -> tuple[str, float]:
    form = {"grant_type": "client_credentials"} | ({"scope": scope} if scope else {})
    try:
        reply = httpx.post(url, data=form, auth=client, timeout=10)
        if reply.status_code != 200:
            raise NoToken(
                f"SASL_TOKEN_URL answered HTTP {reply.status_code}: check SASL_USERNAME and SASL_PASSWORD"
            )
        grant = reply.json()
        return str(grant["access_token"]), float(grant.get("expires_in", 60))
    except (httpx.HTTPError, ValueError, LookupError, TypeError) as error:
        raise NoToken(f"SASL_TOKEN_URL gave no token ({type(error).__name__})") from None
