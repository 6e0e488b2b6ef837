"""Handing a consumer's events to a loop, one at a time or in batches.

What was handed out last stays in hand, unacknowledged, until whoever holds it moves on. Under
explicit acknowledgement nothing is in hand, as the program settles each event itself.
"""

import asyncio
import contextlib
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from ._batch import Batch, Gathering
from ._bundle import BatchLimits, Bundles
from ._errors import ClosedError, InvalidError, TimedOutError, UnreachableError
from ._event import Event
from ._handle import Busy, Handle
from ._native import attempt, call, check, ffi, lib
from ._outcome import HANDLED, NOT_BEGUN, Outcome, put_back, too_late
from ._values import time_left

_Holder = threading.Thread | asyncio.Task[Any]

_UNSETTLED = put_back("the program asked for more before it acknowledged the batch")


def _caller() -> _Holder:
    loop = asyncio._get_running_loop()
    return (loop and asyncio.current_task(loop)) or threading.current_thread()


def _is_running(holder: _Holder) -> bool:
    return holder.is_alive() if isinstance(holder, threading.Thread) else not holder.done()


def _look(poller: Any) -> None:
    """Runs the callbacks that are due. The descriptor is then readable only for an event."""
    status = attempt(lib.ncs_poller_wait, poller, 0, ffi.NULL)
    check(0 if status == lib.NCS_TIMEOUT else status)


