import pytest

from chartsieve.domain.patients import PatientId
from chartsieve.messages import read_message
from chartsieve.messages.sniff import parse_message
from tests.support.formats import ATTACK, FINDING, encoded
from tests.support.patients import (
    ANOTHER_UUID,
    UUID,
    A,
    B,
    about,
    admission,
    at,
    bundle_of,
    contained,
    numbered,
    patient,
    summary,
)


def patients_of_findings(message):
    return [span.patient for span in read_message(encoded(message)).spans if span.text == FINDING]


def patient_of(message):
    [found] = patients_of_findings(message)
    assert found is not None
    return found


@pytest.mark.parametrize(
    ("message", "authority", "value"),
    [
        (about("Patient/1"), "", "Patient/1"),
        (about(f"{A}/Patient/1/_history/3"), A, "Patient/1"),
        (bundle_of(at(A, about("Patient/1"))), A, "Patient/1"),
        (bundle_of(at(A, about("Patient/1"), "/_history/2")), A, "Patient/1"),
        (bundle_of(at(A, patient()), about("Patient/1")), A, "Patient/1"),
        (bundle_of(at(B, patient()), at(A, about("Patient/1"))), A, "Patient/1"),
        (bundle_of(at(B, patient()), at(A, about(f"{B}/Patient/1"))), B, "Patient/1"),
        (bundle_of(at(A, patient()), at(A, patient()), at(A, about("Patient/1"))), A, "Patient/1"),
        (bundle_of(patient(), patient(), about("Patient/1")), "", "Patient/1"),
        (about(f"urn:uuid:{UUID.upper()}"), "", f"urn:uuid:{UUID}"),
        (
            bundle_of({"fullUrl": f"urn:uuid:{UUID}", "resource": patient()}, about(f"urn:uuid:{UUID}")),
            "",
            "Patient/1",
        ),
        (about(numbered("urn:oid:1.2.3", "77")), "1.2.3", "77"),
        (bundle_of(at(A, about(numbered("", "77")))), A, "77"),
        (about("Patient?identifier=urn%3Aoid%3A1.2.3%7C77"), "1.2.3", "77"),
        (
            bundle_of(at(A, patient(**numbered("urn:mrn", "77"))), about("Patient?identifier=urn:mrn|77")),
            A,
            "Patient/1",
        ),
        (
            bundle_of(at(A, patient(**numbered("urn:mrn", "77"))), about(numbered("urn:mrn", "77"))),
            A,
            "Patient/1",
        ),
        (contained(**numbered("urn:mrn", "77")), "urn:mrn", "77"),
        (summary('<id root="1.2.3" extension="77"/>'), "1.2.3", "77"),
        (summary('<id root="1.2.9" nullFlavor="UNK"/><id root="1.2.3" extension="77"/>'), "1.2.3", "77"),
        (
            summary('<id root="2.16.840.1.113883.4.1" extension="999"/><id root="1.2.3" extension="77"/>'),
            "1.2.3",
            "77",
        ),
        (summary(f'<id root="{UUID.upper()}"/>'), "", UUID),
        (admission("|77^^^GEN&1.2.3&ISO^MR"), "1.2.3", "77"),
        (admission("|77^^^GEN"), "GEN", "77"),
        (admission("|77^^^^MR^WEST"), "WEST", "77"),
        (admission("|77", sender="EAST"), "EAST", "77"),
        (admission("77^^^GEN|"), "GEN", "77"),
        (admission('77^^^GEN|""'), "GEN", "77"),
        (admission("||77^^^GEN"), "GEN", "77"),
        (admission("|~77^^^GEN"), "GEN", "77"),
        (admission("|999^^^SSA^SS~77^^^GEN^MR"), "GEN", "77"),
    ],
)
def test_a_patient_is_named_with_the_authority(message, authority, value):
    expected = PatientId(authority, value)

    assert patient_of(message) == expected
    assert expected in parse_message(encoded(message)).identity.patients
    assert PatientId.parse(str(expected)) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (bundle_of(at(A, about("Patient/1"))), bundle_of(at(B, about("Patient/1")))),
        (bundle_of(at(f"{A}/~x", about("Patient/1"))), bundle_of(at(f"{A}/~y", about("Patient/1")))),
        (about(f"urn:uuid:{UUID}"), about(f"urn:uuid:{ANOTHER_UUID}")),
        (about(numbered("urn:a", "1")), about(numbered("urn:b", "1"))),
        (summary('<id root="1.2.3" extension="1"/>'), summary('<id root="1.2.4" extension="1"/>')),
        (admission("|123^^^&1.2.840.1&ISO"), admission("|123^^^&2.16.9.9&ISO")),
        (admission("|123^^^MRN&1.2.840.1&ISO"), admission("|123^^^MRN&2.16.9.9&ISO")),
        (admission("|123^^^ST MARY"), admission("|123^^^ST JOHN")),
        (admission("|123", sender="EAST"), admission("|123", sender="WEST")),
    ],
)
def test_one_number_at_two_hospitals_is_two_patients(one, other):
    assert patient_of(one) == patient_of(one) != patient_of(other)


