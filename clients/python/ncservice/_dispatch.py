"""Running a consumer's handlers on a thread of its own, and reporting how each call ended."""

import asyncio
import inspect
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any

from google.protobuf.message import Message

from ._batch import Batch, Gathering
from ._bundle import BatchLimits, Bundles, Subscription
from ._coroutines import Call, OverdueError, OwnLoop, UnfinishedError
from ._error_log import ErrorLog
from ._errors import ClosedError, InvalidError, TimedOutError
from ._event import Event
from ._handle import Busy, Handle
from ._native import lib
from ._outcome import (
    HANDLED,
    NOT_BEGUN,
    Outcome,
    Reject,
    Retry,
    outcome_of,
    put_back,
    reply_with,
    too_late,
)
from ._request import EMPTY_REPLY
from ._types import opaque_type

_Begin = Callable[[], bool]


class Dispatcher:
    def __init__(self, handle: Handle, bundles: Bundles, explicit: bool) -> None:
        self.errors = ErrorLog(handle.logger)
        self._handle = handle
        self._bundles = bundles
        self._explicit = explicit
        self._gathering = Gathering(bundles)
        self._thread: threading.Thread | None = None
        # The event that a handler has from the bundle that is out, and what it has said of that.
        self._lent: Event | None = None
        self._said: Outcome | None = None
        # The events that a handler has after they were held.
        self._held: Event | Batch[Any] | None = None
        self._call: Call | None = None
        self._own_loop: OwnLoop | None = None
        self._handler_loops: weakref.WeakSet[asyncio.AbstractEventLoop] = weakref.WeakSet()

    def start(self, name: str) -> None:
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    # On the consumer's thread, which ends with the consumer

    def _run(self) -> None:
        try:
            self._dispatch()
        except ClosedError:
            pass  # libncs has told on_state or the log, unless the program closed it itself
        except UnfinishedError:
            self._give_up()
        finally:
            self._lent = self._held = None
            self._bundles.finish()
            self._bundles.forget_handlers()
            if self._own_loop and not self._handle.inherited:
                self._own_loop.stop(self._call)
            self._call = None

    def _dispatch(self) -> None:
        bundles, handle, settler = self._bundles, self._handle, self._settle_lent
        # Holding gives the rest of a bundle back, so this asks for what the last handler took.
        most = singly = 1 if self._explicit else None
        responds = bundles.responds
        message: Any
        event: Any
        while not handle.inherited and not handle.closed:
            following = bundles.peek(settler)
            if following is None:
                message = event = result = None  # a view that the program has dropped can go
                bundles.take(lib.NCS_FOREVER, most)
                continue
            message, event, subscription = following
            most = singly
            if subscription.batch:
                most = bundles.max_batch()
                batch = self._gather(subscription, subscription.batch._replace(size=most))
                self._handle_held(subscription, batch, batch._begin, batch)
                del batch  # under explicit acknowledgement, only the program is to keep it
            elif not self._explicit:
                self._said, self._lent = None, event
                try:
                    outcome = HANDLED
                    if responds:
                        outcome = self._respond(subscription, self._begin_lent, message, event)
                    elif (result := subscription.handler(message, event)) is not None:
                        self._await(result, subscription)
                except BaseException as raised:
                    outcome = self._judge(raised, event)
                self._lent = None
                bundles.settle(self._said or outcome)
            elif hold := bundles.hold_event(event):
                self._handle_held(subscription, event, hold.begin, message, event)
                del following, event, hold

    def _begin_lent(self) -> bool:
        return self._said is not None or self._bundles.begin()

    def _settle_lent(self, event: Event, outcome: Outcome) -> None:
        if self._lent is event:
            self._said = self._said or outcome
        elif outcome is not HANDLED:
            raise too_late()

    def _gather(self, subscription: Subscription, limits: BatchLimits) -> Batch[Any]:
        bundles, gathering, idle = self._bundles, self._gathering, False
        gathering.add(limits, subscription)
        while not gathering.is_complete(limits, idle):
            try:
                bundles.take(gathering.time_to_wait(limits), limits.size - gathering.size)
                idle = False
            except TimedOutError:
                idle = True
            if following := bundles.peek(None):
                if following[2] is not subscription:
                    break
                gathering.add(limits, subscription)
        # If this batch is retried, the events after it must wait.
        bundles.finish()
        return gathering.batch()

    def _handle_held(
        self,
        subscription: Subscription,
        held: Event | Batch[Any],
        begin: _Begin,
        *arguments: object,
    ) -> None:
        # This is set first, so that a close either waits for the handler or keeps it from starting.
        self._held = held
        if self._handle.closed:
            return
        try:
            outcome = HANDLED
            if self._bundles.responds:
                outcome = self._respond(subscription, begin, *arguments)
            else:
                self._await(subscription.handler(*arguments), subscription)
        except BaseException as raised:
            outcome = self._judge(raised, held)
        if not self._handle.inherited:
            self._conclude(outcome)

    def _respond(self, subscription: Subscription, begin: _Begin, *arguments: object) -> Outcome:
        if not begin():
            return NOT_BEGUN
        try:
            result = self._await(subscription.handler(*arguments), subscription, begin)
        except OverdueError:
            if inspect.iscoroutinefunction(subscription.handler):
                return NOT_BEGUN
            # The function that made the coroutine has run, so "not begun" could be untrue. Setting
            # a reply makes libncs forget its refusal, and the outcome then counts.
            doubt = put_back("its timeout passed before the handler's coroutine could start")
            return doubt._replace(reply=(opaque_type(EMPTY_REPLY), b""))
        # A handler that passes the request on may return anything, such as a future.
        if result is None or (self._explicit and not isinstance(result, Message)):
            return HANDLED
        return reply_with(result)

    def _conclude(self, outcome: Outcome) -> None:
        held = self._held
        if held is not None and not (self._explicit and outcome is HANDLED):
            (held._conclude if isinstance(held, Batch) else held._settle)(outcome)
        self._held = None

    def _await(
        self, result: object, subscription: Subscription, begin: _Begin | None = None
    ) -> object:
        """A handler is async if it returns a coroutine, as a lambda around an `async def` does."""
        if not isinstance(result, Coroutine):
            return result
        loop = subscription.loop
        if loop is None:
            self._own_loop = self._own_loop or OwnLoop(f"{threading.current_thread().name} asyncio")
            loop = self._own_loop.loop
        self._handler_loops.add(loop)
        self._call = Call(self._handle, result, loop, begin)
        return self._call.wait()

    def _judge(self, raised: BaseException, subject: object) -> Outcome:
        if isinstance(raised, UnfinishedError):
            raise raised
        if not isinstance(raised, Retry | Reject):
            if observer := self._handle.observer:
                observer._on_failure(raised, f"the handler of {subject!r}")
            self.errors.add(raised, subject)
        return outcome_of(raised)

    def _give_up(self) -> None:
        """Leaves the events of a handler that cannot finish owed."""
        handle = self._handle
        lib.ncs_consumer_abandon(handle.pointer)
        self._bundles.finish(self._said if self._lent else None)
        self._lent = None
        if not handle.closed:
            handle.logger.error(
                "closing the %s, as its handler's event loop is closed", handle.title
            )
            handle.close_quietly()

    # On the program's threads

    def note(self, subscription: Subscription) -> None:
        if subscription.loop and inspect.iscoroutinefunction(subscription.handler):
            self._handler_loops.add(subscription.loop)

    def is_busy(self) -> bool:
        return self._lent is not None or self._held is not None

    def _is_in_handler(self) -> bool:
        call, loop = self._call, asyncio._get_running_loop()
        if call and call.loop is loop:
            return call.task is not None and call.task is asyncio.current_task(loop)
        return threading.current_thread() is self._thread

    def check_drain(self, blocking: bool) -> None:
        if self._is_in_handler():
            raise InvalidError("a handler cannot drain its own consumer")
        if blocking and asyncio._get_running_loop() in self._handler_loops:
            raise InvalidError(
                "drain() would block the event loop that the consumer's handlers need; "
                "use `await drain_async()`"
            )

    def before_close(self, succeeded: bool, blocking: bool) -> Busy | None:
        if self._held is None and not self._explicit:
            lib.ncs_consumer_mark_unbegun(self._handle.pointer)  # at most a batch is being gathered
        call = self._call
        on_its_loop = call is not None and call.loop is asyncio._get_running_loop()
        if self._is_in_handler():
            self._close_from_handler(succeeded, call if on_its_loop else None)
        elif call and on_its_loop and blocking and call.end(UnfinishedError()) and call.task:
            # The handler could go on only after this close, which therefore cannot wait for it.
            call.task.cancel()
        return lambda: self._held is not None

    def _close_from_handler(self, succeeded: bool, call: Call | None) -> None:
        """As in C, a handler that closes its own consumer has finished with its events."""
        if call:
            call.end(None if succeeded else UnfinishedError())
        elif not succeeded:
            self._give_up()
            self._held = None
        elif self._lent is not None:
            self._bundles.finish(self._said or HANDLED)
        else:
            self._conclude(HANDLED)
