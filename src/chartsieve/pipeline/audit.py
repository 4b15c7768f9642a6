"""The audit event for each input of either lane."""

import re
import uuid
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from importlib.metadata import version

from chartsieve.defense.wording import prompt_version
from chartsieve.fhir.audit_event import (
    Details,
    Entity,
    audit_event,
    entity,
    identity_entities,
    verdict_entities,
)
from chartsieve.pipeline.outcome import Scan
from chartsieve.pipeline.resolution import Resolution
from chartsieve.pipeline.setup import Setup
from chartsieve.pipeline.signature import signed
from chartsieve.vocabulary import Action, Outcome

SOFTWARE = f"chartsieve {version('chartsieve')}"
_PLAIN_ID = re.compile(r"[\w.:@#/-]{1,64}", re.ASCII)


@dataclass(frozen=True)
class Origin:
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    place: Details = field(default_factory=dict)  # topic, partition and offset, file and line, or channel
    key: bytes | None = field(default=None, repr=False)  # the sender's Kafka key
    person: str | None = None  # whose token asked


def _defense_entity(setup: Setup, *roles: str) -> Entity:
    models = setup.models.by_role()
    return entity(
        "defense",
        {
            **setup.defense.describe(),
            "trust": setup.trust,
            "mode": "shadow" if setup.shadow else "enforce",
            "prompts": prompt_version(),
            **{role: models[role].name for role in roles},
        },
    )


def note_event(scan: Scan, value: bytes | None, origin: Origin, setup: Setup) -> bytes:
    output = [("digest", setup.digest(scan.output) or ""), *(("change", change) for change in scan.changes)]
    entities = [entity("output", output), _defense_entity(setup, "labeler", "checker")]
    changed = scan.outcome is Outcome.SANITIZED
    about = {"digest": setup.digest(value), "key-digest": setup.digest(origin.key)}
    return _event(scan, scan.outcome, changed, scan.reason, origin, setup, about, entities)


def decision_event(resolution: Resolution, value: bytes | None, origin: Origin, setup: Setup) -> bytes:
    request = resolution.id if _PLAIN_ID.fullmatch(str(resolution.id)) else None  # it could be prose
    output = {
        "digest": setup.digest(resolution.to_json()),
        "route": resolution.route,
        "why": resolution.reason,
        "members-flagged": len(resolution.flagged) or None,  # a member's name could be prose
    }
    entities = [
        entity("output", output),
        _defense_entity(setup, *setup.models.by_role()),
    ]
    changed = any(span.action is Action.WITHHOLD for span in resolution.spans)
    about = {"digest": setup.digest(value), "request": request}
    return _event(resolution, resolution.status, changed, resolution.error, origin, setup, about, entities)


def _event(
    result: Scan | Resolution,
    outcome: str,
    changed: bool,
    failure: str | None,
    origin: Origin,
    setup: Setup,
    about_input: Details,
    about_output: Iterable[Entity],
) -> bytes:
    identity = result.identity
    details = {**origin.place, **about_input, "version": identity.version, "spans": len(result.spans)}
    entities = [
        entity("input", details, identity.resource),
        *identity_entities(identity),
        *about_output,
        entity("usage", asdict(result.usage)),
        *verdict_entities(result.spans, result.evidence),
    ]
    event = audit_event(
        origin.id,
        outcome=outcome,
        activity="transform" if changed else "verify",
        failure=failure,
        software=SOFTWARE,
        person=origin.person,
        entities=entities,
    )
    return signed(event, setup.key)
