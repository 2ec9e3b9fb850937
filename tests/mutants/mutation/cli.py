"""The command line, and the run from the first build to the count."""

import argparse
import os
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import Path
from queue import SimpleQueue

from . import catalog, search
from .build import Original, Workshop, copy_source
from .fault import Fault
from .source import BadFault

ROOT = catalog.DATA.parent.parent
ORIGINAL_SEEDS = 300


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Shows that the race search finds planted faults.")
    add = parser.add_argument
    add("names", nargs="*", metavar="fault", help="plant only these; a name may hold * and ?")
    add("--build", type=Path, default=ROOT / "build/mutants", help="the folder to work in")
    add("--jobs", type=positive, default=os.cpu_count() or 1, help="faults to try at once")
    add("--seeds", type=positive, default=4000, help="for each scenario, before a fault survives")
    add("--learn", action="store_true", help="record in hints.txt what caught each fault")
    add("--list", action="store_true", help="print the faults' names")
    return parser.parse_args()


def select(known: catalog.Catalog, patterns: list[str]) -> list[Fault]:
    """A fault that is listed as unseen is planted only if it is named in full."""

    def matches(fault: Fault, pattern: str) -> bool:
        if fault.name in known.unseen:
            return fault.name == pattern
        return fnmatchcase(fault.name, pattern)

    for pattern in patterns:
        if not any(matches(fault, pattern) for fault in known.faults):
            raise BadFault(f"no fault is named {pattern}")
    return [fault for fault in known.faults if any(matches(fault, each) for each in patterns)]


def try_faults(
    faults: list[Fault], hints: dict[str, str], original: Original, options: argparse.Namespace
) -> dict[str, str]:
    """Prints a line for each. Returns the scenario for each that was caught."""
    scenarios = search.scenarios(original.program)
    workshops: SimpleQueue[Workshop] = SimpleQueue()
    for number in range(options.jobs):
        workshops.put(Workshop(original, options.build / f"mutant-{number}"))

    def attempt(fault: Fault) -> search.Failure | BadFault | None:
        hint = hints.get(fault.name)
        workshop = workshops.get()
        try:
            mutant = workshop.build(fault)
            return search.catch(
                mutant, original.program, hint if hint in scenarios else None, options.seeds
            )
        except BadFault as error:
            return error
        finally:
            workshops.put(workshop)

    caught = {}
    with ThreadPoolExecutor(options.jobs) as threads:
        for fault, outcome in zip(faults, threads.map(attempt, faults)):
            if isinstance(outcome, search.Failure):
                caught[fault.name] = outcome.scenario
            word = "caught" if fault.name in caught else "ERROR" if outcome else "SURVIVED"
            print(f"{word:8} {fault.name:62} {outcome or ''}".rstrip(), flush=True)
    return caught


def print_unseen(unseen: dict[str, str]) -> None:
    print(f"\nNot planted and not counted, as the search cannot see them ({len(unseen)}):")
    for reason in dict.fromkeys(unseen.values()):
        for name in unseen:
            if unseen[name] == reason:
                print(f"unseen   {name}")
        print(textwrap.indent(textwrap.fill(reason, 88), " " * 11))
    print()


def run(options: argparse.Namespace) -> bool:
    options.build = options.build.resolve()
    source = options.build / "source"
    copy_source(ROOT, source)
    known = catalog.load(source)
    faults = select(known, options.names or ["*"])
    if options.list:
        print("\n".join(fault.name for fault in faults))
        return True

    original = Original(source, options.build / "original", options.jobs)
    failure = search.first_failure(original.program, "--schedules", ORIGINAL_SEEDS)
    if failure:
        raise BadFault(f"the unchanged library fails {failure}")
    caught = try_faults(faults, known.hints, original, options)
    if options.learn:
        catalog.save_hints(known.hints | caught)
    if known.unseen and not options.names:
        print_unseen(known.unseen)
    print(f"{len(caught)} of {len(faults)} caught")
    return len(caught) == len(faults)


def main() -> int:
    try:
        return 0 if run(parse_arguments()) else 1
    except BadFault as error:
        print(f"mutants: {error}", file=sys.stderr)
        return 2
