"""Installs the build in $WEFT_BUILD, and uses it as another project would."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE_HEADERS = HERE.parents[1] / "include"
HAS_OBSERVE = os.environ["WEFT_OBSERVE"] == "1"
LIBRARIES = ["libweft", "libweft-observe"] if HAS_OBSERVE else ["libweft"]

WARNINGS = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wcast-qual -Wundef -Werror".split()
C = [os.environ["CC"], "-xc", "-std=c11", "-O2", "-Wstrict-prototypes", *WARNINGS]
CXX = [os.environ.get("CXX", "c++"), "-xc++", "-std=c++17", "-O2", *WARNINGS]


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True)


def pkg_config(*options: str, package: str = "weft") -> list[str]:
    return shlex.split(output("pkg-config", *options, package))


def headers_in(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*.h"))


def source_headers(observe: bool) -> list[Path]:
    return [path for path in headers_in(SOURCE_HEADERS) if ("observe" in path.parts) == observe]


def needed_by(binary: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", binary))


def defined_symbols(*arguments: str | Path) -> set[str]:
    listing = output("nm", "--defined-only", "--extern-only", *arguments)
    return set(re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.MULTILINE))


class Installed(unittest.TestCase):
    prefix: Path
    libdir: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        first = Path(folder.name, "first")
        os.environ.pop("DESTDIR", None)
        output(os.environ["CMAKE"], "--install", os.environ["WEFT_BUILD"], "--prefix", first)

        # Every test works on a tree that has been moved since.
        cls.prefix = first.rename(first.with_name("moved"))
        cls.libdir = cls.prefix / os.environ["WEFT_LIBDIR"]
        os.environ["PKG_CONFIG_PATH"] = str(cls.libdir / "pkgconfig")
        os.environ["LD_LIBRARY_PATH"] = str(cls.libdir)
        os.environ["LC_ALL"] = "C"

    def complaints(self, compiler: list[str], source: str) -> str:
        command = [*compiler, *pkg_config("--cflags"), "-S", "-o", "-", "-"]
        return subprocess.run(command, input=source, text=True, capture_output=True).stderr

    def check_program(
        self, compiler: list[str], source: str, expected: str, package: str = "weft"
    ) -> None:
        program = self.prefix / "program"
        build = [*compiler, str(HERE / source), "-o", str(program)]

        output(*build, *pkg_config("--cflags", "--libs", package=package))
        self.assertIn(f"lib{package}.so.0", needed_by(program))
        self.assertEqual(output(program), expected)

        output(*build, "-static", *pkg_config("--static", "--cflags", "--libs", package=package))
        self.assertEqual(needed_by(program), [])
        self.assertEqual(output(program), expected)

    def test_c_program(self) -> None:
        self.check_program(C, "user.c", "page 7 is corrupt\n")

    def test_cxx_program(self) -> None:
        self.check_program(CXX, "user.cpp", "832040\n")

    @unittest.skipUnless(HAS_OBSERVE, "libweft-observe is not built")
    def test_program_that_exports(self) -> None:
        for compiler in (C, CXX):
            self.check_program(compiler, "exporter.c", '"name": "only"\n', "weft-observe")

    def test_observe_is_installed_only_if_built(self) -> None:
        self.assertEqual(any(self.prefix.rglob("*observe*")), HAS_OBSERVE)

    def test_the_core_does_without_observe(self) -> None:
        included = output(*C, *pkg_config("--cflags"), "-M", HERE / "user.c")
        self.assertIn("weft/dag.h", included)
        self.assertNotRegex(included, "weft/observe/|jansson")
        self.assertNotIn("-ljansson", pkg_config("--static", "--libs"))

    def test_version(self) -> None:
        self.assertEqual(pkg_config("--modversion"), [os.environ["WEFT_VERSION"]])

    def test_each_header_compiles_alone(self) -> None:
        headers = headers_in(self.prefix / "include")
        expected = headers_in(SOURCE_HEADERS) if HAS_OBSERVE else source_headers(False)
        self.assertEqual(headers, expected)
        for header in headers:
            for compiler in (C, CXX):
                with self.subTest(header=header, language=compiler[1]):
                    self.assertEqual(self.complaints(compiler, f"#include <{header}>\n" * 2), "")

    def test_mistakes_warn(self) -> None:
        for statement, warning in [
            ("weft_submit(NULL, fn, NULL)", "unused-result"),
            ("weft_submit_with(NULL, fn, NULL, NULL)", "unused-result"),
            ("weft_group_submit(NULL, fn, NULL)", "unused-result"),
            ('weft_fail(1, "%s", 2)', "format"),
            ('weft_fail_errno(1, "%d", "two")', "format"),
            ('weft_fail_with(NULL, 1, "%d")', "format"),
        ]:
            source = f"#include <weft/weft.h>\nvoid f(weft_fn fn) {{ (void)fn; {statement}; }}\n"
            for compiler in (C, CXX):
                with self.subTest(statement=statement, language=compiler[1]):
                    self.assertRegex(self.complaints(compiler, source), rf"\[-W.*{warning}")

    def test_shared_library_exports_what_the_headers_declare(self) -> None:
        for library in LIBRARIES:
            headers = source_headers(library == "libweft-observe")
            text = "".join((SOURCE_HEADERS / path).read_text() for path in headers)
            declared = set(re.findall(r"^WEFT_API [^(;]*\b(weft_\w+)[(;]", text, re.MULTILINE))
            self.assertEqual(defined_symbols("--dynamic", self.libdir / f"{library}.so"), declared)

    def test_static_library_claims_only_its_own_names(self) -> None:
        symbols = defined_symbols(*(self.libdir / f"{library}.a" for library in LIBRARIES))
        self.assertIn("weft_submit", symbols)
        self.assertEqual([name for name in symbols if not name.startswith("weft_")], [])

    def test_shared_library_needs_only_libc(self) -> None:
        # Before version 2.34, glibc's threads were a library apart.
        for library in needed_by(self.libdir / "libweft.so"):
            self.assertRegex(library, r"^(libc\.|libpthread\.|ld-linux)")


if __name__ == "__main__":
    unittest.main()
