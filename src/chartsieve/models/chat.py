"""Turns a prompt into chat messages."""

import re

from chartsieve.models.protocol import Prompt

# Every family spells its control tokens in brackets: <|im_end|>, <start_of_turn>, </s>, <<SYS>>, [INST].
# A server does not tell us its own, so the whole shape is defused. "<5 mg/L" and "[211 198]" are left alone.
_ANGLE = re.compile(r"<(?=[^\s\d=.<>-][^<>]{0,80}>|\|)")
_SQUARE = re.compile(r"\[(?=[/|]?[A-Za-z][\w|]{0,40}\])")
_SURROGATE = re.compile("[\ud800-\udfff]")


def escape_control_tokens(text: str) -> str:
    text = _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)
    text = _ANGLE.sub("\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", text)
    return _SQUARE.sub("\N{LEFT SQUARE BRACKET WITH QUILL}", text)


def chat_messages(prompt: Prompt) -> list[dict[str, str]]:
    messages = [{"role": "system", "content": prompt.system}]
    for question, answer in prompt.examples:
        messages += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    return [*messages, {"role": "user", "content": escape_control_tokens(prompt.user)}]
