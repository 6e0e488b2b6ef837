"""Taking a consumer's events from libncs a bundle at a time, and reading them."""

import asyncio
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Any, NamedTuple

from google.protobuf.message import Message

from ._buffer import keep_body
from ._dynamic import class_of
from ._event import Event, Settler, Source
from ._handle import Handle, number_of
from ._hold import Hold
from ._native import attempt, callback, check, decode, ffi, lib
from ._outcome import HANDLED, Outcome, failure
from ._parsing import PARSE_ERRORS, parse_alike, parse_each, parser_of

# ncs_bundle_item: kind, time, count, envelope, body, end, redelivered
ITEM = struct.Struct("QqQIIII")
_MOST_KINDS = 16384
# A supplier gives an event of this size a batch to itself.
_LARGE = 256 * 1024


class BatchLimits(NamedTuple):
    size: int
    """For a handler, 0 leaves it to libncs."""
    wait_ms: int
    since: float | None = None
    """When the wait began, by time.monotonic; by default when the first event came."""

    def from_now(self) -> "BatchLimits":
        return self._replace(since=monotonic())


@dataclass(frozen=True, eq=False)
class Subscription:
    message_class: type[Message] | None
    handler: Any
    batch: BatchLimits | None
    loop: asyncio.AbstractEventLoop | None
    """The event loop that was running when it was made."""
    view: bool


# By number, until libncs releases them: after the last bundle that can name them.
subscriptions: dict[int, Subscription] = {}


@callback("void(void *)")
def release_subscription(user: Any) -> None:
    subscriptions.pop(number_of(user), None)


_Kind = tuple[Source, Callable[[Any], Any], Subscription, type[Message] | None]


class Contents:
    """A copy of a bundle, from which events can be made after libncs has freed it.

    A large body is left where it is, and `data` ends before it. Only the last item can have one.
    """

    __slots__ = ("accepted", "data", "deliveries", "items", "large", "large_index", "positions")

    def __init__(self, lent: Any) -> None:
        count, size = lent.count, lent.size
        self.items: bytes = ffi.buffer(lent.items, count * ITEM.size)[:]
        self.positions = memoryview(ffi.buffer(lent.positions, count * 8)[:]).cast("Q")
        self.deliveries: int = lent.deliveries
        self.accepted: int = lent.accepted
        self.large: bytes | memoryview = b""
        self.large_index = -1
        if size >= _LARGE and size - lent.items[count - 1].body >= _LARGE:
            size = lent.items[count - 1].body
            self.large, self.large_index = keep_body(lent, count - 1), count - 1
        self.data: bytes = ffi.buffer(lent.bytes, size)[:]

    def large_body(self, view: bool) -> bytes | memoryview:
        """Unless a view is wanted, the first call copies it and lets go of libncs's memory."""
        if not view:
            self.large = bytes(self.large)
        return self.large

    def kinds(self, first: int, end: int) -> list[int]:
        return memoryview(self.items).cast("Q")[5 * first : 5 * end : 5].tolist()

    def bodies(self, first: int, end: int) -> list[Any]:
        data, words = self.data, memoryview(self.items).cast("I")[10 * first : 10 * end]
        starts, stops = words[7::10].tolist(), words[8::10].tolist()
        return [data[start:stop] for start, stop in zip(starts, stops, strict=True)]


class Part(NamedTuple):
    """What one bundle adds to a batch: its items from `first` on, one for each message."""

    messages: list[Any]
    sources: dict[int, Source]
    contents: Contents
    first: int
    hold: Hold

    def event(self, index: int) -> Event:
        contents, at = self.contents, self.first + index
        item = ITEM.unpack_from(contents.items, at * ITEM.size)
        kind, time, count, envelope, start, end, redelivered = item
        return Event(
            self.sources[kind],
            time,
            count,
            redelivered != 0,
            contents.data[envelope:start],
            contents.large if at == contents.large_index else contents.data[start:end],
            contents.positions[at],
            contents.deliveries,
            partial(self.hold.settle_event, index),
            contents.accepted,
        )


