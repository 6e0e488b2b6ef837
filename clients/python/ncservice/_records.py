"""The enumerations and plain records of the API."""

from dataclasses import dataclass
from datetime import datetime
from enum import Enum


class State(Enum):
    """What became of a supplier's or consumer's connection."""

    CONNECTED = 1
    RECONNECTING = 2
    CLOSED = 3


class Fate(Enum):
    """What became of published events."""

    ACCEPTED = 1
    REFUSED = 2
    UNKNOWN = 3


class Discard(Enum):
    """Which pending events go first at a consumer's limit."""

    OLDEST = 1
    NEWEST = 2
    LOWEST_PRIORITY = 3
    SOONEST_DEADLINE = 4


class From(Enum):
    """Which earlier events a new consumer is owed."""

    NOW = 0
    START = 1
    LAST = 3


class Run(Enum):
    """Run control, as a group's workers are told of it."""

    START = 1
    STOP = 2
    TERMINATE = 3


class Overflow(Enum):
    """What a real-time supplier does when its ring is full."""

    REJECT_NEW = 1
    DROP_OLDEST = 2


class LossReason(Enum):
    """Why a consumer will not get events that it was owed."""

    GAP = 1
    UNREADABLE = 2
    LIMIT = 3
    EXPIRED = 4
    PURGED = 5
    DAMAGED = 6
    LAPSED = 7
    FAILED = 8


@dataclass(frozen=True)
class Loss:
    """Events that a consumer was owed or a query lacks. `count` is None for a gap."""

    reason: LossReason
    count: int | None
    channel: str
    message: str


class SupplierChange(Enum):
    """What a consumer is told of a supplier."""

    PRESENT = 1
    JOINED = 2
    CLOSED = 3
    LOST = 4
    SILENT = 5
    RESUMED = 6


@dataclass(frozen=True)
class SupplierNotice:
    """A change among a channel's suppliers.

    `supplier`, `host`, `pid` and `id` are None if it is about no supplier. `id` tells two of one
    name apart. `type` is that of a silence. `present` counts the suppliers that are there, and
    `missed` those that came and went untold.
    """

    kind: SupplierChange
    channel: str
    supplier: str | None
    host: str | None
    pid: int | None
    id: str | None
    type: str | None
    time: datetime
    present: int
    missed: int
    message: str


@dataclass(frozen=True)
class SupplierStats:
    """published = accepted + refused + unknown + pending"""

    published: int
    accepted: int
    refused: int
    unknown: int
    pending: int


@dataclass(frozen=True)
class RealtimeStats(SupplierStats):
    """Adds the events in the ring, those that made way in it, and the calls that found it full."""

    queue_length: int
    dropped: int
    rejected: int


@dataclass(frozen=True)
class ConsumerStats:
    """`failed` counts the tries of events that ended in a retry or a reject.

    `handler_errors` counts the exceptions from handlers, other than `Retry` and `Reject`.
    `superseded` counts the events that newer ones replaced, under `latest`.
    """

    handled: int
    discarded: int
    gaps: int
    slow_handlers: int
    suspended: bool
    skipped: int
    failed: int
    handler_errors: int
    superseded: int
