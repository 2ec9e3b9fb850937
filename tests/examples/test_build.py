"""Runs the example that $BUILD names, as a user would, with the compiler $REAL_CC."""

import json
import os
import pty
import re
import resource
import signal
import subprocess
import unittest
from typing import Any

from children import INTERRUPTS, ChildrenCase, Process

BUILD = os.path.abspath(os.environ["BUILD"])
COMPILE, LINK, USAGE, NO_INPUT, NO_COMPILER, STORAGE = 1, 2, 64, 66, 69, 74
MAIN = "int a(void), b(void);\nint main(void) { return a() + b(); }\n"

# In a wrapper, `$last` is the source, or the link's last object.
LAST = "for last; do :; done\n"


class Case(ChildrenCase):
    real = os.environ["REAL_CC"]

    def setUp(self) -> None:
        super().setUp()
        self.src, self.out = self.subfolder("src"), self.folder / "out"
        (self.src / "a.c").write_text("int a(void) { return 40; }\n")
        (self.src / "b.c").write_text("int b(void) { return 2; }\n")
        (self.src / "main.c").write_text(MAIN)
        for name in ("CC", "CFLAGS", "LDFLAGS", "LDLIBS"):
            os.environ.pop(name, None)
        self.wrap("")

    def wrap(self, commands: str) -> None:
        self.wrap_as(LAST + commands, "cc")

    def start(self, *arguments: str, **options: Any) -> Process:
        with open(self.folder / "summary", "w") as summary:
            return self.spawn(BUILD, *(arguments or ["src", "out"]), stdout=summary, **options)

    def summary(self) -> str:
        return (self.folder / "summary").read_text(errors="replace")

    def nodes(self) -> dict[str, list[str]]:
        """The classes of each node, by the first line that dot draws in it."""
        graph = json.loads(subprocess.check_output(["dot", "-Tjson", self.out / "graph.dot"]))
        return {
            next(op["text"] for op in node["_ldraw_"] if "text" in op): node["class"].split()
            for node in graph["objects"]
        }

    def assert_states(self, **wanted: str) -> None:
        states = {name.removesuffix(".c"): classes[0] for name, classes in self.nodes().items()}
        self.assertEqual(states, wanted)

    def assert_builds(self, process: Process, message: str = r"\Z") -> None:
        self.finish(process, 0, message)
        self.assertEqual(sorted(os.listdir(self.out)), ["graph.dot", "program"])
        self.assertEqual(subprocess.call(self.out / "program"), 42)

    def assert_refuses(self, process: Process, status: int, message: str) -> None:
        self.finish(process, status, f"build: .*{message}")
        self.assertFalse(self.out.exists())


