"""Builds the search from a copy of the source: once unchanged, and then with each fault."""

import json
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from .fault import Fault
from .source import BadFault

COPIED = ("CMakeLists.txt", "cmake", "include", "src", "tests/search", "tests/random")


def run(command: Sequence[str | Path], folder: Path) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BadFault(f"it does not build:\n{result.stderr}")


def copy_source(root: Path, to: Path) -> None:
    shutil.rmtree(to, ignore_errors=True)
    to.mkdir(parents=True)
    for name in COPIED:
        if (root / name).is_dir():
            shutil.copytree(root / name, to / name)
        else:
            shutil.copy(root / name, to / name)


class Original:
    """The unchanged copy, and the commands with which CMake built it."""

    def __init__(self, source: Path, build: Path, jobs: int) -> None:
        shutil.rmtree(build, ignore_errors=True)
        options = ["-DWEFT_BUILD_SEARCH=ON", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
        run(["cmake", "-G", "Unix Makefiles", "-B", build, *options], source)
        run(["cmake", "--build", build, "--target", "weft_search", "-j", str(jobs)], source)
        self.source = source
        self.folder = build / "tests/search"
        self.program = self.folder / "weft_search"
        self.link = shlex.split((self.folder / "CMakeFiles/weft_search.dir/link.txt").read_text())
        self.compiles: dict[str, list[str]] = {}  # by object file
        for entry in json.loads((build / "compile_commands.json").read_text()):
            command = shlex.split(entry["command"])
            output = command[command.index("-o") + 1]
            if output.startswith("CMakeFiles/weft_search.dir/"):
                self.compiles[output] = command

    def objects_changed_by(self, fault: Fault) -> list[str]:
        """Most files include most headers, so this goes by the inlined functions that debug
        information names. An object missed here could only let a fault survive."""
        if fault.file.endswith(".c"):
            path = str(self.source / fault.file)
            return [name for name, command in self.compiles.items() if path in command]
        mark = fault.function.encode() + b"\0"
        users = [name for name in self.compiles if mark in (self.folder / name).read_bytes()]
        return users or list(self.compiles)


class Workshop:
    """A further copy, which holds one fault at a time."""

    def __init__(self, original: Original, folder: Path) -> None:
        self.original = original
        self.folder = folder
        copy_source(original.source, folder)

    def build(self, fault: Fault) -> Path:
        path = self.folder / fault.file
        if not path.is_file():
            raise BadFault(f"there is no {fault.file}")
        text = path.read_text()
        path.write_text(fault.planted_in(text))
        try:
            rebuilt = {
                name: self._compile(name, self.folder / f"{number}.o")
                for number, name in enumerate(self.original.objects_changed_by(fault))
            }
        finally:
            path.write_text(text)
        program = self.folder / "weft_search"
        self._make([rebuilt.get(word, word) for word in self.original.link], program)
        return program

    def _compile(self, name: str, output: Path) -> str:
        before, after = str(self.original.source), str(self.folder)
        command = [word.replace(before, after) for word in self.original.compiles[name]]
        # Otherwise a misspelt fault would build, and be caught for the wrong reason.
        strict = ["implicit-function-declaration", "int-conversion", "return-type"]
        self._make(command + [f"-Werror={warning}" for warning in strict], output)
        return str(output)

    def _make(self, command: list[str], output: Path) -> None:
        command[command.index("-o") + 1] = str(output)
        run(command, self.original.folder)
