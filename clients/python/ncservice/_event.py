"""What comes with a message: who published it, when, and with what header and data."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from ._errors import InvalidError
from ._native import call, decode, ffi, lib
from ._outcome import HANDLED, Outcome, Settleable, reply_with
from ._types import opaque_type
from ._values import HeaderValue, Value, read_header, read_properties, time_of

if TYPE_CHECKING:
    from typing_extensions import Buffer

Handler = Callable[[Any, "Event"], object]
Settler = Callable[["Event", Outcome], None]
_Envelope = tuple[str, dict[str, HeaderValue], dict[str, Value], bool]


@dataclass(frozen=True, slots=True)
class Source:
    """Where an event comes from, and of what type it is. Many events share one."""

    channel: str
    domain: str
    type: str
    supplier: str
    to_responder: bool
    supplier_id: str = ""


class Event(Settleable):
    """An event apart from its decoded message. It may be kept for as long as you like."""

    __slots__ = (
        "_body",
        "_envelope",
        "_settler",
        "_source",
        "accepted_ns",
        "count",
        "deliveries",
        "position",
        "redelivered",
        "time_ns",
    )

    def __init__(
        self,
        source: Source,
        time_ns: int,
        count: int,
        redelivered: bool,
        envelope: bytes | _Envelope,
        body: bytes | memoryview,
        position: int,
        deliveries: int,
        settler: Settler | None,
        accepted_ns: int = 0,
    ) -> None:
        self._source = source
        self._envelope = envelope
        self._body = body
        self._settler = settler
        self.time_ns = time_ns
        """When it was published, in nanoseconds since 1970 UTC."""
        self.accepted_ns = accepted_ns
        """When the service accepted it, likewise. It is 0 from a service of release 0.1.0."""
        self.count = count
        """How many events of this type its supplier had published, this one included."""
        self.redelivered = redelivered
        """Whether it may have been handled before."""
        self.position = position
        """Its place in the channel. A consumer opened with `after` starts just past it."""
        self.deliveries = deliveries
        """Which try this is, from 1."""

    @property
    def body(self) -> bytes:
        """The message as it travelled. If that came as a view, the first use copies it."""
        body = self._body
        if not isinstance(body, bytes):
            body = self._body = bytes(body)
        return body

    @property
    def channel(self) -> str:
        return self._source.channel

    @property
    def domain(self) -> str:
        return self._source.domain

    @property
    def type(self) -> str:
        """The message's full name."""
        return self._source.type

    @property
    def supplier(self) -> str:
        """The name of the supplier that published it."""
        return self._source.supplier

    @property
    def supplier_id(self) -> str:
        """32 hex digits that tell suppliers of one name apart, as in a `SupplierNotice`."""
        return self._source.supplier_id

    @property
    def time(self) -> datetime:
        """When it was published, in UTC and to the microsecond."""
        return time_of(self.time_ns)

    @property
    def accepted(self) -> datetime | None:
        """When the service accepted it, by the service's clock. Replays and history go by this.

        It is None from a service of release 0.1.0.
        """
        return time_of(self.accepted_ns) if self.accepted_ns else None

    @property
    def name(self) -> str:
        """The event's name, or ""."""
        return self._opened()[0]

    @property
    def header(self) -> dict[str, HeaderValue]:
        """The variable header. Timeout is a timedelta, and StartTime and StopTime are datetimes."""
        return self._opened()[1]

    @property
    def data(self) -> dict[str, Value]:
        """The filterable data."""
        return self._opened()[2]

    @property
    def is_request(self) -> bool:
        """Whether it was made as a request, also for an ordinary consumer, which cannot answer."""
        return self._opened()[3]

    def reply(self, message: Message) -> None:
        """Settles a responder's request with this reply, as returning it from a handler does."""
        self._answer(reply_with(message))

    def reply_bytes(self, type_name: str, body: "Buffer" = b"") -> None:
        """`reply` for a type with no schema."""
        self._answer(HANDLED._replace(reply=(opaque_type(type_name), bytes(memoryview(body)))))

    def _answer(self, outcome: Outcome) -> None:
        if not self._source.to_responder:
            raise InvalidError("only a consumer that was opened with respond=True can reply")
        self._settle(outcome)

    def _opened(self) -> _Envelope:
        envelope = self._envelope
        if isinstance(envelope, bytes):
            envelope = self._envelope = _read(envelope) if envelope else ("", {}, {}, False)
        return envelope

    def _settle(self, outcome: Outcome) -> None:
        if self._settler is None:
            raise InvalidError("a copy of an event cannot be settled; settle the original")
        self._settler(self, outcome)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as for another process, has no tie to the consumer."""
        head = (self._source, self.time_ns, self.count, self.redelivered, self._envelope)
        return Event, (*head, self.body, self.position, self.deliveries, None, self.accepted_ns)

    def __repr__(self) -> str:
        return f'<Event {self.type} number {self.count} of "{self.supplier}" on "{self.channel}">'


def _read(envelope: bytes) -> _Envelope:
    opened = ffi.new("ncs_envelope **")
    try:
        call(lib.ncs_envelope_open, envelope, len(envelope), opened)
        parts = opened[0]
        return (
            decode(parts.name),
            read_header(parts.header, parts.header_count),
            read_properties(parts.data, parts.data_count),
            bool(parts.request),
        )
    finally:
        lib.ncs_envelope_close(opened)
