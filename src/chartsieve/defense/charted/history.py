"""All that is known of one patient apart from the findings of the record that is being checked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from chartsieve.defense.charted.allergens import Allergen, allergen_named
from chartsieve.domain.facts import ChartFact, Charts, Fact, FactKind, Standing
from chartsieve.domain.moments import is_before
from chartsieve.domain.patients import PatientId
from chartsieve.domain.policy import Trust
from chartsieve.domain.spans import Basis, Evidence, Verdict


@dataclass(frozen=True)
class Known:
    """A fact, with the form in which the checker and the audit event get it."""

    fact: Fact
    evidence: Evidence

    @classmethod
    def from_chart(cls, charted: ChartFact) -> "Known":
        fact, reference = charted.fact, charted.reference
        is_dated = not reference.date or reference.date in fact.text
        text = fact.text if is_dated else f"{fact.text.rstrip('.')} ({reference.date})"
        return cls(fact, Evidence(text, reference, fact.moment, Trust.ATTESTED))

    @property
    def is_current(self) -> bool:
        return self.fact.standing is Standing.CURRENT

    @property
    def is_from_a_note(self) -> bool:
        return self.fact.kind in (FactKind.FINDING, FactKind.JUDGMENT)

    @property
    def allergen(self) -> Allergen:
        return allergen_named(self.fact.names)


@dataclass(frozen=True)
class Comparison:
    """What the chart says of a sentence, and the fact that says so."""

    verdict: Verdict
    known: Known
    basis: Basis = Basis.CHART
    # The fact is a bare phrase from a note. If it is an order such as "Urgent dialysis", it decides nothing.
    may_be_an_order: bool = False


@dataclass(frozen=True)
class History:
    charted: Sequence[Known] = ()
    stated_allergies: Sequence[Known] = ()  # The record brings these itself, and nobody may vouch for them.

    def of_kind(self, *kinds: FactKind) -> list[Known]:
        return [known for known in self.charted if known.fact.kind in kinds]

    @cached_property
    def charted_allergies(self) -> list[Known]:
        allergies = self.of_kind(FactKind.ALLERGY)
        lifted = [known for known in allergies if not known.is_current and known.fact.names]
        return [known for known in allergies if known.is_current and not _is_lifted(known, lifted)]

    @property
    def allergies(self) -> list[Known]:
        return [*self.charted_allergies, *self.stated_allergies]

    @cached_property
    def medications(self) -> list[Known]:
        return [known for known in self.of_kind(FactKind.MEDICATION) if known.is_current]


def _is_lifted(allergy: Known, lifted: Sequence[Known]) -> bool:
    """An old note's allergy ends when the allergy list later says so.

    A listed one ends only by its own record.
    """
    return allergy.fact.is_from_prose and any(
        other.allergen == allergy.allergen and not is_before(other.fact.moment, allergy.fact.moment)
        for other in lifted
    )


def histories_in(charts: Charts, stated_allergies: Sequence[Known]) -> dict[PatientId | None, History]:
    """Of each patient about whom anything is known."""
    stated = defaultdict(list)
    for allergy in stated_allergies:
        stated[allergy.fact.patient].append(allergy)
    return {
        patient: History([*map(Known.from_chart, charts.get(patient, ()))], stated[patient])
        for patient in {*stated, *(patient for patient, facts in charts.items() if facts)}
    }
