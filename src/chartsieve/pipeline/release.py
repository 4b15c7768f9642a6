"""When a review may take effect, and what it publishes."""

from collections.abc import Iterable, Sequence

from chartsieve.messages import read_around_unread, read_message
from chartsieve.pipeline.event import Event
from chartsieve.pipeline.review import Decision, Reviewing
from chartsieve.vocabulary import Action, Form, Identity, Outcome, Unreadable


def awaits_review(event: Event) -> bool:
    return event.went_out and (event.outcome == Outcome.HELD or event.count(Action.FLAG) > 0)


def unreviewable(subject: Event, decision: Decision) -> str | None:
    if not subject.authentic:
        return "its audit event was not signed by a known key"
    if not subject.went_out:
        return "it is not a note that the worker published or held"
    if decision is Decision.RELEASE and subject.outcome == Outcome.CLEAN and not awaits_review(subject):
        return "it was published whole, so there is nothing to release"
    if decision is Decision.RELEASE and subject.fetched:
        return "its text was fetched and is not stored, so only an unchecked link could be released"
    return None


def took_effect(review: Event) -> bool:
    return review.authentic and review.outcome in (Reviewing.RELEASED, Reviewing.WITHDRAWN)


def settles(event: Event, subject: Event) -> bool:
    return took_effect(event) and event.about.get("message") == subject.id


def refusal(subject: Event, decision: Decision, events: Iterable[Event]) -> str | None:
    """Why the decision cannot take effect, given the other events that concern the subject."""
    if cause := unreviewable(subject, decision):
        return cause
    for event in events:
        if settles(event, subject):
            return f"it was already {event.outcome} by {event.person}"
        if decision is Decision.RELEASE and supersedes(event, subject):
            return f"a newer version has gone out, as message {event.id}"
    return None


def publishes(decision: Decision, deliveries: Sequence[Event], events: Iterable[Event]) -> bool:
    """A rejection must not replace a newer version, and need not replace a placeholder."""
    subject, with_text = deliveries[-1], any(e.authentic and e.outcome != Outcome.HELD for e in deliveries)
    return decision is Decision.RELEASE or (with_text and not any(supersedes(e, subject) for e in events))


def supersedes(event: Event, subject: Event) -> bool:
    """Whether publishing `subject` now would undo what `event` published."""
    if not (event.authentic and event.went_out) or event.id == subject.id:
        return False
    same_source = event.source == subject.source
    if "digest" not in event.input:  # a tombstone, which names its record only by the key
        key = subject.input.get("key-digest")
        return (
            same_source
            and key is not None
            and key == event.input.get("key-digest")
            and _later(event, subject)
        )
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


def released_copy(original: bytes) -> bytes:
    """The reviewer vouches for what a person can see, so hidden text still goes."""
    try:
        message = read_message(original)
    except Unreadable:
        message = read_around_unread(original)
    return message.without([span for span in message.spans if span.form is Form.HIDDEN]).value
