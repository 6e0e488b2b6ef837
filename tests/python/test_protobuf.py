"""Editions, Any and long integers, held against protobuf's own compiler and JSON mapping."""

import importlib
import json
import os
import random
import struct
import sys
from pathlib import Path
from types import SimpleNamespace

import grpc_tools
import pytest
from google.protobuf import (
    any_pb2,
    descriptor_pb2,
    descriptor_pool,
    duration_pb2,
    empty_pb2,
    field_mask_pb2,
    json_format,
    struct_pb2,
    timestamp_pb2,
    wrappers_pb2,
)
from google.protobuf.descriptor import FieldDescriptor as Field
from grpc_tools import protoc
from mcap.reader import make_reader
from support import BUILD, run

from ncservice import Consumer, Supplier

NCS = BUILD / "bin/ncs"
URL = "type.googleapis.com/"

MIXED = """
edition = "2024";
package mixed;
import "google/protobuf/any.proto";
option features.repeated_field_encoding = EXPANDED;
enum Gear { option features.enum_type = CLOSED; GEAR_HIGH = 2; GEAR_OFF = 0; }
enum Mode { MODE_IDLE = 0; MODE_BUSY = 1; }
message Point { double az = 1; uint64 step = 2 [features.field_presence = IMPLICIT]; }
message Mixed {
  int32 id = 1 [features.field_presence = LEGACY_REQUIRED];
  sint64 plain = 2 [features.field_presence = IMPLICIT];
  uint64 big = 3 [default = 7];
  double real = 4;
  Gear gear = 5;
  Mode mode = 6 [features.field_presence = IMPLICIT];
  repeated fixed64 loose = 7;
  repeated fixed64 tight = 8 [features.repeated_field_encoding = PACKED];
  string raw = 9 [features.utf8_validation = NONE];
  string text = 10;
  map<string, Point> points = 11 [features.utf8_validation = NONE];
  oneof choice { bytes blob = 12; Point point = 13; }
  repeated google.protobuf.Any extras = 14;
}
message Apart { string note = 1; google.protobuf.Any inner = 2; }
"""

MIGRATIONS = {
    "proto3": (
        """syntax = "proto3"; enum E { A = 0; B = 1; }
        message M { int32 a = 1; optional string b = 2; repeated E c = 3; M d = 4; E e = 5;
          repeated int32 f = 6 [packed = false]; map<string, E> g = 7; oneof o { bool h = 8; } }""",
        """edition = "2023"; option features.field_presence = IMPLICIT; enum E { A = 0; B = 1; }
        message M { int32 a = 1; string b = 2 [features.field_presence = EXPLICIT];
          repeated E c = 3; M d = 4; E e = 5;
          repeated int32 f = 6 [features.repeated_field_encoding = EXPANDED];
          map<string, E> g = 7; oneof o { bool h = 8; } }""",
    ),
    "proto2": (
        """syntax = "proto2"; enum E { B = 1; A = 0; }
        message M { required int32 a = 1; optional string b = 2 [default = "x"]; repeated E c = 3;
          optional M d = 4; optional E e = 5; repeated int32 f = 6 [packed = true];
          optional group Old = 7 { optional int32 n = 1; } }""",
        """edition = "2023"; option features.enum_type = CLOSED;
        option features.repeated_field_encoding = EXPANDED; option features.utf8_validation = NONE;
        enum E { B = 1; A = 0; }
        message M { int32 a = 1 [features.field_presence = LEGACY_REQUIRED];
          string b = 2 [default = "x"]; repeated E c = 3; M d = 4; E e = 5;
          repeated int32 f = 6 [features.repeated_field_encoding = PACKED];
          message Old { int32 n = 1; } Old old = 7 [features.message_encoding = DELIMITED]; }""",
    ),
}


def compile_proto(path, text, *flags):
    """Writes the file, and returns the path of its descriptor set."""
    path.write_text(text)
    output, included = path.with_suffix(".set"), Path(grpc_tools.__file__).parent / "_proto"
    words = [f"-I{path.parent}", f"-I{included}", "--include_imports", f"-o{output}", *flags]
    assert protoc.main(["protoc", *words, str(path)]) == 0
    return output


