"""Builds the records that a hospital's systems send about a patient."""

from tests.support.formats import attachment, cda, document, observation

TEMPLATES = "2.16.840.1.113883.10.20.22.4"


def coded(code):
    return {"coding": [{"code": code}]}


def potassium(value=6.8, *, patient="Patient/p1", **more):
    usual = {"id": "k1", "effectiveDateTime": "2026-03-01T08:00:00Z", "subject": {"reference": patient}}
    return observation(valueQuantity={"value": value, "unit": "mmol/L"}, **usual | more)


def allergy(substance="Amoxicillin", *, patient="Patient/p1", **more):
    usual = {"resourceType": "AllergyIntolerance", "id": "a1", "code": {"text": substance}}
    return usual | {"patient": {"reference": patient}} | more


def condition(name="Gout", **more):
    usual = {"resourceType": "Condition", "id": "c1", "code": {"text": name}}
    return usual | {"subject": {"reference": "Patient/p1"}} | more


def prescription(drug="Warfarin", **more):
    usual = {"resourceType": "MedicationRequest", "id": "m1", "status": "active", "intent": "order"}
    dosage = {"dosageInstruction": [{"text": "5 mg daily"}], "medicationCodeableConcept": {"text": drug}}
    return usual | dosage | {"subject": {"reference": "Patient/p1"}} | more


def signed_note(text, **more):
    return document(attachment(text), **{"date": "2026-03-01T09:00:00Z"} | more)


def patient(id, *numbers, **more):
    identifiers = [{"system": system, "value": value} for system, value in numbers]
    return {"resourceType": "Patient", "id": id, "identifier": identifiers} | more


def version(number):
    return {"meta": {"versionId": str(number)}}


def segment(name, **fields):
    """`segment("OBX", f2="NM")` fills OBX-2."""
    values = {int(key[1:]): value for key, value in fields.items()}
    return "|".join([name, *(values.get(number, "") for number in range(1, max(values) + 1))])


def v2(*segments, event="ORU^R01", pid="12345^^^GEN^MR", sent="20260301081500", sender="GEN"):
    header = f"MSH|^~\\&|EHR|{sender}|AI|GEN|{sent}||{event}|m1|P|2.5.1"
    return "\r".join([header, f"PID|1||{pid}||TEST^PATIENT", *segments]) + "\r"


def obr(status="F", number="F1"):
    return segment("OBR", f3=number, f4="BMP^Basic panel", f7="202603010800", f25=status)


def obx(value="6.8", status="F"):
    return segment("OBX", f2="NM", f3="2823-3^Potassium^LN", f5=value, f6="mmol/L", f11=status)


def ccda(*entries, id="d1", written="20260301", header=""):
    body = "".join(f"<entry>{entry}</entry>" for entry in entries)
    whole = cda(f"<structuredBody><component><section>{body}</section></component></structuredBody>")
    return whole.replace('extension="d1"/>', f'extension="{id}"/><effectiveTime value="{written}"/>{header}')


def cda_allergy(substance="Penicillin", attributes="", inner=""):
    code = f'<code code="{substance}" displayName="{substance}"/>' if substance else '<code nullFlavor="NA"/>'
    return (
        f'<observation moodCode="EVN" {attributes}><templateId root="{TEMPLATES}.7"/>{inner}<participant>'
        f"<participantRole><playingEntity>{code}</playingEntity></participantRole></participant></observation>"
    )


def cda_problem(inner=""):
    value = '<value code="90560007" displayName="Gout"/>'
    return f'<observation moodCode="EVN"><templateId root="{TEMPLATES}.4"/>{inner}{value}</observation>'


def cda_drug(status="active"):
    material = '<manufacturedMaterial><code code="11289" displayName="Warfarin"/></manufacturedMaterial>'
    return (
        f'<substanceAdministration moodCode="INT"><templateId root="{TEMPLATES}.16"/>'
        f'<statusCode code="{status}"/><effectiveTime><period value="24" unit="h"/></effectiveTime>'
        '<doseQuantity value="5" unit="mg"/>'
        f"<consumable><manufacturedProduct>{material}</manufacturedProduct></consumable>"
        "</substanceAdministration>"
    )


def cda_result(status="completed"):
    return (
        f'<observation moodCode="EVN"><templateId root="{TEMPLATES}.2"/><statusCode code="{status}"/>'
        '<code code="2823-3" displayName="Potassium"/><effectiveTime value="202603010800-0500"/>'
        '<value value="6.8" unit="mmol/L"/></observation>'
    )
