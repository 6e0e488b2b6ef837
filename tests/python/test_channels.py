"""What libncs offers, as Python reaches it: subscriptions, limits, groups, outages and keys."""

import logging
import math
import threading
from datetime import datetime, timedelta, timezone

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from matrix_pb2 import Observation
from support import BUILD, PATIENCE, Site, collect, publish, run, wait_for

import ncservice
from ncservice import Client, Consumer, Fate, From, RealtimeSupplier, Run, State, Supplier


def test_each_event_goes_to_its_most_specific_handler(supplier, consumer):
    got = []
    consumer.subscribe(Block, lambda *_: got.append("replaced"))
    consumer.subscribe(Block, lambda *_: got.append("typed"))
    consumer.subscribe(Block, lambda *_: got.append("lab"), domain="LAB")
    consumer.subscribe_all(lambda _, event: got.append(event.type))
    consumer.ready()
    supplier.publish(Block())
    supplier.publish(Block(), domain="LAB")
    publish(supplier, [1])
    consumer.drain()
    consumer.unsubscribe(Block)
    supplier.publish(Block())
    supplier.flush()
    consumer.drain()
    assert got == ["typed", "lab", "matrix.Observation", "fridge.TemperatureDataBlockEvent"]
    with pytest.raises(ncservice.NotFoundError):
        consumer.unsubscribe(Block)


def test_replacing_a_handler_in_a_flood_loses_nothing(supplier, consumer):
    numbers = collect(consumer)
    flood = threading.Thread(target=publish, args=(supplier, range(20000)))
    flood.start()
    while flood.is_alive():
        consumer.subscribe(Observation, lambda message, _: numbers.append(message.number))
    consumer.drain()
    assert numbers == list(range(20000))


def test_filters_are_added_and_removed(supplier, consumer):
    numbers = []
    first = consumer.subscribe(
        Observation, lambda message, _: numbers.append(message.number), filter="$.number == 1"
    )
    consumer.add_filter(Observation, "$.number == 3")
    consumer.ready()
    publish(supplier, range(5))
    consumer.remove_filter(first)
    publish(supplier, range(5))
    consumer.drain()
    assert numbers == [1, 3, 3]


def test_a_filter_is_checked_with_no_client():
    ncservice.check_filter("$.number == 1")
    with pytest.raises(ncservice.InvalidError, match="column 8"):
        ncservice.check_filter("$armed && $ok")


def test_a_supplier_waits_for_its_own_timeout_and_not_its_clients():
    with (
        Client("local:", timeout=math.inf) as client,
        Consumer("jobs", client, group="crew"),
        Supplier("jobs", client, group="crew", timeout=0.05) as supplier,
        pytest.raises(ncservice.TimedOutError),
    ):
        supplier.await_worker()


def test_suspending_from_a_handler_holds_the_very_next_event(supplier, consumer):
    numbers = []

    def handle(message, _):
        if message.number == 2:
            consumer.suspend()
        numbers.append(message.number)

    consumer.subscribe(Observation, handle)
    consumer.ready()
    supplier.publish_all(Observation(number=n) for n in range(100))
    supplier.flush()
    wait_for(lambda: len(numbers) >= 3)
    with pytest.raises(TimeoutError, match="suspended"):
        consumer.drain(timedelta(milliseconds=50))
    assert numbers == [0, 1, 2] and consumer.stats().suspended
    consumer.resume()
    consumer.drain()
    assert numbers == list(range(100))


def test_an_exception_in_a_handler_is_logged_and_counted(supplier, consumer, caplog):
    numbers = []

    def handle(message, _):
        numbers.append(message.number)
        if message.number < 2:
            raise (ValueError("boom"), SystemExit())[message.number]

    consumer.subscribe(Observation, handle)
    consumer.ready()
    publish(supplier, range(3))
    consumer.drain()
    assert numbers == [0, 1, 2]
    stats = consumer.stats()
    assert (stats.handled, stats.failed, stats.discarded, stats.handler_errors) == (1, 2, 2, 2)
    raised = [record.exc_info[0] for record in caplog.records if record.exc_info]
    assert raised == [ValueError, SystemExit]


def test_the_library_logs_through_logging(site, caplog):
    caplog.set_level(logging.INFO)
    with Client(site.naming, logger=logging.getLogger("mine"), timeout=PATIENCE) as client:
        Supplier("logged", client, name="100%s").publish(Observation())
    [(name, level, line)] = caplog.record_tuples
    assert (name, level) == ("mine", logging.INFO)
    assert '"100%s" published matrix.Observation' in line


