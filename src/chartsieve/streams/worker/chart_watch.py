"""Knows whether the chart's store answers, and keeps the worker's records waiting while it does not."""

import asyncio
from collections.abc import Collection
from functools import partial

from chartsieve.chart.access import Chart
from chartsieve.domain.errors import ChartDown
from chartsieve.domain.spans import Place
from chartsieve.logs import get_logger

log = get_logger(__name__)

_INTERVAL = 2.0


class ChartWatch:
    def __init__(self, chart: Chart | None) -> None:
        self._chart = chart
        self._answers = asyncio.Event()
        self._answers.set()

    @property
    def is_down(self) -> bool:
        return not self._answers.is_set()

    async def run(self) -> None:
        while self._chart:
            await asyncio.sleep(_INTERVAL)
            await self.look()

    async def look(self) -> None:
        """Raises what waiting cannot mend, such as the wrong KEY."""
        try:
            if self._chart:
                await self._chart.check()
        except ChartDown as outage:
            self._note(outage)
        else:
            if self.is_down:
                log.info("the chart answers again")
            self._answers.set()

    async def recovery(self, outage: ChartDown) -> None:
        """A full disk refuses writes and still answers, so it is the failed record that reports the
        outage.
        """
        self._note(outage)
        await self._answers.wait()

    async def review(self, message: str, *, is_withdrawn: bool, withheld: Collection[Place] = ()) -> None:
        while chart := self._chart:
            try:
                await chart.ask(
                    partial(chart.store.review, message, is_withdrawn=is_withdrawn, withheld=withheld)
                )
                return
            except ChartDown as outage:
                await self.recovery(outage)

    def _note(self, outage: ChartDown) -> None:
        if not self.is_down:
            log.warning("notes wait for the chart", error=str(outage))
        self._answers.clear()
