"""Subscribing, and getting events in handlers or in a loop."""

import contextlib
import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import datetime
from typing import Any, TypeVar, overload

from google.protobuf.message import Message

from ._bundle import Bundles, Subscription, release_subscription, subscriptions
from ._client import Attachment, Client, StateCallback, relay_state
from ._errors import ClosedError, InvalidError
from ._event import Event, Handler
from ._feed import Feed
from ._handle import handle_of, new_number
from ._native import attempt, call, callback, check, decode, ffi, in_thread, lib
from ._records import ConsumerStats, Discard, From, Loss, LossReason, Run
from ._types import name_of, type_of
from ._values import (
    Duration,
    Struct,
    amount,
    choice,
    integer,
    nanoseconds,
    optional_text,
    read_stats,
    text,
)

M = TypeVar("M", bound=Message)


@callback("ncs_loss_fn *")
def _relay_loss(loss: Any, user: Any) -> None:
    if handle := handle_of(user):
        reason, count = LossReason(loss.reason), loss.count or None
        handle.tell("on_loss", Loss(reason, count, decode(loss.channel), decode(loss.message)))


@callback("ncs_run_fn *")
def _relay_run(run: int, _channel: Any, user: Any) -> None:
    if handle := handle_of(user):
        handle.tell("on_run", Run(run))


def _start_options(start: From | datetime) -> dict[str, int]:
    if isinstance(start, datetime):
        return {"from": lib.NCS_FROM_TIME, "from_time": nanoseconds("from_", start)}
    return {"from": choice("from_", start, From)}


def check_filter(expression: str) -> None:
    """Checks a filter's syntax, with no client. InvalidError names the column of a mistake."""
    call(lib.ncs_filter_check, text("filter", expression))


