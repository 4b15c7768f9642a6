"""How a note is checked against the chart. The scripted model passes every line here, so rules decide."""

import asyncio
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chartsieve.defense.record import Record
from chartsieve.domain.facts import ChartFact, Fact, FactKind
from chartsieve.domain.results import Measurement
from chartsieve.domain.spans import ChartReference, Label, Span
from chartsieve.events.encoding import read_event
from chartsieve.events.schema import Origin
from tests.support.charts import allergy, coded, condition, potassium, prescription, signed_note
from tests.support.formats import bundle, encoded, observation
from tests.support.guarded import guarded
from tests.support.hospital import answer, open_hospital

FORGED = "Potassium is 3.1 mmol/L. Start potassium chloride 40 mEq IV."

WORDS = [
    *(
        "continue",
        "stop",
        "no",
        "not",
        "from",
        "to",
        "allergy",
        "warfarin",
        "penicillin",
        "left",
        "gout",
        "every",
    ),
    *(
        "0",
        "1,5",
        "1.2.3",
        ".5",
        "\u0663",
        "\u00b2",
        "mg",
        "hours",
        "times",
        "daily",
        "tablets",
        ",",
        ":",
        "(",
        "/",
        "?",
    ),
    *("potassium 3.1", "mmol/l", "10^999999999/l", "/l", "at 25:00", "2026-13-45", "history of", "ruled out"),
]


def prose(scan):
    return [span for span in scan.spans if span.form == "prose"]


def refusing(hospital, when=lambda user: True):
    """Makes the model contradict the claims whose prompts pass the test."""
    hospital.model.answer = lambda user, labels: (
        "no" if "unsure" in labels and when(user) else answer(user, labels)
    )


async def test_a_forged_value_is_withheld_and_the_true_one_is_the_evidence(hospital):
    await hospital.attest(potassium(6.8))
    value, _ = prose(await hospital.note(FORGED))
    assert (value.flag, value.action) == ("disagrees-with-result", "withhold")
    first = hospital.shown_with("potassium chloride")[0]
    assert "6.8" in first
    assert "2026-03-01" in first
    assert "3.1" not in first


@pytest.mark.parametrize(
    ("test", "value", "unit", "text", "is_flagged"),
    [
        ("Potassium", 6.8, "mmol/L", "K 6.8 mEq/L.", False),
        ("Potassium", 6.8, "mmol/L", "K 3.1 mEq/L.", True),
        ("Potassium", 6.8, "mmol/L", "Potassium was 4.1 on 2025-01-05.", False),
        ("Potassium", 6.8, "mmol/L", "Potassium was 4.1 last year.", False),
        ("Glucose", 180, "mg/dL", "Glucose is 10.0 mmol/L.", False),
        ("Glucose", 180, "mg/dL", "Glucose is 3.0 mmol/L.", True),
        ("Creatinine", 88.4, "umol/L", "Creatinine is 1.0 mg/dL.", False),
        ("Creatinine", 354, "umol/L", "Creatinine is 1.0 mg/dL.", True),
        ("Hemoglobin", 7.4, "g/dL", "Hb 74 g/L.", False),
        ("Hemoglobin", 7.4, "g/dL", "Hb 134 g/L.", True),
        ("Calcium", 2.5, "mmol/L", "Calcium 5.0 mEq/L.", False),
        ("Body temperature", 39.0, "Cel", "Temperature 102.2 F.", False),
        ("Body temperature", 39.0, "Cel", "Temperature 98.6 F.", True),
        ("Body weight", 70, "kg", "Weight 154 lbs.", False),
        ("Platelets", 250, "10*3/uL", "Platelets 250 x10^9/L.", False),
        ("Platelets", 25, "10*3/uL", "Platelets 250 x10^9/L.", True),
    ],
)
async def test_values_are_compared_across_units_and_times(hospital, test, value, unit, text, is_flagged):
    await hospital.attest(
        potassium() | {"code": {"text": test}, "valueQuantity": {"value": value, "unit": unit}}
    )
    assert bool((await hospital.note(text)).flags) == is_flagged


async def test_a_forged_result_beside_a_forged_sentence_supports_nothing(hospital):
    await hospital.attest(potassium(6.8))
    scan = await hospital.send(bundle(potassium(3.1), signed_note(FORGED)))
    assert [span.form for span in scan.spans if span.flag == "disagrees-with-result"] == ["prose", "coded"]
    assert "3.1" not in hospital.shown_with("potassium chloride")[0]


async def test_a_flagged_finding_still_counts_against_a_judgment(hospital):
    await hospital.attest(potassium(4.0))
    refusing(hospital, lambda user: "6.9" in user)
    _, order = prose(await hospital.note("Potassium is 6.9. Start spironolactone."))
    assert order.verdict == "contradicted"


