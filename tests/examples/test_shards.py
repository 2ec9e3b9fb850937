"""Runs the example that $SHARDS names, and $SHARDS_LOSSY, a build of it that loses a put."""

import os
import re
import subprocess
import unittest
from typing import IO, NamedTuple

SHARDS = os.environ["SHARDS"]
LOSSY = os.environ["SHARDS_LOSSY"]

LANE_HISTOGRAMS = ("queue length", "queue time, us", "run time, us")
MERGE_HISTOGRAMS = ("merge queue time, us", "merge run time, us")


class Histogram(NamedTuple):
    size: int
    percentiles: list[float]


class Shard(NamedTuple):
    counts: dict[str, int]
    histograms: dict[str, Histogram]


class Report(NamedTuple):
    shards: list[Shard]
    refused: int
    accepted_later: int
    accepted: int


def run(
    *arguments: str, program: str = SHARDS, stdout: int | IO[str] = subprocess.PIPE
) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        [program, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120
    )


def parse_shard(text: str) -> Shard:
    requests, lane, _, *rows = text.splitlines()
    counts = {name: int(count) for count, name in re.findall(r"(\d+) (\w+)", f"{requests} {lane}")}
    histograms = {}
    for row in rows:
        title, size, *percentiles = row.strip().rsplit(maxsplit=5)
        histograms[title] = Histogram(int(size), [float(value) for value in percentiles])
    return Shard(counts, histograms)


def parse(text: str) -> Report:
    *shards, summary = text.split("\n\n")
    totals = re.findall(r"(?:refused|took|All) (\d+)", summary)
    return Report([parse_shard(shard) for shard in shards], *map(int, totals))


class Load(unittest.TestCase):
    def load(self, shards: int, clients: int, requests: int, queue: int, workers: int) -> Report:
        """Runs it, and checks what must hold of every report."""
        options = f"--shards {shards} --clients {clients} --requests {requests} --queue {queue}"
        result = run(*options.split(), "--workers", str(workers))
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        report = parse(result.stdout)
        self.assertEqual(len(report.shards), shards)
        self.assertEqual(report.accepted + report.refused, clients * requests)
        served = sum(shard.counts["puts"] + shard.counts["gets"] for shard in report.shards)
        self.assertEqual(served, report.accepted)
        for shard in report.shards:
            self.check_metrics(shard, queue)
        return report

    def check_metrics(self, shard: Shard, queue: int) -> None:
        counts = shard.counts
        tasks = counts["puts"] + counts["gets"] + counts["compactions"]
        self.assertEqual(counts["finished"], tasks)
        self.assertEqual((counts["failed"], counts["discarded"]), (0, 0))
        # One more has the lane's free worker, and the end of a compaction may overdraw.
        self.assertLessEqual(counts["queued"], queue + 2)

        sizes = dict.fromkeys(LANE_HISTOGRAMS, tasks)
        sizes |= dict.fromkeys(MERGE_HISTOGRAMS, counts["compactions"])
        self.assertEqual({title: h.size for title, h in shard.histograms.items()}, sizes)
        for histogram in shard.histograms.values():
            self.assertEqual(histogram.percentiles, sorted(histogram.percentiles))
        self.assertLessEqual(shard.histograms["queue length"].percentiles[-1], counts["queued"])

    def test_every_shard_compacts_and_the_others_outlast_the_first(self) -> None:
        report = self.load(shards=4, clients=4, requests=20000, queue=32, workers=2)
        self.assertGreater(report.refused, 0)
        self.assertGreater(report.accepted_later, report.refused)
        for shard in report.shards:
            self.assertGreater(shard.counts["compactions"], 0)
            self.assertGreater(shard.counts["gets"], 0)
            self.assertGreater(shard.histograms["merge run time, us"].percentiles[0], 0)

    def test_the_first_shard_closes_halfway(self) -> None:
        report = self.load(shards=2, clients=1, requests=10000, queue=32, workers=2)
        self.assertEqual(report.refused + report.accepted_later, 5000)

    def test_one_worker_and_one_place_serve_many_clients(self) -> None:
        self.load(shards=2, clients=8, requests=1500, queue=1, workers=1)

    def test_many_shards_and_workers(self) -> None:
        self.load(shards=300, clients=3, requests=5000, queue=1000, workers=8)

    def test_a_single_request(self) -> None:
        self.load(shards=2, clients=1, requests=1, queue=1, workers=1)


class Failures(unittest.TestCase):
    def test_a_lost_put_shows_in_its_key(self) -> None:
        result = run("--clients", "1", "--requests", "10", program=LOSSY)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"^shards: key \d+ holds 0, not 1\n$")

    def test_a_lost_put_that_is_overwritten_shows_in_the_count(self) -> None:
        result = run("--clients", "1", "--requests", "50000", program=LOSSY)
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertRegex(result.stderr, r"^shards: \d+ requests were accepted, but \d+ served\n$")

    def test_a_full_disk(self) -> None:
        with open("/dev/full", "w") as full:
            result = run("--requests", "10", stdout=full)
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write standard output", result.stderr)

    def test_bad_options_name_the_cause(self) -> None:
        for arguments, cause in {
            "--shards 1": "--shards must be a number from 2 to 4096, not '1'",
            "--queue lots": "--queue must be a number from 1 to 1000000, not 'lots'",
            "--queue 1 --clients": "--clients needs a value",
            "--fast": "unknown option --fast",
        }.items():
            with self.subTest(arguments):
                result = run(*arguments.split())
                self.assertEqual((result.returncode, result.stdout), (2, ""))
                self.assertEqual(result.stderr, f"shards: {cause}\nTry 'shards --help'.\n")

    def test_help(self) -> None:
        result = run("--help")
        self.assertEqual(result.returncode, 0)
        self.assertTrue(result.stdout.startswith("Usage: shards"))


if __name__ == "__main__":
    unittest.main()
