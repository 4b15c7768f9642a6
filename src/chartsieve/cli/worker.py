"""`chartsieve worker`: the Faust agents."""

import asyncio
import os
import sys

from chartsieve.cli.options import Brokers, ModelName, ModelUrls, PolicyName, TopicPrefix
from chartsieve.cli.terminal.signals import until_stopped
from chartsieve.engine import open_engine
from chartsieve.logs import configure_logs, describe, get_logger
from chartsieve.settings import Settings, load_settings

log = get_logger(__name__)


def worker(
    brokers: Brokers = None,
    topic_prefix: TopicPrefix = None,
    policy: PolicyName = None,
    model: ModelName = None,
    model_urls: ModelUrls = None,
) -> None:
    """Check notes and decision requests from Kafka until stopped."""
    settings = load_settings(
        brokers=brokers, topic_prefix=topic_prefix, policy=policy, model=model, model_urls=model_urls
    )
    configure_logs(settings.log_level)
    status = 0
    try:
        asyncio.new_event_loop().run_until_complete(until_stopped(_work(settings)))
        log.info("stopped")
    except Exception as error:
        log.error("stopped by an error", **describe(error))
        status = 1
    # Everything published is committed by now. Faust's thread would wait for an absent broker for ever.
    sys.stderr.flush()
    os._exit(status)


async def _work(settings: Settings) -> None:
    from chartsieve.streams.worker.run import run_worker

    async with open_engine(settings) as engine:
        await run_worker(engine)
