"""Which names protoc, or the code that it generates for C, C++ or Java, cannot take."""

from __future__ import annotations

import errno
import itertools
import re
import signal
from collections.abc import Callable, Container, Iterator


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# protoc escapes these in the name of a field, but not everywhere else.
KEYWORDS = words("""
    abstract alignas alignof and and_eq asm assert auto bitand bitor bool boolean break byte case
    catch char class compl const const_cast constexpr continue decltype default delete do double
    dynamic_cast else enum explicit export extends extern false final finally float for friend goto
    if implements import inline instanceof int interface long mutable namespace native new noexcept
    not not_eq null nullptr operator or or_eq package private protected public register
    reinterpret_cast return short signed sizeof static static_assert static_cast strictfp struct
    super switch synchronized template this thread_local throw throws transient true try typedef
    typeid typename union unsigned using virtual void volatile wchar_t while xor xor_eq
""")
# Keywords and macros that it escapes nowhere.
UNESCAPED = words("""
    char8_t char16_t char32_t co_await co_return co_yield concept consteval constinit errno linux
    offsetof requires restrict typeof unix
""")
MACROS = frozenset([*dir(errno), *signal.Signals.__members__]) | words("""
    BIG_ENDIAN BUFSIZ BYTE_ORDER CHAR_BIT DEBUG DOMAIN EOF EXIT_FAILURE EXIT_SUCCESS FALSE HUGE
    HUGE_VAL INFINITY LITTLE_ENDIAN MAXFLOAT NAN NDEBUG NULL NZERO OVERFLOW PDP_ENDIAN PIPE_BUF
    TIME_UTC TRUE UNDERFLOW WCONTINUED WEOF WEXITED WNOHANG WNOWAIT WSTOPPED WUNTRACED F_OK R_OK
    W_OK X_OK F_LOCK F_TEST MAX_INPUT stdin stdout stderr
""")
MACRO_FAMILIES = re.compile(
    r"(U?(INT|LONG|LLONG|SHRT|CHAR)\d*|S?SIZE|FLT|DBL|PATH|NAME|RAND|LINE|TMP)_(MIN|MAX)"
    r"|SEEK_(SET|CUR|END|DATA|HOLE)|CLOCK_(REALTIME|MONOTONIC|TAI|BOOTTIME)|M_(PI|E)"
    r"|SCHED_(OTHER|FIFO|RR|IDLE|BATCH|DEADLINE)|ADJ_(OFFSET|FREQUENCY|STATUS|TICK)"
    r"|STA_(PLL|FLL|INS|DEL|UNSYNC|MODE|CLK|NANO)|FP_(NAN|INFINITE|ZERO|NORMAL)"
)
# What generated code has of its own beside a field, a type or a label.
FIELDS = words("""
    all_fields assert base default_instance default_instance_for_type descriptor descriptor_for_type
    initialization_error_string internal_default_instance parser_for_type unknown_fields
""")
TYPES = words("Builder com google java std")
LABELS = words("UNRECOGNIZED VALUES com google internalValueMap java option reserved std value")

SCALARS = words("""
    bool bytes double fixed32 fixed64 float int32 int64 sfixed32 sfixed64 sint32 sint64 string
    uint32 uint64
""")
# A field's type cannot begin with these.
STATEMENTS = SCALARS | words("""
    enum extend extensions group map message oneof option optional repeated required reserved
""")


def is_reserved(name: str) -> bool:
    return (
        any(name in each for each in (KEYWORDS, UNESCAPED, MACROS))
        or MACRO_FAMILIES.fullmatch(name) is not None
    )


def fold(name: str) -> str:
    """Names that fold alike clash in JSON, or in some language's spelling of them."""
    return name.replace("_", "").lower()


def is_taken_field(name: str) -> bool:
    return name.lower() in UNESCAPED or fold(name) in map(fold, FIELDS)


def camel(name: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in name.split("_"))


def label_key(enum: str, label: str) -> str:
    """protoc compares an enum's labels without the enum's name, and in PascalCase."""
    prefix = "_*".join(fold(enum))
    return camel((re.sub(f"(?i)^_*{prefix}_*", "", label) or label).lower())


def accessors(name: str, repeated: bool, kind: str) -> set[str]:
    """The further names, in lower case, that a field takes up in generated code."""
    patterns = ["clear_{}"]
    if repeated:
        patterns += ["n_{}", "{}_size", "mutable_{}"]
    if kind == "message":
        patterns += ["has_{}", "mutable_{}", "release_{}", "{}_builder", "{}_or_builder"]
    patterns += {"enum": ["{}_value"], "string": ["{}_bytes"]}.get(kind, [])
    return {pattern.format(name.lower()) for pattern in patterns}


def candidates(name: str, other: str) -> Iterator[str]:
    yield name
    yield other
    yield from (f"{other}{number}" for number in itertools.count(2))


def choose(name: str, other: str, is_free: Callable[[str], bool], old: Container[str] = ()) -> str:
    """`name` if it is free, or else `other`, with a number if need be.

    A substitute that is in `old` stays, even if the reason for it has gone.
    """
    earlier = [each for each in itertools.islice(candidates(name, other), 9) if each in old]
    return next(filter(is_free, itertools.chain(earlier, candidates(name, other))))
