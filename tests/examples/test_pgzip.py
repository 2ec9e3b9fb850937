"""Runs the pgzip that $PGZIP names, as a user would."""

import os
import pty
import random
import re
import resource
import signal
import subprocess
import tempfile
import time
import tty
import unittest
import zlib
from pathlib import Path
from typing import Any

PGZIP = os.path.abspath(os.environ["PGZIP"])
ROOT = Path(__file__).resolve().parents[2]
BLOCK = 128 * 1024
DOUBLES_AT = 64 * BLOCK
HISTORY = 32 * 1024
HEADER = 10
PIPE = subprocess.PIPE

Result = subprocess.CompletedProcess[bytes]


def noise(size: int) -> bytes:
    return random.Random(size).randbytes(size)


def text(size: int) -> bytes:
    generator = random.Random(size)
    words = [b"%x " % generator.getrandbits(24) for _ in range(2000)]
    return b"".join(generator.choices(words, k=size // 4 + 1))[:size]


def run(*arguments: str | Path, **options: Any) -> Result:
    defaults: dict[str, Any] = {"stdout": PIPE, "stderr": PIPE, "timeout": 120}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    return subprocess.run([PGZIP, *arguments], **(defaults | options))


def start(*arguments: str | Path, **options: Any) -> subprocess.Popen[bytes]:
    def heed_signals() -> None:  # which the tests ignore under nohup or in the background
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    command = [PGZIP, *arguments]
    return subprocess.Popen(command, stdin=PIPE, bufsize=0, preexec_fn=heed_signals, **options)


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.target = self.folder / "out.gz"

    def file(self, data: bytes, name: str = "in") -> Path:
        path = self.folder / name
        path.write_bytes(data)
        return path

    def names(self) -> list[str]:
        return sorted(os.listdir(self.folder))

    def terminal(self) -> tuple[int, int]:
        screen, device = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, device)
        return screen, device

    def compress(self, data: bytes, *arguments: str | Path) -> bytes:
        result = run(*arguments, input=data)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        return result.stdout

    def assert_restores(self, packed: bytes, data: bytes) -> None:
        restored = subprocess.check_output(["gzip", "-d"], input=packed)
        self.assertTrue(restored == data, "gzip -d gave other bytes")
        member = zlib.decompressobj(wbits=31)
        member.decompress(packed)
        self.assertTrue(member.eof and not member.unused_data, "not a single gzip stream")

    def assert_fails(self, result: Result, message: str, status: int = 1) -> None:
        self.assertRegex(result.stderr.decode(), f"^pgzip: .*{message}")
        self.assertEqual(result.returncode, status)
        # A sanitizer's report would have the same status.
        self.assertEqual(result.stderr.count(b"\n"), 1 if status == 1 else 2, result.stderr)


class RoundTrips(Case):
    def test_sizes_around_each_boundary(self) -> None:
        edges = [HISTORY, BLOCK, 2 * BLOCK, 4 * BLOCK]  # the last fills one worker's ring
        for size in [0, 1, *(edge + step for edge in edges for step in (-1, 0, 1))]:
            with self.subTest(size=size):
                data = text(size)
                self.assert_restores(self.compress(data, "-1", "-p1"), data)

    def test_sizes_where_blocks_double(self) -> None:
        data = text(30000) * 300 + noise(4 * BLOCK)
        for edge in (DOUBLES_AT, DOUBLES_AT + 2 * BLOCK, len(data)):
            for size in (edge - 1, edge, edge + 1):
                with self.subTest(size=size):
                    self.assert_restores(self.compress(data[:size], "-1"), data[:size])

    def test_incompressible_data_hardly_grows(self) -> None:
        data = noise(2 * BLOCK + 7)
        for level in range(10):
            with self.subTest(level=level):
                packed = self.compress(data, f"-{level}")
                self.assert_restores(packed, data)
                self.assertLess(len(packed), len(data) * 1.001)

    def test_levels(self) -> None:
        data = text(BLOCK + 100)
        stored, fast, best = (self.compress(data, level) for level in ("-0", "-1", "-9"))
        self.assertTrue(len(stored) > len(data) > len(fast) > len(best))
        self.assertEqual(self.compress(data, "--level", "1"), fast)
        self.assertEqual(self.compress(data), self.compress(data, "-6"))

    def test_matches_reach_across_blocks(self) -> None:
        data = noise(30000) * 60  # each block that began afresh would spell the pattern out again
        packed = self.compress(data)
        self.assert_restores(packed, data)
        self.assertLess(len(packed), 2 * 30000)

    def test_any_thread_count_gives_the_same_bytes(self) -> None:
        data = text(7 * BLOCK) + noise(BLOCK + 5) + bytes(DOUBLES_AT) + text(3 * BLOCK)
        expected = self.compress(data, "-4", "-p1")
        self.assert_restores(expected, data)
        for threads in (2, 3, 8, 64, 16000):
            with self.subTest(threads=threads):
                self.assertTrue(self.compress(data, "-4", f"--threads={threads}") == expected)

    def test_short_reads(self) -> None:
        data = text(BLOCK + 5000)
        with start("-o", self.target) as process:
            assert process.stdin
            for at in range(0, len(data), 3001):
                process.stdin.write(data[at : at + 3001])
                time.sleep(0.001)
        self.assertEqual(process.returncode, 0)
        self.assertTrue(self.target.read_bytes() == self.compress(data))


class Files(Case):
    def test_awkward_names(self) -> None:
        source = self.file(b"hello", "-it's a \"file\" $x")
        target = self.folder / ("n" * 255)
        self.assertEqual(run("-o", target, "--", source.name, cwd=self.folder).returncode, 0)
        self.assert_restores(target.read_bytes(), b"hello")
        self.assertEqual(self.names(), [source.name, target.name])

    def test_a_dash_is_a_standard_stream(self) -> None:
        self.assert_restores(self.compress(b"hello", "-o", "-", "-"), b"hello")

    def test_replaces_the_file_behind_a_link(self) -> None:
        old = self.file(noise(1000), "old")
        self.target.symlink_to(old)
        self.compress(b"hello", "-o", self.target)
        self.assertTrue(self.target.is_symlink())
        self.assert_restores(old.read_bytes(), b"hello")

    def test_permissions(self) -> None:
        source = self.file(b"hello")
        # In the third, it is the file from the second that keeps the output private.
        for mode, expected in [(0o666, 0o644), (0o600, 0o600), (0o644, 0o600)]:
            source.chmod(mode)
            run(source, "-o", self.target, umask=0o022, check=True)
            self.assertEqual(self.target.stat().st_mode & 0o777, expected)


class Failures(Case):
    def test_unusable_paths(self) -> None:
        self.assert_fails(run(self.folder / "absent"), "absent: No such file")
        self.assert_fails(run(self.folder), "Is a directory")
        self.assert_fails(run("-o", self.folder), "Is a directory")
        self.assert_fails(run("-o", self.folder / "absent/out"), "absent/out: No such file")

    def test_read_error_midway(self) -> None:
        # Reading a pseudo-terminal fails with EIO once its other end is closed.
        source, sink = pty.openpty()
        tty.setraw(sink)
        with subprocess.Popen(["head", "-c", str(3 * BLOCK), "/dev/zero"], stdout=sink):
            os.close(sink)
            result = run("-o", self.target, stdin=source)
            os.close(source)
        self.assert_fails(result, "cannot read standard input: Input/output error")
        self.assertEqual(self.names(), [])

    def test_full_disk(self) -> None:
        with open("/dev/full", "wb") as full:
            self.assert_fails(run(stdout=full), "cannot write standard output: No space left")

    def test_failed_write_keeps_the_old_file(self) -> None:
        def limit_file_size() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (BLOCK, BLOCK))

        self.target.write_bytes(b"old")
        source = self.file(noise(20 * BLOCK))
        result = run(source, "-o", self.target, preexec_fn=limit_file_size)
        self.assert_fails(result, "cannot write .*out.gz: File too large")
        self.assertEqual(self.target.read_bytes(), b"old")
        self.assertEqual(self.names(), ["in", "out.gz"])

    def test_closed_pipe_ends_an_endless_input(self) -> None:
        with subprocess.Popen(["head", "-c", "2000"], stdin=PIPE, stdout=PIPE) as reader:
            result = run("/dev/zero", stdout=reader.stdin)
        self.assert_fails(result, "cannot write standard output: Broken pipe")

    def test_failed_write_does_not_wait_for_an_idle_input(self) -> None:
        with start(stdout=PIPE, stderr=PIPE) as process:
            assert process.stdin and process.stdout and process.stderr
            process.stdin.write(noise(BLOCK + 100))
            process.stdout.read(HEADER)
            process.stdout.read(1)  # the rest of the block is more than the pipe holds
            process.stdout.close()
            result = Result([], process.wait(60), b"", process.stderr.read())
        self.assert_fails(result, "cannot write standard output: Broken pipe")

    def test_a_signal_leaves_nothing(self) -> None:
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            with self.subTest(signal=number), start("-o", self.target) as process:
                assert process.stdin
                process.stdin.write(bytes(3 * BLOCK))
                self.assertRegex(" ".join(self.names()), r"^pgzip-partial-\w+$")
                process.send_signal(number)
                self.assertEqual(process.wait(60), -number)
                self.assertEqual(self.names(), [])

    def test_ctrl_c_does_not_wait_for_a_stalled_output(self) -> None:
        with start("-0", "/dev/zero", stdout=PIPE) as process:
            assert process.stdout
            process.stdout.read(HEADER)
            process.stdout.read(1)
            process.send_signal(signal.SIGINT)
            self.assertEqual(process.wait(60), -signal.SIGINT)

    def test_refuses_to_overwrite_its_input(self) -> None:
        source = self.file(b"precious")
        os.link(source, self.target)
        self.assert_fails(run(source, "-o", source), "it is the input")
        self.assert_fails(run(source, "-o", self.target), "it is the input")
        with source.open("ab+") as stream:
            self.assert_fails(run(source, stdout=stream), "it is the input")
            self.assert_fails(run("-o", source, stdin=stream), "it is the input")
        self.assertEqual(source.read_bytes(), b"precious")

    def test_refuses_a_terminal(self) -> None:
        _, device = self.terminal()
        self.assert_fails(run(stdout=device), "to a terminal")
        self.assert_fails(run("-o", os.ttyname(device)), "to a terminal")

    def test_bad_options(self) -> None:
        for arguments, message in [
            (["-p", "0"], "thread count must be a number from 1 to 16000, not '0'"),
            (["-p", "2x"], "not '2x'"),
            (["-p", "9" * 30], "thread count"),
            (["--level=10"], "level must be a number from 0 to 9, not '10'"),
            (["--level="], "not ''"),
            (["-11"], "not '-11'"),
            (["-p"], "-p needs a value"),
            (["--output"], "--output needs a value"),
            (["-o", ""], "name is empty"),
            (["-xq"], "unknown option -x"),
            (["--nonsense"], "unknown option --nonsense"),
            (["a", "b"], "'b' is a second"),
        ]:
            with self.subTest(arguments=arguments):
                self.assert_fails(run(*arguments), message, status=2)


