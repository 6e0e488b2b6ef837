"""Python's values as libncs takes them. What does not fit is refused, and never cut short."""

import dataclasses
import math
import operator
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime, timedelta, timezone
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeVar

from ._errors import InvalidError
from ._native import call, decode, ffi, lib
from ._records import Loss, LossReason

T = TypeVar("T")

Duration = float | timedelta
Value = bool | int | float | str
HeaderValue = Value | datetime | timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)
_MOST_MILLISECONDS = 2**31 - 1


def text(what: str, value: str) -> Any:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    if "\0" in value:
        raise InvalidError(f"{what} holds a NUL character")
    try:
        return ffi.new("char[]", value.encode())
    except UnicodeEncodeError as cause:
        raise InvalidError(f"{what} is not valid Unicode: {cause}") from None


def optional_text(what: str, value: str | None) -> Any:
    return ffi.NULL if value is None else text(what, value)


def joined(channels: str | Iterable[str]) -> str:
    if isinstance(channels, str):
        return channels
    names = list(channels) if isinstance(channels, Iterable) else [channels]
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"channel must be a str or a list of them, not {channels!r}")
    if not names:
        raise InvalidError("the list of channels is empty")
    return ",".join(names)


def integer(what: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"{what} must be an int, not {type(value).__name__}")
    if not least <= value <= most:
        raise InvalidError(f"{what} must be from {least} to {most}, not {value}")
    return operator.index(value)


def amount(what: str, value: int | None, bits: int = 63) -> int:
    """A count or a size in options, where libncs reads 0 as its default."""
    return 0 if value is None else integer(what, value, 1, 2**bits - 1)


def position(what: str, value: int | None) -> int:
    return 0 if value is None else integer(what, value, 0, 2**63 - 1)


def rate(what: str, value: float | None) -> float:
    """A number of events a second in options, where libncs reads 0 as no limit."""
    if value is None:
        return 0
    if not isinstance(value, Real):
        raise TypeError(f"{what} must be a number, not {type(value).__name__}")
    if not 0 < value < math.inf:
        raise InvalidError(f"{what} must be above 0 and finite, not {value}")
    return float(value)


def choice(what: str, value: Enum | None, kind: type[Enum]) -> int:
    if value is None:
        return 0
    if not isinstance(value, kind):
        raise TypeError(f"{what} must be a member of ncservice.{kind.__name__}, not {value!r}")
    return int(value.value)


def milliseconds(what: str, value: Duration) -> int:
    seconds = value.total_seconds() if isinstance(value, timedelta) else value
    if not isinstance(seconds, Real):
        raise TypeError(f"{what} must be seconds or a timedelta, not {type(value).__name__}")
    if seconds == math.inf:
        return int(lib.NCS_FOREVER)
    if not 0 <= seconds * 1000 <= _MOST_MILLISECONDS:
        raise InvalidError(f"{what} must be from 0 to 24 days, or math.inf, not {value}")
    return math.ceil(seconds * 1000)


def time_left(timeout_ms: int, start: float) -> int:
    """What remains of a timeout that began at `start`, by time.monotonic."""
    if timeout_ms == lib.NCS_FOREVER:
        return timeout_ms
    return max(timeout_ms - int((time.monotonic() - start) * 1000), 0)


def optional_wait(what: str, value: Duration | None) -> int:
    """A timeout in options, where libncs reads 0 as its default."""
    return 0 if value is None else milliseconds(what, value) or int(lib.NCS_NO_WAIT)


def interval(what: str, value: Duration | None) -> int:
    if value is None:
        return 0
    result = milliseconds(what, value)
    if result <= 0:
        raise InvalidError(f"{what} must be above 0 and finite, not {value}")
    return result


def nanoseconds(what: str, value: datetime | timedelta) -> int:
    span = value.astimezone(timezone.utc) - _EPOCH if isinstance(value, datetime) else value
    result = span // _MICROSECOND * 1000
    if abs(result) >= 2**63:
        raise InvalidError(f"{what} does not fit in 64 bits of nanoseconds: {value}")
    return result


def duration_of(nanoseconds: int) -> timedelta:
    return nanoseconds // 1000 * _MICROSECOND


def time_of(nanoseconds: int) -> datetime:
    return _EPOCH + duration_of(nanoseconds)


class Struct:
    """A struct that carries its size, together with the memory that its members point to."""

    def __init__(self, struct: str, /, **members: object) -> None:
        self.kept: list[object] = [members]
        self.pointer = ffi.new(f"{struct} *", {"size": ffi.sizeof(struct), **members})


def read_stats(record: type[T], name: str, get: Callable[..., int], handle: Any, **own: int) -> T:
    stats = Struct(name).pointer
    call(get, handle, stats)
    names = {field.name for field in dataclasses.fields(record)} - set(own)  # type: ignore[arg-type]
    return record(**{name: getattr(stats, name) for name in names}, **own)


def read_loss(loss: Any) -> Loss:
    reason, count = LossReason(loss.reason), loss.count or None
    return Loss(reason, count, decode(loss.channel), decode(loss.message))


# The header's times travel as nanoseconds.
_TIMED: dict[str, tuple[type, Callable[[int], HeaderValue]]] = {
    "Timeout": (timedelta, duration_of),
    "StartTime": (datetime, time_of),
    "StopTime": (datetime, time_of),
}


def _property(part: str, name: str, value: object, kept: list[object]) -> tuple[object, ...]:
    what = f"{part}[{name!r}]"
    key = text(f"the name of {what}", name)
    kept.append(key)
    timed = _TIMED.get(name) if part == "header" else None
    if timed and isinstance(value, datetime | timedelta) and isinstance(value, timed[0]):
        value = nanoseconds(what, value)
    if isinstance(value, bool):
        return key, lib.NCS_BOOLEAN, {"boolean": value}
    if isinstance(value, Integral):
        return key, lib.NCS_INTEGER, {"integer": integer(what, int(value), -(2**63), 2**63 - 1)}
    if isinstance(value, Real):
        return key, lib.NCS_REAL, {"real": float(value)}
    if isinstance(value, str):
        kept.append(text(what, value))
        return key, lib.NCS_STRING, {"string": kept[-1]}
    allowed = f"{timed[0].__name__} or str" if timed else "bool, int, float or str"
    raise TypeError(f"{what} must be a {allowed}, not {type(value).__name__}")


def write_properties(part: str, values: Mapping[str, object] | None, kept: list[object]) -> Any:
    """An array of ncs_property, which is valid for as long as `kept` is."""
    if not isinstance(values, Mapping | None):
        raise TypeError(f"{part} must be a mapping, not {type(values).__name__}")
    items = [_property(part, name, value, kept) for name, value in (values or {}).items()]
    kept.append(ffi.new("ncs_property[]", items))
    return kept[-1]


def read_properties(array: Any, count: int) -> dict[str, Value]:
    def value_of(one: Any) -> Any:
        if one.kind == lib.NCS_STRING:
            return decode(one.value.string)
        if one.kind == lib.NCS_BOOLEAN:
            return one.value.boolean
        return one.value.integer if one.kind == lib.NCS_INTEGER else one.value.real

    return {decode(array[i].name): value_of(array[i]) for i in range(count)}


def read_header(array: Any, count: int) -> dict[str, HeaderValue]:
    return {
        name: _TIMED[name][1](value) if name in _TIMED and isinstance(value, int) else value
        for name, value in read_properties(array, count).items()
    }
