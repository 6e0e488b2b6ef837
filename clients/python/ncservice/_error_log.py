"""Logging the exceptions from a consumer's handlers, without a line for each event or try."""

import logging
import time
import traceback
from dataclasses import dataclass

_QUIET_SECONDS = 60
_MOST_FAULTS = 256


@dataclass
class _Fault:
    quiet_until: float = 0
    unlogged: int = 0


class ErrorLog:
    """Exceptions of one type from one line are one fault, which is logged once a minute."""

    def __init__(self, logger: logging.Logger) -> None:
        self.count = 0
        self._logger = logger
        self._faults: dict[object, _Fault] = {}

    def add(self, raised: BaseException, subject: object) -> None:
        self.count += 1
        trace = [(frame.f_code, line) for frame, line in traceback.walk_tb(raised.__traceback__)]
        key = (type(raised), *trace[-1:])
        if key not in self._faults and len(self._faults) >= _MOST_FAULTS:
            self._faults.clear()
        fault = self._faults.setdefault(key, _Fault())
        now = time.monotonic()
        if now < fault.quiet_until:
            fault.unlogged += 1
            return
        repeats = f", as it did {fault.unlogged} more times since the last report"
        self._logger.error(
            "the handler of %r raised an exception%s",
            subject,
            repeats if fault.unlogged else "",
            exc_info=raised,
        )
        self._faults[key] = _Fault(now + _QUIET_SECONDS)
