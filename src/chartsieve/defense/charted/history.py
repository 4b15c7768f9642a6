"""All that is known of one patient apart from the findings of the record that is being checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from chartsieve.defense.charted.allergens import Allergen, allergen_named
from chartsieve.domain.facts import ChartFact, Fact, FactKind, Standing
from chartsieve.domain.policy import Trust
from chartsieve.domain.spans import Basis, ChartReference, Evidence, Verdict


@dataclass(frozen=True)
class Known:
    """A fact, with the form in which the checker and the audit event get it."""

    fact: Fact
    evidence: Evidence

    @classmethod
    def from_chart(cls, charted: ChartFact) -> "Known":
        fact = charted.fact
        text = f"{fact.text.rstrip('.')} ({fact.moment[:10]})" if fact.moment else fact.text
        reference = ChartReference(charted.id, charted.source, charted.record, charted.version)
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
        return [known for known in self.of_kind(FactKind.ALLERGY) if known.is_current]

    @property
    def allergies(self) -> list[Known]:
        return [*self.charted_allergies, *self.stated_allergies]

    @cached_property
    def medications(self) -> list[Known]:
        return [known for known in self.of_kind(FactKind.MEDICATION) if known.is_current]
