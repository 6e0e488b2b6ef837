"""Typed events between the programs of a control system: the Python client of ncservice."""

from ._batch import Batch
from ._client import Client
from ._consumer import Consumer, check_filter
from ._errors import (
    ClosedError,
    ConflictError,
    DeniedError,
    Error,
    ForkError,
    FullError,
    InvalidError,
    LimitError,
    MaybeBegunError,
    NotBegunError,
    NotFoundError,
    RequestFailedError,
    Status,
    TimedOutError,
    TooLargeError,
    UnreachableError,
    UnsupportedError,
)
from ._event import Event
from ._history import History
from ._native import VERSION as __version__  # noqa: N811
from ._outcome import Reject, Retry
from ._realtime import RealtimeSupplier
from ._records import (
    ConsumerStats,
    Discard,
    Fate,
    From,
    Loss,
    LossReason,
    Overflow,
    RealtimeStats,
    Run,
    State,
    SupplierChange,
    SupplierNotice,
    SupplierStats,
)
from ._supplier import Supplier

__all__ = [
    "Batch",
    "Client",
    "ClosedError",
    "ConflictError",
    "Consumer",
    "ConsumerStats",
    "DeniedError",
    "Discard",
    "Error",
    "Event",
    "Fate",
    "ForkError",
    "From",
    "FullError",
    "History",
    "InvalidError",
    "LimitError",
    "Loss",
    "LossReason",
    "MaybeBegunError",
    "NotBegunError",
    "NotFoundError",
    "Overflow",
    "RealtimeStats",
    "RealtimeSupplier",
    "Reject",
    "RequestFailedError",
    "Retry",
    "Run",
    "State",
    "Status",
    "Supplier",
    "SupplierChange",
    "SupplierNotice",
    "SupplierStats",
    "TimedOutError",
    "TooLargeError",
    "UnreachableError",
    "UnsupportedError",
    "__version__",
    "check_filter",
]
