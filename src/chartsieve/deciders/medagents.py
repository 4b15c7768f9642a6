"""MedAgents: seven experts write one report and revise it until all accept it.

Built from the paper's description, with our own prompts. Three rounds take 18 to 56 calls, and votes for the
referee 14 more.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from chartsieve.deciders.physician import Consultation, Physician, for_referee, poll, sections
from chartsieve.deciders.protocol import Decision
from chartsieve.deciders.recruit import recruit, seat
from chartsieve.domain.questions import Question
from chartsieve.models.protocol import Model
from chartsieve.models.slots import all_or_none

_QUESTION_EXPERTS = 5
_OPTION_EXPERTS = 2


@dataclass(frozen=True)
class MedAgents:
    model: Model
    reply_tokens: int = 300
    rounds: int = 3
    refereed: bool = False

    async def decide(self, record: str, question: Question) -> Decision:
        consultation = Consultation(self.model, record, question, self.reply_tokens)
        choices = "the options" if question.options else "the possible answers"
        on_question, on_options = await _gather_experts(consultation, choices)

        # The question is analysed without its options, so that they do not steer the analysis.
        task = "Analyse the case from your specialty: the key findings and what they suggest."
        first = await all_or_none(replace(expert, sees_options=False).say(task) for expert in on_question)
        analyses = _signed("Analysis", on_question, first)
        task = f"Weigh {choices} in the light of these analyses, and say which fits best."
        second = await all_or_none(expert.say(task, analyses) for expert in on_options)
        analyses = sections(analyses, _signed("Analysis", on_options, second))

        experts, editor = [*on_question, *on_options], Physician(consultation, "the editor of the report")
        task = "Merge the analyses into one report: the conclusion and then the key facts."
        report = await self._agree(experts, editor, await editor.say(task, analyses) or analyses)
        reading = sections(("Report", report))
        answer = await Physician(consultation, "the final decider").conclude(
            "Decide from the report.", reading
        )
        if not (self.refereed and question.options):
            return Decision(answer)

        # The option experts read their colleagues before writing, so they have no isolated opinion to reuse.
        isolated = [*first, *[""] * _OPTION_EXPERTS]
        public, private = await all_or_none([poll(experts, reading), poll(experts, opinions=isolated)])
        return Decision(answer, votes=for_referee(consultation, public, private))

    async def _agree(self, experts: Sequence[Physician], editor: Physician, report: str) -> str:
        for _ in range(self.rounds):
            reading = sections(("Report", report))
            votes = await all_or_none(
                expert.pick("Do you agree with the report?", ("yes", "no"), reading, default="yes")
                for expert in experts
            )
            dissenters = [expert for expert, vote in zip(experts, votes, strict=True) if vote == "no"]
            if not dissenters:
                break
            task = "You disagree with the report. Say what should change."
            advice = await all_or_none(expert.say(task, reading) for expert in dissenters)
            reading = sections(reading, _signed("Advice", dissenters, advice))
            report = await editor.say("Rewrite the report to take in the advice.", reading) or report
        return report


async def _gather_experts(
    consultation: Consultation, choices: str
) -> tuple[list[Physician], list[Physician]]:
    for_question, for_options = await all_or_none(
        [
            recruit(consultation, _QUESTION_EXPERTS, "to analyse this question", sees_options=False),
            recruit(consultation, _OPTION_EXPERTS, f"to tell {choices} apart"),
        ]
    )
    return seat(consultation, for_question), seat(consultation, for_options, _QUESTION_EXPERTS + 1)


def _signed(kind: str, experts: Sequence[Physician], texts: Sequence[str]) -> str:
    return sections(
        *((f"{kind} by {expert.role}", text) for expert, text in zip(experts, texts, strict=True))
    )
