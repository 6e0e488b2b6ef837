"""The recipe's archiver, while it and the service are killed and its database refuses writes."""

import contextlib
import os
import random
import sqlite3
import subprocess
import sys
import threading

import pytest
from matrix_pb2 import Observation
from pages import PAGES, save_files
from support import PATIENCE, wait_for

from ncservice import Client, Supplier

KILLS = 50
SEED = int(os.environ.get("ARCHIVER_SEED", 1))

REFUSAL = """
CREATE TRIGGER refusal AFTER INSERT ON events BEGIN SELECT RAISE(ABORT, 'outage {}'); END
"""


class Archiver:
    """The program, which is started again whenever it ends, as systemd would do."""

    def __init__(self, folder):
        save_files(PAGES["archiver"].read_text(), folder / "recipe")
        self.program = folder / "recipe/archiver.py"
        self.path = folder / "archive.db"
        self.log = folder / "archiver.log"
        self.start()

    def start(self):
        command = [sys.executable, self.program, "stored", self.path]
        with self.log.open("a") as log:
            self.process = subprocess.Popen(command, stderr=log)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait_for(self, condition):
        def check():
            if self.process.poll() is not None:
                self.start()
            return condition()

        return wait_for(check)

    def execute(self, statement):
        with contextlib.closing(sqlite3.connect(self.path, timeout=PATIENCE)) as database:
            return database.execute(statement).fetchall()

    def rows(self):
        return self.execute("SELECT max(rowid) FROM events")[0][0] or 0


class Publisher(threading.Thread):
    """Publishes numbered events in bursts, each as soon as the one before is accepted."""

    def __init__(self, client):
        super().__init__()
        self.supplier = Supplier("stored", client)
        self.stopping = threading.Event()
        self.count = 0

    def run(self):
        dice = random.Random(SEED)
        while not self.stopping.is_set():
            numbers = range(self.count, self.count + dice.randint(1, 40))
            self.supplier.publish_all(Observation(number=n) for n in numbers)
            self.supplier.flush()
            self.count = numbers.stop

    def await_more(self, count):
        goal = self.count + count
        wait_for(lambda: self.count >= goal)

    def stop(self):
        self.stopping.set()
        self.join()


@pytest.fixture
def archiver(own_site):
    running = Archiver(own_site.folder)
    yield running
    running.kill()


def last_failure(client):
    with contextlib.suppress(ConnectionError, LookupError, TypeError):
        return client.info("stored")["consumers"][0]["last_failure"]["reason"]


def test_every_event_is_archived_exactly_once(own_site, archiver):
    dice = random.Random(SEED)
    wait_for(lambda: "ready" in archiver.log.read_text())
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(Client(timeout=PATIENCE, check_interval=0.1))
        publisher = Publisher(client)
        publisher.start()
        stack.callback(publisher.stop)
        for turn in range(KILLS):
            refusing = dice.random() < 0.3
            if refusing:
                archiver.execute(REFUSAL.format(turn))
                reason = f"IntegrityError: outage {turn}"
                archiver.wait_for(lambda reason=reason: last_failure(client) == reason)
            elif dice.random() < 0.8:
                rows = archiver.rows()
                archiver.wait_for(lambda rows=rows: archiver.rows() > rows)
            publisher.await_more(dice.randint(0, 300))
            victims = dice.choice([["archiver"], ["service"], ["archiver", "service"]])
            if "service" in victims:
                own_site.kill()
            if "archiver" in victims:
                archiver.kill()
                archiver.start()
            if refusing:
                archiver.execute("DROP TRIGGER refusal")
            if "service" in victims:
                own_site.start()
        publisher.stop()
        assert publisher.supplier.stats().accepted == publisher.count
        while (rows := archiver.rows()) < publisher.count:  # the backlog may be of any length
            archiver.wait_for(lambda rows=rows: archiver.rows() > rows)
        archiver.wait_for(lambda: client.info("stored")["pending"] == 0)
        assert client.info("stored")["dead"] == 0
    bodies = archiver.execute("SELECT body FROM events ORDER BY rowid")
    numbers = [Observation.FromString(body).number for (body,) in bodies]
    assert numbers == list(range(publisher.count))
