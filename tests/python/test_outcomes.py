"""Retries, rejects, dead letters and positions, for handlers and loops that take single events."""

import asyncio
import contextlib
import copy
import itertools
import math
import pickle
import time

import pytest
from matrix_pb2 import Observation
from support import PATIENCE, collect, dead, feed, publish, remaining, wait_for

import ncservice
from ncservice import Client, Consumer, InvalidError, LossReason, Reject, Retry, Supplier


def test_an_exception_is_a_retry_and_later_events_wait(keeper, caplog):
    tries = []

    def handle(message, event):
        tries.append((message.number, event.deliveries, event.redelivered))
        if message.number == 1 and event.deliveries < 3:
            raise OSError("the disk is away")

    keeper.subscribe(Observation, handle)
    feed(keeper, 3).drain()
    assert tries == [(0, 1, False), (1, 1, False), (1, 2, True), (1, 3, True), (2, 1, False)]
    stats = keeper.stats()
    assert (stats.handled, stats.failed, stats.handler_errors) == (3, 2, 2)
    [info] = keeper.client.info(keeper.channel)["consumers"]
    assert info["last_failure"]["reason"] == "OSError: the disk is away"
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == [OSError]


def test_a_handler_asks_for_a_retry_with_a_delay_or_rejects(keeper, caplog):
    times = []

    def handle(message, event):
        if message.number == 0:
            times.append(time.monotonic())
            if event.deliveries == 1:
                raise Retry("not yet", delay=0.3)
        if message.number == 1:
            raise Reject("nonsense")
        if message.number == 2:
            event.reject("said by a call")
            event.acknowledge()

    keeper.subscribe(Observation, handle)
    feed(keeper, 4).drain()
    assert times[1] - times[0] >= 0.3
    assert dead(keeper) == [(1, "nonsense", 1), (2, "said by a call", 1)]
    stats = keeper.stats()
    assert (stats.handled, stats.failed, stats.handler_errors) == (2, 3, 0)
    assert not [record for record in caplog.records if record.exc_info]


def test_a_plain_consumer_goes_on_and_logs_a_fault_once(anywhere, channel, caplog):
    losses = []
    consumer = Consumer(channel, anywhere, on_loss=losses.append)
    consumer.subscribe(Observation, lambda message, _: 1 / (message.number % 2))
    feed(consumer, 1000).drain()
    stats = consumer.stats()
    assert (stats.handled, stats.discarded, stats.handler_errors) == (500, 500, 500)
    assert {loss.reason for loss in losses} == {LossReason.FAILED}
    assert len(caplog.records) == 1


def test_failed_events_do_not_flood_the_log(consumer, caplog):
    consumer.subscribe(Observation, lambda _, event: event.reject("nonsense"))
    feed(consumer, 1000).drain()
    assert consumer.stats().discarded == 1000
    assert "nonsense" in caplog.text and len(caplog.records) < 10


def test_a_plain_consumer_may_be_given_more_tries(anywhere, channel):
    tries = []

    def handle(message, event):
        tries.append((message.number, event.deliveries))
        if message.number == 0:
            raise Retry("again", delay=0)

    consumer = Consumer(channel, anywhere, max_deliveries=3)
    consumer.subscribe(Observation, handle)
    feed(consumer, 2).drain()
    assert tries == [(0, 1), (0, 2), (0, 3), (1, 1)]
    assert consumer.stats().discarded == 1


def test_a_poison_job_is_kept_and_is_done_after_a_retry(anywhere, channel):
    done, poison = [], {7}

    def handle(message, _):
        if message.number in poison:
            raise Retry("poison", delay=0)
        done.append(message.number)

    worker = Consumer(channel, anywhere, group="crew")
    worker.subscribe(Observation, handle)
    feed(worker, 20).drain()
    [letter] = wait_for(lambda: list(anywhere.dead_letters(channel, "crew")))
    assert (letter["consumer"], letter["reason"], len(done)) == ("crew", "poison", 19)
    poison.clear()
    assert anywhere.retry_dead(channel) == 1
    wait_for(lambda: sorted(done) == list(range(20)))


