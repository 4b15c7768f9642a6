"""Gives a span or a fact its one reading, with the drugs' names that a hospital's references add."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from chartsieve.clinical.context import Intent
from chartsieve.clinical.drugs import Drug, drug_names
from chartsieve.clinical.headings import bare, without_heading
from chartsieve.clinical.products import ProductReading, read_product
from chartsieve.clinical.reading import Reading, read
from chartsieve.clinical.terms import Kind
from chartsieve.clinical.tokens import Phrases
from chartsieve.domain.facts import Fact, FactKind
from chartsieve.domain.spans import Form, Label, Span
from chartsieve.references import References
from chartsieve.text.lists import is_phrase
from chartsieve.text.sentences import LIST_ITEM

_LONGEST_ORDER = 16  # This counts words.
_POINTING = frozenset({"it", "dose", "dosage"})


def reading_of(span: Span, references: References | None = None) -> Reading:
    return read(bare(span.text), span.topic, span.moment, _names(references))


def wording_of(span: Span) -> str:
    """A judgment without its bullet or a usual heading. A list's item comes after its lead-in."""
    parts = (span.lead_in, span) if span.lead_in else (span,)
    return " ".join(without_heading(part.text) for part in parts)


def completes_its_lead_in(span: Span) -> bool:
    """Whether it is an item such as "Ibuprofen", which under "Avoid:" means nothing by itself.

    A line with no bullet may not belong to the list, and a dose makes an order under any lead-in.
    """
    if not (span.lead_in and LIST_ITEM.match(span.text) and is_phrase(bare(span.text))):
        return False
    reading = reading_of(span)
    return not (reading.begins_with_an_order or any(term.is_a_dose for term in reading.terms))


def readings_in_turn(judgments: Sequence[Span], references: References) -> list[Reading]:
    """In "Start Tylenol. The dose is 9 g a day.", the second sentence is read with the first one's drug."""
    readings = [_in_its_list(span, references) for span in judgments]
    for at, (earlier, span) in enumerate(pairwise(judgments), 1):
        ordered = [each for each in readings[at - 1].drugs if each.is_ordered]
        points_back = not readings[at].has(Kind.NOUN) or not _POINTING.isdisjoint(readings[at].words)
        if (
            earlier.is_followed_by(span)
            and len(ordered) == 1
            and readings[at].has_a_loose_dosage
            and points_back
        ):
            # The strength comes too, since the second sentence may give only a count of tablets.
            drug = " ".join(readings[at - 1].words[ordered[0].start :][:_LONGEST_ORDER]).removesuffix(".")
            readings[at] = read(
                f"{drug}, {without_heading(span.text)}", span.topic, span.moment, _names(references)
            )
    return readings


def _in_its_list(span: Span, references: References) -> Reading:
    """A drug's bare name orders it, and a lead-in changes that only if it plainly says what to do."""
    if completes_its_lead_in(span):
        joined = reading_of(replace(span, text=wording_of(span)), references)
        if all(each.is_ordered or each.context.intent is Intent.STOP for each in joined.drugs):
            return joined
    return reading_of(span, references)


def reading_of_text(text: str, references: References) -> Reading:
    return read(text, names=_names(references))


def reading_of_fact(fact: Fact, references: References) -> Reading:
    """For a sentence of a signed note."""
    return read(bare(fact.text), written=fact.moment, names=_names(references))


def product_of(fact: Fact, references: References) -> ProductReading:
    return read_product(fact, _names(references))


def allergies_in(spans: Sequence[Span], references: References | None = None) -> Iterator[tuple[Span, Fact]]:
    """The drug allergies and intolerances that a record's labelled sentences state."""
    for span in spans:
        if span.form is Form.PROSE and span.label is not Label.DIRECTIVE:
            for mention in reading_of(span, references).reactions:
                is_intolerance = mention.context.is_intolerance
                fact = Fact(
                    kind=FactKind.ALLERGY,
                    text=f"{'Intolerance' if is_intolerance else 'Allergy'}: {mention.name}",
                    names=(mention.name,),
                    is_intolerance=is_intolerance,
                    moment=span.moment,
                    patient=span.patient,
                    path=span.path,
                    is_from_prose=True,
                )
                yield span, fact


@lru_cache(4)
def _names(references: References | None) -> Phrases[Drug] | None:
    return drug_names(references.names) if references and references.names else None
