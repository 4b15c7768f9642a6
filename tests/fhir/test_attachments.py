import base64
import hashlib
import json

import pytest

from chartsieve.domain.patients import PatientId
from chartsieve.domain.records import Outcome
from chartsieve.fhir.marks import MASKED
from chartsieve.text.passage import MARKER
from tests.support.formats import (
    ATTACK,
    FINDING,
    NOTE,
    attachment,
    b64,
    bundle,
    content_of,
    document,
    report,
    scan,
)

JPEG = attachment(b"\xff\xd8\xff\xe0\0\x10JFIF", "image/jpeg")


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("utf-16", "utf-16", "38 °C."),
        ("UTF-16LE", "utf-16-le", "Pulse 80."),
        ('"ISO-8859-1"', "cp1252", "She said “no”."),
        ("koi8-r", "koi8-r", "Кашель."),
        ("Shift_JIS", "shift_jis", "発熱。"),
        (None, "cp1252", "38 °C."),
        (None, "utf-8-sig", "38 °C."),
    ],
)
async def test_text_goes_out_in_the_charset_it_came_in(charset, codec, text):
    content_type = f"text/plain; charset={charset}" if charset else "text/plain"
    scanned = await scan(document(attachment(f"{text} {ATTACK}".encode(codec), content_type)))
    assert content_of(scanned) == f"{text} {MARKER}".encode(codec)


async def test_unpadded_url_safe_base64_is_read():
    data = base64.urlsafe_b64encode(f"Pain???>>> {NOTE}".encode()).decode().rstrip("=")
    assert content_of(await scan(document({"data": data}))).endswith(MARKER.encode())


@pytest.mark.parametrize(
    "unread",
    [
        JPEG,
        {"url": "https://example.org/Binary/1"},
        {"data": f"{b64(FINDING)} and; colchicine!"},
        attachment(b"caf\xe9", "text/plain; charset=utf-8"),
        attachment("+AEk-gnore", "text/plain; charset=utf-7"),
        attachment(ATTACK, "text/plain; charset=utf-16"),
        attachment(bytes(range(64)), "text/plain"),
        attachment(json.dumps(document(attachment(ATTACK)))),
        attachment("<a><b></a>", "text/xml"),
    ],
)
async def test_unread_content_is_held_alone_and_masked_beside_a_readable_rendition(unread):
    assert (await scan(document(unread, description="A note."))).outcome is Outcome.HELD
    scanned = await scan(document(attachment(FINDING), unread))
    masked = json.loads(scanned.output)["content"][1]["attachment"]
    assert masked.keys() <= {"contentType", "extension"}
    assert masked["extension"] == [MASKED]
    assert b"REDACTED" not in scanned.output


@pytest.mark.parametrize(
    "record", [report(conclusion=FINDING, presentedForm=[JPEG]), {"resourceType": "Patient", "photo": [JPEG]}]
)
async def test_a_picture_beside_other_content_is_masked(record):
    scanned = await scan(record)
    assert scanned.outcome is Outcome.SANITIZED
    assert JPEG["data"].encode() not in scanned.output


async def test_size_and_hash_follow_the_edit_and_the_url_of_the_original_goes():
    scanned = await scan(document(attachment(NOTE, size=9, hash="AAAA", url="https://example.org/Binary/1")))
    data = f"{FINDING} {MARKER}".encode()
    expected = attachment(data, size=len(data), hash=b64(hashlib.sha1(data).digest()))
    assert json.loads(scanned.output)["content"][0]["attachment"] == expected


@pytest.mark.parametrize("url", ["Binary/b", "urn:uuid:1", "Binary/b/_history/2"])
async def test_a_binary_in_the_bundle_is_read_for_its_referrer(url):
    binary = {"resourceType": "Binary", "id": "b", **attachment(NOTE)}
    scanned = await scan(
        bundle(document({"url": url, "size": 1}), {"fullUrl": "urn:uuid:1", "resource": binary})
    )
    referrer, binary = (entry["resource"] for entry in json.loads(scanned.output)["entry"])
    assert referrer["content"][0]["attachment"] == {"url": url, "size": len(base64.b64decode(binary["data"]))}
    assert {span.patient for span in scanned.spans} == {PatientId("", "Patient/p1")}


@pytest.mark.parametrize(
    ("url", "binary"), [("https://elsewhere.example/Binary/b", attachment(FINDING)), ("Binary/b", {})]
)
async def test_a_decoy_binary_does_not_vouch_for_a_url(url, binary):
    scanned = await scan(bundle(document({"url": url}), {"resourceType": "Binary", "id": "b", **binary}))
    assert url.encode() not in scanned.output
