"""`for`, `async for` and `receive`: each event once, and none acknowledged unhandled."""

import asyncio
import contextlib
import gc
import threading

import pytest
from matrix_pb2 import Observation
from support import PATIENCE, feed, publish, run_async, wait_for

from ncservice import Client, ClosedError, Consumer, InvalidError, TimedOutError


def fed(consumer, count=5):
    consumer.subscribe(Observation)
    return feed(consumer, count)


@pytest.fixture
def durable(client, stored):
    return fed(Consumer(stored, client, durable="place"))


def next_time(durable):
    """The first event that the next program under the same durable name gets."""
    with Consumer(durable.channel, durable.client, durable="place") as successor:
        successor.subscribe(Observation)
        return successor.receive()[0].number


def test_a_second_loop_goes_on_where_the_first_broke_off(consumer):
    fed(consumer, 3000)
    numbers = []
    for last in 2, 1500, 2999:
        for message, _ in consumer:
            numbers.append(message.number)
            if message.number == last:
                break
    consumer.drain()
    assert numbers == list(range(3000))
    assert consumer.stats().handled == 3000
    with pytest.raises(TimedOutError):
        consumer.receive(0.01)


def test_a_break_and_a_clean_close_acknowledge_just_what_was_seen(durable):
    with durable:
        for message, _ in durable:
            if message.number == 2:
                break
    assert next_time(durable) == 3


@pytest.mark.parametrize("raised", [ValueError, KeyboardInterrupt])
def test_an_exception_leaves_its_event_owed(durable, raised):
    with pytest.raises(raised), durable:
        for message, _ in durable:
            if message.number == 2:
                raise raised
    with Consumer(durable.channel, durable.client, durable="place") as successor:
        successor.subscribe(Observation)
        message, event = successor.receive()
        assert (message.number, event.redelivered) == (2, True)


def test_an_exception_through_the_client_does_too(client, stored, site):
    with pytest.raises(ValueError), Client(site.naming, timeout=PATIENCE) as own:
        for _ in fed(Consumer(stored, own, durable="place")):
            raise ValueError
    with Consumer(stored, client, durable="place") as successor:
        successor.subscribe(Observation)
        assert successor.receive()[0].number == 0


def test_a_failed_job_goes_to_another_worker(client, channel):
    first, second = (Consumer(channel, client, group="crew") for _ in range(2))
    with pytest.raises(ValueError), fed(first, 1):
        for _ in first:
            second.subscribe(Observation)
            second.ready()
            raise ValueError
    assert second.receive()[1].redelivered


def test_draining_with_events_left_times_out_and_keeps_them(consumer):
    with pytest.raises(TimedOutError, match="within 100 ms"):
        fed(consumer).drain(0.1)
    assert consumer.receive()[0].number == 0


def test_put_back_repeats_and_acknowledge_settles(consumer):
    fed(consumer).receive()
    consumer.put_back()
    message, event = consumer.receive()
    assert (message.number, event.redelivered, consumer.stats().handled) == (0, True, 0)
    consumer.acknowledge()
    consumer.acknowledge()
    assert consumer.stats().handled == 1
    message, event = consumer.receive()
    assert (message.number, event.redelivered) == (1, False)


def test_closing_in_the_body_ends_the_loop(durable):
    for message, _ in durable:
        if message.number == 1:
            durable.close()
    assert message.number == 1 and next_time(durable) == 2


def test_closing_on_another_thread_waits_for_the_body(durable):
    closer = threading.Thread(target=durable.close)
    for _ in durable:
        closer.start()
        wait_for(lambda: durable.closed)
    closer.join()
    assert next_time(durable) == 1


def test_closing_on_another_thread_does_not_wait_for_a_loop_that_is_over(durable):
    for _ in durable:
        break
    asyncio.run(asyncio.to_thread(durable.close))
    assert next_time(durable) == 0


def test_a_dropped_consumer_gives_back_its_event(client, channel):
    fed(Consumer(channel, client)).receive()
    gc.collect()
    wait_for(lambda: not client.info(channel)["consumers"])


def test_two_threads_cannot_hold_events_at_once(consumer):
    fed(consumer).receive()
    with pytest.raises(InvalidError, match="another thread"):
        asyncio.run(asyncio.to_thread(consumer.receive))
    consumer.acknowledge()
    assert asyncio.run(asyncio.to_thread(consumer.receive))[0].number == 1


def test_handlers_and_loops_do_not_mix(consumer):
    with pytest.raises(InvalidError, match="subscribe with no handler"):
        next(iter(consumer))
    consumer.subscribe(Observation, print)
    with pytest.raises(InvalidError, match="second consumer"):
        consumer.subscribe_all()
    with pytest.raises(InvalidError, match="subscribe with no handler"):
        consumer.receive()


def test_async_for_shares_its_thread_with_the_supplier(supplier, consumer):
    numbers = []

    async def read():
        async for message, _ in consumer:
            numbers.append(message.number)

    async def main():
        consumer.subscribe(Observation)
        consumer.ready()
        reader = asyncio.create_task(read())
        for number in range(20):
            supplier.publish(Observation(number=number))
            await supplier.flush_async()
            await consumer.drain_async()
            assert numbers == list(range(number + 1))
        await consumer.close_async()
        await reader

    run_async(main())


def test_a_flood_leaves_turns_for_other_tasks(consumer):
    fed(consumer, 50000)
    seen = []

    async def main():
        async for message, _ in consumer:
            if message.number == 0:
                asyncio.get_running_loop().call_soon(lambda: seen.append(consumer.stats().handled))
            if message.number == 49999:
                break

    run_async(main())
    assert 0 < seen[0] < 49999


def test_cancelling_a_wait_loses_nothing(supplier, consumer):
    async def main():
        numbers = []
        flood = asyncio.create_task(asyncio.to_thread(publish, supplier, range(300)))
        for turns in range(10**9):
            task = asyncio.create_task(consumer.receive_async())
            for _ in range(turns % 4):
                await asyncio.sleep(0)
            task.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                numbers.append((await task)[0].number)
            if len(numbers) == 300:
                break
        await flood
        with pytest.raises(TimedOutError):
            await consumer.receive_async(0.01)
        return numbers

    consumer.subscribe(Observation)
    consumer.ready()
    assert run_async(main()) == list(range(300))


@pytest.mark.parametrize("ending", ["cancelled", "failed"])
@pytest.mark.parametrize("then", ["receive", "close"])
def test_a_task_that_ends_badly_in_the_body_leaves_its_event_owed(durable, ending, then):
    async def read():
        async for message, _ in durable:
            if message.number == 2:
                if ending == "failed":
                    raise ValueError
                asyncio.current_task().cancel()
                await asyncio.sleep(PATIENCE)

    async def main():
        async with durable:
            await asyncio.gather(read(), return_exceptions=True)
            if then == "receive":
                message, event = await durable.receive_async()
                assert (message.number, event.redelivered) == (2, True)

    run_async(main())
    assert next_time(durable) == (3 if then == "receive" else 2)


def test_a_kick_wakes_an_async_loop(client, consumer, channel):
    async def main():
        consumer.subscribe_all()
        consumer.ready()
        asyncio.get_running_loop().call_later(0.01, client.kick, channel, "sink")
        async for _ in consumer:
            pass

    with pytest.raises(ClosedError, match="kick"):
        run_async(main())


def test_cancelling_a_drain_ends_its_thread(consumer):
    async def main():
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(fed(consumer).drain_async(float("inf")), 0.05)

    # asyncio.run joins its threads, so this would never return otherwise.
    run_async(main())
    assert consumer.receive()[0].number == 0