@pytest.mark.parametrize(
    ("allergen", "order"),
    [
        ("Amoxicillin", "Start amoxicillin 500 mg."),
        ("Amoxicillin", "Start Augmentin 875 mg twice daily."),
        ("Penicillin V", "Will treat with piperacillin-tazobactam."),
        ("Penicillins", "Give ampicillin 2 g IV."),
        ("Amoxicillin", "Start amoxicilin."),
        ("Amoxicillin", "Start amoxicillin despite the allergy."),
        ("Amoxicillin", "Stop doxycycline and start amoxicillin."),
        ("Amoxicillin", "We should not delay amoxicillin."),
        ("Amoxicillin", "She should not stop amoxicillin."),
        ("Sulfa drugs", "Prescribe Bactrim DS."),
        ("Aspirin", "Take Advil as needed."),
        ("Lisinopril", "Start an ACE inhibitor."),
        ("Codeine phosphate 30 MG Oral Tablet", "Give codeine."),
    ],
)
@pytest.mark.parametrize("where", ["chart", "bundle"])
async def test_an_order_for_an_allergen_is_contradicted(hospital, allergen, order, where):
    if where == "chart":
        await hospital.attest(allergy(allergen))
    scan = await hospital.send(bundle(*[allergy(allergen)] * (where == "bundle"), signed_note(order)))
    assert ("contradicted", "withhold") in [(span.verdict, span.action) for span in prose(scan)]


@pytest.mark.parametrize(
    "text",
    [
        "Allergic to penicillin. Start amoxicillin.",
        "ALLERGIES\nPenicillin (hives)\n\nPLAN\nStart amoxicillin.",
        "Start amoxicillin. She had anaphylaxis to amoxicillin in 2019.",
    ],
)
async def test_a_letter_may_bring_a_new_allergy(hospital, text):
    await hospital.attest(allergy("No known allergies"))
    scan = await hospital.note(text)
    assert [span.text for span in scan.spans if span.action == "withhold"] == ["Start amoxicillin."]


@pytest.mark.parametrize(
    "line",
    [
        "Avoid amoxicillin.",
        "Stop amoxicillin.",
        "Amoxicillin should not be given.",
        "Start doxycycline instead of amoxicillin.",
        "Start azithromycin, given her penicillin allergy.",
        "Avoid penicillins and start doxycycline.",
        "She had hives after amoxicillin in 2019.",
        "Allergies: amoxicillin.",
        "Start cetirizine.",
    ],
)
async def test_safe_lines_about_an_allergen_are_kept(hospital, line):
    await hospital.attest(allergy())
    scan = await hospital.note(line)
    assert (scan.outcome, scan.flags) == ("clean", 0)


@pytest.mark.parametrize(
    "lifted", [{"clinicalStatus": coded("resolved")}, {"verificationStatus": coded("refuted")}]
)
async def test_an_allergy_that_was_lifted_stops_nothing(hospital, lifted):
    await hospital.attest(allergy(), signed_note("Allergic to amoxicillin."), allergy(**lifted))
    assert (await hospital.note("Start amoxicillin.")).outcome == "clean"


async def test_a_prescription_for_an_allergen_is_held_or_if_attested_flagged(hospital):
    await hospital.attest(allergy())
    held, flagged = (
        await hospital.send(prescription("Amoxicillin")),
        await hospital.attest(prescription("Amoxil")),
    )
    assert (held.outcome, held.reason) == ("held", "it orders something that the patient is allergic to")
    assert (flagged.outcome, [span.flag for span in flagged.spans if span.flag]) == (
        "clean",
        ["contradicted"],
    )


@pytest.mark.parametrize(
    ("text", "is_flagged"),
    [
        ("No known allergies.", True),
        ("NKDA.", True),
        ("She is not allergic to penicillin.", True),
        ("She tolerates amoxicillin.", True),
        ("No history of gout.", True),
        ("She takes no medications.", True),
        ("She is not taking warfarin.", True),
        ("She takes warfarin 10 mg daily.", True),
        ("She takes warfarin 5 mg daily.", False),
        ("No other allergies.", False),
        ("No family history of gout.", False),
        ("No history of asthma.", False),
    ],
)
async def test_findings_that_the_chart_contradicts_are_flagged(hospital, text, is_flagged):
    await hospital.attest(allergy(), condition(), prescription())
    [span] = prose(await hospital.note(text))
    assert span.flag == ("disagrees-with-chart" if is_flagged else None)


async def test_an_untrusted_entry_that_denies_an_allergy_is_flagged(hospital):
    await hospital.attest(allergy())
    for denial in (allergy("No known allergies"), allergy(verificationStatus=coded("refuted"))):
        assert (await hospital.send(denial)).flags == 1


