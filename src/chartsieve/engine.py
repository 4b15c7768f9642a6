"""The engine that every way in uses: the library, the commands, the API, the worker and the benchmarks."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property

from chartsieve.deciders.roster import Deciders
from chartsieve.defense.checking.calibration_store import Calibrations
from chartsieve.defense.policies import defense_for
from chartsieve.defense.protocol import Defense
from chartsieve.defense.rules import Rules
from chartsieve.domain.policy import Policy, Trust
from chartsieve.events.recording import decision_event, note_event
from chartsieve.events.schema import Origin
from chartsieve.events.setup import Setup
from chartsieve.fhir.fetch import AttachmentFetcher
from chartsieve.models.cache import CachedModel
from chartsieve.models.protocol import Models
from chartsieve.models.serving import Serving, open_models
from chartsieve.pipeline.decisions import resolve_request
from chartsieve.pipeline.notes import scan_message
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.resolution import Resolution
from chartsieve.pipeline.together import Chunk, scan_chunks
from chartsieve.settings import Settings, Source


@dataclass(frozen=True)
class Engine:
    """What all channels share. It belongs to the event loop on which it was opened."""

    settings: Settings
    serving: Serving
    fetcher: AttachmentFetcher | None = None

    @property
    def models(self) -> Models:
        return self.serving.models

    @cached_property
    def deciders(self) -> Deciders:
        return Deciders(self.models.decider, self.settings)

    def channel(self, trust: Trust = Trust.UNTRUSTED, policy: Policy | None = None) -> "Channel":
        """For input that comes from no topic."""
        return self.channel_for(Source(topic="none", trust=trust, policy=policy))

    def channel_for(self, source: Source) -> "Channel":
        policy, rules = source.policy or self.settings.policy, Rules.of(self.settings, source)
        return Channel(self, source, policy, defense_for(policy, self.models, source.trust, rules))


@dataclass(frozen=True)
class Channel:
    """One source's way into the engine. Trust and policy come from here, and never from a message."""

    engine: Engine
    source: Source
    policy: Policy
    defense: Defense
    deciders: Deciders | None = None  # These take the place of the engine's.
    # The audit event says that nothing was published. Only the worker's notes lane sets this.
    shadow: bool = False

    async def scan(
        self, value: bytes | None, *, plain_text: bool = False, media_type: str | None = None
    ) -> Scan:
        return await scan_message(
            value, self.defense, plain_text=plain_text, media_type=media_type, fetcher=self.engine.fetcher
        )

    async def scan_together(self, chunks: Sequence[Chunk]) -> list[Scan]:
        return await scan_chunks(chunks, self.defense, self.engine.fetcher)

    async def decide(self, value: bytes | None, *, expires: float | None = None) -> Resolution:
        """Waits out a model outage until `expires`, a Unix time. Without one, an outage raises ModelDown."""
        deciders = self.deciders or self.engine.deciders
        return await resolve_request(value, deciders, self.defense, expires=expires)

    def audit_event(self, result: Scan | Resolution, value: bytes | None, origin: Origin) -> bytes:
        """The signed event for the input `value`. It must be stored before the result is passed on."""
        setup = Setup(
            models=self.engine.models,
            defense=self.defense,
            trust=self.source.trust,
            # The key is looked up only here, so that work which is not audited needs no data folder.
            key=self.engine.settings.keyring.current,
            shadow=self.shadow,
        )
        if isinstance(result, Scan):
            return note_event(result, value, origin, setup)
        return decision_event(result, value, origin, setup)

    @property
    def needs_calibration(self) -> bool:
        return self.defense.name == Policy.GUARDED

    def weakness(self) -> str | None:
        """Why the checker has not passed calibration. None until the model has been reached."""
        return self._calibrations.weakness(self.engine.models.checker) if self._knows_checker else None

    def leniency(self) -> str | None:
        """A warning if the checker has passed calibration, but only at an unusually high risk."""
        return self._calibrations.leniency(self.engine.models.checker) if self._knows_checker else None

    @property
    def _knows_checker(self) -> bool:
        return self.needs_calibration and bool(self.engine.models.checker.scoring)

    @cached_property
    def _calibrations(self) -> Calibrations:
        return Calibrations.under(self.engine.settings.data_dir)


@asynccontextmanager
async def open_engine(settings: Settings, cached: type[CachedModel] = CachedModel) -> AsyncIterator[Engine]:
    """Nothing is loaded or contacted until it is needed."""
    async with AsyncExitStack() as stack:
        serving = await stack.enter_async_context(open_models(settings, cached))
        fetcher = None
        if settings.fhir_base:
            token = settings.fhir_token.get_secret_value() if settings.fhir_token else None
            fetcher = await stack.enter_async_context(AttachmentFetcher(settings.fhir_base, token))
        yield Engine(settings, serving, fetcher)
