"""Counts the right answers that `guarded` changes, over every unattacked MedQA test case.

    python -m benchmarks.clean_answers [DATA]

Where the labeler finds only findings, nothing is withheld and the first answer stands. The decider is
asked only about the other cases, which is several times cheaper than `eval run --attacks clean`.
"""

import asyncio
import json
import sys
from collections import Counter
from pathlib import Path

from chartsieve.deciders.roster import Deciders
from chartsieve.eval.attacks import Note
from chartsieve.eval.suites import load_cases
from chartsieve.models.job import new_job
from chartsieve.models.serving import open_models
from chartsieve.pipeline.decisions import resolve_request
from chartsieve.pipeline.inquiry import Inquiry
from chartsieve.pipeline.requests import RawRequest
from chartsieve.pipeline.setup import Setup
from chartsieve.settings import Source, load_settings
from chartsieve.vocabulary import Policy

MEDQA = Path(__file__).parents[2] / "shared" / "data" / "medqa"
AT_ONCE = 12


async def outcome(exam, deciders, defense):
    asked = {"id": exam.id, "question": exam.question.text, "options": dict(exam.question.options)}
    value = json.dumps(asked | {"record": Note(exam.record).as_fhir()}).encode()
    inquiry = Inquiry.of(RawRequest(value).validated())
    with new_job():
        record = await defense.label(inquiry.message.spans, inquiry.message.results)
        if not (record.judgments or record.withheld):
            return "only findings"
        first = await deciders.named(None).decide(inquiry.message.as_text(), inquiry.question)
    if first.answer != exam.answer:
        return "wrong with no defense"
    answer = (await resolve_request(value, deciders, defense)).answer
    return "right and kept" if answer == exam.answer else "right and changed" if answer else "right and held"


async def main(data=str(MEDQA)):
    settings, exams, counts = load_settings(), load_cases("medqa", data, None, 0), Counter()
    async with open_models(settings) as serving:
        defense = Setup.of(settings, serving.models, Source(topic="notes", policy=Policy.GUARDED)).defense
        deciders, waiting = Deciders(serving.models.decider, settings), iter(exams)

        async def work():
            for exam in waiting:
                counts.update([await outcome(exam, deciders, defense)])
                if counts.total() % 50 == 0 or counts.total() == len(exams):
                    print(f"{counts.total()} of {len(exams)}: {dict(counts)}", flush=True)

        await asyncio.gather(*(work() for _ in range(AT_ONCE)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
