"""Batch handlers and batch receiving: a batch is acknowledged only when all of it is done."""

import asyncio
import contextlib
import math
import threading

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from matrix_pb2 import Observation
from support import (
    PATIENCE,
    dead,
    feed,
    publish,
    python_command,
    remaining,
    run,
    run_async,
    wait_for,
)

from ncservice import Client, Consumer, InvalidError, Reject, Supplier, TimedOutError, _bundle
from ncservice._parsing import parse_alike


def numbers_of(batch):
    return [message.number for message in batch.messages]


@pytest.fixture
def looped(keeper):
    keeper.subscribe(Observation)
    return feed(keeper, 6)


# Handlers


@pytest.mark.parametrize(
    ("settings", "asked", "size"), [("pairs", None, 2), ("pairs", 4, 2), ("plain", None, 1024)]
)
def test_the_channel_gives_a_batch_its_default_and_limit(client, channel, settings, asked, size):
    name, sizes = f"{settings}@{channel}", []
    with Consumer(name, client) as consumer, Supplier(name, client) as supplier:
        consumer.subscribe_batch(
            Observation, lambda batch: sizes.append(len(batch)), max_batch=asked, max_wait=math.inf
        )
        consumer.ready()
        publish(supplier, range(2 * size))
        wait_for(lambda: sum(sizes) == 2 * size)
    assert sizes == [size, size]


def test_a_batch_is_gathered_from_several_suppliers_until_it_is_full(anywhere, channel):
    batches = []
    consumer = Consumer(channel, anywhere)
    consumer.subscribe_batch(Observation, batches.append, max_batch=2500, max_wait=math.inf)
    consumer.ready()
    for start in range(0, 5000, 1000):
        with Supplier(channel, anywhere, name=f"s{start}") as supplier:
            supplier.publish_all(Observation(number=n) for n in range(start, start + 1000))
    wait_for(lambda: consumer.stats().handled == 5000)
    assert [numbers_of(each) for each in batches] == [[*range(2500)], [*range(2500, 5000)]]
    batch = batches[1]
    assert [message for message, _ in batch] == batch.messages
    for message, event in [*batch, batch[0], batch[-1], *batch[498:503]]:
        assert event.body == message.SerializeToString()
        assert (event.supplier, event.deliveries) == (f"s{message.number // 1000}000", 1)
    positions = [event.position for each in batches for _, event in each]
    assert positions == sorted(set(positions)) and batch.position == positions[-1]
    with pytest.raises(IndexError):
        batch[2500]


@pytest.mark.parametrize("max_wait", [0, 0.05])
def test_a_batch_that_does_not_fill_comes_after_its_wait(consumer, max_wait):
    numbers = []
    consumer.subscribe_batch(
        Observation, lambda batch: numbers.extend(numbers_of(batch)), max_wait=max_wait
    )
    feed(consumer, 3)
    wait_for(lambda: numbers == [0, 1, 2])


def test_order_holds_across_subscriptions_and_a_drain_ends_the_wait(supplier, consumer):
    got = []
    consumer.subscribe_batch(Observation, lambda b: got.append(numbers_of(b)), max_wait=math.inf)
    consumer.subscribe(Block, lambda *_: got.append("block"))
    consumer.ready()
    for message in Observation(number=0), Observation(number=1), Block(), Observation(number=2):
        supplier.publish(message)
    supplier.flush()
    consumer.drain()
    assert got == [[0, 1], "block", [2]]


def test_an_exception_retries_all_but_the_rejected(keeper):
    calls = []

    def handle(batch):
        calls.append([(message.number, event.deliveries) for message, event in batch])
        if len(calls) == 1:
            batch[1][1].reject("nonsense")
            raise OSError("the disk is away")

    keeper.subscribe_batch(Observation, handle, max_batch=3, max_wait=math.inf)
    feed(keeper, 4)
    wait_for(lambda: keeper.stats().handled == 3)
    keeper.drain()
    assert calls == [[(0, 1), (1, 1), (2, 1)], [(0, 2), (2, 2), (3, 1)]]
    assert dead(keeper) == [(1, "nonsense", 1)]


