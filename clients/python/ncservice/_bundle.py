"""Taking a consumer's events from libncs a bundle at a time, and running handlers on them."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError, Message

from ._dynamic import class_of
from ._errors import ClosedError
from ._event import Event, Handler, Source
from ._handle import Handle, number_of
from ._native import attempt, callback, check, decode, ffi, lib

# ncs_bundle_item: kind, time, count, envelope, body, end, redelivered
ITEM = struct.Struct("QqQIIII")
_MOST_KINDS = 4096


@dataclass(frozen=True)
class Subscription:
    message_class: type[Message] | None
    handler: Handler | None


# By number, until libncs releases them: after the last bundle that can name them.
subscriptions: dict[int, Subscription] = {}


@callback("void(void *)")
def release_subscription(user: Any) -> None:
    subscriptions.pop(number_of(user), None)


_Kind = tuple[Source, Callable[[bytes], Any], Any]


class Bundles:
    """One consumer's bundles, for one thread at a time.

    `_lent` is None as soon as the bundle is given back, even by a signal handler that closes the
    consumer, so it is looked at anew before each use.
    """

    def __init__(self, handle: Handle, channel: str) -> None:
        self.handler_errors = 0
        self._handle = handle
        self._channel = channel
        self._slot = ffi.new("ncs_bundle **")
        self._lent: Any = None
        self._items: list[tuple[int, ...]] = []
        self._bytes = b""
        self._done = 0
        self._kinds: dict[int, _Kind] = {}

    def take(self, timeout_ms: int) -> None:
        self.finish()
        check(attempt(lib.ncs_bundle_take, self._handle.pointer, timeout_ms, self._slot))
        lent = self._slot[0]
        self._items = list(ITEM.iter_unpack(ffi.buffer(lent.items, lent.count * ITEM.size)))
        self._bytes = ffi.buffer(lent.bytes, lent.size)[:]
        self._done = 0
        self._lent = self._slot[0] or None

    def finish(self, unreadable: str | None = None) -> None:
        """Gives the bundle back, if one is out. Its events that are not done come again."""
        self._lent = None
        if self._slot[0] and not self._handle.inherited:
            cause = ffi.NULL if unreadable is None else unreadable.encode(errors="replace")
            lib.ncs_bundle_finish(self._slot, cause)
            check(0)

    def peek(self) -> tuple[Any, Event, Any] | None:
        """The message, event and handler that are next, or None when a new bundle is needed."""
        if self._lent is None or self._lent.stop or self._done == len(self._items):
            return None
        kind, time, count, envelope, start, end, redelivered = self._items[self._done]
        data = self._bytes
        body = data[start:end]
        known = self._kinds.get(kind) or self._learn(kind)
        if known is None:
            return None
        source, parse, handler = known
        try:
            message = parse(body)
        # protobuf's implementations differ in what they raise for bad text and deep nesting.
        except (DecodeError, UnicodeDecodeError, RecursionError) as cause:
            self.finish(f'the body of a {source.type} from "{source.supplier}": {cause}')
            return None
        event = Event(source, time, count, redelivered != 0, data[envelope:start], body)
        return message, event, handler

    def advance(self) -> None:
        """Counts the event of the last `peek` as handled."""
        self._done += 1
        if self._lent is not None:
            self._lent.done = self._done

    def _learn(self, kind: int) -> _Kind | None:
        told = ffi.new("ncs_bundle_kind *")
        if self._lent is None:
            return None
        lib.ncs_bundle_describe(self._lent, self._done, told)
        name = decode(lib.ncs_type_name(told.type))
        source = Source(self._channel, decode(told.domain), name, decode(told.supplier))
        subscription = subscriptions[number_of(told.user)]
        try:
            message_class = subscription.message_class or class_of(told.type)
        except (TypeError, ValueError, LookupError) as cause:
            self.finish(f"protobuf refuses the schema of {name}: {cause}")
            return None
        if len(self._kinds) >= _MOST_KINDS:
            self._kinds.clear()
        parse = message_class.FromString if message_class else bytes
        self._kinds[kind] = known = (source, parse, subscription.handler)
        return known

    def run_handlers(self) -> None:
        """The body of a consumer's thread. It ends with the consumer."""
        peek, advance, handle = self.peek, self.advance, self._handle
        try:
            while not handle.inherited:
                following = peek()
                if following is None:
                    self.take(lib.NCS_FOREVER)
                    continue
                message, event, handler = following
                try:
                    handler(message, event)
                except BaseException:
                    self.handler_errors += 1
                    handle.logger.exception("the handler of %r raised an exception", event)
                advance()
        except ClosedError:
            pass  # libncs has told on_state or the log, unless the program closed it itself
        finally:
            self.finish()
            self._kinds.clear()
