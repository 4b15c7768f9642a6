"""Tells real traffic from shadow notes and from trials, which must never be counted together."""

from enum import StrEnum

from chartsieve.audit.rows import has_detail
from chartsieve.domain.records import Outcome
from chartsieve.events.schema import Event

CONSOLE = "console"


class Mode(StrEnum):
    LIVE = "live"
    SHADOW = "shadow"  # It was checked and audited, and nothing was published.
    TRIAL = "trial"  # A person put it into the console's Try a note.


IS_A_NOTE = f"outcome IN ({', '.join(repr(outcome.value) for outcome in Outcome)})"
_IS_A_TRIAL = f"(source = '{CONSOLE}' AND {IS_A_NOTE})"
_IS_IN_SHADOW = has_detail("mode", "shadow")
# These say in SQL, of a row of the archive, what `mode_of` says of its event.
IN_MODE = {
    Mode.LIVE: f"NOT {_IS_A_TRIAL} AND NOT {_IS_IN_SHADOW}",
    Mode.SHADOW: _IS_IN_SHADOW,
    Mode.TRIAL: _IS_A_TRIAL,
}


def mode_of(event: Event) -> Mode:
    if event.source == CONSOLE and event.is_note:
        return Mode.TRIAL
    return Mode.SHADOW if event.in_shadow else Mode.LIVE
