"""The pytest plugin, run on projects of its own."""

import os
import re
import sys
from pathlib import Path

import pytest
from support import BUILD, PATIENCE, TREE, run, wait_for

PRELUDE = """
import asyncio, os, threading, time
import pytest
from matrix_pb2 import Observation
from ncservice import *

def listen(handler, channel="c", **options):
    consumer = Consumer(channel, **options)
    consumer.subscribe(Observation, handler)
    consumer.ready()
    return consumer

def send(channel="c"):
    Supplier(channel).publish(Observation(number=1))

def broken(*_):
    assert 1 + 1 == 3, "bad sum"

async def broken_async(*_):
    await asyncio.sleep(0.01)
    broken()
"""


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("PATH", f"{(TREE / BUILD / 'bin')}:{os.environ['PATH']}")
    pytester.makeini(f"[pytest]\nncs_cdb = cdb\nncs_timeout = {PATIENCE}\nfilterwarnings = error")
    files = {
        "channels/kept.yaml": "EventReliability: Persistent\nRetention: 1h\n",
    }
    write_tree(pytester.path / "cdb", files)
    return pytester


def write_tree(folder, files):
    (folder / "channels").mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def check(project, code):
    """Runs the tests, of which just those named test_fails_* must fail. Returns their reports."""
    project.makepyfile(test_it=PRELUDE + code)
    result = project.runpytest_subprocess("-rA", "--show-capture=all", timeout=4 * PATIENCE)
    outcomes = re.findall(r"^(PASSED|FAILED|ERROR) test_it.py::(\w+)", str(result.stdout), re.M)
    names = re.findall(r"^def (test_\w+)", code, re.M)
    wanted = [("FAILED" if name.startswith("test_fails") else "PASSED", name) for name in names]
    assert sorted(outcomes) == sorted(wanted)
    parts = re.split(r"^_+ (test_\w+) _+$", str(result.stdout).split("= PASSES =")[0], flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_every_kind_of_handler_fails_its_test_even_after_the_body(project):
    reports = check(
        project,
        """
def test_fails_sync(ncs_local):
    listen(broken)
    send()

def test_fails_async(ncs_local):
    listen(broken_async)
    send()

@pytest.fixture
def loop():
    loop = asyncio.new_event_loop()
    yield loop
    loop.close()

def test_fails_on_a_loop_that_stands_still(loop, ncs_local):
    async def body():
        listen(broken_async)
    loop.run_until_complete(body())
    send()

def test_fails_batch(ncs_local):
    consumer = Consumer("c")
    consumer.subscribe_batch(Observation, broken, max_wait=3600)
    consumer.ready()
    send()

def test_fails_responder(ncs_local):
    listen(broken, respond=True)
    with pytest.raises(RequestFailedError):
        Supplier("c").request(Observation())

def test_fails_callback(ncs_local):
    listen(lambda *_: None, on_supplier=broken)
    send()

def test_fails_at_the_end_of_a_chain(ncs_local):
    listen(broken, "last")
    listen(lambda *_: (time.sleep(0.1), send("last")) and None)
    send()

def test_fails_durable_and_retried(ncs_local):
    listen(broken, "kept", durable="d")
    send("kept")

def test_fails_in_the_body_too(ncs_local):
    consumer = listen(broken)
    with Supplier("c") as supplier:
        supplier.publish(Observation())
    consumer.drain()
    raise KeyError

def test_fails_with_another_than_expected(ncs_local):
    ncs_local.expect_failure(AssertionError, match="other")
    listen(broken)
    send()
""",
    )
    assert len(reports) == 10
    for report in reports.values():
        assert re.search(r"^E +AssertionError: bad sum|ncservice: the handler", report, re.M)


def test_a_report_starts_at_the_handler_in_the_program_under_test(project):
    project.makepyfile(program="def keep(*_):\n    assert False, 'too cold'")
    code = """
def test_fails(ncs_local):
    from program import keep
    listen(keep)
    send()
"""
    failure = check(project, code)["test_fails"].split("Captured log")[0]
    assert "def keep(" in failure
    assert "_dispatch" not in failure


def test_deliberate_outcomes_isolation_and_trees(project):
    write_tree(
        project.path / "real",
        {
            "services.yaml": "Channels:\n  ANT_*: one\nDefault: two\nOnlyConfiguredChannels: true",
            "access.yaml": "Keys:\n" + run([BUILD / "bin/ncs", "keygen", "console"]).stdout,
            "channels/ants.yaml": "Channels: ANT_*\nEventReliability: Persistent\n"
            "ExpectedInterval: 50ms\n",
        },
    )
    reports = check(
        project,
        """
EARLIER = Client("local:")
Supplier("before", EARLIER).close()
LEFT = []

def test_retry_and_reject(ncs_local):
    def handler(_, event):
        raise Retry("later", delay=0.01) if event.deliveries == 1 else Reject("never")
    listen(handler, "kept", durable="d")
    send("kept")
    ncs_local.settle()
    assert [x["reason"] for x in ncs_local.client.dead_letters("kept")] == ["never"]
    LEFT.append(Client())

def test_nothing_is_left(ncs_local):
    assert LEFT[0].closed and Client().channels() == []
    assert [x["channel"] for x in EARLIER.channels()] == ["before"]

def test_the_environment_is_back():
    assert os.environ["NCS_NAMING"].startswith("tcp:")

def test_expected(ncs_local):
    caught = ncs_local.expect_failure(AssertionError, match="bad sum")
    listen(broken)
    send()
    asyncio.run(ncs_local.settle_async())
    assert len(caught) == 1

def test_fails_as_the_expected_never_came(ncs_local):
    ncs_local.expect_failure(KeyError)

def test_idle_consumers_hold_nothing_up(ncs_local):
    listen(broken).suspend()
    listen(lambda *_: None, respond=True)
    listen(lambda *_: None, watch=True)
    listen(lambda *_: None, group="crew")
    listen(lambda *_: None, "c*")
    listen(None)
    send()
    ncs_local.settle()

def test_fails_as_a_handler_hangs(ncs_local):
    ncs_local.timeout = 0.2
    entered = threading.Event()
    listen(lambda *_: entered.set() or threading.Event().wait(), client=Client(timeout=1))
    send()
    entered.wait()

@pytest.mark.ncs_cdb(None)
def test_no_tree(ncs_local):
    with pytest.raises(UnsupportedError, match="Persistent"):
        Consumer("kept", durable="d")

def use_the_real_tree(site):
    silent = threading.Event()
    def on_supplier(notice):
        if notice.kind is SupplierChange.SILENT:
            silent.set()
    listen(lambda *_: None, "ANT_1", durable="d", on_supplier=on_supplier)
    send("ANT_1")
    assert silent.wait(site.timeout)
    with pytest.raises(NotFoundError, match="OnlyConfiguredChannels"):
        send("unheard_of")

@pytest.mark.ncs_cdb("real")
def test_a_real_tree(ncs_local):
    use_the_real_tree(ncs_local)

@pytest.mark.ncs_cdb("real")
def test_a_real_tree_with_daemons(ncs_daemons):
    assert ncs_daemons.services == ["two", "one"]
    use_the_real_tree(ncs_daemons)
""",
    )
    assert "no handler or callback raised KeyError" in "".join(reports.values())
    assert "events were still due" in reports["test_fails_as_a_handler_hangs"]


def test_daemons_restart_and_show_their_logs(project):
    reports = check(
        project,
        """
def test_each_way_to_end(ncs_daemons):
    got = []
    consumer = listen(lambda *_: got.append(1), "kept", durable="d")
    ncs_daemons.stop()
    ncs_daemons.restart("ncnaming")
    ncs_daemons.start()
    send("kept")
    ncs_daemons.settle()
    assert got == [1]
    consumer.close()
    ncs_daemons.freeze()
    ncs_daemons.kill()

def test_fails_in_a_handler(ncs_daemons):
    listen(broken)
    send()

def test_fails_as_a_daemon_died(ncs_daemons):
    pid = ncs_daemons._running["default"].child.pid
    os.kill(pid, 9)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
""",
    )
    assert re.search(r"bad sum.*default\.log.*ready", reports["test_fails_in_a_handler"], re.S)
    assert "ended by itself" in reports["test_fails_as_a_daemon_died"]


def test_daemons_end_when_pytest_is_killed(project):
    project.makepyfile(
        """
        import os, pathlib
        def test_it(ncs_daemons):
            pids = [str(each.child.pid) for each in ncs_daemons._running.values()]
            pathlib.Path("pids").write_text(" ".join(pids))
            ncs_daemons.freeze()
            os.kill(os.getpid(), 9)
        """
    )
    assert project.runpytest_subprocess(timeout=PATIENCE).ret == -9

    def has_ended(pid):
        try:
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
        except OSError:
            return True

    naming, service = (project.path / "pids").read_text().split()
    wait_for(lambda: has_ended(naming) and has_ended(service))


def test_the_plugin_and_the_package_do_not_load_each_other(pytester):
    pytester.makepyfile("import sys\ndef test_it(): assert 'ncservice' not in sys.modules")
    pytester.runpytest_subprocess(timeout=PATIENCE).assert_outcomes(passed=1)
    run([sys.executable, "-c", "import sys, ncservice.testing; assert 'pytest' not in sys.modules"])