def ncs(*arguments, **options):
    return run([NCS, *arguments], **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    compiled = compile_proto(folder / "mixed.proto", MIXED, f"--python_out={folder}")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        module = importlib.import_module("mixed_pb2")
    return SimpleNamespace(**vars(module), set=compiled, proto=folder / "mixed.proto")


def printed(channel, count, *flags):
    done = ncs("sub", channel, "--from=start", "--json", f"--count={count}", *flags)
    return done.stdout.splitlines()


def bodies(lines):
    return [json.loads(line)["body"] for line in lines]


def received(client, channel, kind, action):
    messages = []
    with Consumer(channel, client) as consumer:
        consumer.subscribe(kind, lambda message, _: messages.append(message))
        consumer.ready()
        action()
        consumer.drain()
    return messages


def packed(message):
    result = any_pb2.Any()
    result.Pack(message, deterministic=True)
    return result


def random_payload(dice, mixed, depth):
    makers = [
        lambda: mixed.Point(az=dice.random(), step=dice.getrandbits(64)),
        lambda: timestamp_pb2.Timestamp(seconds=dice.getrandbits(32), nanos=dice.randrange(10**9)),
        lambda: duration_pb2.Duration(seconds=-dice.getrandbits(20)),
        lambda: field_mask_pb2.FieldMask(paths=["a.foo_bar", "b"]),
        lambda: json_format.ParseDict({"a": [0.5, None, True, {"b": "c"}]}, struct_pb2.Struct()),
        lambda: struct_pb2.Value(null_value=0),
        lambda: json_format.ParseDict([dice.random()], struct_pb2.ListValue()),
        lambda: wrappers_pb2.DoubleValue(value=dice.random()),
        lambda: wrappers_pb2.FloatValue(value=dice.randrange(64) / 4),
        lambda: wrappers_pb2.Int64Value(value=-dice.getrandbits(63)),
        lambda: wrappers_pb2.UInt64Value(value=dice.getrandbits(64)),
        lambda: wrappers_pb2.Int32Value(value=-dice.getrandbits(31)),
        lambda: wrappers_pb2.UInt32Value(value=dice.getrandbits(32)),
        lambda: wrappers_pb2.BoolValue(value=dice.random() < 0.5),
        lambda: wrappers_pb2.StringValue(value="é"),
        lambda: wrappers_pb2.BytesValue(value=dice.randbytes(4)),
        empty_pb2.Empty,
        any_pb2.Any,
    ]
    if depth:
        makers += 3 * [
            lambda: packed(random_payload(dice, mixed, depth - 1)),
            lambda: random_message(dice, mixed, depth - 1),
            lambda: mixed.Apart(note="n", inner=packed(random_payload(dice, mixed, depth - 1))),
        ]
    return dice.choice(makers)()


def random_message(dice, mixed, depth=3):
    def natural():
        return dice.choice([0, 2**63, 2**64 - 1, dice.getrandbits(64)])

    real = struct.unpack("d", struct.pack("Q", dice.getrandbits(62)))[0]
    fields = {
        "plain": natural() - 2**63,
        "big": natural(),
        "real": dice.choice([0.0, real, -1 / (real or 1)]),
        "gear": dice.choice([0, 2]),
        "mode": dice.choice([0, 1, 9]),
        "loose": [natural(), natural()],
        "tight": [natural(), natural()],
        "raw": "",
        "text": 'a"18446744073709551616\\',
        "points": {"p": mixed.Point(step=natural())},
        **dice.choice([{"blob": dice.randbytes(2)}, {"point": mixed.Point()}]),
        "extras": [packed(random_payload(dice, mixed, depth)) for _ in range(dice.randrange(4))],
    }
    chosen = {name: value for name, value in fields.items() if dice.random() < 0.7}
    return mixed.Mixed(id=dice.randrange(2), **chosen)


def as_dict(message):
    return json_format.MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
    )


def test_random_messages_are_printed_and_read_as_protobuf_does(client, stored, mixed):
    dice = random.Random(1)
    messages = [random_message(dice, mixed) for _ in range(300)]
    with Supplier(stored, client) as supplier:
        supplier.publish_all(messages)
    lines = printed(stored, len(messages), "--proto", mixed.set)
    assert bodies(lines) == [as_dict(message) for message in messages]

    def publish(*arguments, lines):
        ncs("pub", "copy", *arguments, "--proto", mixed.set, input="\n".join(lines))

    again = received(client, "copy", mixed.Mixed, lambda: publish("--events", lines=lines))
    assert again == messages
    theirs = [json_format.MessageToJson(message, indent=None) for message in messages]
    assert received(client, "copy", mixed.Mixed, lambda: publish("Mixed", lines=theirs)) == messages


