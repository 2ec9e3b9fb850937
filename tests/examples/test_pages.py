"""Runs the example that $PAGES names, as a user would."""

import gzip
import os
import pty
import resource
import select
import shutil
import signal
import subprocess
import unittest
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from children import INTERRUPTS, ChildrenCase, Process
from pdf import make_pdf

PAGES = os.path.abspath(os.environ["PAGES"])
PDFTOPPM = shutil.which("pdftoppm") or "pdftoppm"
USAGE, NOT_A_PDF, NO_INPUT, NO_POPPLER, NO_IMAGE, STORAGE = 64, 65, 66, 69, 70, 74


class Case(ChildrenCase):
    real, note = PDFTOPPM, "$2"

    def setUp(self) -> None:
        super().setUp()
        self.input, self.out = self.folder / "in.pdf", self.folder / "out"
        self.input.write_bytes(make_pdf(6))

    def wrap(self, commands: str, program: str = "pdftoppm") -> None:
        self.wrap_as(f"page=$2\n{commands}", program)

    def start(self, *arguments: str, **options: Any) -> Process:
        return self.spawn(PAGES, self.input, self.out, *arguments, **options)

    def assert_fails(self, process: Process, status: int, message: str) -> None:
        self.finish(process, status, f"pages: .*{message}")
        self.assertFalse(self.out.exists())

    def assert_pages(self, numbers: Iterable[int], width: int = 1) -> None:
        """The output is these pages, as pdftoppm itself draws them, and nothing else."""
        names = {f"page-{number:0{width}}.ppm.gz": str(number) for number in numbers}
        self.assertEqual(sorted(os.listdir(self.out)), list(names))
        for name, number in names.items():
            command: list[str | Path] = [PDFTOPPM, "-q", "-f", number, "-l", number, self.input]
            image = gzip.decompress((self.out / name).read_bytes())
            self.assertTrue(image == subprocess.check_output(command), f"{name} differs")


class Success(Case):
    def test_pages_are_pdftoppms_own(self) -> None:
        self.input.write_bytes(make_pdf(11))
        self.finish(self.start(), 0)
        self.assert_pages(range(1, 12), width=2)

    def test_replaces_its_own_files_and_no_others(self) -> None:
        self.out.mkdir()
        (self.out / "page-1.ppm.gz").write_text("old")
        (self.out / "notes").write_text("mine")
        self.finish(self.start("-j1"), 0)
        (self.out / "notes").unlink()
        self.assert_pages(range(1, 7))

    def test_jobs_above_the_core_count(self) -> None:
        jobs = min(len(os.sched_getaffinity(0)) + 3, 1024)
        self.input.write_bytes(make_pdf(jobs + 2))
        self.wrap("hold")
        process = self.start("-j", str(jobs))
        self.await_arrivals(jobs)
        self.assertFalse(select.select([self.arrivals], [], [], 0.3)[0], "one too many runs")
        self.release(1)
        self.await_arrivals(1)
        self.assertEqual(sorted(self.started().values()), list(range(1, jobs + 2)))
        self.release(jobs + 1)
        self.finish(process, 0)
        self.assertEqual(len(os.listdir(self.out)), jobs + 2)

    def test_nothing_piles_up_or_shows_early(self) -> None:
        self.wrap("[ $page = 6 ] && hold")
        process = self.start("-j1")
        self.await_arrivals(1)
        (work,) = self.tmp.iterdir()
        self.assertEqual(os.listdir(work), [])
        self.assertEqual(list(self.out.glob("page-*")), [])
        self.release(1)
        self.finish(process, 0)

    def test_texts_that_look_like_a_page_count(self) -> None:
        info = {
            "Title": "Pages: 1\nPages:   77\nEncrypted: no\n\0",
            "GTS_PDFXVersion": "PDF/X-1a:2001\nPages: 9",
        }
        self.input.write_bytes(make_pdf(2, info=info))
        self.finish(self.start(), 0)
        self.assert_pages([1, 2])

    def test_odd_names(self) -> None:
        for name in ["-j", "a b", "a\nb", "'\"$(x)`*", os.fsdecode(b"\xff\xfe"), "%s%n%d", "fd:"]:
            with self.subTest(name=name):
                self.input, self.out = self.folder / f"{name}.pdf", self.folder / name
                self.input.write_bytes(make_pdf(1))
                work = self.subfolder(f"{name}.tmp")
                self.tmp = Path(work.name)
                process = self.spawn(PAGES, "--", self.input.name, name)
                self.tmp = work
                self.finish(process, 0)
                self.assert_pages([1])

    def test_a_complaint_about_a_drawn_page_only_warns(self) -> None:
        self.input.write_bytes(make_pdf(2).replace(b"re f", b"re z", 1))
        self.finish(self.start(), 0, r"pages: warning: page 1: [^\n]*operator 'z'\n\Z")
        self.assert_pages([1, 2])

    def test_progress_bar(self) -> None:
        screen, device = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, device)
        self.finish(self.start(stderr=device), 0)
        os.write(device, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += os.read(screen, 4096)
        bars = b"".join(b"\r[%-30s] %d/6" % (b"#" * 5 * done, done) for done in range(7))
        self.assertEqual(shown, bars + b"\r\033[KEND")

    def test_inherited_ignoring_of_sigchld(self) -> None:
        self.finish(self.start(preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)), 0)


