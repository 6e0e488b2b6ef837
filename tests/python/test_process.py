"""Signals, fork, garbage collection and exit, each in a process of its own."""

import re
import signal
import sys

import pytest
from fridge_pb2 import TemperatureDataBlockEvent
from matrix_pb2 import Observation
from support import MANUAL, PATIENCE, collect, manual_blocks, publish, python_command, run

from ncservice import Client, Consumer, Supplier


def python(code, status=0):
    return run(python_command(code), status)


# Each wait, and what it needs first. The service is gone by the time that it starts.
WAITS = {
    "open a client": ("", "Client(dead_naming, wait=FOREVER)"),
    "open a supplier": ("", "Supplier('b', client)"),
    "publish": ("s = Supplier('a', client, buffer_size=1)", "s.publish(event)"),
    "publish_all": ("s = Supplier('a', client, buffer_size=1)", "s.publish_all([event] * 9)"),
    "flush": ("s = Supplier('a', client)", "s.flush()"),
    "await_worker": ("s = Supplier('a', client, group='g')", "s.await_worker()"),
    "close a supplier": ("s = Supplier('a', client)", "s.close()"),
    "subscribe": ("c = Consumer('a', client)", "c.subscribe_all()"),
    "drain": ("c = Consumer('a', client); c.ready()", "c.drain()"),
    "loop": ("c = Consumer('a', client); c.subscribe_all(); c.ready()", "list(c)"),
    "close a durable": ("c = Consumer('stored', client, durable='d')", "c.close()"),
    "close a client": ("s = Supplier('a', other)", "other.close()"),
}


def test_ctrl_c_interrupts_every_wait(own_site, spawn):
    process = spawn(
        python_command(f"""
        FOREVER = float("inf")
        signal.signal(signal.SIGINT, signal.default_int_handler)
        client, other = (Client(timeout=FOREVER, wait=FOREVER) for _ in range(2))
        event, dead_naming = Observation(), os.environ["NCS_NAMING"]
        waits = {WAITS!r}
        scopes = {{name: dict(globals()) for name in waits}}
        for name, (before, _) in waits.items():
            exec(before, scopes[name])
        lost = threading.Semaphore(0)
        probes = [Consumer("a", c, on_state=lambda *_: lost.release()) for c in (client, other)]
        print("prepared")
        input(), lost.acquire(), lost.acquire()
        def ctrl_c_in_a_call():
            before = now = None
            while now is not before or not now or now.f_code.co_name not in ("attempt", "send"):
                time.sleep(0.02)
                before, now = now, sys._current_frames()[threading.main_thread().ident]
            os.kill(os.getpid(), signal.SIGINT)
        for name, (_, wait) in waits.items():
            if "s" in scopes[name]:
                scopes[name]["s"].publish(event)
            try:
                threading.Thread(target=ctrl_c_in_a_call).start()
                exec(wait, scopes[name])
            except KeyboardInterrupt:
                print(name)
        os._exit(0)
        """)
    )
    assert process.stdout.readline() == "prepared\n"
    own_site.kill()
    own_site.kill("ncnaming")
    out, log = process.communicate("\n", PATIENCE)
    assert out.splitlines() == list(WAITS), log
    assert "closing the supplier" in log and "closing the client" in log
    assert "Traceback" not in log


def test_a_signal_handler_may_return_or_close_or_exit(channel):
    done = python(
        """
        consumer = Consumer(os.environ["CHANNEL"])
        consumer.subscribe_all()
        consumer.ready()
        steps = iter([lambda: print("returned"), consumer.close, lambda: sys.exit(7)])
        def on_alarm(*_):
            next(steps)()
            signal.setitimer(signal.ITIMER_REAL, 0.2 if not consumer.closed else 0)
        signal.signal(signal.SIGALRM, on_alarm)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        print(list(consumer))
        supplier = Supplier(os.environ["CHANNEL"], group="nobody")
        signal.setitimer(signal.ITIMER_REAL, 0.1)
        supplier.await_worker(float("inf"))
        """,
        status=7,
    )
    assert (done.stdout, done.stderr) == ("returned\n[]\n", "")