class Consumer(Attachment):
    """Gets the events of one channel. Subscribe, and then call `ready`.

    Handlers run one at a time on a thread of the consumer's own. If its subscriptions have no
    handlers, take the events with `for`, `async for` or `receive` instead.
    """

    def __init__(
        self,
        channel: str,
        client: Client | None = None,
        *,
        name: str | None = None,
        durable: str | None = None,
        group: str | None = None,
        from_: From | datetime = From.NOW,
        watch: bool = False,
        max_events: int | None = None,
        discard: Discard | None = None,
        prefetch: int | None = None,
        on_state: StateCallback | None = None,
        on_loss: Callable[[Loss], object] | None = None,
        on_run: Callable[[Run], object] | None = None,
    ) -> None:
        super().__init__(channel, client)
        handle = self._new_handle("consumer", "consumer")
        options = Struct(
            "ncs_consumer_options",
            name=optional_text("name", name),
            durable=optional_text("durable", durable),
            group=optional_text("group", group),
            watch=bool(watch),
            max_events=amount("max_events", max_events),
            discard=choice("discard", discard, Discard),
            prefetch=amount("prefetch", prefetch, bits=32),
            polled=True,
            on_state=handle.listen("on_state", on_state, relay_state),
            on_loss=handle.listen("on_loss", on_loss, _relay_loss),
            on_run=handle.listen("on_run", on_run, _relay_run),
            user=handle.user,
            **_start_options(from_),
        )
        self._bundles = Bundles(handle, channel)
        self._feed = Feed(handle, self._bundles)
        self._subscribing = threading.RLock()
        self._has_handlers: bool | None = None
        self._is_ready = False
        self._open(handle, options)

    # Subscriptions

    @overload
    def subscribe(
        self,
        kind: type[M],
        handler: Callable[[M, Event], object] | None = None,
        *,
        domain: str | None = None,
        filter: str | None = None,
    ) -> int | None: ...

    @overload
    def subscribe(
        self,
        kind: str,
        handler: Handler | None = None,
        *,
        domain: str | None = None,
        filter: str | None = None,
    ) -> int | None: ...

    def subscribe(
        self,
        kind: type[Message] | str,
        handler: Handler | None = None,
        *,
        domain: str | None = None,
        filter: str | None = None,
    ) -> int | None:
        """Subscribes to a message class, or to a type name with * wildcards.

        By name, messages are decoded with their supplier's schema, and are bytes if it has none.
        Subscribing to the same type and domain again replaces the handler and the filters. Returns
        the id of `filter`, if there is one.
        """
        pointer, name = self._handle.pointer, text("the type name", name_of(kind))
        _check_handler(handler)
        filter_id = ffi.new("uint64_t *")
        options = Struct(
            "ncs_subscribe_options",
            domain=optional_text("domain", domain),
            filter=optional_text("filter", filter),
            type=ffi.NULL if isinstance(kind, str) else type_of(kind),
            release=release_subscription,
            filter_id=filter_id,
        )
        with self._subscribing:
            if self._has_handlers not in (None, handler is not None):
                raise InvalidError(
                    "either every subscription of a consumer has a handler, or none has; "
                    "open a second consumer for the others"
                )
            number, user = new_number()
            subscriptions[number] = Subscription(None if isinstance(kind, str) else kind, handler)
            arguments = (pointer, name, ffi.NULL, user, options.pointer)
            status = attempt(lib.ncs_subscribe_bytes, *arguments)
            if status:
                del subscriptions[number]
            elif self._has_handlers is None:
                self._start(handler is not None)
            check(status)
        return filter_id[0] or None

    def _start(self, has_handlers: bool) -> None:
        self._has_handlers = has_handlers
        if has_handlers:
            name = f"ncservice {self._channel}"
            threading.Thread(target=self._bundles.run_handlers, name=name, daemon=True).start()
        else:
            self._handle.before_close = self._feed.before_close

    def subscribe_all(
        self,
        handler: Handler | None = None,
        *,
        domain: str | None = None,
        filter: str | None = None,
    ) -> int | None:
        """Subscribes to the types that have no other subscription: `subscribe("*", ...)`."""
        return self.subscribe("*", handler, domain=domain, filter=filter)

    def _named(self, kind: type[Message] | str, domain: str | None) -> tuple[Any, ...]:
        name = text("the type name", name_of(kind))
        return self._handle.pointer, name, optional_text("domain", domain)

    def unsubscribe(self, kind: type[Message] | str, *, domain: str | None = None) -> None:
        """Removes the subscription that was made with this class or name, and domain."""
        call(lib.ncs_unsubscribe, *self._named(kind, domain))

    def add_filter(
        self, kind: type[Message] | str, expression: str, *, domain: str | None = None
    ) -> int:
        """Adds a filter to a subscription, and returns its id. An event must match any one."""
        filter_id = ffi.new("uint64_t *")
        call(lib.ncs_filter_add, *self._named(kind, domain), text("filter", expression), filter_id)
        return int(filter_id[0])

    def remove_filter(self, filter_id: int) -> None:
        checked = integer("the filter's id", filter_id, 0, 2**64 - 1)
        call(lib.ncs_filter_remove, self._handle.pointer, checked)

    # Flow

    def ready(self) -> None:
        """Once this returns, every matching event that the channel accepts is owed."""
        call(lib.ncs_consumer_ready, self._handle.pointer)
        self._is_ready = True

    def suspend(self) -> None:
        """Stops delivery after the event under way. Events stay owed until `resume`."""
        call(lib.ncs_consumer_suspend, self._handle.pointer)

    def resume(self) -> None:
        call(lib.ncs_consumer_resume, self._handle.pointer)

    def drain(self, timeout: Duration | None = None) -> None:
        """Waits until all that is owed now has been handled, or told as lost."""
        self._feed.before_drain()
        self._drain(self._wait(timeout))

    async def drain_async(self, timeout: Duration | None = None) -> None:
        """`drain` without blocking the event loop."""
        self._feed.before_drain()
        await in_thread(lambda: self._drain(self._wait(timeout)))

    def _drain(self, timeout_ms: int) -> None:
        pointer = self._handle.pointer
        # Until the first subscription, a thread for handlers could start and take the same bundles.
        with self._subscribing if self._has_handlers is None else contextlib.nullcontext():
            if self._has_handlers:
                call(lib.ncs_consumer_drain, pointer, timeout_ms)
            else:
                self._feed.drain(timeout_ms)

    def stats(self) -> ConsumerStats:
        return read_stats(
            ConsumerStats,
            "ncs_consumer_stats",
            lib.ncs_consumer_get_stats,
            self._handle.pointer,
            handler_errors=self._bundles.handler_errors,
        )

    # Loops

    def _check_receivable(self) -> None:
        if self._has_handlers is not False:
            raise InvalidError("to receive events or loop over them, subscribe with no handler")

    def _receive(self, timeout_ms: int, loop: object = None) -> tuple[Any, Event]:
        self._check_receivable()
        if not self._is_ready:
            self.ready()
        return self._feed.receive(timeout_ms, loop)

    async def _receive_async(self, timeout_ms: int, loop: object = None) -> tuple[Any, Event]:
        self._check_receivable()
        if not self._is_ready:
            await in_thread(self.ready)
        return await self._feed.receive_async(timeout_ms, loop)

    def receive(self, timeout: Duration | None = None) -> tuple[Any, Event]:
        """Acknowledges the event in hand, and waits for the next message and event."""
        return self._receive(self._wait(timeout))

    async def receive_async(self, timeout: Duration | None = None) -> tuple[Any, Event]:
        """`receive` without blocking the event loop."""
        return await self._receive_async(self._wait(timeout))

    def acknowledge(self) -> None:
        """Counts the event in hand as handled now, and not when the next is asked for."""
        self._feed.release(handled=True)

    def put_back(self) -> None:
        """Makes the event in hand come again, marked as redelivered."""
        self._feed.release(handled=False)

    def __iter__(self) -> Iterator[tuple[Any, Event]]:
        """Yields (message, event) until the program closes the consumer."""
        return _Loop(self)

    def __aiter__(self) -> AsyncIterator[tuple[Any, Event]]:
        return _Loop(self)


def _check_handler(handler: object) -> None:
    if handler is not None and not callable(handler):
        raise TypeError(f"the handler must be callable, not {type(handler).__name__}")
    if inspect.iscoroutinefunction(handler):
        raise TypeError("a handler cannot be async; subscribe with none, and use `async for`")


class _Loop:
    """One `for` or `async for`. While it exists, the event in hand is being worked on."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer = consumer

    def __iter__(self) -> "_Loop":
        return self

    def __next__(self) -> tuple[Any, Event]:
        try:
            return self._consumer._receive(lib.NCS_FOREVER, self)
        except ClosedError:
            if self._consumer.closed:
                raise StopIteration from None
            raise

    def __aiter__(self) -> "_Loop":
        return self

    async def __anext__(self) -> tuple[Any, Event]:
        try:
            return await self._consumer._receive_async(lib.NCS_FOREVER, self)
        except ClosedError:
            if self._consumer.closed:
                raise StopAsyncIteration from None
            raise
