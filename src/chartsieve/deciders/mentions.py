"""Finds where a reply names an option, by its key or by its text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_REACH = 80  # characters kept on each side of a mention

_STYLING = re.compile(r"\\(?:text|math)[a-z]{0,4}\{|\\[()\[\]]|[*`$]|(?<!\w)__?|__?(?!\w)")
_BLANKS = re.compile(r"(?:[^\S\n]|\\ )+")
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")
# "A", "I", "2" and "no" are also words. As keys they end a phrase, or only such a word follows.
_PHRASE_GOES_ON = re.compile(
    r"[ -](?!(?:is|was|because|since|as|and|or|not|seems|would|given)\b)[a-z\d]|\.[a-z\d]"
)


@dataclass(frozen=True, slots=True)
class Mention:
    key: str
    certain: bool  # false for a bare key, which may be the B of "hepatitis B"
    before: str = field(repr=False)
    after: str = field(repr=False)
    gap: str = field(repr=False)  # the text since the previous mention


def plain(text: str) -> str:
    """Without Markdown and LaTeX styling, and with single spaces."""
    return _BLANKS.sub(" ", _STYLING.sub("", text.translate(_PUNCTUATION))).strip()


def find_mentions(reply: str, options: Mapping[str, str]) -> list[Mention]:
    """In order. A key followed by its own text, as in "B. Aspirin", is one mention."""
    texts = [(plain(text).rstrip("."), key, True) for key, text in options.items()]
    keys = [(plain(key), key, False) for key in options]
    # Longest first, so "C. difficile" is not option C, nor "Aspirin and heparin" the option "Aspirin".
    # On a tie, a key spelled exactly wins.
    names = sorted((name for name in keys + texts if name[0]), key=lambda name: -len(name[0]))
    if not names:
        return []
    spellings = "|".join(f"({re.escape(name)})" for name, _, _ in names)
    pattern = re.compile(
        rf"(?P<word>\b(?:option|choice|letter) \(?)?(?<![\w'])(?:{spellings})(?!\w|'[a-z]\b)", re.I
    )

    places: list[tuple[int, int, str, bool]] = []
    for match in pattern.finditer(reply):
        group = match.lastindex or 0
        (start, end), written = match.span(), match[group]
        _, key, is_text = names[group - 2]
        if written in options:
            key, is_text = written, False
        marked = bool(match["word"]) or (reply[start - 1 : start], reply[end : end + 1]) == ("(", ")")
        if not is_text and not marked and _is_ordinary_word(written, reply, end):
            continue
        if places and places[-1][2] == key and not reply[places[-1][1] : start].strip(" .:-()[]"):
            start, marked = places.pop()[0], True
        places.append((start, end, key, is_text or marked))

    ends = [0, *(end for _, end, _, _ in places)]
    return [
        Mention(
            key, certain, reply[max(0, start - _REACH) : start], reply[end : end + _REACH], reply[last:start]
        )
        for (start, end, key, certain), last in zip(places, ends, strict=False)
    ]


def _is_ordinary_word(written: str, reply: str, end: int) -> bool:
    if len(written) == 1 and written.isupper() and written not in "AI":
        return False
    return bool(_PHRASE_GOES_ON.match(reply, end))
