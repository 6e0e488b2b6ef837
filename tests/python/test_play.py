"""ncs play, on files that the mcap package writes."""

import json
import os
import pty
import signal
import subprocess
import time
from datetime import datetime, timezone

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from matrix_pb2 import Observation
from mcap.writer import CompressionType, IndexType, Writer
from mcap_protobuf.schema import build_file_descriptor_set
from support import BUILD, PATIENCE, collect, run, wait_for

from ncservice import Consumer

NCS = BUILD / "bin/ncs"
SECOND = 10**9
MINUTE = 60 * SECOND
DUSK = int(datetime(2026, 3, 1, 22, 0, 30, tzinfo=timezone.utc).timestamp()) * SECOND


def write(path, messages, schema=None, metadata=None, **options):
    """Each message is a topic, a time since dusk and a number."""
    schema = schema or build_file_descriptor_set(Observation)
    with path.open("wb") as file:
        writer = Writer(file, **{"chunk_size": 200, "enable_data_crcs": True, **options})
        writer.start()
        name, data = Observation.DESCRIPTOR.full_name, schema.SerializeToString()
        schema_id, ids = writer.register_schema(name, "protobuf", data), {}
        for topic, offset, number in messages:
            if topic not in ids:
                ids[topic] = writer.register_channel(topic, "protobuf", schema_id)
            body = Observation(number=number).SerializeToString()
            writer.add_message(ids[topic], DUSK + offset, body, DUSK + offset)
        if metadata:
            writer.add_metadata(*metadata)
        writer.finish()
    return path


def play(*arguments, status=0):
    command = [NCS, "play", *arguments, "--speed", "max"]
    return run(command, status, env={**os.environ, "TZ": "UTC"})


def played(consumer, *arguments, status=0):
    numbers = collect(consumer)
    errors = play(*arguments, status=status).stderr
    consumer.drain()
    return numbers, errors


@pytest.mark.parametrize(
    "options",
    [
        {"compression": CompressionType.ZSTD},
        {"compression": CompressionType.LZ4},
        {"compression": CompressionType.NONE},
        {"use_chunking": False},
        {"index_types": IndexType.NONE, "repeat_channels": False, "repeat_schemas": False},
    ],
    ids=["zstd", "lz4", "plain", "unchunked", "unindexed"],
)
def test_messages_are_played_in_the_order_of_their_times(consumer, channel, tmp_path, options):
    shuffled = [(channel, n * 37 % 100, n * 37 % 100) for n in range(100)]
    numbers, errors = played(consumer, write(tmp_path / "a.mcap", shuffled, **options))
    assert (numbers, errors) == (list(range(100)), "ncs play: played 100 events\n")


@pytest.mark.parametrize(
    ("flags", "minutes"),
    [
        ("--from 03:10 --until 03:15", range(310, 315)),
        ("--from 23:58 --until 00:01", range(118, 121)),
        ("--from 22:00 --until 22:02", range(2)),
        ("--from 05:58 --until 07:00", range(478, 480)),
        ("--from 03:10 --until +2min", range(310, 312)),
        ("--from +1h --until +62min", range(60, 62)),
        ("--from -1min", range(478, 480)),
        ("--until 2026-03-01T19:02:30-03:00", range(2)),
    ],
)
def test_times_count_from_the_recording(consumer, channel, tmp_path, flags, minutes):
    night = [(channel, n * MINUTE, n) for n in range(480)]
    files = write(tmp_path / "10.mcap", night[311:]), write(tmp_path / "9.mcap", night[:311])
    assert played(consumer, *files, *flags.split())[0] == list(minutes)


def test_topics_are_chosen_and_renamed(client, channel, tmp_path):
    topics = ["/imu/data", "/imu/raw", "/gps fix", "weather"]
    file = write(tmp_path / "a.mcap", [(topic, n, n) for n, topic in enumerate(topics)])
    consumer, got = Consumer(f"{channel}_*", client), {}
    consumer.subscribe(Observation, lambda body, event: got.update({event.channel: body.number}))
    consumer.ready()
    flags = ["--channel", "/imu/*, gps_fix", "--exclude", "imu.raw", "--rename", f"*={channel}_*"]
    assert "played 2 events" in play(file, *flags).stderr
    assert wait_for(lambda: len(got) == 2)
    assert got == {f"{channel}_imu.data": 0, f"{channel}_gps_fix": 2}


def test_other_encodings_are_opaque(channel, tmp_path, spawn):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema("sensor_msgs/msg/Imu", "ros2msg", b"float64 x")
        writer.add_message(writer.register_channel(f"/{channel}", "cdr", schema), 1, b"\0\1\2", 1)
        writer.add_message(writer.register_channel(channel, "json", 0), 2, b"[1]", 2)
        writer.finish()
    sub = spawn([NCS, "sub", channel, "--count", "2", "--json"])
    assert "ready\n" in iter(sub.stderr.readline, "")
    assert f'"/{channel}" is played on channel "{channel}"' in play(file.name).stderr
    events = map(json.loads, sub.communicate(timeout=PATIENCE)[0].splitlines())
    wanted = [("sensor_msgs.msg.Imu", "AAEC"), ("json", "WzFd")]
    assert [(event["type"], event["body"]) for event in events] == wanted


