"""Messages that name their patient in each way that a format allows. Each holds one finding."""

from tests.support.formats import FINDING

A, B = "https://a.example/fhir", "https://b.example/fhir"
UUID, ANOTHER_UUID = "0b9f3c1e-52d7-4a8e-9c41-7e6d2f0a1b35", "6d1a7e90-3c2b-4f58-8a17-b4e9c0d5f263"


def about(subject, **more):
    subject = {"reference": subject} if isinstance(subject, str) else subject
    return {"resourceType": "DiagnosticReport", "id": "r", "subject": subject, "conclusion": FINDING} | more


def patient(**more):
    return {"resourceType": "Patient", "id": "1"} | more


def numbered(system, value, **more):
    return {"identifier": {"value": value, **({"system": system} if system else {}), **more}}


def contained(**more):
    return about("#p", contained=[patient(id="p", **more)])


def at(server, resource, version=""):
    return {"fullUrl": f"{server}/{resource['resourceType']}/{resource['id']}{version}", "resource": resource}


def bundle_of(*entries):
    entries = [{"resource": each} if "resourceType" in each else each for each in entries]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries}


def summary(*patients_ids):
    targets = "".join(
        f"<recordTarget><patientRole>{ids}</patientRole></recordTarget>" for ids in patients_ids
    )
    body = f"<component><section><text>{FINDING}</text></section></component>"
    return f'<ClinicalDocument xmlns="urn:hl7-org:v3">{targets}{body}</ClinicalDocument>'


def admission(pid_2_onwards, sender="GEN"):
    header = f"MSH|^~\\&|EHR|{sender}|AI|GEN|20260301081500||ADT^A01|m1|P|2.5.1"
    return f"{header}\rPID|1|{pid_2_onwards}\rNTE|1||{FINDING}\r"