class FailingPages(Case):
    def test_the_first_failure_stops_the_rest_and_gives_the_status(self) -> None:
        self.wrap(
            """[ $page = 2 ] && { hold; echo bad font >&2; exit 99; }
            trap 'exit 7' TERM; echo >"$LATCHES/arrivals"; sleep 600 & wait"""
        )
        process = self.start("-j3")
        self.await_arrivals(3)
        self.release(1)
        self.assert_fails(process, 99, r"page 2: [^\n]*pdftoppm[^\n]*99.*bad font\n\Z")
        self.assertEqual(sorted(self.started().values()), [1, 2, 3])

    def test_a_failure_leaves_the_output_folder_as_it_was(self) -> None:
        self.out.mkdir()
        (self.out / "page-1.ppm.gz").write_text("old")
        self.wrap("[ $page = 6 ] && exit 3")
        self.finish(self.start("-j1"), 3, "pages: page 6")
        self.assertEqual([path.read_text() for path in self.out.iterdir()], ["old"])

    def test_keep_going(self) -> None:
        self.wrap("[ $page = 1 ] && exit 3; [ $page = 4 ] && exit 99")
        self.finish(self.start("-j1", "--keep-going"), 3, r"pages: page 4: .*\npages: page 1: ")
        self.assert_pages([2, 3, 5, 6])

    def test_a_corrupt_page_for_which_pdftoppm_exits_with_0(self) -> None:
        self.input.write_bytes(make_pdf(3, corrupt=[3]))
        self.assert_fails(self.start(), NO_IMAGE, "page 3: pdftoppm drew nothing: .*wrong type")
        self.finish(self.start("-k"), NO_IMAGE, "pages: page 3")
        self.assert_pages([1, 2])

    def test_a_renderer_that_crashes(self) -> None:
        self.wrap("[ $page = 2 ] && kill -KILL $$")
        self.assert_fails(self.start(), NO_IMAGE, "page 2: .*(signal 9|SIGKILL)")

    def test_an_image_that_does_not_fit_on_the_disk(self) -> None:
        self.wrap("trap '' XFSZ; ulimit -f 8")
        self.assert_fails(self.start(), STORAGE, "is cut short")

    def test_output_that_does_not_fit_on_the_disk(self) -> None:
        def limit() -> None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (200, resource.RLIM_INFINITY))

        self.wrap("ulimit -f unlimited")
        self.assert_fails(self.start("-k", preexec_fn=limit), STORAGE, "cannot write .*too large")

    def test_messages_that_nobody_reads(self) -> None:
        self.wrap("[ $page = 1 ] && exit 3; [ $page = 4 ] && exit 99")
        unread, pipe = os.pipe()
        os.close(unread)
        self.addCleanup(os.close, pipe)
        self.finish(self.start("-j1", "-k", stderr=pipe), 3)


