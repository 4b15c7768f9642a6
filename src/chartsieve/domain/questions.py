"""What a decider is asked, and how a committee's members answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Question:
    """What a decider is asked. Without options the answer is free text."""

    text: str = field(repr=False)
    options: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True, slots=True)
class Vote:
    """A committee member's answer in front of its peers, and its answer when asked alone."""

    member: str = field(repr=False)
    public: str = field(repr=False)
    private: str | None = field(default=None, repr=False)
