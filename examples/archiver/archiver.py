"""Archives a persistent channel in SQLite, each event exactly once: archiver.py CHANNEL DATABASE

A batch and the position of its last event are written in one transaction. Whenever this program or
the service dies, the next run starts just after that position.
"""

import contextlib
import math
import sqlite3
import sys
from typing import Any

from ncservice import Batch, Client, Consumer

TABLES = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS events (channel TEXT, type TEXT, time_ns INTEGER, body BLOB);
CREATE TABLE IF NOT EXISTS progress (channel TEXT PRIMARY KEY, position INTEGER);
"""


def stored_position(database: sqlite3.Connection, channel: str) -> int | None:
    row = database.execute("SELECT position FROM progress WHERE channel = ?", [channel]).fetchone()
    return row[0] if row else None


def store(database: sqlite3.Connection, channel: str, batch: Batch[Any]) -> None:
    rows = [(channel, event.type, event.time_ns, event.body) for _, event in batch]
    with database:  # commits, or rolls back if anything raises
        database.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", rows)
        database.execute("REPLACE INTO progress VALUES (?, ?)", [channel, batch.position])


def archive(channel: str, path: str) -> None:
    database = sqlite3.connect(path)
    database.executescript(TABLES)
    position = stored_position(database, channel)
    with (
        Client(wait=math.inf) as client,
        Consumer(channel, client, durable="archiver", after=position) as consumer,
    ):
        consumer.subscribe_all()
        consumer.ready()
        print("ready", file=sys.stderr)
        for batch in consumer.batches(max_batch=1000, max_wait=0.1):
            try:
                store(database, channel, batch)
            except sqlite3.Error as error:
                batch.retry(error)  # it comes again after a pause, and later events wait for it


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with contextlib.suppress(KeyboardInterrupt):
        archive(sys.argv[1], sys.argv[2])
