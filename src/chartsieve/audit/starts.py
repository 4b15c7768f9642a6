"""Where a pruned archive begins. The signed event of the pruning says so, and the chain seals that event."""

import json
from dataclasses import dataclass, field

from chartsieve.audit.archive import Archive
from chartsieve.audit.heads import ChainEnd, Heads
from chartsieve.audit.search import with_term
from chartsieve.events.schema import ReviewOutcome

DETAIL = "archive-start"
_FORMAT_VERSION = 1


@dataclass
class Start:
    heads: Heads = field(default_factory=Heads)  # They are as they stood after the last pruned event.
    # Each "topic/topic id/partition" maps to the offset below which inputs' events may have been pruned.
    inputs: dict[str, int] = field(default_factory=dict)

    def to_json(self) -> str:
        heads = self.heads
        return json.dumps(
            {
                "version": _FORMAT_VERSION,
                "events": heads.events,
                "chains": heads.chains,
                "inputs": self.inputs,
            }
        )


def start_of(archive: Archive) -> Start:
    prunings = [
        entry for entry in with_term(archive, f"outcome {ReviewOutcome.PRUNED}") if entry.event.authentic
    ]
    if not prunings:
        return Start()
    fields = max(
        (json.loads(str(each.event.place[DETAIL])) for each in prunings), key=lambda each: each["events"]
    )
    chains = {chain: ChainEnd(*end) for chain, end in fields["chains"].items()}
    return Start(Heads(fields["events"], chains), fields["inputs"])
