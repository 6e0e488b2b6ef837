"""libncs's types for Python's message classes, and the bodies of their messages."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import EncodeError, Message

from ._errors import InvalidError
from ._native import call, ffi, lib
from ._values import text


def name_of(kind: type[Message] | str) -> str:
    if isinstance(kind, str):
        return kind
    if not (isinstance(kind, type) and issubclass(kind, Message)):
        raise TypeError(f"expected a protobuf message class or a type name, not {kind!r}")
    return str(kind.DESCRIPTOR.full_name)


def _add_file(file: Any, files: FileDescriptorSet, seen: set[str]) -> None:
    if file.name not in seen:
        seen.add(file.name)
        for imported in file.dependencies:
            _add_file(imported, files, seen)
        files.file.add().ParseFromString(file.serialized_pb)


def _make_type(kind: type[Message] | str) -> Any:
    """The ncs_type of a class, or the opaque one of a name."""
    made = ffi.gc(ffi.new("ncs_type **"), lib.ncs_type_release)
    if isinstance(kind, str):
        call(lib.ncs_type_opaque, text("the type name", kind), made)
    elif issubclass(kind, Message):
        files = FileDescriptorSet()
        _add_file(kind.DESCRIPTOR.file, files, set())
        encoded, name = files.SerializeToString(), text("the type name", name_of(kind))
        call(lib.ncs_type_from_descriptor_set, encoded, len(encoded), name, made)
    else:
        raise TypeError(f"an event must be a protobuf message, not {kind.__name__}")
    return ffi.gc(made[0], lambda _: ffi.release(made))


type_of: Callable[[Any], Any] = lru_cache(maxsize=4096)(_make_type)


def opaque_type(type_name: str) -> Any:
    if not isinstance(type_name, str):
        raise TypeError(f"the type name must be a str, not {type(type_name).__name__}")
    return type_of(type_name)


def encode(message: Message) -> bytes:
    try:
        return message.SerializeToString()
    except EncodeError as cause:
        raise InvalidError(str(cause)) from None
