"""The fixtures, and a line for each case in the form that scripts/run-tests counts."""

import itertools
import os
import re
import subprocess

import pytest
from support import PATIENCE, Site

from ncservice import Client, Consumer, Supplier

_numbers = itertools.count()

if "NCS_TEST_TRANSPORT" in os.environ:
    os.environ["NCS_TRANSPORT"] = os.environ["NCS_TEST_TRANSPORT"]


def pytest_terminal_summary(terminalreporter):
    for outcome, mark in ("passed", "      OK"), ("failed", " FAILED "), ("error", " FAILED "):
        for report in terminalreporter.stats.get(outcome, []):
            name = re.sub(r"\W", "_", report.nodeid, flags=re.ASCII)
            terminalreporter.write_line(f"[ {mark} ] {name}")


@pytest.fixture(scope="session", autouse=True)
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as shared:
        os.environ["NCS_NAMING"] = shared.naming
        yield shared


@pytest.fixture
def own_site(tmp_path, monkeypatch):
    """For a test that kills the service."""
    with Site(tmp_path) as own:
        monkeypatch.setenv("NCS_NAMING", own.naming)
        yield own


@pytest.fixture
def client(site):
    with Client(site.naming, timeout=PATIENCE) as opened:
        yield opened


@pytest.fixture(params=["service", "local"])
def anywhere(request, site):
    """A client of the service, and then one of channels inside the process."""
    with Client("local:" if request.param == "local" else site.naming, timeout=PATIENCE) as opened:
        yield opened


@pytest.fixture
def channel(monkeypatch):
    name = f"channel{next(_numbers)}"
    monkeypatch.setenv("CHANNEL", name)
    return name


@pytest.fixture
def stored(monkeypatch):
    """A new persistent channel: its settings go by the part before the @."""
    name = f"stored@D{next(_numbers)}"
    monkeypatch.setenv("CHANNEL", name)
    return name


@pytest.fixture
def supplier(client, channel):
    return Supplier(channel, client, name="source")


@pytest.fixture
def consumer(client, channel):
    return Consumer(channel, client, name="sink")


@pytest.fixture
def keeper(client, stored):
    return Consumer(stored, client, durable="place")


@pytest.fixture
def spawn():
    """Starts programs with pipes, and ends those that are left."""
    started = []

    def start(command):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, text=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