def test_a_limit_of_its_own_discards_and_tells(client, supplier, channel):
    losses = []
    newest = ncservice.Discard.NEWEST
    consumer = Consumer(channel, client, max_events=3, discard=newest, on_loss=losses.append)
    numbers = collect(consumer)
    consumer.suspend()
    publish(supplier, range(10))
    consumer.resume()
    consumer.drain()
    assert numbers == [0, 1, 2]
    assert {loss.reason for loss in losses} == {ncservice.LossReason.LIMIT}
    assert sum(loss.count for loss in losses) == consumer.stats().discarded == 7


def test_a_full_channel_raises_and_fates_are_told(client):
    consumer = Consumer("short", client, name="laggard")
    collect(consumer)
    consumer.suspend()
    fates, queued = {}, []
    supplier = Supplier(
        "short",
        client,
        on_fate=lambda fate, numbers, _: fates.update(dict.fromkeys(numbers, fate)),
        on_queued=lambda numbers, _: queued.extend(numbers),
    )
    publish(supplier, [1, 2])
    supplier.publish(Observation())
    wait_for(lambda: 3 in queued)
    with pytest.raises(ncservice.FullError, match="laggard"):
        supplier.finish(0)
    supplier.close()
    assert fates == {1: Fate.ACCEPTED, 2: Fate.ACCEPTED, 3: Fate.REFUSED}
    assert supplier.stats() == ncservice.SupplierStats(3, 2, 1, 0, 0)


def test_a_durable_consumer_keeps_its_place(client, stored):
    supplier = Supplier(stored, client)
    with Consumer(stored, client, durable="archive") as consumer:
        collect(consumer)
        publish(supplier, [1])
        consumer.drain()
    publish(supplier, [2, 3])
    with Consumer(stored, client, durable="archive") as consumer:
        numbers = collect(consumer)
        consumer.drain()
    assert numbers == [2, 3]


def test_earlier_events_come_from_the_start_a_time_or_the_last(client, stored):
    publish(Supplier(stored, client), [1])
    between = datetime.now(timezone.utc)
    for channel in stored, "latest":
        publish(Supplier(channel, client), [2, 3])
    for channel, start, expected in [
        (stored, From.START, [1, 2, 3]),
        (stored, between, [2, 3]),
        ("latest", From.LAST, [3]),
    ]:
        with Consumer(channel, client, from_=start) as consumer:
            numbers = collect(consumer)
            consumer.drain()
        assert numbers == expected


def test_a_watcher_is_no_consumer(client):
    with pytest.raises(ncservice.NotFoundError):
        Consumer("single", client, watch=True)
    with Consumer("single", client), Consumer("single", client, watch=True) as watcher:
        with pytest.raises(ncservice.LimitError):
            Consumer("single", client)
        numbers = collect(watcher)
        publish(Supplier("single", client), [1])
        wait_for(lambda: numbers == [1])


def test_workers_share_jobs_and_hear_run_control(client, channel):
    runs = [[], []]
    workers = [Consumer(channel, client, group="crew", on_run=each.append) for each in runs]
    done = [collect(worker) for worker in workers]
    supplier = Supplier(channel, client, group="crew")
    client.run_stop(channel)
    client.run_start(channel)
    supplier.await_worker()
    publish(supplier, range(50))
    assert client.run_terminate(channel)[0]["events"] == 50
    assert sorted(done[0] + done[1]) == list(range(50)) and all(done)
    wait_for(lambda: runs == [[Run.STOP, Run.START, Run.TERMINATE]] * 2)


def test_administration(client, supplier, channel):
    states = []
    consumer = Consumer(channel, client, name="gui", on_state=lambda state, _: states.append(state))
    collect(consumer)
    client.suspend(channel, "gui")
    publish(supplier, range(4))
    assert client.info(channel)["consumers"][0]["pending"] == 4
    assert client.purge(channel) == 4
    client.resume(channel, "gui")
    assert not client.info(channel)["consumers"][0]["suspended"]
    assert channel in [each["channel"] for each in client.channels()]
    assert channel in [each["channel"] for each in client.overview()["channels"]]
    wait_for(lambda: channel in [each["id"] for each in client.names()])
    client.kick(channel, "gui")
    wait_for(lambda: states == [State.CLOSED])
    client.destroy(channel)
    with pytest.raises(ncservice.NotFoundError, match=channel):
        client.info(channel)


