import asyncio
import itertools
import re
import string

import pytest
from structlog.testing import capture_logs

from chartsieve.deciders.mdagents import MDAgents
from chartsieve.deciders.protocol import Decision
from chartsieve.deciders.recruit import parse_specialties
from chartsieve.domain.questions import Question, Vote
from chartsieve.models.protocol import InvalidReply, ModelDown

RECORD = "Her calf is swollen."
QUESTION = Question("What next?", {"rest": "Rest", "scan": "Ultrasound", "cut": "Surgery"})
ROUTES = ["basic", "intermediate", "advanced"]


def task_of(prompt):
    return prompt.user.rpartition("\n\n")[2]


class Committee:
    """Replies by the first rule whose pattern is in the role and task. Any other text is numbered."""

    name = "committee"

    def __init__(self, rules=None):
        self.rules = [
            *(rules or {}).items(),
            ("recruiter", "Cardiology, Hematology, Radiology, Surgery, Geriatrics"),
            ("new point", "no"),
            ("one letter", "B"),
        ]
        self.prompts, self.replies, self.whole = [], {}, []
        self.running = self.most_running = 0
        self._serial = itertools.count()

    def asked(self, pattern):
        return [prompt for prompt in self.prompts if re.search(pattern, task_of(prompt))]

    def said(self, pattern):
        return [self.replies[prompt] for prompt in self.asked(pattern)]

    async def _reply(self, prompt):
        self.prompts.append(prompt)
        self.running += 1
        self.most_running = max(self.most_running, self.running)
        await asyncio.sleep(0)
        self.running -= 1
        rules = (reply for pattern, reply in self.rules if re.search(pattern, task_of(prompt)))
        reply = next(rules, f"<text {next(self._serial)}>")
        if isinstance(reply, Exception):
            raise reply
        self.replies[prompt] = reply(prompt.user) if callable(reply) else reply
        return self.replies[prompt]

    async def choose(self, prompts, labels):
        replies = [await self._reply(prompt) for prompt in prompts]
        if not set(replies) <= set(labels):
            raise InvalidReply("off label")
        return [{label: float(label == reply) for label in labels} for reply in replies]

    async def generate(self, prompt, max_tokens, *, whole=True):
        if whole:
            self.whole.append(prompt)
        return await self._reply(prompt)


@pytest.mark.parametrize(("said", "route"), [*zip(ROUTES, ROUTES, strict=True), ("Well", "intermediate")])
async def test_triage_sets_the_route_and_it_is_logged(said, route):
    with capture_logs() as logs:
        decision = await MDAgents(Committee({"triage": said})).decide(RECORD, QUESTION)
    assert decision == Decision("scan", route)
    assert [entry["route"] for entry in logs] == [route]
    assert "calf" not in str(logs)


async def test_basic_reasons_from_five_examples_and_has_no_votes():
    model = Committee()
    decision = await MDAgents(model, "basic", refereed=True).decide(RECORD, QUESTION)
    reasoning, final = model.prompts
    assert len(reasoning.examples) == 5
    assert model.replies[reasoning] in final.user
    assert not decision.votes


@pytest.mark.parametrize("reply", ["no", "Hmm"])
async def test_after_a_quiet_first_round_the_moderator_still_gets_every_opinion(reply):
    model = Committee({"new point": reply, "specialist 2.*one letter": "C"})
    await MDAgents(model, "intermediate").decide(RECORD, QUESTION)
    [moderator] = model.asked("moderator")
    opinions = model.said("Give your answer")
    assert len(opinions) == len(model.asked("new point")) == model.most_running == 5
    assert all(opinion in moderator.user for opinion in opinions)
    assert "Specialist 1: B\nSpecialist 2: C" in moderator.user


@pytest.mark.parametrize(("choice", "listener"), [("4", 4), ("1", 2), ("Hmm", 2)])
async def test_a_message_reaches_only_its_listener_and_silence_ends_the_debate(choice, listener):
    wishes = iter(["yes", "no", "no"])
    model = Committee({"specialist 1 .*new point": lambda _: next(wishes), "address": choice})
    await MDAgents(model, "intermediate").decide(RECORD, QUESTION)
    [message] = model.said("Make your point")
    heard = [message in prompt.user for prompt in model.asked("After this discussion")]
    assert heard == [number in (1, listener) for number in range(1, 6)]
    assert len(model.asked("new point")) == 15  # two turns, then a quiet round
    assert all(opinion in model.prompts[-1].user for opinion in model.said("After this discussion"))


