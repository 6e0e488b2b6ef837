"""Events and their types, from supplier to handler."""

import math
import pickle
import time
from datetime import datetime, timedelta, timezone

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from legacy_pb2 import Legacy
from matrix_pb2 import BAND_HIGH, Observation, Position
from shapes_pb2 import Mixed, Tree
from support import BUILD, collect, publish, run

import ncservice
from ncservice import Client, Consumer, InvalidError, LossReason, Supplier

RICH = Observation(
    number=4,
    position=Position(azimuth=4.1),
    offsets=[-4, 0, 4],
    track=[Position(azimuth=1), Position()],
    counters={"größe": -(2**63)},
    band=BAND_HIGH,
    catalog=0,
    largest=2**64 - 1,
    raw=b"\0\xff",
)
TREE = Tree(branches=[Tree(label="銀河")], leaves_by_id={7: Tree.Leaf(colour="RED")}, height=0)
TREE.planted.FromSeconds(86400)


def test_an_event_arrives_whole_and_outlives_its_consumer(supplier, consumer, channel):
    got = []
    consumer.subscribe(Observation, lambda *both: got.append(both))
    consumer.ready()
    data = {"on": True, "level": -(2**63), "gain": 0.5, "größe": "🔭"}
    before = time.time_ns()
    assert supplier.publish(RICH, domain="LAB", name="door", header={"k": 1}, data=data) == 1
    assert supplier.publish(Observation()) == 2
    supplier.flush()
    consumer.drain()
    consumer.client.close()
    (message, event), (empty, plain) = got
    assert (message, empty) == (RICH, Observation())
    assert (event.channel, event.domain, event.type) == (channel, "LAB", "matrix.Observation")
    assert (event.supplier, event.count, event.redelivered) == ("source", 1, False)
    assert len(bytes.fromhex(event.supplier_id)) == 16
    assert (event.name, event.header, event.data) == ("door", {"k": 1}, data)
    assert event.data["on"] is True
    assert before <= event.time_ns <= time.time_ns()
    assert event.time.tzinfo == timezone.utc
    assert event.time.timestamp() == pytest.approx(event.time_ns / 1e9, abs=1e-5)
    assert (plain.domain, plain.name, plain.header, plain.data) == ("ALMA", "", {}, {})


def test_times_in_the_header_are_pythons_own(client):
    stop = datetime(2200, 1, 2, 3, 4, 5, 6, tzinfo=timezone(timedelta(hours=2)))
    header = {"Priority": 3, "Timeout": timedelta(hours=1), "StopTime": stop}
    consumer = Consumer("timed", client)
    consumer.subscribe(Observation)
    consumer.ready()
    Supplier("timed", client).publish(RICH, header=header)
    assert consumer.receive()[1].header == header


def test_publish_all_keeps_the_order_across_types_and_runs(supplier, consumer):
    sent = [Block(absolute_diff=n) if n % 700 == 0 else Observation(number=n) for n in range(3000)]
    got = []
    for kind in Block, Observation:
        consumer.subscribe(kind, lambda message, event: got.append((message, event.name)))
    consumer.ready()
    supplier.publish_all(iter(sent), name="bulk")
    supplier.flush()
    consumer.drain()
    assert got == [(message, "bulk") for message in sent]


@pytest.mark.parametrize(
    ("bad", "error"),
    [("text", TypeError), (Observation(raw=bytes(65 << 20)), ncservice.TooLargeError)],
    ids=["type", "size"],
)
def test_publish_all_stops_at_the_first_failure(supplier, consumer, bad, error):
    numbers = collect(consumer)
    with pytest.raises(error):
        supplier.publish_all([Observation(number=1), Observation(number=2), bad, RICH])
    publish(supplier, [3])
    consumer.drain()
    assert numbers == [1, 2, 3]


@pytest.mark.parametrize(
    "sent",
    [RICH, TREE, Legacy(id=1), Mixed(tree=TREE, legacy=Legacy(id=2))],
    ids=lambda sent: type(sent).__name__,
)
def test_a_type_with_no_generated_code_is_decoded_and_can_be_sent_on(supplier, consumer, sent):
    consumer.subscribe_all()
    consumer.ready()
    supplier.publish(sent)
    message, event = consumer.receive()
    assert not isinstance(message, type(sent))
    assert message.DESCRIPTOR.full_name == event.type == sent.DESCRIPTOR.full_name
    assert str(message) == str(sent)
    consumer.subscribe(type(sent))
    Supplier(supplier.channel, supplier.client).publish(message)
    assert consumer.receive()[0] == sent


def test_rebuilt_classes_keep_presence_defaults_and_helpers(client, supplier, channel):
    supplier.publish_all([TREE, Legacy(id=1), RICH])
    supplier.publish_bytes("raw")
    supplier.flush()
    types = client.types(channel)
    tree = types["lab.shapes.Tree"].FromString(TREE.SerializeToString())
    assert tree.HasField("height") and not tree.branches[0].HasField("height")
    assert tree.planted.ToSeconds() == 86400
    assert types["matrix.Observation"](catalog=0).WhichOneof("target") == "catalog"
    for field in "greeting", "magic", "speed", "limit":
        assert getattr(types["old.Legacy"](), field) == getattr(Legacy(), field)
    assert types["raw"] is None


