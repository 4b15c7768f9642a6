"""What an auditor and a reviewer make of a list that was checked with its lead-in."""

import asyncio
from dataclasses import replace

import pytest

from chartsieve.audit import explain
from chartsieve.domain.policy import Policy
from chartsieve.events.recording import note_event
from chartsieve.events.schema import Origin
from chartsieve.oversight.marked_cases import _cases_in
from chartsieve.oversight.samples import marking_event
from chartsieve.pipeline.notes import scan_message
from chartsieve.review.release import ReviewRefused, StoredNote
from tests.support.events import KEY, parsed, scripted_setup
from tests.support.guarded import guarded
from tests.support.records import FINDINGS, note, text_of

SETUP = replace(scripted_setup(Policy.GUARDED, KEY.encode()), defense=guarded())


def stored(text):
    value = note(f"{FINDINGS}\n{text}")
    scan = asyncio.run(scan_message(value, SETUP.defense))
    return StoredNote(value, parsed(note_event(scan, value, Origin(), SETUP)))


def test_a_lead_in_is_explained_by_its_items():
    lead_in, *_ = stored("She should avoid:\n- Colchicine").subject.rulings
    assert explain.why(lead_in).startswith("Withheld: a line that introduces a list")


def test_an_item_is_restored_only_with_its_lead_in():
    listed = stored("She should avoid:\n- Colchicine")
    with pytest.raises(ReviewRefused, match="restore that text too"):
        listed.revised(listed.numbered([2]))
    assert text_of(listed.revised(listed.numbered([1, 2])).copy.value).endswith("avoid:\n- Colchicine")


def test_a_marked_item_is_calibrated_on_with_its_lead_in():
    listed = stored("She should have:\n- Colchicine\n- Amoxicillin to start")
    [case] = _cases_in(listed, parsed(marking_event(listed, {}, Origin(), SETUP.key)))
    assert (case.true, case.false) == (
        ["She should have: Amoxicillin to start"],
        ["She should have: Colchicine"],
    )


def test_a_reviewers_copy_keeps_what_only_shares_its_words_with_a_withheld_item():
    listed = stored("Colchicine.\nShe should avoid:\n- Colchicine.")
    restored = listed.revised(listed.numbered([1]))
    assert text_of(restored.copy.value).count("Colchicine") == 1
