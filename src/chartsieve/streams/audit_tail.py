"""The newest events on the audit topic, which show what this deployment was last doing, and with which
key.
"""

from chartsieve.domain.errors import ChartsieveError
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Event
from chartsieve.settings import Settings
from chartsieve.streams.clients import consumer_client
from chartsieve.streams.feed import partitions_of, read_ranges
from chartsieve.streams.topics import Topics

_EVENTS_A_PARTITION = 50


class WrongKey(ChartsieveError):
    pass


def latest_events(settings: Settings) -> list[Event]:
    with consumer_client(settings) as consumer:
        ends = consumer.end_offsets(partitions_of(consumer, Topics(settings).audit))
        records = read_ranges(consumer, {at: (end - _EVENTS_A_PARTITION, end) for at, end in ends.items()})
        events = [read_event(record.value, settings.keyring) for record in records]
    return [event for event in events if event]


def require_known_key(settings: Settings) -> None:
    """One known signature is enough, since during a rotation the topic holds events of two keys."""
    events = latest_events(settings)
    if not events or any(event.authentic or event.signer in settings.lost_key_ids for event in events):
        return
    signer = max(events, key=lambda event: event.recorded).signer
    ours = "KEY" if settings.key else f"KEY is not set, and the one made in {settings.data_dir}"
    raise WrongKey(
        f"{ours} (id {settings.keyring.current.id}) did not sign the events on {Topics(settings).audit}, "
        f"whose key has the id {signer}. Give every process the same KEY. To rotate it, put the old one in "
        f"OLD_KEYS. If it is lost for good, set LOST_KEY_IDS={signer}"
    )
