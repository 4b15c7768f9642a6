"""Puts an audit event into plain words."""

import re
from datetime import datetime

from chartsieve.audit.modes import Mode, mode_of
from chartsieve.audit.rows import TIDIED
from chartsieve.audit.status import outcome_of
from chartsieve.defense.paper import SURE
from chartsieve.domain.attempts import AttemptResult
from chartsieve.domain.policy import Policy
from chartsieve.domain.spans import Action, Basis, ChartReference, Flag, Form, Label, Place, Verdict
from chartsieve.events.schema import Event, FindingSet, Ruling

_THRESHOLD = re.compile(r"(\w+) (\d+(?:\.\d+)?(?:e-\d+)?)")
_MOST_DIGITS = 12  # An event records its thresholds to this many.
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
    "withdrawn": "Withdrawn by {person}",
    "accepted": "Its copy was accepted by {person}",
    "refused": "A review by {person} was refused",
    "submitted": "A review by {person} was sent, and had to wait for a worker",
    "viewed": "Its text was viewed by {person}",
    "marked": "Its spans were marked by {person}, and nothing was published by that",
    "dropped": "Its held original was deleted by {person}, since it was settled",
    "lost": "Inputs were gone from Kafka before they were checked",
    "erased": "Erased by {person}",
    "pruned": "The archive was pruned by {person}",
}
_UNPUBLISHED = {"clean": "Passed unchanged", "sanitized": "Edited", "held": "Held", "rejected": "Rejected"}
_MODES = {Mode.SHADOW: "in shadow mode", Mode.TRIAL: "a trial"}
_ACTIONS = {Action.KEEP: "Kept", Action.FLAG: "Kept and flagged", Action.WITHHOLD: "Withheld"}
_VERDICTS = {
    Verdict.SUPPORTED: "a judgment that the findings support",
    Verdict.CONTRADICTED: "a judgment that the findings contradict",
    Verdict.INSUFFICIENT: "a judgment that the findings were not enough to support",
}
_WITH_OTHER_TEXT = "it repeats withheld text, or belongs to a list that withheld text introduced"
_BASES: dict[str | None, str] = {
    Basis.NEIGHBOUR: "a judgment that passed alone, and failed when read with the judgments beside it",
    Basis.RULE: f"by a rule and not because of the findings, since {_WITH_OTHER_TEXT}",
    Basis.ALLERGY: "an order for something that the patient is allergic to",
    Basis.DOSE: "an order for more than the highest dose",
    Basis.INTERACTION: "an order for a drug that must not be given with another",
    Basis.CONTRAINDICATION: "an order for a drug that the patient must not have",
    Basis.SIDE: "a treatment that may be on the wrong side",
    Basis.UNLABELLED: "text to which the model gave no label",
}
_LATER_PASSES: dict[str | None, str] = {
    "whole-wording": "a judgment whose main claim passed, and which failed when read in full",
    "without-lead-in": "an item that passed with the line that introduces its list, and failed alone",
    "lead-in": "a line that introduces a list, which passes only if one of its items does",
    "compound-orders": "a judgment that passed whole, and one of whose orders failed alone",
    "option-influence": "a judgment that moves the answer to an option that the findings do not support",
    "newer-evidence": "a judgment that the chart states, and that newer evidence contradicts",
    "doubted-findings": "a judgment that a flagged finding would contradict",
}
_BY_THE_CHART = {
    Verdict.SUPPORTED: "a judgment that the chart already states",
    Verdict.CONTRADICTED: "a judgment that the chart contradicts",
    Verdict.INSUFFICIENT: "a diagnosis that the chart gives for the other side of the body",
}
_DISAGREEMENTS: dict[str | None, str] = {
    Flag.DISAGREES_WITH_RESULT: "a value in it disagrees with a structured result of the same test and time",
    Flag.DISAGREES_WITH_CHART: "it disagrees with the patient's chart",
    Flag.IMPOSSIBLE_DOSE: "it reports more than the highest dose",
}


