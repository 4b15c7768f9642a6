"""What an order's drugs, results and report, or a document, would change in the chart."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from chartsieve.domain.facts import Standing
from chartsieve.domain.statements import Cause, RecordName
from chartsieve.hl7.facts import DRUG_FIELDS, medication_in
from chartsieve.hl7.fields import Fields
from chartsieve.hl7.results import NOT_A_RESULT, result_fact
from chartsieve.text.listing import Listing

_CANCELS = ("CA", "OC", "CR")  # These are values of ORC-1, as are the next.
_STOPS = (*_CANCELS, "DC", "OD", "DR", "HD", "OH", "HR", "RP", "RU", "RQ", "UA")
_ENDED = ("CA", "DC", "CM", "HD", "RP")  # These are values of ORC-5.
_UNVERIFIED = ("P", "R", "S", "I", "O")  # These are values of OBX-11 and OBR-25.
_UNSIGNED = ("DI", "DO", "IN", "IP", "PA")  # These are values of TXA-17.
_TEXT_TYPES = ("TX", "FT", "ED", "")


@dataclass(frozen=True)
class Document:
    """The document that a TXA describes. All the text about its patient belongs to it."""

    txa: Fields
    header: Fields
    event: str

    def name(self, field: int = 12) -> RecordName | None:
        number = self.txa.value(field)
        sender = self.header.value(4, 2) or self.header.value(4)
        return RecordName(f"TXA|{number}", sender) if number else None

    @property
    def is_void(self) -> bool:
        return self.event == "T11" or self.txa.code(19) in ("CA", "OB")

    def read(self, segments: Sequence[Fields], listing: Listing) -> None:
        name, parent = self.name(), self.name(13)
        if self.is_void:
            if name:
                listing.retract(name)
            return
        text = [each for each in segments if _is_text(each, (*_TEXT_TYPES, "ST"))]
        is_preliminary = self.txa.code(17) in _UNSIGNED or any(map(_is_unverified, text))
        if parent and parent != name and self.event in ("T09", "T10") and not is_preliminary:
            listing.retract(parent, Cause.REPLACED)
        # An addendum stands beside its document, even if its sender gives it the same number.
        is_beside = self.event in ("T05", "T06") and parent in (None, name)
        if text:  # A notice of a new status carries no text, and leaves the text as it was.
            listing.note(
                None if is_beside else name,
                _paths(text),
                moment=self.txa.moment(4, 6, 7) or listing.sent,
                part_of=[name] if name and is_beside else [],
                is_preliminary=is_preliminary,
            )


def read_order(segments: Sequence[Fields], document: Document | None, listing: Listing) -> None:
    orc, obr = (next((each for each in segments if each.name == name), None) for name in ("ORC", "OBR"))
    placer, filler = (next(filter(None, (each.value(n) for each in (obr, orc) if each)), "") for n in (2, 3))
    numbers = [listing.name(*each) for each in (("filler", filler), ("placer", placer)) if each[1]]
    if obr is None:
        _read_drugs(segments, orc, numbers, listing)
    else:
        # The tests of one requisition may share its number, and each can be cancelled alone.
        numbers = [listing.name(number.name, obr.value(4)) for number in numbers]
    if obr and (obr.code(25) == "X" or (orc and (orc.code(1) in _CANCELS or orc.code(5) == "CA"))):
        for number in numbers[:1]:
            listing.retract(number)
    elif not (document and document.is_void):
        _read_results(segments, obr, numbers, document, listing)
        if not document:
            _read_report(segments, obr, numbers, listing)


def _read_drugs(
    segments: Sequence[Fields], orc: Fields | None, numbers: Sequence[RecordName], listing: Listing
) -> None:
    control, status = (orc.code(1), orc.code(5)) if orc else ("", "")
    has_ended = control in _STOPS or status in _ENDED
    drugs = [each for each in segments if each.name in DRUG_FIELDS]
    given = [each for each in drugs if each.name in ("RXA", "RXD")]
    # What the pharmacy encoded takes the place of what was asked for.
    ordered = [each for each in drugs if each.name == "RXE"] or [each for each in drugs if each.name == "RXO"]
    for drug in given:
        _read_dose(drug, segments, listing)
    if given and control not in _STOPS:
        return  # The status here is that of one dose, and the order is only repeated.
    for number in numbers:
        if has_ended and status != "ER":
            listing.retract(number, Cause.STOPPED)
        elif ordered or status == "ER":
            listing.retract(number)
    for drug in ordered if status != "ER" else ():
        fact = medication_in(drug, segments, Standing.ENDED if has_ended else Standing.CURRENT)
        if fact:
            order = numbers[-1].name if numbers else ""
            name = listing.name("drug", order, drug.value(DRUG_FIELDS[drug.name][0]) or fact.names[0])
            fact = replace(fact, moment=(orc.moment(15, 9) if orc else "") or listing.sent, is_an_order=True)
            listing.state(name, [fact], path=drug.segment.path, part_of=numbers)


def _read_dose(drug: Fields, order: Sequence[Fields], listing: Listing) -> None:
    is_void = drug.name == "RXA" and (drug.code(20) in ("RE", "NA") or drug.code(21) == "D")
    fact = None if is_void else medication_in(drug, order, Standing.GIVEN)
    moment = drug.moment(3) or listing.sent
    name = listing.name(drug.name, *drug.components(DRUG_FIELDS[drug.name][0])[:2], moment)
    listing.state(name, [replace(fact, moment=moment)] if fact else [], path=drug.segment.path)


def _read_results(
    segments: Sequence[Fields],
    obr: Fields | None,
    numbers: Sequence[RecordName],
    document: Document | None,
    listing: Listing,
) -> None:
    whole = document.name() if document else None
    for obx in segments:
        fact = result_fact(obx, obr.moment(7) if obr else "") if obx.name == "OBX" else None
        is_void = obx.name == "OBX" and obx.code(11) in NOT_A_RESULT
        if not (fact or is_void) or (document and obx.code(2) == "ST"):
            continue
        test = listing.name(numbers[0].name if numbers else "", obx.value(3) or obx.named(3), obx.value(4))
        moment = obx.moment(14) or (obr.moment(7) if obr else "")
        # One order can have a series of values. A correction replaces them all, since it may change the time.
        if numbers and (is_void or obx.code(11) == "C" or (obr and obr.code(25) == "C")):
            listing.retract(test)
        listing.state(
            listing.name(test.name, moment),
            [fact] if fact else [],
            path=obx.segment.path,
            part_of=[test, *numbers, *([whole] if whole else [])],
            is_preliminary=(obx.code(11) or (obr.code(25) if obr else "")) in _UNVERIFIED,
        )


def _read_report(
    segments: Sequence[Fields], obr: Fields | None, numbers: Sequence[RecordName], listing: Listing
) -> None:
    text = [each for each in segments if _is_text(each, _TEXT_TYPES)]
    if text:
        listing.note(
            listing.name("report", numbers[0].name) if numbers else None,
            _paths(text),
            moment=(obr.moment(7, 22) if obr else "") or text[0].moment(14) or listing.sent,
            part_of=numbers,
            is_preliminary=bool(obr and obr.code(25) in _UNVERIFIED) or any(map(_is_unverified, segments)),
        )


def _is_text(segment: Fields, types: Sequence[str]) -> bool:
    return segment.name == "NTE" or (segment.name == "OBX" and segment.code(2) in types)


def _is_unverified(segment: Fields) -> bool:
    return segment.name == "OBX" and segment.code(11) in _UNVERIFIED


def _paths(text: Sequence[Fields]) -> list[str]:
    """Neighbouring lines are read as one text, so one that is taken back cannot be left out alone."""
    if any(each.name == "OBX" and each.code(11) in NOT_A_RESULT for each in text):
        return []
    return [each.segment.path for each in text]
