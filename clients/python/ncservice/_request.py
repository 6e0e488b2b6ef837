"""One request: sending it, waiting for its outcome, and reading its reply."""

import asyncio
import contextlib
from typing import Any

from google.protobuf.message import Message

from ._dynamic import class_of
from ._errors import ConflictError, Error, InvalidError, MaybeBegunError, error_for
from ._handle import Handle, new_number, number_of
from ._native import attempt, call, callback, check, decode, ffi, last_error, lib
from ._parsing import PARSE_ERRORS, parser_of
from ._types import name_of, type_of
from ._values import Struct

EMPTY_REPLY = "ncs.Empty"

# The statuses of a blocking call after which a responder may have begun the request.
_REACHED = (lib.NCS_OK, lib.NCS_REQUEST_FAILED, lib.NCS_MAYBE_BEGUN)

# By number. Each gets a slot with the reply, or an error.
_awaited: dict[int, asyncio.Future[Any]] = {}


def _reply_slot(reply: Any = ffi.NULL) -> Any:
    return ffi.gc(ffi.new("ncs_event **", reply), lib.ncs_event_release)


def _resolve(future: asyncio.Future[Any], outcome: object) -> None:
    if not future.cancelled():
        future.set_result(outcome)


@callback("ncs_reply_fn *")
def _relay_reply(status: int, reply: Any, user: Any) -> None:
    outcome = error_for(status, last_error()) if status else _reply_slot(reply)
    if future := _awaited.pop(number_of(user), None):
        with contextlib.suppress(RuntimeError):  # its event loop is closed
            future.get_loop().call_soon_threadsafe(_resolve, future, outcome)


class Request:
    def __init__(
        self,
        handle: Handle,
        kind: Any,
        body: Any,
        options: Struct,
        timeout_ms: int,
        reply_class: type[Message] | None,
    ) -> None:
        if timeout_ms <= 0:
            raise InvalidError("a request needs a timeout that is above 0 and finite")
        is_class = isinstance(reply_class, type) and issubclass(reply_class, Message)
        if reply_class is not None and not is_class:
            raise TypeError(f"reply_class must be a protobuf message class, not {reply_class!r}")
        self._handle = handle
        self._options = options
        self._arguments = (handle.pointer, kind, body, len(body), options.pointer, timeout_ms)
        self._reply_class = reply_class
        self._reply_type = reply_class and type_of(reply_class)

    def wait(self) -> Any:
        slot, status = _reply_slot(), lib.NCS_MAYBE_BEGUN
        try:
            status = attempt(lib.ncs_request_bytes, *self._arguments, slot)
            check(status)
            return self._read(slot)
        except BaseException as raised:
            if status in _REACHED and not isinstance(raised, Error):
                self._warn_of(raised)
            raise

    async def wait_async(self) -> Any:
        (number, user), status = new_number(), lib.NCS_OK
        future = _awaited[number] = asyncio.get_running_loop().create_future()
        try:
            status = attempt(lib.ncs_request_bytes_async, *self._arguments, _relay_reply, user)
            check(status)
            outcome = await future
            if isinstance(outcome, Error):
                raise outcome
            return self._read(outcome)
        except BaseException as raised:
            _awaited.pop(number, None)
            if status == lib.NCS_OK and not isinstance(raised, Error):
                self._warn_of(raised)
            raise

    def _warn_of(self, interruption: BaseException) -> None:
        """A signal's exception or a cancellation must go on, so the doubt goes with it."""
        interruption.__cause__ = doubt = MaybeBegunError(
            f"the request of the {self._handle.title} may have been begun: "
            f"{type(interruption).__name__} ended the wait for its reply"
        )
        self._handle.logger.warning("%s", doubt)

    def _read(self, slot: Any) -> Any:
        offered, size = lib.ncs_event_type(slot[0]), ffi.new("size_t *")
        name, wanted = decode(lib.ncs_type_name(offered)), self._reply_class
        if name == EMPTY_REPLY:
            return wanted() if wanted else None
        body = ffi.buffer(lib.ncs_event_bytes(slot[0], size), size[0])[:]
        try:
            if wanted and name != name_of(wanted):
                raise ConflictError(f"it is a {name}, not a {name_of(wanted)}")
            if wanted:
                call(lib.ncs_type_check_readable, offered, self._reply_type)
            return parser_of(wanted or class_of(offered))(body)
        except (Error, TypeError, ValueError, LookupError, *PARSE_ERRORS) as cause:
            # Any other error would say that nothing was sent.
            raise MaybeBegunError(
                f"the request of the {self._handle.title} was handled, "
                f"but its reply cannot be read: {cause}"
            ) from None
