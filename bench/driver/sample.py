"""Runs the contenders of a row in turn, a process for each sample."""

import random
import statistics
import subprocess
from dataclasses import dataclass, field

from .build import executable
from .targets import PLAIN_ROW, SPINNING_CPU_PERCENT, TARGETS, Target

TIMEOUT_SECONDS = 120
CORE_SCREENING_PASSES = 5
EXTRA_SCREENING_PASSES = 2
FINAL_PEERS = 3
CLOSE_VARIANT = 1.25


@dataclass
class Entrant:
    """One variant of one contender, in one row."""

    contender: str
    variant: str
    plain: bool = False  # it is Weft, and runs PLAIN_ROW in this row's place
    samples: dict[str, list[float]] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    finalist: bool = True
    failure: str | None = None

    @property
    def label(self) -> str:
        if self.plain:
            return f"{self.contender}/plain"
        return self.contender if self.variant == "default" else f"{self.contender}/{self.variant}"

    @property
    def is_weft(self) -> bool:
        return self.contender.startswith("weft")

    @property
    def is_peer(self) -> bool:
        return not self.is_weft and self.contender != "serial"

    @property
    def spins(self) -> bool:
        return "cpu" in self.samples and self.median("cpu") > SPINNING_CPU_PERCENT

    def median(self, metric: str) -> float:
        return statistics.median(self.samples[metric])


def list_rows(contenders: list[str]) -> dict[str, list[Entrant]]:
    """Every row, with the entrants that have what it needs."""
    rows: dict[str, list[Entrant]] = {}
    for name in contenders:
        for line in subprocess.check_output([executable(name), "--list"], text=True).splitlines():
            row, *variants = line.split()
            rows.setdefault(row, []).extend(Entrant(name, variant) for variant in variants)
    for row, target in TARGETS.items():
        if target.plain is not None:
            wefts = [entrant for entrant in rows[PLAIN_ROW] if entrant.is_weft]
            rows[row] += [Entrant(e.contender, e.variant, plain=True) for e in wefts]
    return rows


def metrics(entrants: list[Entrant]) -> dict[str, str]:
    """What the row measured, with the units."""
    return {name: unit for entrant in entrants for name, unit in entrant.units.items()}


def ranked(entrants: list[Entrant], metric: str) -> list[Entrant]:
    """Those that have a figure, best first."""
    return sorted((e for e in entrants if not e.failure), key=lambda e: e.median(metric))


def rivals(entrants: list[Entrant], metric: str) -> list[Entrant]:
    """Those that Weft is judged against, best first."""
    return [e for e in ranked(entrants, metric) if e.is_peer and e.finalist and not e.spins]


def take_sample(row: str, entrant: Entrant) -> None:
    workload = PLAIN_ROW if entrant.plain else row
    command = [str(executable(entrant.contender)), workload, entrant.variant]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        entrant.failure = f"no result in {TIMEOUT_SECONDS} s"
        return
    if result.returncode != 0 or not result.stdout:
        entrant.failure = f"status {result.returncode}: {result.stderr.strip()}"
        return
    for line in result.stdout.splitlines():
        metric, value, unit = line.split()
        entrant.samples.setdefault(metric, []).append(float(value))
        entrant.units[metric] = unit


def screen(entrants: list[Entrant], named: tuple[str, ...]) -> None:
    """Spares the later passes the peers, and the variants, that are far from being the best."""
    keep: set[str] = set()
    for metric in metrics(entrants):
        leaders: dict[str, float] = {}
        for entrant in rivals(entrants, metric):
            if entrant.contender in (*leaders, *named) or len(leaders) < FINAL_PEERS:
                figure = entrant.median(metric)
                if figure <= CLOSE_VARIANT * leaders.setdefault(entrant.contender, figure):
                    keep.add(entrant.label)
    for entrant in entrants:
        entrant.finalist = not entrant.is_peer or entrant.label in keep


def run_row(row: str, entrants: list[Entrant], passes: int) -> None:
    screening = CORE_SCREENING_PASSES if row in TARGETS else EXTRA_SCREENING_PASSES
    for done in range(passes):
        if done == screening:
            screen(entrants, TARGETS.get(row, Target()).against)
        running = [entrant for entrant in entrants if entrant.finalist and not entrant.failure]
        # A new order each pass, so that nobody always follows the same neighbour.
        random.shuffle(running)
        for entrant in running:
            take_sample(row, entrant)
