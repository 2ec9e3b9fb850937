"""Runs an example whose children a test can watch and hold."""

import os
import select
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

PATIENCE = 60
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# `hold` reports its process and waits for a line at the gate. It is open in the test too, so
# opening it never blocks.
WRAPPER = """#!/bin/sh
hold() { echo $$ >"$LATCHES/arrivals"; read -r _ <"$LATCHES/gate"; }
echo $$ %s >>"$LATCHES/started"
%s
exec "$REAL" "$@"
"""

Process = subprocess.Popen[bytes]


def use_default_actions() -> None:
    for number in INTERRUPTS:
        signal.signal(number, signal.SIG_DFL)


def is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class ChildrenCase(unittest.TestCase):
    real: str  # the program that a wrapper goes on to run
    note = ""  # shell words for a number that a wrapper records beside its process

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.tmp, self.bin = self.subfolder("tmp"), self.subfolder("bin")
        self.path = f"{self.bin}:{os.environ['PATH']}"
        self.arrivals, self.gate = self.fifo("arrivals"), self.fifo("gate")
        (self.folder / "started").touch()

    def subfolder(self, name: str) -> Path:
        (self.folder / name).mkdir()
        return self.folder / name

    def fifo(self, name: str) -> int:
        os.mkfifo(self.folder / name)
        descriptor = os.open(self.folder / name, os.O_RDWR)
        self.addCleanup(os.close, descriptor)
        return descriptor

    def wrap_as(self, commands: str, program: str) -> None:
        """Has the shell `commands` run before the real program, when it is called as `program`."""
        (self.bin / program).write_text(WRAPPER % (self.note, commands))
        (self.bin / program).chmod(0o755)

    def await_arrivals(self, count: int) -> None:
        while count > 0:
            self.assertTrue(select.select([self.arrivals], [], [], PATIENCE)[0], "none arrived")
            count -= os.read(self.arrivals, 1) == b"\n"

    def release(self, count: int) -> None:
        os.write(self.gate, b"\n" * count)

    def started(self) -> dict[int, int]:
        """The note of each wrapper's process."""
        lines = [line.split() for line in (self.folder / "started").read_text().splitlines()]
        return {int(words[0]): int(words[1]) if words[1:] else 0 for words in lines}

    def spawn(self, *command: str | Path, **options: Any) -> Process:
        names = {"PATH": self.path, "TMPDIR": self.tmp, "LATCHES": self.folder, "REAL": self.real}
        defaults: dict[str, Any] = {
            "env": os.environ | names,
            "cwd": self.folder,
            "stdin": subprocess.DEVNULL,
            "stderr": subprocess.PIPE,
            "start_new_session": True,
            "preexec_fn": use_default_actions,
        }
        process: Process = subprocess.Popen(command, **(defaults | options))
        self.addCleanup(process.terminate)
        return process

    def finish(self, process: Process, status: int, message: str = r"\Z") -> None:
        """Checks the end of a run, which must leave no child and no work folder."""
        printed = (process.communicate(timeout=PATIENCE)[1] or b"").decode(errors="replace")
        self.assertEqual(process.returncode, status, printed)
        self.assertRegex(printed, "(?s)^" + message)
        self.assertNotIn("Sanitizer", printed)
        self.assertEqual(list(filter(is_running, self.started())), [])
        self.assertEqual(list(self.tmp.glob("*")), [])
