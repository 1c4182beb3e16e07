"""How close bf_overlap and bf_similarity come, for two sets that range from disjoint to equal."""

from __future__ import annotations

import harness
from harness import Session, heading, report, url

SET_SIZE = 100_000
CAPACITY = 200_000
TRIALS = 20


def filter_of(first: int) -> str:
    keys = f"generate_series({first}, {first + SET_SIZE - 1}) i"
    return f"(SELECT bf_agg({url('i')}, {CAPACITY}, 0.001) FROM {keys})"


def measure(session: Session, shared: int) -> None:
    similarity = shared / (2 * SET_SIZE - shared)
    errors = [
        session.rows(
            f"SELECT abs(bf_overlap(a, b) - {shared}), abs(bf_similarity(a, b) - {similarity})"
            f" FROM (SELECT {filter_of(first)}, {filter_of(first + SET_SIZE - shared)} OFFSET 0)"
            " pair (a, b)"
        )[0]
        for first in range(0, TRIALS * CAPACITY, CAPACITY)
    ]
    overlap, jaccard = (max(map(float, column)) for column in zip(*errors))
    note = f"bf_similarity: {jaccard:.4f}"
    report(f"bf_overlap, {shared:,} shared", overlap, "keys", at_most=500, note=note)


def main() -> None:
    harness.configure_server()
    heading(f"The largest error in {TRIALS} pairs of {SET_SIZE:,} URLs, capacity {CAPACITY:,}")
    with Session() as session:
        for shared in (0, 1_000, 10_000, 50_000, 90_000, SET_SIZE):
            measure(session, shared)


if __name__ == "__main__":
    main()
