"""Large bodies: borrowed buffers, views, and the copies that are not made."""

import gc
import os
import pickle
import queue
import re
import tracemalloc
from pathlib import Path

import numpy
import pytest
from matrix_pb2 import Observation
from support import PATIENCE, python_command, run, wait_for

from ncservice import ClosedError, Consumer, InvalidError, Supplier, TooLargeError

SIZE = 2 << 20
FRAME = "camera.frame"
SHARES = os.environ.get("NCS_TEST_TRANSPORT") != "tcp"


def pixels(buffer):
    return numpy.frombuffer(buffer, numpy.uint32)


def picture(number, size=SIZE):
    return numpy.arange(size // 4, dtype=numpy.uint32) + number


def shows(buffer, number):
    return numpy.array_equal(pixels(buffer), picture(number))


def expose(supplier, number, **options):
    frame = supplier.borrow(SIZE)
    pixels(frame)[:] = picture(number)
    supplier.publish_buffer(FRAME, frame, **options)
    return frame


def shared_file(buffer):
    """The inode of the shared memory in which the buffer lies, or None."""
    address, maps = pixels(buffer).ctypes.data, Path("/proc/self/maps").read_text()
    for start, end, inode in re.findall(r"(?m)^(\w+)-(\w+) .* (\d+) +/memfd:ncs-frame", maps):
        if int(start, 16) <= address < int(end, 16):
            return inode
    return None


def viewing(consumer):
    consumer.subscribe(FRAME, view=True)
    consumer.ready()
    return consumer


def peak_of(work):
    """The most memory that Python takes for it."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("explicit", [False, True])
@pytest.mark.parametrize("way", ["handler", "batch handler", "receive", "receive_batch"])
def test_a_view_is_the_suppliers_own_memory(client, supplier, channel, way, explicit):
    consumer, got = Consumer(channel, client, explicit_ack=explicit), queue.SimpleQueue()
    if way == "batch handler":
        consumer.subscribe_batch(FRAME, lambda batch: got.put(batch[0]), view=True)
    else:
        consumer.subscribe_all((lambda *x: got.put(x)) if way == "handler" else None, view=True)
    consumer.ready()
    frame = expose(supplier, 1, name="dark", data={"seconds": 3})
    if way.startswith("receive"):
        got.put(consumer.receive() if way == "receive" else consumer.receive_batch(1)[0])
    view, event = got.get(timeout=PATIENCE)
    event.acknowledge()
    consumer.drain()
    assert shows(view, 1) and (event.name, event.data) == ("dark", {"seconds": 3})
    assert view.readonly and not pixels(view).flags.writeable
    if SHARES:
        assert shared_file(view) == shared_file(frame) is not None
    view.release()
    assert type(event.body) is bytes and event.body == frame
    assert pickle.loads(pickle.dumps(event)).body == frame


@pytest.mark.parametrize("view", [False, True])
def test_bodies_of_every_size_arrive_whole_in_one_batch(anywhere, channel, view):
    supplier, consumer = Supplier(channel, anywhere), Consumer(channel, anywhere)
    consumer.subscribe(FRAME, view=view)
    consumer.subscribe(Observation)
    consumer.ready()
    sent = [os.urandom(size) for size in (0, 5, SIZE, 9, 100_000, 100_000, 256 << 10, 9 << 20)]
    for body in sent:
        frame = supplier.borrow(len(body))
        frame[:] = body
        supplier.publish_buffer(FRAME, frame)
    supplier.publish(typed := Observation(raw=sent[2]))
    batch = consumer.receive_batch(len(sent) + 1, PATIENCE)
    assert batch.messages == [*sent, typed]
    assert {type(each) for each in batch.messages[:-1]} == {memoryview if view else bytes}
    assert [event.body for _, event in batch] == [*sent, typed.SerializeToString()]


@pytest.mark.parametrize("end", ["supplier", "consumer"])
def test_a_kept_slice_outlasts_later_frames_and_closing(anywhere, channel, end):
    supplier, consumer = Supplier(channel, anywhere), viewing(Consumer(channel, anywhere))
    ends = {"supplier": expose(supplier, 0), "consumer": consumer.receive()[0]}
    kept = pixels(ends[end][4:])[1:]
    ends.clear()
    for number in range(1, 41):
        expose(supplier, number)
        assert shows(consumer.receive()[0], number)
    anywhere.close()
    assert numpy.array_equal(kept, picture(0)[2:])


def test_memory_is_reused_when_the_views_are_dropped(supplier, consumer):
    right, files = [], set()
    consumer.subscribe(FRAME, lambda view, _: right.append(shows(view, len(right))), view=True)
    consumer.ready()
    for number in range(40):
        files.add(shared_file(expose(supplier, number)))
        supplier.flush()
        consumer.drain()
    assert right == [True] * 40
    assert len(files) < 20 and not (SHARES and None in files)


def test_a_waiting_consumer_does_not_keep_its_last_frame(supplier, consumer):
    consumer.subscribe(FRAME, lambda view, _: view, view=True)
    consumer.ready()
    first = shared_file(expose(supplier, 0))
    supplier.flush()
    consumer.drain()
    wait_for(lambda: first in map(shared_file, [supplier.borrow(SIZE) for _ in range(2)]))


@pytest.mark.parametrize(("view", "copies"), [(True, 0), (False, 1)])
def test_receiving_makes_no_spare_copy(supplier, consumer, view, copies):
    consumer.subscribe(FRAME, view=view)
    consumer.ready()
    expose(supplier, 1)
    assert peak_of(consumer.receive) // SIZE == copies


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview, lambda x: x.reshape(512, -1)])
def test_publish_bytes_makes_no_copy_in_python(supplier, consumer, form):
    viewing(consumer)
    body = form(picture(3))
    assert peak_of(lambda: supplier.publish_bytes(FRAME, body)) < SIZE // 2
    assert shows(consumer.receive()[0], 3)


def test_an_array_that_is_not_contiguous_is_published_row_by_row(supplier, consumer):
    viewing(consumer)
    turned = picture(0).reshape(512, -1).T
    supplier.publish_bytes(FRAME, turned)
    assert consumer.receive()[0] == turned.tobytes()


def test_misuse_is_refused_with_its_cause(client, supplier, consumer, channel):
    viewing(consumer)
    other, frame = Supplier(channel, client), supplier.borrow(SIZE)
    limit, image = supplier.max_event_size, pixels(frame).reshape(512, -1)
    assert limit == 64 << 20
    for error, words, attempt in [
        (InvalidError, "has been published", lambda: other.publish_buffer(FRAME, expose(other, 1))),
        (InvalidError, "not borrowed from this", lambda: other.publish_buffer(FRAME, frame)),
        (InvalidError, "not borrowed", lambda: supplier.publish_buffer(FRAME, bytearray(SIZE))),
        (InvalidError, "a part of one", lambda: supplier.publish_buffer(FRAME, frame[:-1])),
        (InvalidError, "a part of one", lambda: supplier.publish_buffer(FRAME, image.T)),
        (InvalidError, "NUL", lambda: supplier.publish_buffer(FRAME, frame, name="\0")),
        (InvalidError, "size", lambda: supplier.borrow(-1)),
        (TooLargeError, "limit of 64 MiB", lambda: supplier.borrow(limit + 1)),
        (TooLargeError, "limit of 64 MiB", lambda: supplier.publish_bytes(FRAME, bytes(limit + 1))),
        (InvalidError, "type's name", lambda: consumer.subscribe(Observation, view=True)),
    ]:
        with pytest.raises(error, match=words):
            attempt()
    assert supplier.publish_buffer(FRAME, image) == 1
    supplier.close()
    with pytest.raises(ClosedError):
        supplier.borrow(SIZE)


def test_views_stay_right_in_a_child_and_at_exit(channel):
    code = """
        supplier, consumer = Supplier(os.environ["CHANNEL"]), Consumer(os.environ["CHANNEL"])
        consumer.subscribe("frame", view=True)
        consumer.ready()

        def pass_frame(number):
            frame = supplier.borrow(1 << 20)
            frame[:] = bytes([number]) * len(frame)
            supplier.publish_buffer("frame", frame)
            return frame, consumer.receive()[0]

        class Last:
            def __del__(self, write=os.write):
                write(1, b"%d %d" % (self.views[0][-1], self.views[1][-1]))

        views, (wait, go) = pass_frame(1), os.pipe()
        if os.fork() == 0:
            os.read(wait, 1)
            print(*(set(view) for view in views))
            del views
            sys.exit()
        del views
        last = Last()
        for number in range(2, 42):
            last.views, last.cycle = pass_frame(number), last
        os.write(go, b"x")
        assert os.wait()[1] == 0
    """
    done = run(python_command(code))
    assert done.stdout == "{1} {1}\n41 41" and "Traceback" not in done.stderr


def test_a_finalizer_in_a_garbage_cycle_still_has_its_view(supplier):
    first, reused = supplier.borrow(SIZE), []
    file = shared_file(first)

    class Recorder:
        def __del__(self):
            reused.append(shared_file(supplier.borrow(SIZE)) == file)

    recorder = Recorder()
    recorder.frame, recorder.cycle = first, recorder
    del first, recorder
    gc.collect()
    assert reused == [False]
