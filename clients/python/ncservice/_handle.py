"""The life of libncs's handles: closing, garbage collection, interpreter exit and fork."""

import atexit
import contextlib
import inspect
import itertools
import logging
import multiprocessing
import multiprocessing.util
import os
import queue
import threading
import time
import weakref
from collections.abc import Callable
from types import TracebackType
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from ._errors import Error, ForkError, TimedOutError
from ._native import attempt, check, ffi, in_thread, is_interrupted, last_error, lib
from ._values import time_left

if TYPE_CHECKING:
    from typing_extensions import Self

# Whether the program is still working on held events. libncs does not wait for those as it closes.
Busy = Callable[[], bool]

# libncs is given numbers, never addresses of objects, so a late callback finds nothing.
_numbers = itertools.count(1)
_known: "weakref.WeakValueDictionary[int, Handle]" = weakref.WeakValueDictionary()
_open: "dict[int, Handle]" = {}


def new_number() -> tuple[int, Any]:
    """A number that nothing else has, and the same as a C callback's `user`."""
    number = next(_numbers)
    return number, ffi.cast("void *", number)


def number_of(user: Any) -> int:
    return int(ffi.cast("uintptr_t", user))


def handle_of(user: Any) -> "Handle | None":
    return _known.get(number_of(user))


class Observer(Protocol):
    """What a test is told of the handles that are opened while it runs, on any thread."""

    def _on_open(self, resource: "Resource") -> None: ...

    def _on_failure(self, raised: BaseException, culprit: str) -> None: ...


class Handle:
    """A client, supplier or consumer of libncs. It stays valid once closed, until it is collected.

    It never refers to the object that the program holds, so that that one can be collected first.
    """

    next_observer: ClassVar[Observer | None] = None

    def __init__(
        self, kind: str, title: str, logger: logging.Logger, parent: "Handle | None" = None
    ) -> None:
        self.kind = kind
        self.title = title
        self.logger = logger
        self.parent = parent
        self.observer = Handle.next_observer
        self.channel = ""  # what a supplier or a consumer was opened on
        self.owner: object = None  # the Client, which is not to be collected while this is open
        self.callbacks: dict[str, Callable[..., object]] = {}
        self.before_close: Callable[[bool, bool], Busy | None] | None = None
        self.timeout_ms: int = parent.timeout_ms if parent else 0
        self.closed = False
        self.inherited = False
        self._pointer: Any = ffi.NULL
        self._after_close: list[Callable[[], object]] = []
        self.number, self.user = new_number()
        _known[self.number] = self

    @property
    def pointer(self) -> Any:
        if self.inherited:
            raise ForkError(
                f"the {self.title} was opened before a fork, and belongs to the parent process; "
                "open a new one in the child"
            )
        return self._pointer

    def listen(self, name: str, function: Callable[..., object] | None, relay: Any) -> Any:
        """What to give libncs for an optional callback."""
        if function is None:
            return ffi.NULL
        if not callable(function):
            raise TypeError(f"{name} must be callable, not {type(function).__name__}")
        if inspect.iscoroutinefunction(function):
            raise TypeError(f"{name} is never awaited, so it cannot be an `async def`")
        self.callbacks[name] = function
        return relay

    def tell(self, name: str, *arguments: object) -> None:
        try:
            self.callbacks[name](*arguments)
        except BaseException as raised:
            on_main = threading.current_thread() is threading.main_thread()
            if on_main and not isinstance(raised, Exception):
                raise
            if self.observer:
                self.observer._on_failure(raised, f"{name} of the {self.title}")
            self.logger.exception("%s of the %s raised an exception", name, self.title)

    def open(self, *arguments: object) -> None:
        _reaper.start()
        opened = ffi.new(f"ncs_{self.kind} **")
        try:
            try:
                status = attempt(getattr(lib, f"ncs_{self.kind}_open"), *arguments, opened)
            finally:
                if opened[0]:
                    self._pointer = self._own(opened[0])
                    _open[self.number] = self
            check(status)
        except BaseException:
            self.close_quietly()
            raise

    def _own(self, pointer: Any) -> Any:
        release, getpid, pid = getattr(lib, f"ncs_{self.kind}_release"), os.getpid, os.getpid()
        getattr(lib, f"ncs_{self.kind}_retain")(pointer)
        # Releasing takes a lock, which in a child may belong to a thread that is not there.
        return ffi.gc(pointer, lambda old: getpid() == pid and release(old))

    def settle(self, succeeded: bool, blocking: bool) -> list[Busy]:
        """Comes before closing, on the thread or in the task that asked for it.

        `blocking` says that closing will block this thread. Returns the work to wait for.
        """
        self.closed = True
        busy = self.before_close(succeeded, blocking) if self.before_close else None
        work = [busy] if busy else []
        for child in self._children():
            work += child.settle(succeeded, blocking)
        return work

    def _children(self) -> "list[Handle]":
        return [each for each in _open.copy().values() if each.parent is self]

    def close(self, succeeded: bool = True) -> None:
        if not self.inherited:
            self.close_settled(self.settle(succeeded, blocking=True))

    def close_settled(self, work: list[Busy]) -> None:
        if self.inherited:
            return
        try:
            self._await(work)
        finally:
            self._close_in_library()

    def _await(self, work: list[Busy]) -> None:
        start = time.monotonic()
        while any(busy() for busy in work) and not is_interrupted():
            if time_left(self.timeout_ms, start) == 0:
                raise TimedOutError(
                    f"a handler or a loop's body did not return within {max(self.timeout_ms, 0)} "
                    f"ms of closing the {self.title}, so its events stay owed"
                )
            time.sleep(0.002)

    def _close_natively(self) -> int:
        copy = ffi.new(f"ncs_{self.kind} **", self._pointer)
        return attempt(getattr(lib, f"ncs_{self.kind}_close"), copy)

    def _close_in_library(self) -> None:
        status = self._close_natively()
        if self.kind == "consumer" and status == lib.NCS_CLOSED:
            status = 0  # its client was closed while this waited for a handler
        for each in (self, *self._children()):
            _open.pop(each.number, None)
            each.owner = None
            each._run_put_off()
        if status and is_interrupted():
            self._log_failure(last_error())
        check(status)

    def unless_closing(self, step: Callable[[], object]) -> None:
        """Takes the step now or, if a close is under way, after that."""
        self._after_close.append(step)
        if not self.closed or self.number not in _open:
            self._run_put_off()

    def _run_put_off(self) -> None:
        with contextlib.suppress(IndexError):
            while True:
                self._after_close.pop()()

    def close_quietly(self) -> None:
        """For when there is nobody to raise to, or another exception is on its way."""
        try:
            self.close(succeeded=False)
        except Error as error:
            self._log_failure(str(error))

    def _log_failure(self, cause: str) -> None:
        self.logger.error("closing the %s: %s", self.title, cause)


