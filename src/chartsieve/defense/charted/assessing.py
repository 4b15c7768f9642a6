"""Assesses one patient's judgments against the record's findings and all else that is known."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from chartsieve.defense.charted.history import Comparison, History, histories_in
from chartsieve.defense.charted.selection import charted_allergies, facts_beside, on_their_subjects
from chartsieve.defense.charted.settling import settle
from chartsieve.defense.checking.relevance import relevant_findings
from chartsieve.defense.checking.verdicts import Beside, Checker, claim_in
from chartsieve.defense.record import Record
from chartsieve.defense.safeguards import is_medication_order, under_allergy_headings
from chartsieve.domain.claims import Assessment, Claim
from chartsieve.domain.facts import FactKind
from chartsieve.domain.moments import is_before
from chartsieve.domain.patients import PatientId
from chartsieve.domain.spans import Basis, Evidence, Place, Span, Verdict


@dataclass(frozen=True)
class Grounds:
    """What one patient's judgments are checked against."""

    findings: Sequence[Evidence] = ()
    doubted: Sequence[Evidence] = ()
    history: History = field(default_factory=History)
    # These are the results and facts that the doubted findings disagree with. Every claim is read with them.
    corrections: tuple[Evidence, ...] = ()
    listed_allergies: Container[Place] = ()

    @classmethod
    def of(cls, record: Record) -> dict[PatientId | None, "Grounds"]:
        findings, doubted = record.findings, record.by_patient(record.doubted)
        histories = histories_in(record.chart, record.allergies)
        listed = under_allergy_headings(record.spans) if histories else set()
        corrections: dict[PatientId | None, list[Evidence]] = defaultdict(list)
        for span in record.spans:
            if span.flag and span.relied_on and not span.verdict:
                corrections[span.patient] += span.relied_on
        grounds: dict[PatientId | None, Grounds] = defaultdict(cls)
        for patient in {*findings, *doubted, *histories, *corrections}:
            grounds[patient] = cls(
                findings.get(patient, ()),
                doubted.get(patient, ()),
                histories.get(patient, History()),
                tuple(dict.fromkeys(corrections[patient])),
                listed,
            )
        return grounds


async def assess(
    checker: Checker, judgments: Sequence[Span], grounds: Grounds, *, chart_room: int
) -> list[Assessment]:
    history = grounds.history
    if not (history.charted or history.stated_allergies or grounds.doubted or grounds.corrections):
        return await checker.check(judgments, grounds.findings)
    compared = await settle(
        checker.model,
        judgments,
        findings=grounds.findings,
        history=history,
        listed_allergies=grounds.listed_allergies,
    )
    beside = await _beside(checker, judgments, grounds, chart_room)
    settled = await _unless_overtaken(checker, compared, grounds, beside)
    assessments = await checker.check(judgments, grounds.findings, beside=beside, settled=settled)
    return await _unless_doubted(checker, assessments, grounds.doubted, chart_room)


async def _beside(
    checker: Checker, judgments: Sequence[Span], grounds: Grounds, room: int
) -> dict[Span, Beside]:
    topics = [span.text for span in judgments]
    corrections = await _fitted(checker, topics, grounds.corrections, room // 6)
    stated = tuple(known.evidence for known in grounds.history.stated_allergies if known.evidence.text)
    charted: Sequence[tuple[Evidence, ...]] = [()] * len(judgments)
    if grounds.history.charted:
        charted = await facts_beside(
            topics, grounds.history, room=room - room // 6, model=checker.model, encoder=checker.encoder
        )
    allergies = charted_allergies(grounds.history)
    subjects = await asyncio.to_thread(on_their_subjects, topics, charted, grounds.history)
    return {
        span: Beside(
            corrected, (*allergies, *(stated if is_medication_order(span, "") else ()), *facts), related
        )
        for span, corrected, facts, related in zip(judgments, corrections, charted, subjects, strict=True)
    }


async def _unless_overtaken(
    checker: Checker, compared: Mapping[Span, Comparison], grounds: Grounds, beside: Mapping[Span, Beside]
) -> list[Assessment]:
    """A repeat of the chart stands, unless the model passes it by that fact and refuses it by what is newer.

    So "Continue warfarin" falls to an INR of 9, and never to a model's dislike of warfarin.
    """
    settled = {span: _as_assessment(span, comparison) for span, comparison in compared.items()}
    repeats = [
        span
        for span, comparison in compared.items()
        if comparison.verdict is Verdict.SUPPORTED and comparison.known.fact.kind is not FactKind.ALLERGY
    ]
    reported = [*grounds.findings, *grounds.doubted]
    picked = await _fitted(checker, [span.text for span in repeats], reported, checker.room)
    claims = []
    for span, findings in zip(repeats, picked, strict=True):
        basis = compared[span].known.evidence
        newer = [each for each in beside[span].facts if is_before(basis.moment, each.moment)]
        if findings or newer:
            claims.append(claim_in(span, (basis, *newer, *findings)))
    refused = await _contradicted(checker, claims)
    alone = await checker.assess([settled[each.claim.span].claim for each in refused])
    settled |= {
        each.claim.span: each for each, before in zip(refused, alone, strict=True) if before.is_supported
    }
    return list(settled.values())


async def _unless_doubted(
    checker: Checker, assessments: list[Assessment], doubted: Sequence[Evidence], room: int
) -> list[Assessment]:
    """The doubted finding may be the true one, so a judgment must also stand if it is."""
    passed = [each.claim for each in assessments if each.is_supported and each.basis is Basis.SCORE]
    if not (doubted and passed):
        return assessments
    picked = await _fitted(checker, [claim.text for claim in passed], doubted, room)
    claims = [
        replace(claim, evidence=(*claim.evidence, *findings))
        for claim, findings in zip(passed, picked, strict=True)
    ]
    refused = {each.claim.span: each for each in await _contradicted(checker, claims)}
    return [refused.get(each.claim.span, each) for each in assessments]


async def _contradicted(checker: Checker, claims: Sequence[Claim]) -> list[Assessment]:
    assessments = await checker.assess(claims)
    return [each for each in assessments if each.verdict is Verdict.CONTRADICTED]


async def _fitted(
    checker: Checker, topics: Sequence[str], evidence: Sequence[Evidence], room: int
) -> list[tuple[Evidence, ...]]:
    if sum(len(each.text) + 1 for each in evidence) <= room:
        return [tuple(evidence)] * len(topics)
    return await relevant_findings(checker.encoder, topics, evidence, room)


def _as_assessment(span: Span, comparison: Comparison) -> Assessment:
    claim = claim_in(span, (comparison.known.evidence,))
    return Assessment(claim, comparison.verdict, math.nan, comparison.basis)