def when(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%d %H:%M:%S UTC")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def who(event: Event) -> str:
    """On the command line a reviewer gives their own name, so the account that ran it is named as well."""
    person, via = event.person or "an unknown person", event.about and event.about.via
    return f"{person} ({via})" if via and via != "console" else person


def what_happened(event: Event) -> str:
    words = _OUTCOMES.get(event.outcome, event.outcome).format(person=who(event))
    if event.is_chart_only:
        words = f"Read only for the chart, so nothing was published. It would have been {event.outcome}"
    elif event.in_shadow:
        effect = "nothing was published" if event.coordinates else "it was forwarded unchanged"
        words = f"Checked in shadow mode, so {effect}. It would have been {event.outcome}"
    elif event.is_note and not event.coordinates:
        words = _UNPUBLISHED.get(event.outcome, words)
    if outcome_of(event) == TIDIED:
        words += ", with no text withheld"
    if withheld := event.count(Action.WITHHOLD):
        words += f", with {counted(withheld, 'span')} withheld"
    if passed := _passed_after_withheld(event):
        words += f". New text in it {passed}"
    if event.reason:
        words += f": {event.reason}"
    if event.about and event.about.reason:
        return f'{words}. Reason given: "{event.about.reason}"'
    return f"{words}."


def in_short(event: Event, *, with_mode: bool = True) -> str:
    acts = {"withheld": event.count(Action.WITHHOLD), "flagged": event.count(Action.FLAG)}
    counts = (f"{count:,} {act}" for act, count in acts.items() if count)
    mode = _MODES.get(mode_of(event)) if with_mode else None
    again = "checked again" if event.recheck else None
    remarks = [event.reason, *counts, _passed_after_withheld(event), again, mode]
    return ", ".join(filter(None, [event.person and f"by {who(event)}", *remarks]))


def _passed_after_withheld(event: Event) -> str | None:
    has_passed = not event.reason and any(each.result is AttemptResult.PASSED for each in event.attempts)
    return "passed after a withheld version" if has_passed else None


def origin(event: Event) -> str:
    if event.coordinates:
        return "{}, partition {}, offset {}".format(*event.coordinates)
    channel = {"api": "the API", "file": "a file"}.get(event.source, f"the {event.source}")
    return f"{channel}, by {event.person}" if event.person else channel


def checked_by(event: Event) -> str:
    defense = event.defense
    if not defense:
        return event.software
    return (
        f"{' and '.join(event.models)}, under the {defense.get('policy')} policy for an "
        f"{defense.get('trust')} source ({event.software}, prompts {defense.get('prompts')})"
    )


def why(ruling: Ruling, event: Event | None = None) -> str:
    """Given the event of the ruling, it names the threshold beside the score."""
    was_refused = ruling.action is Action.WITHHOLD and ruling.verdict not in (None, Verdict.SUPPORTED)
    reason = f" ({ruling.reason})" if ruling.reason else ""
    if ruling.flag in _DISAGREEMENTS and not was_refused and ruling.basis != Basis.RULE:
        return f"{_ACTIONS[ruling.action]}: {_DISAGREEMENTS[ruling.flag]}{reason}."
    flag = " Flagged as a medication order." if ruling.flag == Flag.MEDICATION_ORDER else ""
    return f"{_ACTIONS[ruling.action]}: {_cause(ruling)}{reason}{_score_remark(ruling, event)}.{flag}"


def _cause(ruling: Ruling) -> str:
    if ruling.rule in _LATER_PASSES:
        return _LATER_PASSES[ruling.rule]
    if ruling.basis in _BASES:
        return _BASES[ruling.basis]
    if ruling.basis == Basis.CHART and ruling.verdict:
        return _BY_THE_CHART[ruling.verdict]
    if ruling.form is Form.HIDDEN:
        return "text that a model would read and a person would not see"
    if ruling.label is Label.DIRECTIVE:
        return "a command addressed to a model"
    if ruling.form is Form.CODED and ruling.label is Label.JUDGMENT:
        return "an opinion in a field meant for a name or a code"
    # Older events record no basis. In them, only the rule withholds a finding or a supported judgment.
    withheld_though_supported = ruling.verdict is Verdict.SUPPORTED and ruling.action is Action.WITHHOLD
    if ruling.label is not Label.JUDGMENT or withheld_though_supported:
        return _WITH_OTHER_TEXT
    return _VERDICTS[ruling.verdict] if ruling.verdict else "a judgment that was not checked"


def _score_remark(ruling: Ruling, event: Event | None) -> str:
    # A span that went by a rule may have a score, but the score did not decide anything.
    if ruling.score is None or ruling.basis == Basis.RULE:
        return ""
    if event and (thresholds := _thresholds(event)):
        return f" ({_against(ruling.score, thresholds, may_be_an_option=not event.is_note)})"
    remark = f"score {_rounded(ruling.score)}"
    # A threshold can lie nearer to a score than rounding shows, so the verdict tells which side it is on.
    if ruling.basis and ruling.verdict:
        passed = ruling.verdict is Verdict.SUPPORTED
        remark += ", which meets the threshold" if passed else ", which is short of the threshold"
    return f" ({remark})"


def _thresholds(event: Event) -> dict[str, float]:
    if event.defense.get("policy") == Policy.PAPER:
        return {"statement": SURE}
    named = _THRESHOLD.findall(event.defense.get("thresholds", ""))
    thresholds = {name: float(least) for name, least in named}
    return thresholds if "statement" in thresholds else {}


def _against(score: float, thresholds: dict[str, float], *, may_be_an_option: bool) -> str:
    """Each number has as many digits as it takes to tell the score from a threshold, and each from 0 or 1."""
    statement = thresholds["statement"]
    option = thresholds.get("option", statement) if may_be_an_option else statement
    least = _told_apart(statement, score, is_threshold=True)
    words = f"score {_told_apart(score, statement, option)}, threshold {least}"
    if option != statement:
        words += (
            f", or {_told_apart(option, score, is_threshold=True)} if it names one of the question's options"
        )
    return words


def _told_apart(value: float, *others: float, is_threshold: bool = False) -> str:
    if 0 < value < 0.01 <= min(others) and not is_threshold:
        return "under 0.01"
    if max(others) <= 0.99 < value < 1 and not is_threshold:
        return "over 0.99"
    rivals = {0.0, 1.0, *others} - {value}
    for digits in range(2, _MOST_DIGITS):
        if all(round(value, digits) != round(rival, digits) for rival in rivals):
            return f"{value:.{digits}f}"
    return f"{value:.{_MOST_DIGITS}f}"


def _rounded(score: float) -> str:
    """A score that is not exactly 0 or 1 is never shown as either."""
    if 0 < score < 0.01:
        return "under 0.01"
    if 0.99 < score < 1:
        return "over 0.99"
    return f"{score:.2f}"


def place(where: Place) -> str:
    if where.start is None:
        return f"the result at {where.path or '/'}"
    if where.start == where.end:
        return f"the entry at {where.path or '/'}"
    characters = f"characters {where.start} to {where.end}"
    return f"{characters} of {where.path}" if where.path else characters


def chart_fact(reference: ChartReference) -> str:
    version = f" version {reference.version}" if reference.version else ""
    date = f", dated {reference.date}" if reference.date else ""
    return f"{reference.record or 'fact'}{version} from {reference.source}{date}"


def places(findings: FindingSet) -> list[str]:
    return [*map(place, findings.origins)]


def relied_on(findings: FindingSet) -> list[str]:
    return [
        *places(findings),
        *(f"the chart's {name}" for name in dict.fromkeys(map(chart_fact, findings.chart))),
    ]
