"""The Python side of the benchmark: worker.py supply|[--batches] consume WARM COUNT"""

import queue
import sys
import time

from status_pb2 import MountStatus

from ncservice import Batch, Consumer, Event, Supplier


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


def consume(warm: int, count: int, batches: bool) -> None:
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

    def on_batch(batch: Batch[MountStatus]) -> None:
        nonlocal expected, start
        if expected <= warm < expected + len(batch):
            start = batch[warm - expected][1].time_ns
        for status in batch.messages:
            if status.sequence != expected:
                outcome.put(f"got event {status.sequence} in place of {expected}")
            expected += 1
        if expected == warm + count:
            outcome.put(count * 1e9 / (time.time_ns() - start))

    with Consumer("bench") as consumer:
        if batches:
            consumer.subscribe_batch(MountStatus, on_batch)
        else:
            consumer.subscribe(MountStatus, on_status)
        consumer.ready()
        print("ready", flush=True)
        rate = outcome.get()
        if isinstance(rate, str):
            sys.exit(rate)
        print(f"rate {rate:.0f}", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["supply", warm, count]:
            supply(int(warm), int(count))
        case ["consume", warm, count]:
            consume(int(warm), int(count), batches=False)
        case ["--batches", "consume", warm, count]:
            consume(int(warm), int(count), batches=True)
        case _:
            sys.exit(__doc__)