@pytest.mark.parametrize("closed", ["consumer", "client"])
def test_a_handler_may_close(client, stored, closed):
    done = python(f"""
        client = Client(timeout=30)
        consumer = Consumer(os.environ["CHANNEL"], client, durable="place")
        over = threading.Event()
        def handle(message, event):
            print(message.number)
            {closed}.close()
            over.set()
        consumer.subscribe(Observation, handle)
        consumer.ready()
        with Supplier(os.environ["CHANNEL"]) as supplier:
            supplier.publish_all(Observation(number=n) for n in range(100))
        over.wait()
    """)
    assert (done.stdout, done.stderr) == ("0\n", "")
    with Consumer(stored, client, durable="place") as successor:
        successor.subscribe(Observation)
        assert successor.receive()[0].number == 1


def test_a_callback_may_close_its_own_client(channel):
    done = python("""
        client, over = Client(timeout=30), threading.Event()
        on_fate = lambda *_: (client.close(), over.set())
        supplier = Supplier(os.environ["CHANNEL"], client, on_fate=on_fate)
        supplier.publish(Observation())
        over.wait()
        print(supplier.closed)
    """)
    assert (done.stdout, done.stderr) == ("True\n", "")


def test_closing_may_race_with_anything(channel):
    done = python("""
        def repeat(work):
            try:
                while True:
                    work()
            except ClosedError:
                pass
        for _ in range(10):
            client = Client(timeout=30)
            supplier = Supplier(os.environ["CHANNEL"], client)
            handling, looping = (Consumer(os.environ["CHANNEL"], client) for _ in range(2))
            flowing = threading.Event()
            handling.subscribe_all(lambda *_: flowing.set())
            handling.ready()
            looping.subscribe_all()
            works = [lambda: supplier.publish(Observation()), looping.receive, handling.resume]
            threads = [threading.Thread(target=repeat, args=[work]) for work in works]
            threads[0].start()
            flowing.wait()
            threads += [threading.Thread(target=each.close) for each in (handling, client, client)]
            for thread in threads[1:]:
                thread.start()
            for thread in threads:
                thread.join()
            assert supplier.stats().pending == 0
    """)
    assert not done.stderr, done.stderr


def test_what_is_dropped_is_flushed_and_closed(consumer):
    numbers = collect(consumer)
    done = python("""
        import gc
        def resources():
            return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))
        Client().close()
        before = resources()
        for number in range(10):
            client = Client(timeout=30)
            cycle = [Supplier(os.environ["CHANNEL"], client), Consumer("dropped", client)]
            cycle.append(cycle)
            cycle[1].subscribe_all(lambda *_: None)
            cycle[0].publish(Observation(number=number))
        del client, cycle
        while any(now > then for now, then in zip(resources(), before)):
            gc.collect()
            time.sleep(0.01)
        os._exit(0)
    """)
    consumer.drain()
    assert sorted(numbers) == list(range(10))
    assert done.stderr.count("as nothing refers to it") == len(done.stderr.splitlines()) == 10


@pytest.mark.parametrize(("ending", "status"), [("", 0), ("sys.exit(3)", 3), ("1 / 0", 1)])
def test_exit_flushes_what_is_still_open(consumer, ending, status):
    numbers = collect(consumer)
    done = python(
        f"""
        busy = Consumer(os.environ["CHANNEL"])
        busy.subscribe_all(lambda *_: None)
        busy.ready()
        supplier = Supplier(os.environ["CHANNEL"], on_fate=lambda *_: None, timeout=30)
        for number in range(5000):
            supplier.publish(Observation(number=number))
        {ending}
        """,
        status,
    )
    consumer.drain()
    assert numbers == list(range(5000))
    assert "ncservice" not in done.stderr


def test_exit_logs_what_stayed_unsent(own_site, spawn):
    process = spawn(
        python_command("""
        supplier = Supplier("a", timeout=0.05)
        print("open")
        input()
        supplier.publish_all([Observation()] * 3)
        """)
    )
    assert process.stdout.readline() == "open\n"
    own_site.kill()
    _, log = process.communicate("\n", PATIENCE)
    assert process.returncode == 0 and "3 " in log.split("closing the client:")[1]


