"""Purging, a group's lapse, and events that a consumer would misread."""

import shutil

import pytest
from fridge_pb2 import TemperatureDataBlockEvent as Block
from support import PATIENCE, TREE, Site, collect, publish, wait_for

from ncservice import Client, Consumer, From, InvalidError, LossReason, NotFoundError, Supplier


def summary(losses):
    return [(loss.reason, loss.count) for loss in losses]


def test_a_purge_takes_one_type_and_gives_an_account(client, supplier, consumer, channel):
    consumer.subscribe(Block, lambda *_: None)
    numbers = collect(consumer)
    consumer.suspend()
    supplier.publish(Block())
    publish(supplier, [1, 2])
    with pytest.raises(InvalidError, match="needs its type"):
        client.purge_events(channel, schema="0")
    with pytest.raises(NotFoundError, match="schema 0"):
        client.purge_events(channel, "matrix.Observation", "0")
    assert client.purge_events(channel, "matrix.Observation")["purged"] == 2
    report = client.purge_events(channel, timeout=PATIENCE)
    assert (report["purged"], report["handled"], report["open"]) == (1, 0, 0)
    consumer.resume()
    publish(supplier, [3])
    consumer.drain()
    assert (numbers, consumer.stats().discarded) == ([3], 3)


def test_the_next_worker_is_told_of_the_jobs_that_lapsed(tmp_path):
    site = Site(tmp_path)
    site.flags["ncservice"] = ["--grace", "100ms"]
    with site, Client(site.naming, timeout=PATIENCE) as client:
        with Consumer("jobs", client, group="crew") as first:
            collect(first)
            first.suspend()
            publish(Supplier("jobs", client), range(5))
        wait_for(lambda: not client.info("jobs")["groups"])
        losses = []
        with Consumer("jobs", client, group="crew", on_loss=losses.append) as second:
            collect(second)
            assert summary(wait_for(lambda: losses)) == [(LossReason.LAPSED, 5)]


@pytest.mark.parametrize("with_handler", [True, False])
def test_a_stored_version_that_would_be_misread_is_unreadable(tmp_path, with_handler):
    site = Site(tmp_path)
    shutil.copytree(TREE / "tests/data/store-v1-conflicts", tmp_path / "data/default")
    for name in "c", "history":
        settings = "EventReliability: Persistent\nRetention: 876600h\n"
        (tmp_path / f"cdb/channels/{name}.yaml").write_text(settings)
    with site, Client(site.naming, timeout=PATIENCE) as client:
        losses, got = [], []
        consumer = Consumer("history", client, from_=From.START, on_loss=losses.append)
        if with_handler:
            consumer.subscribe(Block, lambda block, _: got.append(block))
            consumer.ready()
            consumer.drain()
        else:
            consumer.subscribe(Block)
            consumer.ready()
            got.append(consumer.receive()[0])
        assert got == [Block(absolute_diff=3.5)]
        assert summary(wait_for(lambda: losses)) == [(LossReason.UNREADABLE, 1)]
        assert "absolute_diff" in losses[0].message
