import pytest

from chartsieve.models.protocol import ModelDown
from tests.support.endpoint import chat_reply, endpoint
from tests.support.guarded import resolved
from tests.support.records import FINDINGS, PLANTED, request


@pytest.mark.parametrize(
    "reply", [{"answer": "B"}, {"answer": "Reassurance"}, "The final answer is B.", '"B"']
)
async def test_a_named_endpoint_decides_before_and_after_the_cut(reply, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with endpoint(reply) as (url, requests):
        endpoints = {"ours": {"url": url, "token_file": tmp_path / "token"}}
        result = await resolved(request(decider="ours"), endpoints=endpoints)
    assert result["answer"] == "B"
    assert [PLANTED in sent["record"] for sent in requests] == [True, False]
    assert requests[0]["authorization"] == "Bearer secret"


async def test_a_chat_model_can_take_the_record_in_a_role_of_its_own():
    with endpoint(chat_reply("I would choose **B**.")) as (url, requests):
        endpoints = {"ours": {"url": url, "api": "openai", "record_role": "input"}}
        result = await resolved(
            request(FINDINGS, options={"x": "Drug", "y": "Rest"}), endpoints=endpoints, decider="ours"
        )
    assert result["answer"] == "y"
    assert [(m["role"], FINDINGS in m["content"]) for m in requests[0]["messages"]] == [
        ("user", False),
        ("input", True),
    ]


@pytest.mark.parametrize(
    ("reply", "status"), [({"answer": "Z"}, 200), ([], 200), (FINDINGS, 500), (FINDINGS, 302)]
)
async def test_no_usable_reply_is_no_answer_and_is_not_quoted(reply, status):
    with endpoint(reply, status) as (url, _):
        result = await resolved(request(decider="ours"), endpoints={"ours": {"url": url}})
    assert (result["status"], result["answer"]) == ("unavailable", None)
    assert "the endpoint ours" in result["error"]
    assert "cough" not in result["error"]


async def test_a_busy_endpoint_is_an_outage_and_not_the_requests_fault():
    with endpoint("", 503) as (url, _), pytest.raises(ModelDown):
        await resolved(request(decider="ours"), endpoints={"ours": {"url": url}})
