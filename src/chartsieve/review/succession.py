"""Whether one message has taken the place of another: as a newer version, a deletion or a replacement."""

from chartsieve.domain.records import Identity, Outcome
from chartsieve.events.schema import Event


def supersedes(event: Event, subject: Event) -> bool:
    """Whether publishing `subject` now would undo what `event` published."""
    return event.went_out and bool(outdated_by(event, subject))


def outdated_by(event: Event, subject: Event) -> set[str]:
    """The subject's records of which `event` has a newer version or a deletion, published or not."""
    if not _is_another_note(event, subject):
        return set()
    theirs, ours = event.identity.versions, subject.identity.versions
    if event.received.digest is None:  # It is a tombstone, which names its record only by the key.
        key = subject.received.key_digest
        same_key = event.source == subject.source and key is not None and key == event.received.key_digest
        return {*ours, key} if key and same_key and _later(event, subject) else set()
    if not _may_share_records(event, subject):
        return set()
    later = _later(event, subject)
    return {name for name in ours.keys() & theirs.keys() if _newer(theirs[name], ours[name], later)}


def replaces(event: Event, subject: Event) -> bool:
    """Whether `event` is of a document that says it replaces the subject. Either may have come first."""
    named = set(event.identity.replaces).intersection(subject.identity.names)
    # A message that both has a name and replaces it is the replacement, and not the document replaced.
    is_named = not named.issubset(subject.identity.replaces)
    return is_named and _is_another_note(event, subject) and _may_share_records(event, subject)


def _is_another_note(event: Event, subject: Event) -> bool:
    from_a_topic = event.authentic and event.is_note and event.coordinates is not None
    return from_a_topic and event.outcome != Outcome.REJECTED and event.input_id != subject.input_id


def _may_share_records(event: Event, subject: Event) -> bool:
    # Two hospitals can each have a DocumentReference/1.
    return event.source == subject.source or _may_share_a_patient(event.identity, subject.identity)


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
    return event.arrived >= than.arrived
