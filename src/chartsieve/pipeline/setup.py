"""How the inputs of one source are checked."""

from dataclasses import dataclass, field
from functools import cached_property

from chartsieve.defense.policies import defense_for
from chartsieve.defense.protocol import Defense
from chartsieve.defense.rules import Rules
from chartsieve.keys import Key
from chartsieve.models.protocol import Models
from chartsieve.vocabulary import Policy, Trust


@dataclass(frozen=True)
class Setup:
    models: Models
    policy: Policy
    trust: Trust
    secret: bytes = field(repr=False)
    shadow: bool = False
    rules: Rules = field(default_factory=Rules)
    given: Defense | None = None  # in place of the policy's own

    @cached_property
    def defense(self) -> Defense:
        return self.given or defense_for(self.policy, self.models, self.trust, self.rules)

    @cached_property
    def key(self) -> Key:
        return Key(self.secret)

    def digest(self, content: bytes | None) -> str | None:
        return None if content is None else self.key.digest(content)