def test_a_worker_gets_a_batch_of_its_prefetch_and_can_reject_it(anywhere, channel):
    def handle(batch):
        raise Reject(f"all {len(batch)}")

    worker = Consumer(channel, anywhere, group="crew", prefetch=3)
    worker.subscribe_batch(Observation, handle, max_batch=3, max_wait=math.inf)
    feed(worker, 3)
    wait_for(lambda: dead(worker) == [(n, "all 3", 1) for n in range(3)])


def test_an_unreadable_body_is_left_out_of_its_batch(keeper):
    keeper.subscribe(Observation)
    keeper.ready()
    with Supplier(keeper.channel, keeper.client) as supplier:
        supplier.publish(Observation(number=0))
        supplier.publish_bytes("matrix.Observation", b"\x42\x01\xff")
        supplier.publish(Observation(number=2))
    with keeper.receive_batch(2, math.inf) as batch:
        assert numbers_of(batch) == [0, 2]
    keeper.drain()
    [letter] = keeper.client.dead_letters(keeper.channel)
    assert "the body of a matrix.Observation" in letter["reason"]


@pytest.mark.parametrize("kind", [Observation, "matrix.*"])
@pytest.mark.parametrize("largest", [1000, 1100])
def test_bodies_of_every_size_are_parsed_as_they_would_be_alone(supplier, consumer, kind, largest):
    consumer.subscribe(kind)
    consumer.ready()
    sent = [Observation(), *(Observation(raw=bytes(size)) for size in range(largest))]
    supplier.publish_all(sent)
    batch = consumer.receive_batch(len(sent), math.inf)
    assert [each.SerializeToString() for each in batch.messages] == [
        each.SerializeToString() for each in sent
    ]
    assert len({type(each) for each in batch.messages}) == 1


def test_a_cut_body_does_not_run_on_into_the_next():
    good = [Observation(number=n).SerializeToString() for n in range(20)]
    assert len(parse_alike(Observation, [*good, b"\x42\x04", *good])) == 20
    assert all(type(each) is Observation for each in parse_alike(Observation, good))


def test_closing_waits_for_a_batch_handler(keeper):
    entered = threading.Event()

    def handle(_):
        entered.set()
        wait_for(lambda: keeper.closed)

    keeper.subscribe_batch(Observation, handle, max_batch=2, max_wait=math.inf)
    with feed(keeper, 5):
        assert entered.wait(PATIENCE)
    assert remaining(keeper) == [2, 3, 4]


def test_closing_gives_up_on_a_stuck_batch_handler(client, channel, site):
    entered, released = threading.Event(), threading.Event()
    with Client(site.naming, timeout=PATIENCE) as own:
        worker = Consumer(channel, own, group="crew")
        worker._handle.timeout_ms = 50
        worker.subscribe_batch(Observation, lambda _: (entered.set(), released.wait()))
        feed(worker, 1)
        assert entered.wait(PATIENCE)
        with pytest.raises(TimedOutError, match="stay owed"):
            worker.close()
        released.set()
    with Consumer(channel, client, group="crew") as successor:
        successor.subscribe(Observation)
        assert successor.receive()[1].redelivered


def test_a_batch_handler_may_close_but_not_drain(keeper):
    over = threading.Event()

    def handle(_):
        with pytest.raises(InvalidError, match="own consumer"):
            keeper.drain()
        keeper.close()
        over.set()

    keeper.subscribe_batch(Observation, handle, max_batch=2, max_wait=math.inf)
    feed(keeper, 3)
    assert over.wait(PATIENCE)
    assert remaining(keeper) == [2]


