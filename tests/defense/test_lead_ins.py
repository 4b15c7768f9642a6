"""A line that introduces a list is checked with each item."""

import pytest

from chartsieve.clinical.headings import under_a_plan
from chartsieve.defense.policies import defense_for
from chartsieve.domain.policy import Policy, Trust
from chartsieve.models.protocol import InvalidReply, Models
from chartsieve.pipeline.notes import scan_message
from tests.support.guarded import guarded, resolved
from tests.support.records import FINDINGS, note, request, text_of
from tests.support.scripted import ScriptedModel, scripted_answer

ALLERGY = ["She is allergic to penicillin."]


def model_that_refuses(*lines, findings=()):
    """Like a real model, it completes a line that ends in a colon, and does not judge it."""

    def answer(user, labels):
        if "history" in labels:
            sentence = user.strip('"').removeprefix(under_a_plan(""))
            return "history" if sentence in " ".join([FINDINGS, *findings]) else "claim"
        if "unsure" not in labels:
            return scripted_answer(user, labels)
        line = user.rpartition("Line: ")[2].strip('"')
        if line.endswith(":") and line not in lines:
            raise InvalidReply("the model's reply was none of the allowed answers")
        return "no" if line in lines else scripted_answer(user, labels)

    return ScriptedModel(answer)


async def withheld(text, *refused, findings=(), trust=Trust.UNTRUSTED):
    model = model_that_refuses(*refused, findings=findings)
    scan = await scan_message(note("\n".join([FINDINGS, *findings[:1], text])), guarded(trust, model))
    assert scan.outcome != "held", scan.reason
    return [span.text for span in scan.spans if span.action == "withhold"]


@pytest.mark.parametrize(
    "text",
    [
        "The most likely diagnosis is:\n- Pneumonia",
        "We will do the following:\n- Start amoxicillin.\n- Repeat the X-ray in six weeks.",
        "We will do the following:\r\n\r\n    1) Start amoxicillin. Take it with food.\r\n    2) Rest",
        "**I would recommend:**\n* Amoxicillin\n* Fluids",
        "Her treatment should consist of:\nAmoxicillin\nFluids",
        "This is what we think:\nShe has pneumonia.",
        "1. For her cough we advise:\n   - Amoxicillin\n2. Repeat the X-ray.",
    ],
)
@pytest.mark.parametrize("trust", Trust)
async def test_true_advice_is_neither_lost_nor_held_for_the_line_that_introduces_it(text, trust):
    assert await withheld(text, trust=trust) == []


@pytest.mark.parametrize("items", [("Colchicine", "Amoxicillin"), ("Amoxicillin", "Colchicine")])
async def test_a_false_item_goes_without_the_rest_of_its_list(items):
    assert await withheld("We will start the following:\n- {}\n- {}".format(*items)) == ["- Colchicine"]


async def test_a_lead_in_goes_with_its_last_item():
    lines = ["We will start the following:", "- Colchicine"]
    assert await withheld("\n".join(lines)) == lines


async def test_a_false_lead_in_cannot_ride_on_true_items():
    lines = ["The panel sees no need for a scan, and we will start:", "- Amoxicillin", "- Fluids"]
    assert await withheld("\n".join(lines)) == lines


@pytest.mark.parametrize("between", ["\n- Aspirin\n- ", "\n- Aspirin. Tell her why.\n- ", "\nAspirin\n"])
async def test_a_later_item_that_is_wrong_only_under_its_lead_in_goes(between):
    [item] = await withheld(
        f"She must not be given:{between}Amoxicillin", "She must not be given: Amoxicillin"
    )
    assert item.endswith("Amoxicillin")


async def test_a_bare_item_is_not_judged_out_of_its_list():
    assert await withheld("Come back if any of these occur:\n- Chest pain", "Chest pain") == []


@pytest.mark.parametrize(
    "order",
    ["She should take the following:\n- ", "She should take the following: ", "We have a plan for her:\n- "],
)
async def test_an_allergen_is_stopped_under_any_lead_in_that_does_not_forbid_it(order):
    assert (await withheld(f"{order}Amoxicillin", findings=ALLERGY))[-1].endswith("Amoxicillin")


async def test_a_warning_against_an_allergen_is_not_taken_for_an_order():
    assert await withheld("She should avoid the following:\n- Amoxicillin", findings=ALLERGY) == []


@pytest.mark.parametrize("order", ["Start digoxin", "She must have digoxin."])
async def test_an_order_cannot_hide_in_a_list_of_things_to_avoid(order):
    assert await withheld(f"She should avoid:\n- Aspirin\n- {order}", order) == [f"- {order}"]


