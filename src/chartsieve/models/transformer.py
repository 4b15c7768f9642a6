"""Runs a transformers model, keeping the attention state of each role's last prompt for the next."""

import copy
import sys
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicCache, DynamicLayer

from chartsieve.models.chat import chat_messages
from chartsieve.models.job import Usage
from chartsieve.models.protocol import InvalidReply, NoVerdict, Prompt, PromptTooLong
from chartsieve.vocabulary import ChartsieveError

_PREFIXES = 6
_LIKELIEST = 20  # as many as a server reports, so that both back ends score alike


class Transformer:
    def __init__(self, name: str) -> None:
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        if not sys.stderr.isatty():
            transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        source = str(Path(name).expanduser()) if name.startswith("~") else name
        device, dtype = _hardware()
        try:
            self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(source)
            self._model: Any = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ChartsieveError(f"cannot load the model {name}: {cause}") from None
        if not self._tokenizer.chat_template:
            raise ChartsieveError(f"{name} has no chat template: choose an instruction-tuned model")
        self._model.to(device).eval()
        self._context: int = getattr(
            self._model.config.get_text_config(), "max_position_embeddings", self._tokenizer.model_max_length
        )
        self._prefixes: dict[str, tuple[list[int], DynamicCache]] = {}

    @torch.inference_mode()
    def first_tokens(self, prompt: Prompt) -> tuple[list[tuple[str, float]], Usage]:
        tokens = self._encode(prompt, room=1)
        logits, _, reused = self._read(prompt.system, tokens)
        top = logits.float().softmax(-1).topk(_LIKELIEST)
        spelt = [self._tokenizer.decode([token]) for token in top.indices.tolist()]
        return list(zip(spelt, top.values.tolist(), strict=True)), Usage(1, len(tokens), reused, 1)

    @torch.inference_mode()
    def generate(self, prompt: Prompt, max_tokens: int, whole: bool) -> tuple[str, Usage]:
        tokens = self._encode(prompt, room=max_tokens)
        logits, cache, reused = self._read(prompt.system, tokens)
        cache = copy.deepcopy(cache)  # the kept prefix must stay as it is
        ends = self._model.generation_config.eos_token_id
        ends = {self._tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}
        reply: list[int] = []
        while (token := int(logits.argmax())) not in ends:
            reply.append(token)
            if len(reply) >= max_tokens:
                if whole:
                    raise InvalidReply("the model's reply was cut short")
                break
            logits, cache = self._forward([token], cache)
        if not (text := self._tokenizer.decode(reply, skip_special_tokens=True).strip()) and whole:
            raise InvalidReply("the model gave no reply")
        return text, Usage(1, len(tokens), reused, len(reply) + 1)

    def _encode(self, prompt: Prompt, room: int) -> list[int]:
        text = self._tokenizer.apply_chat_template(
            chat_messages(prompt), add_generation_prompt=True, enable_thinking=False, tokenize=False
        )
        tokens: list[int] = self._tokenizer.encode(text, add_special_tokens=False)
        if len(tokens) + room > self._context:
            raise PromptTooLong
        return tokens

    def _read(self, role: str, tokens: list[int]) -> tuple[torch.Tensor, DynamicCache, int]:
        earlier, cache = self._prefixes.pop(role, ([], None))
        shared = _shared_length(earlier, tokens[:-1])
        if cache is not None and shared:
            if surplus := len(earlier) - shared:
                cache.crop(-surplus)
        else:
            cache = None
        logits, cache = self._forward(tokens[shared:], cache)
        # Sliding windows and recurrent layers cannot be wound back to a prefix.
        if all(type(layer) is DynamicLayer for layer in getattr(cache, "layers", [None])):
            self._prefixes[role] = tokens, cache
            if len(self._prefixes) > _PREFIXES:
                del self._prefixes[next(iter(self._prefixes))]
        return logits, cache, shared

    def _forward(self, tokens: list[int], cache: DynamicCache | None) -> tuple[torch.Tensor, DynamicCache]:
        inputs = torch.tensor([tokens], device=self._model.device)
        try:
            output = self._model(inputs, past_key_values=cache, use_cache=True, logits_to_keep=1)
        except torch.OutOfMemoryError:
            raise NoVerdict("a prompt does not fit the GPU's memory") from None
        return output.logits[0, -1], output.past_key_values


def _shared_length(one: list[int], other: list[int]) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _hardware() -> tuple[str, torch.dtype]:
    if torch.cuda.is_available():
        return "cuda", torch.bfloat16 if torch.cuda.is_bf16_supported() else torch.float16
    if torch.backends.mps.is_available():
        return "mps", torch.float16
    # Without instructions for it, bfloat16 is emulated and far slower than float32.
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return "cpu", torch.bfloat16 if native else torch.float32
