"""`latest` and `max_rate`."""

import math

import pytest
from matrix_pb2 import Observation
from support import collect, publish, wait_for

from ncservice import Consumer, InvalidError, Supplier


def test_the_newest_of_each_name_arrives_and_the_rest_are_superseded(anywhere, channel):
    losses = []
    consumer = Consumer(channel, anywhere, latest=True, on_loss=losses.append)
    numbers = collect(consumer)
    consumer.suspend()
    with Supplier(channel, anywhere) as supplier:
        supplier.publish(Observation(number=1000), name="rare")
        publish(supplier, range(100))
    consumer.resume()
    consumer.drain()
    stats = consumer.stats()
    assert numbers == [1000, 99]
    assert (stats.superseded, stats.discarded, losses) == (99, 0, [])


def test_max_rate_holds_back_all_but_the_first(anywhere, channel):
    consumer = Consumer(channel, anywhere, max_rate=0.001)
    consumer.subscribe(Observation)
    consumer.ready()
    with Supplier(channel, anywhere) as supplier:
        publish(supplier, [0])
        assert consumer.receive()[0].number == 0
        publish(supplier, range(1, 10))
        supplier.publish(Observation(number=10), name="other")
    assert consumer.receive()[0].number == 10


def test_a_batch_handler_is_sent_whole_batches(anywhere, channel):
    consumer, sizes = Consumer(channel, anywhere, latest=True), []
    # By its pace alone, a consumer is never sent more than 256 events ahead.
    consumer.subscribe_batch(
        Observation, lambda batch: sizes.append(len(batch)), max_batch=300, max_wait=math.inf
    )
    consumer.ready()
    with Supplier(channel, anywhere) as supplier:
        for number in range(300):
            supplier.publish(Observation(), name=str(number))
    assert wait_for(lambda: sizes) == [300]


@pytest.mark.parametrize("rate", [0, -1, math.nan, math.inf, "5"])
def test_a_bad_rate_is_refused(client, channel, rate):
    with pytest.raises(TypeError if rate == "5" else InvalidError, match="max_rate must be"):
        Consumer(channel, client, max_rate=rate)
