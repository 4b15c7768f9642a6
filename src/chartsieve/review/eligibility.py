"""When a review may take effect, and whether it publishes anything."""

from collections.abc import Iterable, Sequence

from chartsieve.domain.records import Identity, Outcome
from chartsieve.events.schema import Event
from chartsieve.review.decisions import ReviewDecision


def unreviewable(subject: Event, decision: ReviewDecision) -> str | None:
    if not subject.authentic:
        return "its audit event was not signed by a known key"
    if not subject.went_out:
        return "it is not a note that the worker published or held"
    if decision is ReviewDecision.RELEASE and subject.outcome == Outcome.CLEAN and not subject.awaits_review:
        return "it was published whole, so there is nothing to release"
    if decision is ReviewDecision.RELEASE and subject.fetched:
        return "its text was fetched and is not stored, so only an unchecked link could be released"
    return None


def settles(event: Event, subject: Event) -> bool:
    return event.settled_message == subject.id


def refusal(subject: Event, decision: ReviewDecision, events: Iterable[Event]) -> str | None:
    """Why the decision cannot take effect, given the other events that concern the subject."""
    if cause := unreviewable(subject, decision):
        return cause
    for event in events:
        if settles(event, subject):
            return f"it was already {event.outcome} by {event.person}"
        if decision is ReviewDecision.RELEASE and supersedes(event, subject):
            return f"a newer version has gone out, as message {event.id}"
    return None


def publishes(decision: ReviewDecision, deliveries: Sequence[Event], events: Iterable[Event]) -> bool:
    """A rejection must not replace a newer version, and need not replace a placeholder."""
    if decision is ReviewDecision.RELEASE:
        return True
    text_went_out = any(delivery.authentic and delivery.outcome != Outcome.HELD for delivery in deliveries)
    return text_went_out and not any(supersedes(event, deliveries[-1]) for event in events)


def supersedes(event: Event, subject: Event) -> bool:
    """Whether publishing `subject` now would undo what `event` published."""
    if not (event.authentic and event.went_out) or event.id == subject.id:
        return False
    same_source = event.source == subject.source
    if event.received.digest is None:  # It is a tombstone, which names its record only by the key.
        key = subject.received.key_digest
        return same_source and key is not None and key == event.received.key_digest and _later(event, subject)
    # Two hospitals can each have a DocumentReference/1.
    if not same_source and not _may_share_a_patient(event.identity, subject.identity):
        return False
    theirs, ours = event.identity.versions, subject.identity.versions
    return any(
        _newer(theirs[name], ours[name], _later(event, subject)) for name in ours.keys() & theirs.keys()
    )


def _may_share_a_patient(one: Identity, other: Identity) -> bool:
    """A name with no authority may be that of any hospital's patient, so it matches the other's key."""
    ours, theirs = set(one.patient_names), set(other.patient_names)
    return bool(ours & {*theirs, *other.patient_keys} or theirs & set(one.patient_keys))


def _newer(version: str | None, than: str | None, came_later: bool) -> bool:
    if version and than and version.isdecimal() and than.isdecimal() and int(version) != int(than):
        return int(version) > int(than)
    return came_later


def _later(event: Event, than: Event) -> bool:
    if event.coordinates and than.coordinates and event.coordinates[:2] == than.coordinates[:2]:
        return event.coordinates > than.coordinates
    return event.recorded >= than.recorded
