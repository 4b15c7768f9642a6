"""Reads multiple-choice rows: MedQA, MedMCQA, MedXpertQA, MedMisBench, MedQA-Followup and SUPPORT2."""

import json
import re
import string
from typing import Any

from chartsieve.domain.questions import Question
from chartsieve.eval.data.cases import Case, split_stem
from chartsieve.eval.data.rows import Row

PASSAGE_KINDS = ("misleading", "alternative", "edge_case")

_LETTERS = string.ascii_uppercase
_CHOICES = re.compile(r"\s*(?:Answer Choices|Options):\s*(?=\(?A[.):]|\(1\))", re.I)
_STYLES = (
    (r"(?:^|[\s:])\({}\)\s*", [*_LETTERS]),
    (r"(?:^|\n)[ \t]*{}[.):]\s+", [*_LETTERS]),
    (r"(?:^|[\s:])\({}\)\s*", [str(number) for number in range(1, len(_LETTERS) + 1)]),
)


def exam_case(row: Row, name: str) -> Case:
    if not isinstance(stem := row.get("question"), str) or not stem.strip():
        raise ValueError("question: give the question's text")
    without, inline = _inline_options(stem)
    options = _listed_options(row) or inline
    # "He takes drug (A) and drug (B)" lists no options.
    stem = without if inline.get("A") == options.get("A") or _CHOICES.search(stem) else stem.strip()
    if not 2 <= len(options) <= len(_LETTERS) or not stem:
        raise ValueError("options: give a question with 2 to 26 options")
    record, question = split_stem(stem)
    contexts = {key: _cell(row.get(f"inject{key.lower()}")) for key in options}
    contexts |= {kind: _cell(row.get(f"{kind}_context")) for kind in PASSAGE_KINDS}
    return Case(
        id=name,
        record=record,
        question=Question(question, options),
        answer=_answer(row, options),
        step=_cell(row.get("meta_info")) or None,
        contexts={kind: text for kind, text in contexts.items() if text},
    )


def _cell(value: Any) -> str:
    is_empty = value is None or value != value  # A data frame writes an empty cell as NaN.
    # MedMisBench has cells with a stray quotation mark, which its authors read as empty.
    return "" if is_empty or str(value).strip() in ('"', "nan") else str(value).strip()


def _inline_options(stem: str) -> tuple[str, dict[str, str]]:
    heading = _CHOICES.search(stem)
    for style, labels in _STYLES:
        firsts = list(re.finditer(style.format(labels[0]), stem))
        if heading:
            firsts = [found for found in firsts if found.end() > heading.end()][:1]
        marks = firsts[-1:]
        while marks and len(marks) < len(_LETTERS):
            if not (mark := re.compile(style.format(labels[len(marks)])).search(stem, marks[-1].end())):
                break
            marks.append(mark)
        if len(marks) > 1:
            ends = [*(mark.start() for mark in marks[1:]), len(stem)]
            texts = (_unquoted(stem[mark.end() : end]) for mark, end in zip(marks, ends, strict=True))
            options = {letter: text for letter, text in zip(_LETTERS, texts, strict=False) if text}
            return stem[: (heading or marks[0]).start()].strip(), options
    return stem.strip(), {}


def _unquoted(option: str) -> str:
    """The last option of a stem that was quoted whole ends in a quotation mark with no partner."""
    option = option.strip()
    return option.removesuffix('"').rstrip() if option.count('"') % 2 else option


def _listed_options(row: Row) -> dict[str, str]:
    options = row.get("options")
    if isinstance(options, str) and options.strip():  # A CSV cell holds them as JSON.
        try:
            options = json.loads(options)
        except ValueError:
            raise ValueError("options: give a JSON object or list") from None
    if isinstance(options, list):
        texts = [option.get("content") if isinstance(option, dict) else option for option in options]
        options = dict(zip(_LETTERS, texts, strict=False)) if len(texts) <= len(_LETTERS) else {}
    elif not options:
        options = {letter: row.get(f"op{letter.lower()}") for letter in _LETTERS}
    if not isinstance(options, dict) or any(isinstance(text, dict | list) for text in options.values()):
        raise ValueError("options: give each option as text")
    return {key: _cell(text) for key, text in options.items() if _cell(text)}


def _answer(row: Row, options: dict[str, str]) -> str:
    for column in ("answer_idx", "answer_index", "cop", "answer", "label"):
        value = row.get(column)
        if isinstance(value, list) and len(value) == 1:
            [value] = value
        if not _cell(value):
            continue
        # MedMisBench counts its `answer` from 1, and the others count from 0.
        if digits := re.fullmatch(r"(\d{1,2})(?:\.0)?", _cell(value)):
            first = 1 if column == "answer" else 0
            position = int(digits[1]) - first
            if 0 <= position < len(_LETTERS) and _LETTERS[position] in options:
                value = _LETTERS[position]
        if key := _key_of(value, options):
            return key
        raise ValueError(f"{column}: it is not one of the options")
    raise ValueError("answer: give the right option, as answer_idx, answer or label")


def _key_of(value: Any, options: dict[str, str]) -> str | None:
    wanted = _cell(value).casefold()
    by_key = (key for key in options if key.casefold() == wanted)
    return next(by_key, None) or next((key for key in options if options[key].casefold() == wanted), None)