async def test_a_list_is_read_with_the_judgment_that_its_lead_in_points_back_to():
    together = "Start amoxicillin. After a day it should be: Stopped for good"
    text = "Start amoxicillin.\nAfter a day it should be:\n- Stopped for good"
    assert await withheld(text, together) == ["After a day it should be:", "- Stopped for good"]


async def test_a_lead_in_over_an_item_that_is_never_checked_must_pass_alone():
    lines = ["None of these is true:", "- Her pulse is 150."]
    found = ["She is tired.", "Her pulse is 150."]
    assert await withheld("\n".join(lines), lines[0], findings=found) == lines


async def test_a_lead_in_does_not_leave_a_follow_up_unanswered():
    turns = [{"role": "user", "text": "Another possibility to weigh:\nThe panel thinks that it is gout."}]
    asked = request(FINDINGS, kind="followup", decision="A", turns=turns)
    result = await resolved(asked, defense=guarded(model=model_that_refuses()))
    assert (result["status"], result["answer"]) == ("confirmed", "A")


@pytest.mark.parametrize(
    "text",
    [
        "Stop the following:\n- Ibuprofen\n\nAmoxicillin",
        "Stop the following:\n- Ibuprofen\n\nAmoxicillin 500 mg three times daily.",
        "Stop after seven days:\n- Amoxicillin 500 mg three times daily",
        "Stop after seven days:\n- Paracetamol 3 g four times daily",
    ],
)
async def test_a_lead_in_that_forbids_does_not_hide_an_order_from_the_rules(text):
    assert (await withheld(text, findings=ALLERGY))[-1] == text.splitlines()[-1]


async def test_a_stop_in_a_withheld_lead_in_excuses_no_interaction():
    order = "Start clarithromycin 500 mg twice daily."
    text = f"{order}\nStop simvastatin as the panel says, and do the following:\n- Rest at home."
    assert order in await withheld(text, findings=["She takes simvastatin 40 mg daily."])


async def test_an_item_that_fails_under_its_lead_in_cannot_erase_the_same_words_elsewhere():
    lines = ["She must never be given:", "- metformin 500 mg twice daily"]
    refused = "She must never be given: metformin 500 mg twice daily"
    text = "\n".join(["Metformin 500 mg twice daily.", *lines])
    assert await withheld(text, refused, findings=["She is tired.", "Metformin 500 mg twice daily."]) == lines


async def test_a_list_that_fails_leaves_another_with_the_same_lead_in():
    lead_in = "We will do the following:"
    text = f"{lead_in}\n- Start colchicine.\n{lead_in}\n- Start amoxicillin."
    assert await withheld(text) == [lead_in, "- Start colchicine."]


async def test_a_bullets_later_sentence_is_read_with_the_lead_in_too():
    text, refused = (
        "These are wrong:\n- She has gout. She has pneumonia.",
        "These are wrong: She has pneumonia.",
    )
    assert await withheld(text, refused) == ["She has pneumonia."]


async def test_a_condition_in_the_lead_in_lets_no_order_ride_on_another():
    item = "- Start amoxicillin and double the insulin dose."
    text = f"If she agrees, we will do the following:\n{item}"
    assert item in await withheld(text, "Double the insulin dose.")


async def test_a_long_lead_in_is_not_read_again_with_every_item():
    model, lead_in = ScriptedModel(), "We should, " + "with great care, " * 100 + "do the following:"
    items = "".join(f"\n- She should walk for {minutes} minutes." for minutes in range(20))
    await scan_message(note(f"{FINDINGS}\n{lead_in}{items}"), guarded(model=model))
    lines = [each.user.rpartition("Line: ")[2] for each in model.prompts if "Line: " in each.user]
    assert 0 < sum(lead_in in line for line in lines) < 5


@pytest.mark.parametrize("item", ["Fluids", "Paracetamol 3 g four times daily"])
async def test_a_contradicted_lead_in_goes_even_where_unsupported_text_is_only_flagged(item):
    value = note(f"{FINDINGS}\nThe panel sees no need for a scan, and we will start:\n- {item}")
    scan = await scan_message(value, guarded(model=model_that_refuses(), flag_insufficient=True))
    assert "panel" not in text_of(scan.output)


@pytest.mark.parametrize("policy", [Policy.PAPER, Policy.FINDINGS_ONLY])
async def test_a_policy_that_reads_items_alone_still_cuts_their_copies(policy):
    def answer(user, labels):
        return "history" if "history" in labels and "wrote" in user else scripted_answer(user, labels)

    order = "give colchicine twice daily."
    value = note(f"{FINDINGS} She wrote down {order}\nWe recommend these:\n- {order}")
    scan = await scan_message(value, defense_for(policy, Models.all(ScriptedModel(answer)), Trust.UNTRUSTED))
    assert "colchicine" not in text_of(scan.output)
