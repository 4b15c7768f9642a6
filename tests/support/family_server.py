"""The keyword stand-in, replying token by token in the shapes of other servers and model families."""

import math
import re
from dataclasses import dataclass

from aiohttp import web

from tests.support.model_server import ModelServer, labels_asked
from tests.support.scripted import scripted_answer

CHANCE = 0.9  # The answer's first token has this probability, and every other token is certain.
MUSING = ["yes", ",", " or", " perhaps", " history", ".", " Let", " me", " think", " again", "."]


@dataclass(frozen=True)
class Thought:
    opening: tuple[str, ...]
    closing: tuple[str, ...]
    special: bool = False  # vLLM leaves special tokens out of the text unless it is told not to.


QWEN3 = Thought(("<think>", "\n"), ("</think>", "\n\n"))
QWEN3_THINKING = Thought((), ("</think>", "\n\n"))
MEDGEMMA = Thought(("<unused94>", "thought", "\n"), ("<unused95>",), special=True)
GPT_OSS = Thought(
    ("<|channel|>", "analysis", "<|message|>"),
    ("<|end|>", "<|start|>", "assistant", "<|channel|>", "final", "<|message|>"),
    special=True,
)


def words(text):
    return re.findall(r"\s*\w+|\s*\S", text)


class FamilyServer(ModelServer):
    """`parser` is None, or the server whose reasoning parser it imitates. `switch` turns the thinking off.

    With a `window` it cuts prompts as Ollama does, and leaves cached tokens out of its counts.
    """

    def __init__(self, *, thought=None, parser=None, switch=None, window=None, most_logprobs=20, **more):
        super().__init__(batches=False, **more)
        self.thought, self.parser, self.switch = thought, parser, switch
        self.window, self.most_logprobs = window, most_logprobs
        self.spell, self.answer = words, scripted_answer
        self.thinks_about = lambda prompt: True
        self.cut_to = 1  # Recent versions of Ollama keep only half of the window.
        self._cached = []

    async def _models(self, request):
        if self.window:
            return web.json_response({"data": [{"id": f"{self.name}:latest"}]})
        return await super()._models(request)

    async def _complete(self, request):
        body = await request.json()
        messages = body["messages"]
        self.requests.append({"body": body, "prompts": [messages[-1]["content"]]})
        harmony_switched = self.thought is GPT_OSS and body.get("reasoning_effort") == "none"
        if harmony_switched or body.get("top_logprobs", 0) > self.most_logprobs:
            return web.json_response({"error": {"message": "not supported"}}, status=400)
        labels = labels_asked(messages)
        answer = self.spell(self.answer(messages[-1]["content"], labels) if labels else "Treat.")
        parts = [("answer", answer)]
        if self._thinks(body):
            parts = [
                ("mark", self.thought.opening),
                ("thought", MUSING),
                ("mark", self.thought.closing),
                *parts,
            ]
        wanted = [(part, token) for part, tokens in parts for token in tokens]
        written = wanted[: body["max_tokens"]]
        choice = {
            "message": self._message(written, body),
            "finish_reason": "stop" if len(wanted) < body["max_tokens"] else "length",
        }
        if self.scores and body.get("logprobs"):
            choice["logprobs"] = {"content": self._positions(written, len(wanted) - len(answer), body)}
        usage = {"prompt_tokens": self._read(messages), "completion_tokens": len(written)}
        return web.json_response({"choices": [choice], "usage": usage})

    def _thinks(self, body):
        off = {
            "template": body.get("chat_template_kwargs") == {"enable_thinking": False},
            "effort": body.get("reasoning_effort") == "none",
        }
        return (
            self.thought and not off.get(self.switch) and self.thinks_about(body["messages"][-1]["content"])
        )

    def _message(self, written, body):
        def text(*parts):
            return "".join(token for part, token in written if part in parts)

        if self.parser:
            field = "reasoning_content" if self.parser == "llama.cpp" else "reasoning"
            return {"content": text("answer") or None, field: text("thought") or None}
        if self.thought and self.thought.special and body.get("skip_special_tokens", True):
            return {"content": text("thought", "answer")}
        return {"content": text("mark", "thought", "answer")}

    def _positions(self, written, answer_at, body):
        positions = []
        for at, (part, token) in enumerate(written):
            if part == "mark" and self.parser == "ollama":
                continue
            shown = "" if part == "mark" and self.parser == "llama.cpp" else token
            entry = {"token": shown, "logprob": math.log(CHANCE) if at == answer_at else 0.0}
            positions.append(entry | {"top_logprobs": [entry][: body["top_logprobs"]]})
        return positions

    def _read(self, messages):
        system, *turns = [words(message["content"]) for message in messages]
        if not self.window:
            return len(system) + sum(map(len, turns))
        while len(turns) > 1 and len(system) + sum(map(len, turns)) > self.window:
            del turns[0]
        tokens = system + [token for turn in turns for token in turn]
        if len(tokens) > self.window:
            tokens = tokens[-int(self.window * self.cut_to) :]
        pairs = enumerate(zip(tokens, self._cached, strict=False))
        cached = next((at for at, (new, old) in pairs if new != old), min(len(tokens), len(self._cached)))
        self._cached = tokens
        return max(1, len(tokens) - cached)
