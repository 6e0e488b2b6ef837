"""Parsing the bodies of a batch.

For a small message, most of protobuf's time goes on the call and on a new arena. So bodies of one
type are framed as a repeated field, and parsed by one call. Their messages then share its memory.
"""

import contextlib
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError, Message

# protobuf's implementations differ in what they raise for bad text and deep nesting.
PARSE_ERRORS = (DecodeError, UnicodeDecodeError, RecursionError)

# Fewer bodies, or larger ones, gain nothing from being parsed together.
_FEWEST = 8
_LARGEST = 1024

# By a body's size: the tag of field 1, and that size as a varint.
_FRAMES = [
    bytes([0x0A, size] if size < 128 else [0x0A, size & 127 | 128, size >> 7])
    for size in range(_LARGEST + 1)
]


def parser_of(message_class: type[Message] | None) -> Callable[[bytes], Any]:
    return message_class.FromString if message_class else bytes


@lru_cache(maxsize=256)
def _list_class(message_class: Any) -> Any:
    """A message class whose `items` are of this class, or None if its pool cannot give one."""
    item = message_class.DESCRIPTOR
    name = "Of" + item.full_name.encode().hex()
    file = FileDescriptorProto(
        name=f"ncservice/lists/{name}.proto", package="ncservice_lists", dependency=[item.file.name]
    )
    file.message_type.add(name=name).field.add(
        name="items",
        number=1,
        label=Field.LABEL_REPEATED,
        type=Field.TYPE_MESSAGE,
        type_name=f".{item.full_name}",
    )
    try:
        item.file.pool.AddSerializedFile(file.SerializeToString())
        descriptor = item.file.pool.FindMessageTypeByName(f"{file.package}.{name}")
        made: Any = message_factory.GetMessageClass(descriptor)
    except (TypeError, ValueError, LookupError):
        return None
    return made if type(made().items.add()) is message_class else None


def parse_alike(message_class: Any, bodies: list[bytes]) -> list[Any]:
    """The messages before the first body that is unreadable."""
    if message_class is None:
        return bodies
    if len(bodies) >= _FEWEST and (list_class := _list_class(message_class)):
        with contextlib.suppress(IndexError, *PARSE_ERRORS):  # one is too large, or unreadable
            pieces = bodies * 2
            pieces[::2], pieces[1::2] = [_FRAMES[len(body)] for body in bodies], bodies
            messages: list[Any] = list_class.FromString(b"".join(pieces)).items[:]
            return messages
    return parse_each([message_class.FromString] * len(bodies), bodies)


def parse_each(parsers: list[Callable[[bytes], Any]], bodies: list[bytes]) -> list[Any]:
    """The same with a parser for each body."""
    messages = []
    try:
        for parse, body in zip(parsers, bodies, strict=True):
            messages.append(parse(body))
    except PARSE_ERRORS:
        pass
    return messages
