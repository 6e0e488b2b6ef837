"""The README's example, the tutorial and the recipes, each followed from first command to last.

What a page tells its reader to do by hand, such as Ctrl-C or a kill, is done here by a signal. The
C programs are compiled with -Wall -Wextra, and a warning is output that the page does not show.
"""

import contextlib
import http.client
import json
import re
import shutil
import signal
import sqlite3

import pytest
from pages import PAGES, PATIENCE, TREE, Reader, blocks_of
from support import wait_for

from ncservice import Client

PROTOC = "python -m grpc_tools.protoc"


@pytest.fixture
def page(request, tmp_path):
    """The reader of the page after which the test is named."""
    with Reader(request.node.name.removeprefix("test_").replace("_", "-"), tmp_path) as reader:
        yield reader


def info(page, channel):
    with Client(page.environment["NCS_NAMING"], timeout=PATIENCE) as client:
        wait_for(lambda: channel in [each["channel"] for each in client.channels()])
        return client.info(channel)


def kick(page, channel, consumer):
    with Client(page.environment["NCS_NAMING"], timeout=PATIENCE) as client:
        client.kick(channel, str(consumer))


def expect_end_at_kick(page, channel, command, role="consumers"):
    """The command has the only consumer, or responder, of the channel."""
    (consumer,) = info(page, channel)[role]
    kick(page, channel, consumer["id"])
    assert command.process.wait(PATIENCE) == 1, command.output


def numbers(pattern, command):
    return [int(number) for number in re.findall(pattern, command.output, re.M)]


def test_every_page_has_a_test():
    assert [name for name in PAGES if f"test_{name.replace('-', '_')}" not in globals()] == []


def test_readme(page):
    program = dict(blocks_of(PAGES["readme"].read_text()))["python"]
    page.folder.mkdir()
    (page.folder / "example.py").write_text(program)
    shutil.copy(TREE / "schemas/fridge.proto", page.folder)
    page.launch(f"{PROTOC} -I. --python_out=. fridge.proto").expect_end("", 0)
    page.launch("ncs up").expect("...\nready")
    page.launch("python example.py").expect_end("3.5", 0)


def test_tutorial(page):
    def readings(consumer):
        return numbers(r"^reading (\d+):", consumer)

    def start_consumer(line):
        def is_ready():
            return any(each["ready"] for each in info(page, "weather")["consumers"])

        consumer = page.start(line)
        wait_for(is_ready)
        return consumer

    def await_more_readings(consumer):
        goal = max(readings(consumer), default=0) + 2
        wait_for(lambda: max(readings(consumer), default=0) >= goal)

    up = page.start("ncs up")
    sub = page.start("ncs sub")
    page.run("ncs pub")
    page.see(sub)
    browser = http.client.HTTPConnection(page.environment["NCS_BROWSER_LISTEN"], timeout=PATIENCE)
    with contextlib.closing(browser):
        browser.request("GET", "/api/channels/weather")
        assert json.load(browser.getresponse())["channel"] == "weather"
    sub.interrupt()

    page.run(PROTOC)
    consumer = start_consumer("python consumer.py")
    supplier = page.start("python supplier.py")
    page.see(consumer)
    up.kill_service()
    up = page.start("ncs up")
    page.see(consumer)
    await_more_readings(consumer)
    for command in supplier, consumer, up:
        command.interrupt()

    up = page.start("ncs up")
    first = start_consumer("python consumer.py logger")
    page.start("python supplier.py")
    page.see(first)
    first.interrupt()
    wait_for(lambda: info(page, "weather")["pending"] > 0)
    up.kill_service()
    page.start("ncs up")
    # The page's reader stopped after reading 2, and this one may have been slower.
    line, shown = page.take("python consumer.py logger")
    second = page.launch(line)
    second.expect(shown.replace("reading 3", f"reading {readings(first)[-1] + 1}"))
    await_more_readings(second)
    handled = readings(first) + readings(second)
    assert handled == list(range(1, len(handled) + 1))
    assert "LOSS" not in first.output + second.output
    expect_end_at_kick(page, "weather", second)


