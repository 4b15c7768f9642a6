"""The latest verification of the archive. One can take minutes, so it runs beside the requests."""

import asyncio
import threading
from datetime import UTC, datetime, timedelta

from chartsieve.audit.verify import Verification, verify_archive
from chartsieve.domain.errors import ChartsieveError
from chartsieve.settings import Settings

_FRESH = timedelta(hours=1)


class ChainWatch:
    def __init__(self, settings: Settings) -> None:
        self.latest: Verification | None = None
        self._settings = settings
        self._thread: threading.Thread | None = None

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    async def refresh(self, *, force: bool = False) -> None:
        """Starts a verification if one is due, and waits a moment for it."""
        stale = not self.latest or not self.latest.events or datetime.now(UTC) - self.latest.time > _FRESH
        if (force or stale) and not self.running:
            self._thread = threading.Thread(target=self._verify, daemon=True)
            self._thread.start()
            await asyncio.to_thread(self._thread.join, 2)

    def _verify(self) -> None:
        try:
            self.latest = verify_archive(self._settings)
        except (ChartsieveError, OSError) as error:
            self.latest = Verification(problems=[str(error)])
