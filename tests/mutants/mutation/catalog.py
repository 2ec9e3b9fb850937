"""Reads the data files: the listed faults, those that cannot be seen, and where to look first."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from .fault import Fault
from .orderings import weakenings
from .source import BadFault

DATA = Path(__file__).resolve().parent.parent
HINTS = DATA / "hints.txt"
HINTS_HEADING = "# The scenario to try first for each fault. `run --learn` writes this file.\n"


@dataclass(frozen=True)
class Catalog:
    faults: list[Fault]
    unseen: dict[str, str]  # the reason, by the fault's name
    hints: dict[str, str]  # the scenario, by the fault's name


def listed_faults() -> list[Fault]:
    faults = []
    for file, entries in tomllib.loads((DATA / "faults.toml").read_text()).items():
        for label, entry in entries.items():
            name = f"{Path(file).stem}.{label}"
            if not {"in", "old"} <= entry.keys() <= {"in", "old", "new"}:
                raise BadFault(f"{name} must have `in`, `old` and at most `new`")
            faults.append(Fault(name, file, entry["in"], entry["old"], entry.get("new", "")))
    return faults


def load(root: Path) -> Catalog:
    faults = [*weakenings(root), *listed_faults()]
    names = Counter(fault.name for fault in faults)
    unseen = {
        name: " ".join(entry["reason"].split())
        for entry in tomllib.loads((DATA / "unseen.toml").read_text()).get("unseen", [])
        for name in entry["faults"]
    }
    for name in [*names, *unseen]:
        if names[name] != 1:
            raise BadFault(f"{names[name]} faults are named {name}")
    lines = [line.split() for line in HINTS.read_text().splitlines() if not line.startswith("#")]
    return Catalog(faults, unseen, {name: scenario for name, scenario in lines if name in names})


def save_hints(hints: dict[str, str]) -> None:
    HINTS.write_text(HINTS_HEADING + "".join(f"{name} {hints[name]}\n" for name in sorted(hints)))