def test_an_opaque_body_comes_as_bytes(supplier, consumer):
    consumer.subscribe("camera.*")
    consumer.ready()
    supplier.publish_bytes("other", b"no")
    supplier.publish_bytes("camera.frame", bytearray(b"\0\xff"))
    message, event = consumer.receive()
    assert (message, event.type) == (b"\0\xff", "camera.frame")


def test_the_command_line_reads_a_type_from_python_and_back(supplier, consumer, channel):
    publish(supplier, [1])
    consumer.subscribe(Observation)
    consumer.ready()
    run([BUILD / "bin/ncs", "pub", channel, "Observation", '{"source": "銀河"}'])
    assert consumer.receive()[0] == Observation(source="銀河")


def other_version(field_type):
    """matrix.Observation with only its field `source`, of that type."""
    file = descriptor_pb2.FileDescriptorProto(name="other.proto", package="matrix")
    message = file.message_type.add(name="Observation")
    message.field.add(name="source", number=8, label="LABEL_OPTIONAL", type=field_type)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("matrix.Observation"))


def test_a_clashing_schema_is_refused_by_its_field(supplier, consumer):
    collect(consumer)
    with pytest.raises(ncservice.ConflictError, match="source") as caught:
        supplier.publish(other_version("TYPE_DOUBLE")(source=1))
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy)) == (ncservice.Status.CONFLICT, str(caught.value))


def test_a_body_that_does_not_parse_is_a_loss_and_the_rest_arrive(client, supplier, channel):
    losses = []
    consumer = Consumer(channel, client, on_loss=losses.append)
    numbers = collect(consumer)
    publish(supplier, [1])
    supplier.publish_bytes("matrix.Observation", b"\x42\x01\xff")
    publish(supplier, [2])
    consumer.drain()
    assert numbers == [1, 2]
    assert [(loss.reason, loss.count) for loss in losses] == [(LossReason.UNREADABLE, 1)]
    assert "matrix.Observation" in losses[0].message


@pytest.mark.parametrize(
    ("error", "words", "options"),
    [
        (InvalidError, "NUL", {"name": "a\0b"}),
        (InvalidError, "NUL", {"data": {"a": "\0"}}),
        (InvalidError, "NUL", {"header": {"a\0": 1}}),
        (InvalidError, "Unicode", {"name": "\ud800"}),
        (InvalidError, "must be from", {"data": {"a": 2**63}}),
        (InvalidError, "Priority", {"header": {"Priority": 40000}}),
        (InvalidError, "64 bits", {"header": {"Timeout": timedelta.max}}),
        (InvalidError, "domain", {"domain": "a b"}),
        (TypeError, "data\\['a'\\]", {"data": {"a": [1]}}),
        (TypeError, "must be a str", {"data": {1: 1}}),
        (TypeError, "timedelta", {"header": {"Timeout": datetime(2030, 1, 1)}}),
        (TypeError, "mapping", {"data": [("a", 1)]}),
        (ncservice.UnsupportedError, "StopTime", {"header": {"StopTime": datetime(2200, 1, 1)}}),
    ],
)
def test_a_bad_event_is_refused_and_nothing_is_published(supplier, error, words, options):
    with pytest.raises(error, match=words):
        supplier.publish(RICH, **options)
    assert supplier.stats().published == 0


def test_bad_arguments_are_refused_by_name(client, supplier, consumer, channel):
    for error, words, attempt in [
        (TypeError, "protobuf message", lambda: supplier.publish({"number": 1})),
        (TypeError, "protobuf message", lambda: supplier.publish(Observation)),
        (TypeError, "bytes", lambda: supplier.publish_bytes("raw", 5)),
        (InvalidError, "required", lambda: supplier.publish(Legacy())),
        (InvalidError, "timeout", lambda: supplier.flush(-1)),
        (InvalidError, "timeout", lambda: supplier.flush(math.nan)),
        (InvalidError, "timeout", lambda: supplier.flush(1e9)),
        (TypeError, "timeout", lambda: supplier.flush("1s")),
        (TypeError, "message class", lambda: consumer.subscribe(RICH, print)),
        (TypeError, "callable", lambda: consumer.subscribe(Observation, 5)),
        (TypeError, "callable", lambda: consumer.subscribe_batch(Observation, None)),
        (InvalidError, "after", lambda: Consumer(channel, client, after=-1)),
        (InvalidError, "max_deliveries", lambda: Consumer(channel, client, max_deliveries=0)),
        (InvalidError, "column", lambda: consumer.subscribe(Observation, print, filter="$.a ==")),
        (InvalidError, "NUL", lambda: Consumer("a\0b", client)),
        (InvalidError, "a b", lambda: Consumer("a b", client)),
        (InvalidError, "prefetch", lambda: Consumer(channel, client, prefetch=2**32)),
        (TypeError, "Discard", lambda: Consumer(channel, client, discard="oldest")),
        (TypeError, "on_loss", lambda: Consumer(channel, client, on_loss=5)),
        (TypeError, "Client", lambda: Supplier(channel, "local:")),
        (InvalidError, "buffer_size", lambda: Supplier(channel, client, buffer_size=-1)),
        (InvalidError, "idle", lambda: Client(idle=0)),
    ]:
        with pytest.raises(error, match=words):
            attempt()
