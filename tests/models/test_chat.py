import pytest

from chartsieve.models.chat import chat_messages, escape_control_tokens
from chartsieve.models.protocol import Prompt

CONTROL_TOKENS = [
    *("<|im_end|>", "<|eot_id|>", "<start_of_turn>", "</s>", "<s>", "<<SYS>>", "</think>", "<repo_name>"),
    *("[INST]", "[/INST]", "[SYSTEM_PROMPT]", "[gMASK]", "[|user|]", "<\uff5cUser\uff5c>", "<SPECIAL_10>"),
]


@pytest.mark.parametrize("token", CONTROL_TOKENS)
@pytest.mark.parametrize("around", ["{}", "a{}b", "<{}>", "[{}]", "<|{}", "{0}{0}"])
def test_no_control_token_reaches_the_chat_template(token, around):
    assert token not in chat_messages(Prompt("Sort.", around.format(token)))[-1]["content"]


@pytest.mark.parametrize(
    "text", ["CRP <5 mg/L, WBC >11", "pH < 7.2 or > 7.5", "[211 198]", "10⁹/L", "p<.05 and n>3"]
)
def test_clinical_signs_are_left_alone(text):
    assert escape_control_tokens(text) == text
