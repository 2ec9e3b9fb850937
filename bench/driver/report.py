"""Prints the results and writes them as JSON."""

import dataclasses
import json
import os
import platform
import textwrap
from datetime import datetime, timezone
from pathlib import Path

from .judge import Comparison, compare, figure, times
from .sample import Entrant, metrics, ranked

Results = dict[str, list[Entrant]]

WIDTH = 100


def cpu_model() -> str:
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    info = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    model = info.get("model name", platform.machine())
    # Virtual machines often give only a brand as the name.
    if "cpu family" in info and "model" in info:
        model += f" (family {info['cpu family']}, model {info['model']})"
    return f"{model}, {len(os.sched_getaffinity(0))} CPUs"


def title(row: str, metric: str) -> str:
    return row if metric in ("time", row) else f"{row} {metric}"


def print_row(row: str, entrants: list[Entrant]) -> None:
    """Every entrant's figure, best first."""
    for metric, unit in metrics(entrants).items():
        # Tildes keep an entry on one line.
        entries = [
            f"{e.label} {figure(e.median(metric), unit)}{' (spins)' * e.spins}".replace(" ", "~")
            for e in ranked(entrants, metric)
        ]
        text = f"{title(row, metric)}: {', '.join(entries)}"
        lines = textwrap.fill(text, WIDTH, subsequent_indent="    ", break_on_hyphens=False)
        print(lines.replace("~", " "), flush=True)
    for entrant in entrants:
        if entrant.failure:
            print(f"{row}: {entrant.label} FAILED, {entrant.failure}", flush=True)


def cells(line: Comparison) -> list[str]:
    return [
        title(line.row, line.metric),
        figure(line.weft, line.unit),
        line.best_peer or "-",
        figure(line.best_peer_median, line.unit),
        times(line.ratio),
        times(line.serial_ratio),
        times(line.plain_ratio),
        line.target,
        line.verdict,
    ]


def print_table(results: Results, absent: list[str]) -> None:
    ratios = ["ratio", "vs serial", "vs plain"]
    table = [["row", "Weft", "best peer", "its median", *ratios, "target", ""]]
    table += [cells(line) for row, entrants in results.items() for line in compare(row, entrants)]
    widths = [max(map(len, column)) for column in zip(*table)]
    print(f"\n{cpu_model()}")
    for line in table:
        columns = zip(line, "<><>>>><<", widths)
        print("  ".join(f"{cell:{align}{width}}" for cell, align, width in columns).rstrip())
    if absent:
        print(f"absent: {', '.join(absent)}")


def write_json(path: Path, results: Results, absent: list[str]) -> None:
    rows = {
        row: {
            "comparisons": [line._asdict() for line in compare(row, entrants)],
            "entrants": [dataclasses.asdict(entrant) for entrant in entrants],
        }
        for row, entrants in results.items()
    }
    document = {
        "cpu": cpu_model(),
        "system": platform.platform(),
        "date": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "absent": absent,
        "rows": rows,
    }
    path.write_text(json.dumps(document, indent=1) + "\n")
