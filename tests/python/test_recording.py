"""The files of ncs record, as the mcap packages of PyPI read them with no code of ours."""

import os
import pty
import struct
import subprocess
import time
import zlib

import pytest
from matrix_pb2 import Observation
from mcap.reader import NonSeekingReader, SeekingReader
from mcap.records import Chunk, MessageIndex
from mcap.stream_reader import StreamReader, get_chunk_data_stream
from mcap_protobuf.decoder import DecoderFactory
from shapes_pb2 import Mixed
from support import BUILD, PATIENCE, publish, run

from ncservice import Supplier

NCS = BUILD / "bin/ncs"


@pytest.fixture
def record(spawn, tmp_path):
    """Starts a recorder, and returns a function that stops it and gives its file."""

    def start(*arguments):
        path = tmp_path / "night.mcap"
        recorder = spawn([NCS, "record", *arguments, "-o", path])
        assert "ready\n" in recorder.stderr

        def stop():
            recorder.terminate()
            assert recorder.wait(PATIENCE) == 0
            return path

        return stop

    return start


def decoded(path, reader=SeekingReader, **choice):
    with path.open("rb") as file:
        opened = reader(file, validate_crcs=True, decoder_factories=[DecoderFactory()])
        return list(opened.iter_decoded_messages(**choice))


def chunks(path):
    """The uncompressed records of each chunk, with the message indexes that follow it."""
    found = []
    with path.open("rb") as file:
        for record in StreamReader(file, emit_chunks=True).records:
            if isinstance(record, Chunk):
                stream, size = get_chunk_data_stream(record)
                found.append((stream.read(size), []))
            elif isinstance(record, MessageIndex):
                found[-1][1].append(record)
    return found


@pytest.mark.parametrize("reader", [SeekingReader, NonSeekingReader])
def test_awkward_schemas_are_decoded(record, client, channel, reader):
    mixed = Mixed()
    mixed.tree.branches.add(height=0, label="low").leaves_by_id[3].colour = 1
    mixed.tree.planted.seconds = 7
    mixed.legacy.id = 4
    stop = record(channel)
    before = time.time_ns()
    with Supplier(channel, client, name="one") as one, Supplier(channel, client) as other:
        one.publish(mixed)
        one.flush()
        other.publish(mixed, name="named", data={"level": 2})
    first, second = decoded(stop(), reader)

    assert (first.schema.name, first.schema.encoding) == ("lab.shapes.Mixed", "protobuf")
    assert (first.channel.topic, first.channel.message_encoding) == (channel, "protobuf")
    assert first.channel.metadata == {"ncs.domain": "ALMA", "ncs.name": "", "ncs.supplier": "one"}
    assert second.channel.id == first.channel.id
    assert before <= first.message.publish_time < first.message.log_time <= time.time_ns()
    body = second.decoded_message
    assert Mixed.FromString(body.SerializeToString()) == mixed
    assert body.tree.branches[0].HasField("height")
    assert not body.tree.HasField("height")
    assert body.tree.branches[0].leaves_by_id[3].colour == 1
    assert body.tree.planted.ToSeconds() == 7
    for default in "greeting", "magic", "speed", "limit":
        assert getattr(body.legacy, default) == getattr(mixed.legacy, default)


def test_the_indexes_and_the_summary_describe_the_file(record, client, channel):
    topics = [f"{channel}.{n}" for n in range(3)]
    suppliers = [Supplier(topic, client) for topic in topics]
    stop = record(f"{channel}.*")
    for first in range(0, 30000, 5000):
        for supplier in suppliers:
            supplier.publish_all(Observation(number=n) for n in range(first, first + 5000))
            supplier.flush()
    path = stop()

    with path.open("rb") as file:
        summary = SeekingReader(file).get_summary()
    assert summary.statistics.message_count == 90000
    assert summary.statistics.channel_message_counts == {1: 30000, 2: 30000, 3: 30000}
    assert summary.statistics.chunk_count == len(summary.chunk_indexes) > 1
    assert len(summary.schemas) == 1
    data = path.read_bytes()
    summary_start, _, crc = struct.unpack("<QQI", data[-28:-8])
    assert zlib.crc32(data[summary_start:-12]) == crc
    for index in summary.chunk_indexes:
        for channel_id, offset in index.message_index_offsets.items():
            assert struct.unpack_from("<B8xH", data, offset) == (7, channel_id)
    entries = [
        struct.unpack_from("<B8xH4xQ", records, offset) == (5, index.channel_id, log_time)
        for records, indexes in chunks(path)
        for index in indexes
        for log_time, offset in index.records
    ]
    assert entries == [True] * 90000

    whole = decoded(path, topics=[topics[1]])
    assert [each.decoded_message.number for each in whole] == list(range(30000))
    start, end = whole[10000].message.log_time, whole[15000].message.log_time
    window = decoded(path, topics=[topics[1]], starting_at=start, ending_before=end)
    assert [each.decoded_message.number for each in window] == list(range(10000, 15000))


def test_a_summary_too_large_for_memory_is_whole(record, client, channel):
    stop = record(channel)
    with Supplier(channel, client) as supplier:
        for n in range(250):
            supplier.publish_bytes(f"T{n}".ljust(255, "x"), b"%d" % n, name="n" * 200)
    with stop().open("rb") as file:
        found = list(SeekingReader(file, validate_crcs=True).iter_messages())
    assert [(s.name.rstrip("x"), s.encoding, m.data) for s, _, m in found] == [
        (f"T{n}", "", b"%d" % n) for n in range(250)
    ]
    assert found[0][1].message_encoding == "application/octet-stream"


def test_an_envelope_has_the_layout_of_the_manual(record, supplier, channel):
    def string(text):
        return struct.pack("<I", len(text)) + text

    stop = record(channel)
    data = {"on": True, "gain": 1.5, "by": "me"}
    supplier.publish(Observation(), name="n", header={"Priority": -2}, data=data)
    supplier.flush()
    envelope = b"\0" + string(b"ALMA") + string(b"n") + string(b"source")
    envelope += string(string(b"Priority") + struct.pack("<Bq", 2, -2))
    envelope += string(
        (string(b"on") + b"\1\1")
        + (string(b"gain") + struct.pack("<Bd", 3, 1.5))
        + (string(b"by") + b"\4" + string(b"me"))
    )
    assert struct.pack("<BQ", 0x80, len(envelope)) + envelope + b"\5" in chunks(stop())[0][0]


@pytest.mark.parametrize("reader", [SeekingReader, NonSeekingReader])
def test_a_loss_is_a_metadata_record(record, supplier, channel, reader):
    stop = record(channel, "--as=recorder")
    run([NCS, "suspend", channel, "recorder"])
    publish(supplier, range(3))
    run([NCS, "purge", channel])
    run([NCS, "resume", channel, "recorder"])
    with stop().open("rb") as file:
        (loss,) = reader(file).iter_metadata()
    assert loss.name == "ncs.loss"
    assert [loss.metadata[key] for key in ("channel", "reason", "count")] == [
        channel,
        "purged",
        "3",
    ]


def test_a_terminal_shows_progress(supplier, channel, tmp_path):
    ours, theirs = pty.openpty()
    command = ["timeout", str(PATIENCE), NCS, "record", channel, "-o", tmp_path / "a.mcap"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as recorder:
        os.close(theirs)

        def await_text(text):
            shown = b""
            while text not in shown:
                shown += os.read(ours, 4096)

        await_text(b"ready")
        publish(supplier, range(3))
        await_text(b"\r\033[K3 events")
        recorder.terminate()
        await_text(b"\r\033[Kncs record: wrote 3 events")
    os.close(ours)
