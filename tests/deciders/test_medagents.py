import string

import pytest

from chartsieve.deciders.medagents import MedAgents
from chartsieve.deciders.protocol import Decision
from chartsieve.domain.questions import Question, Vote
from chartsieve.models.protocol import InvalidReply
from tests.deciders.test_mdagents import QUESTION, RECORD, Committee


@pytest.mark.parametrize(
    ("vote", "settings", "calls"),
    [
        ("yes", {}, 18),
        ("Hmm", {}, 18),
        ("no", {}, 56),
        ("no", {"rounds": 1}, 26),
        ("yes", {"refereed": True}, 32),
    ],
)
async def test_calls_depend_on_dissent(vote, settings, calls):
    model = Committee({"Do you agree": vote})
    assert (await MedAgents(model, **settings).decide(RECORD, QUESTION)).answer == "scan"
    assert len(model.prompts) == calls
    assert model.most_running >= 7
    assert len({(prompt.system, prompt.examples) for prompt in model.prompts}) == 1
    assert all(prompt.user.startswith(f"Record:\n{RECORD}\n\nQuestion:") for prompt in model.prompts)


async def test_analyses_flow_from_question_to_options_to_report():
    model = Committee()
    await MedAgents(model).decide(RECORD, QUESTION)
    first, second = model.said("Analyse the case"), model.said("Weigh the options")
    assert (len(first), len(second)) == (5, 2)
    assert not any("Ultrasound" in prompt.user for prompt in model.asked("Analyse the case"))
    assert all(text in prompt.user for text in first for prompt in model.asked("Weigh the options"))
    assert all(text in model.asked("Merge")[0].user for text in first + second)
    assert model.said("Merge")[0] in model.prompts[-1].user


async def test_only_dissenters_advise_and_the_answer_comes_from_the_revision():
    model = Committee(
        {
            "specialist 6 .*Do you agree": lambda user: "yes" if "Revised." in user else "no",
            "Do you agree": "yes",
            "Merge": "Draft.",
            "Rewrite": "Revised.",
        }
    )
    await MedAgents(model).decide(RECORD, QUESTION)
    [advice], [rewrite] = model.said("should change"), model.asked("Rewrite")
    assert advice in rewrite.user
    assert len(model.asked("Do you agree")) == 14
    assert "Revised." in model.prompts[-1].user
    assert "Draft." not in model.prompts[-1].user


async def test_an_empty_report_or_revision_loses_no_analysis():
    model = Committee({"Do you agree": "no", "editor": ""})
    await MedAgents(model).decide(RECORD, QUESTION)
    assert all(text in model.prompts[-1].user for text in model.said("Analyse the case|Weigh"))


async def test_private_votes_are_cast_without_any_colleagues_words():
    model = Committee({"specialist [17] .*one letter": lambda user: "B" if "Report:" in user else "C"})
    decision = await MedAgents(model, refereed=True).decide(RECORD, QUESTION)
    assert list(decision.votes) == [
        Vote(f"specialist-{number}", "scan", "cut" if number in (1, 7) else "scan") for number in range(1, 8)
    ]
    written = [text for text in model.replies.values() if text.startswith("<text")]
    private = [prompt for prompt in model.asked("specialist.*one letter") if "Report:" not in prompt.user]
    seen = [[text for text in written if text in prompt.user] for prompt in private]
    assert seen == [*([own] for own in model.said("Analyse the case")), [], []]


async def test_options_run_past_e():
    question = Question("Which?", {str(n): f"Drug {name}" for n, name in enumerate(string.ascii_lowercase)})
    assert await MedAgents(Committee({"one letter": "J"})).decide(RECORD, question) == Decision("9")


async def test_only_a_free_text_answer_must_be_whole():
    model = Committee({"one or two sentences": "Scan the leg."})
    decision = await MedAgents(model, refereed=True).decide(RECORD, Question("What next?"))
    assert decision == Decision("Scan the leg.")
    assert model.whole == model.prompts[-1:]
    assert len(model.prompts) == 18


async def test_an_off_label_final_answer_fails():
    with pytest.raises(InvalidReply):
        await MedAgents(Committee({"final decider": "Hmm"})).decide(RECORD, QUESTION)
