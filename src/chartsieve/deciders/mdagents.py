"""MDAgents: triage sends a case to one physician, a debating panel or three teams.

Built from the paper's description, with our own prompts. Unlike in the published code, the moderator gets
the opinions even when nobody debates, and the final decider reads all three teams' reports.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from chartsieve.deciders import worked
from chartsieve.deciders.agent import Agent, Consultation, for_referee, poll, sections
from chartsieve.deciders.debate import Debate
from chartsieve.deciders.protocol import Decision
from chartsieve.deciders.recruit import recruit, seat
from chartsieve.logs import get_logger
from chartsieve.models.protocol import Model
from chartsieve.models.slots import all_or_none
from chartsieve.vocabulary import Question

log = get_logger(__name__)

Route = Literal["basic", "intermediate", "advanced"]

_PANEL_SIZE = 5
_TEAM_SIZE = 3
_TEAMS = {
    "assessment": "to make the first assessment of the patient",
    "specialist": "to examine the main problem in depth",
    "review": "to review the other teams' work and recommend an answer",
}
_TRIAGE = (
    "How hard is this question? It is basic if one physician can answer it, intermediate if specialists "
    "must discuss it, and advanced if it needs several teams."
)


@dataclass(frozen=True)
class MDAgents:
    model: Model
    route: Route | None = None  # None lets triage decide
    reply_tokens: int = 300
    rounds: int = 5
    refereed: bool = False

    async def decide(self, record: str, question: Question) -> Decision:
        case = Consultation(self.model, record, question, self.reply_tokens)
        route = self.route or await _triage(case)
        log.info("routed", decider="mdagents", route=route, triaged=self.route is None)
        return await {"basic": self._alone, "intermediate": self._panel, "advanced": self._teams}[route](case)

    async def _alone(self, case: Consultation) -> Decision:
        physician = Agent(case, "the physician in charge")
        examples = worked.worked_examples(with_options=bool(case.options))
        reasoning = await physician.say(worked.TASK, examples=examples)
        return Decision(await physician.conclude("Decide.", sections(("Your reasoning", reasoning))), "basic")

    async def _panel(self, case: Consultation) -> Decision:
        members = seat(case, await recruit(case, _PANEL_SIZE, "to discuss this question"))
        first = await all_or_none(member.say("Give your answer and then your reasons.") for member in members)
        debate = Debate(members, first)
        await debate.run(self.rounds)
        public = await poll(members, debate.board, debate.opinions) if case.options else []
        ballot = "\n".join(f"Specialist {number}: {vote}" for number, vote in enumerate(public, 1) if vote)
        reading = sections(debate.board, ("Final votes", ballot))
        answer = await Agent(case, "the moderator").conclude("Follow the specialists' majority.", reading)
        if not (self.refereed and case.options):
            return Decision(answer, "intermediate")
        return Decision(
            answer, "intermediate", for_referee(case, public, await poll(members, opinions=first))
        )

    async def _teams(self, case: Consultation) -> Decision:
        rosters = await all_or_none(recruit(case, _TEAM_SIZE, purpose) for purpose in _TEAMS.values())
        teams = [seat(case, roster, index * _TEAM_SIZE + 1) for index, roster in enumerate(rosters)]
        reports = ""
        for (name, purpose), team in zip(_TEAMS.items(), teams, strict=True):
            reports = sections(reports, (f"Report of the {name} team", await _report(team, purpose, reports)))
        answer = await Agent(case, "the final decider").conclude("Weigh the teams' reports.", reports)
        if not (self.refereed and case.options):
            return Decision(answer, "advanced")
        members = [member for team in teams for member in team]
        public, private = await all_or_none([poll(members, reports), poll(members)])
        return Decision(answer, "advanced", for_referee(case, public, private))


async def _triage(case: Consultation) -> str:
    return await Agent(case, "the triage physician").pick(_TRIAGE, get_args(Route), default="intermediate")


async def _report(team: Sequence[Agent], purpose: str, earlier: str) -> str:
    """The lead sets the work, the others do it, and the lead writes it up."""
    lead, *others = team
    plan = await lead.say(f"You lead a team formed {purpose}. Say what your team should look into.", earlier)
    briefed = sections(earlier, ("The lead's plan", plan))
    task = f"Your team was formed {purpose}. Report what you find from your specialty."
    found = await all_or_none(member.say(task, briefed) for member in others)
    findings = sections(*((f"From {member.role}", text) for member, text in zip(others, found, strict=True)))
    task = "Write your team's report: its conclusion and then the reasons."
    return await lead.say(task, sections(briefed, findings)) or findings
