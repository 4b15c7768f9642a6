import gzip
import io
import json

import pytest

from chartsieve.domain.errors import ChartsieveError
from chartsieve.messages.files import read_inputs
from chartsieve.text import limits
from tests.support.formats import document, encoded, hl7

LINE = json.dumps(document(description="38 °C"), ensure_ascii=False)


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(encoded(content))
        return list(read_inputs([str(tmp_path / name)]))

    return read


@pytest.mark.parametrize("name", ["a.ndjson", "a.json", "export"])
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("utf-16-be"),
        lambda text: gzip.compress(text.encode()),
    ],
    ids=["plain", "CRLF and a mark", "UTF-16", "UTF-16 with no mark", "gzip"],
)
def test_ndjson_gives_its_lines_however_it_was_saved(read, name, saved):
    inputs = read(name, saved(f'{{"bad\n{LINE}\n \n{LINE}'))
    assert [(each.line, each.value.decode()) for each in inputs] == [(1, '{"bad'), (2, LINE), (4, LINE)]


def test_a_line_ending_across_two_reads_counts_once(read):
    inputs = read("a.ndjson", "x" * ((1 << 16) - 1) + f"\r\n{LINE}\r\n")
    assert [each.line for each in inputs] == [1, 2]


@pytest.mark.parametrize(
    "content",
    [document(), f"{LINE}\n\n", '{"resourceType":"Bundle","entry":[\n{"a":1}\n]}', hl7("NTE|1"), ""],
)
def test_a_single_message_keeps_its_bytes(read, content):
    [only] = read("a.json", content)
    assert (only.line, only.value) == (None, encoded(content))


def test_indented_json_is_one_message_whatever_its_name(read):
    assert [each.value for each in read("a.ndjson", document())] == [encoded(document())]


def test_an_hl7_batch_gives_its_messages(read):
    message = hl7("NTE|1||a")
    inputs = read("a.txt", f"FHS|^~\\&\rBHS|^~\\&\r{message}{message}BTS|2\rFTS|1\r")
    assert [(each.line, each.value.decode(), each.plain_text) for each in inputs] == [
        (3, message, False),
        (6, message, False),
    ]


def test_a_txt_file_is_plain_text_unless_it_holds_a_record(read):
    assert read("a.TXT", "<5 mg. {see above}")[0].plain_text
    assert not read("b.txt", LINE)[0].plain_text


def test_a_folder_gives_its_records_in_order_and_names_the_rest(tmp_path):
    names = ["b.json", "a/z.txt", "c.dat", "SOURCE.md", "LICENSE.txt", ".git/x.json", ".DS_Store", "a.exe"]
    names += ["notice.txt", "~$letter.docx"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(hl7() if name == "c.dat" else "x")
    (tmp_path / "loop").symlink_to(tmp_path)
    skipped = []

    found = [each.name for each in read_inputs([str(tmp_path)], skipped.append)]

    assert found == [str(tmp_path / name) for name in ("a/z.txt", "b.json", "c.dat", "notice.txt")]
    left_out = (".DS_Store", ".git", "LICENSE.txt", "SOURCE.md", "a.exe", "loop", "~$letter.docx")
    assert [each.name for each in skipped] == [str(tmp_path / name) for name in left_out]


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(f"{LINE}\n{LINE}\n".encode())))
    assert [(each.name, each.line) for each in read_inputs(["-"])] == [("-", 1), ("-", 2)]


def test_a_missing_file_is_named_before_anything_is_read(tmp_path):
    with pytest.raises(ChartsieveError, match="absent"):
        read_inputs([str(tmp_path), "absent"])


def test_a_cut_off_gzip_gives_its_whole_lines_and_then_the_fault(read):
    *good, fault = read("a.ndjson.gz", gzip.compress(f"{LINE}\n".encode() * 3)[:-8])
    assert [each.value.decode() for each in good] == [LINE] * 3
    assert "gzip" in fault.error


def test_a_gzip_bomb_is_stopped(read):
    assert "compressed size" in read("a.ndjson.gz", gzip.compress(b" " * (1 << 20)) * 100)[-1].error


def test_an_overlong_line_costs_only_itself(read, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", 1000)
    for filler in ("x", " "):
        overlong, good = read("a.ndjson", f"{LINE}{filler * 200_000}x\n{LINE}")
        assert "limit" in overlong.error
        assert good.value.decode() == LINE


@pytest.mark.parametrize(
    "opening",
    [
        "[Addendum]",
        "<5 mg daily.",
        "{see chart}",
        "{Addendum: seen again}",
        "{ROS:30412}\n{Exam:30413}",
        "{12:30}",
        "{ }",
        "[{Date: 3 May}]",
        '{CC: "chest pain"}',
        '["I feel dizzy", she says]',
        "{'flu}",
        "<Patient> <DOB>",
        "<Encounter> <date>",
        "<section><title>Plan</title>",
        '<html lang="en" xmlns="http://www.w3.org/1999/xhtml">',
    ],
)
def test_a_note_that_opens_with_a_bracket_is_prose(read, opening):
    [found] = read("note.txt", f"{opening} The pulse is 80.")
    assert found.plain_text


@pytest.mark.parametrize(
    "message",
    [
        b"<section><text>The pulse is 80.</text></section>\n",
        b'<?audit on?><section ID="a" xmlns="urn:hl7-org:v3"><text>The pulse is 80.</text></section>',
        b"<Basic>\n  <id value='1'/>\n</Basic>",
        b"\0\0\0\0\1" + encoded(hl7()),
    ],
)
def test_a_message_on_standard_input_is_not_taken_for_prose(monkeypatch, message):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(message)))
    [found] = read_inputs(["-"])
    assert (found.value, found.plain_text) == (message, False)
