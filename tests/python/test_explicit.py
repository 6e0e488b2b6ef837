"""Explicit acknowledgement: the program holds many events, and settles each when it likes."""

import math
import queue
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from matrix_pb2 import Observation
from support import PATIENCE, dead, feed, publish, python_command, remaining, run_async, wait_for

from ncservice import Client, Consumer, Event, InvalidError, LossReason, Supplier, TimedOutError


@pytest.fixture
def holder(client, stored):
    return Consumer(stored, client, durable="place", explicit_ack=True)


def hold(consumer, count):
    consumer.subscribe(Observation)
    feed(consumer, count)
    return [consumer.receive()[1] for _ in range(count)]


@pytest.mark.parametrize("group", [None, "crew"])
def test_a_handlers_events_are_settled_on_any_thread_in_any_order(anywhere, channel, group):
    events = []
    consumer = Consumer(channel, anywhere, group=group, prefetch=group and 2000, explicit_ack=True)
    consumer.subscribe(Observation, lambda _, event: events.append(event))
    feed(consumer, 2000)
    wait_for(lambda: len(events) == 2000)
    assert consumer.stats().handled == 0
    with pytest.raises(TimedOutError):
        consumer.drain(0.05)
    twice = random.Random(1).sample(events * 2, 4000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Event.acknowledge, twice))
    consumer.drain()
    assert (consumer.stats().handled, len(events)) == (2000, 2000)


def test_what_is_unsettled_at_a_close_stays_owed(holder):
    events = hold(holder, 5)
    events[3].acknowledge()
    events[1].reject("nonsense")
    events[1].acknowledge()
    holder.close()
    events[0].acknowledge()
    assert dead(holder) == [(1, "nonsense", 1)]
    assert remaining(holder) == [0, 2, 4]


def test_a_retried_or_dropped_event_comes_again(holder):
    events = hold(holder, 3)
    events[2].acknowledge()
    events[1].retry("later", 0)
    message, event = holder.receive()
    assert (message.number, event.deliveries) == (1, 2)
    event.acknowledge()
    del events[0]
    message, event = run_async(holder.receive_async())
    assert (message.number, event.deliveries) == (0, 2)
    with pytest.raises(InvalidError, match="nothing is in hand"):
        holder.acknowledge()


def test_a_dropped_event_has_used_the_one_try_of_an_ordinary_consumer(client, channel, supplier):
    losses = []
    with Consumer(channel, client, explicit_ack=True, on_loss=losses.append) as consumer:
        consumer.subscribe(Observation, lambda *_: None)
        consumer.ready()
        publish(supplier, [1])
        consumer.drain()
    assert [(loss.reason, loss.count) for loss in losses] == [(LossReason.FAILED, 1)]


def test_an_exception_in_a_handler_retries_only_an_unsettled_event(holder):
    tries = []

    def handle(message, event):
        tries.append(message.number)
        if message.number == 0 or event.deliveries == 2:
            event.acknowledge()
        raise OSError

    holder.subscribe(Observation, handle)
    feed(holder, 2).drain()
    assert tries == [0, 1, 1]


@pytest.mark.parametrize("with_handler", [True, False])
def test_several_batches_are_held(holder, with_handler):
    limits = {"max_batch": 2, "max_wait": math.inf}
    if with_handler:
        arrived = queue.SimpleQueue()
        holder.subscribe_batch(Observation, arrived.put, **limits)
        source = iter(lambda: arrived.get(timeout=PATIENCE), None)
    else:
        holder.subscribe(Observation)
        source = holder.batches(**limits)
    feed(holder, 6)
    batches = [next(source) for _ in range(3)]
    batches[2].acknowledge()
    batches[0][1][1].acknowledge()
    holder.close()
    assert remaining(holder) == [0, 2, 3]


def test_what_is_unsettled_at_a_crash_stays_owed(keeper, spawn):
    keeper.subscribe(Observation)
    feed(keeper, 4).close()
    process = spawn(
        python_command("""
        consumer = Consumer(os.environ["CHANNEL"], durable="place", explicit_ack=True)
        consumer.subscribe(Observation)
        events = [consumer.receive(30)[1] for _ in range(4)]
        events[2].acknowledge()
        input()
        """)
    )
    wait_for(lambda: keeper.client.info(keeper.channel)["pending"] == 3)
    process.kill()
    process.wait()
    assert remaining(keeper) == [0, 1, 3]


def test_held_events_are_settled_after_a_restart_of_the_service(own_site):
    with Client(timeout=PATIENCE, check_interval=0.1) as client:
        consumer = Consumer("stored", client, durable="place", explicit_ack=True)
        events = hold(consumer, 4)
        own_site.kill()
        events[3].acknowledge()
        own_site.start()
        events[0].acknowledge()
        events[1].retry("later", 0)
        message, event = consumer.receive()
        assert message.number == 1
        event.acknowledge()
        # Once a later event has come, the service has sent again the one that is still held.
        publish(Supplier("stored", client), [4])
        message, event = consumer.receive()
        assert message.number == 4
        event.acknowledge()
        events[2].reject("nonsense")
        consumer.drain()
        assert dead(consumer) == [(2, "nonsense", 1)]


def test_a_child_cannot_settle_its_parents_events(channel, spawn):
    process = spawn(
        python_command("""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        consumer = Consumer(os.environ["CHANNEL"], explicit_ack=True)
        consumer.subscribe(Observation)
        consumer.ready()
        with Supplier(os.environ["CHANNEL"]) as supplier:
            supplier.publish(Observation())
        event = consumer.receive(30)[1]
        if os.fork() == 0:
            try:
                event.acknowledge()
            except ForkError:
                sys.exit(5)
        print(os.waitstatus_to_exitcode(os.wait()[1]))
        """)
    )
    assert process.communicate(timeout=PATIENCE) == ("5\n", "")