class Bundles:
    """One consumer's bundles, for one thread at a time.

    `_lent` is None as soon as the bundle is given back, even by a signal handler that closes the
    consumer, so it is looked at anew before each use.
    """

    def __init__(self, handle: Handle, responds: bool) -> None:
        self.responds = responds
        self._handle = handle
        self._slot = ffi.new("ncs_bundle **")
        self._lent: Any = None
        self._contents: Contents | None = None
        self._count = 0
        self._done = 0
        self._kinds: dict[int, _Kind] = {}
        self.drains: list[object] = []
        """One entry for each drain under way, which a batch is not to keep waiting."""

    def take(self, timeout_ms: int, most: int | None = None) -> None:
        self.finish()
        arguments = (self._handle.pointer, most or 2**32 - 1, timeout_ms, self._slot)
        check(attempt(lib.ncs_bundle_take_up_to, *arguments))
        lent = self._slot[0]
        self._contents, self._count, self._done = Contents(lent), lent.count, 0
        self._lent = self._slot[0] or None

    def finish(self, outcome: Outcome | None = None) -> None:
        """Gives the bundle back, if one is out, with an outcome for the event of the last `peek`.

        The other events that are not done come again.
        """
        self._lent = self._contents = None
        if self._slot[0] and not self._handle.inherited:
            if outcome is None:
                lib.ncs_bundle_finish(self._slot, ffi.NULL)
            else:
                said = outcome.prepare(self._slot[0], self._handle.logger)
                lib.ncs_bundle_finish_with(self._slot, *said)
            check(0)

    def recall(self) -> None:
        """Gives the events back but keeps the memory, for code that a signal has interrupted."""
        self._lent = None
        if self._slot[0]:
            lib.ncs_bundle_hold(self._slot[0], 0)

    def forget_handlers(self) -> None:
        self._kinds.clear()

    # One event at a time

    def peek(self, settler: Settler | None) -> tuple[Any, Event, Subscription] | None:
        """What is next, or None when a new bundle is needed."""
        contents, done = self._contents, self._done
        if contents is None or self._lent is None or self._lent.stop or done == self._count:
            return None
        item = ITEM.unpack_from(contents.items, done * ITEM.size)
        kind, time, count, envelope, start, end, redelivered = item
        data = contents.data
        known = self._kinds.get(kind) or self._learn(kind, done)
        if known is None:
            return None
        source, parse, subscription, _ = known
        is_large = done == contents.large_index
        body = contents.large_body(subscription.view) if is_large else data[start:end]
        try:
            message = parse(body)
        except PARSE_ERRORS as cause:
            self._drop(f'the body of a {source.type} from "{source.supplier}": {cause}')
            return None
        event = Event(
            source,
            time,
            count,
            redelivered != 0,
            data[envelope:start],
            body,
            contents.positions[done],
            contents.deliveries,
            settler,
            contents.accepted,
        )
        return message, event, subscription

    def max_batch(self) -> int:
        """The most events for the batch handler of the event of the last `peek`."""
        return 1 if self._lent is None else int(lib.ncs_bundle_max_batch(self._lent, self._done))

    def begin(self) -> bool:
        """False if the event of the last `peek` is a request whose timeout has passed."""
        return self._lent is not None and bool(lib.ncs_bundle_begin(self._lent))

    def settle(self, outcome: Outcome) -> None:
        """Settles the event of the last `peek`. Unless it is just handled, that ends the bundle."""
        if outcome is not HANDLED:
            self.finish(outcome)
            return
        self._done += 1
        if self._lent is not None:
            self._lent.done = self._done

    def _drop(self, reason: str) -> None:
        self.finish(failure(lib.NCS_OUTCOME_UNREADABLE, reason))

    def _learn(self, kind: int, index: int) -> _Kind | None:
        """None if such events cannot be read. If this one is next, it is then dropped."""
        told = ffi.new("ncs_bundle_kind *")
        # A signal handler that closes the consumer clears `_lent`, but keeps the bundle's memory.
        if (lent := self._lent) is None:
            return None
        lib.ncs_bundle_describe(lent, index, told)
        channel = decode(lib.ncs_bundle_channel(lent))
        name = decode(lib.ncs_type_name(told.type))
        supplier, supplier_id = decode(told.supplier), decode(lent.supplier_id)
        source = Source(channel, decode(told.domain), name, supplier, self.responds, supplier_id)
        subscription = subscriptions.get(number_of(told.user))
        if subscription is None:  # a signal handler has just closed the consumer
            return None
        view = subscription.view
        try:
            message_class = None if view else subscription.message_class or class_of(told.type)
        except (TypeError, ValueError, LookupError) as cause:
            if index == self._done:
                self._drop(f"protobuf refuses the schema of {name}: {cause}")
            return None
        if len(self._kinds) >= _MOST_KINDS:
            self._kinds.clear()
        parse: Callable[[Any], Any] = memoryview if view else parser_of(message_class)
        self._kinds[kind] = known = (source, parse, subscription, message_class)
        return known

    # Holding

    def _hold(self, count: int) -> Hold | None:
        lent, self._lent = self._lent, None
        if lent is None:
            return None
        check(lib.ncs_bundle_hold(lent, count))
        self._slot[0] = ffi.NULL
        return Hold(self._handle, lent, self._done, count)

    def hold_event(self, event: Event) -> Hold | None:
        """Leaves the event of the last `peek` for the program to settle, and ends the bundle."""
        hold = self._hold(1)
        if hold:
            event._settler = partial(hold.settle_event, 0)
        return hold

    def hold_part(self, most: int, only: Subscription | None) -> Part | None:
        """Holds the event of the last `peek` and those after it, and ends the bundle.

        It stops before an event that is unreadable, or is for another subscription than `only`.
        """
        contents, first = self._contents, self._done
        if contents is None:
            return None
        kinds = contents.kinds(first, first + most)
        sources, parsers, classes = {}, {}, {}
        alike = kinds.count(kinds[0]) == len(kinds)  # the usual case, and quicker to find out
        for kind in kinds[:1] if alike else dict.fromkeys(kinds):
            index = kinds.index(kind)
            known = self._kinds.get(kind) or self._learn(kind, first + index)
            if known is None or only not in (None, known[2]):
                del kinds[index:]
                break
            sources[kind], parsers[kind], _, classes[kind] = known
        bodies = contents.bodies(first, first + len(kinds))
        if first <= contents.large_index < first + len(kinds):
            bodies[-1] = contents.large_body(parsers[kinds[-1]] is memoryview)
        if len(set(classes.values())) == 1 and memoryview not in parsers.values():
            messages = parse_alike(classes[kinds[0]], bodies)
        else:
            messages = parse_each([parsers[kind] for kind in kinds], bodies)
        hold = self._hold(len(messages))
        return Part(messages, sources, contents, first, hold) if hold else None
