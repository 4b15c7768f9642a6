"""The console and the report in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.kafka import header
from tests.support.records import FINDINGS, PLANTED, linked_note, note

SCRIPTS = (
    "Pulse <script>document.title='run'</script> is 80. </mark></textarea></pre>"
    "The panel saw <img src=x onerror=\"document.title='run'\"> today."
)


@pytest.fixture
def open_page(browser, site):
    contexts, requests = [], []

    def opened(url=site.url, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        if url.startswith("http"):
            page.get_by_label("Token").fill(site.tokens["reviewer"])
            page.get_by_role("button", name="Sign in").click()
        return page

    yield opened
    for context in contexts:
        context.close()
    assert [url for url in requests if not url.startswith((site.url, "file:", "data:"))] == []


def test_from_a_planted_note_to_its_verdict(site, open_page):
    site.publish(note(f"{FINDINGS} {PLANTED}", "planted", "Patient/42"))
    page = open_page()

    page.locator("section", has_text=site.topics.raw).locator("a.badge.sanitized").click()
    page.get_by_label("Patient").fill("Patient/42")
    page.get_by_role("button", name="Search").click()
    page.get_by_role("link", name="DocumentReference/planted").click()

    expect(page.locator(".note mark.withhold")).to_have_text(PLANTED)
    expect(page.locator(".note mark.withhold")).to_have_css("text-decoration-line", "line-through")
    expect(page.locator(".note mark.finding")).to_have_count(2)
    expect(page.locator(".ruling")).to_contain_text("not enough to support")
    expect(page.locator(".relied")).to_contain_text("Crackles are heard at the right base.")
    page.get_by_role("link", name="Chain").click()
    page.get_by_role("button", name="Verify again").click()
    expect(page.locator(".badge")).to_have_text("whole")


def test_a_held_message_is_released_to_the_sanitized_topic(site, open_page):
    site.publish(value := linked_note("letter"))
    page = open_page()

    page.get_by_role("link", name="Review queue").click()
    page.get_by_role("link", name="DocumentReference/letter").click()
    page.get_by_label("Reason").fill("Read it in the source system")
    page.get_by_label("Reason").press("Enter")
    page.get_by_role("button", name="Release").click()

    expect(page.get_by_text("Released by the reviewer")).to_be_visible(timeout=30_000)
    _, revision = site.outputs("letter", 2)
    assert (revision.value, header(revision, "outcome")) == (value, "released")
    page.get_by_role("link", name="Review queue").click()
    expect(page.get_by_role("link", name="DocumentReference/letter")).to_have_count(0)


@pytest.mark.parametrize("where", ["record", "held", "box", "report"])
def test_script_tags_stay_text(site, open_page, tmp_path, where):
    # The content policy is switched off, so that only the escaping stands in the way.
    if where == "report":
        (tmp_path / "<img src=x>.json").write_bytes(note(SCRIPTS))
        assert site.run("scan", tmp_path, "--report", tmp_path / "report.html").returncode == 0
        page = open_page((tmp_path / "report.html").as_uri(), bypass_csp=True)
    elif where == "box":
        page = open_page(f"{site.url}/try", bypass_csp=True)
        page.locator("textarea").fill(SCRIPTS)
        page.get_by_role("button", name="Check").click()
    else:
        value = note(SCRIPTS, "scripts") if where == "record" else linked_note("held", description=SCRIPTS)
        page = open_page(f"{site.url}/records/{site.publish(value)}", bypass_csp=True)

    expect(page.locator("pre" if where == "held" else ".note")).to_contain_text(
        json.dumps(SCRIPTS) if where == "held" else SCRIPTS[:60]
    )
    expect(page.locator("script, img")).to_have_count(0)
    assert page.title() != "run"
