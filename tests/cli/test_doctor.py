"""What `doctor` says of the models. Its checks of the broker are in test_kafka_commands.py."""

from contextlib import AsyncExitStack

import pytest

from chartsieve.cli.doctor import _models
from chartsieve.settings import Settings
from tests.support.family_server import GPT_OSS, FamilyServer
from tests.support.scripted import scripted_answer

ROLES = ["labeler", "screener", "checker", "decider"]


@pytest.fixture
def complaints(tmp_path):
    async def of(role, server):
        async with AsyncExitStack() as stack:
            sound = FamilyServer()
            for started in (sound, server):
                stack.push_async_callback((await started.start()).stop)
            roles = {role: {"urls": [server.url]}}
            settings = Settings(model_urls=[sound.url], roles=roles, policy="paper", data_dir=tmp_path)
            return [(check.level, check.remark) async for check in _models(settings) if check.level != "ok"]

    return of


def answering(answer):
    server = FamilyServer(name="other")
    server.answer = lambda user, labels: scripted_answer(user, labels) if "snow" in user else answer(labels)
    return server


@pytest.mark.parametrize("role", ROLES)
async def test_a_sound_thinking_model_passes(complaints, role):
    assert await complaints(role, FamilyServer(thought=GPT_OSS, parser="vllm")) == []


@pytest.mark.parametrize("role", ROLES)
async def test_the_role_whose_model_gives_no_label_is_named(complaints, role):
    assert await complaints(role, answering(lambda labels: "Certainly")) == [
        ("fail", f"the {role}, other, cannot be used: the model's reply was none of the allowed answers")
    ]


@pytest.mark.parametrize(("role", "answer"), list(zip(ROLES, ["history", "no", "yes", "A"], strict=True)))
async def test_a_model_that_always_says_the_same_gets_a_warning(complaints, role, answer):
    [(level, remark)] = await complaints(role, answering(lambda labels: answer))

    assert level == "warn"
    assert remark.startswith(f"the {role}, other,")
    assert remark.endswith("use a stronger one")


@pytest.mark.parametrize(("role", "window", "level"), [("labeler", 400, "fail"), ("checker", 1300, "warn")])
async def test_a_context_that_is_too_short_is_named(complaints, role, window, level):
    [complaint] = await complaints(role, FamilyServer(window=window))

    assert complaint[0] == level
    assert "OLLAMA_CONTEXT_LENGTH" in complaint[1]
