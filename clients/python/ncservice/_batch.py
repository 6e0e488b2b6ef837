"""Batches, and gathering one from several bundles."""

import bisect
import itertools
import time
from collections.abc import Iterator, Sequence
from types import TracebackType
from typing import Any, TypeVar, overload

from ._bundle import BatchLimits, Bundles, Part, Subscription
from ._errors import InvalidError
from ._event import Event
from ._native import lib
from ._outcome import HANDLED, Outcome, Reject, Retry, Settleable, outcome_of
from ._values import time_left

M = TypeVar("M")

# How long a batch that is being gathered may take to notice a drain.
_DRAIN_CHECK_MS = 50


class Batch(Settleable, Sequence[tuple[M, Event]]):
    """Consecutive events, as a sequence of (message, event). Only `receive_batch` gives none.

    An `Event` is made only when it is asked for, so `messages` is the fast way through. Settling a
    batch settles those of its events that have no outcome yet. A `with` block does so as a handler
    would: it acknowledges them, or retries them if it raises.
    """

    __module__ = "ncservice"

    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts
        self._starts = [0, *itertools.accumulate(len(part.messages) for part in parts)]
        self.messages: list[M] = []
        """The messages alone. Small ones share their memory, so copy one to keep it for long."""
        for part in parts:
            self.messages += part.messages

    @property
    def position(self) -> int:
        """The position of its last event."""
        if not self:
            raise InvalidError("an empty batch has no position")
        return self[-1][1].position

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[tuple[M, Event]]:
        for part in self._parts:
            yield from zip(part.messages, map(part.event, itertools.count()), strict=False)

    @overload
    def __getitem__(self, index: int) -> tuple[M, Event]: ...

    @overload
    def __getitem__(self, index: slice) -> list[tuple[M, Event]]: ...

    def __getitem__(self, index: int | slice) -> tuple[M, Event] | list[tuple[M, Event]]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"a batch of {len(self)} events has no index {index}")
        index %= len(self)
        number = bisect.bisect(self._starts, index) - 1
        part, within = self._parts[number], index - self._starts[number]
        return part.messages[within], part.event(within)

    @property
    def _is_settled(self) -> bool:
        return all(part.hold.is_settled for part in self._parts)

    def _begin(self) -> bool:
        """A responder's batch is one request."""
        return self._parts[0].hold.begin()

    def _settle(self, outcome: Outcome) -> None:
        for part in self._parts:
            part.hold.settle(outcome)

    def _conclude(self, outcome: Outcome) -> None:
        """Settles what the program has left unsettled, as it moves on."""
        for hold in (part.hold for part in self._parts if not part.hold.is_settled):
            hold.settle(outcome)
            hold.expired = outcome is HANDLED

    def __enter__(self) -> "Batch[M]":
        return self

    def __exit__(
        self, kind: object, raised: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        # Ctrl-C and cancellation are no fault of the events, which stay owed.
        if raised is None or isinstance(raised, Exception):
            self._conclude(HANDLED if raised is None else outcome_of(raised))
        return isinstance(raised, Retry | Reject)

    def __repr__(self) -> str:
        if not self:
            return "<Batch of no events>"
        return f'<Batch of {len(self)} events on "{self[0][1].channel}">'


class Gathering:
    """The events that are held for a batch that is not yet complete."""

    def __init__(self, bundles: Bundles) -> None:
        self._bundles = bundles
        self._parts: list[Part] = []
        self._start = 0.0
        self.size = 0

    def add(self, limits: BatchLimits, only: Subscription | None) -> None:
        """Adds what fits of the bundle that is out, from the event of its last `peek`."""
        if part := self._bundles.hold_part(limits.size - self.size, only):
            if not self._parts:
                self._start = time.monotonic()
            self._parts.append(part)
            self.size += len(part.messages)

    def time_to_wait(self, limits: BatchLimits) -> int:
        """For the next bundle. At 0, the batch takes only the events that have already arrived."""
        left = time_left(limits.wait_ms, limits.since or self._start)
        return _DRAIN_CHECK_MS if left == lib.NCS_FOREVER else min(left, _DRAIN_CHECK_MS)

    def is_complete(self, limits: BatchLimits, idle: bool) -> bool:
        """`idle` says that the last wait for a bundle was in vain."""
        if self.size >= limits.size:
            return True
        hurried = bool(self._bundles.drains) or self.time_to_wait(limits) == 0
        return self.size > 0 and idle and hurried

    def batch(self) -> Batch[Any]:
        """Gives up what it has gathered, and starts afresh."""
        parts, self._parts, self.size = self._parts, [], 0
        return Batch(parts)
