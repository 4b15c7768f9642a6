"""Spells the issuer of a patient's number the same way, whichever format names it."""

import hashlib
import re

from chartsieve.text.inert import is_inert

_PLAIN = re.compile(r"[\w.:/+-]{0,200}", re.ASCII)
_URN = re.compile(r"\Aurn:(oid|uuid):")
_UUID = re.compile(r"[0-9A-Fa-f]{8}-[0-9A-Fa-f-]{27}")

# The types of identifier, in HL7's table 0203, that one patient has alone. Relatives can share an
# insurance number, and senders fill in the same made-up social security number for many people.
MEDICAL_RECORD_NUMBER = "MR"
OWN_NUMBERS = (MEDICAL_RECORD_NUMBER, "MRN", "PI", "PT", "")


def authority_named(name: str) -> str:
    """A name that is not safe to repeat becomes a digest, which still tells two authorities apart."""
    name = _URN.sub("", name.strip())
    if _UUID.fullmatch(name):
        return name.lower()
    if _PLAIN.fullmatch(name) and is_inert(name):
        return name
    return f"sha256-{hashlib.sha256(name.encode(errors='surrogatepass')).hexdigest()[:16]}"
