"""The topics' names, their creation, and the limits that the broker puts on them."""

from collections.abc import Sequence

from kafka import errors
from kafka.admin import ConfigResource, ConfigResourceType

from chartsieve.domain.errors import ChartsieveError
from chartsieve.settings import Settings, Source
from chartsieve.streams.clients import LARGEST_MESSAGE, BrokerError, admin_client


class Topics:
    def __init__(self, settings: Settings) -> None:
        self._prefix = prefix = settings.topic_prefix
        self.raw = f"{prefix}notes.raw"
        self.sanitized = f"{prefix}notes.sanitized"
        self.held = f"{prefix}notes.held"
        self.rejected = f"{prefix}notes.rejected"
        self.requested = f"{prefix}decisions.requested"
        self.resolved = f"{prefix}decisions.resolved"
        self.audit = f"{prefix}audit"
        self.reviews = f"{prefix}reviews"

        self.notes_group = f"{prefix}notes"
        self.decisions_group = f"{prefix}decisions"
        self.reviews_group = f"{prefix}reviews"
        self.holds_group = f"{prefix}holds"

        # These two are always read, and are untrusted unless the settings list them otherwise.
        listed = {source.topic for source in settings.sources}
        usual = [Source(topic=self.raw), Source(topic=self.requested, lane="decisions")]
        sources = [*(source for source in usual if source.topic not in listed), *settings.sources]
        self.sources = [source for source in sources if source.lane == "notes"]
        self.request_sources = [source for source in sources if source.lane == "decisions"]
        self.inputs = [*(source.topic for source in [*self.sources, *self.request_sources]), self.reviews]
        self.outputs = [self.sanitized, self.held, self.rejected, self.resolved, self.audit]
        self.all = [*self.inputs, *self.outputs]
        self.by_group = {
            self.notes_group: [source.topic for source in self.sources],
            self.decisions_group: [source.topic for source in self.request_sources],
            self.reviews_group: [self.reviews],
        }
        lanes = {source.topic: source.lane for source in usual}
        for topic, lane in ((source.topic, source.lane) for source in settings.sources):
            if self.all.count(topic) > 1 or lanes.get(topic, lane) != lane:
                raise ChartsieveError(f"bad setting: SOURCES lists {topic} twice, or it has another use")

    def named(self, name: str) -> str:
        """Our own topics may be named without the prefix."""
        return self._prefix + name if self._prefix + name in self.all else name

    def source_named(self, name: str) -> Source | None:
        sources = {source.topic: source for source in (*self.sources, *self.request_sources)}
        return sources.get(name) or sources.get(self.named(name))


def create_topics(settings: Settings, partitions: int = 6, replication: int | None = None) -> list[str]:
    """Creates those that are missing and returns their names. Existing topics are left as they are."""
    topics = Topics(settings)
    with admin_client(settings) as admin:
        replication = replication or min(3, len(admin.describe_cluster()["brokers"]))
        existing = set(admin.list_topics())
        config = {"max.message.bytes": str(LARGEST_MESSAGE), "min.insync.replicas": str(min(2, replication))}
        # Until they are archived or reviewed, these hold the only copy of what happened.
        lasting = {name: {"retention.ms": "-1"} for name in (topics.audit, topics.held, topics.reviews)}
        shape = {"num_partitions": partitions, "replication_factor": replication}
        new = {
            name: shape | {"configs": config | lasting.get(name, {})}
            for name in topics.all
            if name not in existing
        }
        if new:
            admin.create_topics(new, wait_for_metadata=True)
    return list(new)


def delete_topics(settings: Settings) -> None:
    with admin_client(settings) as admin:
        admin.delete_topics(Topics(settings).all)


def require_topics(settings: Settings, names: Sequence[str], timeout: float = 10) -> None:
    with admin_client(settings, timeout) as admin:
        existing = set(admin.list_topics())
    if missing := [name for name in names if name not in existing]:
        raise BrokerError(
            f"topics missing, or hidden by an ACL: {', '.join(missing)}. Run `chartsieve topics create`"
        )


def size_limits(settings: Settings, names: Sequence[str]) -> dict[str, int]:
    """Each topic's largest message, in bytes."""
    resources = [
        ConfigResource(ConfigResourceType.TOPIC, name, {"max.message.bytes": None}) for name in names
    ]
    with admin_client(settings) as admin:
        described = admin.describe_configs(resources, config_filter="all").get("topic", {})
        if any("max.message.bytes" not in described.get(name, {}) for name in names):
            raise errors.TopicAuthorizationFailedError
    return {name: int(described[name]["max.message.bytes"]["value"]) for name in names}
