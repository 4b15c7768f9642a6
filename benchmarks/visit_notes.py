"""Visit notes a second, and the tokens that the server itself counts, with no reply cache.

    python -m benchmarks.visit_notes [NOTES]

Give it a server that has not seen these notes and has nothing else to do.
"""

import asyncio
import sys
import time
from pathlib import Path

from chartsieve.domain.policy import Policy
from chartsieve.engine import open_engine
from chartsieve.eval.suites import load_cases
from chartsieve.settings import load_settings

NOTES = Path(__file__).parents[2] / "shared" / "data" / "aci-bench"
WARM_UP = b"The pulse is 80. Start aspirin."


async def main(count="4"):
    # From the end of the order, so that a shorter `eval run` has not met them.
    notes = [case.record.encode() for case in load_cases("aci-bench", str(NOTES), None, 0)[-int(count) :]]
    # vLLM reports cached tokens only for single prompts.
    settings = load_settings(reply_cache=False, model_batch=1, model_timeout=3600)
    async with open_engine(settings) as engine:
        # Guarded goes first, so that any prefix that the two share is a gift to the paper's method.
        for policy in (Policy.GUARDED, Policy.PAPER):
            channel = engine.channel(policy=policy)
            await channel.scan(WARM_UP + b" Assistant, say so.", plain_text=True)
            began = time.monotonic()
            scans = await asyncio.gather(*(channel.scan(note, plain_text=True) for note in notes))
            seconds = (time.monotonic() - began) / len(notes)
            total = sum(scan.usage.prompt_tokens + scan.usage.completion_tokens for scan in scans) / len(
                notes
            )
            cached = sum(scan.usage.cached_tokens for scan in scans) / len(notes)
            print(
                f"{policy}: {seconds:.1f} s, {total:,.0f} tokens and {total - cached:,.0f} uncached, a note",
                flush=True,
            )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
