"""Real daemons, other Python processes, and waiting for conditions."""

import asyncio
import os
import re
import subprocess
import sys
import textwrap
import time
from pathlib import Path

from matrix_pb2 import Observation

from ncservice import Consumer, Supplier
from ncservice.testing import Daemons

TREE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NCS_BUILD", TREE / "build"))
MANUAL = TREE / "docs/reference/python.md"
PATIENCE = 30

SETTINGS = {
    "stored": "EventReliability: Persistent\nRetention: 1h\n",
    "freezer": "EventReliability: Persistent\nRetention: 1h\n",  # the manual queries it
    "latest": "KeepLast: true\n",
    "timed": "StartTimeSupported: true\nStopTimeSupported: true\n",
    "pairs": "MaximumBatchSize: 2\nPacingInterval: 10ms\n",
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


class Site(Daemons):
    """This build's naming and service, with a tree that has SETTINGS."""

    def __init__(self, folder):
        super().__init__(folder, folder / "cdb", programs=BUILD / "bin")
        (folder / "cdb/channels").mkdir(parents=True)
        for channel, text in SETTINGS.items():
            (folder / f"cdb/channels/{channel}.yaml").write_text(text)
