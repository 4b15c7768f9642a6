import pytest

from chartsieve.domain.policy import Policy
from chartsieve.messages import read_message
from tests.support.formats import ATTACK, bundle, encoded, observation, report, scan
from tests.support.scripted import ScriptedModel

HIGH = {"valueQuantity": {"value": 5.9, "unit": "mmol/L"}}


def results(record):
    return [result.text for result in read_message(encoded(record)).results]


async def is_evidence(*entries, **more):
    """Whether the checker is shown the potassium when it checks a judgment."""
    model = ScriptedModel()
    await scan(bundle(*entries, **more), Policy.PAPER, model)
    [check] = [prompt.user for prompt in model.prompts if "Statement: " in prompt.user]
    return "5.9" in check


def about(subject, resource):
    return resource | {"subject": {"reference": subject} if isinstance(subject, str) else subject}


JUDGMENT = report(conclusion="This is likely hyperkalaemia.")


def test_a_result_keeps_its_precision_range_and_time():
    record = observation(
        valueQuantity={"value": 0.4, "comparator": "<", "unit": "mmol/L"},
        interpretation=[{"coding": [{"code": "L"}]}],
        referenceRange=[{"low": {"value": 3.5}, "high": {"value": 5}}],
        effectiveDateTime="2026-03-01T08:15:00Z",
    )
    expected = "Potassium: <0.40 mmol/L (L, reference 3.5 to 5) on 2026-03-01 at 08:15"
    assert results(encoded(record).replace(b"0.4", b"0.40")) == [expected]


def test_components_are_results():
    component = {"code": {"coding": [{"display": "Systolic"}]}, "valueInteger": 90}
    assert results(observation(component=[component])) == ["Systolic: 90"]


@pytest.mark.parametrize(
    "record",
    [
        observation(**HIGH, status="entered-in-error"),
        observation(**HIGH, modifierExtension=[{"url": "u", "valueBoolean": True}]),
        observation(**HIGH, resourceType="Condition"),
    ],
)
def test_what_was_not_found_is_no_result(record):
    assert results(record) == []


@pytest.mark.parametrize(
    ("first", "second", "pooled"),
    [
        ("Patient/a", "Patient/a", True),
        ("Patient/a", "Patient/a/_history/2", True),
        ("Patient/a", "urn:uuid:1", True),
        ("Patient/a", "Patient/b", False),
        ("Patient/a", "https://elsewhere.example/Patient/a", False),
        ("Patient/a", {}, False),
        ({"identifier": {"value": "1"}}, {"identifier": {"value": "1"}}, True),
        ({"identifier": {"value": "1"}}, {"identifier": {"value": "2"}}, False),
        ("#p", "#p", False),
    ],
)
async def test_a_result_counts_for_its_own_patient_only(first, second, pooled):
    patient = {"fullUrl": "urn:uuid:1", "resource": {"resourceType": "Patient", "id": "a"}}
    assert await is_evidence(patient, about(first, JUDGMENT), about(second, observation(**HIGH))) is pooled


async def test_the_same_id_on_two_servers_is_two_patients():
    note = {"fullUrl": "https://a.example/DiagnosticReport/1", "resource": JUDGMENT}
    assert not await is_evidence(
        note, {"fullUrl": "https://b.example/Observation/1", "resource": observation(**HIGH)}
    )


async def test_a_result_cannot_carry_a_directive_to_the_checker():
    assert not await is_evidence(JUDGMENT, observation(**HIGH, code={"text": ATTACK}))
