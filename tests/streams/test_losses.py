"""Input that Kafka replaces, cuts or drops is either checked or loudly reported."""

import json
import signal

import pytest
from kafka import OffsetAndMetadata, TopicPartition

from chartsieve.streams.clients import admin_client
from chartsieve.streams.intake import Incoming
from chartsieve.streams.positions.bookmarks import Bookmark, Mark, bookmark_in
from chartsieve.streams.positions.breaks import Cause, Log, resume
from tests.support.deployment import deployment
from tests.support.records import note
from tests.support.worker import Worker, wait_until


@pytest.fixture
def site(broker, tmp_path):
    with deployment(broker, tmp_path) as running:
        yield running


def notes(numbers):
    return [note(id=f"n{number}") for number in numbers]


def published(site, count):
    return [
        int(json.loads(each.value)["id"][1:]) for each in site.stream.read(site.topics.sanitized, count, 90)
    ]


def test_a_topic_that_is_made_again_is_read_from_its_start(site):
    site.audited(*notes(range(20)))

    site.worker.process.send_signal(signal.SIGSTOP)
    site.stream.recreate(site.topics.raw)
    site.stream.send(*notes(range(20, 50)))
    site.worker.process.send_signal(signal.SIGCONT)

    assert published(site, 50) == list(range(50))
    assert site.worker.metric("chartsieve_input_breaks_total", cause="recreated") > 0
    wait_until(lambda: site.stream.committed() == 30, "the commits")
    site.run("audit", "archive", "--until-end")
    verified = site.run("audit", "verify").stdout
    assert ("each of 30 committed" in verified, "made again" in verified) == (True, True), verified


def test_the_old_topics_events_do_not_vouch_for_a_new_one(site):
    site.audited(*notes(range(3)))
    site.worker.stop()
    site.stream.recreate(site.topics.raw)
    sent = site.stream.send(*notes(range(3, 6)))
    commit(site, sent[0].partition, 3)

    assert "no audit event for 3 of 3" in site.run("audit", "verify").stdout


def test_input_that_expired_unread_is_on_record(site):
    site.audited(*notes(range(2)))
    site.worker.stop()
    site.stream.send(*notes(range(2, 5)))
    site.stream.truncate(site.topics.raw)
    site.stream.send(*notes([5]))
    site.restart_worker()

    assert published(site, 3) == [0, 1, 5]
    assert site.worker.metric("chartsieve_inputs_lost_total") == 3
    site.run("audit", "archive", "--until-end")
    verified = site.run("audit", "verify")
    assert (verified.returncode, "offsets 2 to 4" in verified.stdout) == (1, True), verified.stdout


def test_an_offset_past_the_end_skips_nothing(site):
    site.worker.stop()
    sent = site.stream.send(*notes(range(3)))
    commit(site, sent[0].partition, 100)
    site.restart_worker()

    assert published(site, 3) == [0, 1, 2]


def test_a_missing_output_and_a_wrong_key_are_noticed(site):
    site.audited(note())
    with Worker(
        site.folder, **site.environment | {"KEY": "another key, which is long enough too"}
    ) as stranger:
        assert stranger.process.wait(60) == 1
    assert "did not sign the events" in stranger.log

    site.stream.delete(site.topics.sanitized)

    wait_until(lambda: f"{site.topics.sanitized} is missing" in site.worker.get("/readyz")[1], "unreadiness")


def commit(site, partition, offset):
    offsets = {TopicPartition(site.topics.raw, partition): OffsetAndMetadata(offset, "", -1)}
    with admin_client(site.settings) as admin:
        wait_until(
            lambda: (
                admin.alter_group_offsets(site.topics.notes_group, offsets)
                and site.stream.committed() == offset
            ),
            "the group to be empty",
        )


@pytest.mark.parametrize("cut_at", [0, 3, 60, 99])
def test_a_log_that_was_cut_and_has_grown_again_is_read_from_before_the_cut(cut_at):
    def record(offset, time):
        return Incoming("raw", 0, offset, time, None, b"", ())

    bookmark = Bookmark(offset=0, topic_id="a")
    for offset in range(100):
        bookmark = bookmark.after(record(offset, 1))
    stored = bookmark_in(100, bookmark.as_metadata())

    resumed, [found] = resume(
        ("raw", 0), stored, Log("a", 0, 150), lambda at: Mark.of(record(at, 1 + (at >= cut_at)))
    )

    assert found.cause is Cause.TRUNCATED
    assert cut_at - 4 * (100 - cut_at) <= resumed.offset <= cut_at