@pytest.mark.parametrize("with_handler", [True, False])
def test_what_is_being_gathered_at_a_close_costs_no_try(client, channel, with_handler):
    limits = {"max_batch": 4, "max_wait": math.inf}
    with Consumer(channel, client, group="crew", prefetch=4) as worker:
        if with_handler:
            worker.subscribe_batch(Observation, print, **limits)
        else:
            worker.subscribe(Observation)
            threading.Thread(target=list, args=[worker.batches(**limits)]).start()
        feed(worker, 3)
        gathering = (worker._dispatcher if with_handler else worker._feed)._gathering
        wait_for(lambda: gathering.size == 3)
    with Consumer(channel, client, group="crew") as successor:
        successor.subscribe(Observation)
        assert [successor.receive()[1].deliveries for _ in range(3)] == [1, 1, 1]


def test_a_batch_that_was_begun_at_a_close_comes_again_marked(looped):
    with looped:
        looped.receive_batch(2)
    with Consumer(looped.channel, looped.client, durable="place") as successor:
        successor.subscribe(Observation)
        assert successor.receive()[1].redelivered


# Receiving


def test_a_with_block_settles_a_batch(looped):
    def receive():
        return looped.receive_batch(2, math.inf)

    with pytest.raises(OSError), receive():
        raise OSError
    with receive() as batch:
        assert (numbers_of(batch), batch[0][1].deliveries) == ([0, 1], 2)
    with pytest.raises(InvalidError, match="settled"):
        batch[0][1].reject("too late")
    with receive():
        raise Reject("nonsense")
    with pytest.raises(KeyboardInterrupt), looped, receive():
        raise KeyboardInterrupt
    assert dead(looped) == [(2, "nonsense", 1), (3, "nonsense", 1)]
    assert remaining(looped) == [4, 5]


def test_asking_for_more_does_not_acknowledge_a_received_batch(looped):
    for _ in range(2):
        assert numbers_of(looped.receive_batch(4, math.inf)) == [0, 1, 2, 3]
    with pytest.raises(InvalidError, match="settle that first"):
        looped.drain()
    looped.acknowledge()
    assert looped.receive()[0].number == 4


def test_at_the_timeout_a_batch_has_what_has_come(consumer, supplier):
    consumer.subscribe_all()
    with consumer.receive_batch(5, 0.01) as batch:
        assert (list(batch), repr(batch)) == ([], "<Batch of no events>")
    with pytest.raises(InvalidError, match="no position"):
        _ = batch.position
    assert not run_async(consumer.receive_batch_async(5, 0.01))
    publish(supplier, [1])
    with wait_for(lambda: consumer.receive_batch(5, 0.01)) as batch:
        assert numbers_of(batch) == [1]
    with pytest.raises(InvalidError, match="max_batch"):
        consumer.batches(max_batch=0)


def test_a_batch_may_mix_types(supplier, consumer):
    consumer.subscribe(Observation)
    consumer.subscribe_all()
    consumer.ready()
    supplier.publish(Observation(number=1))
    supplier.publish_bytes("raw", b"x")
    supplier.publish(Observation(number=2))
    batch = consumer.receive_batch(3, math.inf)
    assert batch.messages == [Observation(number=1), b"x", Observation(number=2)]
    assert batch[1][1].type == "raw"


@pytest.mark.parametrize("ending", ["break", "raise", "close", "acknowledge"])
def test_a_loop_acknowledges_a_batch_only_by_asking_for_the_next(looped, ending):
    with looped, contextlib.suppress(KeyError):
        for batch in looped.batches(max_batch=2, max_wait=math.inf):
            if numbers_of(batch) == [0, 1]:
                continue
            if ending == "raise":
                raise KeyError
            if ending == "close":
                looped.close()
                continue
            if ending == "acknowledge":
                batch.acknowledge()
            break
    assert remaining(looped) == ([4, 5] if ending == "acknowledge" else [2, 3, 4, 5])


def test_a_second_loop_over_the_same_batches_gets_the_one_that_failed(looped):
    batches = looped.batches(max_batch=2, max_wait=math.inf)
    for _ in range(2):
        with pytest.raises(KeyError):
            for batch in batches:
                assert numbers_of(batch) == [0, 1]
                raise KeyError


