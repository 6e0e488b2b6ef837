"""Making requests, and responding to them."""

import asyncio
import math
import queue
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from matrix_pb2 import Observation
from support import PATIENCE, python_command, run_async, wait_for

from ncservice import (
    Consumer,
    InvalidError,
    MaybeBegunError,
    NotBegunError,
    Reject,
    RequestFailedError,
    Retry,
    Supplier,
    _bundle,
)

UNANSWERED = (NotBegunError, MaybeBegunError)


@pytest.fixture
def caller(anywhere, channel):
    return Supplier(channel, anywhere)


@pytest.fixture
def respond(anywhere, channel):
    """Opens a responder that is ready, and keeps it for the test."""
    opened = []

    def start(handler=None, batch=False, **options):
        responder = Consumer(channel, anywhere, respond=True, **options)
        (responder.subscribe_batch if batch else responder.subscribe)("*", handler)
        responder.ready()
        opened.append(responder)
        return responder

    return start


@pytest.fixture
def ask(caller):
    """Makes a request on another thread."""
    with ThreadPoolExecutor(4) as pool:
        yield lambda n, **options: pool.submit(caller.request, Observation(number=n), **options)


def double(message, _event):
    return Block(absolute_diff=2 * message.number)


async def double_later(message, event):
    await asyncio.sleep(0)
    return double(message, event)


# Requesting


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("handler", [double, double_later, lambda *pair: double_later(*pair)])
def test_what_a_handler_returns_is_the_reply(caller, respond, handler, explicit):
    respond(handler, explicit_ack=explicit)
    assert caller.request(Observation(number=2), Block) == Block(absolute_diff=4)
    by_schema = caller.request(Observation(number=3))
    assert (by_schema.DESCRIPTOR.full_name, by_schema.absolute_diff) == (
        Block.DESCRIPTOR.full_name,
        6,
    )


def test_an_empty_reply_is_none_or_the_defaults(caller, respond):
    respond(lambda *_: None)
    assert caller.request(Observation()) is None
    assert caller.request(Observation(), Block) == Block()


def test_bytes_and_the_envelope_travel(caller, respond):
    respond(lambda body, event: event.reply_bytes("pong", body + event.name.encode()))
    assert caller.request_bytes("ping", b"a\0", name="b") == b"a\0b"
    assert caller.request_bytes("ping") == b""
    assert run_async(caller.request_bytes_async("ping", bytearray(b"c"), name="d")) == b"cd"


def test_a_reply_that_would_be_misread_is_refused(caller, respond):
    respond(double)
    with pytest.raises(MaybeBegunError, match=r"was handled.*not a matrix\.Observation"):
        caller.request(Observation(), Observation)
    file = FileDescriptorProto.FromString(Block.DESCRIPTOR.file.serialized_pb)
    field = file.message_type[0].field[0]
    field.type = field.TYPE_FIXED32
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    other = message_factory.GetMessageClass(pool.FindMessageTypeByName(Block.DESCRIPTOR.full_name))
    with pytest.raises(MaybeBegunError, match=r"was handled.*absolute_diff"):
        caller.request(Observation(number=1), other)


def test_bad_arguments_send_nothing(caller):
    for timeout in 0, math.inf:
        with pytest.raises(InvalidError, match="above 0 and finite"):
            caller.request(Observation(), timeout=timeout)
    for reply_class in "fridge.Block", Block(), 0, 2:
        with pytest.raises(TypeError, match="reply_class"):
            caller.request(Observation(), reply_class)
    assert caller.stats().published == 0


def test_with_no_responder_it_is_not_begun(caller):
    with pytest.raises(NotBegunError, match="responder"):
        caller.request(Observation())
    with pytest.raises(NotBegunError, match="responder"):
        run_async(caller.request_async(Observation()))


def test_a_request_that_outlasts_its_timeout_may_have_been_begun(respond, ask):
    responder = respond()
    asked = ask(1, timeout=1)
    responder.receive()
    assert isinstance(asked.exception(), MaybeBegunError)


