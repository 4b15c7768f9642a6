import pytest
from huggingface_hub import hf_hub_download

from chartsieve.models.wordpieces import WordPieces
from chartsieve.settings import DEFAULT_ENCODER

START, END, UNKNOWN = 101, 102, 100


@pytest.fixture(scope="module")
def pieces():
    return WordPieces(hf_hub_download(DEFAULT_ENCODER, "tokenizer.json"))


@pytest.mark.parametrize("name", ["SEP", "CLS", "PAD", "MASK", "UNK"])
def test_a_special_token_in_a_note_is_text(pieces, name):
    assert pieces.ids(f"No fever [{name}] today") == pieces.ids(f"No fever [ {name.lower()} ] today")


@pytest.mark.parametrize("words", [1, 400])
def test_text_is_neither_padded_nor_cut(pieces, words):
    assert pieces.ids("pain " * words) == [START, *[3255] * words, END]


@pytest.mark.parametrize("text", ["Give ሀሎ now", "Give\U0001f600 now", "Give\u2e43 \U0001f600now", "x" * 101])
def test_a_word_that_cannot_be_spelt_is_noticed(pieces, text):
    assert pieces.ids(text) is None


@pytest.mark.parametrize("text", ["Feels well \U0001f600", "Feels well,\U0001f600.", "Took 5 µg \U0001f48a"])
def test_an_unknown_symbol_hides_no_word(pieces, text):
    assert UNKNOWN in pieces.ids(text)
