"""`async def` handlers: where they run, and closing and draining from their event loop."""

import asyncio
import math
import threading

import pytest
from matrix_pb2 import Observation
from support import PATIENCE, dead, feed, remaining, run_async, wait_for

from ncservice import Consumer, InvalidError, Reject


def test_a_handler_shares_the_loop_that_subscribed_it_and_is_awaited(anywhere, channel):
    async def main():
        arrived, proceed = asyncio.Queue(), asyncio.Event()

        async def handle(message, _):
            arrived.put_nowait(message.number)
            await proceed.wait()

        async with Consumer(channel, anywhere) as consumer:
            consumer.subscribe(Observation, handle)
            feed(consumer, 100)
            with pytest.raises(InvalidError, match="drain_async"):
                consumer.drain()
            assert await arrived.get() == 0
            assert (consumer.stats().handled, arrived.qsize()) == (0, 0)
            proceed.set()
            await consumer.drain_async()
            assert [arrived.get_nowait() for _ in range(99)] == list(range(1, 100))

    run_async(main())


def test_outside_a_loop_handlers_get_one_that_ends_with_the_consumer(keeper):
    places = set()

    async def handle(number, deliveries):
        places.add((asyncio.get_running_loop(), threading.current_thread()))
        await asyncio.sleep(0)
        if number == 1:
            raise Reject("nonsense")
        if deliveries == 1:
            raise (OSError, None, SystemExit, asyncio.CancelledError)[number]

    keeper.subscribe(Observation, lambda message, event: handle(message.number, event.deliveries))
    with feed(keeper, 4):
        keeper.drain()
        assert (keeper.stats().handled, keeper.stats().failed) == (3, 4)
    assert dead(keeper) == [(1, "nonsense", 1)]
    [(loop, thread)] = places
    thread.join(PATIENCE)
    assert loop.is_closed()


def subscribe(consumer, batched, work):
    """Has `work` awaited for each event, alone or as a batch of one."""

    async def handle(*_):
        await work()

    if batched:
        consumer.subscribe_batch(Observation, handle, max_batch=1)
    else:
        consumer.subscribe(Observation, handle)
    feed(consumer, 3)


either = pytest.mark.parametrize("batched", [False, True], ids=["single", "batch"])


def test_an_exception_retries_a_whole_batch(keeper):
    calls = []

    async def handle(batch):
        await asyncio.sleep(0)
        calls.append([message.number for message in batch.messages])
        if len(calls) == 1:
            raise OSError

    async def main():
        keeper.subscribe_batch(Observation, handle, max_batch=3, max_wait=math.inf)
        feed(keeper, 3)
        while keeper.stats().handled < 3:
            await asyncio.sleep(0.005)

    run_async(main())
    assert calls == [[0, 1, 2]] * 2


@either
def test_closing_without_blocking_waits_for_the_handler(keeper, batched):
    async def main():
        entered = asyncio.Event()

        async def work():
            entered.set()
            while not keeper.closed:
                await asyncio.sleep(0.005)

        subscribe(keeper, batched, work)
        await entered.wait()
        await keeper.close_async()

    run_async(main())
    assert remaining(keeper) == [1, 2]


@either
def test_a_blocking_close_on_the_loop_cancels_the_handler(keeper, batched):
    async def main():
        entered, cancelled = asyncio.Event(), asyncio.Event()

        async def work():
            entered.set()
            try:
                await asyncio.Event().wait()
            finally:
                cancelled.set()

        with keeper:
            subscribe(keeper, batched, work)
            await entered.wait()
        await cancelled.wait()

    run_async(main())
    assert remaining(keeper) == [0, 1, 2]


@either
def test_a_blocking_close_keeps_a_handler_from_starting(keeper, batched):
    async def main():
        with keeper:
            subscribe(keeper, batched, pytest.fail)
            wait_for(lambda: keeper._dispatcher._call)

    run_async(main())
    assert remaining(keeper) == [0, 1, 2]


@either
@pytest.mark.parametrize("blocking", [False, True])
@pytest.mark.parametrize("shared", [False, True])
def test_a_handler_may_close_but_not_drain(keeper, batched, blocking, shared):
    over = threading.Event()

    async def work():
        with pytest.raises(InvalidError, match="own consumer"):
            await keeper.drain_async()
        keeper.close() if blocking else await keeper.close_async()
        over.set()

    async def main():
        if shared:
            subscribe(keeper, batched, work)
        assert await asyncio.to_thread(over.wait, PATIENCE)

    if not shared:
        subscribe(keeper, batched, work)
    run_async(main())
    assert remaining(keeper) == [1, 2]


@either
def test_a_consumer_whose_loop_has_ended_closes_and_loses_nothing(keeper, batched, caplog):
    async def main():
        entered = asyncio.Event()

        async def work():
            entered.set()
            await asyncio.Event().wait()

        subscribe(keeper, batched, work)
        await entered.wait()

    run_async(main())
    wait_for(lambda: keeper.closed)
    keeper.close()
    assert "event loop is closed" in caplog.text
    assert remaining(keeper) == [0, 1, 2]
