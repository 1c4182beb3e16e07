"""What it costs that bf.load is all or nothing, beside an index build that sets the same bits."""

from __future__ import annotations

from harness import ERROR_RATE, KEYS, Session, best_of, configure_server, heading, report

CAPACITY = 2 * KEYS
LOAD = "SELECT bf.load('loaded', 'TABLE blacklist')"
BUILD = (
    "CREATE INDEX built ON listed USING bf_keys (url)"
    f" WITH (capacity = {CAPACITY}, error_rate = {ERROR_RATE})"
)


def main() -> None:
    configure_server()
    heading(f"Loads of {KEYS:,} URLs into a filter for {CAPACITY:,}, at {ERROR_RATE:g}")
    with Session() as session:
        session.create_blacklist_and_visits()
        # The index of an unlogged table would write no WAL.
        session.run("CREATE TABLE listed AS TABLE blacklist")
        session.run("VACUUM (FREEZE, ANALYZE) listed")
        sizes = {}

        def run(case: str) -> float:
            session.run("DROP INDEX IF EXISTS built")
            if case == "index":
                return session.seconds(BUILD)
            session.run("SELECT bf.drop('loaded')")
            session.run(f"SELECT bf.reserve('loaded', {ERROR_RATE}, {CAPACITY})")
            reserved = session.size_of("loaded")
            if case == "full":
                session.run("SELECT bf.load('loaded', 'TABLE visits')")
            seconds = session.seconds(LOAD)
            sizes[case] = session.size_of("loaded") / reserved
            session.run("VACUUM loaded")
            sizes["vacuumed"] = session.size_of("loaded") / reserved
            return seconds

        times = best_of({case: case for case in ("index", "empty", "full")}, run, rounds=3)
        for case, what, most_time, most_disk in (
            ("empty", "an empty filter", 1.2, 1.01),
            ("full", "a filter that has keys", 1.5, 2.1),
        ):
            ratio = times[case] / times["index"]
            note = f"{times[case]:.2f} s"
            report(f"Into {what}: time against the index", ratio, at_most=most_time, note=note)
            report(f"Into {what}: disk", sizes[case], at_most=most_disk)
        report("The same after VACUUM", sizes["vacuumed"], at_most=1.01)

        session.run(f"SELECT bf.clear('loaded'); {LOAD}")
        session.run(f"SELECT bf.create('plain', {CAPACITY}, {ERROR_RATE}, transactional => false)")
        session.run("SELECT bf.load('plain', 'TABLE blacklist'); VACUUM plain")
        scan = "SELECT count(*) FROM visits WHERE bf.exists('{}', url)".format
        times = session.best({name: scan(name) for name in ("loaded", "plain")}, rounds=3)
        ratio = times["loaded"] / times["plain"]
        report("A scan straight after a load, against a plain filter's", ratio, at_most=1.3)


if __name__ == "__main__":
    main()
