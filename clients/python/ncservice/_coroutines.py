"""Awaiting an `async def` handler on an event loop, while the consumer's thread waits for it."""

import asyncio
import contextlib
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from ._handle import Handle

# How often the consumer's thread looks whether the event loop can still end the handler.
_CHECK_INTERVAL = 0.05


class UnfinishedError(Exception):
    """The handler cannot finish, as its consumer or its event loop is closing."""


class OverdueError(Exception):
    """The request's timeout passed while its handler waited for the event loop."""


class Call:
    """One call of an async handler, as a task of its own. `begin` can refuse its first step."""

    def __init__(
        self,
        handle: Handle,
        coroutine: Coroutine[Any, Any, Any],
        loop: asyncio.AbstractEventLoop,
        begin: Callable[[], bool] | None,
    ) -> None:
        self.loop = loop
        self.task: asyncio.Task[None] | None = None
        self._handle = handle
        self._coroutine = coroutine
        self._begin = begin
        self._result: object = None
        self._lock = threading.RLock()
        self._ended = threading.Event()
        self._raised: BaseException | None = None

    def wait(self) -> object:
        """On the consumer's thread: has the handler run, and returns or raises as that did."""
        with contextlib.suppress(RuntimeError):  # the loop is closed, which is noticed below
            self.loop.call_soon_threadsafe(self._start)
        while not self._ended.wait(_CHECK_INTERVAL):
            with self._lock:
                running = self.task is not None and self.loop.is_running()
                if self.loop.is_closed() or (self._handle.closed and not running):
                    self.end(UnfinishedError())
        if self.task is None:
            self._coroutine.close()
        if self._raised:
            raise self._raised
        result, self._result = self._result, None
        return result

    def end(self, raised: BaseException | None) -> bool:
        """Lets the consumer's thread go on. False if that has been done before."""
        with self._lock:
            if self._ended.is_set():
                return False
            self._raised, self._begin = raised, None
            self._ended.set()
            return True

    def _start(self) -> None:
        with self._lock:
            if self._handle.closed:
                self.end(UnfinishedError())
            elif not self._ended.is_set():
                self.task = self.loop.create_task(self._run())
                self.task.add_done_callback(self._on_done)

    def _may_begin(self) -> bool:
        # Until the call has ended, the consumer's thread leaves the request's bundle alone.
        with self._lock:
            if self._begin and not self._begin():
                self.end(OverdueError())
            return not self._ended.is_set()

    async def _run(self) -> None:
        try:
            if self._may_begin():
                self._result = await self._coroutine
        except asyncio.CancelledError as raised:
            self.end(raised)
            raise
        except BaseException as raised:
            # On the main thread, Ctrl-C and sys.exit are meant for the program.
            on_main = threading.current_thread() is threading.main_thread()
            if not self.end(raised) or (on_main and not isinstance(raised, Exception)):
                raise
        else:
            self.end(None)

    def _on_done(self, _task: object) -> None:
        """A task that is cancelled before its first step never enters `_run`."""
        self._coroutine.close()
        self.end(asyncio.CancelledError())


class OwnLoop:
    """An event loop on its own thread, for handlers that were subscribed outside any."""

    def __init__(self, name: str) -> None:
        started = threading.Event()
        self._last: asyncio.Task[None] | None = None
        threading.Thread(
            target=asyncio.run, args=[self._run(started)], name=name, daemon=True
        ).start()
        started.wait()

    async def _run(self, started: threading.Event) -> None:
        self.loop = asyncio.get_running_loop()
        self._stopping = asyncio.Event()
        started.set()
        await self._stopping.wait()
        if self._last:
            await asyncio.wait([self._last])

    def stop(self, last: Call | None) -> None:
        """Cancels its tasks once the last handler, which may be closing the consumer, is done."""
        self._last = last.task if last and last.loop is self.loop else None
        self.loop.call_soon_threadsafe(self._stopping.set)