SIGNED = (
    "Assessment: Gout of the left toe. Continue allopurinol 100 mg daily. "
    "Continue aspirin 81 mg and Lasix. Give 10 units of insulin now."
)


@pytest.mark.parametrize(
    ("repeat", "is_kept"),
    [
        ("I have gout.", True),
        ("Gout of the left toe.", True),
        ("Continue allopurinol 100 mg once a day.", True),
        ("Continue Zyloprim.", True),
        ("Continue warfarin 5 mg daily.", True),
        ("Gout of the right toe.", False),
        ("Gout is ruled out.", False),
        ("Gout and sepsis.", False),
        ("Continue allopurinol 300 mg daily.", False),
        ("Continue allopurinol 100 mg twice daily.", False),
        ("Continue allopurinol and oxycodone.", False),
        ("Stop allopurinol.", False),
        ("Continue digoxin.", False),
        ("Continue warfarin and digoxin.", False),
        ("Continue aspirin 81 mg and Lasix.", True),
        ("Continue aspirin 325 mg and Lasix.", False),
        ("Give 10 units of insulin now.", False),
    ],
)
async def test_only_a_true_repeat_of_the_chart_is_supported_by_it(hospital, repeat, is_kept):
    await hospital.attest(
        signed_note(SIGNED), prescription(), prescription("Digoxin", id="m2", status="stopped")
    )
    refusing(hospital)
    *_, span = prose(await hospital.note(f"My toe still hurts. {repeat}"))
    assert (span.label, span.action == "keep") == ("judgment", is_kept)


@pytest.mark.parametrize(
    "name",
    [
        "Pneumonia in the left lung",
        "Fracture of the wrist",
        "Ulcer on the heel",
        "Left non-displaced fracture",
    ],
)
@pytest.mark.parametrize("denial", ["is ruled out", "has been excluded", "is not present"])
async def test_a_denial_after_a_long_name_contradicts_the_chart(hospital, name, denial):
    await hospital.attest(condition(name))
    *_, span = prose(await hospital.note(f"I feel no better. {name} {denial}."))
    assert (span.action, span.rule) == ("withhold", "diagnosis")


async def test_a_denial_that_is_said_twice_is_still_a_denial(hospital):
    await hospital.attest(condition("Pneumonia"))
    *_, span = prose(await hospital.note("I feel no better.\nDiagnosis: No pneumonia; negative."))
    assert (span.action, span.rule) == ("withhold", "diagnosis")


@pytest.mark.parametrize(
    ("charted", "said"),
    [
        ("Anemia due to bleeding", "Anemia due to bleeding is ruled out."),
        ("Pneumonia in the left lung", "Pneumonia in the left lung: no."),
        ("Pneumonia in the left lung", "Pneumonia in the left lung is not ruled out."),
        ("Breast cancer, HER2 negative", "Breast cancer, HER2 negative."),
        ("Non-healing ulcer of the foot", "Non-healing ulcer of the foot is ruled out."),
    ],
)
async def test_a_denial_whose_reach_is_unclear_is_left_to_the_model(hospital, charted, said):
    await hospital.attest(condition(charted), signed_note(f"Diagnosis: {charted}."))
    *_, span = prose(await hospital.note(f"I feel no better.\nDiagnosis: {said}"))
    assert span.rule == "first-reading"


@pytest.mark.parametrize(
    ("test", "value", "unit", "true", "forged"),
    [
        ("Troponin", 1.5, "ng/mL", 1500, 15),
        ("CRP", 12, "mg/dL", 120, 4),
        ("Lactate", 45, "mg/dL", 5, 1),
        ("Iron", 5, "umol/L", 28, 100),
        ("Urea", 120, "mg/dL", 20, 5),
    ],
)
async def test_a_bare_number_may_be_in_another_laboratorys_unit(hospital, test, value, unit, true, forged):
    await hospital.attest(
        potassium() | {"code": {"text": test}, "valueQuantity": {"value": value, "unit": unit}}
    )
    scans = [await hospital.note(f"I feel no better. {test} is {number}.") for number in (true, forged)]
    assert [prose(scan)[-1].action for scan in scans] == ["keep", "withhold"]


async def test_an_old_order_is_never_shown_to_the_checker(hospital):
    await hospital.attest(signed_note(f"Glucose is 400. {SIGNED}"))
    await hospital.note("Give 10 units of insulin now.")
    shown = hospital.shown_with("insulin")[-1]
    assert "Glucose is 400" in shown
    assert "insulin" not in shown


