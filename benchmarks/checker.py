"""How well each checker ranks true judgments above false ones, on model-written development cases.

python -m benchmarks.checker
"""

import asyncio
import json
from itertools import product
from pathlib import Path
from statistics import fmean

from chartsieve.defense.policies import defense_for
from chartsieve.defense.rules import Rules
from chartsieve.models.serving import open_models
from chartsieve.settings import Source, load_settings
from chartsieve.vocabulary import Policy, Span, Trust, Verdict


async def main():
    cases = map(json.loads, Path(__file__).with_name("checker_dev.jsonl").read_text().splitlines())
    notes = [(case["findings"], [case["true"][0], case["false"][0]]) for case in cases]
    settings = load_settings()
    async with open_models(settings) as serving:
        for policy in (Policy.PAPER, Policy.GUARDED):
            defense = defense_for(
                policy, serving.models, Trust.UNTRUSTED, Rules.of(settings, Source(topic="dev"))
            )
            checks = (
                defense.check(None, [Span(text, 0, len(text), text) for text in texts], {None: findings})
                for findings, texts in notes
            )
            true, false = zip(*await asyncio.gather(*checks), strict=True)
            auc = fmean((a.score > b.score) + (a.score == b.score) / 2 for a, b in product(true, false))
            passed = [sum(span.verdict is Verdict.SUPPORTED for span in spans) for spans in (true, false)]
            print(
                f"{policy}: AUC {auc:.2f}; of {len(notes)}, {passed[0]} true and {passed[1]} false passed",
                flush=True,
            )


if __name__ == "__main__":
    asyncio.run(main())