class Resource:
    """What clients, suppliers and consumers share: closing, and `with`."""

    _handle: Handle

    def _hold(self, handle: Handle) -> None:
        self._handle = handle
        weakref.finalize(self, _reaper.take, handle).atexit = False
        if handle.observer:
            handle.observer._on_open(self)

    @property
    def closed(self) -> bool:
        """Whether this program has closed it, or its client."""
        return self._handle.closed

    def close(self) -> None:
        """Closes it, whatever this raises. It may be repeated, on any thread or in a handler."""
        self._handle.close()

    async def close_async(self) -> None:
        """`close` without blocking the event loop."""
        await self.__aexit__(None, None, None)

    def __enter__(self) -> "Self":
        return self

    def __exit__(
        self, kind: object, raised: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if raised is None:
            self._handle.close()
        else:
            self._handle.close_quietly()

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(
        self, kind: object, raised: BaseException | None, traceback: TracebackType | None
    ) -> None:
        handle = self._handle
        if not handle.inherited:
            work = handle.settle(succeeded=raised is None, blocking=False)
            try:
                if raised is None:
                    await in_thread(lambda: handle.close_settled(work))
                else:
                    await in_thread(handle.close_quietly)
            finally:
                _reaper.take(handle)  # in case it was cancelled before its thread began

    def __repr__(self) -> str:
        return f"<ncservice {self._handle.title}{', closed' if self.closed else ''}>"


class _Reaper:
    """Closes what was collected while open. That waits, and a finalizer may run on any thread."""

    def __init__(self) -> None:
        self.exited = False
        self._reset()

    def _reset(self) -> None:
        self._dropped: queue.SimpleQueue[Handle | None] = queue.SimpleQueue()
        self._starting = threading.RLock()
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        with self._starting:
            if self._thread or self.exited:
                return
            self._thread = threading.Thread(target=self._run, name="ncservice reaper", daemon=True)
            self._thread.start()
            # multiprocessing may end its children without running atexit.
            if multiprocessing.parent_process():
                last = threading.Thread(target=self._close_after_threads)
                multiprocessing.util.Finalize(None, last.start, exitpriority=0)

    def take(self, handle: Handle) -> None:
        if handle.number in _open:
            self._dropped.put(handle)

    def _run(self) -> None:
        while handle := self._dropped.get():
            if handle.kind == "consumer" and not handle.closed:
                handle.logger.warning("closing the %s, as nothing refers to it", handle.title)
            handle.close_quietly()
            del handle

    def _close_after_threads(self) -> None:
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
        self.close_all()

    def close_all(self) -> None:
        """No thread of libncs may call back once the interpreter has begun to go."""
        self.exited = True
        self._dropped.put(None)
        # Ctrl-C cuts one of these short, and the others still run.
        with contextlib.ExitStack() as steps:
            for handle in _open.copy().values():
                if not handle.parent:
                    steps.callback(handle.close_quietly)
            if self._thread:
                self._thread.join()

    def disown_all(self) -> None:
        for reference in _known.valuerefs():
            if handle := reference():
                handle.inherited = True
        _open.clear()
        self._reset()


_reaper = _Reaper()
atexit.register(_reaper.close_all)
os.register_at_fork(after_in_child=_reaper.disown_all)


def is_exiting() -> bool:
    return _reaper.exited
