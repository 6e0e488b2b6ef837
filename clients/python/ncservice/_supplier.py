"""Publishing, and making requests."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from ._buffer import borrow, publish_borrowed
from ._client import Attachment, Client, StateCallback, relay_state
from ._handle import Handle, handle_of
from ._native import call, callback, check, decode, ffi, in_thread, lib, prepare_thread, this_thread
from ._records import Fate, SupplierStats
from ._request import Request
from ._types import encode, opaque_type, type_of
from ._values import (
    Duration,
    HeaderValue,
    Struct,
    Value,
    amount,
    integer,
    optional_text,
    optional_wait,
    read_stats,
    write_properties,
)

if TYPE_CHECKING:
    from typing_extensions import Buffer

FateCallback = Callable[[Fate, range, str], object]
QueuedCallback = Callable[[range, str], object]
Header = Mapping[str, HeaderValue]
Data = Mapping[str, Value]

# Options with nothing set but `number`. Making them anew is a quarter of a plain event's cost.
_spare_options: list[tuple[Any, Any]] = []

# The most that publish_all gathers for one call.
_RUN_EVENTS = 256
_RUN_BYTES = 256 * 1024

# Below this, copying a body costs less than finding its address.
_WORTH_LENDING = 8192


@callback("ncs_fate_fn *")
def _relay_fate(fate: int, first: int, count: int, reason: Any, user: Any) -> None:
    if handle := handle_of(user):
        handle.tell("on_fate", Fate(fate), range(first, first + count), decode(reason))


@callback("ncs_queued_fn *")
def _relay_queued(first: int, count: int, reason: Any, user: Any) -> None:
    if handle := handle_of(user):
        handle.tell("on_queued", range(first, first + count), decode(reason))


def callback_options(
    handle: Handle,
    on_state: StateCallback | None,
    on_fate: FateCallback | None,
    on_queued: QueuedCallback | None,
) -> dict[str, object]:
    return {
        "on_state": handle.listen("on_state", on_state, relay_state),
        "on_fate": handle.listen("on_fate", on_fate, _relay_fate),
        "on_queued": handle.listen("on_queued", on_queued, _relay_queued),
        "user": handle.user,
    }


def _new_options() -> tuple[Any, Any]:
    number = ffi.new("uint64_t *")
    return Struct("ncs_publish_options", number=number).pointer, number


def _write_envelope(
    options: Any, domain: str | None, name: str | None, header: Header | None, data: Data | None
) -> list[object]:
    """Returns the memory that `options` then points to."""
    kept = [optional_text("domain", domain), optional_text("name", name)]
    options.domain, options.name = kept
    options.header = write_properties("header", header, kept)
    options.header_count = len(kept[-1])
    options.data = write_properties("data", data, kept)
    options.data_count = len(kept[-1])
    return kept


def send(
    function: Callable[..., int],
    handle: Handle,
    kind: Any,
    body: Any,
    domain: str | None,
    name: str | None,
    header: Header | None,
    data: Data | None,
) -> int:
    """Publishes one event, and returns its number. This is `call` spelt out, for speed."""
    plain = domain is None and name is None and header is None and data is None
    try:
        options, number = pair = _spare_options.pop() if plain else _new_options()
    except IndexError:
        options, number = pair = _new_options()
    if not plain:
        _kept = _write_envelope(options, domain, name, header, data)
    if not this_thread.prepared:
        prepare_thread()
    status = function(handle.pointer, kind, body, len(body), options)
    if status or this_thread.raised is not None:
        check(status)
    result: int = number[0]
    if plain:
        _spare_options.append(pair)
    return result


def opaque(type_name: str, body: "Buffer") -> tuple[Any, Any]:
    """The type, and the body as libncs takes it."""
    kind = opaque_type(type_name)
    if type(body) is bytes:
        return kind, body
    view = memoryview(body)
    if view.nbytes >= _WORTH_LENDING and view.c_contiguous:
        return kind, ffi.from_buffer(view)
    return kind, bytes(view)


class Supplier(Attachment):
    """Publishes events on one channel. Threads may share it, and each keeps its order.

    `timeout` is for its calls that are given none, and for closing, which flushes and raises if any
    event was not accepted.
    """

    def __init__(
        self,
        channel: str,
        client: Client | None = None,
        *,
        name: str | None = None,
        buffer_size: int | None = None,
        timeout: Duration | None = None,
        group: str | None = None,
        on_state: StateCallback | None = None,
        on_fate: FateCallback | None = None,
        on_queued: QueuedCallback | None = None,
    ) -> None:
        super().__init__(channel, client, timeout)
        handle = self._new_handle("supplier", "supplier")
        options = Struct(
            "ncs_supplier_options",
            name=optional_text("name", name),
            buffer_size=amount("buffer_size", buffer_size),
            timeout_ms=optional_wait("timeout", timeout),
            group=optional_text("group", group),
            **callback_options(handle, on_state, on_fate, on_queued),
        )
        self._open(handle, options)

    def publish(
        self,
        message: Message,
        *,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> int:
        """Puts an event in the buffer, waiting only if that is full or the type is new.

        Returns the event's number, from 1, by which `on_fate` and `on_queued` tell of it.
        """
        kind, body = type_of(type(message)), encode(message)
        return send(lib.ncs_publish_bytes, self._handle, kind, body, domain, name, header, data)

    def publish_bytes(
        self,
        type_name: str,
        body: "Buffer" = b"",
        *,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> int:
        """`publish` for a type with no schema, whose body is any bytes, memoryview or array.

        The body is copied once, or twice if it is not contiguous.
        """
        kind, body = opaque(type_name, body)
        return send(lib.ncs_publish_bytes, self._handle, kind, body, domain, name, header, data)

    def borrow(self, size: int) -> memoryview:
        """Lends `size` bytes to fill for `publish_buffer`. They may at first hold an earlier event.

        The memory is reused only when no view, slice or array of it is left.
        """
        return borrow(self._handle.pointer, integer("size", size, 0, 2**63 - 1))

    def publish_buffer(
        self,
        type_name: str,
        filled: "Buffer",
        *,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> int:
        """`publish_bytes` with no copy, for what `borrow` gave or an array over all of that.

        Consumers read those very bytes, so do not write to them afterwards.
        """
        kind, view = opaque_type(type_name), memoryview(filled)
        return send(publish_borrowed, self._handle, kind, view, domain, name, header, data)

    @property
    def max_event_size(self) -> int:
        """The most bytes in an event of its channel, as the service last said."""
        return int(lib.ncs_supplier_max_event_size(self._handle.pointer))

    def publish_all(
        self,
        messages: Iterable[Message],
        *,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> None:
        """Publishes each in turn, many to a call of libncs, and stops at the first that fails.

        The events before that one are published, and `stats().published` counts them. It gathers up
        to 256 before any leaves, so do not give it a slow generator.
        """
        options = Struct("ncs_publish_options").pointer
        _kept = _write_envelope(options, domain, name, header, data)
        bodies: list[bytes] = []
        kind, size = None, 0
        try:
            for message in messages:
                next_kind = type_of(type(message))
                if next_kind is not kind or len(bodies) == _RUN_EVENTS or size >= _RUN_BYTES:
                    self._publish_run(kind, bodies, options)
                    kind, size = next_kind, 0
                bodies.append(encode(message))
                size += len(bodies[-1])
        finally:
            self._publish_run(kind, bodies, options)

    def _publish_run(self, kind: Any, bodies: list[bytes], options: Any) -> None:
        """Empties `bodies` whatever happens, so that none is published twice."""
        joined, sizes = b"".join(bodies), list(map(len, bodies))
        bodies.clear()
        if sizes:
            run = (kind, joined, sizes, len(sizes), options, ffi.new("size_t *"))
            call(lib.ncs_publish_many, self._handle.pointer, *run)

    def request(
        self,
        message: Message,
        reply_class: type[Message] | None = None,
        *,
        timeout: Duration | None = None,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> Any:
        """Has one responder handle the message, and returns the reply.

        That is a `reply_class`, if one is given. Otherwise it is decoded with its own schema, and
        is bytes if it has none, or None if it is empty.

        Raises RequestFailedError, NotBegunError or MaybeBegunError. Any other Error means that
        nothing was sent. Ctrl-C does not withdraw the request: if it may have been begun, the
        KeyboardInterrupt's cause is a MaybeBegunError.
        """
        content = type_of(type(message)), encode(message)
        return self._request(content, reply_class, timeout, domain, name, header, data).wait()

    async def request_async(
        self,
        message: Message,
        reply_class: type[Message] | None = None,
        *,
        timeout: Duration | None = None,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> Any:
        """`request` that awaits the reply, on no thread. Like `publish`, it blocks for a new type.

        Cancelling it does not withdraw the request, which may still be begun until its timeout.
        """
        content = type_of(type(message)), encode(message)
        request = self._request(content, reply_class, timeout, domain, name, header, data)
        return await request.wait_async()

    def request_bytes(
        self,
        type_name: str,
        body: "Buffer" = b"",
        reply_class: type[Message] | None = None,
        *,
        timeout: Duration | None = None,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> Any:
        """`request` for a type with no schema."""
        content = opaque(type_name, body)
        return self._request(content, reply_class, timeout, domain, name, header, data).wait()

    async def request_bytes_async(
        self,
        type_name: str,
        body: "Buffer" = b"",
        reply_class: type[Message] | None = None,
        *,
        timeout: Duration | None = None,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> Any:
        """`request_async` for a type with no schema."""
        content = opaque(type_name, body)
        request = self._request(content, reply_class, timeout, domain, name, header, data)
        return await request.wait_async()

    def _request(
        self,
        content: tuple[Any, Any],
        reply_class: type[Message] | None,
        timeout: Duration | None,
        *envelope: Any,
    ) -> Request:
        options = Struct("ncs_publish_options")
        options.kept += _write_envelope(options.pointer, *envelope)
        return Request(self._handle, *content, options, self._wait(timeout), reply_class)

    def flush(self, timeout: Duration | None = None) -> None:
        """Waits until all events so far are accepted. If time runs out they stay in the buffer."""
        call(lib.ncs_flush, self._handle.pointer, self._wait(timeout))

    async def flush_async(self, timeout: Duration | None = None) -> None:
        """`flush` without blocking the event loop."""
        await in_thread(lambda: self.flush(timeout))

    def finish(self, timeout: Duration | None = None) -> None:
        """Flushes, gives up on the rest and leaves the channel. Raises unless all were accepted."""
        call(lib.ncs_supplier_finish, self._handle.pointer, self._wait(timeout))

    def await_worker(self, timeout: Duration | None = None) -> None:
        """Waits until a worker of this supplier's `group` is ready for one more event."""
        call(lib.ncs_supplier_await_worker, self._handle.pointer, self._wait(timeout))

    def stats(self) -> SupplierStats:
        get = lib.ncs_supplier_get_stats
        return read_stats(SupplierStats, "ncs_supplier_stats", get, self._handle.pointer)