def test_ctrl_c_during_exit_still_closes_every_client(own_site, spawn):
    process = spawn(
        python_command("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        suppliers = [Supplier("a", Client(timeout=30), timeout=t) for t in (0.05, float("inf"))]
        print("open")
        input()
        for supplier in suppliers:
            supplier.publish(Observation())
        def ctrl_c():
            main = threading.main_thread().ident
            while getattr(sys._current_frames().get(main), "f_code", None) is not waiting:
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGINT)
        waiting = sys.modules["ncservice._native"].attempt.__code__
        threading.Thread(target=ctrl_c, daemon=True).start()
        """)
    )
    assert process.stdout.readline() == "open\n"
    own_site.kill()
    _, log = process.communicate("\n", PATIENCE)
    assert log.count("closing the client:") == 2 and "KeyboardInterrupt" in log


def test_exit_survives_stuck_handlers_and_threads_in_calls(channel):
    done = python("""
        client, name = Client("local:", timeout=2), os.environ["CHANNEL"]
        stuck, looping = Consumer(name, client), Consumer(name, client)
        entered = threading.Event()
        def spin(*_):
            entered.set()
            while True:
                time.sleep(0.001)
        stuck.subscribe_all(spin)
        stuck.ready()
        looping.subscribe("never")
        looping.ready()
        threading.Thread(target=list, args=[looping], daemon=True).start()
        Supplier(name, client).publish(Observation())
        entered.wait()
    """)
    assert "did not return" in done.stderr and "Traceback" not in done.stderr


def test_a_late_atexit_function_can_still_publish(consumer):
    numbers = collect(consumer)
    command = python_command("Supplier(os.environ['CHANNEL']).publish(Observation(number=1))")
    farewell = """
import atexit
@atexit.register
def farewell():
    with Supplier(os.environ["CHANNEL"]) as supplier:
        supplier.publish(Observation(number=2))
"""
    assert run([*command[:-1], farewell + command[-1]]).stderr == ""
    consumer.drain()
    assert numbers == [1, 2]


@pytest.mark.parametrize("naming", ["None", "'local:'"])
def test_a_child_is_refused_the_parents_objects_and_opens_its_own(channel, naming):
    done = python(f"""
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def pair(name):
            client = Client({naming}, timeout=30) if {naming} else None
            consumer = Consumer(name, client)
            consumer.subscribe(Observation)
            consumer.ready()
            return Supplier(name, client), consumer
        def echo(supplier, consumer, number):
            supplier.publish(Observation(number=number))
            print(consumer.receive(30)[0].number)
        supplier, consumer = pair(os.environ["CHANNEL"])
        echo(supplier, consumer, 1)
        with supplier, consumer:
            if os.fork() == 0:
                uses = [lambda: supplier.publish(Observation()), supplier.stats, consumer.receive,
                        consumer.acknowledge, lambda: Supplier("a", supplier.client)]
                for use in uses:
                    try:
                        use()
                    except ForkError as error:
                        print("before a fork" in str(error))
                own = pair(os.environ["CHANNEL"] + "child")
                echo(*own, 2)
                sys.exit(5)
            print(os.waitstatus_to_exitcode(os.wait()[1]))
            echo(supplier, consumer, 3)
    """)
    assert done.stdout.split() == ["1", *["True"] * 5, "2", "5", "3"]
    assert done.stderr == ""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_multiprocessing_child_flushes_at_its_end(consumer, tmp_path, method):
    numbers = collect(consumer)
    command = python_command(f"""
        import multiprocessing
        def work():
            global supplier
            supplier = Supplier(os.environ["CHANNEL"], timeout=30)
            supplier.publish_all(Observation(number=n) for n in range(20000))
        if __name__ == "__main__":
            with Supplier(os.environ["CHANNEL"]):
                child = multiprocessing.get_context("{method}").Process(target=work)
                child.start()
                child.join()
            sys.exit(child.exitcode)
    """)
    (tmp_path / "parent.py").write_text(command[-1])
    run([command[0], tmp_path / "parent.py"])
    consumer.drain()
    assert numbers == list(range(20000))


# Goes before the manual's pool. Each worker pauses before its second event until the file "frozen"
# exists, and then says when it first waits for the service, in a flush or as it exits.
POOL_PROBE = """
import os, time, ncservice
from ncservice._handle import Handle
published, said = 0, False
def pausing(publish):
    def wrapper(*arguments):
        global published
        published += 1
        if published == 2:
            os.write(1, b"paused\\n")
            while not os.path.exists(os.path.join(os.path.dirname(__file__), "frozen")):
                time.sleep(0.005)
        return publish(*arguments)
    return wrapper
def announcing(wait):
    def wrapper(*arguments, **options):
        global said
        if published >= 2 and not said:
            said = True
            os.write(1, b"waiting\\n")
        return wait(*arguments, **options)
    return wrapper
ncservice.Supplier.publish = pausing(ncservice.Supplier.publish)
ncservice.Supplier.flush = announcing(ncservice.Supplier.flush)
Handle.close = announcing(Handle.close)
"""

NO_FLUSH = ("supplier.flush()", "")
POOL_EDITS = {
    "as written": [],
    "joined": [NO_FLUSH, ("range(2000))", "range(2000)); pool.close(); pool.join()")],
    "executor": [
        NO_FLUSH,
        ("multiprocessing import", "concurrent.futures import ProcessPoolExecutor as"),
    ],
}


@pytest.mark.parametrize("edits", POOL_EDITS.values(), ids=POOL_EDITS)
def test_the_manuals_pool_loses_nothing_while_the_service_is_frozen(own_site, spawn, edits):
    [program] = (block for block in manual_blocks() if "Pool(" in block)
    for old, new in edits:
        assert old in program
        program = program.replace(old, new)
    (own_site.folder / "pool.py").write_text(POOL_PROBE + program)
    numbers = []
    with Client(own_site.naming, timeout=PATIENCE) as client:
        consumer = Consumer("fridge", client)
        consumer.subscribe(
            TemperatureDataBlockEvent, lambda block, _: numbers.append(block.absolute_diff)
        )
        consumer.ready()
        process = spawn([sys.executable, own_site.folder / "pool.py"])
        assert [process.stdout.readline() for _ in range(4)] == ["paused\n"] * 4
        own_site.freeze()
        (own_site.folder / "frozen").touch()
        # Workers that are killed say nothing, and their output ends.
        said = [process.stdout.readline() for _ in range(4)]
        own_site.thaw()
        assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == ("", 0)
        consumer.drain()
    assert sorted(numbers) == list(range(2000))
    assert said == ["waiting\n"] * 4


def test_the_manuals_line_for_sigterm_flushes_while_the_service_is_frozen(own_site, spawn):
    [line] = re.findall(r"`(signal\.signal\(signal\.SIGTERM.*?)`", MANUAL.read_text())
    with Client(own_site.naming, timeout=PATIENCE) as client:
        consumer = Consumer("a", client)
        numbers = collect(consumer)
        process = spawn(
            python_command(f"""
            import atexit
            atexit.register(print, "exiting")
            {line}
            supplier = Supplier("a", timeout=30)
            supplier.publish(Observation(number=0))
            print("open")
            input()
            supplier.publish_all(Observation(number=n) for n in range(1, 2000))
            print("published")
            while True:
                time.sleep(0.01)
            """)
        )
        assert process.stdout.readline() == "open\n"
        own_site.freeze()
        print(file=process.stdin, flush=True)
        assert process.stdout.readline() == "published\n"
        process.terminate()
        assert process.stdout.readline() == "exiting\n"
        own_site.thaw()
        assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == ("", 0)
        consumer.drain()
    assert numbers == list(range(2000))


def test_the_default_client_recovers_from_a_failure(channel):
    done = python("""
        naming, os.environ["NCS_NAMING"] = os.environ["NCS_NAMING"], "nonsense"
        try:
            Supplier("a")
        except Error as error:
            print("nonsense" in str(error))
        os.environ["NCS_NAMING"] = naming
        first = Supplier(os.environ["CHANNEL"])
        print(first.client is Supplier(os.environ["CHANNEL"]).client)
        first.client.close()
        print(Supplier(os.environ["CHANNEL"]).publish(Observation()))
    """)
    assert done.stdout.split() == ["True", "True", "1"]


def test_a_killed_loop_leaves_its_event_owed(client, stored, spawn):
    process = spawn(
        python_command("""
        consumer = Consumer(os.environ["CHANNEL"], durable="place")
        consumer.subscribe(Observation)
        consumer.ready()
        print("ready")
        for message, _ in consumer:
            print(message.number)
            input()
        """)
    )
    assert process.stdout.readline() == "ready\n"
    publish(Supplier(stored, client), [1, 2])
    assert process.stdout.readline() == "1\n"
    process.send_signal(signal.SIGKILL)
    process.wait()
    with Consumer(stored, client, durable="place") as successor:
        successor.subscribe(Observation)
        message, event = successor.receive()
        assert (message.number, event.redelivered) == (1, True)
