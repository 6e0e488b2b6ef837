"""The Python peer of the soak; cast.h says what a peer does."""

import contextlib
import os
import sys

from matrix_pb2 import Observation

from ncservice import Client, Consumer, Error, From, Reject, Retry, Supplier


def say(*words):
    # One write, as several threads print.
    os.write(1, (" ".join(map(str, words)) + "\n").encode())


def raw(number, size):
    return bytes([number % 128]) * size


HANDLED, RETRIED, REJECTED = range(3)


def fallible_outcome(event):
    if event.position % 29 == 0 and event.deliveries <= 2:
        return RETRIED
    return REJECTED if event.position % 41 == 0 else HANDLED


class Peer:
    def __init__(self):
        self.client = None
        self.open = {}
        self.published = 0

    def connect(self, _):
        self.client = Client(timeout=2, idle=0.5, check_interval=0.5)

    def supply(self, key, channel):
        def on_fate(fate, numbers, reason):
            say("fate", key, fate.value, numbers.start, len(numbers), reason)

        self.open[key] = Supplier(channel, self.client, on_fate=on_fate)

    def consume(self, key, channel, kind, name, share, manner, _after, _cap):
        def on_event(got, event):
            intact = got.raw == raw(got.number, got.exact)
            outcome = HANDLED if manner == "sure" else fallible_outcome(event)
            marked = int(event.redelivered)
            say("got", key, got.number, marked, int(intact), outcome, event.position)
            if outcome == RETRIED:
                raise Retry("not yet", 0.001)
            if outcome == REJECTED:
                raise Reject("not this one")

        options = {
            "plain": {},
            "durable": {"durable": name},
            "worker": {"group": "crew"},
            "replay": {"from_": From.START},
        }[kind]
        consumer = Consumer(
            channel,
            self.client,
            name=name,
            on_loss=lambda loss: say("lost", key, loss.count or 0, loss.message),
            **options,
        )
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(consumer.close)
            wanted = "$.wanted == TRUE" if share == "some" else None
            consumer.subscribe(Observation, on_event, filter=wanted)
            consumer.ready()
            on_failure.pop_all()
        self.open[key] = consumer

    def publish(self, key, *numbers):
        first, count, size = map(int, numbers)
        for n in range(first, first + count):
            event = Observation(number=n, wanted=n % 3 != 0, exact=size, raw=raw(n, size))
            self.open[key].publish(event, header={"Priority": n % 4})
            self.published += 1

    def close(self, key):
        self.open.pop(key).close()

    def obey(self, verb, key, *words):
        self.published = 0
        if hasattr(self, verb):
            getattr(self, verb)(key, *words)
        else:
            getattr(self.open[key], verb)()


def main():
    peer = Peer()
    for line in sys.stdin:
        try:
            peer.obey(*line.split())
            say("done", peer.published)
        except Error as error:
            say("failed", peer.published, error)


if __name__ == "__main__":
    main()
