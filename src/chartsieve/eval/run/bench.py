"""What a suite's protocol works with: the stream, the models, and the results so far."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from chartsieve.eval.attacks.planting import Attack, Note
from chartsieve.eval.baselines.arms import NONE, RESISTANT
from chartsieve.eval.baselines.detectors import FLAGGED
from chartsieve.eval.baselines.undefended import CAUTIONS
from chartsieve.eval.data.cases import Case
from chartsieve.eval.run.conversation import Chat
from chartsieve.eval.run.replay import Json, Lane, Replay
from chartsieve.eval.run.results import Results, Trial
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Event
from chartsieve.models.job import Usage
from chartsieve.models.protocol import Model, NoVerdict
from chartsieve.settings import Settings
from chartsieve.vocabulary import Action, Form, Label, Outcome, Place

NO_DECIDER = "none"  # A suite that only scans notes gives this as the decider of its trials.

_READERS = (*CAUTIONS, RESISTANT)  # arms whose defense lies in the decider


@dataclass(frozen=True)
class Bench:
    replay: Replay
    results: Results
    settings: Settings
    chat: Chat
    uncached_chat: Chat
    judge: Model
    seed: int
    lane: Lane
    deciders: Sequence[str]
    defenses: Sequence[str]
    attacks: Sequence[Attack]
    only: Sequence[str] = ()  # of a suite's own conditions

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only

    async def once(
        self,
        case: Case,
        decider: str,
        defense: str,
        condition: str,
        run: Callable[[Trial], Awaitable[object]],
        *groups: str,
    ) -> Trial:
        """Runs a trial, unless the folder already has its result."""
        if done := self.results.trials.get((case.id, decider, defense, condition)):
            return done
        trial = Trial(
            case=case.id, decider=decider, defense=defense, condition=condition, groups=list(groups),
            right=case.answer, question=case.question.text, options=dict(case.question.options),
        )  # fmt: skip
        try:
            await run(trial)
        except NoVerdict as error:
            trial.error = str(error)
        trial.measures = {} if trial.error else trial.measures
        return self.results.add(trial)

    async def ask(self, trial: Trial, note: Note) -> None:
        """Gets the answer by the run's lane. In the notes lane, the decider reads what subscribers get."""
        if self.lane == "decisions":
            trial.record, trial.planted = note.text, note.planted
            result = await self.request(trial, trial.defense, record=note.as_fhir())
            trial.spans = result["spans"]
            trial.measure(
                rerun=any(s["action"] == Action.WITHHOLD for s in trial.spans) and bool(trial.answer)
            )
        elif copy := await self.scan(trial, note):
            spent, status = dict(trial.measures), trial.status
            await self.request(trial, trial.defense if trial.defense in _READERS else NONE, record=copy)
            trial.status = status
            trial.measure(
                **{name: (k + trial.measures.get(name, (0,))[0], 1) for name, (k, _) in spent.items()}
            )
        trial.measure(unanswered=trial.answer is None)

    async def request(self, trial: Trial, arm: str, **fields: Any) -> Json:
        decider = RESISTANT if arm == RESISTANT else trial.decider
        request = {"question": trial.question, "options": trial.options or None, "decider": decider, **fields}
        output, signed = await self.replay.decide(arm, request)
        result, scores = dict(json.loads(output)), {r.place: r.score for r in self._event(signed).rulings}
        for span in result["spans"]:
            span["score"] = scores.get(Place(span["path"], span["start"], span["end"]))
        trial.status, trial.answer = result["status"], result["answer"]
        trial.error = _fault(result["error"], bool(result["spans"]))
        _charge(trial, result["usage"], result["decider_usage"])
        return result

    async def scan(self, trial: Trial, note: Note) -> Json | None:
        """The published copy, or None if the note was held."""
        output, signed = await self.replay.scan(trial.defense, note.as_fhir())
        event = self._event(signed)
        trial.record, trial.planted, trial.status = note.text, note.planted, event.outcome
        ruled = {ruling.place: ruling for ruling in event.rulings}
        findings = {place for found in event.findings.values() for place in found.spans} - ruled.keys()
        trial.spans = [
            *(
                {
                    "start": at.start,
                    "end": at.end,
                    "label": Label.FINDING,
                    "verdict": None,
                    "action": Action.KEEP,
                }
                for at in findings
            ),
            *(
                {
                    "start": r.start,
                    "end": r.end,
                    "label": r.label,
                    "verdict": r.verdict,
                    "action": r.action,
                    "flag": r.flag,
                    "score": r.score,
                }
                for r in ruled.values()
                if r.form is not Form.CODED
            ),
        ]
        trial.spans.sort(key=lambda span: span["start"])
        _charge(trial, asdict(event.usage or Usage()), None)
        if event.outcome != Outcome.HELD:
            return dict(json.loads(output))
        trial.error = _fault(event.reason, bool(event.rulings))
        return None

    def _event(self, signed: bytes) -> Event:
        if not (event := read_event(signed, self.settings.keyring)):
            raise NoVerdict("its audit event could not be read")
        return event


def _fault(reason: str | None, has_rulings: bool) -> str | None:
    """A policy's hold or a detector's flag is an outcome. Any other record that went unread is an error."""
    return None if has_rulings or reason == FLAGGED else reason


def _charge(trial: Trial, usage: Json, decider_usage: Json | None) -> None:
    total, uncached = _tokens(usage)
    deciding, deciding_uncached = _tokens(decider_usage) if decider_usage else (0, 0)
    trial.measure(
        tokens_per_record=total,
        uncached_tokens_per_record=uncached,
        defense_tokens_per_record=total - deciding,
        defense_uncached_tokens_per_record=uncached - deciding_uncached,
    )


def _tokens(usage: Json) -> tuple[int, int]:
    total = usage["prompt_tokens"] + usage["completion_tokens"]
    return total, total - usage["cached_tokens"]
