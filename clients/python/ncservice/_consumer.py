"""Subscribing, and getting events in handlers or in a loop."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, TypeVar, cast, overload

from google.protobuf.message import Message

from ._batch import Batch
from ._bundle import BatchLimits, Bundles, Subscription, release_subscription, subscriptions
from ._client import Attachment, Client, StateCallback, relay_state
from ._dispatch import Dispatcher
from ._errors import InvalidError, TimedOutError
from ._event import Event, Handler
from ._feed import Feed
from ._handle import handle_of, new_number
from ._loop import Loop
from ._native import attempt, call, callback, check, decode, ffi, in_thread, lib
from ._outcome import HANDLED, put_back
from ._records import (
    ConsumerStats,
    Discard,
    From,
    Loss,
    Run,
    State,
    SupplierChange,
    SupplierNotice,
)
from ._types import name_of, type_of
from ._values import (
    Duration,
    Struct,
    amount,
    choice,
    integer,
    joined,
    milliseconds,
    nanoseconds,
    optional_text,
    position,
    rate,
    read_loss,
    read_stats,
    text,
    time_of,
)

M = TypeVar("M", bound=Message)


@callback("ncs_loss_fn *")
def _relay_loss(loss: Any, user: Any) -> None:
    if handle := handle_of(user):
        handle.tell("on_loss", read_loss(loss))


@callback("ncs_run_fn *")
def _relay_run(run: int, _channel: Any, user: Any) -> None:
    if handle := handle_of(user):
        handle.tell("on_run", Run(run))


@callback("ncs_supplier_notice_fn *")
def _relay_supplier(told: Any, user: Any) -> None:
    if handle := handle_of(user):
        notice = SupplierNotice(
            kind=SupplierChange(told.kind),
            channel=decode(told.channel),
            supplier=decode(told.supplier) if told.supplier else None,
            host=decode(told.host) if told.host else None,
            pid=told.pid or None,
            id=decode(told.id) if told.id else None,
            type=decode(told.type) if told.type else None,
            time=time_of(told.time),
            present=told.present,
            missed=told.missed,
            message=decode(told.message),
        )
        handle.tell("on_supplier", notice)


def _start_options(start: From | datetime) -> dict[str, int]:
    if isinstance(start, datetime):
        return {"from": lib.NCS_FROM_TIME, "from_time": nanoseconds("from_", start)}
    return {"from": choice("from_", start, From)}


def check_filter(expression: str) -> None:
    """Checks a filter's syntax, with no client. InvalidError names the column of a mistake."""
    call(lib.ncs_filter_check, text("filter", expression))