def test_a_broken_schema_gives_opaque_bodies(channel, tmp_path):
    broken = FileDescriptorSet(file=[{"name": "empty.proto"}])
    errors = play(write(tmp_path / "a.mcap", [(channel, 0, 1)], broken)).stderr
    assert "is played with opaque bodies" in errors
    assert "played 1 event\n" in errors


def test_a_conflicting_schema_is_refused_and_the_rest_goes_on(consumer, channel, tmp_path):
    other = build_file_descriptor_set(Observation)
    message = next(m for m in other.file[-1].message_type if m.name == "Observation")
    number = next(field for field in message.field if field.name == "number")
    number.type = number.TYPE_STRING
    sound = write(tmp_path / "a.mcap", [(channel, 0, 0), (channel, 3, 3)])
    unsound = write(tmp_path / "b.mcap", [(channel, 1, 1), (channel, 2, 2)], other)
    numbers, errors = played(consumer, sound, unsound, status=1)
    assert numbers == [0, 3]
    assert errors.count("is refused on channel") == 1
    assert "of 4 events played: 2 accepted, 2 refused" in errors


def test_a_cut_file_plays_up_to_the_cut(consumer, channel, tmp_path):
    file = write(tmp_path / "a.mcap", [(channel, n, n) for n in range(20000)], chunk_size=2**20)
    content = file.read_bytes()
    stored_size = int.from_bytes(content.split(b"zstd")[1][:8], "little")
    file.write_bytes(content[: stored_size // 2] + bytes(4096))
    numbers, errors = played(consumer, file)
    assert "a.mcap is cut short at byte" in errors
    assert 0 < len(numbers) < 20000
    assert numbers == list(range(len(numbers)))


def test_a_damaged_chunk_ends_the_run_and_can_be_passed(client, consumer, channel, tmp_path):
    messages = [(channel, n * SECOND, 1000 + n) for n in range(30)]
    file = write(tmp_path / "a.mcap", messages, compression=CompressionType.NONE)
    body = Observation(number=1015).SerializeToString()
    file.write_bytes(file.read_bytes().replace(body, Observation(number=999).SerializeToString()))
    before, errors = played(consumer, file, status=2)
    assert "is damaged: its CRC does not match" in errors
    assert before == list(range(1000, before[-1] + 1))
    assert before[-1] < 1015
    resume = errors.split("give --from ")[1].split()[0]
    after, _ = played(Consumer(channel, client), file, "--from", resume)
    assert after == list(range(after[0], 1030))
    assert 1015 < after[0] < 1025


def test_recorded_losses_are_mentioned(channel, tmp_path):
    loss = {"channel": channel, "count": "7", "time": str(DUSK), "message": "they expired"}
    file = write(tmp_path / "a.mcap", [(channel, 0, 0)], metadata=("ncs.loss", loss))
    done = play(file, "--json")
    assert f'"{channel}" (7) before 2026-03-01T22:00:30Z: they expired' in done.stderr
    assert json.loads(done.stdout).items() >= {"accepted": 1, "losses": 1, "cut_files": 0}.items()


def test_the_open_suppliers_are_bounded(channel, tmp_path, spawn):
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start()
        for number in range(1030):
            its_id = writer.register_channel(channel, "text", 0, {"ncs.supplier": f"s{number}"})
            writer.add_message(its_id, 1, b"", 1)
        writer.add_message(its_id, 600 * MINUTE, b"", 1)
        writer.finish()
    player = spawn([NCS, "play", file.name])
    assert "the next event is at" in player.stderr.readline()
    info = json.loads(run([NCS, "info", channel, "--json"]).stdout)
    assert {each["name"] for each in info["suppliers"]} == {f"s{n}" for n in range(6, 1030)}
    player.terminate()
    assert "played 1030 events" in player.communicate(timeout=PATIENCE)[1]


def test_no_event_comes_before_its_turn_and_a_signal_ends_the_wait(consumer, channel, tmp_path):
    times = [0, 3 * SECOND, 600 * MINUTE]
    file = write(tmp_path / "a.mcap", [(channel, offset, n) for n, offset in enumerate(times)])
    numbers, (terminal, its_end) = collect(consumer), pty.openpty()
    began, shown = time.monotonic(), b""
    with subprocess.Popen([NCS, "play", file, "--speed", "10x"], stderr=its_end) as player:
        os.close(its_end)
        try:
            wait_for(lambda: numbers == [0, 1])
            assert time.monotonic() - began >= 0.3
            while b"2 events played" not in shown:
                shown += os.read(terminal, 4096)
        finally:
            player.send_signal(signal.SIGINT)
        while b"played 2 events" not in shown:
            shown += os.read(terminal, 4096)
    os.close(terminal)
    assert player.returncode == 1
    assert b"the next event is at 2026-03-02T08:00:30Z" in shown
    assert b"stopped at 2026-03-02T08:00:30.000000000Z: interrupted" in shown