def test_dead_letters_come_in_pages_and_are_chosen_by_a_filter(keeper):
    client, channel = keeper.client, keeper.channel
    keeper.subscribe(Observation, lambda _, event: event.reject("no"))
    feed(keeper, 1500).drain()
    assert [number for number, _, _ in dead(keeper)] == list(range(1500))
    assert len(list(client.dead_letters(channel, filter="$.number < 10"))) == 10
    numbers = collect(keeper)
    assert client.retry_dead(channel, "place", filter="$.number == 5") == 1
    assert client.purge_dead(channel) == 1499
    keeper.drain()
    assert (numbers, dead(keeper)) == ([5], [])


def test_an_operator_sets_a_failing_event_aside(keeper):
    client, channel = keeper.client, keeper.channel
    with pytest.raises(ncservice.NotFoundError):
        client.set_aside(channel, "place")
    keeper.subscribe(Observation, lambda message, event: message.number or event.retry("no", 3600))
    feed(keeper, 3)
    wait_for(lambda: client.info(channel)["consumers"][0]["retrying"])
    assert client.set_aside(channel, "place") == 1
    client.release_name(channel, "place")
    keeper.drain()
    assert (dead(keeper), keeper.stats().handled) == ([(0, "no", 1)], 2)


def test_any_exception_makes_a_reason(client, stored):
    class MuteError(Exception):
        def __str__(self):
            raise RuntimeError

    def handle(message, _):
        raise [MuteError(), ValueError("a\0b\udc80"), ValueError("é" * 1000)][message.number]

    consumer = Consumer(stored, client, durable="place", max_deliveries=1)
    consumer.subscribe(Observation, handle)
    feed(consumer, 3).drain()
    mute, odd, long = (reason for _, reason, _ in dead(consumer))
    assert (mute, odd) == ("MuteError", "ValueError: a b?")
    assert long.startswith("ValueError: éé") and long.endswith("é")


def test_a_bad_delay_is_refused_where_it_is_given():
    for delay in -1, math.inf:
        with pytest.raises(InvalidError, match="delay"):
            Retry("later", delay)
    assert pickle.loads(pickle.dumps(Retry("later", 2)))._outcome == Retry("later", 2)._outcome


def test_a_kept_event_can_be_copied_but_no_longer_rejected(consumer):
    events = []
    consumer.subscribe(Observation, lambda _, event: events.append(event))
    feed(consumer, 1).drain()
    with pytest.raises(InvalidError, match="explicit_ack"):
        events[0].reject("too late")
    for twin in copy.deepcopy(events[0]), pickle.loads(pickle.dumps(events[0])):
        assert (twin.position, twin.type) == (events[0].position, "matrix.Observation")
        with pytest.raises(InvalidError, match="copy"):
            twin.acknowledge()


def test_a_handler_that_closes_keeps_what_it_said(keeper):
    def handle(_, event):
        event.retry("closing", 0)
        keeper.close()
        closed.append(True)

    closed = []
    keeper.subscribe(Observation, handle)
    feed(keeper, 2)
    wait_for(lambda: closed)
    assert remaining(keeper) == [0, 1]


# Loops


def test_put_back_is_bounded_and_a_loop_can_reject(client, stored):
    consumer = Consumer(stored, client, durable="place", max_deliveries=3)
    consumer.subscribe(Observation)
    tries = []
    for message, event in feed(consumer, 3):
        tries.append((message.number, event.deliveries))
        if message.number == 0:
            consumer.put_back("busy", delay=0.01)
        elif message.number == 1:
            event.reject("nonsense")
        else:
            break
    consumer.drain()
    assert tries == [(0, 1), (0, 2), (0, 3), (1, 1), (2, 1)]
    assert dead(consumer) == [(0, "busy", 3), (1, "nonsense", 1)]


def raises(consumer):
    for _ in consumer:
        raise KeyError