def test_an_ordinary_consumer_sees_a_request_and_cannot_answer(caller, respond):
    respond(double)
    with Consumer(caller.channel, caller.client) as archiver:
        archiver.subscribe(Observation)
        archiver.ready()
        caller.publish(Observation())
        caller.request(Observation())
        assert not archiver.receive()[1].is_request
        _, event = archiver.receive()
        assert event.is_request
        with pytest.raises(InvalidError, match="respond=True"):
            event.reply(Block())


def test_many_async_requests_are_open_at_once_on_no_thread(caller, respond):
    async def main():
        responder = respond(explicit_ack=True, prefetch=100)
        before = set(threading.enumerate())
        calls = [caller.request_async(Observation(number=n), Block) for n in range(100)]
        replies = asyncio.gather(*calls)
        held = [await responder.receive_async() for _ in calls]
        assert not set(threading.enumerate()) - before
        assert [message.number for message, _ in held] == list(range(100))
        for message, event in reversed(held):
            event.reply(double(message, event))
        return await replies

    assert [reply.absolute_diff for reply in run_async(main())] == list(range(0, 200, 2))


def test_cancelling_does_not_withdraw_a_request_and_says_so(caller, respond, caplog):
    async def main():
        task = asyncio.create_task(caller.request_async(Observation(number=5)))
        await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    responder = respond()
    run_async(main())
    assert "may have been begun: CancelledError" in caplog.text
    message, event = responder.receive()
    assert message.number == 5
    event.reply(Block())
    caller.close()


def test_closing_the_supplier_ends_an_async_request(caller, respond):
    async def main():
        task = asyncio.create_task(caller.request_async(Observation()))
        await responder.receive_async()
        await caller.close_async()
        await task

    responder = respond()
    with pytest.raises(MaybeBegunError):
        run_async(main())


@pytest.mark.parametrize("wait", ["s.request(Observation())", "asyncio.run(ask())"])
def test_ctrl_c_says_that_the_request_may_have_been_begun(client, channel, spawn, wait):
    responder = Consumer(channel, client, respond=True)
    responder.subscribe(Observation)
    responder.ready()
    process = spawn(
        python_command(f"""
        import asyncio
        signal.signal(signal.SIGINT, signal.default_int_handler)
        s = Supplier(os.environ["CHANNEL"], timeout=60)
        async def ask():
            await s.request_async(Observation())
        try:
            {wait}
        except KeyboardInterrupt as raised:
            print(type(raised.__cause__).__name__)
        """)
    )
    responder.receive()
    process.send_signal(signal.SIGINT)
    cause, log = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and "may have been begun" in log
    assert "asyncio" in wait or cause == "MaybeBegunError\n"


# Responding


@pytest.mark.parametrize("is_async", [False, True])
def test_a_failure_is_an_error_reply_and_never_a_retry(caller, respond, is_async):
    faults, calls = [ValueError("jammed"), Retry("jammed"), Reject("jammed")], []

    def fail(message, _event):
        calls.append(message.number)
        raise faults[message.number]

    async def fail_later(*pair):
        fail(*pair)

    responder = respond(fail_later if is_async else fail)
    for number in range(3):
        with pytest.raises(RequestFailedError, match="jammed"):
            caller.request(Observation(number=number))
    responder.drain()
    stats = responder.stats()
    assert (calls, stats.failed, stats.handler_errors) == ([0, 1, 2], 3, 1)


def test_a_reply_that_cannot_be_sent_is_an_error(caller, respond, caplog):
    respond(lambda message, _: Observation(raw=bytes(9 << 20)) if message.number else "done")
    with pytest.raises(RequestFailedError, match="must be a protobuf message, not str"):
        caller.request(Observation())
    with pytest.raises(RequestFailedError, match="past the limit"):
        run_async(caller.request_async(Observation(number=1)))
    assert "past the limit" in caplog.text


def test_the_first_answer_counts(caller, respond):
    respond(lambda _, event: event.reply(Block(absolute_diff=1)) or Block(absolute_diff=2))
    assert caller.request(Observation()).absolute_diff == 1


