"""Measured false-positive rates of full filters. Nothing here is timed."""

from __future__ import annotations

import math

from harness import Session, heading, report, run_core_program

# Sampling error: by chance, one in 740 right results lies further above its mean.
DEVIATIONS = 3


def report_rate(what: str, false_positives: float, probes: float, rate: float) -> None:
    expected = rate * probes
    allowed = round(1 + DEVIATIONS / math.sqrt(expected), 3)
    note = f"{false_positives:,.0f} of {probes:,.0f}"
    report(what, false_positives / expected, at_most=allowed, note=note)


def native_filters(kind: str) -> None:
    heading(f"Measured rate / the rate asked for, in {kind} filters")
    for keys, capacity, rate, probes, false_positives, lost in run_core_program("rates", kind):
        if int(lost):
            raise RuntimeError(f"{lost} members were not found")
        what = f"p = {rate}, n = {int(capacity):,}, {keys}"
        report_rate(what, float(false_positives), float(probes), float(rate))


def summary_cache_example(session: Session) -> None:
    heading("A classic filter of 2^31 bits, 7 hashes and 93.37 million keys")
    bits, hashes, keys, probes = 2**31, 7, 93_370_000, 20_000_000
    session.run(
        f"CREATE UNLOGGED TABLE classic AS"
        f" SELECT bf_add_agg(bf_create_classic({bits}, {hashes}), i) f"
        f" FROM (SELECT generate_series(1, {keys}) i) numbers"
    )
    false_positives = session.number(
        f"SELECT count(*) FROM (SELECT generate_series({keys + 1}, {keys + probes}) i) numbers"
        " WHERE bf_contains((SELECT f FROM classic), i)"
    )
    formula = session.number(f"SELECT bf_false_positive_rate({bits}, {hashes}, {keys})")
    report_rate(f"measured rate / the formula's {formula:.3g}", false_positives, probes, formula)


def main() -> None:
    native_filters("fixed")
    native_filters("static")
    with Session() as session:
        summary_cache_example(session)


if __name__ == "__main__":
    main()
