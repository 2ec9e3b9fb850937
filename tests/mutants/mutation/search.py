"""Runs the race search with fixed seeds, up to its first failure."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .source import BadFault

FAILURE = re.compile(r"^FAILED (\w+), seed (\d+): ([^:\n]*)", re.M)

# One scenario costs about a hundredth of what all do, so a hint gets more seeds.
HINT_FACTOR = 30


@dataclass(frozen=True)
class Failure:
    scenario: str
    seed: int
    verdict: str

    def __str__(self) -> str:
        return f"{self.scenario}, seed {self.seed}: {self.verdict}"


def first_failure(program: Path, *options: str | int) -> Failure | None:
    command = [str(program), "--stop", "--trace", "0", *map(str, options)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode == 0:
        return None
    found = FAILURE.search(result.stdout)
    if not found:
        raise BadFault(f"the search ended with {result.returncode}: {result.stderr.strip()}")
    return Failure(found[1], int(found[2]), found[3])


def scenarios(program: Path) -> list[str]:
    return subprocess.check_output([str(program), "--list"], text=True).split()


def stages(hint: str | None, seeds: int) -> Iterator[list[str | int]]:
    if hint:
        yield [hint, "--schedules", HINT_FACTOR * seeds]
    # Random programs are slow, and change with every call that is added to them.
    yield ["--skip", "random_program*", "--schedules", seeds]
    yield ["random_program*", "--schedules", max(seeds // 4, 1)]


def catch(mutant: Path, original: Path, hint: str | None, seeds: int) -> Failure | None:
    """A failure of the mutant on a seed that the original passes."""
    for options in stages(hint, seeds):
        failure = first_failure(mutant, *options)
        if not failure:
            continue
        if first_failure(original, failure.scenario, "--seed", failure.seed, "--schedules", 1):
            raise BadFault(f"the unchanged library also fails {failure}")
        return failure
    return None
