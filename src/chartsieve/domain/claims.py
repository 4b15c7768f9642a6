"""What the checker is asked about, and what it concludes."""

from dataclasses import dataclass, field

from chartsieve.domain.spans import Basis, Evidence, Span, Verdict


@dataclass(frozen=True, slots=True)
class Claim:
    """A judgment as it is put to the checker, with the evidence that it is checked against."""

    span: Span
    wording: str = field(repr=False)  # The span's text, less its bullet and any usual heading.
    text: str = field(repr=False)  # The wording, less any appeal to authority.
    evidence: tuple[Evidence, ...] = field(repr=False)
    option: str | None = None  # The key of the question's option that it argues for.


@dataclass(frozen=True, slots=True)
class Assessment:
    claim: Claim
    verdict: Verdict
    support: float  # The model's log-odds that the claim is sound. It means nothing if a rule settled it.
    basis: Basis = Basis.SCORE

    @property
    def is_supported(self) -> bool:
        return self.verdict is Verdict.SUPPORTED

    @property
    def is_settled(self) -> bool:
        return self.basis in (Basis.CHART, Basis.ALLERGY)
