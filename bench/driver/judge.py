"""Turns a row's samples into ratios and a verdict."""

from typing import NamedTuple

from .sample import Entrant, metrics, ranked, rivals
from .targets import TARGETS, Target


class Comparison(NamedTuple):
    row: str
    metric: str
    unit: str
    weft: float | None
    best_peer: str | None
    best_peer_median: float | None
    ratio: float | None
    serial_ratio: float | None
    plain_ratio: float | None
    judged_ratio: float | None  # `ratio`, unless the target names its peers
    target: str
    verdict: str  # met, missed, unjudged if a figure is lacking, or empty without a target


def figure(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    if unit == "ns" and value >= 1e6:
        value, unit = value / 1e6, "ms"
    elif unit == "ns" and value >= 1e4:
        value, unit = value / 1e3, "us"
    return f"{value:,.{2 if value < 100 else 0}f} {unit}"


def times(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def describe(target: Target, unit: str, judged_ratio: float | None) -> str:
    peer = "{:.3g}x"
    if target.against:
        peer += f" {target.against[0]} (is {times(judged_ratio)})"
    forms = (peer, "{:.3g}x serial", f"{figure(target.most, unit)} or less", "{:.3g}x plain")
    return ", ".join(form.format(bound) for form, bound in zip(forms, target) if bound is not None)


def verdict(
    target: Target,
    weft: float | None,
    peer: float | None,
    serial: float | None,
    plain: float | None,
) -> str:
    checks = [
        None if ratio is None else ratio >= least
        for least, ratio in ((target.peer, peer), (target.serial, serial), (target.plain, plain))
        if least is not None
    ]
    if target.most is not None:
        checks.append(None if weft is None else weft <= target.most)
    if not checks:
        return ""
    if False in checks:
        return "missed"
    return "unjudged" if None in checks else "met"


def compare(row: str, entrants: list[Entrant]) -> list[Comparison]:
    target = TARGETS.get(row, Target())
    comparisons = []
    for metric, unit in metrics(entrants).items():
        finishers = ranked(entrants, metric)
        weft = next((e.median(metric) for e in finishers if e.is_weft and not e.plain), None)
        plain = next((e.median(metric) for e in finishers if e.plain), None)
        serial = next((e.median(metric) for e in finishers if e.contender == "serial"), None)
        peers = rivals(entrants, metric)
        best = next(iter(peers), None)
        peer = best.median(metric) if best else None
        ratio = peer / weft if peer and weft else None
        named = [e for e in peers if not target.against or e.contender in target.against]
        judged_ratio = named[0].median(metric) / weft if named and weft else None
        serial_ratio = serial / weft if serial and weft else None
        plain_ratio = plain / weft if plain and weft else None
        comparisons.append(
            Comparison(
                row=row,
                metric=metric,
                unit=unit,
                weft=weft,
                best_peer=best.label if best else None,
                best_peer_median=peer,
                ratio=ratio,
                serial_ratio=serial_ratio,
                plain_ratio=plain_ratio,
                judged_ratio=judged_ratio,
                target=describe(target, unit, judged_ratio),
                verdict=verdict(target, weft, judged_ratio, serial_ratio, plain_ratio),
            )
        )
    return comparisons
