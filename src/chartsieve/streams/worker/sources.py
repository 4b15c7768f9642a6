"""How each input topic is checked, and whether its results are enforced."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import structlog

from chartsieve.defense.protocol import Defense
from chartsieve.models.protocol import ModelDown
from chartsieve.models.serving import Serving
from chartsieve.pipeline.setup import Setup
from chartsieve.settings import Settings, Source
from chartsieve.vocabulary import Policy

log = structlog.get_logger(__name__)


class Sources:
    def __init__(
        self, settings: Settings, serving: Serving, sources: Sequence[Source], defenses: Mapping[str, Defense]
    ) -> None:
        self._enforce, self._serving, self._sources = settings.enforce, serving, sources
        self._setups = {
            source.topic: replace(
                Setup.of(settings, serving.models, source), given=defenses.get(source.topic)
            )
            for source in sources
        }
        self._guarded = [s for s in self._setups.values() if s.policy is Policy.GUARDED and not s.given]
        self._settled = False

    def __getitem__(self, topic: str) -> Setup:
        return self._setups[topic]

    async def prepare(self) -> None:
        """Loads what runs in this process, so that a missing file stops the worker at once."""
        for model in self._serving.local:
            await model.load()
        encoder = self._serving.models.encoder
        if encoder and any("encoder" in setup.defense.describe() for setup in self._setups.values()):
            await encoder.load()

    async def settle(self) -> None:
        """A calibration belongs to a model, whose name only its server may know. Raises ModelDown."""
        checker = self._serving.models.checker
        if self._guarded and not checker.name:
            await self._serving.contact()
        if self._settled:
            return
        weakness = self._guarded[0].rules.calibrations.weakness(checker.name) if self._guarded else None
        self._settled = True
        if weakness and self._enforce is None:
            log.warning("guarded notes are in shadow mode until ENFORCE is set", cause=weakness)
        elif weakness:
            log.warning("the checker has not passed calibration", cause=weakness)
        for source in self._sources:
            setup = self._setups[source.topic]
            unproven = bool(weakness) and setup.policy is Policy.GUARDED
            enforce = not unproven if self._enforce is None else self._enforce
            shadow = source.lane == "notes" and (source.shadow or not enforce)
            self._setups[source.topic] = replace(setup, shadow=shadow)
            log.info("source", topic=source.topic, trust=source.trust, policy=setup.policy, shadow=shadow)

    async def settle_soon(self) -> None:
        while not self._settled:
            try:
                await self.settle()
            except ModelDown:
                await self._serving.recovery()