class Screen(Case):
    def shown(self, *arguments: str | Path) -> bytes:
        screen, device = self.terminal()
        run(*arguments, stderr=device, check=True)
        os.write(device, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(screen, 4096)
        return shown.removesuffix(b"END")

    def test_progress(self) -> None:
        source = self.file(bytes(2_000_000))
        self.assertRegex(self.shown(source), rb"\r  6% .*\r100%  2\.0 MB -> .*MB/s.*\n$")
        self.assertEqual(self.shown(source, "-q"), b"")

    def test_a_background_job_stops_when_it_uses_its_terminal(self) -> None:
        # The shell leads a session on the terminal, and its wait ends when the job stops.
        script = """
            exec <>"$1" 2>&0; stty tostop; set -m; ulimit -t 20
            "$0" "$2" >/dev/null & wait $!
            echo $?; kill -9 $!"""
        for argument, stop in [("-q", signal.SIGTTIN), ("/dev/zero", signal.SIGTTOU)]:
            with self.subTest(signal=stop):
                screen, device = self.terminal()
                os.write(screen, b"typed\n")
                command = ["bash", "-c", script, PGZIP, os.ttyname(device), argument]
                result = subprocess.run(command, stdout=PIPE, start_new_session=True, timeout=120)
                self.assertEqual(int(result.stdout), 128 + stop)

    def test_help(self) -> None:
        self.assertIn(b"Usage: pgzip", self.compress(b"", "--help"))

    def test_demo(self) -> None:
        source = self.file(text(BLOCK), "it's a \"file\" $x")
        shown = subprocess.check_output([ROOT / "scripts/demo", source], text=True)
        self.assertIn(f"restores all {BLOCK} bytes", shown)
        self.assertIn("Speed-up over one thread", shown)


@unittest.skipUnless(os.path.exists("/proc/self/status"), "needs Linux's /proc")
class Resources(Case):
    def status_while_streaming(self, field: str, megabytes: list[int], threads: int) -> list[int]:
        """Feeds pgzip each amount in turn, and reads a field of its status after each."""
        values = []
        command = [PGZIP, "-1", f"-p{threads}"]
        # ThreadSanitizer's history of each thread would otherwise grow by megabytes.
        env = os.environ | {"TSAN_OPTIONS": os.environ.get("TSAN_OPTIONS", "") + " history_size=0"}
        with subprocess.Popen(command, stdin=PIPE, stdout=subprocess.DEVNULL, env=env) as process:
            assert process.stdin
            chunk = text(1 << 16) + bytes(15 << 16)
            for count in megabytes:
                for _ in range(count):
                    process.stdin.write(chunk)
                status = Path(f"/proc/{process.pid}/status").read_text()
                values.append(int(re.findall(rf"{field}:\s*(\d+)", status)[0]))
        self.assertEqual(process.returncode, 0)
        return values

    def test_memory_does_not_follow_the_input(self) -> None:
        early_kib, late_kib = self.status_while_streaming("VmHWM", [32, 256], threads=2)
        self.assertLess(late_kib - early_kib, 8 * 1024)

    def test_thread_count_is_obeyed(self) -> None:
        (one,) = self.status_while_streaming("Threads", [32], threads=1)
        (four,) = self.status_while_streaming("Threads", [32], threads=4)
        self.assertLess(one, four)
        # Each worker has a thread that waits for it; then the reader, writer, main and a sanitizer.
        self.assertLessEqual(one, 2 * 1 + 4)
        self.assertLessEqual(four, 2 * 4 + 4)


if __name__ == "__main__":
    unittest.main()
