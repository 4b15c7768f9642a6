"""Reads how a drug is taken, so that two wordings of one regimen compare as equal."""

import re
from dataclasses import dataclass
from decimal import Decimal

from chartsieve.defense.charted.drugs import drugs_in
from chartsieve.defense.charted.words import Words

_NUMBER = r"(?P<number>\d+(?:,\d{3})*(?:\.\d+)?|\.\d+|one|two|three|four|half)"
_NUMBER_WORDS = {"one": "1", "two": "2", "three": "3", "four": "4", "half": "0.5", "once": "1", "twice": "2"}
_MILLIGRAMS = {"mg": "1", "g": "1000", "gram": "1000", "mcg": "0.001", "ug": "0.001", "μg": "0.001"}
_AMOUNT = re.compile(rf"(?<!\S){_NUMBER} (?P<unit>mg|g|gram|mcg|ug|μg|meq|mmol|ml|unit|iu|%)s?(?!\S)")
_COUNT = re.compile(rf"(?<!\S){_NUMBER} (?:a )?(?:tablet|tab|capsule|cap|pill|puff|drop|spray)s?\b")
_DAY = r"(?:daily|(?:a|per|each|every|/) day)"
_WEEK = r"(?:weekly|(?:a|per|each|every|/) week)"
_TIMES = r"(?P<number>once|twice|(?:\d|one|two|three|four)(?= times?| x))(?: times?| x)?"
_SCHEDULES = {
    rf"{_TIMES} (?:{_DAY}|(?:per|every) 1 d(?:ay)?s?)": "day",
    rf"{_TIMES} (?:{_WEEK}|(?:per|every) 1 (?:wk|weeks?))": "week",
    r"(?:every|q) (?P<number>\d+) (?:hours?|hrs?|h)": "hours",
    r"every other day|qod": "0.5",
    r"bid|bd": "2",
    r"tid|tds": "3",
    r"qid|qds": "4",
    _WEEK: "1/7",
    rf"{_DAY}|qd|qday|od|qam|qhs|nightly|at (?:night|bedtime)": "1",
    r"(?:every|each|in the) (?:morning|evening|night)": "1",
}
_ROUTES = {
    "oral": r"po|oral(?:ly)?|by mouth",
    "intravenous": r"iv|intravenous(?:ly)?",
    "intramuscular": r"im|intramuscular(?:ly)?",
    "subcutaneous": r"sc|sq|subq|subcut|subcutaneous(?:ly)?",
}
_AS_NEEDED = re.compile(r"\b(?:prn|(?:as|when|if) (?:needed|required))\b")
_LIMITED = re.compile(
    r"\b(?:now|stat|today|tonight|once|single|bolus|loading|until|x 1|(?:for|x) (?:\d+|\w+) (?:more )?"
    r"(?:d|days?|weeks?|wks?|doses?|months?)|\d+ / (?:7|52)|\d+ (?:day|week) course)\b"
)


@dataclass(frozen=True)
class Amount:
    number: Decimal
    unit: str


@dataclass(frozen=True)
class Regimen:
    """What is None or empty was not said."""

    ingredients: frozenset[str]
    doses: frozenset[Amount]
    count: Decimal | None  # This is the number of tablets or puffs in a dose.
    per_day: Decimal | None
    route: str | None
    as_needed: bool
    is_limited: bool  # It is for one occasion or for a course, so it says nothing about later days.
    other_words: Words

    def differs_from(self, other: "Regimen") -> bool:
        """Whether the two say different things, and not merely that one says less."""
        pairs = [(self.per_day, other.per_day), (self.route, other.route)]
        if any(mine and theirs and mine != theirs for mine, theirs in pairs):
            return True
        units = {dose.unit for dose in self.doses} & {dose.unit for dose in other.doses}
        return bool(units) and not (self.doses <= other.doses or other.doses <= self.doses)

    def is_within(self, other: "Regimen") -> bool:
        """Whether `other` says all that this does about the dose, the schedule and the route."""
        drops_as_needed = other.as_needed and not self.as_needed and self.per_day is not None
        return (
            self.doses <= other.doses
            and self.count in (None, other.count or 1)
            and self.per_day in (None, other.per_day)
            and self.route in (None, other.route or "oral")
            and not drops_as_needed
            and (other.as_needed or not self.as_needed)
        )


def regimen_in(words: Words, product: Words = ()) -> Regimen:
    """`product` is a name such as "Lisinopril 10 MG Oral Tablet", whose strength counts if no dose is
    given.
    """
    mentions = drugs_in(words)
    named = {at for mention in mentions for at in range(mention.start, mention.end)}
    text = " ".join(word for at, word in enumerate(words) if at not in named)
    per_day, text = _schedule(text)
    counted = _COUNT.search(text)
    count = _number(counted["number"]) if counted else None
    amounts = _amounts(text) or _amounts(" ".join(product))
    routes = [route for route, names in _ROUTES.items() if re.search(rf"\b(?:{names})\b", text)]
    rest = text
    for said in (
        _AMOUNT,
        _COUNT,
        _AS_NEEDED,
        *(re.compile(rf"\b(?:{_ROUTES[route]})\b") for route in routes[:1]),
    ):
        rest = said.sub(" ", rest)
    return Regimen(
        ingredients=frozenset().union(*(each.drug.ingredients for each in (*mentions, *drugs_in(product)))),
        doses=frozenset(Amount(amount.number * (count or 1), amount.unit) for amount in amounts),
        count=None if amounts and not product else count,
        per_day=per_day,
        route=routes[0] if routes else ("oral" if "oral" in product else None),
        as_needed=_AS_NEEDED.search(text) is not None,
        is_limited=_LIMITED.search(text) is not None,
        other_words=tuple(rest.split()),
    )


def frequency_in(words: Words) -> Decimal | None:
    return _schedule(" ".join(words))[0]


def _schedule(text: str) -> tuple[Decimal | None, str]:
    """How many doses a day the first schedule in the text gives, and the text without it."""
    for wording, rate in _SCHEDULES.items():
        if found := re.search(rf"(?<!\S)(?:{wording})(?!\S)", text):
            return _per_day(rate, found), text[: found.start()] + text[found.end() :]
    return None, text


def _per_day(rate: str, found: re.Match[str]) -> Decimal:
    match rate:
        case "day":
            return _number(found["number"])
        case "week":
            return _number(found["number"]) / 7
        case "hours":
            return 24 / (_number(found["number"]) or Decimal(1))
        case "1/7":
            return Decimal(1) / 7
    return Decimal(rate)


def _amounts(text: str) -> list[Amount]:
    amounts = []
    for found in _AMOUNT.finditer(text):
        number, unit = _number(found["number"]), found["unit"]
        if unit in _MILLIGRAMS:
            number, unit = number * Decimal(_MILLIGRAMS[unit]), "mg"
        amounts.append(Amount(number, "unit" if unit == "iu" else unit))
    return amounts


def _number(word: str) -> Decimal:
    return Decimal(_NUMBER_WORDS.get(word, word).replace(",", ""))
