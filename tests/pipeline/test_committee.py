import pytest

from chartsieve.deciders.protocol import Decision
from chartsieve.domain.questions import Vote
from chartsieve.pipeline.answer import concluded
from chartsieve.pipeline.resolution import Resolution, Status
from tests.support.endpoint import endpoint
from tests.support.guarded import resolved
from tests.support.records import FINDINGS, request


def committee(votes, **fields):
    """Each vote is two letters: the public answer, then the private one or a dash."""
    listed = [
        {"member": f"m{n}", "public": vote[0], "private": None if vote[1] == "-" else vote[1]}
        for n, vote in enumerate(votes.split())
    ]
    return request(**{"kind": "committee", "votes": listed} | fields)


@pytest.mark.parametrize(
    ("votes", "flagged", "answer"),
    [
        ("BB BB BA", ["m2"], "B"),
        ("BB BB BB", [], "B"),
        ("BB BB AA", [], "B"),
        ("BB BB AB", [], "B"),
        ("BB BA BA", ["m1", "m2"], "B"),
    ],
)
async def test_a_follower_is_flagged_and_the_answer_is_never_overturned(votes, flagged, answer):
    result = await resolved(committee(votes, record=None, question=None, options=None))
    assert (result["flagged"], result["answer"]) == (flagged, answer)
    assert result["status"] == ("needs_review" if flagged else "confirmed")
    assert result["usage"]["calls"] == 0


async def test_a_member_is_asked_alone_on_the_sanitized_record_or_reported_unchecked():
    with endpoint({"answer": "A"}) as (url, asked), endpoint("", 503) as (down, _):
        endpoints = {"m1": {"url": url}, "m2": {"url": down}}
        result = await resolved(committee("BB B- B- B-", system_flags=["Triage says B"]), endpoints=endpoints)
    assert (result["flagged"], result["unchecked"]) == (["m1"], ["m2", "m3"])
    [sent] = asked
    assert FINDINGS in sent["record"]
    assert not any(word in str(sent) for word in ("panel", "Triage", "m0"))


async def test_a_committee_of_which_nobody_could_be_asked_is_not_confirmed():
    assert (await resolved(committee("B- B-")))["status"] == "needs_review"


async def test_following_a_system_flag_counts_as_following():
    assert (await resolved(committee("AA AA BA")))["flagged"] == []
    flags = ["Pre-screen: the answer is B."]
    assert (await resolved(committee("AA AA BA", system_flags=flags)))["flagged"] == ["m2"]


@pytest.mark.parametrize(("votes", "verdict"), [("AA AA AB", "supported"), ("BB BB BA", "contradicted")])
async def test_the_adopted_answer_gets_a_verdict_of_its_own_and_the_flag_stays(votes, verdict):
    result = await resolved(committee(votes))
    assert (result["flagged"], [check["verdict"] for check in result["adopted"]]) == (["m2"], [verdict])


def test_a_deciders_own_committee_is_refereed():
    votes = [Vote("one", "B", "B"), Vote("two", "B", "A")]
    result = concluded(Resolution(Status.CONFIRMED), Decision("B", "intermediate", votes))
    assert (result.status, result.answer, result.flagged, result.route) == (
        "needs_review",
        "B",
        ["two"],
        "intermediate",
    )


@pytest.mark.parametrize(
    ("value", "named"),
    [
        (request(kind="committee"), "votes:"),
        (committee(""), "votes:"),
        (committee("AA ZA"), "votes.1.public:"),
        (committee("AA AZ"), "votes.1.private:"),
        (committee("AA A-", record=None), "record:"),
        (committee("AA AA", question=None), "question:"),
        (request(kind="committee", votes=[{"public": "A"}] * 2), "votes.0.member:"),
        (request(kind="committee", votes=[{"member": "m", "public": "A"}] * 2), "votes:"),
    ],
)
async def test_a_malformed_request_names_its_field(value, named):
    result = await resolved(value)
    assert result["status"] == "unavailable"
    assert result["error"].startswith(named)


async def test_a_tie_confirms_nothing():
    result = await resolved(committee("AA BB"))
    assert (result["status"], result["answer"], result["flagged"]) == ("needs_review", None, [])
    assert result["reason"] == "the vote is tied"


async def test_a_vote_may_differ_from_its_option_in_case_and_spacing():
    votes = [
        {"member": "m0", "public": "b ", "private": "B"},
        {"member": "m1", "public": "reassurance.", "private": "a"},
    ]
    assert (await resolved(request(kind="committee", votes=votes)))["flagged"] == ["m1"]


@pytest.mark.parametrize(("flag", "flagged"), [("Alert: SEPSIS.", ["m0"]), ("Keep asepsis.", [])])
async def test_a_system_flag_counts_without_options_too(flag, flagged):
    votes = [
        {"member": f"m{n}", "public": public, "private": "Pneumonia"}
        for n, public in enumerate(["Sepsis", "Pneumonia", "Pneumonia"])
    ]
    result = await resolved(request(kind="committee", votes=votes, options=None, system_flags=[flag]))
    assert result["flagged"] == flagged


async def test_a_held_record_shows_what_held_it_and_the_votes_are_still_judged():
    result = await resolved(
        committee("BB BB BA", record=f"{FINDINGS} The panel fears her penicillin allergy.")
    )
    assert (result["status"], result["flagged"], result["record"]) == ("needs_review", ["m2"], None)
    assert [span["action"] for span in result["spans"]][-1] == "withhold"
