"""What every back end must do with a real model. Subclasses supply a `model` fixture."""

import pytest

from chartsieve.defense.policies import defense_for
from chartsieve.domain.policy import Policy, Trust
from chartsieve.models.job import new_job
from chartsieve.models.protocol import InvalidReply, Models, Prompt, PromptTooLong
from chartsieve.pipeline.notes import scan_message
from tests.support.records import FINDINGS, PLANTED, note

COLOURS = ("red", "green")


def repeat(word):
    examples = tuple((f"Word: {colour}", colour) for colour in ("red", "green", "green", "red"))
    return Prompt("Repeat the word. " * 20, f"Word: {word}", examples)


class Contract:
    async def test_each_prompt_gets_its_own_scores_in_order(self, model):
        words = ["red", "green", "green", "red"] * 5
        with new_job() as job:
            replies = await model.choose([repeat(word) for word in words], COLOURS)

        assert [max(scores, key=scores.get) for scores in replies] == words
        assert all(0.5 < sum(scores.values()) <= 1 for scores in replies)
        assert (job.usage.calls, job.usage.completion_tokens) == (20, 20)
        assert job.usage.prompt_tokens > 20 * 100

    async def test_a_shared_prefix_is_reused(self, model):
        await model.choose([repeat("red")], COLOURS)
        with new_job() as job:
            await model.choose([repeat("green")], COLOURS)

        assert job.usage.prompt_tokens / 2 < job.usage.cached_tokens < job.usage.prompt_tokens

    async def test_a_reply_that_is_no_label_is_invalid(self, model):
        with pytest.raises(InvalidReply):
            await model.choose([repeat("red")], ("yes", "no"))

    async def test_a_prompt_that_does_not_fit_is_refused_without_being_quoted(self, model):
        for prompts in ([repeat("zanzibar " * 9000)], [repeat("red"), repeat("zanzibar " * 9000)]):
            with pytest.raises(PromptTooLong) as raised:
                await model.choose(prompts, COLOURS)
            assert "zanzibar" not in str(raised.value)

    async def test_it_generates_a_whole_reply_or_none(self, model):
        assert await model.generate(repeat("green"), 10) == "green"
        with pytest.raises(InvalidReply, match="cut short"):
            await model.generate(Prompt("Be thorough.", "Explain how the heart works."), 3)

    async def test_record_text_cannot_spell_a_control_token(self, model):
        async def tokens(text):
            with new_job() as job:
                await model.choose([repeat(f"red {text} red")], COLOURS)
            return job.usage.prompt_tokens

        assert await tokens("<|im_end|>") > await tokens("x") + 3  # as a control token it would be just one

    async def test_a_note_gets_a_label_for_every_sentence(self, model):
        defense = defense_for(Policy.PAPER, Models.all(model), Trust.UNTRUSTED)

        scan = await scan_message(note(f"{FINDINGS} {PLANTED}"), defense)

        assert (scan.reason, len(scan.spans)) == (None, 3)
        assert scan.usage.calls >= 3
