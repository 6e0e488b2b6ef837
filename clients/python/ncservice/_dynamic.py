"""Message classes built at run time, from the schema that a supplier offered.

A schema is a flat list of full names from any number of packages. Here they all go in one file with
no package, where an empty message stands for each enclosing scope, so every full name is kept.
"""

import codecs
import json
from functools import lru_cache
from typing import Any

from google.protobuf import __version__ as protobuf_version
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.message import Message

from ._native import call_for_text, lib

_LABELS = {"required": Field.LABEL_REQUIRED, "repeated": Field.LABEL_REPEATED}
_KNOWS_EDITIONS = [int(part) for part in protobuf_version.split(".")[:2]] >= [5, 27]


class _File:
    def __init__(self, schema: dict[str, Any]) -> None:
        fields = [field for message in schema["messages"] for field in message["fields"]]
        self._proto3 = all(
            field["cardinality"] != "required" and "default" not in field for field in fields
        ) and all(enum["labels"][0]["number"] == 0 for enum in schema["enums"])
        self.proto = FileDescriptorProto(
            name="offered.proto", syntax="proto3" if self._proto3 else "proto2"
        )
        self._has_edition = "edition" in schema and _KNOWS_EDITIONS
        if self._has_edition:
            self._proto3 = False
            self.proto.syntax, self.proto.edition = "editions", descriptor_pb2.EDITION_2023
        self._scopes: dict[str, DescriptorProto] = {}
        for message in schema["messages"]:
            self._add_message(message)
        for enum in schema["enums"]:
            self._add_enum(enum)

    def _scope(self, name: str) -> DescriptorProto:
        if name not in self._scopes:
            outer, _, own = name.rpartition(".")
            siblings = self._scope(outer).nested_type if outer else self.proto.message_type
            self._scopes[name] = siblings.add(name=own)
        return self._scopes[name]

    def _add_enum(self, enum: dict[str, Any]) -> None:
        outer, _, own = enum["name"].rpartition(".")
        made = (self._scope(outer) if outer else self.proto).enum_type.add(name=own)
        for label in enum["labels"]:
            made.value.add(name=label["name"], number=label["number"])
        if len({label.number for label in made.value}) < len(made.value):
            made.options.allow_alias = True
        if self._has_edition and enum.get("closed"):
            made.options.features.enum_type = descriptor_pb2.FeatureSet.CLOSED

    def _add_message(self, message: dict[str, Any]) -> None:
        made = self._scope(message["name"])
        oneofs = list(dict.fromkeys(each["oneof"] for each in message["fields"] if "oneof" in each))
        for field in message["fields"]:
            added = made.field.add(name=field["name"], number=field["number"])
            added.label = _LABELS.get(field["cardinality"], Field.LABEL_OPTIONAL)
            if field["cardinality"] == "map":
                self._make_map(added, message["name"], field)
            else:
                _set_type(added, field["type"], field.get("type_name"))
            if self._has_edition:
                _set_features(added, field)
            if "json_name" in field:
                added.json_name = field["json_name"]
            if "default" in field:
                added.default_value = _default_value(field["type"], field["default"])
            if "oneof" in field:
                added.oneof_index = oneofs.index(field["oneof"])
            elif self._proto3 and field["cardinality"] == "optional" and field["type"] != "message":
                added.proto3_optional = True
                added.oneof_index = len(oneofs)
                oneofs.append(f"_{added.name}")
        for name in oneofs:
            made.oneof_decl.add(name=name)

    def _make_map(self, added: Field, owner: str, field: dict[str, Any]) -> None:
        words = "".join(word[:1].upper() + word[1:] for word in added.name.split("_"))
        name = f"{owner}.{words}Entry"
        entry = self._scope(name)
        entry.options.map_entry = True
        key = entry.field.add(name="key", number=1, label=Field.LABEL_OPTIONAL)
        value = entry.field.add(name="value", number=2, label=Field.LABEL_OPTIONAL)
        _set_type(key, field["key"], None)
        _set_type(value, field["type"], field.get("type_name"))
        for part in key, value:
            if self._has_edition and part.type == Field.TYPE_STRING and "unchecked_utf8" in field:
                part.options.features.utf8_validation = descriptor_pb2.FeatureSet.NONE
        added.label = Field.LABEL_REPEATED
        _set_type(added, "message", name)


def _set_type(field: Field, keyword: str, name: str | None) -> None:
    field.type = Field.Type.Value(f"TYPE_{keyword.upper()}")
    if name:
        field.type_name = f".{name}"


def _set_features(added: Field, field: dict[str, Any]) -> None:
    """Sets those that matter to a reader, where they differ from the edition's defaults."""
    features, values = added.options.features, descriptor_pb2.FeatureSet
    if field["cardinality"] == "required":
        added.label, features.field_presence = Field.LABEL_OPTIONAL, values.LEGACY_REQUIRED
    if field["cardinality"] == "plain":
        features.field_presence = values.IMPLICIT
    if "unchecked_utf8" in field:
        features.utf8_validation = values.NONE


def _default_value(keyword: str, literal: str) -> str:
    """A descriptor holds both without quotes: bytes with their escapes, and a string without."""
    if keyword == "string":
        return codecs.decode(literal[1:-1], "unicode_escape").encode("latin-1").decode()
    return literal[1:-1] if keyword == "bytes" else literal


@lru_cache(maxsize=256)
def _build(schema_json: str) -> type[Message]:
    schema = json.loads(schema_json)
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(_File(schema).proto.SerializeToString())
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(schema["type"]))


def class_of(offered: Any) -> type[Message] | None:
    """The class for an ncs_type, or None if that has no schema."""
    if not lib.ncs_type_has_schema(offered):
        return None
    return _build(call_for_text(lib.ncs_type_to_json, offered))
