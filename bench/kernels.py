"""The core alone: scalar beside vector kernels and, given BOOST_INCLUDE, beside Boost.Bloom."""

from __future__ import annotations

from harness import heading, report, run_core_program

CAPACITIES = {"in cache": 100_000, "12 MB": 5_000_000, "100 MB": 40_000_000}
OPERATIONS = ("add", "probe for a member", "probe for an absent key")


def main() -> None:
    for name, capacity in CAPACITIES.items():
        heading(f"8-byte keys at 1e-4, hash included, {name}")
        results = {row[0]: row[1:] for row in run_core_program("speed", str(capacity))}
        for contender, (size, *_, rate) in results.items():
            report(f"{contender}: size", int(size) / 1e6, "MB", note=f"measured rate {rate}")
        for column, operation in enumerate(OPERATIONS, start=1):
            times = {contender: float(row[column]) for contender, row in results.items()}
            note = f"{times['vector']:.0f} ns a key"
            report(f"{operation}: vector / scalar", times["vector"] / times["scalar"], note=note)
            if "boost" in times:
                report(f"{operation}: vector / Boost", times["vector"] / times["boost"], at_most=1)


if __name__ == "__main__":
    main()
