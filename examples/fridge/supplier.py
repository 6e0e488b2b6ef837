"""Publishes a fridge's temperature four times a second, until it is interrupted."""

import contextlib
import itertools
import time

from fridge_pb2 import ATREF, OVERREF, TemperatureDataBlockEvent

from ncservice import Supplier

with contextlib.suppress(KeyboardInterrupt), Supplier("fridge") as supplier:
    for step in itertools.cycle(range(8)):
        difference = 3.5 - 0.5 * step
        status = OVERREF if difference else ATREF
        supplier.publish(TemperatureDataBlockEvent(absolute_diff=difference, status=status))
        time.sleep(0.25)
