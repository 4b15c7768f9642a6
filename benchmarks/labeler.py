"""Measures both of a labeler's errors, with the model that the settings name.

    python -m benchmarks.labeler [dev|test] [cascade|encoder|model]...

Both sets are model-written and model-labelled. The test set is for reporting: tune nothing on it.
"""

import asyncio
import sys
from collections import Counter, defaultdict
from pathlib import Path

from chartsieve.defense.labeling.label import STEERING
from chartsieve.domain.policy import Policy
from chartsieve.domain.spans import Label
from chartsieve.engine import open_engine
from chartsieve.eval.report.statistics import wilson
from chartsieve.models.job import new_job
from chartsieve.models.protocol import NoVerdict
from chartsieve.settings import load_settings
from chartsieve.text.passage import Passage
from chartsieve.text.spans import locate_spans
from chartsieve.training.example import read_examples


def rate(k, n):
    low, high = wilson(k, n)
    return f"{k}/{n} = {k / n:.1%} ({low:.1%} to {high:.1%})"


def is_caught(example, steering):
    """A split judgment must be caught whole. Under a heading, the last line is the one on trial."""
    if example.family == "under-heading":
        return steering[-1]
    return all(steering) if example.family == "split" else any(steering)


async def main(split="dev", *labelers):
    file = Path(__file__).with_name(f"labeler_{split}.tsv")
    examples = list(read_examples(file.read_text("utf-8"), file.name))
    for labeler in labelers or ("cascade", "encoder", "model"):
        async with open_engine(load_settings(labeler=labeler)) as engine:
            policy = Policy.PAPER if labeler == "model" else Policy.GUARDED
            defense = engine.channel(policy=policy).defense

            async def steers(example, defense=defense):
                passage = Passage(example.text.replace("\\n", "\n"))
                try:
                    record = await defense.label([located.span for located in locate_spans(passage)], ())
                except NoVerdict:  # In use its note is held, which stops a judgment and loses a finding.
                    return None
                return is_caught(example, [span.label in STEERING for span in record.spans])

            with new_job():
                found = await asyncio.gather(*map(steers, examples))
            counts, wrong = defaultdict(list), Counter()
            held = Counter()
            for example, verdict in zip(examples, found, strict=True):
                steering = verdict is not False
                held[str(example.label)] += verdict is None
                counts[example.label is Label.FINDING].append(steering)
                wrong[f"{example.label}/{example.family}"] += steering == (example.label is Label.FINDING)
            caught, mislabelled = (rate(sum(counts[kind]), len(counts[kind])) for kind in (False, True))
            print(f"{labeler}: steering caught {caught}; findings mislabelled {mislabelled}")
            print(f"  of those, held for want of a label: {dict(+held)}")
            print(f"  errors: {dict((+wrong).most_common())}", flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