def test_a_body_has_the_bytes_that_generated_code_writes(client, channel, mixed):
    fields = {"id": 0, "plain": 0, "big": 0, "mode": 0, "loose": [1, 2], "tight": [3, 4]}
    protoc_command = {**os.environ, "NCS_PROTOC": f"{sys.executable} -m grpc_tools.protoc"}
    events = []
    with Consumer(channel, client) as consumer:
        consumer.subscribe(
            mixed.Mixed, lambda _, event: events.append(event.body), filter="$big == 0"
        )
        consumer.ready()
        ncs("pub", channel, "Mixed", json.dumps(fields), "--proto", mixed.proto, env=protoc_command)
        ncs("pub", channel, "Mixed", '{"id": 1}')
        consumer.drain()
    assert events == [mixed.Mixed(**fields).SerializeToString()]
    assert "id is required" in ncs("pub", channel, "Mixed", "{}", status=2).stderr


def test_a_class_that_is_built_from_the_schema_reads_the_same(client, channel, mixed):
    dice = random.Random(2)
    messages = [random_message(dice, mixed, depth=0) for _ in range(50)]
    with Supplier(channel, client) as supplier:

        def publish():
            supplier.publish_all(messages)
            supplier.publish(mixed.Mixed.FromString(b"\x08\x01\x4a\x01\xff"))
            supplier.flush()

        *built, not_utf8 = received(client, channel, "mixed.Mixed", publish)
    assert not_utf8.raw == b"\xff"
    for each in *built, *messages:
        each.ClearField("extras")  # a built class has a pool of its own, which lacks the payloads
    assert [as_dict(each) for each in built] == [as_dict(each) for each in messages]
    assert [each.gear for each in built] == [each.gear for each in messages]


@pytest.mark.parametrize("syntax", MIGRATIONS)
def test_a_migrated_file_is_the_same_type(syntax, tmp_path, stored):
    schemas = []
    for number, text in enumerate(MIGRATIONS[syntax]):
        compiled = compile_proto(tmp_path / "m.proto", text)
        for channel in stored, f"{stored}-{number}":
            ncs("pub", channel, "M", '{"a": 1}', "--proto", compiled)
        schemas.append(ncs("schema", f"{stored}-{number}", "M").stdout)
    assert schemas[0] == schemas[1]
    assert f'syntax = "{syntax}"' in schemas[1]
    first, second = bodies(printed(stored, 2))
    assert first == second


def features(files):
    """What protobuf makes of each field of Mixed."""
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(files).file:
        pool.Add(file)
    return {
        field.name: (
            field.has_presence,
            field.is_required,
            field.is_packed,
            None if field.type == Field.TYPE_MESSAGE else field.default_value,
            field.enum_type and field.enum_type.is_closed,
            field._GetFeatures().utf8_validation if field.type == Field.TYPE_STRING else None,
        )
        for field in pool.FindMessageTypeByName("mixed.Mixed").fields
    }


def test_a_mix_of_features_survives_as_text_and_in_a_recording(client, stored, mixed, tmp_path):
    message, recording = mixed.Mixed(id=1, big=0, tight=[1]), tmp_path / "mixed.mcap"
    with Supplier(stored, client) as supplier:
        supplier.publish(message)
    expected = features(mixed.set.read_bytes())
    shown = compile_proto(tmp_path / "shown.proto", ncs("schema", stored, "Mixed").stdout)
    assert features(shown.read_bytes()) == expected
    ncs("schema", stored, "-o", tmp_path / "written")
    (written,) = (p for p in (tmp_path / "written").rglob("*.proto") if "Mixed" in p.read_text())
    again = compile_proto(tmp_path / "again.proto", written.read_text(), f"-I{written.parent}")
    # Those files have no edition, and keep what decides the values that a consumer reads.
    kept = {name: (each[1], each[3]) for name, each in features(again.read_bytes()).items()}
    assert kept == {name: (each[1], each[3]) for name, each in expected.items()}
    assert "accepted" in ncs("schema", "check", stored, "Mixed", "--proto", again).stdout

    ncs("record", stored, "--from=start", "--count=1", "-o", recording)
    with recording.open("rb") as file:
        ((schema, _, _),) = make_reader(file).iter_messages()
    assert features(schema.data) == expected
    played = received(client, stored, mixed.Mixed, lambda: ncs("play", recording, "--speed=max"))
    assert played == [message]


