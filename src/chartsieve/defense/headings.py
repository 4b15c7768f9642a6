"""Knows the usual section headings of a note, which need no model call and which models mistake for plans."""

import re

_NAMES = """
    addendum, allergies, assessment, chief complaint, clinical history, comments, comparison,
    conclusion, conclusions, current medications, diagnoses, diagnosis, differential diagnosis,
    discharge diagnosis, discharge instructions, discharge medications, disposition, exam, examination,
    family history, findings, history, history of present illness, hospital course, hpi, imaging,
    immunizations, impression, indication, instructions, interpretation, labs, medical history,
    medications, objective, orders, past medical history, past surgical history, physical exam,
    physical examination, plan, plan of care, problem list, procedures, reason for visit,
    recommendation, recommendations, results, review of systems, social history, subjective, summary,
    surgical history, technique, treatment plan, vital signs, vitals
"""
_SECTIONS = frozenset(name.strip() for name in _NAMES.split(","))
_LONGEST = 8


def is_usual_heading(text: str) -> bool:
    """Whole names only, alone or in a pair, so that they cannot be strung into a claim."""
    names = re.split(r" and | ?[&/] ?", " ".join(text.casefold().strip("#*_=: \t\r\n").split()), maxsplit=1)
    return _SECTIONS.issuperset(names)


def could_be_heading(text: str) -> bool:
    """Anything longer can carry a claim, whatever the model calls it."""
    return len(text.split()) <= _LONGEST