class Success(Case):
    def test_the_summary_and_the_picture_have_the_same_critical_path(self) -> None:
        self.assert_builds(self.start())
        self.assert_states(a="completed", b="completed", main="completed", link="completed")
        first, last = [name for name, classes in self.nodes().items() if "critical" in classes]
        self.assertEqual(last, "link")
        self.assertRegex(self.summary(), rf"^4 completed, .*\ncritical path, .*: {first} .*-> link")

    def test_jobs_run_at_once(self) -> None:
        self.wrap("case $last in *.c) hold; esac")
        process = self.start("-j3", "src", "out")
        self.await_arrivals(3)
        self.release(3)
        self.assert_builds(process)

    def test_one_job_runs_alone(self) -> None:
        self.wrap('mkdir busy || exit; "$REAL" "$@" && exec rmdir busy')
        self.assert_builds(self.start("--jobs=1", "src", "out"))

    def test_the_variables_are_split_as_make_would(self) -> None:
        (self.src / "a.c").write_text("int a(void) { return sizeof TEXT * FACTOR; }\n")
        (self.src / "b.c").write_text(
            "#include <math.h>\nvolatile double x = 8;\nint b(void) { return cbrt(x) + 0.5; }\n"
        )
        self.wrap("exit 9")
        self.wrap_as("", "my cc")
        os.environ["CC"] = "'my cc' -DFACTOR=10"
        os.environ["CFLAGS"] = """ -Werror\t'-DTEXT="a b"' """
        os.environ["LDFLAGS"] = "-Wl,-Map=link.map"
        os.environ["LDLIBS"] = "-lm"
        self.assert_builds(self.start())
        self.assertTrue((self.folder / "link.map").exists())

    def test_odd_file_names(self) -> None:
        names = [b"-o.c", b"@main.c", b"a b.c", b"new\nline.c", b"caf\xe9.c", b'"$(x)\\.c']
        names.append(b"n" * 253 + b".c")
        for number, name in enumerate(names):
            (self.src / os.fsdecode(name)).write_text(f"int odd{number} = 1;\n")
        self.assert_builds(self.start(".", "../out", cwd=self.src))
        self.assertLessEqual({"-o.c", "@main.c", r"caf\xe9.c", '"$(x)\\.c'}, set(self.nodes()))
        self.assertIn("11 completed", self.summary())

    def test_odd_folder_names(self) -> None:
        for name in ("-src", "@src", os.fsdecode(b"s \n\xff")):
            with self.subTest(name=name):
                self.src, self.out = self.src.rename(self.folder / name), self.folder / f"{name}2"
                self.assert_builds(self.start("--", f"{name}/", self.out.name))

    def test_only_visible_c_files_count(self) -> None:
        for name in ("._a.c", "a.c~", "a.h", "a.C"):
            (self.src / name).write_text("not C")
        (self.src / "folder.c").mkdir()
        os.mkfifo(self.src / "pipe.c")
        (self.src / "b.c").symlink_to((self.src / "b.c").rename(self.folder / "elsewhere"))
        self.assert_builds(self.start())

    def test_diagnostics_are_whole_and_apart(self) -> None:
        lines = 'yes "$last" | head -n 20000 >&2'
        self.wrap(f'case $last in *.c) echo "$last"; {lines}; hold; {lines}; esac')
        with open(self.folder / "printed", "w") as printed:
            process = self.start("-j3", "src", "out", stderr=printed)
        self.await_arrivals(3)
        self.release(3)
        self.assert_builds(process)
        shown = (self.folder / "printed").read_text().splitlines()
        self.assertEqual(len(shown), 3 * 40001)
        blocks = sorted(tuple(set(shown[at : at + 40001])) for at in range(0, len(shown), 40001))
        self.assertEqual(blocks, [("src/a.c",), ("src/b.c",), ("src/main.c",)])

    def test_a_terminal_shows_progress(self) -> None:
        screen, device = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, device)
        self.assert_builds(self.start(stderr=device))
        os.write(device, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(screen, 4096)
        counts = [int(count) for count in re.findall(rb"\] (\d)/4", shown)]
        self.assertEqual((counts, set(counts)), (sorted(counts), set(range(5))))
        self.assertTrue(shown.endswith(b"4/4\r\033[KEND"))


class Failure(Case):
    def test_the_first_failure_stops_the_other_compilers(self) -> None:
        self.fifo("never")
        stay = "echo $$ >arrivals; read -r _ <never"
        self.wrap(f"case $last in */a.c) hold; exit 3;; *) {stay}; esac")
        process = self.start("-j2", "src", "out")
        self.await_arrivals(2)
        self.release(1)
        self.finish(process, COMPILE, "build: cannot compile src/a.c: the compiler exited with 3")
        self.assert_states(a="failed", b="canceled", main="canceled", link="canceled")
        self.assertEqual(os.listdir(self.out), ["graph.dot"])

    def test_keep_going_shows_every_error_and_keeps_the_old_program(self) -> None:
        self.assert_builds(self.start())
        (self.src / "a.c").write_text("#error first\n")
        (self.src / "b.c").write_text("#error second\n")
        message = "src/a.c.*first.*compile src/a.c.*second.*compile src/b.c.*is not updated"
        self.finish(self.start("-kj1", "src", "out"), COMPILE, message)
        self.assert_states(a="failed", b="failed", main="completed", link="skipped")
        self.assertIn("1 completed, 2 failed, 1 skipped", self.summary())
        self.assertEqual(subprocess.call(self.out / "program"), 42)

    def test_a_failing_link(self) -> None:
        (self.src / "b.c").unlink()
        self.finish(self.start(), LINK, ".*undefined.*build: cannot link")
        self.assert_states(a="completed", main="completed", link="failed")
        self.assertEqual(os.listdir(self.out), ["graph.dot"])

    def test_a_broken_link_is_not_passed_over(self) -> None:
        (self.src / "gone.c").symlink_to("nowhere")
        self.finish(self.start(), COMPILE, ".*cannot compile src/gone.c")

    def test_a_compiler_that_misbehaves(self) -> None:
        for commands, why in [("kill -KILL $$", "killed by signal 9"), ("exit 0", "no output")]:
            self.wrap(commands)
            self.finish(self.start(), COMPILE, f"build: cannot compile .*{why}")

    def test_no_compiler(self) -> None:
        for name in ("no-such-cc", "src/a.c"):
            os.environ["CC"] = name
            self.assert_refuses(self.start("-k", "src", "out"), NO_COMPILER, f"{name}.*set CC")

    def test_flags_are_not_run_as_commands(self) -> None:
        for flags in ("$(touch ran)", "`touch ran`", "-O2; touch ran", "'-O2"):
            os.environ["CFLAGS"] = flags
            self.assert_refuses(self.start(), USAGE, "CFLAGS has an open quote, or needs a shell")
            self.assertFalse((self.folder / "ran").exists())

    def test_bad_arguments(self) -> None:
        self.subfolder("empty")
        for arguments, status, message in [
            (["missing", "out"], NO_INPUT, "missing: No such file"),
            (["src/a.c", "out"], NO_INPUT, "src/a.c: Not a directory"),
            (["empty", "out"], NO_INPUT, "no C files .* in empty"),
            (["src", "src/a.c"], STORAGE, "cannot write in src/a.c"),
            (["src"], USAGE, "expected two names, SOURCE_DIR and OUT_DIR"),
            (["-j0", "src", "out"], USAGE, "the job count"),
            (["-x"], USAGE, "unknown option -x"),
        ]:
            with self.subTest(arguments=arguments):
                self.assert_refuses(self.start(*arguments), status, message)

    def test_no_room_for_the_picture(self) -> None:
        def limit_files() -> None:
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        self.wrap("exit 1")
        self.assert_refuses(self.start(preexec_fn=limit_files), STORAGE, "cannot write.*too large")


class Interrupts(Case):
    def test_while_compiling(self) -> None:
        self.wrap('echo half >"$3"; hold')
        for number in INTERRUPTS:
            with self.subTest(signal=number):
                process = self.start("-kj2", "src", "out")
                self.await_arrivals(2)
                os.killpg(process.pid, number)
                self.assert_refuses(process, -number, "interrupted")

    def test_while_linking_over_an_old_program(self) -> None:
        self.assert_builds(self.start())
        before = {path: path.read_bytes() for path in self.out.iterdir()}
        self.wrap('case $last in *.o) echo half >"$2"; hold; esac')
        process = self.start()
        self.await_arrivals(1)
        os.killpg(process.pid, signal.SIGINT)
        self.finish(process, -signal.SIGINT, "build: interrupted")
        self.assertEqual({path: path.read_bytes() for path in self.out.iterdir()}, before)


if __name__ == "__main__":
    unittest.main()