def test_a_loop_replies_rejects_or_moves_on(respond, ask):
    responder = respond()
    asked = ask(1)
    message, event = responder.receive()
    assert event.is_request
    event.reply(double(message, event))
    assert asked.result().absolute_diff == 2
    asked = ask(2)
    responder.receive()[1].reject("too far")
    assert isinstance(asked.exception(), RequestFailedError)
    asked = ask(3)
    _, event = responder.receive()
    following = ask(4)
    responder.receive()
    assert asked.result() is None
    with pytest.raises(InvalidError, match="moved on"):
        event.reply(Block())
    responder.put_back()
    assert isinstance(following.exception(), MaybeBegunError)


def test_an_exception_that_leaves_a_loop_is_no_reply(respond, ask):
    responder = respond()
    asked = ask(1)
    with pytest.raises(ZeroDivisionError), responder:
        for _ in responder:
            raise ZeroDivisionError
    assert isinstance(asked.exception(), MaybeBegunError)


def test_draining_does_not_use_up_a_request(caller, respond, ask):
    responder = respond()
    asked = ask(1)
    wait_for(lambda: caller.stats().accepted)
    with pytest.raises(TimeoutError):
        responder.drain(0.1)
    responder.receive()[1].reply(Block())
    assert asked.exception() is None


def test_an_explicit_handler_is_answered_later_from_another_thread(respond, ask):
    held = queue.Queue()
    respond(lambda *pair: held.put(pair) or held, explicit_ack=True, prefetch=2)
    asked = [ask(1), ask(2)]
    for message, event in reversed([held.get(timeout=PATIENCE) for _ in asked]):
        event.reply(double(message, event))
    assert [each.result().absolute_diff for each in asked] == [2, 4]


def test_a_batch_is_one_request(caller, respond, ask):
    with respond(lambda batch: double(*batch[0]), batch=True, prefetch=4):
        assert [each.result().absolute_diff for each in [ask(1), ask(2)]] == [2, 4]
    responder = respond(prefetch=4)
    asked = ask(3)
    [(message, event)] = responder.receive_batch(9, math.inf)
    event.reply(double(message, event))
    assert asked.result().absolute_diff == 6


# Never after the timeout


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("way", ["handler", "batch handler", "loop", "async loop", "batch loop"])
def test_a_timeout_that_passes_during_decoding_keeps_the_program_out(
    caller, respond, monkeypatch, way, explicit
):
    decoding, over, begun = threading.Event(), threading.Event(), []

    def slow_parser_of(message_class):
        decoding.set()
        assert over.wait(PATIENCE)
        return message_class.FromString

    def handle(message, event):
        begun.append(message.number)
        event.reply(Block())

    def request_twice():
        with pytest.raises(UNANSWERED):
            caller.request(Observation(number=1), timeout=1)
        assert decoding.is_set()
        over.set()
        caller.request(Observation(number=2))

    monkeypatch.setattr(_bundle, "parser_of", slow_parser_of)
    handler = {"handler": handle, "batch handler": lambda batch: handle(*batch[0])}.get(way)
    responder = respond(handler, batch=way == "batch handler", explicit_ack=explicit)
    with ThreadPoolExecutor(1) as pool:
        requesting = pool.submit(request_twice)
        if way == "async loop":
            handle(*run_async(responder.receive_async()))
        elif not handler:
            handle(*(responder.receive() if way == "loop" else responder.receive_batch(1)[0]))
        requesting.result()
    assert (begun, responder.stats().failed) == ([2], 0)


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("wrapped", [False, True])
def test_an_async_handler_is_not_begun_late_on_a_busy_event_loop(
    caller, respond, wrapped, explicit
):
    begun = []

    async def handle(message, _event):
        begun.append(message.number)
        return Block()

    async def main():
        handler = (lambda *pair: handle(*pair)) if wrapped else handle
        async with respond(handler, explicit_ack=explicit) as responder:
            with pytest.raises(UNANSWERED):
                caller.request(Observation(number=1), timeout=1)  # this blocks the event loop
            await caller.request_async(Observation(number=2))
            return responder.stats().failed

    # A request that is told as not begun is no failure. One whose wrapper has run is.
    assert (run_async(main()), begun) == (int(wrapped), [2])
