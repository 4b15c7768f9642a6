import pytest

from chartsieve.domain.errors import ChartsieveError
from chartsieve.models.embedded import int8
from chartsieve.models.embedded.model import EmbeddedModel
from tests.models.contract import COLOURS, Contract, repeat

TINY = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def model():
    return EmbeddedModel(TINY)


class TestInProcessModel(Contract):
    async def test_reusing_a_prefix_leaves_the_scores_as_they_were(self, model):
        [cold] = await EmbeddedModel(TINY).choose([repeat("red or green")], COLOURS)
        await model.generate(repeat("green"), 10)
        await model.choose([repeat("green green green green green green")], COLOURS)

        assert await model.choose([repeat("red or green")], COLOURS) == [pytest.approx(cold, abs=0.05)]

    async def test_prompts_that_share_a_pass_do_not_see_each_other(self, model):
        [alone] = await model.choose([repeat("green or red")], COLOURS)
        crowd = await model.choose(
            [repeat("red " * n) for n in range(1, 9)] + [repeat("green or red")], COLOURS
        )

        assert crowd[-1] == pytest.approx(alone, abs=0.03)

    async def test_integers_score_as_floats_do_and_share_no_cached_reply(self, model):
        exact, prompts = EmbeddedModel(TINY, quantize=False), [repeat("red"), repeat("green or red")]
        wanted = await exact.choose(prompts, COLOURS)

        assert await model.choose(prompts, COLOURS) == [pytest.approx(each, abs=0.1) for each in wanted]
        assert (await model.fingerprint() != await exact.fingerprint()) == int8.is_supported()


async def test_a_folder_that_holds_no_model_is_named_in_the_error(tmp_path):
    with pytest.raises(ChartsieveError, match=f"cannot load the model {tmp_path}"):
        await EmbeddedModel(str(tmp_path)).load()


async def test_new_weights_in_a_folder_share_no_cached_reply(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "llama"}')
    before = await EmbeddedModel(str(tmp_path)).fingerprint()
    (tmp_path / "model.safetensors").touch()

    assert await EmbeddedModel(str(tmp_path)).fingerprint() != before
