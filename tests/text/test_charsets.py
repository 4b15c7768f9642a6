import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartsieve.domain.errors import Unreadable
from chartsieve.domain.records import Outcome
from chartsieve.messages.message import read_around_unread, read_message
from chartsieve.text.charsets import decode
from tests.support.formats import FINDING, attachment, document, hl7, scan

WESTERN = [
    "µ",
    "½",
    "½ tab",
    "5µg",
    "25 µg ½ tab, 38.5°C ±0.2",
    "Wound ½\xd7¾\xd7¼ cm",
    "“½\u2013¾”…",
    "10³/µL, 1.73 m², 5 \u2030",
    "Lasix® £5 €6 §4",
    "•••• ———— ¯¯¯¯¯¯ ¤·¤·¤·¤",
    "Opéré\xa0à\xa0Évry, «\xa0créée\xa0», «été…»",
    "Größe, Füße, Übelkeit",
    "¿Náuseas? ¡Sí! 1º, 2ª",
    "Infecção, reações",
    "Päänsärkyä, hääyö",
    "Óþægindi í þvagblöðru",
]
FOREIGN = [
    *(("Боль в груди.", codec) for codec in ("cp1251", "koi8-r", "iso8859-5", "cp866")),
    ("Кашель", "cp1251"),
    ("Πόνος στο στήθος", "cp1253"),
    ("כאבים בחזה", "cp1255"),
    ("ألم في الصدر", "cp1256"),
    ("เจ็บหน้าอก", "cp874"),
    *((text, codec) for text in ("発熱と咳があります", "胸痛。") for codec in ("cp932", "euc_jp")),
    ("患者胸痛三天", "gbk"),
    ("患者胸痛三天\uff0c沒有發燒", "big5"),
    ("가슴 통증", "euc_kr"),
]


def texts_in(value):
    return [span.text for span in read_message(value).spans]


def in_rtf(body, header=""):
    return document(attachment(rf"{{\rtf1\ansi{header} {body}}}", "application/rtf"))


def rtf_escapes(data):
    return "".join(rf"\'{byte:02x}" for byte in data)


@pytest.mark.parametrize("codec", ["cp1252", "utf-8"])
@pytest.mark.parametrize("charset", [None, "us-ascii", "iso-8859-1", "windows-1252"])
def test_short_western_text_is_never_guessed_wrong_or_held(codec, charset):
    assert [decode(text.encode(codec), charset).text for text in WESTERN] == WESTERN


@pytest.mark.parametrize("shape", ["{}", "{} tab", "Take 5{}g daily."])
def test_so_is_every_character_of_windows_1252(shape):
    texts = [shape.format(character) for character in bytes(range(128, 256)).decode("cp1252", "ignore")]
    for codec in ("cp1252", "utf-8"):
        assert [decode(text.encode(codec)).text for text in texts] == texts


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\ufeff")), st.sampled_from([1, 500]))
def test_valid_utf8_is_always_read_as_utf8(text, times):
    assert decode((text * times).encode()).text == text * times


@pytest.mark.parametrize(("text", "codec"), FOREIGN)
@pytest.mark.parametrize("charset", [None, "iso-8859-1"])
def test_another_script_is_not_taken_for_western_text_however_much_english_is_around_it(text, codec, charset):
    with pytest.raises(Unreadable, match="character set must be declared"):
        decode(f"{FINDING * 200} {text} {FINDING * 200}".encode(codec), charset)


@pytest.mark.parametrize(("text", "codec"), FOREIGN)
def test_it_is_read_once_declared(text, codec):
    assert decode(text.encode(codec), codec).text == text


@pytest.mark.parametrize(
    ("text", "codec", "charset"),
    [
        ("Кашель", "utf-8", "koi8-r"),
        ("発熱。", "utf-8", "euc-jp"),
        ("头", "gbk", "gbk"),  # These two bytes are valid UTF-8 too.
        ("発熱", "iso2022_jp", "iso-2022-jp"),
        ("5 µg\x81", "latin-1", "iso-8859-1"),
        ("5 µg", "utf-16-be", "utf-16"),
        *(("5 µg", codec, "koi8-r") for codec in ("utf-8-sig", "utf-16", "utf-32")),
    ],
)
def test_declarations_and_byte_order_marks(text, codec, charset):
    decoded = decode(text.encode(codec), charset)
    assert decoded.text == text
    assert decoded.encode(text) == text.encode(codec)


@pytest.mark.parametrize("data", ["Боль в груди.".encode("cp1251"), "胸痛。".encode("cp932"), b"5 \x81g"])
async def test_what_does_not_decode_is_held_in_every_format(data):
    scans = [
        await scan(data, plain_text=True),
        await scan(document(attachment(data))),
        await scan(hl7("OBX|1|TX|N||@").encode().replace(b"@", data)),
        await scan(hl7(f"OBX|1|TX|N||\\X{data.hex()}\\")),
        await scan(in_rtf(rtf_escapes(data))),
    ]
    assert [scanned.outcome for scanned in scans] == [Outcome.HELD] * len(scans)


async def test_a_held_hl7_message_keeps_its_identity():
    source = hl7("NTE|1||Боль в груди.")
    held, read = await scan(source.encode("cp1251")), await scan(source)
    assert held.identity == read.identity
    assert b"|12345^^^GEN^MR\rNTE|1||[record held by chartsieve]" in held.output


@pytest.mark.parametrize("text", ["Боль в груди.", r"\XC1EEEBFC\."])
def test_a_reviewer_can_release_it_as_it_came(text):
    value = hl7(f"NTE|1||{text}").encode("cp1251")
    with pytest.raises(Unreadable):
        read_message(value)
    assert read_around_unread(value).without([]).value == value


async def test_a_picture_saved_as_text_is_still_rejected():
    assert (await scan(bytes(range(1, 256)), plain_text=True)).outcome is Outcome.REJECTED


@pytest.mark.parametrize("escaped", [r"\XB5\g", r"\XC2B5\g", r"\XC2\\XB5\g"])
def test_hl7_escapes_follow_the_same_rule(escaped):
    [text] = texts_in(hl7(f"NTE|1||Gave 5 {escaped}").encode())
    assert text == "Gave 5 µg"


@pytest.mark.parametrize("text", ["<p>Кашель.</p>", r"\XBA\ашель."])
def test_the_charset_of_an_hl7_message_holds_for_its_markup_and_escapes(text):
    source = hl7(f"OBX|1|FT|N||{text}").replace("2.5.1", "2.5.1||||||8859/5")
    assert texts_in(source.encode("iso8859-5")) == ["Кашель."]


@pytest.mark.parametrize(
    ("header", "body", "text"),
    [
        ("", r"Gave \'bd of 5 \'b5g.", "Gave ½ of 5 µg."),
        ("", r"Gave 5 \'c2\'b5g.", "Gave 5 µg."),
        (r"\ansicpg1251", r"\'ff\'fe", "яю"),
        (r"\ansicpg932", r"\'83e\'83X\'83g", "テスト"),
        (r"\ansicpg65001", r"5 \'c2\'b5g", "5 µg"),
        (
            r"{\fonttbl{\f1\fcharset134 \'cb\'ce\'cc\'e5;}{\f2\fcharset128 \'83\'81\'83\'43;}}",
            FINDING,
            FINDING,
        ),
    ],
)
async def test_rtf_is_read_in_its_code_page(header, body, text):
    scanned = await scan(in_rtf(body, header))
    assert scanned.outcome is Outcome.CLEAN
    assert scanned.spans[0].text == text
