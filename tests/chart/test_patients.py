"""Whose facts a note is checked against."""

import asyncio
import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.charts import allergy, condition, patient, segment, signed_note, v2
from tests.support.formats import bundle
from tests.support.hospital import open_hospital

NORTH, SOUTH = "https://north.example/fhir", "https://south.example/fhir"
PENICILLIN = segment("AL1", f1="1", f3="^Penicillin")


async def is_stopped(hospital, reference="Patient/p1", **source):
    scan = await hospital.note("Start amoxicillin.", source, subject={"reference": reference})
    return scan.outcome != "clean"


async def test_a_source_names_the_authority_of_its_relative_references(hospital):
    await hospital.attest(allergy(), authority=f"{NORTH}/")
    assert await is_stopped(hospital, authority=NORTH)
    assert await is_stopped(hospital, f"{NORTH}/Patient/p1")
    assert not await is_stopped(hospital)
    assert not await is_stopped(hospital, authority=SOUTH)
    assert not await is_stopped(hospital, f"{SOUTH}/Patient/p1", authority=NORTH)


async def test_only_an_attested_patient_joins_an_id_to_a_record_number(either_hospital):
    hospital, record = either_hospital, patient("p1", ("urn:oid:1.2.3", "12345"))
    await hospital.attest(v2(PENICILLIN, event="ADT^A08", pid="12345^^^GEN&1.2.3&ISO^MR"))
    await hospital.send(record)
    assert not await is_stopped(hospital)
    await hospital.attest(record)
    assert await is_stopped(hospital)
    await hospital.attest(patient("p1", ("urn:oid:1.2.3", "54321")))
    assert not await is_stopped(hospital)


async def test_a_number_that_two_patients_list_joins_neither_until_they_are_merged(hospital):
    await hospital.attest(
        patient("p1", ("GEN", "0")), patient("p2", ("GEN", "0")), allergy(patient="Patient/p2")
    )
    assert hospital.facts() == hospital.facts("GEN|0") == []
    link = {"type": "replaced-by", "other": {"reference": "Patient/p1"}}
    await hospital.attest(patient("p2", ("GEN", "0"), link=[link]))
    assert hospital.facts() == hospital.facts("GEN|0") == ["Allergy: Amoxicillin"]


@pytest.mark.parametrize("subject", [{"display": "Jo Smith"}, {"reference": "Group/g1"}])
async def test_a_subject_that_is_no_one_patient_has_no_chart(hospital, subject):
    await hospital.attest(allergy() | {"patient": subject})
    assert (await hospital.note("Start amoxicillin.", subject=subject)).outcome == "clean"


async def test_each_patient_in_a_bundle_has_their_own_allergies(hospital):
    notes = [
        signed_note("Start amoxicillin.", id=name, subject={"reference": f"Patient/{name}"})
        for name in ("p1", "p2")
    ]
    scan = await hospital.send(bundle(allergy(), *notes))
    assert [span.verdict for span in scan.spans if span.verdict] == ["contradicted", "supported"]


# Each id is a kind, an issuer and a number. The numbers collide on purpose.
IDS = list(itertools.product(["fhir", "hl7"], ["", "north", "south"], ["1", "2", "3"]))
STEPS = st.lists(
    st.tuples(
        st.sampled_from(["fact", "fact", "merge", "number", "forged merge"]),
        *[st.sampled_from(IDS)] * 2,
        st.booleans(),
    ),
    max_size=14,
)


def spelt(id):
    kind, issuer, number = id
    if kind == "hl7":
        return f"{issuer or 'GEN'}|{number}"
    return f"https://{issuer}.example/Patient/{number}" if issuer else f"Patient/{number}"


def message(step, id, other, by_source, count):
    """The record, and the settings of its source. An issuer is named by the record or by the source."""
    kind, issuer, number = id
    name = f"Disease {count}"
    if kind == "hl7":
        source = {"authority": issuer} if issuer and by_source else {}
        pid = number if source or not issuer else f"{number}^^^{issuer}^MR"
        if step == "fact":
            return v2(segment("DG1", f3=f"{count}^{name}"), event="ADT^A08", pid=pid), source
        return v2(segment("MRG", f1=f"{other[2]}^^^{other[1] or 'GEN'}^MR"), event="ADT^A40", pid=pid), source
    source = {"authority": f"https://{issuer}.example"} if issuer and (by_source or step != "fact") else {}
    if step == "fact":
        reference = f"Patient/{number}" if source else spelt(id)
        return condition(name, id=f"c{count}", subject={"reference": reference}), source
    if step == "number":
        return patient(number, tuple(spelt(other).split("|"))), source
    return patient(number, link=[{"type": "replaced-by", "other": {"reference": spelt(other)}}]), source


def joined(start, pairs):
    found = {start}
    while more := {each for pair in pairs if found & set(pair) for each in pair} - found:
        found |= more
    return found


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(STEPS)
def test_no_fact_is_ever_used_for_the_wrong_patient(tmp_path_factory, steps):
    facts, hl7_merges, fhir_links = {}, [], {}
    with open_hospital(tmp_path_factory.mktemp("chart")) as hospital:

        async def send_all():
            for count, (step, id, other, by_source) in enumerate(steps):
                if step == "number":
                    id, other = ("fhir", *id[1:]), ("hl7", *other[1:])
                elif step != "fact":
                    # A relative link from a named server stays on that server.
                    other = (id[0], other[1] or (id[1] if id[0] == "fhir" else ""), other[2])
                record, source = message(step, id, other, by_source, count)
                if step == "forged merge":
                    await hospital.send(record, **source)
                    continue
                await hospital.attest(record, **source)
                if step == "fact":
                    facts[f"Diagnosis: Disease {count}"] = id
                elif id[0] == "hl7":
                    hl7_merges.append((id, other))
                else:
                    fhir_links[id] = (step, other)  # A new version of a Patient takes the place of the last.

        asyncio.run(send_all())
        merges = [*hl7_merges, *((id, other) for id, (step, other) in fhir_links.items() if step == "merge")]
        numbers = [(id, other) for id, (step, other) in fhir_links.items() if step == "number"]
        contested = {
            number
            for (one, number), (two, same) in itertools.combinations(numbers, 2)
            if number == same and one[1] == two[1] and two not in joined(one, merges)
        }
        links = [*merges, *(pair for pair in numbers if pair[1] not in contested)]
        for id in IDS:
            theirs = {text for text, owner in facts.items() if owner in joined(id, links)}
            assert set(hospital.facts(spelt(id))) == theirs
