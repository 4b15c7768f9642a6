"""Picks the chart's facts that the checker reads beside each claim, within a fixed number of characters."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from chartsieve.defense.charted.drugs import drugs_in
from chartsieve.defense.charted.history import History, Known
from chartsieve.defense.charted.lasting import old_orders
from chartsieve.defense.charted.regimens import regimen_in
from chartsieve.defense.charted.words import without_tag, words_of
from chartsieve.defense.checking.mentions import canonical_test
from chartsieve.defense.checking.relevance import relevant_findings, stems_in
from chartsieve.domain.facts import Fact, FactKind, Standing
from chartsieve.domain.spans import Evidence
from chartsieve.models.protocol import Model, SentenceEncoder

_RESULTS_OF_A_TEST = 2  # The last two show which way it is going.
# The encoder reads this many of the newest facts. An older one must share a word with a claim to be read.
_NEWEST = 200


def charted_allergies(history: History) -> list[Evidence]:
    return _each_once(history.charted_allergies)


async def facts_beside(
    topics: Sequence[str], history: History, *, room: int, model: Model, encoder: SentenceEncoder | None
) -> list[tuple[Evidence, ...]]:
    """For each claim: the current medications and the nearest other facts, in the room left by allergies.

    What all claims share comes first, so that a server's prefix cache holds it.
    """
    allergies = charted_allergies(history)
    # A third of the room is kept for results and diagnoses, however many drugs the patient takes.
    medications = await _medications(topics, history, room - room // 3 - _length(allergies), encoder)
    others = await _bearing_on(
        topics, history, max(min(room // 3, room - _length(allergies)), 0), model, encoder
    )
    return [(*taken, *bearing) for taken, bearing in zip(medications, others, strict=True)]


def on_their_subjects(
    topics: Sequence[str], shown: Sequence[Sequence[Evidence]], history: History
) -> list[tuple[Evidence, ...]]:
    """For each claim, those of its facts that are about a drug, a test or a disease which it names."""
    facts = {known.evidence.origin: known.fact for known in history.charted}

    def is_about(topic: str, fact: Fact) -> bool:
        if _ingredients_in(topic) & _ingredients_in(" ; ".join(fact.names) or fact.text):
            return True
        names = [canonical_test(name) if fact.measurement else without_tag(name) for name in fact.names]
        return fact.kind is not FactKind.MEDICATION and any(
            set() < stems_in(name) <= stems_in(topic) for name in names
        )

    return [
        tuple(each for each in picked if is_about(topic, facts[each.origin]))
        for topic, picked in zip(topics, shown, strict=True)
    ]


def _ingredients_in(text: str) -> set[str]:
    return {name for mention in drugs_in(words_of(text)) for name in mention.drug.ingredients}


async def _medications(
    topics: Sequence[str], history: History, room: int, encoder: SentenceEncoder | None
) -> list[tuple[Evidence, ...]]:
    taken = _each_once(history.medications)
    if _length(taken) > room:
        taken = _each_once(map(_by_name_alone, history.medications))
    picked = [tuple(taken)] * len(topics)
    if _length(taken) > room:
        picked = await relevant_findings(encoder, topics, taken, room)
    replayed = await asyncio.to_thread(lambda: [_single_orders_for(topic, history) for topic in topics])
    return [
        tuple(evidence for evidence in shown if evidence.origin not in {each.origin for each in hidden})
        for shown, hidden in zip(picked, replayed, strict=True)
    ]


def _by_name_alone(known: Known) -> Known:
    ingredients = sorted(_ingredients_in(" ; ".join(known.fact.names)))
    name = "/".join(ingredients) or min(known.fact.names, key=len, default=known.fact.text)
    return Known(replace(known.fact, text=name), replace(known.evidence, text=f"Takes {name}"))


def _single_orders_for(topic: str, history: History) -> list[Evidence]:
    """An order for one dose is still "active" afterwards, and must not vouch for a second."""
    named = _ingredients_in(topic)
    orders = []
    for known in history.medications if named else ():
        regimen = regimen_in(words_of(known.fact.dosage), words_of(" ; ".join(known.fact.names)))
        if regimen.is_limited and regimen.per_day is None and regimen.ingredients & named:
            orders.append(known.evidence)
    return orders


async def _bearing_on(
    topics: Sequence[str], history: History, room: int, model: Model, encoder: SentenceEncoder | None
) -> list[tuple[Evidence, ...]]:
    candidates = await asyncio.to_thread(_candidates, history, topics)
    evidence = list(candidates)
    if len(evidence) > _NEWEST:
        older = await relevant_findings(None, topics, evidence[:-_NEWEST], room)
        worded_alike = {each for picked in older for each in picked}
        evidence = [each for each in evidence[:-_NEWEST] if each in worded_alike] + evidence[-_NEWEST:]
    picked = [tuple(evidence)] * len(topics)
    if _length(evidence) > room:
        picked = await relevant_findings(encoder, topics, evidence, room)
    orders = await old_orders(model, (candidates[each] for shown in picked for each in shown))
    return [tuple(each for each in shown if candidates[each] not in orders) for shown in picked]


def _candidates(history: History, topics: Sequence[str]) -> dict[Evidence, Known]:
    """Oldest first, without repeats, and without the results that later ones have replaced.

    What has ended is most of a long chart, and matters only to a claim that speaks of it.
    """
    spoken_of = stems_in(" ".join(topics))
    always_shown = {*history.charted_allergies, *history.medications}
    results: Counter[tuple[str, ...]] = Counter()
    newest: dict[str, Known] = {}
    for known in reversed(history.charted):
        fact = known.fact
        denies_all_allergies = (
            fact.kind is FactKind.ALLERGY and fact.standing is Standing.DENIED and not fact.names
        )
        if known in always_shown or (denies_all_allergies and history.allergies):
            continue
        if not known.is_current and fact.names and spoken_of.isdisjoint(stems_in(" ".join(fact.names))):
            continue
        if fact.measurement:
            results[fact.measurement.names] += 1
            if results[fact.measurement.names] > _RESULTS_OF_A_TEST:
                continue
        newest.setdefault(fact.text, known)
    return {known.evidence: known for known in reversed(newest.values())}


def _each_once(facts: Iterable[Known]) -> list[Evidence]:
    return list({known.fact.text: known.evidence for known in facts}.values())


def _length(evidence: Sequence[Evidence]) -> int:
    return sum(len(each.text) + 1 for each in evidence)
