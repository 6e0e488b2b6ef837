"""Handing a consumer's events to a loop, one at a time.

Python does not tell an iterator whether the loop's body ended well. So the event that was handed
out last stays in hand, unacknowledged, until whoever holds it moves on.
"""

import asyncio
import contextlib
import threading
import time
import weakref
from collections.abc import Iterator
from typing import Any

from ._bundle import Bundles
from ._errors import ClosedError, InvalidError, TimedOutError, UnreachableError
from ._event import Event
from ._handle import Handle
from ._native import attempt, call, check, ffi, lib

_Holder = threading.Thread | asyncio.Task[Any]


def _caller() -> _Holder:
    loop = asyncio._get_running_loop()
    return (loop and asyncio.current_task(loop)) or threading.current_thread()


def _is_running(holder: _Holder) -> bool:
    return holder.is_alive() if isinstance(holder, threading.Thread) else not holder.done()


class Feed:
    def __init__(self, handle: Handle, bundles: Bundles) -> None:
        self._handle = handle
        self._bundles = bundles
        self._lock = threading.RLock()
        self._receiving = False
        self._holder: _Holder | None = None
        self._held: Event | None = None
        self._again: Event | None = None
        self._thread: threading.Thread | None = None
        self._loop: weakref.ref[object] | None = None

    # The event in hand

    def _let_go(self, handled: bool) -> None:
        held, self._held, self._holder = self._held, None, None
        if held is None:
            return
        if handled:
            self._bundles.advance()
        else:
            self._again = held

    def _has_succeeded(self, holder: _Holder) -> bool:
        """For a holder that has ended. Nothing tells how a thread did."""
        if isinstance(holder, threading.Thread) or holder.cancelled():
            return False
        # Asking stops asyncio from logging the exception, so that is done here.
        if raised := holder.exception():
            self._handle.logger.warning("a task failed on %r", self._held, exc_info=raised)
        return raised is None

    def release(self, handled: bool) -> None:
        """Settles the event in hand as the program says, and gives back the rest of its bundle."""
        _ = self._handle.pointer
        if self._lock.acquire(blocking=self._holder is _caller()):
            try:
                if self._held is not None:
                    self._let_go(handled)
                    self._give_back()
            finally:
                self._lock.release()

    def _give_back(self) -> None:
        if self._handle.closed and self._again is not None:
            lib.ncs_consumer_abandon(self._handle.pointer)
        self._bundles.finish()

    def drain(self, timeout_ms: int) -> None:
        """libncs reads losses and notices only while it is asked for events, so this asks too."""
        start, slice_ms = time.monotonic(), 20
        while True:
            self._sweep()
            left = _left(timeout_ms, start)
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
        if not self._receiving and self._lock.acquire(blocking=False):
            try:
                if self._held is None:
                    with contextlib.suppress(TimedOutError):
                        self._bundles.take(0)
            finally:
                if self._held is None:
                    self._bundles.finish()
                self._lock.release()

    def before_drain(self) -> None:
        holder = self._holder
        if holder is _caller():
            self.release(handled=True)
        elif holder is not None and not _is_running(holder):
            self.release(self._has_succeeded(holder))

    def before_close(self, succeeded: bool) -> None:
        """libncs would count an event that is out as handled, or wait for it."""
        if not self._lock.acquire(blocking=False):
            return  # a thread is receiving, and gives back whatever it gets
        try:
            holder = self._holder
            if holder is _caller():
                self._let_go(succeeded)
            elif holder is not None and not _is_running(holder):
                self._let_go(succeeded and self._has_succeeded(holder))
            elif holder is not None and self._is_looping_elsewhere():
                return
            self._let_go(handled=False)
            self._give_back()
        finally:
            self._lock.release()

    def _is_looping_elsewhere(self) -> bool:
        """If so, it is about to ask for the next event, and closing can wait for that."""
        looping = self._loop is not None and self._loop() is not None
        return looping and self._thread is not threading.current_thread()

    def _on_loop_end(self, _loop: object) -> None:
        if self._handle.closed and not self._handle.inherited:
            self.release(handled=False)

    # Receiving

    def _begin(self, loop: object) -> None:
        holder = self._holder
        if holder is None:
            return
        same_loop = loop is not None and self._loop is not None and self._loop() is loop
        if holder is _caller() or (same_loop and isinstance(holder, threading.Thread)):
            self._let_go(handled=True)
        elif not _is_running(holder):
            self._let_go(self._has_succeeded(holder))
        else:
            raise InvalidError(
                f"another thread or task holds an event of the {self._handle.title}; "
                "it must call acknowledge() or put_back() first"
            )

    def _hand_out(self, loop: object) -> tuple[Any, Event] | None:
        if self._handle.closed:
            raise ClosedError("the consumer was closed")
        following = self._bundles.peek()
        if following is None:
            self._bundles.finish()
            return None
        message, event, _ = following
        if again := self._again:
            event.redelivered |= (again.time_ns, again.count) == (event.time_ns, event.count)
            self._again = None
        self._loop = None if loop is None else weakref.ref(loop, self._on_loop_end)
        self._thread = threading.current_thread()
        self._held, self._holder = event, _caller()
        return message, event

    def _step(self, loop: object, timeout_ms: int | None) -> tuple[Any, Event] | None:
        """The next event of this bundle or, given a timeout, of a new one. It may be unreadable."""
        with self._lock:
            self._begin(loop)
            try:
                if timeout_ms is not None:
                    self._bundles.take(timeout_ms)
                return self._hand_out(loop)
            except BaseException:
                self._let_go(handled=False)
                self._give_back()
                raise

    def _enter(self) -> None:
        _ = self._handle.pointer
        if self._receiving:
            raise InvalidError(f"another thread or task is receiving from the {self._handle.title}")

    def receive(self, timeout_ms: int, loop: object = None) -> tuple[Any, Event]:
        self._enter()
        try:
            self._receiving = True
            received = self._step(loop, None)
            start = time.monotonic()
            while received is None:
                received = self._step(loop, _left(timeout_ms, start))
            return received
        finally:
            self._receiving = False

    async def receive_async(self, timeout_ms: int, loop: object = None) -> tuple[Any, Event]:
        """It is suspended only with nothing in hand, so cancelling it loses nothing."""
        self._enter()
        try:
            self._receiving = True
            received = self._step(loop, None)
            start = time.monotonic()
            while received is None:
                await asyncio.sleep(0)  # so that a flood leaves time for other tasks
                try:
                    received = self._step(loop, 0)
                except TimedOutError:
                    if _left(timeout_ms, start) == 0:
                        raise TimedOutError(
                            f"no event came to the {self._handle.title} within {timeout_ms} ms"
                        ) from None
                    await self._await_news(_left(timeout_ms, start))
            return received
        finally:
            self._receiving = False

    async def _await_news(self, timeout_ms: int) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        with self._poller() as poller, contextlib.ExitStack() as undo:
            # This looks once more, and leaves the descriptor unreadable if nothing is there.
            status = attempt(lib.ncs_poller_wait, poller, 0, ffi.NULL)
            check(0 if status == lib.NCS_TIMEOUT else status)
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


def _left(timeout_ms: int, start: float) -> int:
    if timeout_ms == lib.NCS_FOREVER:
        return timeout_ms
    return max(timeout_ms - int((time.monotonic() - start) * 1000), 0)
