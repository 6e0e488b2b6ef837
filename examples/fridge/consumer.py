"""Prints a fridge's temperature as it arrives, until it is interrupted."""

import contextlib
import sys

from fridge_pb2 import TemperatureDataBlockEvent

from ncservice import Consumer

with contextlib.suppress(KeyboardInterrupt), Consumer("fridge") as consumer:
    consumer.subscribe(TemperatureDataBlockEvent)
    consumer.ready()
    print("ready", file=sys.stderr)
    for block, event in consumer:
        print(f"event {event.count}: {block.absolute_diff:.1f} K from the reference", flush=True)
