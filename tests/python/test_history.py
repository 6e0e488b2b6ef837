"""History queries, and the time of acceptance."""

import asyncio
import gc
import os
import pickle
import signal
import threading
from datetime import datetime, timezone

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from matrix_pb2 import Observation
from support import PATIENCE, publish, run_async, wait_for

from ncservice import (
    Client,
    ClosedError,
    Consumer,
    History,
    InvalidError,
    LossReason,
    NotFoundError,
    Supplier,
    UnsupportedError,
)
from ncservice._handle import _open


def numbers(history):
    return [message.number for message, _ in history]


def fill(channel, client, count):
    """Each event is accepted at a time of its own."""
    with Supplier(channel, client) as supplier:
        for number in range(count):
            publish(supplier, [number])


def fill_pages(channel, client):
    """More than one answer of the service holds. Returns how many events that is."""
    with Supplier(channel, client) as supplier:
        for _ in range(8):
            supplier.publish_bytes("Frame", bytes(2**19))
    return 8


def test_events_are_as_a_consumer_got_them(client, stored, keeper):
    keeper.subscribe_all()
    keeper.ready()
    start = datetime.now(timezone.utc)
    with Supplier(stored, client, name="source") as supplier:
        supplier.publish(Observation(number=1), name="first", data={"level": 2})
        supplier.publish_bytes("Frame", b"\xff")
    live = [keeper.receive(), *keeper.receive_batch(1)]
    past = list(History(stored, client))
    assert (past[0][0].number, past[1][0]) == (1, b"\xff")
    fields = "channel domain type name supplier supplier_id time_ns accepted_ns count position"
    fields += " data body"
    for (_, old), (_, new) in zip(past, live, strict=True):
        assert all(getattr(old, field) == getattr(new, field) for field in fields.split())
        assert start <= old.time <= old.accepted <= datetime.now(timezone.utc)
        assert pickle.loads(pickle.dumps(old)).accepted == new.accepted
    with pytest.raises(InvalidError, match="no consumer"):
        past[0][1].acknowledge()


def test_a_local_event_has_its_time_of_acceptance():
    with Client("local:") as client, Consumer("c", client) as consumer:
        consumer.subscribe(Observation)
        consumer.ready()
        fill("c", client, 1)
        _, event = consumer.receive()
        assert event.time <= event.accepted <= datetime.now(timezone.utc)


def test_each_option_narrows_the_answer(client, stored):
    fill(stored, client, 5)
    with Supplier(stored, client) as supplier:
        supplier.publish(Block(absolute_diff=2), domain="lab")
    events = [event for _, event in History(stored, client)]

    def query(**options):
        return numbers(History(stored, client, type=Observation, **options))

    assert query() == [0, 1, 2, 3, 4]
    assert query(from_=events[1].accepted, until=events[3].accepted) == [1, 2]
    assert query(from_=events[3].accepted.astimezone().replace(tzinfo=None)) == [3, 4]
    assert query(until=datetime.fromtimestamp(0, timezone.utc)) == []
    assert query(after=events[0].position, before=events[2].position) == [1]
    assert query(filter="$.number < 4", last=2) == [2, 3]
    for options in {"type": "fridge.*"}, {"domain": "lab"}:
        assert [block.absolute_diff for block, _ in History(stored, client, **options)] == [2]
    fill("latest@history", client, 3)
    assert numbers(History("latest@history", client, kept=True)) == [2]


def test_channels_are_merged_and_one_that_retains_nothing_is_told(client, stored, channel, caplog):
    names = [stored, f"{stored}x", channel]
    suppliers = [Supplier(name, client) for name in names]
    for number in range(6):
        publish(suppliers[number % 3], [number])
    losses = []
    assert numbers(History(names, client, on_loss=losses.append)) == [0, 1, 3, 4]
    assert [(loss.reason, loss.channel) for loss in losses] == [(LossReason.GAP, channel)]
    assert not caplog.text
    assert numbers(History(names)) == [0, 1, 3, 4]
    wait_for(lambda: losses[0].message in caplog.text)


def test_a_class_that_would_misread_gets_a_loss_and_no_events(client, stored, caplog):
    file = FileDescriptorProto(name="other.proto", package="matrix", syntax="proto3")
    file.message_type.add(name="Observation").field.add(
        name="number",
        number=Observation.DESCRIPTOR.fields_by_name["number"].number,
        type=Field.TYPE_DOUBLE,
    )
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(file.SerializeToString())
    other = message_factory.GetMessageClass(pool.FindMessageTypeByName("matrix.Observation"))
    fill(stored, client, 3)
    losses = []
    assert list(History(stored, client, type=other, on_loss=losses.append)) == []
    assert [(loss.reason, loss.count) for loss in losses] == [(LossReason.UNREADABLE, 3)]
    assert "number" in losses[0].message
    assert list(History(stored, client, type=other)) == []
    assert losses[0].message in caplog.text


def test_mistakes_are_refused(client, stored, supplier):
    fill(stored, client, 1)
    for error, words, options in [
        (TypeError, "from_ must be a datetime", {"from_": "03:10"}),
        (TypeError, "message class", {"type": int}),
        (InvalidError, "last must be", {"last": 0}),
        (InvalidError, "before must be", {"before": -1}),
        (InvalidError, "column", {"filter": "$.number <"}),
    ]:
        with pytest.raises(error, match=words):
            History(stored, client, **options)
    with pytest.raises(NotFoundError, match="nowhere"):
        History("nowhere", client)
    with pytest.raises(UnsupportedError):
        History(supplier.channel, client)


def test_a_query_is_freed_at_its_end_by_closing_and_when_abandoned(client, stored):
    fill(stored, client, 3)
    ended, closed, abandoned = (History(stored, client) for _ in range(3))
    assert len(list(ended)) == 3
    with closed:
        next(closed)
    assert (ended.closed, closed.closed, list(closed)) == (True, True, [])
    next(abandoned)
    number = abandoned._handle.number
    del abandoned
    gc.collect()
    wait_for(lambda: number not in _open)


def test_a_query_that_outlasts_its_client_fails(client, stored):
    fill_pages(stored, client)
    with History(stored, client) as history:
        client.close()
        with pytest.raises(ClosedError):
            list(history)


def test_ctrl_c_ends_a_wait_and_loses_no_event(own_site):
    with Client(timeout=PATIENCE) as client:
        count, got = fill_pages("stored", client), []
        history = History("stored", client)
        own_site.freeze()
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            got.extend(event.count for _, event in history)
        own_site.thaw()
        got.extend(event.count for _, event in history)
        assert got == list(range(1, count + 1))


def test_cancelling_ends_a_wait_and_loses_no_event(own_site):
    got = []

    async def read(history):
        async for _, event in history:
            got.append(event.count)

    async def main(client):
        async with History("stored", client) as history:
            own_site.freeze()
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(read(history), 0.2)
            own_site.thaw()
            await read(history)

    with Client(timeout=PATIENCE) as client:
        count = fill_pages("stored", client)
        run_async(main(client))
    assert got == list(range(1, count + 1))
