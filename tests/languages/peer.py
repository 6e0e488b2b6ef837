"""The Python peer of the language matrix: it publishes when told to, and checks what it gets."""

import sys

from matrix_pb2 import BAND_HIGH, Observation, Position

from ncservice import Consumer, Supplier


def observation(n):
    target = {"source": "Sgr A* \N{EN DASH} 銀河 🔭"} if n % 2 else {"catalog": 0}
    return Observation(
        number=n,
        wanted=n % 3 != 0,
        position=Position(azimuth=n + 0.1, elevation=-1.5),
        offsets=[-n, 0, n],
        track=[Position(azimuth=1), Position()],
        counters={"größe": -(2**63), "n": n},
        band=BAND_HIGH,
        largest=2**64 - 1,
        exact=2**53 + 1,
        raw=b"\x00\xff",
        **target,
    )


def say(line):
    # One write, as two threads print.
    sys.stdout.buffer.write(f"{line}\n".encode())
    sys.stdout.buffer.flush()


def check(message, event):
    verdict = "got" if message == observation(message.number) else "bad"
    say(f"{verdict} {event.supplier} {message.number}")


def main():
    with (
        Supplier("matrix", name="python") as supplier,
        Consumer("matrix", name="python") as consumer,
    ):
        consumer.subscribe(Observation, check, filter="$.wanted == TRUE")
        consumer.ready()
        print("ready", file=sys.stderr, flush=True)
        for line in sys.stdin:
            first, last = map(int, line.split())
            for n in range(first, last + 1):
                supplier.publish(observation(n))
            supplier.flush(20)
            say(f"sent {last}")


if __name__ == "__main__":
    main()
