"""A server that stands where an assistant's model would, and remembers what reached it."""

import asyncio
import json

from aiohttp import web

from tests.support.model_server import ModelServer


def chunk(text):
    delta = {"index": 0, "delta": {"role": "assistant", "content": text}}
    event = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [delta]}
    return f"data: {json.dumps(event)}\n\n".encode()


class Upstream(ModelServer):
    """It answers with the last message's content. A stream sends each word only once `go_on` allows it."""

    def __init__(self):
        super().__init__("assistant", batches=False)
        self.go_on = asyncio.Semaphore(1000)
        self.refusal, self.abandoned, self.breaks_off = None, False, False

    @property
    def last(self):
        return self.requests[-1]

    async def _complete(self, request):
        raw = await request.read()
        body = json.loads(raw)
        self.requests.append(
            {"raw": raw, "body": body, "headers": dict(request.headers), "query": request.query_string}
        )
        if self.refusal:
            return web.json_response(self.refusal, status=429, headers={"Retry-After": "7"})
        content = str(body["messages"][-1]["content"])
        if body.get("stream"):
            return await self._stream(request, content.split())
        choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
        return web.json_response(
            {"id": "c", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
        )

    async def _stream(self, request, words):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        try:
            for word in words:
                await self.go_on.acquire()
                await response.write(chunk(word))
        except asyncio.CancelledError:
            self.abandoned = True
            raise
        if self.breaks_off:
            request.transport.abort()
        else:
            await response.write(b"data: [DONE]\n\n")
        return response
