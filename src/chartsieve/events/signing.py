"""An audit event's signature. It travels inside the event, so it outlasts copying and reformatting."""

import json

from chartsieve.fhir.types import Json
from chartsieve.keys import Key, Keyring, canonical


def signed(event: Json, key: Key) -> bytes:
    signature = _entity(key.sign("event", canonical(event)))
    return json.dumps(event | {"entity": [*event["entity"], signature]}, separators=(",", ":")).encode()


def signature_of(event: Json) -> str:
    return str(event["entity"][-1]["detail"][0]["valueString"])


def is_authentic(event: Json, keyring: Keyring) -> bool:
    *entities, last = event["entity"]
    signature, content = signature_of(event), canonical(event | {"entity": entities})
    return last == _entity(signature) and keyring.vouches("event", content, signature)


def _entity(signature: str) -> Json:
    return {"name": "signature", "detail": [{"type": "hmac", "valueString": signature}]}