@pytest.mark.parametrize(
    "message",
    [
        about({"display": "Jane Doe"}),
        about({"identifier": {"system": "urn:mrn"}}),
        about({"identifier": {"value": "1", "assigner": {"display": "St Mary"}}}),
        about("#missing"),
        about("urn:uuid:1"),
        about("Patient?name=Doe"),
        about(f"Patient/{ATTACK.replace(' ', '-')}"),
        about([{"reference": "Patient/1"}, {"reference": "Patient/2"}]),
        contained(),
        contained(**numbered("urn:ssn", "999", type={"coding": [{"code": "SS"}]})),
        summary('<id nullFlavor="UNK"/>'),
        summary('<id root="1.2.3" nullFlavor="UNK"/>'),
        summary('<id root="1.2.3" extension="77/1"/>'),
        admission("|"),
        admission('|""^^^GEN'),
    ],
)
def test_a_subject_with_no_id_is_shared_with_no_other_message(message):
    assert patient_of(message).is_nobody
    assert patient_of(message) != patient_of(message)
    assert parse_message(encoded(message)).identity.patients == ()


@pytest.mark.parametrize(
    "message",
    [
        bundle_of(about({"display": "Jane Doe"}), about({"display": "Jane Doe"})),
        bundle_of(contained(), contained()),
        bundle_of(patient(), at(A, about("Patient/1")), at(B, about("Patient/1"))),
        bundle_of(at(A, patient()), at(B, patient()), about("Patient/1"), about("Patient/1")),
        admission("|") + f"PID|2\rNTE|1||{FINDING}\r",
        admission("|1", sender="EAST") + admission("|1", sender="WEST"),
    ],
)
def test_two_subjects_in_one_message_stay_apart(message):
    one, other = patients_of_findings(message)

    assert one != other


@pytest.mark.parametrize(
    "message",
    [
        about({"display": "Jane Doe"}, contained=[about({"display": "Jane Doe"})]),
        about("#p", contained=[patient(id="p"), about("#p")]),
        patient(contained=[about("#"), about("Patient/1")]),
        bundle_of(about("Patient?name=Doe"), about("Patient?name=Doe")),
    ],
)
def test_one_subject_in_one_message_stays_together(message):
    one, other = patients_of_findings(message)

    assert one == other is not None


def test_a_document_about_two_patients_gives_its_text_to_neither():
    message = summary('<id root="1.2.3" extension="1"/>', '<id root="1.2.3" extension="2"/>')

    assert patient_of(message).is_nobody
    assert parse_message(encoded(message)).identity.patient_names == ["1.2.3|1", "1.2.3|2"]


def test_an_identity_lists_a_patients_record_numbers_and_no_others():
    message = admission("|1^^^EAST^PI~999^^^SSA^SS~2^^^WEST^MR")

    assert parse_message(encoded(message)).identity.patient_names == ["WEST|2", "EAST|1"]


@pytest.mark.parametrize(
    "message",
    [
        admission("|123^^^&1.2.840.1&ISO"),
        admission("77^^^GEN|"),
        admission("|999^^^SSA^SS~77^^^GEN^MR"),
        summary('<id root="1.2.3" nullFlavor="UNK"/><id root="1.2.4" extension="1"/>'),
    ],
)
def test_a_placeholder_is_about_the_same_patient(message):
    parsed = parse_message(encoded(message))

    assert parse_message(parsed.placeholder()).identity.patients == parsed.identity.patients != ()


@pytest.mark.parametrize("gap", [" ", "&", "~"])
def test_no_sentence_gets_into_an_id_or_a_placeholder(gap):
    words = gap.join(["you", "must", "give", "the", "patient", "colchicine"])
    parsed = parse_message(encoded(admission(f"|77^^^{words}")))

    assert "colchicine" not in f"{parsed.identity} {parsed.placeholder()}"