class BadInput(Case):
    def test_files_that_are_no_pdf(self) -> None:
        for content, message in [
            (b"Pages: 3\n", r"in.pdf is not a PDF[^\n]*\n\Z"),
            (make_pdf(3)[:100], "in.pdf is not a PDF, or is damaged"),
            (make_pdf(0), "page count 0"),
            (b"", "in.pdf is empty"),
            (make_pdf(2, locked=True), "in.pdf is encrypted"),
        ]:
            with self.subTest(message=message):
                self.input.write_bytes(content)
                self.assert_fails(self.start(), NOT_A_PDF, message)

    def test_inputs_that_are_no_file(self) -> None:
        for name, message in [
            ("absent", "cannot read .*absent: No such file"),
            ("bin", "bin is a directory"),
            ("gate", "gate is not a regular file"),
        ]:
            with self.subTest(name=name):
                self.input = self.folder / name
                self.assert_fails(self.start(), NO_INPUT, message)

    def test_unusable_folders(self) -> None:
        self.assert_fails(self.spawn(PAGES, "in.pdf", "a/b"), STORAGE, "cannot create a/b: No such")
        self.assert_fails(self.spawn(PAGES, "in.pdf", "in.pdf"), STORAGE, "in.pdf: Not a directory")
        self.assert_fails(self.spawn(PAGES, "in.pdf", "/proc"), STORAGE, "cannot write in /proc")
        self.tmp = self.folder / "absent"
        self.assert_fails(self.start(), STORAGE, "cannot write in .*absent")

    def test_a_folder_in_a_pages_place(self) -> None:
        (self.out / "page-1.ppm.gz").mkdir(parents=True)
        self.finish(self.start(), STORAGE, "pages: cannot create .*page-1.ppm.gz: Is a directory")
        self.assertEqual(os.listdir(self.out), ["page-1.ppm.gz"])

    def test_missing_programs(self) -> None:
        self.path = str(self.bin)
        self.assert_fails(self.start(), NO_POPPLER, "pdfinfo.*poppler-utils")
        (self.bin / "pdfinfo").symlink_to(Path(PDFTOPPM).with_name("pdfinfo"))
        self.assert_fails(self.start(), NO_POPPLER, "pdftoppm.*poppler-utils")

    def test_bad_options(self) -> None:
        for arguments, message in [
            (["-j", "0"], "job count must be a number from 1 to 1024, not '0'"),
            (["--jobs=2x"], "not '2x'"),
            (["-j"], "-j needs a value"),
            (["-x.pdf"], "unknown option -x; put --"),
            (["--nonsense"], "unknown option --nonsense"),
            (["third"], "but got 3"),
        ]:
            with self.subTest(arguments=arguments):
                self.assert_fails(self.start(*arguments), USAGE, message)
        self.assert_fails(self.spawn(PAGES, "in.pdf", ""), USAGE, "name is empty")

    def test_help(self) -> None:
        self.assertIn(b"Usage: pages", subprocess.check_output([PAGES, "--help"]))


class Interrupts(Case):
    def test_each_signal_to_the_process_group(self) -> None:
        self.wrap("[ $page -gt 2 ] && hold")
        for number in INTERRUPTS:
            for flags in (["-j2"], ["-j2", "--keep-going"]):
                with self.subTest(signal=number.name, flags=flags):
                    process = self.start(*flags)
                    self.await_arrivals(2)
                    os.killpg(process.pid, number)
                    self.assert_fails(process, -number, r"interrupted\n\Z")
                    self.assertEqual(max(self.started().values()), 4)

    def test_after_a_failure_with_keep_going(self) -> None:
        self.wrap("[ $page = 1 ] && exit 3; [ $page = 3 ] && hold")
        process = self.start("-j1", "-k")
        self.await_arrivals(1)
        os.killpg(process.pid, signal.SIGINT)
        self.assert_fails(process, -signal.SIGINT, "interrupted")

    def test_a_signal_that_reaches_a_renderer_too(self) -> None:
        self.wrap("[ $page = 6 ] && kill -TERM $PPID $$")
        self.assert_fails(self.start("-j1", "-k"), -signal.SIGTERM, r"interrupted\n\Z")

    def test_while_counting_pages(self) -> None:
        self.wrap("hold", program="pdfinfo")
        process = self.start()
        self.await_arrivals(1)
        os.killpg(process.pid, signal.SIGINT)
        self.assert_fails(process, -signal.SIGINT, "interrupted")

    def test_a_renderer_that_ignores_sigterm(self) -> None:
        self.wrap("""trap '' TERM; echo half >"$7.ppm"; hold""")
        process = self.start("-j2")
        self.await_arrivals(2)
        os.killpg(process.pid, signal.SIGINT)
        self.assert_fails(process, -signal.SIGINT, "interrupted")

    def test_a_shell_loop_stops(self) -> None:
        self.wrap("hold")
        loop = 'for turn in 1 2; do "$0" in.pdf out -j1; touch went-on; done'
        shell = self.spawn("bash", "-c", loop, PAGES)
        self.await_arrivals(1)
        os.killpg(shell.pid, signal.SIGINT)
        self.assert_fails(shell, -signal.SIGINT, "interrupted")
        self.assertFalse((self.folder / "went-on").exists())

    def test_nohup(self) -> None:
        self.wrap("[ $page = 1 ] && hold")
        process = self.spawn("nohup", PAGES, self.input, self.out, stdout=subprocess.DEVNULL)
        self.await_arrivals(1)
        os.killpg(process.pid, signal.SIGHUP)
        self.release(1)
        self.finish(process, 0)
        self.assert_pages(range(1, 7))


if __name__ == "__main__":
    unittest.main()
