"""What a program says of an event: handled, answered, to be tried again, or rejected."""

import logging
from typing import Any, NamedTuple

from google.protobuf.message import Message

from ._errors import InvalidError
from ._native import last_error, lib
from ._types import encode, type_of
from ._values import Duration, milliseconds


class Outcome(NamedTuple):
    """The last arguments of ncs_bundle_finish_with and ncs_bundle_settle, and a reply."""

    kind: int
    reason: bytes = b""
    delay_ms: int = 0
    reply: tuple[Any, bytes] | None = None
    """Its ncs_type and its body."""

    def prepare(self, bundle: Any, logger: logging.Logger) -> tuple[int, bytes, int]:
        """Gives the bundle the reply, if there is one, and returns those arguments."""
        if self.reply and lib.ncs_bundle_reply(bundle, *self.reply, len(self.reply[1])):
            logger.error("a request is answered with an error: %s", last_error())
        return self[:3]


HANDLED = Outcome(lib.NCS_OUTCOME_HANDLED)
# For a request that ncs_bundle_begin has refused, which libncs then tells as not begun.
NOT_BEGUN = Outcome(lib.NCS_OUTCOME_REJECT)


def reply_with(message: object) -> Outcome:
    if not isinstance(message, Message):
        raise TypeError(
            f"a reply must be a protobuf message, not {type(message).__name__}; "
            "event.reply_bytes takes a type with no schema"
        )
    return HANDLED._replace(reply=(type_of(type(message)), encode(message)))


def failure(kind: int, reason: object, delay: Duration | None = None) -> Outcome:
    """No reason is refused, as this runs where the program is already dealing with a fault."""
    words = _describe(reason) if isinstance(reason, BaseException) else str(reason)
    return Outcome(kind, words.replace("\0", " ").encode(errors="replace"), _delay_ms(delay))


def put_back(reason: object, delay: Duration | None = None) -> Outcome:
    return failure(lib.NCS_OUTCOME_PUT_BACK, reason, delay)


def _describe(raised: BaseException) -> str:
    try:
        words = str(raised)
    except Exception:
        words = ""
    return f"{type(raised).__name__}: {words}" if words else type(raised).__name__


def _delay_ms(delay: Duration | None) -> int:
    if delay is None:
        return 0
    result = milliseconds("delay", delay)
    if result == lib.NCS_FOREVER:
        raise InvalidError("delay must be finite; reject an event that is never to come again")
    return max(result, 1)  # libncs reads 0 as its own growing pause


class Retry(Exception):  # noqa: N818
    """Raise it in a handler to have the event tried again: after `delay`, or a growing pause."""

    __module__ = "ncservice"

    def __init__(self, reason: str | BaseException, delay: Duration | None = None) -> None:
        super().__init__(reason)
        self._outcome = failure(lib.NCS_OUTCOME_RETRY, reason, delay)


class Reject(Exception):  # noqa: N818
    """Raise it in a handler to give the event up, as a dead letter where those are kept."""

    __module__ = "ncservice"

    def __init__(self, reason: str | BaseException) -> None:
        super().__init__(reason)
        self._outcome = failure(lib.NCS_OUTCOME_REJECT, reason)


def outcome_of(raised: BaseException) -> Outcome:
    if isinstance(raised, Retry | Reject):
        return raised._outcome
    return failure(lib.NCS_OUTCOME_RETRY, raised)


def too_late() -> InvalidError:
    return InvalidError(
        "the event was settled when the program moved on from it; "
        "to settle events later, open the consumer with explicit_ack=True"
    )


class Settleable:
    """An event or a batch. The first outcome that an event is given counts."""

    __slots__ = ()

    def _settle(self, outcome: Outcome) -> None:
        raise NotImplementedError

    def acknowledge(self) -> None:
        """Counts it as handled."""
        self._settle(HANDLED)

    def retry(self, reason: str | BaseException, delay: Duration | None = None) -> None:
        """Has it tried again, as raising `Retry` in a handler does."""
        self._settle(failure(lib.NCS_OUTCOME_RETRY, reason, delay))

    def reject(self, reason: str | BaseException) -> None:
        """Gives it up, as raising `Reject` in a handler does."""
        self._settle(failure(lib.NCS_OUTCOME_REJECT, reason))