def test_a_realtime_supplier_needs_its_types_declared(client, consumer, channel):
    consumer.subscribe_all()
    consumer.ready()
    with RealtimeSupplier(channel, client, max_event_size=64) as supplier:
        with pytest.raises(ncservice.NotFoundError):
            supplier.publish(Observation())
        supplier.declare(Observation)
        supplier.declare("raw", domain="LAB")
        assert supplier.publish(Observation(number=7), data={"a": 1}) == 1
        assert supplier.publish_bytes("raw", b"x", domain="LAB") == 2
        with pytest.raises(ncservice.TooLargeError):
            supplier.publish(Observation(raw=bytes(100)))
        supplier.flush()
        assert (supplier.stats().accepted, supplier.queue_length) == (2, 0)
    message, event = consumer.receive()
    assert (message.number, event.data, consumer.receive()[0]) == (7, {"a": 1}, b"x")
    with pytest.raises(ncservice.ClosedError):
        supplier.publish(Observation())


@pytest.mark.parametrize("overflow", ncservice.Overflow)
def test_a_full_ring_rejects_or_drops(client, channel, overflow):
    supplier = RealtimeSupplier(channel, client, capacity=2, overflow=overflow, send_interval=60)
    supplier.declare(Observation)
    with pytest.raises(ncservice.FullError):
        publish(supplier, range(1000))
    stats = supplier.stats()
    rejects = overflow == ncservice.Overflow.REJECT_NEW
    assert (stats.rejected > 0, stats.dropped > 0) == (rejects, not rejects)


def test_a_restart_needs_no_help(own_site, caplog):
    states, losses = [], []

    def on_state(state, _):
        states.append(state)
        raise ValueError("a callback's fault stops nothing")

    with Client(timeout=PATIENCE, idle=0.1, check_interval=0.1) as client:
        consumer = Consumer("plain", client, on_state=on_state, on_loss=losses.append)
        numbers = collect(consumer, filter="$.number != 3")
        supplier = Supplier("plain", client)
        publish(supplier, [1])
        consumer.drain()
        own_site.kill()
        wait_for(lambda: states)
        supplier.publish_all(Observation(number=n) for n in (2, 3, 4))
        own_site.start()
        supplier.flush()
        consumer.drain()
    assert numbers == [1, 2, 4]
    assert states == [State.RECONNECTING, State.CONNECTED]
    assert [(loss.reason, loss.count) for loss in losses] == [(ncservice.LossReason.GAP, None)]
    assert "on_state of the consumer" in caplog.text and "is reconnecting" in caplog.text


def test_without_reconnection_a_loop_ends_with_the_cause(own_site):
    with Client(reconnect=False, timeout=PATIENCE) as client:
        consumer = Consumer("plain", client)
        consumer.subscribe_all()
        consumer.ready()
        own_site.kill()
        with pytest.raises(ncservice.ClosedError, match="reconnection is off"):
            list(consumer)


def test_local_channels_are_shared_within_the_process():
    with Client("local:", local_memory=1 << 20) as one, Client("local:") as other:
        consumer = Consumer("inside", one)
        numbers = collect(consumer)
        publish(Supplier("inside", other), [1, 2])
        consumer.drain(PATIENCE)
    assert numbers == [1, 2]


def test_keys_give_rights(tmp_path):
    site = Site(tmp_path)
    entries = {
        name: run([BUILD / "bin/ncs", "keygen", tmp_path / name]).stdout
        for name in ("naming", "service", "console")
    }
    (tmp_path / "cdb/access.yaml").write_text(
        f"Keys:\n{entries['service']}    Register: default\n{entries['console']}    Publish: open\n"
    )
    public = tmp_path / "naming.key"
    site.flags["ncnaming"] = ["--key", tmp_path / "naming.key_secret"]
    site.flags["ncservice"] = ["--key", tmp_path / "service.key_secret", "--server-key", public]
    secret = tmp_path / "console.key_secret"
    with site, Client(site.naming, key=secret, server_key=public, timeout=PATIENCE) as client:
        publish(Supplier("open", client), [1])
        with pytest.raises(ncservice.DeniedError, match="console"):
            Supplier("shut", client)