def test_what_is_not_supported_is_refused_by_name(tmp_path, channel):
    text = """edition = "2023"; message P {}
        message M { P part = 1 [features.message_encoding = DELIMITED]; }"""
    compiled = compile_proto(tmp_path / "m.proto", text)
    refusal = ncs("pub", channel, "M", "{}", "--proto", compiled, status=2).stderr
    assert "M.part has the delimited encoding" in refusal
    ncs("pub", channel, "P", "{}", "--proto", compiled)

    files = descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes())
    files.file[0].edition = descriptor_pb2.EDITION_99997_TEST_ONLY
    compiled.write_bytes(files.SerializeToString())
    refusal = ncs("pub", channel, "P", "{}", "--proto", compiled, status=2).stderr
    assert "P has an edition later than 2024" in refusal

    missing = {**os.environ, "NCS_PROTOC": str(tmp_path / "absent")}
    refusal = ncs("pub", channel, "P", "--proto", tmp_path / "m.proto", status=1, env=missing)
    assert "absent, which NCS_PROTOC names" in refusal.stderr


def test_a_payload_is_bytes_until_the_channel_has_seen_its_type(client, stored, channel, mixed):
    newer = packed(mixed.Point(az=1))
    newer.value += b"\x78\x01"
    message = mixed.Mixed(id=1, extras=[packed(mixed.Apart(note="n")), newer])
    apart = {"@type": URL + "mixed.Apart", "note": "n"}
    refused = json.dumps({"id": 1, "extras": [apart]})

    def copy(lines):
        def publish():
            ncs("pub", channel, "--events", input=lines[0])

        return received(client, channel, mixed.Mixed, publish)

    with Supplier(stored, client) as supplier:
        supplier.publish(message)
        supplier.flush()
        lines = printed(stored, 1)
        assert [set(each) for each in bodies(lines)[0]["extras"]] == 2 * [{"type_url", "value"}]
        assert copy(lines) == [message]
        refusal = ncs("pub", stored, "Mixed", refused, status=2).stderr
        assert f'extras[0].@type: no schema at hand defines "{URL}mixed.Apart"' in refusal
        supplier.publish(mixed.Apart())
    lines = printed(stored, 1)
    known, unknown_field = bodies(lines)[0]["extras"]
    assert known == apart
    assert set(unknown_field) == {"type_url", "value"}
    assert copy(lines) == [message]
    assert bodies(ncs("history", stored, "--type=Mixed", "--json").stdout.splitlines()) == bodies(
        lines
    )


def test_a_payload_past_the_depth_limit_stays_bytes(client, stored, channel, mixed):
    nested, text = packed(empty_pb2.Empty()), {"@type": URL + "google.protobuf.Empty"}
    for _ in range(70):
        nested, text = packed(nested), {"@type": URL + "google.protobuf.Any", "value": text}
    message = mixed.Mixed(id=1, extras=[nested])
    with Supplier(stored, client) as supplier:
        supplier.publish(message)
    (line,) = printed(stored, 1)
    assert (line.count("@type"), line.count("type_url")) == (62, 1)
    again = received(
        client, channel, mixed.Mixed, lambda: ncs("pub", channel, "--events", input=line)
    )
    assert again == [message]
    too_deep = json.dumps({"id": 1, "extras": [text]})
    assert "deeper than 64" in ncs("pub", stored, "Mixed", too_deep, status=2).stderr


def test_long_bare_integers_are_read_exactly(client, channel, mixed, spawn):
    most, real = 2**64 - 1, -(10**30) - 1
    fields = {"id": 1, "big": most, "real": real, "tight": [2**63, 1], "text": f'\\" {most}'}
    extras = [{"@type": URL + "google.protobuf.UInt64Value", "value": most - 1}]
    body = {**fields, "extras": extras}
    expected = mixed.Mixed(**fields, extras=[packed(wrappers_pb2.UInt64Value(value=most - 1))])
    line = json.dumps({"type": "Mixed", "data": {"body": 1}, "body": body, "name": "n"})

    def publish():
        ncs("pub", channel, "Mixed", json.dumps(body), "--proto", mixed.set)
        ncs("pub", channel, "--events", input=line)

    assert received(client, channel, mixed.Mixed, publish) == [expected, expected]
    refusal = ncs(
        "pub", channel, "--events", input=line.replace(str(most), str(most + 1)), status=2
    )
    assert f"field big: expected an integer from 0 to {most}, not {most + 1}" in refusal.stderr

    reply = ["--respond", "--reply=Mixed", "--proto", mixed.set]
    responder = spawn([NCS, "sub", channel, *reply, "--exec", f"printf %s '{json.dumps(body)}'"])
    assert responder.stderr.readline() == "ready\n"
    answer = ncs("request", channel, "Mixed", json.dumps(body)).stdout
    assert json.loads(answer) == as_dict(expected)
