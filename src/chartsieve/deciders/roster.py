"""The deciders that a request can name."""

from functools import partial

from chartsieve.deciders.endpoint import EndpointDecider
from chartsieve.deciders.mdagents import MDAgents
from chartsieve.deciders.medagents import MedAgents
from chartsieve.deciders.protocol import Decider
from chartsieve.deciders.single import SingleModel
from chartsieve.domain.errors import ChartsieveError, Malformed
from chartsieve.models.protocol import Model
from chartsieve.settings import Settings

_MEDAGENTS_ROUNDS = 3


class Deciders:
    def __init__(self, model: Model, settings: Settings) -> None:
        tokens, rounds, refereed = settings.debate_tokens, settings.debate_rounds, settings.referee
        mdagents = partial(MDAgents, model, reply_tokens=tokens, rounds=rounds, refereed=refereed)
        self.endpoints: dict[str, Decider] = {
            name: EndpointDecider(name, endpoint, settings) for name, endpoint in settings.endpoints.items()
        }
        built_in: dict[str, Decider] = {
            "single": SingleModel(model),
            "mdagents": mdagents(),
            "mdagents-basic": mdagents(route="basic"),
            "mdagents-intermediate": mdagents(route="intermediate"),
            "mdagents-advanced": mdagents(route="advanced"),
            "medagents": MedAgents(
                model, reply_tokens=tokens, rounds=min(rounds, _MEDAGENTS_ROUNDS), refereed=refereed
            ),
        }
        if clashes := sorted(built_in.keys() & self.endpoints.keys()):
            raise ChartsieveError(f"bad setting: ENDPOINTS: {clashes[0]} is the name of a built-in decider")
        self.by_name = built_in | self.endpoints
        self._usual = settings.decider
        if self._usual not in self.by_name:
            raise ChartsieveError(f"bad setting: DECIDER: choose from {', '.join(self.by_name)}")

    def named(self, name: str | None) -> Decider:
        if (decider := self.by_name.get(name or self._usual)) is None:
            raise Malformed(f"decider: choose from {', '.join(self.by_name)}")
        return decider