def test_archiver(page):
    """test_archiver.py kills the same program at random moments."""

    def await_rows(count):
        with contextlib.closing(sqlite3.connect(page.folder / "archive.db", PATIENCE)) as database:
            wait_for(lambda: database.execute("SELECT count(*) FROM events").fetchone()[0] >= count)

    up = page.start("ncs up")
    archiver = page.start("python archiver.py")
    page.run("seq")
    await_rows(1000)
    page.run("python count.py")
    archiver.kill()
    page.run("seq")
    page.run("seq")
    up.kill_service()
    page.start("ncs up")
    archiver = page.start("python archiver.py")
    await_rows(2000)
    wait_for(lambda: info(page, "cryo.shield")["pending"] == 0)
    wait_for(lambda: info(page, "cryo.stage")["pending"] == 0)
    page.run("python count.py")

    # The events of a channel that is made anew are not taken for repeats.
    with Client(page.environment["NCS_NAMING"], timeout=PATIENCE) as client:
        client.destroy("cryo.shield")
    page.launch("yes {} | head -n 1000 | ncs pub cryo.shield Note").expect_end("...", 0)
    await_rows(3000)
    archiver.interrupt()
    page.launch("python -c 'import archiver'").expect_end("", 0)


def test_display(page):
    up = page.start("ncs up")
    page.run("ncs pub")
    page.run("ncs pub")
    page.run(PROTOC)
    display = page.start("python display.py")
    page.run("seq")
    page.run("ncs pub")
    page.see(display)
    assert info(page, "temperatures")["discarded"] == 0
    up.interrupt()
    page.see(display)


def test_workers(page):
    page.run(PROTOC)
    page.start("ncs up")
    first = page.start("python worker.py")
    second = page.start("python worker.py")
    page.run("seq")
    page.run("ncs pub")
    page.see(first)
    first.send(signal.SIGSTOP)
    (page.folder / "long.txt").write_text("50.5")  # the same mean, without the ten seconds
    first.kill()
    page.see(second)

    page.run("echo")
    page.run("ncs pub")
    page.run("ncs pub")
    page.see(second)
    wait_for(lambda: info(page, "scans")["dead"] == 2)
    page.run("ncs dead")
    page.run("seq")
    page.run("ncs dead scans --retry")
    page.see(second)
    wait_for(lambda: info(page, "scans")["pending"] == 0)
    assert [info(page, "scans")[key] for key in ("dead", "discarded")] == [1, 0]


def test_alarms(page):
    up = page.start("ncs up")
    page.run(PROTOC)
    for _ in range(3):
        page.run("python set_alarm.py")
    up.kill_service()
    page.start("ncs up")
    panel = page.start("python panel.py")
    page.run("python set_alarm.py")
    page.see(panel)
    panel.process.terminate()
    assert panel.process.wait(PATIENCE) == 0, panel.output
    assert info(page, "alarms")["consumers"] == []

    panel = page.launch("python panel.py")
    wait_for(lambda: any(each["ready"] for each in info(page, "alarms")["consumers"]))
    panel.kill()
    page.launch("python set_alarm.py dome.door on open").expect_end("", 0)
    (killed,) = info(page, "alarms")["consumers"]
    kick(page, "alarms", killed["id"])
    assert info(page, "alarms")["pending"] == 0


def test_watchdog(page):
    page.run("cc -Wall -Wextra")
    up = page.start("ncs up")
    station = page.start("yes")
    wait_for(lambda: info(page, "weather")["accepted"] > 0)
    watchdog = page.start("./watchdog")
    station.send(signal.SIGSTOP)
    page.see(watchdog)
    station.send(signal.SIGCONT)
    page.see(watchdog)
    station.kill()
    page.see(watchdog)

    def count(pattern):
        return len(re.findall(pattern, watchdog.output, re.M))

    # A caller of commands is a supplier, and is no sign of life.
    wait_for(lambda: count("no supplier has published"))
    recoveries = count("^ok")
    page.launch("ncs request weather Ping --as caller").process.wait(PATIENCE)
    wait_for(lambda: count('^info .*"caller".* closed'))
    assert count("^ok") == recoveries
    station = page.start("yes")
    page.see(watchdog)

    # A quick restart leaves no alarm standing.
    wait_for(lambda: count(" is lost") == 1)
    station.kill()
    wait_for(lambda: not any(each["connected"] for each in info(page, "weather")["suppliers"]))
    page.launch(station.line)
    wait_for(lambda: count(" is lost") == 2 and count('"station".* joined') == 2)
    wait_for(lambda: count("^ALARM") == count("^ok"))
    up.kill_service()
    page.see(watchdog)


