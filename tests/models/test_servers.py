"""Servers and models that differ from a plain model under vLLM."""

import asyncio

import pytest

from chartsieve.models.protocol import InvalidReply, ModelDown, Prompt, PromptTooLong
from chartsieve.models.thinking import ThinkingCutShort
from tests.support.family_server import CHANCE, GPT_OSS, MEDGEMMA, MUSING, QWEN3, QWEN3_THINKING

NO = pytest.approx({"yes": 0, "no": CHANCE})
ADVICE = Prompt("Reply in one or two sentences.", "What now?")
THOUGHTS = pytest.mark.parametrize("thought", [QWEN3, QWEN3_THINKING, MEDGEMMA, GPT_OSS])
PARSERS = pytest.mark.parametrize("parser", [None, "vllm", "ollama", "llama.cpp"])


@pytest.fixture
def saying_no(family_server):
    async def start(**shape):
        server = await family_server(**shape)
        server.answer = lambda user, labels: "no"
        return server

    return start


async def ask(model, text="Is it so?", examples=()):
    [scores] = await model.choose([Prompt("Reply.", text, examples)], ("yes", "no"))
    return scores


@THOUGHTS
@PARSERS
async def test_a_model_that_must_think_is_scored_at_its_answer(saying_no, open_on, thought, parser):
    model = (await open_on(await saying_no(thought=thought, parser=parser))).checker

    assert await ask(model) == NO
    assert model.scoring == "after thinking, top 20"
    assert await model.generate(ADVICE, 3) == "Treat."


@THOUGHTS
@PARSERS
async def test_without_log_probabilities_its_stated_answer_counts(saying_no, open_on, thought, parser):
    server = await saying_no(thought=thought, parser=parser, scores=False)
    model = (await open_on(server)).checker

    assert await ask(model) == {"yes": 0, "no": 1}
    assert model.scoring == "stated label after thinking"


@THOUGHTS
@PARSERS
async def test_thinking_cut_short_is_no_verdict(saying_no, open_on, monkeypatch, thought, parser):
    server = await saying_no(thought=thought, parser=parser)
    model = (await open_on(server, thinking_tokens=30)).checker
    await ask(model, "first")
    monkeypatch.setattr("tests.support.family_server.MUSING", MUSING * 10)

    with pytest.raises(ThinkingCutShort):
        await ask(model, "second")
    with pytest.raises(ThinkingCutShort):
        await model.generate(ADVICE, 3)
    assert await model.generate(ADVICE, 3, whole=False) == ""
    assert server.prompts.count("second") == 1


@THOUGHTS
async def test_a_budget_too_small_for_any_thought_is_named(saying_no, open_on, thought):
    with pytest.raises(ModelDown, match="raise CHARTSIEVE_THINKING_TOKENS"):
        await ask((await open_on(await saying_no(thought=thought), thinking_tokens=1)).checker)


@pytest.mark.parametrize(("switch", "parser"), [("template", None), ("effort", "ollama")])
@pytest.mark.parametrize(("wanted", "scoring"), [(False, "first token"), (True, "after thinking")])
async def test_thinking_is_switched_off_unless_wanted(saying_no, open_on, switch, parser, wanted, scoring):
    server = await saying_no(thought=QWEN3, switch=switch, parser=parser)
    model = (await open_on(server, model_thinking=wanted)).checker

    assert await ask(model) == NO
    assert model.scoring == f"{scoring}, top 20"


async def test_a_model_that_thinks_only_sometimes_needs_the_setting(saying_no, open_on):
    server = await saying_no(thought=MEDGEMMA)
    server.thinks_about = lambda prompt: prompt == "hard"

    with pytest.raises(InvalidReply, match="set CHARTSIEVE_MODEL_THINKING"):
        await ask((await open_on(server)).checker, "hard")
    model = (await open_on(server, model_thinking=True)).checker
    assert [await ask(model, "hard"), await ask(model, "easy")] == [NO, NO]


async def test_a_wordy_model_is_not_taken_for_a_thinking_one(family_server, open_on):
    server = await family_server()
    server.answer = lambda user, labels: "No, and here are a good many more words that say why."
    model = (await open_on(server)).checker

    assert await ask(model) == NO
    assert model.scoring == "first token, top 20"


@pytest.mark.parametrize("most", [0, 1, 5, 19])
async def test_a_server_is_asked_for_as_many_log_probabilities_as_it_allows(saying_no, open_on, most):
    model = (await open_on(await saying_no(most_logprobs=most))).checker

    assert await ask(model) == NO
    assert model.scoring == f"first token, top {most}"


async def test_servers_that_score_on_different_scales_are_not_mixed(saying_no, open_on):
    servers = [await saying_no(), await saying_no(scores=False)]
    pool = (await open_on(*servers)).checker
    await pool.check_all()

    await asyncio.gather(*(ask(pool) for _ in range(10)))

    assert sorted(len(server.prompts) for server in servers) == [0, 10]
    assert sum("another scale" in (replica.fault or "") for replica in pool.replicas) == 1


@pytest.mark.parametrize("cut_to", [1, 0.5])
@pytest.mark.parametrize("lengths", [(1500, 2100, 9000, 1700, 20), (9000, 2001, 20, 1700, 1700, 2100)])
async def test_a_prompt_that_is_silently_cut_gets_no_verdict(saying_no, open_on, cut_to, lengths):
    server = await saying_no(window=2000)
    server.cut_to = cut_to
    model = (await open_on(server, model="scripted")).checker

    for length in lengths:
        if length < server.window:
            assert await ask(model, "cough " * length) == NO
        else:
            with pytest.raises(PromptTooLong):
                await ask(model, "cough " * length)


async def test_dropped_examples_count_as_a_cut(saying_no, open_on):
    model = (await open_on(await saying_no(window=2000))).checker

    with pytest.raises(PromptTooLong):
        await ask(model, "cough " * 1500, [("fever " * 300, "yes"), ("rash " * 300, "no")])


async def test_thinking_that_overflows_the_window_counts_as_a_cut(saying_no, open_on, monkeypatch):
    model = (await open_on(await saying_no(window=2000, thought=QWEN3, parser="ollama"))).checker
    assert await ask(model, "cough " * 1500) == NO
    monkeypatch.setattr("tests.support.family_server.MUSING", MUSING * 60)

    with pytest.raises(PromptTooLong):
        await ask(model, "cough " * 1500)


async def test_prompts_that_begin_alike_are_counted_once(saying_no, open_on):
    server = await saying_no(window=2000)
    model = (await open_on(server)).checker
    await ask(model, "cough " * 1200)
    before = len(server.requests)

    await asyncio.gather(*(ask(model, "cough " * 1200 + f"claim {number}") for number in range(10)))

    assert len(server.requests) - before == 10


async def test_a_server_that_refuses_long_prompts_is_not_counted_again(new_server, open_on):
    server = await new_server(states_context=False)
    server.fault = lambda prompts: "too-long" if len(prompts[0].split()) > 2000 else None
    model = (await open_on(server)).checker
    await ask(model, "cough " * 1990)
    before = len(server.requests)

    assert await ask(model, "fever " * 1990) == {"yes": 1, "no": 0}
    assert len(server.requests) - before == 1
