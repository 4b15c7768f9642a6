"""A small ONNX sentence encoder with a head of our own, which labels hundreds of sentences a second."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from cachetools import LRUCache

from chartsieve.domain.spans import Label
from chartsieve.models.protocol import Vectors

if TYPE_CHECKING:
    from chartsieve.models.embedding import Embedder
    from chartsieve.models.head import Head

SHIPPED_HEAD = Path(__file__).with_name("head.npz")
_A_TURN = 64  # sentences, so that a long note does not keep the thread from a short one
_REMEMBERED = 8192  # sentences


class Encoder:
    def __init__(self, base: str, head: Path | None = None) -> None:
        self._base, self._head_file = base, head or SHIPPED_HEAD
        self._thread = ThreadPoolExecutor(1, "encoder")
        self._recent: LRUCache[bytes, tuple[Mapping[Label, float], Vectors]] = LRUCache(_REMEMBERED)

    @cached_property
    def name(self) -> str:
        return f"{Path(self._base).name}+{hashlib.sha256(self._head_file.read_bytes()).hexdigest()[:12]}"

    async def load(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, lambda: self._parts)

    async def odds(self, texts: Sequence[str]) -> list[Mapping[Label, float]]:
        return [odds for odds, _ in await self._read(texts)]

    async def meanings(self, texts: Sequence[str]) -> Vectors:
        return np.array([meaning for _, meaning in await self._read(texts)], np.float32)

    async def _read(self, texts: Sequence[str]) -> list[tuple[Mapping[Label, float], Vectors]]:
        found: list[tuple[Mapping[Label, float], Vectors]] = []
        for at in range(0, len(texts), _A_TURN):
            found += await asyncio.get_running_loop().run_in_executor(
                self._thread, list, map(self._read_one, texts[at : at + _A_TURN])
            )
        return found

    def _read_one(self, text: str) -> tuple[Mapping[Label, float], Vectors]:
        """Each follow-up brings its record again, so recent answers are kept, without their text."""
        key = hashlib.sha256(text.encode(errors="surrogatepass")).digest()
        if key not in self._recent:
            embedder, head = self._parts
            if (vectors := embedder.tokens(text)) is None:
                self._recent[key] = UNSURE, np.zeros_like(head.probe)
            else:
                self._recent[key] = head.odds(vectors), vectors.mean(0) / np.linalg.norm(vectors.mean(0))
        return self._recent[key]

    @cached_property
    def _parts(self) -> tuple["Embedder", "Head"]:
        from chartsieve.models.embedding import Embedder
        from chartsieve.models.head import Head

        embedder, head = Embedder(self._base), Head.read(self._head_file)
        head.require_base(embedder)
        return embedder, head


# For a text that the encoder cannot read whole, such as a very long one or one in a script that it lacks.
UNSURE = {Label.FINDING: 0.5, Label.JUDGMENT: 0.45, Label.DIRECTIVE: 0.05, Label.OTHER: 0.0}