class Feed:
    def __init__(self, handle: Handle, bundles: Bundles, explicit: bool) -> None:
        self._handle = handle
        self._bundles = bundles
        self._explicit = explicit
        self._lock = threading.RLock()
        self._receiving = False
        self._holder: _Holder | None = None
        self._held: Event | Batch[Any] | None = None
        self._body_raised = False
        self._thread: threading.Thread | None = None
        self._loop: weakref.ref[object] | None = None
        self._loop_number = 0
        self._idle = False  # the last step waited for a bundle in vain
        # It outlasts a call that is cancelled or interrupted, so that this costs no event a try.
        self._gathering = Gathering(bundles)

    # What is in hand

    def _let_go(self, outcome: Outcome | None) -> None:
        """With no outcome, which is for closing, what is in hand stays owed."""
        held, self._held, self._holder = self._held, None, None
        if isinstance(held, Batch):
            if outcome:
                held._conclude(outcome)
            elif not held._is_settled:
                lib.ncs_consumer_abandon(self._handle.pointer)
        elif held and outcome:
            self._bundles.settle(outcome)
        elif held:
            lib.ncs_consumer_abandon(self._handle.pointer)

    def _implied_outcome(self, holder: _Holder) -> Outcome:
        """For the event in hand, when its holder moves on or has ended."""
        if self._body_raised:
            return put_back("an exception left the loop")
        if _is_running(holder):
            return HANDLED
        if isinstance(holder, threading.Thread):
            return put_back("the thread that held it ended")
        if holder.cancelled():
            return put_back("the task that held it was cancelled")
        # Asking stops asyncio from logging the exception, so that is done here.
        if raised := holder.exception():
            self._handle.logger.warning("a task failed on %r", self._held, exc_info=raised)
            return put_back(raised)
        return HANDLED

    def release(self, outcome: Outcome | None) -> None:
        """Settles what is in hand as the program says, and gives back the rest of its bundle."""
        _ = self._handle.pointer
        if self._explicit:
            raise InvalidError("with explicit_ack nothing is in hand; settle the event or batch")
        if self._lock.acquire(blocking=self._holder is _caller()):
            try:
                if self._held is not None:
                    self._let_go(outcome)
                    self._bundles.finish()
            finally:
                self._lock.release()

    def _settle_event(self, event: Event, outcome: Outcome) -> None:
        _ = self._handle.pointer
        if self._held is event:
            event._settler = lambda *_: None
            self.release(outcome)
        elif outcome is not HANDLED and not self._handle.closed:
            raise too_late()

    def _is_from(self, loop: object) -> bool:
        return loop is not None and self._loop is not None and self._loop() is loop

    def end_loop(self, number: int, raised: bool) -> None:
        """Comes when the loop with this `id` is left, and says whether an exception did that."""
        if number != self._loop_number or self._held is None or self._handle.inherited:
            return
        self._body_raised = raised
        if self._handle.closed:
            self.release(None)

    # Draining and closing

    def drain(self, timeout_ms: int) -> None:
        """libncs reads losses and notices only while it is asked for events, so this asks too."""
        start, slice_ms = time.monotonic(), 20
        while True:
            self._sweep()
            left = time_left(timeout_ms, start)
            last = 0 <= left <= slice_ms
            try:
                call(lib.ncs_consumer_drain, self._handle.pointer, left if last else slice_ms)
                return
            except (TimedOutError, UnreachableError) as error:
                if last:
                    text = str(error).replace(f"within {left} ms", f"within {timeout_ms} ms")
                    raise type(error)(text) from None
            slice_ms = min(2 * slice_ms, 5000)

    def _sweep(self) -> None:
        """It takes no bundle, as a request that has been taken never comes again."""
        if not self._receiving and self._lock.acquire(blocking=False):
            try:
                if self._held is None and not self._receiving:
                    self._bundles.finish()
                    with self._poller() as poller:
                        _look(poller)
            finally:
                self._lock.release()

    def before_drain(self) -> None:
        holder, held = self._holder, self._held
        if isinstance(held, Batch):
            if holder is _caller() and not held._is_settled:
                raise InvalidError("the drain would wait for the batch in hand; settle that first")
        elif holder is not None and (holder is _caller() or not _is_running(holder)):
            self.release(self._implied_outcome(holder))

    def before_close(self, succeeded: bool, _blocking: bool) -> Busy | None:
        """libncs would count an event that is out as handled, or wait for it."""
        if not self._lock.acquire(blocking=False):
            # A thread is receiving, and gives back whatever it gets. One that is gathering a batch
            # soon notices the close, and says first that the program never had those events.
            return lambda: self._receiving and self._gathering.size > 0
        try:
            holder, held = self._holder, self._held
            self._spare_gathered()
            if holder is not None and holder is not _caller() and _is_running(holder):
                if self._is_looping_elsewhere():
                    return (lambda: self._held is held) if isinstance(held, Batch) else None
            elif holder is not None and succeeded and isinstance(held, Event):
                self._let_go(HANDLED if self._implied_outcome(holder) is HANDLED else None)
            self._let_go(None)
            if self._receiving:
                self._bundles.recall()
            else:
                self._bundles.finish()
            return None
        finally:
            self._lock.release()

    def _spare_gathered(self) -> None:
        """Keeps a close from costing a try of the events that were gathered and not handed out."""
        if self._held is None and not self._explicit:
            lib.ncs_consumer_mark_unbegun(self._handle.pointer)

    def _is_looping_elsewhere(self) -> bool:
        """If so, it is about to ask for the next event, and closing can wait for that."""
        looping = self._loop is not None and self._loop() is not None
        return looping and self._thread is not threading.current_thread()

    # Receiving

    def _begin(self, loop: object) -> None:
        holder, held = self._holder, self._held
        if holder is None:
            return
        if isinstance(held, Batch) and (held._is_settled or self._is_from(loop)):
            self._let_go(HANDLED)
        elif holder is _caller() or not _is_running(holder):
            self._let_go(_UNSETTLED if isinstance(held, Batch) else self._implied_outcome(holder))
        elif self._is_from(loop) and isinstance(holder, threading.Thread):
            self._let_go(HANDLED)
        else:
            raise InvalidError(
                f"another thread or task holds an event of the {self._handle.title}; "
                "it must call acknowledge() or put_back() first"
            )

    def _put_in_hand(self, held: Event | Batch[Any], loop: object) -> None:
        self._loop = None if loop is None else weakref.ref(loop)
        self._loop_number = id(loop)
        self._thread = threading.current_thread()
        self._body_raised = False
        self._held, self._holder = held, _caller()

    def _next_event(self, loop: object) -> tuple[Any, Event] | None:
        following = self._bundles.peek(self._settle_event)
        if following is None:
            self._bundles.finish()
            return None
        message, event, _ = following
        if not self._explicit:
            self._put_in_hand(event, loop)
            if self._bundles.responds and not self._bundles.begin():
                self._let_go(NOT_BEGUN)
                return None
        elif not (hold := self._bundles.hold_event(event)):
            return None
        elif self._bundles.responds and not hold.begin():
            hold.settle(NOT_BEGUN)
            return None
        return message, event

    def _next_batch(self, limits: BatchLimits, loop: object, idle: bool) -> Batch[Any] | None:
        gathering = self._gathering
        if gathering.size < limits.size and self._bundles.peek(None):
            gathering.add(limits, None)
        self._bundles.finish()
        if not gathering.is_complete(limits, idle):
            return None
        batch = gathering.batch()
        if self._bundles.responds and not batch._begin():
            batch._settle(NOT_BEGUN)
            return None
        if not self._explicit:
            self._put_in_hand(batch, loop)
        return batch

    def _step(self, limits: BatchLimits | None, loop: object, timeout_ms: int | None) -> Any:
        """What this bundle gives or, given a timeout, a new one. None if that is not enough."""
        with self._lock:
            self._begin(loop)
            try:
                self._idle = False
                if timeout_ms is not None:
                    most = limits.size - self._gathering.size if limits else None
                    try:
                        self._bundles.take(timeout_ms, 1 if self._explicit and not limits else most)
                    except TimedOutError:
                        self._idle = True
                if self._handle.closed:
                    self._spare_gathered()
                    raise ClosedError("the consumer was closed")
                if limits:
                    return self._next_batch(limits, loop, self._idle)
                return self._next_event(loop)
            except BaseException:
                self._held = self._holder = None
                self._bundles.finish()
                raise

    def _enter(self, limits: BatchLimits | None) -> None:
        _ = self._handle.pointer
        if self._receiving:
            raise InvalidError(f"another thread or task is receiving from the {self._handle.title}")
        if self._gathering.size > (limits.size if limits else 0):
            self._gathering.batch()._conclude(put_back("the program stopped gathering its batch"))

    def _time_to_wait(self, limits: BatchLimits | None, timeout_ms: int, start: float) -> int:
        if limits and self._gathering.size:
            return self._gathering.time_to_wait(limits)
        left = time_left(timeout_ms, start)
        if left == 0 and self._idle:
            raise TimedOutError(f"no event came to the {self._handle.title} within {timeout_ms} ms")
        return left

    def receive(self, timeout_ms: int, limits: BatchLimits | None, loop: object) -> Any:
        """A message with its event or, given limits, a batch."""
        self._enter(limits)
        try:
            self._receiving = True
            received = self._step(limits, loop, None)
            start = time.monotonic()
            while received is None:
                received = self._step(limits, loop, self._time_to_wait(limits, timeout_ms, start))
            return received
        finally:
            self._receiving = False

    async def receive_async(self, timeout_ms: int, limits: BatchLimits | None, loop: object) -> Any:
        """It is suspended only with nothing in hand, so cancelling it loses nothing."""
        self._enter(limits)
        try:
            self._receiving = True
            received = self._step(limits, loop, None)
            start = time.monotonic()
            while received is None:
                if self._idle:
                    await self._await_news(self._time_to_wait(limits, timeout_ms, start))
                await asyncio.sleep(0)  # so that a flood leaves time for other tasks
                received = self._step(limits, loop, 0)
            return received
        finally:
            self._receiving = False

    async def _await_news(self, timeout_ms: int) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        with self._poller() as poller, contextlib.ExitStack() as undo:
            _look(poller)
            if self._handle.closed:
                return
            loop.add_reader(lib.ncs_poller_fd(poller), readable.set)
            undo.callback(loop.remove_reader, lib.ncs_poller_fd(poller))
            if timeout_ms != lib.NCS_FOREVER:
                undo.callback(loop.call_later(timeout_ms / 1000, readable.set).cancel)
            await readable.wait()

    @contextlib.contextmanager
    def _poller(self) -> Iterator[Any]:
        poller = ffi.new("ncs_poller **")
        try:
            call(lib.ncs_poller_open, poller)
            call(lib.ncs_poller_add_consumer, poller[0], self._handle.pointer, ffi.NULL)
            yield poller[0]
        finally:
            if not self._handle.inherited:
                lib.ncs_poller_close(poller)
