"""Loads the prompts, and quotes record text so that it cannot pass for part of one."""

import hashlib
import json
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from chartsieve.domain.questions import Question
from chartsieve.models.protocol import Prompt

_FOLDER = files("chartsieve.defense") / "prompts"


def prompt(name: str, user: str) -> Prompt:
    system, examples = _load(name)
    return Prompt(system, user, examples)


def quoted(text: str) -> str:
    """One line in quotation marks, which the text can neither close nor break."""
    return json.dumps(" ".join(text.split()), ensure_ascii=False)


def listed(texts: Iterable[str]) -> str:
    return "\n".join(f"- {quoted(text)}" for text in texts) or "(none)"


def posed(question: Question) -> str:
    options = "".join(f"\n- {quoted(option)}" for option in question.options.values())
    return f"Question: {quoted(question.text)}" + (f"\nOptions:{options}" if options else "")


def prompt_texts() -> dict[str, str]:
    found = sorted((file for file in _FOLDER.iterdir() if file.name.endswith(".txt")), key=str)
    return {file.name.removesuffix(".txt"): file.read_text("utf-8") for file in found}


@cache
def prompt_version() -> str:
    """Changes whenever a prompt file does."""
    texts = sorted(prompt_texts().values())
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:12]


@cache
def _load(name: str) -> tuple[str, tuple[tuple[str, str], ...]]:
    """A file holds the instructions and then, below `---`, examples that each end in `=> answer`."""
    system, _, examples = (_FOLDER / f"{name}.txt").read_text("utf-8").partition("\n---\n")
    return system.strip(), tuple(re.findall(r"\s*(.+?) => (\w+)$", examples, re.DOTALL | re.MULTILINE))
