"""The exceptions, one for each status that a program may want to tell apart."""

from enum import IntEnum


class Status(IntEnum):
    """The kind of a failure, as libncs numbers it."""

    INVALID = 1
    NO_MEMORY = 2
    SYSTEM = 3
    UNREACHABLE = 4
    TIMEOUT = 5
    INTERRUPTED = 6
    NOT_FOUND = 7
    CONFLICT = 8
    LIMIT = 9
    TOO_LARGE = 10
    FULL = 11
    CLOSED = 12
    UNSUPPORTED = 13
    PROTOCOL = 14
    BUSY = 15
    DENIED = 16
    REQUEST_FAILED = 17
    NOT_BEGUN = 18
    MAYBE_BEGUN = 19


class Error(Exception):
    """A call failed. The text gives the cause and the remedy."""

    status: Status


class InvalidError(Error, ValueError):
    """A bad argument, name or filter, or a call that makes no sense now."""

    status = Status.INVALID


class UnreachableError(Error, ConnectionError):
    """No naming daemon or service answers."""

    status = Status.UNREACHABLE


class TimedOutError(Error, TimeoutError):
    """The wait ran out."""

    status = Status.TIMEOUT


class NotFoundError(Error, LookupError):
    """No such channel, type, subscription or consumer."""

    status = Status.NOT_FOUND


class ConflictError(Error):
    """A schema or a name clashes with one in use."""

    status = Status.CONFLICT


class LimitError(Error):
    """MaxConsumers, MaxSuppliers or a limit of the service is reached."""

    status = Status.LIMIT


class TooLargeError(Error, ValueError):
    """The input is past a limit of size or depth."""

    status = Status.TOO_LARGE


class FullError(Error):
    """The channel, or a real-time supplier's ring, takes no more events for now."""

    status = Status.FULL


class ClosedError(Error):
    """Closed, kicked, destroyed, or lost with reconnection off."""

    status = Status.CLOSED


class UnsupportedError(Error):
    """The channel does not offer this."""

    status = Status.UNSUPPORTED


class DeniedError(Error):
    """A key is missing or wrong, or lacks the right."""

    status = Status.DENIED


class RequestFailedError(Error):
    """The responder answered the request with an error."""

    status = Status.REQUEST_FAILED


class NotBegunError(Error):
    """No responder began the request, and none ever will. It is safe to ask again."""

    status = Status.NOT_BEGUN


class MaybeBegunError(Error):
    """No answer came that could be read, and a responder may have begun the request."""

    status = Status.MAYBE_BEGUN


_CLASSES = {kind.status: kind for kind in Error.__subclasses__()}


class ForkError(InvalidError):
    """The object belongs to the process that this one was forked from."""


# Tracebacks and pickles then show the names that programs import.
for _kind in (Error, ForkError, *_CLASSES.values()):
    _kind.__module__ = "ncservice"


def error_for(number: int, message: str) -> Error:
    # A newer service may send a status that this release has no name for.
    status = next((known for known in Status if known == number), Status.PROTOCOL)
    error = _CLASSES.get(status, Error)(message)
    error.status = status
    return error
