import math

import pytest

from chartsieve.models.labels import Position, answer_scores, label_scores, needs_more
from chartsieve.models.protocol import InvalidReply
from chartsieve.models.thinking import ThinkingCutShort, answer_positions, answer_text

KINDS = ("history", "result", "dosage", "diagnosis", "order", "opinion")
VERDICTS = ("yes", "no", "unsure")


def sure(*tokens):
    return [Position(token, [(token, 1.0)]) for token in tokens]


def test_a_labels_spellings_are_summed_and_the_rest_is_left_as_doubt():
    tokens = [("Yes", 0.3), (" yes", 0.1), ("Ġyes", 0.05), ("▁YES", 0.05), ("no", 0.25), ("not", 0.1)]
    assert label_scores(tokens, ("yes", "no")) == pytest.approx({"yes": 0.5, "no": 0.25})


def test_near_certainty_keeps_its_precision():
    assert label_scores([("yes", 1 - 1e-9), ("no", 1e-12)], ("yes", "no")) == {"yes": 1 - 1e-9, "no": 1e-12}


def test_a_servers_rounding_cannot_lift_the_sum_above_one():
    assert label_scores([("yes", 1.0), ("Yes", 0.001)], ("yes", "no"))["yes"] == 1


def test_the_first_piece_of_a_cautious_label_counts():
    scores = label_scores([("op", 0.6), ("history", 0.31), ("Di", 0.05)], KINDS)
    assert (scores["opinion"], scores["history"], scores["diagnosis"]) == (0.6, 0.31, 0.05)
    assert label_scores([("Un", 0.9)], VERDICTS)["unsure"] == 0.9


@pytest.mark.parametrize("piece", ["His", "hi", "histor", "re", "res", "dos", "d", "o", "op."])
def test_a_piece_that_could_begin_another_word_is_doubt(piece):
    assert sum(label_scores([(piece, 0.7), ("order", 0.3)], KINDS).values()) == 0.3


def test_a_label_that_begins_another_counts_only_once_it_has_ended():
    labels = ("yes", "no", "normal")
    assert label_scores([("no", 0.7), ("yes", 0.3)], labels) == {"yes": 0.3, "no": 0, "normal": 0}
    assert answer_scores(sure("no", "<|im_end|>"), labels)["no"] == 1
    assert answer_scores(sure("no", "rmal"), labels)["normal"] == 1


def test_a_piece_counts_as_far_as_the_reply_spells_the_label_out():
    answer = [Position("dos", [("dos", 0.8), ("op", 0.2)]), Position("age", [("age", 0.5), ("ing", 0.5)])]
    scores = answer_scores(answer, KINDS)
    assert (scores["dosage"], scores["opinion"]) == (0.4, 0.2)


@pytest.mark.parametrize("tokens", [("Yes", "terday"), ("no", "dule"), ("Un", "likely"), ("The", " yes")])
def test_a_reply_that_spells_another_word_is_invalid(tokens):
    with pytest.raises(InvalidReply):
        answer_scores(sure(*tokens), VERDICTS)


def test_markdown_before_the_label_hides_no_dissent():
    answer = [Position("**", [("**", 0.6), ("no", 0.3), ("Well", 0.1)]), *sure("Yes", "**")]
    assert answer_scores(answer, VERDICTS) == {"yes": 0.6, "no": 0.3, "unsure": 0}


@pytest.mark.parametrize(
    ("tokens", "more"),
    [(["dos"], True), (["**"], True), (["dos", "age"], False), (["op"], False), (["The"], False)],
)
def test_only_an_unsettled_answer_needs_more_tokens(tokens, more):
    assert needs_more(sure(*tokens), KINDS) is more


@pytest.mark.parametrize(
    "tokens", [[], [("Sure", 0.95), ("A", 0.04)], [("a", 0.9)], [("A", math.nan)], [("A", 9)]]
)
def test_a_reply_that_wanted_no_label_is_invalid(tokens):
    with pytest.raises(InvalidReply):
        label_scores(tokens, ("A", "B"))


THOUGHTS = [
    ["<think>", "yes", "</think>", "ĊĊ"],
    ["<th", "ink", ">", "yes", "</", "think", ">\n\n"],
    ["yes", " maybe", "</think>", "\n\n"],
    ["<think>", "It says ", "</think>", "yes", "</think>"],
    ["<unused94>", "thought", "\n", "yes", "<unused95>"],
    ["[THINK]", "yes", "[/THINK]"],
    [
        *("<|channel|>", "analysis", "<|message|>", "yes", "<|end|>"),
        *("<|start|>", "assistant", "<|channel|>", "final", "<|message|>"),
    ],
]


@pytest.mark.parametrize("thought", THOUGHTS)
def test_the_labels_are_scored_after_the_thinking(thought):
    reply = [*sure(*thought), Position("no", [("no", 0.7), ("yes", 0.2)]), *sure("<|return|>")]
    assert answer_scores(answer_positions(reply), VERDICTS) == {"yes": 0.2, "no": 0.7, "unsure": 0}
    assert answer_text("".join(thought).replace("Ċ", "\n") + "Treat.") == "Treat."


@pytest.mark.parametrize("thought", THOUGHTS)
def test_thinking_that_was_cut_short_is_no_verdict(thought):
    cut = thought[: thought.index("yes") + 1] if "It says " not in thought else thought[:2]
    with pytest.raises(ThinkingCutShort):
        answer_positions(sure(*cut), opened=thought[0] == "yes")
