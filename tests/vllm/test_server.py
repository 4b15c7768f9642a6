"""The contract against a real server: vLLM on the CPU, or the one that TEST_MODEL_URL names."""

import os

import pytest

from chartsieve.models.job import new_job
from chartsieve.models.pool.abilities import Abilities
from chartsieve.models.serving import open_models
from chartsieve.settings import Settings
from tests.models.contract import COLOURS, Contract, repeat
from tests.support.vllm import real_vllm

pytestmark = pytest.mark.vllm


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    if given := os.environ.get("TEST_MODEL_URL"):
        yield given
        return
    with real_vllm("HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path_factory.mktemp("vllm")) as started:
        yield started


@pytest.fixture
async def model(url):
    async with open_models(Settings(model_urls=[url], reply_cache=False, model_timeout=500)) as serving:
        yield serving.models.labeler


class TestServer(Contract):
    @pytest.mark.skipif("TEST_MODEL_URL" in os.environ, reason="other servers lack some of vLLM's abilities")
    async def test_all_of_vllms_abilities_are_found_and_work(self, model):
        with new_job(urgent=True):
            replies = await model.choose([repeat("red"), repeat("green")], COLOURS)

        assert model.replicas[0].server.abilities == Abilities(
            enable_thinking=False, effort_switch=True, top_logprobs=20, priority=True, batches=True
        )
        assert replies[0]["red"] > 0.5 > replies[1]["red"]
