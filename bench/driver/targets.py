"""What Weft must reach. Lower figures are better, and a ratio is the other's over Weft's."""

from typing import NamedTuple

THREADS = 2
MILLISECOND = 1e6  # figures are in nanoseconds

# A peer that spins through the gaps of a trickle is quick to start, but is no model for it.
SPINNING_CPU_PERCENT = 25.0

# What a row that adds a feature to a submit is held against. It must have the same size.
PLAIN_ROW = "submit1"


class Target(NamedTuple):
    """Every bound that is set must hold."""

    peer: float | None = None  # the least ratio against the best peer
    serial: float | None = None  # the least ratio against serial code
    most: float | None = None  # the most that Weft's own figure may be
    plain: float | None = None  # the least ratio against Weft in PLAIN_ROW, sampled alongside
    against: tuple[str, ...] = ()  # if any, `peer` is judged by the best of these contenders alone


# The rows here are the core rows. All others are extra.
TARGETS = {
    "submit1": Target(peer=4),
    "submit4": Target(peer=3),
    "roundtrip": Target(peer=2),
    "fib": Target(peer=4),
    "fib-join": Target(peer=2),
    "queens": Target(peer=1.8),
    "small-loop": Target(peer=1.1, serial=1),
    "skewed-loop": Target(serial=THREADS / 1.03),
    "trickle": Target(peer=1 / 1.25),
    "memory": Target(most=33),
    "create": Target(peer=1),
    "lanes": Target(peer=1.5),
    "group-200k": Target(plain=1 / 1.5),
    "priorities": Target(plain=1 / 1.1),
    "future": Target(peer=2),
    "chain": Target(peer=2),
    "map": Target(peer=1),
    "map-failure": Target(most=MILLISECOND),
    "stream": Target(peer=2, against=("tbb", "tbb-conda")),
    "sleeps": Target(most=1000 * MILLISECOND),
    "spawn": Target(peer=1 / 1.1),
    "graph": Target(peer=4),
    "graph-1m": Target(most=1000 * MILLISECOND),
    "graph-skip-1m": Target(most=1000 * MILLISECOND),
}


def default_passes(row: str) -> int:
    """More where the target is within 15% of its rival, as serial / threads always is."""
    target = TARGETS.get(row, Target())
    ratios = [ratio for ratio in (target.peer, target.plain) if ratio is not None]
    close = target.serial is not None or any(abs(ratio - 1) <= 0.15 for ratio in ratios)
    return 15 if close else 5
