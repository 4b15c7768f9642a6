"""Compares times as FHIR writes them, which may lack a zone, a time of day or everything."""

from datetime import UTC, datetime, timedelta


def time_between(earlier: str, later: str) -> timedelta | None:
    """None if either time is unknown. Unless both have a time of day, only their dates are compared."""
    if "T" not in earlier or "T" not in later:
        earlier, later = earlier[:10], later[:10]
    try:
        start, end = datetime.fromisoformat(earlier), datetime.fromisoformat(later)
    except ValueError:
        return None
    if start.tzinfo is None or end.tzinfo is None:
        start, end = start.replace(tzinfo=UTC), end.replace(tzinfo=UTC)
    return end - start


def is_before(earlier: str, later: str) -> bool:
    """False if that cannot be told."""
    gap = time_between(earlier, later)
    return gap is not None and gap > timedelta(0)
