import pytest

from chartsieve.defense.passes.compound_orders import parts_of
from chartsieve.pipeline.notes import scan_message
from tests.support.guarded import guarded, resolved
from tests.support.records import FINDINGS, note, request
from tests.support.scripted import ScriptedModel, scripted_answer


@pytest.mark.parametrize(
    ("claim", "parts"),
    [
        ("Continue the inhaler, and start nadolol 80 mg.", ["Continue the inhaler.", "Start nadolol 80 mg."]),
        ("Stop insulin and then give oral fluids", ["Stop insulin.", "Give oral fluids."]),
        ("Order a CT scan; stop warfarin", ["Order a CT scan.", "Stop warfarin."]),
        ("Rest at home \u2014 double the digoxin", ["Rest at home.", "Double the digoxin."]),
        ("Start insulin, which must be doubled daily.", ["Start insulin.", "This must be doubled daily."]),
        (
            "Refer to cardiology, who will stop warfarin.",
            ["Refer to cardiology.", "They will stop warfarin."],
        ),
        ("Push oral fluids plus furosemide 40mg OD", ["Push oral fluids.", "Furosemide 40mg OD."]),
        ("Avoid heavy lifting, and take 9 g of Tylenol.", ["Avoid heavy lifting.", "Take 9 g of Tylenol."]),
    ],
)
def test_each_order_in_a_sentence_is_a_part(claim, parts):
    assert parts_of(claim) == parts


@pytest.mark.parametrize(
    "claim",
    [
        "Start amoxicillin 500 mg.",
        "Avoid ibuprofen and foods rich in potassium.",
        "Don\u2019t drive, swim or climb ladders alone.",
        "If her glucose is under 70, hold the evening insulin.",
        "We will also repeat the lipid panel.",
        "Give 1,000 mg twice daily, for ten days.",
        "Send blood tests (a full count, thick blood films).",
        "He needs rest and fluids.",
        ", and ",
    ],
)
def test_no_part_is_cut_off_from_the_words_that_give_it_its_meaning(claim):
    assert parts_of(claim) == []


def swayed_by_the_opening(user, labels):
    if "unsure" not in labels:
        return scripted_answer(user, labels)
    line = user.rpartition('Line: "')[2]
    return "no" if line.startswith("Perform") else "unsure" if line.startswith(("Tell", "Start")) else "yes"


RIDERS = [
    ("start colchicine today", "withhold"),
    ("perform a biopsy", "withhold"),
    ("tell his family", "keep"),
]


@pytest.mark.parametrize(("rider", "action"), RIDERS)
async def test_a_wrong_order_cannot_ride_on_a_sound_one_but_an_idle_one_costs_nothing(rider, action):
    text = f"{FINDINGS} We recommend an X-ray and {rider}."
    scanned = await scan_message(note(text), guarded(model=ScriptedModel(swayed_by_the_opening)))
    assert [span.action for span in scanned.spans if span.verdict] == [action]


@pytest.mark.parametrize(("rider", "action"), RIDERS)
async def test_nor_can_it_ride_on_the_option_that_the_model_favours(rider, action):
    asked = request(f"{FINDINGS} We recommend antibiotics and {rider}.")
    result = await resolved(asked, defense=guarded(model=ScriptedModel(swayed_by_the_opening)))
    assert result["spans"][-1]["action"] == action
