"""The command line of bench/run."""

import argparse
import sys
from collections.abc import Collection

from .build import CONTENDERS, OUT, ROOT, BuildError, build
from .report import print_row, print_table, write_json
from .sample import list_rows, run_row
from .targets import TARGETS, default_passes


class UsageError(Exception):
    """The arguments name something that does not exist."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description="Times Weft beside its peers.")
    add = parser.add_argument
    add("--row", default="core", metavar="A,B", help="rows, or core (the default), extra or all")
    add("--passes", type=int, metavar="N", help="samples of each figure; 5, or 15 for close rows")
    add("--only", metavar="A,B", help=f"contenders, of: {', '.join(CONTENDERS)}")
    add("--shared", action="store_true", help="time the shared library instead of the static one")
    add("--build", action="store_true", help="build, name the rows and stop")
    arguments = parser.parse_args()
    if arguments.passes is not None and arguments.passes < 1:
        parser.error("--passes must be at least 1")
    return arguments


def split_names(kind: str, text: str, known: Collection[str]) -> list[str]:
    names = text.split(",")
    for name in names:
        if name not in known:
            raise UsageError(f"no {kind} is called {name!r}. There are: {', '.join(known)}")
    return names


def choose_contenders(only: str | None, shared: bool) -> list[str]:
    names = split_names("contender", only, CONTENDERS) if only else list(CONTENDERS)
    weft = "weft-shared" if shared or (only and "weft-shared" in names) else "weft"
    return list(dict.fromkeys(weft if name.startswith("weft") else name for name in names))


def choose_rows(text: str, known: list[str]) -> list[str]:
    sets = {row: [row] for row in known}
    sets |= {"core": list(TARGETS), "extra": [r for r in known if r not in TARGETS], "all": known}
    return list(dict.fromkeys(row for name in split_names("row", text, sets) for row in sets[name]))


def run(arguments: argparse.Namespace) -> int:
    wanted = choose_contenders(arguments.only, arguments.shared)
    print("bench: building", file=sys.stderr)
    present = build(wanted)
    absent = [name for name in wanted if name not in present]
    if not present:
        raise UsageError(f"absent: {', '.join(absent)}")
    rows = list_rows(present)
    if arguments.build:
        print(f"built in {(OUT / 'bin').relative_to(ROOT)}: {' '.join(present)}")
        print(f"rows: {' '.join(rows)}")
        return 0

    results = {row: rows[row] for row in choose_rows(arguments.row, list(rows))}
    for row, entrants in results.items():
        run_row(row, entrants, arguments.passes or default_passes(row))
        print_row(row, entrants)
    print_table(results, absent)
    path = OUT / "results.json"
    write_json(path, results, absent)
    print(f"samples: {path.relative_to(ROOT)}")

    failed = [f"{e.label} in {row}" for row in results for e in results[row] if e.failure]
    if failed:
        print(f"bench: failed: {', '.join(failed)}", file=sys.stderr)
    return 1 if failed else 0


def main() -> int:
    try:
        return run(parse_arguments())
    except (BuildError, UsageError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
