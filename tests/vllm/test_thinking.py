"""A real model that thinks first: SmolLM3 under vLLM, at the address in TEST_THINKING_MODEL_URL."""

import os

import pytest

from chartsieve.models.job import new_job
from chartsieve.models.protocol import Prompt
from chartsieve.models.serving import open_models
from chartsieve.settings import Settings

URL = os.environ.get("TEST_THINKING_MODEL_URL")

pytestmark = [
    pytest.mark.vllm,
    pytest.mark.timeout(3600),
    pytest.mark.skipif(not URL, reason="set TEST_THINKING_MODEL_URL to a server of a model that can think"),
]


def opened(**settings):
    return open_models(Settings(model_urls=[URL], reply_cache=False, model_timeout=1200, **settings))


async def test_its_thinking_is_switched_off_by_default():
    async with opened() as serving:
        await serving.contact()

        assert serving.models.checker.scoring == "first token, top 20"


async def test_the_label_and_the_text_are_read_after_the_thinking():
    prompt = Prompt("Think very briefly. Then reply with one word: yes or no.", "Is ice hot?")
    async with opened(model_thinking=True, thinking_tokens=600) as serving:
        model = serving.models.checker
        await serving.contact()
        with new_job() as job:
            [scores] = await model.choose([prompt], ("yes", "no"))
        text = await model.generate(prompt, 8)

    assert model.scoring == "after thinking, top 20"
    assert job.usage.completion_tokens > 3  # A label and the end of the reply alone would be two.
    assert scores["no"] > 0.5 > scores["yes"]
    assert text.strip("*.").casefold() == "no"
