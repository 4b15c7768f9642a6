import asyncio

import pytest

from chartsieve.streams.intake import Incoming
from chartsieve.streams.outgoing import Outgoing
from chartsieve.streams.worker.lanes import Delivery, Window

P0, P1 = ("raw", 0), ("raw", 1)


class Rig:
    """Checks finish, and the broker acknowledges, only when a test says so."""

    def __init__(self, records=100, size=10**6):
        self.checks, self.sent, self.broker = {}, [], asyncio.Event()
        self.broker.set()
        self.window = Window(self.handle, self, records, size)
        self.window.open([P0, P1])
        self.first = None

    async def admit(self, *offsets, partition=0, key=None, value=b""):
        for offset in offsets:
            self.checks.setdefault(offset, asyncio.Future())
            record = Incoming("raw", partition, offset, 0, key, value, ())
            self.first = self.first or record
            self.window.admit(record)
        await asyncio.sleep(0.01)

    async def finish(self, *offsets):
        for offset in offsets:
            self.checks[offset].set_result(None)
        await asyncio.sleep(0.01)

    async def handle(self, record):
        await self.checks[record.offset]
        audit, output = (Outgoing(f"{name} {record.offset}", None, None, ()) for name in ("audit", "output"))
        return Delivery(audit, [output])

    async def publish(self, messages, source_partition):
        self.sent.append([message.topic for message in messages])
        await self.broker.wait()


async def test_finished_records_wait_for_an_earlier_one_across_gaps():
    rig = Rig()
    await rig.admit(0, 4, 9)
    await rig.finish(9, 4)
    assert (rig.sent, rig.window.oldest()[P0]) == ([], rig.first)

    await rig.finish(0)
    assert rig.sent == [["audit 0", "audit 4", "audit 9"], ["output 0", "output 4", "output 9"]]
    assert rig.window.oldest()[P0] is None


async def test_no_output_or_commit_comes_before_the_audit_event_is_acknowledged():
    rig = Rig()
    rig.broker.clear()
    await rig.admit(0)
    await rig.finish(0)

    assert (await rig.window.close(0.05))[P0] == rig.first
    assert rig.sent == [["audit 0"]]


async def test_one_keys_records_are_never_in_flight_together():
    rig = Rig()
    await rig.admit(0, 1, key=b"same")
    await rig.finish(1, 0)

    assert rig.sent == [["audit 0"], ["output 0"], ["audit 1"], ["output 1"]]


async def test_closing_keeps_what_is_published_and_abandons_the_model():
    rig = Rig()
    await rig.admit(0, 1, 2)
    await rig.finish(0, 2)

    assert (await asyncio.wait_for(rig.window.close(60), 1))[P0].offset == 1
    assert rig.checks[1].cancelled()


@pytest.mark.parametrize("cap", [{"records": 4}, {"size": 4000}])
async def test_a_full_lane_stops_fetching_without_starving_the_others(cap):
    rig = Rig(**cap)
    await rig.admit(0, 1, 2, 3, value=b"x" * 1000)
    assert rig.window.with_room() == {P1}

    await rig.admit(10, 11, partition=1, value=b"x" * 1000)
    assert rig.window.with_room() == set()

    await rig.finish(0, 1, 2)
    assert rig.window.with_room() == {P0, P1}


async def test_an_unforeseen_error_fails_the_window_and_is_not_committed():
    rig = Rig()
    await rig.admit(0, 1)
    rig.checks[0].set_exception(KeyError())
    await rig.finish(1)

    assert isinstance(rig.window.failure.exception(), KeyError)
    assert (rig.sent, rig.window.oldest()[P0]) == ([], rig.first)
