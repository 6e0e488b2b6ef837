"""Real daemons, other Python processes, and waiting for conditions."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from matrix_pb2 import Observation

from ncservice import Consumer, Supplier

TREE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NCS_BUILD", TREE / "build"))
MANUAL = TREE / "docs/python.md"
PATIENCE = 30

SETTINGS = {
    "stored": "EventReliability: Persistent\nRetention: 1h\n",
    "latest": "KeepLast: true\n",
    "timed": "StartTimeSupported: true\nStopTimeSupported: true\n",
    "single": "MaxConsumers: 1\n",
    "short": "MaxQueueLength: 2\n",
    "logged": "IntegrationLogs: true\n",
    "regular": "ExpectedInterval: 200ms\n",
}

PRELUDE = """
import os, signal, sys, threading, time
from matrix_pb2 import Observation
from ncservice import *
"""


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return result


def publish(supplier, numbers):
    for number in numbers:
        supplier.publish(Observation(number=number))
    supplier.flush()


def collect(consumer, **options):
    """Subscribes, and returns the list to which the numbers of the events are added."""
    numbers = []
    consumer.subscribe(Observation, lambda message, _: numbers.append(message.number), **options)
    consumer.ready()
    return numbers


def feed(consumer, count):
    """Makes the consumer ready, and publishes events with the numbers from 0."""
    consumer.ready()
    with Supplier(consumer.channel, consumer.client) as supplier:
        supplier.publish_all(Observation(number=n) for n in range(count))
    return consumer


def remaining(closed, **options):
    """The numbers that the next program gets under the durable name "place"."""
    with Consumer(closed.channel, closed.client, durable="place", **options) as successor:
        numbers = collect(successor)
        successor.drain()
    return numbers


def dead(consumer):
    """The number, reason and tries of each dead letter of the consumer's channel."""
    letters = consumer.client.dead_letters(consumer.channel)
    return [(int(x["body"].get("number", 0)), x["reason"], x["deliveries"]) for x in letters]


def run_async(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, PATIENCE))


def manual_blocks():
    return re.findall(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)


def python_command(code):
    return [sys.executable, "-u", "-X", "faulthandler", "-c", PRELUDE + textwrap.dedent(code)]


def run(command, status=0, timeout=PATIENCE, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


class Site:
    """Naming and one service, on free loopback ports."""

    def __init__(self, folder):
        self.folder = folder
        self.daemons = {}
        self.flags = {"ncnaming": [], "ncservice": []}
        (folder / "cdb/channels").mkdir(parents=True)
        for channel, text in SETTINGS.items():
            (folder / f"cdb/channels/{channel}.yaml").write_text(text)

    def __enter__(self):
        try:
            log = self.start("ncnaming", "--listen", "tcp://127.0.0.1:*")
            self.naming = re.search(r"listening on (tcp:\S+)", log)[1]
            self.start_service()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in list(self.daemons):
            self.kill(name)

    def start(self, name, *arguments):
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            command = [BUILD / "bin" / name, "--cdb", self.folder / "cdb", *arguments]
            self.daemons[name] = subprocess.Popen(command + self.flags[name], stderr=file)
        wait_for(lambda: "ready" in log.read_text().splitlines())
        return log.read_text()

    def start_service(self):
        self.start("ncservice", "--naming", self.naming, "--data", self.folder / "data")

    def freeze(self):
        """Returns once the service has stopped."""
        service = self.daemons["ncservice"]
        service.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, service.pid, os.WSTOPPED)

    def thaw(self):
        self.daemons["ncservice"].send_signal(signal.SIGCONT)

    def kill(self, name="ncservice"):
        daemon = self.daemons.pop(name)
        daemon.kill()
        daemon.wait()
