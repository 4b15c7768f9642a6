"""Times as HL7 v2 and CDA write them, and as FHIR does."""

import re
from datetime import UTC, datetime

_COMPACT = re.compile(
    r"(\d{4})(\d\d)?(\d\d)?(?:(\d\d)(\d\d)?(\d\d)?(\.\d{1,6})?)?(?:([+-]\d\d)(\d\d))?", re.ASCII
)


def from_compact(time: str) -> str:
    """Turns 202603010815-0500 into 2026-03-01T08:15:00-05:00. It gives nothing for what is not a time."""
    match = _COMPACT.fullmatch(time.strip())
    if not match:
        return ""
    year, month, day, hour, minute, second, fraction, zone_hours, zone_minutes = match.groups()
    moment = "-".join(filter(None, [year, month, day]))
    if hour:
        moment += f"T{hour}:{minute or '00'}:{second or '00'}{fraction or ''}"
        moment += f"{zone_hours}:{zone_minutes}" if zone_hours else ""
    return moment if instant_of(moment) is not None else ""


def instant_of(moment: str) -> float | None:
    """The Unix time at which a FHIR date or time begins. One with no zone is taken to be in UTC."""
    padding = {len("2026"): "-01-01", len("2026-03"): "-01"}.get(len(moment), "")
    try:
        time = datetime.fromisoformat(moment + padding)
    except ValueError:
        return None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
