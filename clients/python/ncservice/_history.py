"""History queries: the events that channels retain, as an iterator."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable
from datetime import datetime
from logging import Logger
from typing import TYPE_CHECKING, Any

from google.protobuf.message import Message

from ._bundle import ITEM
from ._client import Attachment, Client
from ._dynamic import class_of
from ._errors import ConflictError, InvalidError
from ._event import Event, Source
from ._handle import Handle, handle_of
from ._native import call, callback, decode, ffi, in_thread, lib
from ._outcome import Outcome
from ._parsing import PARSE_ERRORS, parser_of
from ._records import Loss, LossReason
from ._types import name_of, type_of
from ._values import Struct, amount, joined, nanoseconds, optional_text, position, read_loss

if TYPE_CHECKING:
    from typing_extensions import Self

_Item = tuple[Any, Event]


class _Query(Handle):
    """A query of libncs, with what has been taken from it and not yet given to the program.

    libncs frees the query when the last reference to its pointer goes, so closing may race with a
    call that holds one. It has no parent: closing the client must make it fail, and not just end.
    """

    def __init__(self, channel: str, logger: Logger, message_class: type[Message] | None) -> None:
        super().__init__("history", f'history of channel "{channel}"', logger)
        self.ready: deque[_Item | Loss] = deque()
        self.is_exhausted = False
        self._class = message_class
        self._taking = threading.Lock()
        self._taken = ffi.new("ncs_history_bundle **")
        # By the schema that was offered: how to parse its bodies, or why they cannot be read.
        self._parsers: dict[Any, Callable[[bytes], Any] | str] = {}
        # By channel: how many events were unreadable since the last good one, and the first cause.
        self._unreadable: dict[str, tuple[int, str]] = {}

    def _own(self, pointer: Any) -> Any:
        slot, getpid, pid = ffi.new("ncs_history **", pointer), os.getpid, os.getpid()
        return ffi.gc(pointer, lambda _: getpid() == pid and lib.ncs_history_close(slot))

    def _close_natively(self) -> int:
        self._pointer = ffi.NULL
        return 0

    def pop(self) -> _Item | None:
        """The next event that is ready. The losses before it are told first."""
        while self.ready and self.pointer:
            item = self.ready.popleft()
            if not isinstance(item, Loss):
                return item
            if "on_loss" in self.callbacks:
                self.tell("on_loss", item)
            else:
                self.logger.warning("%s", item.message)
        return None

    def has_ended(self) -> bool:
        """For when nothing is ready."""
        if self.is_exhausted and not self.ready:
            self.close()
        return self.closed

    def take(self) -> None:
        """A bundle stays in `_taken` until all of it is ready, so an interrupt loses no event."""
        pointer = self.pointer
        with self._taking:
            if self.ready or self.is_exhausted or not pointer:
                return
            if not self._taken[0]:
                call(lib.ncs_history_take, pointer, self._taken)
            unreadable = self._unreadable.copy()
            is_end = not self._taken[0]
            items = _losses(unreadable) if is_end else self._read(self._taken[0], unreadable)
            self._taken[0], self._unreadable, self.is_exhausted = ffi.NULL, unreadable, is_end
            self.ready += items

    def _parser(self, offered: Any) -> Callable[[bytes], Any] | str:
        try:
            if self._class:
                call(lib.ncs_type_check_readable, offered, type_of(self._class))
            return parser_of(self._class or class_of(offered))
        except ConflictError as cause:
            return str(cause)
        except (TypeError, ValueError, LookupError) as cause:
            return f"protobuf refuses the schema of {decode(lib.ncs_type_name(offered))}: {cause}"

    def _read(self, taken: Any, unreadable: dict[str, tuple[int, str]]) -> list[_Item | Loss]:
        kind, events, channel = taken.kind, taken.events, decode(taken.channel)
        name = decode(lib.ncs_type_name(kind.type))
        supplier, supplier_id = decode(kind.supplier), decode(events.supplier_id)
        source = Source(channel, decode(kind.domain), name, supplier, False, supplier_id)
        if kind.type not in self._parsers:
            self._parsers[kind.type] = self._parser(kind.type)
        parse = self._parsers[kind.type]

        def skip(count: int, cause: str) -> None:
            earlier, first_cause = unreadable.get(channel, (0, cause))
            unreadable[channel] = earlier + count, first_cause

        items: list[_Item | Loss] = []
        if isinstance(parse, str):
            skip(events.count, parse)
            return items
        data, accepted = ffi.buffer(events.bytes, events.size), events.accepted
        rows = ITEM.iter_unpack(ffi.buffer(events.items, events.count * ITEM.size))
        for row, place in zip(rows, ffi.unpack(events.positions, events.count), strict=True):
            _, time, count, envelope, start, end, _ = row
            body = data[start:end]
            try:
                message = parse(body)
            except PARSE_ERRORS as cause:
                skip(1, f"a body does not parse as {name}: {cause}")
                continue
            if unreadable:
                items += _losses(unreadable)
            head = data[envelope:start]
            event = Event(source, time, count, False, head, body, place, 1, _refuse, accepted)
            items.append((message, event))
        return items


def _losses(unreadable: dict[str, tuple[int, str]]) -> list[_Item | Loss]:
    """Empties `unreadable` into one loss for each channel."""
    losses: list[_Item | Loss] = []
    for channel, (count, cause) in unreadable.items():
        lack = f'the history of channel "{channel}" lacks {count} of its events'
        message = f"{lack}, which cannot be read: {cause}"
        losses.append(Loss(LossReason.UNREADABLE, count, channel, message))
    unreadable.clear()
    return losses


def _refuse(_event: Event, _outcome: Outcome) -> None:
    raise InvalidError("the event came from no consumer, so it cannot be settled")


@callback("ncs_loss_fn *")
def _queue_loss(loss: Any, user: Any) -> None:
    """The program hears of it once libncs has returned, and so may make any call."""
    if isinstance(query := handle_of(user), _Query):
        query.ready.append(read_loss(loss))


def _bound(what: str, time: datetime | None) -> int:
    """libncs reads 0 as no bound, and no event was accepted by 1970."""
    if not isinstance(time, datetime | None):
        raise TypeError(f"{what} must be a datetime, not {type(time).__name__}")
    return 0 if time is None else max(nanoseconds(what, time), 1)


class History(Attachment):
    """Yields (message, event) for the retained events of a channel, a pattern or a list of those.

    It gives those accepted at `from_` or later and before `until`, merged by that time, and then
    ends. `type` is a message class, or a type name with * wildcards. By name, messages are decoded
    with their supplier's schema, and are bytes if it has none.

    `on_loss` is told what the answer lacks; without it, that is logged. After an exception, the
    iteration goes on from the same event. One thread or task at a time may iterate.
    """

    def __init__(
        self,
        channel: str | Iterable[str],
        client: Client | None = None,
        *,
        from_: datetime | None = None,
        until: datetime | None = None,
        type: type[Message] | str = "*",
        domain: str | None = None,
        filter: str | None = None,
        last: int | None = None,
        after: int | None = None,
        before: int | None = None,
        kept: bool = False,
        on_loss: Callable[[Loss], object] | None = None,
    ) -> None:
        super().__init__(joined(channel), client)
        message_class = None if isinstance(type, str) else type
        self._query = query = _Query(self._channel, self._client._handle.logger, message_class)
        options = Struct(
            "ncs_history_options",
            from_time=_bound("from_", from_),
            until_time=_bound("until", until),
            type=optional_text("the type name", name_of(type)),
            domain=optional_text("domain", domain),
            filter=optional_text("filter", filter),
            last=amount("last", last),
            after=position("after", after),
            before=position("before", before),
            kept=bool(kept),
            on_loss=query.listen("on_loss", on_loss, _queue_loss),
            user=query.user,
        )
        self._open(query, options)
        query.pop()  # tells the losses that are known already

    def __iter__(self) -> "Self":
        return self

    def __next__(self) -> tuple[Any, Event]:
        while (item := self._query.pop()) is None:
            if self._query.has_ended():
                raise StopIteration
            self._query.take()
        return item

    def __aiter__(self) -> "Self":
        return self

    async def __anext__(self) -> tuple[Any, Event]:
        while (item := self._query.pop()) is None:
            if self._query.has_ended():
                raise StopAsyncIteration
            await in_thread(self._query.take)
        return item
