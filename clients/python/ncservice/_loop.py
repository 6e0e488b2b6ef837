"""The iterator of one `for` or `async for`, which notices when an exception leaves that loop.

Python does not tell an iterator how its loop ended. CPython does drop the iterator at that very
moment, though, and the loop's frame then still shows the instruction that was running: one that
discards the iterator after a `break` or a `return`, or else the one that raised. Where that cannot
be seen, as when the program keeps the iterator, the loop counts as left by `break`.
"""

import dis
import inspect
import sys
from collections.abc import Coroutine
from types import FrameType
from typing import Any, Generic, Protocol, TypeVar

from ._bundle import BatchLimits
from ._errors import ClosedError
from ._feed import Feed
from ._native import lib

T = TypeVar("T")

_ADVANCING = {"FOR_ITER", "GET_ANEXT"}
_DISCARDING = {"POP_TOP", "POP_ITER", "FOR_ITER", "END_FOR", "END_ASYNC_FOR"} | {
    f"{verb}_{place}"
    for verb in ("STORE", "DELETE")
    for place in ("FAST", "NAME", "GLOBAL", "DEREF")
}
_GENERATOR = inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR


def _instruction(frame: FrameType) -> str:
    code, index = frame.f_code.co_code, frame.f_lasti
    while code[index] == dis.EXTENDED_ARG:
        index += 2
    return dis.opname[code[index]]


def _is_raising(frame: FrameType) -> bool:
    instruction = _instruction(frame)
    # A generator that passes events on is closed at its `yield`, however its own caller ended.
    if frame.f_code.co_flags & _GENERATOR and instruction in ("YIELD_VALUE", "RESUME"):
        return False
    return instruction not in _DISCARDING


class _Consumer(Protocol):
    _feed: Feed

    @property
    def closed(self) -> bool: ...

    def _receive(self, timeout_ms: int, limits: BatchLimits | None, loop: object) -> Any: ...

    async def _receive_async(
        self, timeout_ms: int, limits: BatchLimits | None, loop: object
    ) -> Any: ...


class Loop(Generic[T]):
    """Yields events or batches. While it exists, what is in hand is being worked on."""

    def __init__(self, consumer: _Consumer, limits: BatchLimits | None) -> None:
        self._consumer = consumer
        self._limits = limits
        # The `id` of the frame whose loop this is, or 0. A reference would keep its locals alive.
        self._frame: int | None = None

    def _note_frame(self) -> None:
        frame = sys._getframe(1).f_back
        self._frame = id(frame) if frame and _instruction(frame) in _ADVANCING else 0

    def __del__(self) -> None:
        if self._frame is not None and not sys.is_finalizing():
            frame = sys._getframe().f_back
            raised = frame is not None and id(frame) == self._frame and _is_raising(frame)
            self._consumer._feed.end_loop(id(self), raised)

    def __iter__(self) -> "Loop[T]":
        # A second `for` over the same batches must not acknowledge the one that the first left.
        return Loop(self._consumer, self._limits) if self._limits else self

    def __next__(self) -> T:
        if self._frame is None:
            self._note_frame()
        try:
            received: T = self._consumer._receive(lib.NCS_FOREVER, self._limits, self)
        except ClosedError:
            if self._consumer.closed:
                raise StopIteration from None
            raise
        return received

    def __aiter__(self) -> "Loop[T]":
        return self.__iter__()

    def __anext__(self) -> Coroutine[Any, Any, T]:
        if self._frame is None:
            self._note_frame()
        return self._next_async()

    async def _next_async(self) -> T:
        try:
            received: T = await self._consumer._receive_async(lib.NCS_FOREVER, self._limits, self)
        except ClosedError:
            if self._consumer.closed:
                raise StopAsyncIteration from None
            raise
        return received
