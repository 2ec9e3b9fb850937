"""Makes faults of the library's memory orderings, so that a new one is tested unasked."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .fault import Fault
from .source import BadFault, Source, Span

FOLDERS = ("src/base", "src/queue", "src/sched", "src/flow", "include")
ORDERING = re.compile(r"\b(?:ACQUIRE|RELEASE|ACQ_REL|SEQ_CST)\b")
OPERATION = re.compile(r"weft_(?:detail_)?(?:fetch_)?(\w+)\(([^,]*),")

# What is left of SEQ_CST without its single order, on which a Dekker pair depends.
UNORDERED = {"load": "ACQUIRE", "store": "RELEASE"}


def operation_at(code: str, offset: int) -> tuple[str, str] | None:
    """The kind of the call that has an argument at this offset, and the name of its atomic."""
    depth = 0
    while depth >= 0 and offset > 0:
        offset -= 1
        depth += {")": 1, "(": -1}.get(code[offset], 0)
    call = OPERATION.match(code, code.rfind("weft_", 0, offset))
    if not call or call.start(2) != offset + 1:
        return None
    return call[1], re.findall(r"\w+", re.sub(r"\[.*?\]", "", call[2]))[-1]


def weakenings_in(root: Path, path: Path) -> Iterator[Fault]:
    source = Source(path.read_text())
    file = str(path.relative_to(root))
    seen: Counter[str] = Counter()
    for found in ORDERING.finditer(source.code):
        function = source.owner_of(found.start())
        operation = operation_at(source.code, found.start())
        if not function or not operation:
            line = source.text.count("\n", 0, found.start()) + 1
            raise BadFault(f"{file}:{line}: cannot tell what {found[0]} orders")
        kind, atomic = operation
        site = f"{path.stem}.{function}.{kind}-{atomic}"
        seen[site] += 1
        if seen[site] > 1:
            site += f"-{seen[site]}"
        weaker = ["RELAXED"]
        if found[0] == "SEQ_CST":
            weaker.append(UNORDERED.get(kind, "ACQ_REL"))
        elif found[0] == "ACQ_REL":
            weaker += ["ACQUIRE", "RELEASE"]
        for order in weaker:
            yield Fault(f"{site}.{order.lower()}", file, function, Span(*found.span()), order)


def weakenings(root: Path) -> Iterator[Fault]:
    for folder in FOLDERS:
        for path in sorted((root / folder).rglob("*.[ch]")):
            yield from weakenings_in(root, path)
