import asyncio
import hmac
import json
import sqlite3

import pytest

from chartsieve.models.cache import CachedModel
from chartsieve.models.protocol import ModelDown, Prompt
from chartsieve.models.store import FILE_NAME, ReplyStore
from tests.support.scripted import ScriptedModel

LABELS = ("yes", "no")
A, B = Prompt("Reply.", "a"), Prompt("Reply.", "b")


class Backend(ScriptedModel):
    def __init__(self, weights="one", failures=0):
        super().__init__()
        self.weights, self.failures = weights, failures

    async def fingerprint(self):
        return self.weights

    async def choose(self, prompts, labels):
        await asyncio.sleep(0.01)
        if self.failures:
            self.failures -= 1
            raise ModelDown("down")
        return await super().choose(prompts, labels)


@pytest.fixture
def cached(tmp_path):
    return lambda backend=None, **store: CachedModel(
        backend or Backend(), ReplyStore(tmp_path, **store), b"key"
    )


async def test_replies_outlive_the_process(cached):
    first, second = cached(), cached()
    replies = await first.choose([A, B, A], LABELS), await first.generate(A, 9)

    assert (await second.choose([A, B, A], LABELS), await second.generate(A, 9)) == replies
    assert (first.backend.prompts, second.backend.prompts) == ([A, B, A], [])


async def test_another_model_prompt_or_set_of_labels_is_a_miss(cached):
    model, other = cached(), cached(Backend("two"))
    await model.choose([A, Prompt("Other.", "a"), Prompt("Reply.", "a", (("x", "no"),))], LABELS)
    await model.choose([A], ("yes", "maybe"))
    await other.choose([A], LABELS)

    assert (len(model.backend.prompts), other.backend.prompts) == (4, [A])


async def test_a_prompt_that_is_already_out_is_not_asked_again(cached):
    model = cached()
    await asyncio.gather(model.choose([A], LABELS), model.choose([A, B], LABELS), model.choose([B], LABELS))

    assert model.backend.prompts == [A, B]


async def test_a_failure_is_neither_cached_nor_shared(cached):
    model = cached(Backend(failures=1))
    first, second = await asyncio.gather(
        *(model.choose([A], LABELS) for _ in range(2)), return_exceptions=True
    )

    assert isinstance(first, ModelDown)
    assert second == [{"yes": 1, "no": 0}]


async def test_the_file_shows_no_reply_and_a_swapped_row_is_a_miss(cached, tmp_path):
    model = cached()
    await model.generate(A, 9)
    await model.generate(Prompt("Reply.", "panel"), 9)
    assert not any(b"Treat" in file.read_bytes() for file in tmp_path.iterdir())

    with sqlite3.connect(tmp_path / FILE_NAME) as db:
        db.execute("UPDATE replies SET sealed = (SELECT sealed FROM replies WHERE rowid = 2)")
    assert await model.generate(A, 9) == "Treat."


async def test_the_oldest_replies_make_room(cached):
    model = cached(capacity=1)
    for prompt in (A, B, B, A):
        await model.choose([prompt], LABELS)

    assert model.backend.prompts == [A, B, A]


async def test_a_damaged_file_does_not_stop_the_work(cached, tmp_path):
    (tmp_path / FILE_NAME).write_bytes(b"not a database" * 100)
    model = cached()

    assert await model.choose([A], LABELS) == await model.choose([A], LABELS)
    assert model.backend.prompts == [A]


async def test_rescaled_scores_of_the_first_release_are_kept_but_not_used(cached, tmp_path):
    content = json.dumps(["one", LABELS, A.system, A.examples, A.user]).encode()
    old_key, rescaled = hmac.digest(b"key", b"reply cache\0" + content, "sha512"), {"yes": 0.07, "no": 0.93}
    ReplyStore(tmp_path).put({old_key: rescaled})

    assert await cached().choose([A], LABELS) == [{"yes": 1, "no": 0}]
    assert ReplyStore(tmp_path).get([old_key]) == {old_key: rescaled}
