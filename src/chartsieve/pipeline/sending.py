"""Prepares a file's message for a topic, as a hospital's integration engine would."""

import base64
import json

from chartsieve.domain.errors import ChartsieveError
from chartsieve.messages.files import Input
from chartsieve.messages.sniff import parse_message


def document_reference(text: bytes, media_type: str = "text/plain", **fields: object) -> dict[str, object]:
    attachment = {"contentType": media_type, "data": base64.b64encode(text).decode()}
    return {
        "resourceType": "DocumentReference",
        **fields,
        "status": "current",
        "content": [{"attachment": attachment}],
    }


def as_message(found: Input) -> bytes:
    """Topics carry no bare text or documents, so such a file is wrapped."""
    if found.plain_text or found.media_type:
        return json.dumps(document_reference(found.value, found.media_type or "text/plain")).encode()
    return found.value


def patient_key(value: bytes) -> bytes | None:
    """One patient's messages share a key, and so keep their order."""
    try:
        keys = parse_message(value).identity.patient_keys
    except ChartsieveError:
        return None  # The worker will say what is wrong with the message.
    return keys[0].encode() if keys else None
