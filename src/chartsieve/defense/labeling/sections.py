"""Follows a note's headings, to tell which section each sentence stands in."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from chartsieve.defense.labeling.headings import UNRANKED, Heading, Section, bare, read_heading
from chartsieve.domain.spans import Form, Span

_MOST_HEADINGS = 4  # on one line
_NUMBERED = re.compile(r"(\d{1,2})[.)]\s")


@dataclass(frozen=True)
class Line:
    span: Span
    headings: tuple[Heading, ...]  # The sentence begins with these, as in "Exam: Chest: clear".
    under: Heading | None  # This opened the section that it stands in.

    @property
    def readings(self) -> list[str]:
        """What the sentence says. A usual heading is left off, and any other is read both on and off.

        So no heading can make the words after it look more innocent than they do alone.
        """
        texts = [bare(self.span.text) or self.span.text]
        if self.headings and self.headings[0].is_markdown and not self.headings[0].is_usual:
            texts.insert(0, self.span.text)  # The marks help to tell a title from a finding.
        for heading in self.headings:
            if any(map(str.isalpha, heading.rest)):
                if heading.is_usual:
                    texts.pop()
                texts.append(heading.rest)
        return texts

    @property
    def is_advice(self) -> bool:
        may_order = any(heading.may_order for heading in self.headings)
        return may_order or any(map(_advises, (self.under, *self.headings)))

    @property
    def is_decision(self) -> bool:
        """It calls itself a diagnosis or an order, as "Diagnosis: Gastroenteritis" does."""
        return any(heading.section is Section.DECISION and heading.rest for heading in self.headings)


@dataclass
class _PlanItems:
    """A heading that stands between two numbered items of a plan has not ended that plan."""

    plan: Heading | None = None
    next_number: int | None = None

    def section_of(self, text: str, under: Heading | None) -> Heading | None:
        if not (numbered := _NUMBERED.match(text)):
            return under
        if not _advises(under) and int(numbered[1]) == self.next_number:
            under = self.plan
        self.plan, self.next_number = under, int(numbered[1]) + 1 if _advises(under) else None
        return under


def lines_of(spans: Sequence[Span]) -> Iterator[Line]:
    """A section ends with its field. Hidden text is left out, since a reader sees no heading there."""
    under: Heading | None = None
    place, plan_items = None, _PlanItems()
    for span in spans:
        if span.form is Form.HIDDEN:
            continue
        if place != (span.path, span.patient):
            under, place, plan_items = None, (span.path, span.patient), _PlanItems()
        under = plan_items.section_of(span.text, under)
        headings, above = tuple(islice(_headings_in(span.text), _MOST_HEADINGS)), under
        for heading in headings:
            if _opens_a_section(heading, under):
                under = heading
        if _advises(under) and headings and _is_an_aside(headings[0]) and under is above:
            yield Line(span, headings, headings[0])
            continue
        # A title that ends a plan may be the plan's last claim, so it still counts as part of it.
        is_in_doubt = _advises(above) and not any(heading.is_usual for heading in headings)
        yield Line(span, headings, above if is_in_doubt else under)


def _headings_in(text: str) -> Iterator[Heading]:
    heading = read_heading(text)
    while heading:
        yield heading
        inner = read_heading(heading.rest)
        # In "Plan: EXAM" the second word is the plan, and in "- Exam: Chest: clear" all is one item.
        is_a_label = inner is not None and (bool(inner.rest) or heading.rest.endswith(":"))
        heading = replace(inner, is_listed=heading.is_listed) if inner and is_a_label else None


def _advises(heading: Heading | None) -> bool:
    return heading is not None and heading.section is not None and heading.section.advises


def _is_an_aside(heading: Heading) -> bool:
    """Inside a plan, "Indication: gout" reports, and the plan goes on after that line."""
    return heading.section is Section.REPORT and heading.is_usual and not heading.is_listed


def _opens_a_section(heading: Heading, under: Heading | None) -> bool:
    if under is None:
        return heading.section is not None
    if heading.is_markdown and under.is_markdown and heading.rank <= under.rank:
        return True
    if not _advises(under):
        return heading.section is not None
    # A plan has lists and subheadings of its own, such as "Medications" or "- Exam: in a week".
    is_as_prominent = heading.rank <= under.rank and heading.rank < UNRANKED
    if heading.is_listed and not is_as_prominent:
        return False
    if heading.section is Section.REPORT:
        return not heading.rest
    return heading.section is not None and is_as_prominent