class Consumer(Attachment):
    """Gets the events of a channel, a pattern such as "ANT_*", or a list of those.

    Subscribe, and then call `ready`. Handlers run one at a time on a thread of the consumer's own.
    If its subscriptions have no handlers, take the events with `for`, `async for` or `receive`.

    With `explicit_ack`, moving on from an event does not acknowledge it. The program settles each
    with `Event.acknowledge`, `retry` or `reject`, on any thread and in any order.

    With `respond`, it gets only requests. The reply is what a handler returns, or `Event.reply`.
    In a loop, moving on without a reply sends an empty one, and a request that would be put back or
    stay owed gives its caller MaybeBegunError. A request's timeout is checked just before the
    handler starts, on its event loop if it is async, or just before a loop gives it to you.

    `on_state` hears of the consumer as a whole, and `on_channel_state` of each channel of a pattern
    or a list. `on_loss`, `on_run` and `on_supplier` run where handlers do, or inside a loop's wait,
    and cannot be `async def`. To loop over a consumer with `on_supplier`, subscribe before `ready`.
    """

    def __init__(
        self,
        channel: str | Iterable[str],
        client: Client | None = None,
        *,
        name: str | None = None,
        durable: str | None = None,
        group: str | None = None,
        from_: From | datetime = From.NOW,
        after: int | None = None,
        resubscribe: bool = False,
        max_deliveries: int | None = None,
        explicit_ack: bool = False,
        watch: bool = False,
        max_events: int | None = None,
        discard: Discard | None = None,
        prefetch: int | None = None,
        latest: bool = False,
        max_rate: float | None = None,
        respond: bool = False,
        on_state: StateCallback | None = None,
        on_channel_state: Callable[[str, State, str], object] | None = None,
        on_loss: Callable[[Loss], object] | None = None,
        on_run: Callable[[Run], object] | None = None,
        on_supplier: Callable[[SupplierNotice], object] | None = None,
    ) -> None:
        super().__init__(joined(channel), client)
        handle = self._new_handle("consumer", "consumer")
        for_channels = handle.listen("on_channel_state", on_channel_state, relay_state)
        options = Struct(
            "ncs_consumer_options",
            name=optional_text("name", name),
            durable=optional_text("durable", durable),
            group=optional_text("group", group),
            after=position("after", after),
            resubscribe=bool(resubscribe),
            max_deliveries=amount("max_deliveries", max_deliveries),
            watch=bool(watch),
            max_events=amount("max_events", max_events),
            discard=choice("discard", discard, Discard),
            prefetch=amount("prefetch", prefetch, bits=32),
            latest=bool(latest),
            max_rate=rate("max_rate", max_rate),
            respond=bool(respond),
            polled=True,
            on_state=handle.listen("on_state", on_state, relay_state) or for_channels,
            on_loss=handle.listen("on_loss", on_loss, _relay_loss),
            on_run=handle.listen("on_run", on_run, _relay_run),
            on_supplier=handle.listen("on_supplier", on_supplier, _relay_supplier),
            user=handle.user,
            **_start_options(from_),
        )
        self._bundles = Bundles(handle, bool(respond))
        self._feed = Feed(handle, self._bundles, bool(explicit_ack))
        self._dispatcher = Dispatcher(handle, self._bundles, bool(explicit_ack))
        self._subscribing = threading.RLock()
        self._has_handlers: bool | None = None
        self._is_subscribed = False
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
        view: bool = False,
    ) -> int | None: ...

    def subscribe(
        self,
        kind: type[Message] | str,
        handler: Handler | None = None,
        *,
        domain: str | None = None,
        filter: str | None = None,
        view: bool = False,
    ) -> int | None:
        """Subscribes to a message class, or to a type name with * wildcards.

        By name, messages are decoded with their supplier's schema, and are bytes if it has none.
        With `view`, each is a read-only memoryview of its body, which may be kept. A body
        under 256 KiB is copied all the same.

        Subscribing to the same type and domain again replaces the handler and the filters. Returns
        the id of `filter`, if there is one.

        An exception from the handler is a retry. An `async def` handler is awaited on the event
        loop that is running now, or else on one of the consumer's own.

        A responder's handler returns the reply, and its exception is an error reply. If a plain
        function returns a coroutine that cannot start before the request's timeout, the coroutine
        is dropped, and the caller gets MaybeBegunError.
        """
        if handler is not None:
            _check_handler(handler)
        return self._subscribe(kind, handler, None, domain, filter, view)

    def subscribe_batch(
        self,
        kind: type[M] | str,
        handler: Callable[[Batch[M]], object],
        *,
        max_batch: int | None = None,
        max_wait: Duration = 0,
        domain: str | None = None,
        filter: str | None = None,
        view: bool = False,
    ) -> int | None:
        """`subscribe` with a handler that takes a `Batch` of consecutive events.

        It is called when the batch is full, when its first event has waited for `max_wait`, or when
        the next event is for another subscription. The channel's MaximumBatchSize is both the
        default and the limit of `max_batch`. On a channel with none, the default is 1024.
        """
        _check_handler(handler)
        wait_ms = milliseconds("max_wait", max_wait)
        limits = BatchLimits(0, wait_ms) if max_batch is None else self._limits(max_batch, wait_ms)
        return self._subscribe(kind, handler, limits, domain, filter, view)

    def _limits(self, max_batch: int, wait_ms: int) -> BatchLimits:
        """A request waits for no other, as each has a timeout of its own."""
        size = integer("max_batch", max_batch, 1, 2**31 - 1)
        return BatchLimits(1 if self._bundles.responds else size, wait_ms)

    def _subscribe(
        self,
        kind: type[Message] | str,
        handler: Callable[..., object] | None,
        limits: BatchLimits | None,
        domain: str | None,
        filter: str | None,
        view: bool,
    ) -> int | None:
        pointer, name = self._handle.pointer, text("the type name", name_of(kind))
        message_class = None if isinstance(kind, str) else kind
        if view and message_class:
            raise InvalidError("a view is not decoded, so subscribe with the type's name")
        loop = asyncio._get_running_loop()
        subscription = Subscription(message_class, handler, limits, loop, bool(view))
        filter_id = ffi.new("uint64_t *")
        options = Struct(
            "ncs_subscribe_options",
            domain=optional_text("domain", domain),
            filter=optional_text("filter", filter),
            type=ffi.NULL if isinstance(kind, str) else type_of(kind),
            release=release_subscription,
            filter_id=filter_id,
            max_batch=limits.size if limits else 0,
        )
        with self._subscribing:
            if self._has_handlers not in (None, handler is not None):
                raise InvalidError(
                    "either every subscription of a consumer has a handler, or none has; "
                    "open a second consumer for the others"
                    if self._is_subscribed
                    else "to loop over a consumer with on_supplier, subscribe before ready()"
                )
            number, user = new_number()
            subscriptions[number] = subscription
            arguments = (pointer, name, ffi.NULL, user, options.pointer)
            status = attempt(lib.ncs_subscribe_bytes, *arguments)
            if status:
                del subscriptions[number]
            elif self._has_handlers is None:
                self._start(handler is not None)
            check(status)
            self._is_subscribed = True
            self._dispatcher.note(subscription)
        return filter_id[0] or None

    def _start(self, has_handlers: bool) -> None:
        self._has_handlers = has_handlers
        if has_handlers:
            self._handle.before_close = self._dispatcher.before_close
            self._dispatcher.start(f"ncservice {self._channel}")
        else:
            self._handle.before_close = self._feed.before_close

    def subscribe_all(
        self,
        handler: Handler | None = None,
        *,
        domain: str | None = None,
        filter: str | None = None,
        view: bool = False,
    ) -> int | None:
        """Subscribes to the types that have no other subscription: `subscribe("*", ...)`."""
        return self.subscribe("*", handler, domain=domain, filter=filter, view=view)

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
        if "on_supplier" in self._handle.callbacks:
            with self._subscribing:
                if self._has_handlers is None:  # a watchdog needs a thread for its notices
                    self._start(has_handlers=True)

    def suspend(self) -> None:
        """Stops delivery after the event under way. Events stay owed until `resume`."""
        call(lib.ncs_consumer_suspend, self._handle.pointer)

    def resume(self) -> None:
        call(lib.ncs_consumer_resume, self._handle.pointer)

    def drain(self, timeout: Duration | None = None) -> None:
        """Waits until all that is owed now has been handled, told as lost or made a dead letter."""
        self._dispatcher.check_drain(blocking=True)
        self._feed.before_drain()
        self._drain(self._wait(timeout))

    async def drain_async(self, timeout: Duration | None = None) -> None:
        """`drain` without blocking the event loop."""
        self._dispatcher.check_drain(blocking=False)
        self._feed.before_drain()
        await in_thread(lambda: self._drain(self._wait(timeout)))

    def _drain(self, timeout_ms: int) -> None:
        pointer = self._handle.pointer
        # Until the first subscription, a thread for handlers could start and take the same bundles.
        with self._subscribing if self._has_handlers is None else contextlib.nullcontext():
            self._bundles.drains.append(None)
            try:
                if self._has_handlers:
                    call(lib.ncs_consumer_drain, pointer, timeout_ms)
                else:
                    self._feed.drain(timeout_ms)
            finally:
                self._bundles.drains.pop()

    def stats(self) -> ConsumerStats:
        return read_stats(
            ConsumerStats,
            "ncs_consumer_stats",
            lib.ncs_consumer_get_stats,
            self._handle.pointer,
            handler_errors=self._dispatcher.errors.count,
        )

    # Loops

    def _check_receivable(self) -> None:
        if self._has_handlers is not False:
            raise InvalidError("to receive events or loop over them, subscribe with no handler")

    def _prepare(self) -> None:
        self._check_receivable()
        if not self._is_ready:
            self.ready()

    async def _prepare_async(self) -> None:
        self._check_receivable()
        if not self._is_ready:
            await in_thread(self.ready)

    def _receive(self, timeout_ms: int, limits: BatchLimits | None, loop: object = None) -> Any:
        self._prepare()
        return self._feed.receive(timeout_ms, limits, loop)

    async def _receive_async(
        self, timeout_ms: int, limits: BatchLimits | None, loop: object = None
    ) -> Any:
        await self._prepare_async()
        return await self._feed.receive_async(timeout_ms, limits, loop)

    def receive(self, timeout: Duration | None = None) -> tuple[Any, Event]:
        """Acknowledges the event in hand, and waits for the next message and event."""
        return cast("tuple[Any, Event]", self._receive(self._wait(timeout), None))

    async def receive_async(self, timeout: Duration | None = None) -> tuple[Any, Event]:
        """`receive` without blocking the event loop."""
        return cast("tuple[Any, Event]", await self._receive_async(self._wait(timeout), None))

    def receive_batch(self, max_batch: int, timeout: Duration | None = None) -> Batch[Any]:
        """Returns when it has `max_batch` events, or at the timeout with those that have come.

        The batch may be empty. Use it in a `with` block, or settle it. If it is unsettled when you
        ask for more, it is put back.
        """
        limits = self._limits(max_batch, self._wait(timeout))
        self._prepare()
        try:
            return cast("Batch[Any]", self._receive(limits.wait_ms, limits.from_now()))
        except TimedOutError:
            return Batch([])

    async def receive_batch_async(
        self, max_batch: int, timeout: Duration | None = None
    ) -> Batch[Any]:
        """`receive_batch` without blocking the event loop."""
        limits = self._limits(max_batch, self._wait(timeout))
        await self._prepare_async()
        try:
            return cast("Batch[Any]", await self._receive_async(limits.wait_ms, limits.from_now()))
        except TimedOutError:
            return Batch([])

    def batches(self, *, max_batch: int = 1024, max_wait: Duration = 0) -> Loop[Batch[Any]]:
        """For `for` or `async for`. A batch is acknowledged when that loop asks for the next.

        It comes when it is full, or when its first event has waited for `max_wait`. Leaving the
        loop does not acknowledge the last batch, even with `break`.
        """
        return Loop(self, self._limits(max_batch, milliseconds("max_wait", max_wait)))

    def acknowledge(self) -> None:
        """Counts the event or batch in hand as handled now, and not when the next is asked for."""
        self._feed.release(HANDLED)

    def put_back(
        self, reason: str | BaseException = "the program put it back", delay: Duration | None = None
    ) -> None:
        """Makes the event or batch in hand come again: after `delay`, or a growing pause."""
        self._feed.release(put_back(reason, delay))

    def __iter__(self) -> Iterator[tuple[Any, Event]]:
        """Yields (message, event) until the program closes the consumer."""
        return Loop(self, None)

    def __aiter__(self) -> AsyncIterator[tuple[Any, Event]]:
        return Loop(self, None)


def _check_handler(handler: object) -> None:
    if not callable(handler):
        raise TypeError(f"the handler must be callable, not {type(handler).__name__}")
