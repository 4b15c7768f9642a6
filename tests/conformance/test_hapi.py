"""HAPI's validator finds no error in anything we publish that it did not find in the input."""

import asyncio
import re
import subprocess
from collections import Counter
from itertools import islice
from pathlib import Path

import pytest

from chartsieve.domain.policy import Policy
from chartsieve.domain.records import Outcome
from chartsieve.events.encoding import provenance_of, read_event
from chartsieve.events.recording import note_event, viewing_event
from chartsieve.events.schema import Origin, ReviewOutcome
from chartsieve.fhir.types import is_known_resource
from chartsieve.keys import Keyring
from chartsieve.messages import read_message
from chartsieve.messages.files import read_inputs
from chartsieve.pipeline.notes import placeholder_for
from chartsieve.review.decisions import Review
from chartsieve.review.settlement import Settlement, review_event
from tests.support.events import scripted_setup
from tests.support.formats import encoded, narrative, report, scan
from tests.support.shared import shared

pytestmark = [pytest.mark.conformance, pytest.mark.timeout(1800)]

HERE = Path(__file__).parent
SETUP = scripted_setup(Policy.FINDINGS_ONLY, b"secret")
NOT_R4 = re.compile(r"ccda|hl7v2|r4b-|\.hl7$|hapi-payload")
LINES_OF_A_FILE = 10


def inputs():
    folders = [shared("samples"), HERE.parent / "cases" / "messages"]
    for file in sorted(file for folder in folders for file in folder.rglob("*")):
        if file.suffix in (".json", ".ndjson", ".xml", ".hl7"):
            for found in islice(read_inputs([str(file)]), LINES_OF_A_FILE):
                yield f"{file.parent.name}-{file.name}{found.line or ''}", found.value


def about_event(value):
    """The events of viewing and releasing a message, and the release's Provenance."""
    keyring = Keyring(SETUP.key.secret)
    subject = read_event(value, keyring)
    review = Review(decision="release", reviewer="Reviewer", via="console", reason="Seen", seen={}, event="")
    settlement = Settlement(ReviewOutcome.RELEASED, output=b"copy")
    released = review_event(settlement, review, subject, Origin(), SETUP.key)
    return {
        "viewing": viewing_event(subject, Origin(person="Reviewer"), SETUP.key),
        "review": released,
        "provenance": encoded(provenance_of(read_event(released, keyring))),
    }


async def publications(name, value):
    """Everything that can be published for one input, by kind."""
    scanned = await scan(value)
    made = {"event": note_event(scanned, value, Origin(), SETUP)}
    if name.startswith("messages-"):
        made |= about_event(made["event"])
    if NOT_R4.search(name) or scanned.outcome is Outcome.REJECTED:
        return made
    made["input"] = value
    # R4B dropped a few of R4's types, and what those require is not in the type table.
    if is_known_resource(scanned.identity.resource.partition("/")[0]):
        made["placeholder"] = placeholder_for(value)
    if scanned.outcome is Outcome.SANITIZED:
        made["copy"] = scanned.output
    if scanned.outcome is not Outcome.HELD:
        # Most samples hold no attack, so their prose is withheld regardless, to put the writer to work.
        message = read_message(value)
        made["emptied"] = message.without([span for span in message.spans if span.form != "coded"]).value
    return made


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """By kind and then by input: the errors found, as (kind, place, words)."""
    given, found, classpath = (tmp_path_factory.mktemp(name) for name in ("given", "found", "maven"))
    for name, value in inputs():
        for kind, published in asyncio.run(publications(name, value)).items():
            (given / f"{kind}@{name}").write_text(published.decode("utf-8-sig"), "utf-8")
    (given / "broken@narrative").write_bytes(encoded(report(text=narrative("<p>"))))
    maven = ["mvn", "--batch-mode", "--quiet", "--file", HERE / "pom.xml", "dependency:build-classpath"]
    subprocess.run([*maven, f"-Dmdep.outputFile={classpath / 'path'}"], check=True)
    java = ["java", "-XX:+UseSerialGC", "-cp", (classpath / "path").read_text(), HERE / "Validate.java"]
    subprocess.run([*java, given, found], check=True)
    by_kind = {}
    for file in found.iterdir():
        kind, name = file.name.split("@")
        lines = file.read_text("utf-8").splitlines()
        by_kind.setdefault(kind, {})[name] = [tuple(line.split("\t")) for line in lines]
    print({kind: len(files) for kind, files in by_kind.items()})
    return by_kind


def signatures(found):
    """Indexes shift when an entry is dropped, and an error's words may quote the edited text."""
    return Counter((kind, re.sub(r"\[\d+\]|/\*.*?\*/", "", place)) for kind, place, _ in found)


def test_the_validator_finds_errors(errors):
    assert errors["broken"]["narrative"]


@pytest.mark.parametrize("kind", ["copy", "emptied", "placeholder"])
def test_no_new_error(errors, kind):
    assert len(errors[kind]) > 20
    new = []
    for name, found in errors[kind].items():
        added = signatures(found) - signatures(errors["input"][name])
        new += [(name, error) for error in found if signatures([error]) & added]
    assert new == []


@pytest.mark.parametrize("kind", ["event", "viewing", "review", "provenance"])
def test_our_own_resources_are_valid(errors, kind):
    assert len(errors[kind]) > 20
    assert {name: found[0] for name, found in errors[kind].items() if found} == {}