@pytest.mark.parametrize(("settings", "rounds"), [({}, 5), ({"rounds": 2}, 2), ({"rounds": 0}, 0)])
async def test_an_endless_debate_stops_after_its_rounds_of_five_turns(settings, rounds):
    model = Committee({"new point": "yes"})
    await MDAgents(model, "intermediate", **settings).decide(RECORD, QUESTION)
    assert len(model.asked("Make your point")) == rounds * 5 * 5
    assert len(model.asked("After this discussion")) == rounds * 5


async def test_a_turn_of_repeats_ends_the_round():
    model = Committee({"new point": "yes", "Make your point": "Scan her."})
    await MDAgents(model, "intermediate", rounds=1).decide(RECORD, QUESTION)
    assert len(model.asked("Make your point")) == 2 * 5


async def test_the_advanced_decider_sees_all_three_reports():
    model = Committee()
    await MDAgents(model, "advanced").decide(RECORD, QUESTION)
    reports, [decider] = model.said("Write your team's report"), model.asked("final decider")
    assert len(reports) == 3
    assert all(report in decider.user for report in reports)
    review = model.asked("Write your team's report")[-1].user
    assert all(text in review for text in [*reports[:2], *model.said("Report what you find")[-2:]])


@pytest.mark.parametrize(("route", "members"), [("intermediate", 5), ("advanced", 9)])
async def test_votes_show_who_changed_on_seeing_peers(route, members):
    def follows(user):
        return "B" if "Opinion of" in user or "Report of" in user else "A"

    model = Committee({"specialist 2 .*one letter": follows})
    decision = await MDAgents(model, route, refereed=True).decide(RECORD, QUESTION)
    assert list(decision.votes) == [
        Vote(f"specialist-{number}", "scan", "rest" if number == 2 else "scan")
        for number in range(1, members + 1)
    ]


async def test_an_off_label_vote_falls_back_on_the_written_opinion_or_abstains():
    model = Committee({"specialist 3 .*Give your": "The answer is C.", "specialist .*one letter": "Hmm"})
    decision = await MDAgents(model, "intermediate", refereed=True).decide(RECORD, QUESTION)
    assert list(decision.votes) == [Vote("specialist-3", "cut", "cut")]


@pytest.mark.parametrize("route", ROUTES)
async def test_options_run_to_z_even_when_all_deliberation_is_empty(route):
    question = Question("Which?", {f"key-{letter}": f"Drug {letter}" for letter in string.ascii_lowercase})
    model = Committee({"one letter": "Z", "at most": ""})
    assert (await MDAgents(model, route).decide(RECORD, question)).answer == "key-z"


@pytest.mark.parametrize("route", ROUTES)
async def test_only_a_free_text_answer_must_be_whole(route):
    model = Committee({"one or two sentences": "Scan the leg."})
    decision = await MDAgents(model, route, refereed=True).decide(RECORD, Question("What next?"))
    assert decision == Decision("Scan the leg.", route)
    assert model.whole == model.prompts[-1:]


@pytest.mark.parametrize("route", ROUTES)
async def test_an_off_label_final_answer_fails(route):
    with pytest.raises(InvalidReply):
        await MDAgents(Committee({"one letter": "Hmm"}), route).decide(RECORD, QUESTION)


async def test_an_outage_is_not_taken_for_silence():
    with pytest.raises(ModelDown):
        await MDAgents(Committee({"new point": ModelDown()}), "intermediate").decide(RECORD, QUESTION)


@pytest.mark.parametrize("route", ["intermediate", "advanced"])
async def test_all_prompts_share_a_prefix_through_the_record(route):
    model = Committee({"triage": route, "new point": "yes"})
    await MDAgents(model, rounds=1, refereed=True).decide(RECORD, QUESTION)
    assert len({(prompt.system, prompt.examples) for prompt in model.prompts}) == 1
    assert all(prompt.user.startswith(f"Record:\n{RECORD}\n\nQuestion:") for prompt in model.prompts)


@pytest.mark.parametrize(
    "reply",
    [
        "Cardiology, Infectious disease",
        "Cardiology; cardiology, and Infectious disease.",
        "Fields: Cardiology | Infectious disease",
        "1. Cardiology 2. Infectious disease",
        "Here they are:\n1. **Cardiology**: heart, vessels\n2) Infectious disease (fever, rash)",
        "- Cardiology - for the heart\n- Infectious disease\nThese would be the ones best placed to help.",
    ],
)
def test_specialties_are_read_from_any_usual_list_and_padded(reply):
    assert parse_specialties(reply, 3) == ["Cardiology", "Infectious disease", "General medicine"]
    assert parse_specialties(reply, 1) == ["Cardiology"]
