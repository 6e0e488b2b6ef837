"""`on_supplier`."""

import dataclasses
import os
import queue
from datetime import datetime, timezone

import pytest
from matrix_pb2 import Observation
from support import PATIENCE, publish, python_command, run_async, wait_for

from ncservice import Consumer, InvalidError, Supplier, SupplierChange


def watch(channel, client):
    """A watchdog with no subscription, and a function that waits for its next notice."""
    notices = queue.Queue()
    watchdog = Consumer(channel, client, on_supplier=notices.put)
    watchdog.ready()
    return watchdog, lambda: notices.get(timeout=PATIENCE)


def test_a_watchdog_is_told_who_comes_and_goes(anywhere, channel):
    start = datetime.now(timezone.utc)
    _watchdog, told = watch(channel, anywhere)
    nobody = told()
    assert (nobody.kind, nobody.present) == (SupplierChange.PRESENT, 0)
    assert (nobody.supplier, nobody.host, nobody.pid, nobody.id, nobody.type) == (None,) * 5
    with Supplier(channel, anywhere, name="sensor"):
        joined = told()
    assert (joined.kind, joined.channel, joined.present) == (SupplierChange.JOINED, channel, 1)
    assert (joined.supplier, joined.pid, joined.missed) == ("sensor", os.getpid(), 0)
    assert joined.host and len(joined.id) == 32 and "sensor" in joined.message
    assert abs((joined.time - start).total_seconds()) < PATIENCE
    closed = told()
    assert (closed.kind, closed.id, closed.present) == (SupplierChange.CLOSED, joined.id, 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        closed.present = 1


def test_a_killed_supplier_is_lost_on_its_own_channel(client, channel, spawn):
    _watchdog, told = watch(f"{channel}*", client)
    process = spawn(python_command("s = Supplier(os.environ['CHANNEL']); input()"))
    wait_for(lambda: told().pid == process.pid)
    process.kill()
    lost = told()
    assert (lost.kind, lost.channel, lost.pid) == (SupplierChange.LOST, channel, process.pid)


def test_a_silence_and_its_end_name_the_type(client, channel):
    with Supplier(f"regular@{channel}", client, name="sensor") as supplier:
        _watchdog, told = watch(supplier.channel, client)
        for kind in SupplierChange.SILENT, SupplierChange.RESUMED:
            publish(supplier, [0])
            notice = wait_for(lambda: (each := told()).type and each)
            assert (notice.kind, notice.supplier) == (kind, "sensor")
            assert notice.type == "matrix.Observation"


@pytest.mark.parametrize("way", ["handler", "loop", "async loop"])
def test_notices_are_in_order_with_the_events(anywhere, channel, way):
    got = []
    consumer = Consumer(channel, anywhere, on_supplier=lambda notice: got.append(notice.kind.name))
    handler = (lambda message, _: got.append(message.number)) if way == "handler" else None
    consumer.subscribe(Observation, handler)
    consumer.ready()
    with Supplier(channel, anywhere) as supplier:
        publish(supplier, [1, 2])
    for _ in range(0 if handler else 2):
        message, _event = (
            run_async(consumer.receive_async()) if "async" in way else consumer.receive()
        )
        got.append(message.number)
        consumer.acknowledge()
    wait_for(lambda: consumer.drain() or "CLOSED" in got)
    assert got == ["PRESENT", "JOINED", 1, 2, "CLOSED"]


def test_what_cannot_work_is_refused(client, channel):
    async def never_awaited(_notice):
        pass

    with pytest.raises(TypeError, match="on_supplier is never awaited"):
        Consumer(channel, client, on_supplier=never_awaited)
    watchdog, _ = watch(channel, client)
    with pytest.raises(InvalidError, match="subscribe before ready"):
        watchdog.subscribe(Observation)
