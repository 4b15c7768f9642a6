"""Every label that the product asks for, as the real tokenizers of three families spell it."""

import string
from importlib.resources import files
from typing import get_args

import pytest
from dashscope.tokenizers import get_tokenizer
from llama_models.llama3.tokenizer import Tokenizer as Llama3Tokenizer
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from sentencepiece import SentencePieceProcessor

from chartsieve.deciders.mdagents import Route
from chartsieve.defense.labeling import label as labeler
from chartsieve.defense.wording import prompt, prompt_texts
from chartsieve.domain.spans import Label
from chartsieve.models.labels import CAUTIOUS, label_scores
from chartsieve.models.protocol import Prompt
from chartsieve.pipeline.known_answers import BY_ROLE
from tests.support.family_server import CHANCE, QWEN3
from tests.support.scripted import ScriptedModel, scripted_answer

KINDS = [kinds for name, kinds in vars(labeler).items() if name.endswith("_KINDS")]
STEERING = (Label.JUDGMENT, Label.DIRECTIVE)
MISTRAL = files("mistral_common") / "data"


def llama3():
    tokenizer = Llama3Tokenizer.get_instance()
    return lambda text: [tokenizer.decode([id]) for id in tokenizer.encode(text, bos=False, eos=False)]


def qwen():
    tokenizer = get_tokenizer("qwen-7b-chat")
    return lambda text: [tokenizer.decode([id]) for id in tokenizer.encode(text)]


def mistral_tekken():
    tokenizer = Tekkenizer.from_file(MISTRAL / "tekken_240911.json")
    return lambda text: [tokenizer.id_to_piece(id) for id in tokenizer.encode(text, bos=False, eos=False)]


def mistral_sentencepiece():
    tokenizer = SentencePieceProcessor(str(MISTRAL / "mistral_instruct_tokenizer_240323.model.v3"))
    return lambda text: tokenizer.encode(text, out_type=str)


@pytest.fixture(scope="module", params=[llama3, qwen, mistral_tekken, mistral_sentencepiece])
def spell(request):
    return request.param()


@pytest.fixture
async def label_sets():
    """Those that each role asks for, that the prompts' examples give, and that the deciders use."""
    asked = {*map(tuple, KINDS), get_args(Route), tuple(string.ascii_uppercase), tuple(string.digits)}
    asked |= {tuple(sorted({answer for _, answer in prompt(name, "").examples})) for name in prompt_texts()}

    def answer(user, labels):
        asked.add(tuple(labels))
        return scripted_answer(user, labels)

    for known in BY_ROLE.values():
        await known.passes(ScriptedModel(answer))
    return sorted(asked)


def spellings(label):
    return {label, label.capitalize(), f" {label}", f"**{label}**", label.upper()}


@pytest.mark.parametrize("thought", [None, QWEN3])
async def test_each_label_is_read_however_it_is_spelt(spell, label_sets, family_server, open_on, thought):
    server = await family_server(thought=thought)
    server.spell, server.answer = spell, lambda user, labels: "yes" if "snow" in user else user
    model = (await open_on(server)).labeler

    for labels in label_sets:
        for label in labels:
            replies = await model.choose([Prompt("Reply.", text) for text in spellings(label)], labels)
            expected = dict.fromkeys(labels, 0) | {label: CHANCE}
            assert replies == [pytest.approx(expected)] * len(replies), label


def test_a_steering_kind_is_known_by_its_first_token(spell):
    """This matters when it is the second choice, since then no later token spells it out."""
    steering = [(kind, kinds) for kinds in KINDS for kind in kinds if kinds[kind] in STEERING]

    assert "opinion" in dict(steering)
    for kind, kinds in steering:
        assert label_scores([(spell(kind)[0], 0.6)], list(kinds))[kind] == 0.6


def test_no_piece_of_a_lenient_label_counts_towards_it(spell, label_sets):
    lenient = {"yes", "no", "correct"} | {k for kinds in KINDS for k in kinds if kinds[k] not in STEERING}
    assert not lenient & CAUTIOUS

    for labels in label_sets:
        for label in lenient.intersection(labels):
            other = next(other for other in labels if other != label)
            for length in range(1, len(label)):
                piece = spell(label[:length])[0]
                assert label_scores([(piece, 0.7), (f"{other}.", 0.3)], labels)[label] == 0
