"""A blacklist of 5 million URLs, kept six ways. With CHART=file, it also draws them."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from pathlib import Path

import harness
from harness import ERROR_RATE, EXACT_JOIN, KEYS, Session, heading, report

FOREIGN = {"Guava's layout": "guava", "RedisBloom's layout": "redis", "Parquet's layout": "parquet"}
OURS = {"bloomfilter, fixed": "bf_agg", "bloomfilter, static": "bf_static_agg"}

ROW_HEIGHT = 30
LABEL_WIDTH = 170
PANEL_WIDTH = 290
BAR_WIDTH = 210


@dataclass
class Result:
    name: str
    megabytes: float
    nanoseconds: float


def measure_filters(session: Session) -> list[Result]:
    builds = {name: f"{aggregate}(url, {ERROR_RATE})" for name, aggregate in OURS.items()} | {
        name: f"bf_add_agg(bf_create_for('{system}', {KEYS}, {ERROR_RATE}, 'text'), url)"
        for name, system in FOREIGN.items()
    }
    session.run("CREATE UNLOGGED TABLE lists (id int, f bloomfilter)")
    queries, sizes = {}, {}
    for number, (name, build) in enumerate(builds.items()):
        stored = f"(SELECT f FROM lists WHERE id = {number})"
        session.run(f"INSERT INTO lists SELECT {number}, {build} FROM blacklist")
        sizes[name] = session.number(f"SELECT size_bytes / 1e6 FROM bf_info({stored})")
        queries[name] = f"SELECT count(*) FROM visits WHERE bf_contains({stored}, url)"
    times = session.best(queries, rounds=3)
    return [Result(name, sizes[name], times[name] / KEYS * 1e9) for name in queries]


def measure_exact(session: Session) -> Result:
    session.run("SET work_mem = '1GB'")
    seconds = session.best({"exact": EXACT_JOIN}, rounds=2)["exact"]
    size = session.number("SELECT pg_table_size('blacklist') / 1e6")
    return Result("Table and hash join", size, seconds / KEYS * 1e9)


def panel(left: int, title: str, figures: list[tuple[str, float]]) -> list[str]:
    longest = max(figure for _, figure in figures)
    shapes = [f'<text x="{left}" y="24" font-weight="bold">{title}</text>']
    for row, (name, figure) in enumerate(figures):
        top = 38 + row * ROW_HEIGHT
        width = math.ceil(BAR_WIDTH * figure / longest)
        colour = "#1f6fb2" if name in OURS else "#9aa5b1"
        shapes += [
            f'<rect x="{left}" y="{top}" width="{width}" height="20" fill="{colour}"/>',
            f'<text x="{left + width + 6}" y="{top + 15}">{figure:,.0f}</text>',
        ]
    return shapes


def chart(results: list[Result]) -> str:
    width, height = LABEL_WIDTH + 2 * PANEL_WIDTH, 44 + len(results) * ROW_HEIGHT
    shapes = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}"'
        ' font-family="sans-serif" font-size="14" fill="#222">',
        f'<rect width="{width}" height="{height}" fill="#fff"/>',
        *(
            f'<text x="10" y="{53 + row * ROW_HEIGHT}">{result.name}</text>'
            for row, result in enumerate(results)
        ),
        *panel(LABEL_WIDTH, "Size, MB", [(r.name, r.megabytes) for r in results]),
        *panel(
            LABEL_WIDTH + PANEL_WIDTH,
            "Time to check a row, ns",
            [(r.name, r.nanoseconds) for r in results],
        ),
        "</svg>\n",
    ]
    return "\n".join(shapes)


def main() -> None:
    harness.configure_server()
    with Session() as session:
        session.create_blacklist_and_visits()
        results = [*measure_filters(session), measure_exact(session)]
    heading("Checking 5 million visits against 5 million listed URLs")
    for result in results:
        report(result.name, result.nanoseconds, "ns/row", note=f"{result.megabytes:.1f} MB")
    if "CHART" in os.environ:
        Path(os.environ["CHART"]).write_text(chart(results))


if __name__ == "__main__":
    main()
