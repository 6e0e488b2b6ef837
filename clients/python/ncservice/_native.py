"""Loading libncs and calling it, so that its waits give way to signals and to cancellation.

Python runs signal handlers only while the main thread runs Python. A waiting call therefore calls
back every 50 ms; what a handler raises in there is kept, ends the wait, and is raised afterwards.
"""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from ._errors import error_for
from ._ffi import ffi as ffi

T = TypeVar("T")

try:
    lib = ffi.dlopen(str(Path(__file__).with_name("libncs.so.0")))
except OSError as cause:
    raise ImportError(
        f"{cause}\nncservice needs some system libraries. On Debian 12, run:\n"
        "    sudo apt-get install libzmq5 libsodium23 libprotobuf-c1 libyaml-0-2"
        " libjansson4 libunistring2"
    ) from None


def decode(pointer: Any) -> str:
    return str(ffi.string(pointer), "utf-8", "replace")


VERSION = decode(lib.ncs_version())


class _Thread(threading.local):
    prepared = False
    raised: BaseException | None = None
    cancelled: threading.Event | None = None


this_thread = _Thread()


def _keep(_kind: object, raised: BaseException, traceback: Any) -> None:
    if threading.current_thread() is threading.main_thread():
        this_thread.raised = raised.with_traceback(traceback)
    else:
        sys.excepthook(type(raised), raised, traceback)


def callback(signature: str, error: object = None) -> Callable[[Callable[..., object]], Any]:
    """Makes a function callable from C. On the main thread, `check` raises what escapes it."""
    # A signal handler can raise before the function's first line, where no try would catch it.
    return lambda function: ffi.callback(signature, function, error=error, onerror=_keep)


def is_interrupted() -> bool:
    cancelled = this_thread.cancelled
    return this_thread.raised is not None or (cancelled is not None and cancelled.is_set())


_interrupt_check = callback("bool(void *)", error=True)(lambda _user: is_interrupted())


def prepare_thread() -> None:
    this_thread.prepared = True
    if threading.current_thread() is threading.main_thread():
        lib.ncs_thread_set_interrupt_check(_interrupt_check, ffi.NULL)


# In a child, the thread that forked has become the main one.
os.register_at_fork(after_in_child=prepare_thread)


def attempt(function: Callable[..., int], *arguments: object) -> int:
    """Makes a call that may wait. Its status must then go to `check`, even if it is 0."""
    if not this_thread.prepared:
        prepare_thread()
    return function(*arguments)


def last_error() -> str:
    return decode(lib.ncs_last_error())


def check(status: int) -> None:
    raised = this_thread.raised
    if raised is not None:
        this_thread.raised = None
        raise raised
    if status:
        raise error_for(status, last_error())


def call(function: Callable[..., int], *arguments: object) -> None:
    check(attempt(function, *arguments))


def call_for_text(function: Callable[..., int], *arguments: object) -> str:
    """For a function whose last argument receives text."""
    text = ffi.new("char **")
    try:
        call(function, *arguments, text)
        return decode(text[0])
    finally:
        lib.ncs_free(text[0])


async def in_thread(work: Callable[[], T]) -> T:
    """Does `work` off the event loop. Cancelling interrupts the waits in it."""
    cancelled = threading.Event()

    def run() -> T:
        this_thread.cancelled = cancelled
        lib.ncs_thread_set_interrupt_check(_interrupt_check, ffi.NULL)
        try:
            return work()
        finally:
            lib.ncs_thread_set_interrupt_check(ffi.NULL, ffi.NULL)
            this_thread.cancelled = None

    try:
        return await asyncio.to_thread(run)
    finally:
        cancelled.set()
