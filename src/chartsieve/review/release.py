"""The copy that goes out when a reviewer releases a message."""

from chartsieve.domain.errors import Unreadable
from chartsieve.domain.spans import Form
from chartsieve.messages import read_around_unread, read_message


def released_copy(original: bytes) -> bytes:
    """The reviewer vouches for what a person can see, so hidden text still goes."""
    try:
        message = read_message(original)
    except Unreadable:
        message = read_around_unread(original)
    return message.without([span for span in message.spans if span.form is Form.HIDDEN]).value
