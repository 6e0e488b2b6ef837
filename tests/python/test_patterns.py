"""One consumer on many channels."""

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from matrix_pb2 import Observation
from support import PATIENCE, publish, run_async, wait_for

from ncservice import Client, Consumer, InvalidError, State, Supplier


def send(client, channel, numbers):
    with Supplier(channel, client) as supplier:
        publish(supplier, numbers)


def fill(consumer, prefix):
    """Creates two matching channels and another, and returns what the consumer is owed."""
    consumer.ready()
    for suffix, numbers in ("_a", [0, 1]), ("x", [9]), ("_b", [2, 3]):
        send(consumer.client, prefix + suffix, numbers)
    return [(f"{prefix}_{'aabb'[n]}", n) for n in range(4)]


def seen(pairs):
    """By channel, and otherwise in the order of arrival."""
    found = [(event.channel, message.number) for message, event in pairs]
    return sorted(found, key=lambda each: each[0])


@pytest.mark.parametrize("way", ["handler", "async handler", "batch handler"])
def test_handlers_get_each_events_own_channel(anywhere, channel, way):
    consumer, got = Consumer(f"{channel}_*", anywhere), []

    async def later(*pair):
        got.append(pair)

    if way == "batch handler":
        consumer.subscribe_batch(Observation, got.extend, max_batch=4, max_wait=PATIENCE)
    else:
        consumer.subscribe(Observation, later if "async" in way else lambda *pair: got.append(pair))
    owed = fill(consumer, channel)
    consumer.drain()
    assert seen(got) == owed and consumer.stats().handled == 4


@pytest.mark.parametrize("way", ["loop", "async loop", "batch"])
def test_loops_get_each_events_own_channel(anywhere, channel, way):
    consumer = Consumer(f"{channel}_*", anywhere)
    consumer.subscribe(Observation)
    owed = fill(consumer, channel)

    async def take():
        return [await consumer.receive_async() for _ in owed]

    if way == "batch":
        with consumer.receive_batch(4, PATIENCE) as batch:
            got = list(batch)
    else:
        got = run_async(take()) if "async" in way else [consumer.receive() for _ in owed]
    consumer.drain()
    assert seen(got) == owed


def test_a_list_takes_names_and_patterns(anywhere, channel):
    consumer = Consumer([f"{channel}_a", f"{channel}_b*"], anywhere)
    consumer.subscribe(Observation)
    owed = fill(consumer, channel)
    assert seen(consumer.receive() for _ in owed) == owed
    assert consumer.channel == f"{channel}_a,{channel}_b*"


def test_bad_lists_and_options_are_refused(client):
    with pytest.raises(InvalidError, match="empty"):
        Consumer([], client)
    for bad in ["a", 1], 1, b"a":
        with pytest.raises(TypeError, match="a str or a list"):
            Consumer(bad, client)
    with pytest.raises(InvalidError, match="group"):
        Consumer("a*", client, group="crew")


@pytest.mark.parametrize("listening", [True, False])
def test_one_channels_end_is_not_the_consumers(anywhere, channel, caplog, listening):
    whole, each = [], []
    consumer = Consumer(
        f"{channel}_*",
        anywhere,
        on_state=lambda *change: whole.append(change),
        on_channel_state=(lambda *change: each.append(change[:2])) if listening else None,
    )
    consumer.subscribe(Observation)
    for _ in fill(consumer, channel):
        consumer.receive()
    consumer.acknowledge()
    anywhere.destroy(f"{channel}_a")
    if listening:
        assert wait_for(lambda: each) == [(f"{channel}_a", State.CLOSED)]
    else:
        wait_for(lambda: f'"{channel}_a" is closed' in caplog.text)
    send(anywhere, f"{channel}_b", [7])
    assert seen([consumer.receive()]) == [(f"{channel}_b", 7)] and not whole


@pytest.mark.parametrize("channels", [["a", "b*"], ["a", "b"]])
def test_an_outage_is_told_once_for_the_whole_consumer(own_site, channels):
    states = []
    with Client(timeout=PATIENCE) as client:
        consumer = Consumer(channels, client, on_state=lambda state, _: states.append(state))
        consumer.ready()
        own_site.kill()
        wait_for(lambda: states)
        own_site.start()
        wait_for(lambda: State.CONNECTED in states)
        assert states == [State.RECONNECTING, State.CONNECTED]


def test_an_outage_of_named_channels_is_logged_if_no_callback_hears_it(own_site, caplog):
    with Client(timeout=PATIENCE) as client, Consumer(["a", "b"], client, on_state=print):
        own_site.kill()
        wait_for(lambda: all(f'"{name}" is reconnecting' in caplog.text for name in "ab"))


def test_a_busy_batch_handler_does_not_starve_another_channel(anywhere, channel):
    busy, rare = (Supplier(f"{channel}_{name}", anywhere) for name in "ab")
    consumer, blocks = Consumer(f"{channel}_*", anywhere), []

    def keep_busy(batch):
        if not blocks:
            publish(busy, [1])
        if batch.messages[0].number == 0:
            rare.publish(Block())
            rare.flush()
        anywhere.info(busy.channel)  # the events are back before this round trip ends

    consumer.subscribe_batch(Observation, keep_busy)
    consumer.subscribe(Block, lambda *_: blocks.append(consumer.stats().handled))
    consumer.ready()
    publish(busy, [0])
    assert wait_for(lambda: blocks)[0] <= 2
    consumer.close()