def raises_in_a_call_under_enumerate(consumer):
    for index, _ in enumerate(consumer):
        with contextlib.nullcontext():
            {}.pop(index)


def catches_outside_the_loop(consumer):
    try:
        for message, _ in consumer:
            message.number //= 0
    except ZeroDivisionError:
        pass


def breaks(consumer):
    for _ in consumer:
        break


def returns(consumer):
    for message, _ in consumer:
        return message
    return None


def catches_in_the_body_and_breaks(consumer):
    for _ in consumer:
        try:
            raise KeyError
        except KeyError:
            break


def slices(consumer):
    for _ in itertools.islice(consumer, 1):
        pass


def takes_from_a_generator(consumer):
    return next(message for message, _ in consumer)


def keeps_the_iterator(consumer):
    events = iter(consumer)
    for _ in events:
        break
    del events


FAILING = [raises, raises_in_a_call_under_enumerate, catches_outside_the_loop]
FINISHING = [
    breaks,
    returns,
    catches_in_the_body_and_breaks,
    slices,
    takes_from_a_generator,
    keeps_the_iterator,
    lambda consumer: next(iter(consumer)),
]


@pytest.mark.parametrize("then", ["receive", "close"])
@pytest.mark.parametrize("leave", FAILING + FINISHING)
def test_a_loop_that_an_exception_left_has_not_handled_its_event(keeper, leave, then):
    keeper.subscribe(Observation)
    with feed(keeper, 2):
        with contextlib.suppress(KeyError):
            leave(keeper)
        first = 0 if leave in FAILING else 1
        if then == "receive":
            assert keeper.receive()[0].number == first
            first += 1
    assert remaining(keeper) == list(range(first, 2))


def test_nor_has_an_async_loop(keeper):
    async def main():
        with contextlib.suppress(KeyError):
            async for _ in keeper:
                await asyncio.to_thread({}.pop, 0)
        numbers = []
        for _ in range(2):
            async for message, _ in keeper:
                numbers.append(message.number)
                break
        return numbers

    keeper.subscribe(Observation)
    feed(keeper, 2)
    assert asyncio.run(main()) == [0, 1]


# Positions and subscriptions


def test_after_overrides_a_durable_place(keeper):
    positions = []
    keeper.subscribe(Observation, lambda _, event: positions.append(event.position))
    with feed(keeper, 5):
        keeper.drain()
    assert positions == sorted(set(positions)) and positions[0] > 0
    assert remaining(keeper, after=positions[1]) == [2, 3, 4]


def test_after_needs_a_persistent_channel(anywhere, channel):
    with pytest.raises(ncservice.UnsupportedError):
        collect(Consumer(channel, anywhere, after=1))


def test_dropping_a_type_takes_resubscribe(keeper):
    keeper.subscribe(Observation)
    feed(keeper, 2).close()

    def misspelt(**options):
        with Consumer(keeper.channel, keeper.client, durable="place", **options) as consumer:
            consumer.subscribe("matrix.Obsrevation", print)
            consumer.ready()
            consumer.drain()

    with pytest.raises(ncservice.ConflictError, match=r"matrix\.Observation"):
        misspelt()
    misspelt(resubscribe=True)
    assert [number for number, _, _ in dead(keeper)] == [0, 1]


def test_tries_dead_letters_and_positions_outlast_the_service(own_site):
    with Client(timeout=PATIENCE, check_interval=0.1) as client:
        with Consumer("stored", client, durable="place") as consumer:
            consumer.subscribe(Observation)
            feed(consumer, 2).receive()[1].reject("nonsense")
            before = consumer.receive()[1]
            before.retry("later", 0)
        own_site.kill()
        own_site.start()
    with (
        Client(timeout=PATIENCE) as client,
        Consumer("stored", client, durable="place") as consumer,
    ):
        consumer.subscribe(Observation)
        after = consumer.receive()[1]
        assert (after.position, after.deliveries) == (before.position, 2)
        assert dead(consumer) == [(0, "nonsense", 1)]
        publish(Supplier("stored", client), [2])
        assert consumer.receive()[1].position > after.position
