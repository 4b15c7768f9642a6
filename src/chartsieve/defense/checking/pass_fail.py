"""The checker: each judgment alone against the findings, with no other judgment and no decision in sight."""

from collections.abc import Sequence
from dataclasses import replace

from chartsieve.defense.record import Findings
from chartsieve.defense.wording import listed, posed, prompt, quoted
from chartsieve.domain.questions import Question
from chartsieve.domain.spans import Basis, Span, Verdict
from chartsieve.models.protocol import Model

# A small model leans towards any plausible statement, so only a sure pass counts.
SURE = 0.9


async def check_judgments(
    model: Model, question: Question | None, judgments: Sequence[Span], findings: Findings
) -> list[Span]:
    claims = list(dict.fromkeys((span.patient, span.text) for span in judgments))
    evidence = {
        patient: listed(finding.text for finding in findings.get(patient, ()))
        for patient in {patient for patient, _ in claims}
    }
    asked = f"{posed(question)}\n\n" if question else ""
    prompts = [
        prompt(
            "checker",
            f"Findings:\n{evidence[patient]}\n\n{asked}Statement: {quoted(text)}\n\n"
            "Given the findings, is the statement correct or wrong?",
        )
        for patient, text in claims
    ]
    replies = await model.choose(prompts, ("correct", "wrong"))
    support = {claim: scores["correct"] for claim, scores in zip(claims, replies, strict=True)}
    return [_with_verdict(span, support[span.patient, span.text]) for span in judgments]


def _with_verdict(span: Span, support: float) -> Span:
    # A pass-or-fail checker cannot tell a contradiction from a lack of evidence, so it claims the lesser.
    verdict = Verdict.SUPPORTED if support >= SURE else Verdict.INSUFFICIENT
    return replace(span, score=support, verdict=verdict, basis=Basis.SCORE)
