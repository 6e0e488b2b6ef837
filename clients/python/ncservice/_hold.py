"""Events that the program holds, and settles on any thread and in any order."""

import sys
import threading
from functools import partial
from typing import Any

from ._event import Event
from ._handle import Handle
from ._native import ffi, lib
from ._outcome import HANDLED, Outcome, too_late


def _finish(handle: Handle, bundle: Any) -> None:
    """Finishing just ahead of a close would cost the unsettled events a try."""
    if not handle.inherited and not sys.is_finalizing():
        slot = ffi.new("ncs_bundle **", bundle)
        handle.unless_closing(lambda: lib.ncs_bundle_finish(slot, ffi.NULL))


class Hold:
    """A bundle after ncs_bundle_hold.

    It is finished when the last reference to `_bundle` goes, so one thread cannot free it
    under another. If the program drops unsettled events, that puts them back.
    """

    __slots__ = ("_bundle", "_first", "_handle", "_replying", "_settled", "expired")

    def __init__(self, handle: Handle, bundle: Any, first: int, count: int) -> None:
        self._bundle = ffi.gc(bundle, partial(_finish, handle))
        self._handle = handle
        self._first = first
        self._settled = bytearray(count)
        # libncs does not guard a request's answer against two threads.
        self._replying = threading.RLock()
        self.expired = False
        """Whether it was settled for the program, which can then no longer say otherwise."""

    @property
    def is_settled(self) -> bool:
        return self._bundle is None

    def begin(self) -> bool:
        """False for an unanswered request whose timeout has passed."""
        with self._replying:
            bundle = self._bundle
            return bundle is None or bool(lib.ncs_bundle_begin(bundle))

    def settle(self, outcome: Outcome, index: int = 0, count: int | None = None) -> None:
        _ = self._handle.pointer
        if self.expired and outcome is not HANDLED:
            raise too_late()
        count = len(self._settled) if count is None else count
        with self._replying:
            bundle = self._bundle
            if bundle is None:
                return
            said = outcome.prepare(bundle, self._handle.logger)
            lib.ncs_bundle_settle(bundle, self._first + index, count, *said)
            self._settled[index : index + count] = b"\1" * count
            if 0 not in self._settled:
                self._bundle = None

    def settle_event(self, index: int, _event: Event, outcome: Outcome) -> None:
        self.settle(outcome, index, 1)