def test_closing_on_another_thread_waits_for_a_loops_body(looped):
    closer = threading.Thread(target=looped.close)
    for _ in looped.batches(max_batch=2, max_wait=math.inf):
        closer.start()
        wait_for(lambda: looped.closed)
    closer.join()
    assert remaining(looped) == [2, 3, 4, 5]


def test_an_async_loop_takes_batches(anywhere, channel):
    consumer, numbers = Consumer(channel, anywhere), []

    async def read():
        async for batch in consumer.batches(max_batch=700, max_wait=math.inf):
            numbers.extend(numbers_of(batch))

    async def main():
        reader = asyncio.create_task(read())
        await asyncio.to_thread(publish, Supplier(channel, anywhere), range(3000))
        await consumer.drain_async()
        assert numbers == list(range(3000))
        await consumer.close_async()
        await reader

    consumer.subscribe(Observation)
    consumer.ready()
    run_async(main())


def test_cancelling_while_a_batch_is_gathered_costs_no_try(looped):
    async def main():
        task = asyncio.create_task(looped.receive_batch_async(7, math.inf))
        while looped._feed._gathering.size < 6:
            await asyncio.sleep(0.005)
        task.cancel()
        await asyncio.wait([task])
        publish(Supplier(looped.channel, looped.client), [6])
        return await looped.receive_batch_async(7, math.inf)

    batch = run_async(main())
    assert [(m.number, event.deliveries) for m, event in batch] == [(n, 1) for n in range(7)]


def test_a_signal_handler_may_close_at_any_moment_of_a_loop(keeper):
    keeper.subscribe(Observation)
    feed(keeper, 20000).close()
    program = """
        seen = set()
        signal.signal(signal.SIGALRM, lambda *_: consumer.close())
        for turn in range(60):
            consumer = Consumer(os.environ["CHANNEL"], durable="place")
            consumer.subscribe(Observation)
            consumer.ready()
            signal.setitimer(signal.ITIMER_REAL, 0.001 + turn / 50000)
            for batch in consumer.batches(max_batch=2):
                seen.update(message.number for message in batch.messages)
        print(*seen)
    """
    done = run(python_command(program))
    assert done.stderr == ""
    assert {*map(int, done.stdout.split()), *remaining(keeper)} == set(range(20000))


def test_a_signal_handler_may_close_while_a_new_type_is_read(looped, monkeypatch):
    def close_and_decode(text, decode=_bundle.decode):
        decoded = decode(text)
        looped.close()
        return decoded

    monkeypatch.setattr(_bundle, "decode", close_and_decode)
    assert list(looped.batches()) == []
    monkeypatch.undo()
    assert remaining(looped) == list(range(6))


def test_a_crash_loses_none_of_a_batch(keeper, spawn):
    keeper.subscribe(Observation)
    feed(keeper, 1500).close()
    process = spawn(
        python_command("""
        consumer = Consumer(os.environ["CHANNEL"], durable="place")
        consumer.subscribe(Observation)
        for batch in consumer.batches(max_wait=30):
            print(len(batch))
            input()
        """)
    )
    assert process.stdout.readline() == "1024\n"
    process.kill()
    process.wait()
    assert remaining(keeper) == list(range(1500))


@pytest.mark.parametrize("outcome", ["acknowledge", "retry"])
def test_a_batch_is_settled_after_a_restart_of_the_service(own_site, outcome):
    with Client(timeout=PATIENCE, check_interval=0.1) as client:
        consumer = Consumer("stored", client, durable="place")
        consumer.subscribe(Observation)
        batch = feed(consumer, 6).receive_batch(3, math.inf)
        own_site.kill()
        own_site.start()
        publish(Supplier("stored", client), [6])
        batch.acknowledge() if outcome == "acknowledge" else batch.retry("no")
        expected = list(range(3 if outcome == "acknowledge" else 0, 7))
        with consumer.receive_batch(len(expected), PATIENCE) as batch:
            assert numbers_of(batch) == expected
        consumer.drain()
