"""Events that the program holds, and settles on any thread and in any order."""

import sys
import threading
from functools import partial
from typing import Any

from ._event import Event
from ._handle import Handle
from ._native import ffi, lib
from ._outcome import HANDLED, Outcome, failure, too_late

_DROPPED = failure(lib.NCS_OUTCOME_RETRY, "the program dropped the event without settling it")


def _finish(handle: Handle, first: int, settled: bytearray, bundle: Any) -> None:
    """Finishing just ahead of a close would cost the unsettled events a try."""

    def finish() -> None:
        if 0 in settled:
            lib.ncs_bundle_settle(bundle, first, len(settled), *_DROPPED[:3])
        lib.ncs_bundle_finish(ffi.new("ncs_bundle **", bundle), ffi.NULL)

    if not handle.inherited and not sys.is_finalizing():
        handle.unless_closing(finish)


class Hold:
    """A bundle after ncs_bundle_hold.

    It is finished when the last reference to `_bundle` goes, so one thread cannot free it
    under another. If the program drops unsettled events, that retries them.
    """

    __slots__ = ("_bundle", "_first", "_handle", "_replying", "_settled", "expired")

    def __init__(self, handle: Handle, bundle: Any, first: int, count: int) -> None:
        self._handle = handle
        self._first = first
        self._settled = bytearray(count)
        self._bundle = ffi.gc(bundle, partial(_finish, handle, first, self._settled))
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
