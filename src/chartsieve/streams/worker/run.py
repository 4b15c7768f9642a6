"""The worker: the lanes and their monitor, until it is cancelled or something breaks."""

import asyncio
from collections.abc import Mapping
from contextlib import AsyncExitStack
from itertools import product

from chartsieve.deciders.roster import Deciders
from chartsieve.defense.protocol import Defense
from chartsieve.models.serving import Serving
from chartsieve.models.slots import all_or_none
from chartsieve.pipeline.fetching import open_fetcher
from chartsieve.pipeline.resolution import Status
from chartsieve.pipeline.review import Reviewing
from chartsieve.settings import Settings
from chartsieve.streams.publisher import open_publisher
from chartsieve.streams.topics import Topics, require_topics, size_limits
from chartsieve.streams.worker.agent import Agent
from chartsieve.streams.worker.decisions import DecisionsLane
from chartsieve.streams.worker.lanes import Window
from chartsieve.streams.worker.metrics import Metrics
from chartsieve.streams.worker.monitor import Monitor
from chartsieve.streams.worker.notes import NotesLane
from chartsieve.streams.worker.reviews import ReviewsLane
from chartsieve.streams.worker.sources import Sources
from chartsieve.vocabulary import Outcome

# Finished records wait behind a slow one, so a window as small as the pool would leave most of it idle.
_RECORDS_A_SLOT = 5
_WINDOW_BYTES = 16 * 2**20


async def run_worker(
    settings: Settings,
    serving: Serving,
    defenses: Mapping[str, Defense] | None = None,
    deciders: Mapping[str, Deciders] | None = None,
) -> None:
    """A source topic that is in `defenses` or `deciders` gets those in place of what the settings name."""
    topics = Topics(settings)
    usual = Deciders(serving.models.decider, settings)
    deciders = {source.topic: usual for source in topics.request_sources} | dict(deciders or {})
    await asyncio.to_thread(require_topics, settings, [*topics.inputs, *topics.outputs])
    limits = await asyncio.to_thread(size_limits, settings, topics.outputs)
    sources = Sources(settings, serving, [*topics.sources, *topics.request_sources], defenses or {})
    await sources.prepare()
    metrics = _metrics(topics)
    records = (
        _RECORDS_A_SLOT * settings.model_concurrency * max([1, *(len(p.replicas) for p in serving.pools)])
    )
    async with AsyncExitStack() as stack:
        publisher = await stack.enter_async_context(open_publisher(settings, limits))
        fetcher = await stack.enter_async_context(open_fetcher(settings))
        notes = NotesLane(topics, limits, sources, serving, fetcher, metrics)
        decisions = DecisionsLane(topics, limits, sources, deciders, settings.decision_deadline, metrics)
        reviews = ReviewsLane(settings, topics, limits, metrics)
        windows = {
            topics.notes_group: Window(notes.handle, publisher, records, _WINDOW_BYTES),
            topics.decisions_group: Window(decisions.handle, publisher, records, _WINDOW_BYTES),
            topics.reviews_group: Window(reviews.handle, publisher, records, _WINDOW_BYTES, serial=True),
        }
        agents = [Agent(group, topics.by_group[group], window, settings) for group, window in windows.items()]
        monitor = Monitor(settings, agents, serving, metrics)
        await all_or_none([monitor.run(), sources.settle_soon(), *(agent.run() for agent in agents)])


def _metrics(topics: Topics) -> Metrics:
    metrics = Metrics()
    # A counter that first appears at 1 shows no increase, and the first hold would raise no alert.
    outcomes = {topics.notes_group: Outcome, topics.decisions_group: Status, topics.reviews_group: Reviewing}
    for group, names in topics.by_group.items():
        for topic, outcome in product(names, outcomes[group]):
            metrics.outcomes.labels(topic, outcome)
    return metrics
