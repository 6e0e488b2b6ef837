"""Publishing from a thread that must never wait for the service."""

from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from ._client import Attachment, Client, StateCallback
from ._native import call, in_thread, lib
from ._records import Overflow, RealtimeStats
from ._supplier import (
    Data,
    FateCallback,
    Header,
    QueuedCallback,
    callback_options,
    opaque,
    send,
)
from ._types import encode, name_of, type_of
from ._values import (
    Duration,
    Struct,
    amount,
    choice,
    interval,
    optional_text,
    optional_wait,
    read_stats,
)

if TYPE_CHECKING:
    from typing_extensions import Buffer


class RealtimeSupplier(Attachment):
    """A supplier that writes to a ring, from which a thread of libncs sends.

    Publishing never waits for the service. Python itself still allocates and takes the GIL.
    """

    def __init__(
        self,
        channel: str,
        client: Client | None = None,
        *,
        name: str | None = None,
        capacity: int | None = None,
        max_event_size: int | None = None,
        overflow: Overflow = Overflow.REJECT_NEW,
        send_interval: Duration | None = None,
        buffer_size: int | None = None,
        timeout: Duration | None = None,
        on_state: StateCallback | None = None,
        on_fate: FateCallback | None = None,
        on_queued: QueuedCallback | None = None,
    ) -> None:
        super().__init__(channel, client, timeout)
        # libncs knows a declared type by its address, so these must outlast type_of's cache.
        self._declared: dict[type[Message] | str, Any] = {}
        handle = self._new_handle("realtime", "real-time supplier")
        options = Struct(
            "ncs_realtime_options",
            name=optional_text("name", name),
            capacity=amount("capacity", capacity),
            max_event_size=amount("max_event_size", max_event_size),
            overflow=choice("overflow", overflow, Overflow),
            send_interval_ms=interval("send_interval", send_interval),
            buffer_size=amount("buffer_size", buffer_size),
            timeout_ms=optional_wait("timeout", timeout),
            **callback_options(handle, on_state, on_fate, on_queued),
        )
        self._open(handle, options)

    def declare(self, kind: type[Message] | str, *, domain: str | None = None) -> None:
        """Prepares for events of a class, or of a type name for `publish_bytes`. This may wait."""
        name_of(kind)
        declared = self._declared.setdefault(kind, type_of(kind))
        domain_text = optional_text("domain", domain)
        call(lib.ncs_realtime_declare_bytes, self._handle.pointer, declared, domain_text)

    def publish(
        self,
        message: Message,
        *,
        domain: str | None = None,
        name: str | None = None,
        header: Header | None = None,
        data: Data | None = None,
    ) -> int:
        """Puts an event of a declared type in the ring, and returns its number."""
        kind = self._declared.get(type(message)) or type_of(type(message))
        function = lib.ncs_realtime_publish_bytes
        return send(function, self._handle, kind, encode(message), domain, name, header, data)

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
        """`publish` for a type with no schema, whose body is any bytes."""
        kind, body = opaque(type_name, body)
        kind = self._declared.get(type_name, kind)
        function = lib.ncs_realtime_publish_bytes
        return send(function, self._handle, kind, body, domain, name, header, data)

    @property
    def queue_length(self) -> int:
        """How many events wait in the ring."""
        return int(lib.ncs_realtime_queue_length(self._handle.pointer))

    def flush(self, timeout: Duration | None = None) -> None:
        """Waits until all events so far are accepted. Dropped events fail it once."""
        call(lib.ncs_realtime_flush, self._handle.pointer, self._wait(timeout))

    async def flush_async(self, timeout: Duration | None = None) -> None:
        """`flush` without blocking the event loop."""
        await in_thread(lambda: self.flush(timeout))

    def finish(self, timeout: Duration | None = None) -> None:
        """Flushes, gives up on the rest and leaves the channel. Raises unless all were accepted."""
        call(lib.ncs_realtime_finish, self._handle.pointer, self._wait(timeout))

    def stats(self) -> RealtimeStats:
        get = lib.ncs_realtime_get_stats
        return read_stats(RealtimeStats, "ncs_realtime_stats", get, self._handle.pointer)