def test_commands(page):
    page.run(PROTOC)
    page.start("ncs up")
    dome = page.start("python dome.py")
    page.run("python move.py 90")
    page.run("python move.py 400", status=1)
    dome.send(signal.SIGSTOP)
    page.run("python move.py 180", status=1)
    dome.send(signal.SIGCONT)
    page.run("ncs request")
    dome.interrupt()
    page.run("python move.py 180", status=1)
    assert numbers(r"^moving to (\d+)", dome) == [90]

    dome = page.launch("python dome.py")
    dome.expect("ready")
    expect_end_at_kick(page, "dome", dome, "responders")


def test_camera(page):
    page.run("cc -O2 -Wall -Wextra")
    page.run("cc -O2 -Wall -Wextra")
    page.start("ncs up")
    viewer = page.start("./viewer")
    page.run("./camera 1")
    page.see(viewer)
    wait_for(lambda: info(page, "camera")["pending"] == 0)
    viewer.send(signal.SIGSTOP)
    page.run("./camera 50")
    viewer.send(signal.SIGCONT)
    page.see(viewer)
    frames = numbers(r"^frame (\d+):", viewer)
    assert frames == numbers(r"the mean is (\d+)$", viewer)
    wait_for(lambda: len(frames) + sum(numbers(r"^(\d+) event", viewer)) == 51)
    expect_end_at_kick(page, "camera", viewer)


def test_last_night(page):
    up = page.start("ncs up")
    page.run("printf")
    up.kill_service()
    page.start("ncs up")
    page.run("ncs history")
    page.run("ncs record")
    page.run("python plot.py")
    assert (page.folder / "night.png").read_bytes().startswith(b"\x89PNG")
    rows = (page.folder / "night.csv").read_text().splitlines()
    assert [row.split(",")[1] for row in rows] == ["speed", "4.0", "9.0", "23.0", "21.0", "6.0"]
    page.run("ncs pub")
    page.run("ncs history", status=3)


def test_testing(page):
    page.environment["PYTEST_ADDOPTS"] = f"-o ncs_timeout={PATIENCE} -W error"
    page.run(PROTOC)
    page.run("pytest")
    page.run("sed")
    page.run("pytest", status=1)


def test_three_hosts(page):
    up = page.start("ncs up")
    page.run("ncs sub")
    page.run("ncs pub")
    up.interrupt()
    page.run("sh make-keys.sh")

    # etcd 3.4 starts on ARM only with this variable.
    shell = {"BASH_ENV": "site.env", "ETCD_UNSUPPORTED_ARCH": "arm64"}
    hosts = [shell | {"folder": page.folder, "ADDRESS": "127.0.0.1"}]
    for address in "127.0.0.2", "127.0.0.3":
        folder = page.folder.with_name(address)
        shutil.copytree(page.folder, folder, ignore=shutil.ignore_patterns("data"))
        hosts.append(shell | {"folder": folder, "ADDRESS": address})

    def start_on_each_host(beginning, first_logs=""):
        """Returns the first host's. The others start once that has logged `first_logs`."""
        line, shown = page.take(beginning)
        first = page.launch(line, **hosts[0])
        wait_for(lambda: first_logs in first.output)
        for command in first, *(page.launch(line, **host) for host in hosts[1:]):
            command.expect(shown)
        return first

    etcd = start_on_each_host("etcd")
    naming = start_on_each_host("ncnaming")
    page.run("ncservice --etcd", **hosts[0])
    service = start_on_each_host("ncservice --listen", first_logs="active, for term")
    logger = page.start("ncs sub", **hosts[2])
    page.start("ncs browse", **hosts[1])
    browser = http.client.HTTPConnection(page.environment["NCS_BROWSER_LISTEN"], timeout=PATIENCE)
    with contextlib.closing(browser):
        browser.request("GET", "/api/channels/dome")
        assert json.load(browser.getresponse())["channel"] == "dome"
    page.run("ncs reload", **hosts[1])
    page.run("ncs top", **hosts[1])
    for daemon in etcd, naming, service:
        daemon.send(signal.SIGSTOP)  # a host that loses power closes no connection either
    page.run("ncs pub", **hosts[1])
    page.see(logger)
    assert re.findall(r" ncs (\w+) #", logger.output) == ["Opened", "Closed"]
    assert "gap" not in logger.output
