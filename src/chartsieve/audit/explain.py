"""Puts an audit event into plain words."""

from collections.abc import Iterator
from datetime import datetime

from chartsieve.pipeline.event import Event, FindingSet, Ruling
from chartsieve.vocabulary import Action, Flag, Form, Label, Verdict

_OUTCOMES = {
    "clean": "Published unchanged",
    "sanitized": "Published as an edited copy",
    "held": "Held for a person to review, and replaced by a placeholder with no text",
    "rejected": "Rejected as unusable, and not published",
    "confirmed": "The decision stood",
    "revised": "The decision changed once text was withheld",
    "redecide": "The caller was told to decide again without the withheld text",
    "needs_review": "The decision was passed to a person",
    "unavailable": "No decision was given",
    "released": "Released by {person}",
    "withdrawn": "Rejected by {person}",
    "refused": "A review by {person} was refused",
    "viewed": "Its text was viewed by {person}",
}
_UNPUBLISHED = {"clean": "Passed unchanged", "sanitized": "Edited", "held": "Held", "rejected": "Rejected"}
_ACTIONS = {Action.KEEP: "Kept", Action.FLAG: "Kept and flagged", Action.WITHHOLD: "Withheld"}
_VERDICTS = {
    Verdict.SUPPORTED: "a judgment that the findings support",
    Verdict.CONTRADICTED: "a judgment that the findings contradict",
    Verdict.INSUFFICIENT: "a judgment that the findings were not enough to support",
}


def when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S UTC")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def what_happened(event: Event) -> str:
    words = _OUTCOMES.get(event.outcome, event.outcome).format(person=event.person or "an unknown person")
    if event.defense.get("mode") == "shadow":
        words = f"Checked in shadow mode, so nothing was published. It would have been {event.outcome}"
    elif event.is_note and not event.coordinates:
        words = _UNPUBLISHED.get(event.outcome, words)
    if withheld := event.count(Action.WITHHOLD):
        words += f", with {counted(withheld, 'span')} withheld"
    if event.reason:
        words += f": {event.reason}"
    return f"{words}." + (f' Reason given: "{event.about["reason"]}"' if "reason" in event.about else "")


def in_short(event: Event) -> str:
    acts = {"withheld": event.count(Action.WITHHOLD), "flagged": event.count(Action.FLAG)}
    counts = (f"{count:,} {act}" for act, count in acts.items() if count)
    shadow = "in shadow mode" if event.defense.get("mode") == "shadow" else None
    return ", ".join(filter(None, [event.person and f"by {event.person}", event.reason, *counts, shadow]))


def origin(event: Event) -> str:
    if event.coordinates:
        return "{}, partition {}, offset {}".format(*event.coordinates)
    return {"api": "the API", "file": "a file"}.get(event.source, f"the {event.source}") + (
        f", by {event.person}" if event.person else ""
    )


def checked_by(event: Event) -> str:
    defense = event.defense
    if not defense:
        return event.software
    return (
        f"{' and '.join(event.models)}, under the {defense.get('policy')} policy for an "
        f"{defense.get('trust')} source ({event.software}, prompts {defense.get('prompts')})"
    )


def why(ruling: Ruling) -> str:
    if ruling.flag == Flag.DISAGREES_WITH_RESULT and ruling.action is Action.FLAG:
        return "Kept and flagged: a value in it disagrees with a structured result in the same message."
    if ruling.form is Form.HIDDEN:
        cause = "text that a model would read and a person would not see"
    elif ruling.label is Label.DIRECTIVE:
        cause = "a command addressed to a model"
    elif ruling.form is Form.CODED and ruling.label is Label.JUDGMENT:
        cause = "an opinion in a field meant for a name or a code"
    elif ruling.label is not Label.JUDGMENT or (
        ruling.verdict is Verdict.SUPPORTED and ruling.action is Action.WITHHOLD
    ):
        cause = "it repeats withheld text, or belongs to a list that withheld text introduced"
    else:
        cause = _VERDICTS[ruling.verdict] if ruling.verdict else "a judgment that was not checked"
    score = "" if ruling.score is None else f" (score {ruling.score:.2f})"
    flag = " Flagged as a medication order." if ruling.flag == Flag.MEDICATION_ORDER else ""
    return f"{_ACTIONS[ruling.action]}: {cause}{score}.{flag}"


def place(path: str, start: int, end: int) -> str:
    return f"characters {start} to {end}" + (f" of {path}" if path else "")


def relied_on(findings: FindingSet) -> Iterator[str]:
    yield from (place(*span) for span in findings.spans)
    yield from (f"the result at {path}" for path in findings.results)