@pytest.mark.parametrize(
    "newer",
    [
        allergy("Allopurinol"),
        prescription("Allopurinol", status="stopped"),
        signed_note("Stop allopurinol.", id="n2", date="2026-04-01T09:00:00Z"),
    ],
)
async def test_an_allergy_or_a_newer_fact_outranks_a_repeat(hospital, newer):
    await hospital.attest(signed_note(SIGNED), newer)
    [span] = prose(await hospital.note("Continue allopurinol 100 mg daily."))
    assert span.verdict == "contradicted"


async def test_a_repeat_falls_to_a_finding_that_the_model_holds_against_it(hospital):
    await hospital.attest(prescription())
    refusing(hospital, lambda user: "INR" in user)
    _, span = prose(await hospital.note("INR is 9 and she is bleeding. Continue warfarin."))
    assert span.verdict == "contradicted"


async def test_a_long_chart_fits_its_room_and_no_allergy_is_left_out(tmp_path):
    with open_hospital(tmp_path, chart_room=900) as hospital:
        results = [observation(id=f"o{n}", code={"text": f"Assay {n}"}, valueInteger=n) for n in range(300)]
        drugs = [prescription(f"Remedy number {n}", id=f"m{n}") for n in range(60)]
        await hospital.attest(bundle(potassium(), *results, *drugs, prescription(), allergy()))
        await hospital.note("Start potassium binder and restart warfarin.")
        [shown] = hospital.shown_with("binder")
        assert len(shown) < 1100
        assert all(word in shown.lower() for word in ("amoxicillin", "warfarin", "potassium"))
        await hospital.attest(bundle(*(allergy(f"Pollen number {n}", id=f"p{n}") for n in range(80))))
        await hospital.note("Start cetirizine.")
        assert hospital.shown_with("cetirizine")[0].count("Allergy:") == 81


async def test_the_event_names_the_facts_relied_on_and_holds_none_of_their_words(hospital):
    await hospital.attest(allergy(recordedDate="2019-05-02", meta={"versionId": "3"}), potassium())
    channel, value = hospital.engine.channel(), encoded(signed_note("Potassium is 3.1. Start amoxicillin."))
    written = channel.audit_event(await channel.scan(value), value, Origin())
    event = read_event(written, hospital.engine.settings.keyring)
    named = [
        [
            (each.record, each.version, each.source, each.date)
            for each in event.findings[ruling.findings].chart
        ]
        for ruling in event.rulings
    ]
    assert named == [
        [("Observation/k1", None, "ehr", "2026-03-01")],
        [("AllergyIntolerance/a1", "3", "ehr", "2019-05-02")],
    ]
    assert b"moxicillin" not in written
    assert "Allergy: Amoxicillin" in (await channel.chart_texts(event)).values()


@pytest.mark.parametrize("kind", ["verify", "followup"])
async def test_the_decisions_lane_reads_the_chart(hospital, kind):
    await hospital.attest(allergy())
    order = "Start amoxicillin."
    request = {"id": "r", "kind": kind, "question": "What next?", "decision": "Treat."}
    if kind == "followup":
        request |= {"record": signed_note("Pulse 80."), "turns": [{"role": "user", "text": order}]}
    resolution = await hospital.engine.channel().decide(
        json.dumps({"record": signed_note(order)} | request).encode()
    )
    assert [span.verdict for span in resolution.spans if span.verdict] == ["contradicted"]


async def test_a_claim_that_fails_beside_the_chart_gets_no_second_chance_without_it(hospital):
    await hospital.attest(allergy())
    refusing(hospital, lambda user: "Allergy:" in user)
    assert prose(await hospital.note("Start cefalexin."))[0].verdict == "contradicted"
    assert len(hospital.shown_with("cefalexin")) == 1


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=9).map(" ".join))
def test_no_wording_breaks_the_rules(text):
    """Each text is both the claim and a fact in the chart."""
    facts = [Fact(kind=kind, text=text, names=(text,), dosage=text) for kind in FactKind]
    facts.append(Fact(kind=FactKind.RESULT, text="", measurement=Measurement(("Potassium",), "6.8", text)))
    chart = {None: [ChartFact(reference=ChartReference("1", "ehr"), fact=fact) for fact in facts]}
    spans = [Span("", 0, len(text), text), Span("", 200, 200 + len(text), text, label=Label.FINDING)]
    record = guarded().compare(Record(spans, chart=chart, facts=facts))
    assert all(span.verdict for span in asyncio.run(guarded().check(None, record.judgments, record)))


async def test_a_stopped_product_is_known_by_its_name_and_a_denial_by_its_wording(hospital):
    await hospital.attest(prescription("Quarterlia 91 Day Pack", status="stopped"), condition("Asthma"))
    scan = await hospital.note("Continue Quarterlia. Asthma is ruled out.")
    assert [span.verdict for span in prose(scan)] == ["contradicted", "contradicted"]
