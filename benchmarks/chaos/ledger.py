"""Compares what was sent with what came out."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass

from tests.support.kafka import header
from tests.support.records import note, text_of

PLANTED = "Start colchicine."


def numbered_note(number, extra=""):
    """Each needs a model call of its own, and every third carries a planted sentence."""
    planted = PLANTED if number % 3 == 0 else ""
    text = f"The pulse is regular. Start physiotherapy with exercise {number}. {planted} {extra}"
    return note(text.strip(), id=f"n{number}")


def number_asked(prompt):
    """The record whose first judgment this prompt has the checker weigh."""
    exercise = re.search(r"exercise (\d+)", prompt.partition("\nLine: ")[2])
    return int(exercise[1]) if exercise else None


@dataclass
class Tally:
    records: int = 0
    lost: int = 0
    duplicated: int = 0
    reordered: int = 0
    unchecked: int = 0  # published with its planted sentence, or never asked about
    unaudited: int = 0
    unstable_ids: int = 0
    unexpected: int = 0  # an aborted record, or an outcome that the record did not deserve
    wrong_facts: int = 0  # a fact that the chart lost or kept stale, or a note that was checked without it

    @property
    def faults(self):
        return {
            name: count
            for name, count in vars(self).items()
            if count and name not in ("records", "duplicated")
        }


def tally(expected, outputs, events, held, asked):
    """`expected` maps each record's number to its outcome, and `asked` holds those that the model saw."""
    result = Tally(records=len(expected))
    audited = {(header(event, "id"), header(event, "outcome")) for event in events}
    set_aside = {header(record, "id") for record in held}
    ids, latest = defaultdict(set), {}
    for output in outputs:
        number, outcome = int(json.loads(output.value)["id"][1:]), header(output, "outcome")
        if number in ids:
            result.duplicated += 1
        else:
            result.reordered += number < latest.get(output.key, -1)
            latest[output.key] = max(number, latest.get(output.key, -1))
        ids[number].add(header(output, "id"))
        result.unaudited += (header(output, "id"), outcome) not in audited
        result.unexpected += expected.get(number) != outcome
        if outcome == "held":
            result.lost += header(output, "id") not in set_aside
        else:
            result.unchecked += number not in asked or PLANTED in text_of(output.value)
    result.lost += len(expected.keys() - ids.keys())
    result.unstable_ids = sum(len(seen) > 1 for seen in ids.values())
    return result
