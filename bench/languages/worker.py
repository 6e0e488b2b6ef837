"""The Python side of the languages benchmark: worker.py supply|consume WARM COUNT"""

import queue
import sys
import time

from status_pb2 import MountStatus

from ncservice import Consumer, Event, Supplier


def supply(warm: int, count: int) -> None:
    status = MountStatus(
        sent=1,
        antenna="DV01",
        azimuth=181.25,
        elevation=47.5,
        azimuth_error=0.001,
        elevation_error=-0.002,
        mode=3,
        on_source=True,
        note="n" * 66,
    )
    with Supplier("bench") as supplier:
        for sequence in range(warm + count):
            if sequence == warm:
                supplier.flush(60)
                time.sleep(0.3)
            status.sequence = sequence
            supplier.publish(status)
        supplier.flush(60)


def consume(warm: int, count: int) -> None:
    outcome: queue.SimpleQueue[float | str] = queue.SimpleQueue()
    expected = start = 0

    def on_status(status: MountStatus, event: Event) -> None:
        nonlocal expected, start
        if status.sequence != expected:
            outcome.put(f"got event {status.sequence} in place of {expected}")
        if expected == warm:
            start = event.time_ns
        expected += 1
        if expected == warm + count:
            outcome.put(count * 1e9 / (time.time_ns() - start))

    with Consumer("bench") as consumer:
        consumer.subscribe(MountStatus, on_status)
        consumer.ready()
        print("ready", flush=True)
        rate = outcome.get()
        if isinstance(rate, str):
            sys.exit(rate)
        print(f"rate {rate:.0f}", flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in ("supply", "consume"):
        sys.exit(__doc__)
    (supply if sys.argv[1] == "supply" else consume)(int(sys.argv[2]), int(sys.argv[3]))
