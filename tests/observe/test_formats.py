"""Reads what $EXPORT_GRAPH exports with Graphviz and with Python's JSON parser."""

import json
import os
import subprocess
import tempfile
import unittest
from typing import Any, NamedTuple
from xml.etree import ElementTree

EXPORT_GRAPH = os.environ["EXPORT_GRAPH"]
STATES = ["completed", "completed", "failed", "skipped", "running", "ready", "pending"]
EDGES = [(0, 1), (0, 2), (1, 2), (2, 3), (4, 6)]

PLAIN = [
    'say "hi"', '"', '"]; 0 -> 1; //', "\\", "ends in \\", '\\"', "\\\\", r"\N \G \E \T \H \L",
    r"a\lb\rc\nd", "&amp; &lt; &#65; &#x41; &nbsp; & &;", "<b>bold</b>", "<<table>>", "]]> <!--",
    "a|{b}", "%s %n", "node", "/* #", "twin", "twin", "é 漢字 😀", "a\tb",
]  # fmt: skip

# The bytes, as DOT shows them, and as JSON has them.
ODD = [
    (b"", "", ""),
    (b"two\nlines", "two\nlines", "two\nlines"),
    (b"back\\\nslash", "back\\\nslash", "back\\\nslash"),
    (b"\x01\r\x1b[0m\x7f", r"\x01\x0d\x1b[0m\x7f", "\x01\r\x1b[0m\x7f"),
    (b"\xc2\x85", r"\xc2\x85", "\x85"),
    (b"\xef\xbf\xbf", r"\xef\xbf\xbf", "\uffff"),
    (b"caf\xe9 \xc3\xa9", r"caf\xe9 é", "caf\ufffd é"),
    (b'\xc3"', r'\xc3"', '\ufffd"'),
    (b"\xc0\xa2", r"\xc0\xa2", "\ufffd" * 2),
    (b"\xed\xa0\x80", r"\xed\xa0\x80", "\ufffd" * 3),
    (b"\xf4\x90\x80\x80", r"\xf4\x90\x80\x80", "\ufffd" * 4),
    (b"cut \xf0\x9f\x98", r"cut \xf0\x9f\x98", "cut " + "\ufffd" * 3),
]

LONG = [(b"W", "W", "W"), (b"&", "&", "&"), (b"\\", "\\", "\\"), (b"\xff", r"\xff", "\ufffd")]


def wrapped(character: str) -> str:
    return "\n".join([character * 64] * 8)


TEXTS = [
    *((text.encode(), text, text) for text in PLAIN),
    *ODD,
    ("漢".encode() * 512, wrapped("漢"), "漢" * 512),
    *((raw * 40000, wrapped(shown) + "…", parsed * 40000) for raw, shown, parsed in LONG),
]


class Shape(NamedTuple):
    lines: list[str]
    classes: list[str]
    fill: str
    is_bold: bool


def export(*arguments: str | bytes, env: dict[str, str] | None = None) -> bytes:
    return subprocess.check_output([EXPORT_GRAPH, *arguments], env=env)


def parse(*arguments: str | bytes, env: dict[str, str] | None = None) -> Any:
    return json.loads(export("json", *arguments, env=env).decode())


def lines(*texts: str) -> list[str]:
    return [line for text in texts for line in text.split("\n") if line]


class Formats(unittest.TestCase):
    def draw(self, *arguments: str | bytes, env: dict[str, str] | None = None) -> dict[str, Shape]:
        """What dot draws for the graph, each node and each edge, by their IDs."""
        source = export("dot", *arguments, env=env)
        drawn = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True)
        self.assertEqual((drawn.returncode, drawn.stderr), (0, b""))
        shapes = {}
        for group in ElementTree.fromstring(drawn.stdout).iterfind(".//{*}g"):
            title, outline = group[0], group[1]
            shapes[title.text or ""] = Shape(
                [text.text or "" for text in group.iterfind("{*}text")],
                group.attrib["class"].split(),
                outline.attrib["fill"],
                outline.get("stroke-width") == "3",
            )
        return shapes

    def test_dot_draws_any_text(self) -> None:
        shapes = self.draw("texts", *(raw for raw, _, _ in TEXTS))
        self.assertEqual(len(shapes), len(TEXTS) + 2)
        for node, (raw, shown, _) in enumerate(TEXTS):
            with self.subTest(text=raw[:40]):
                self.assertEqual(shapes[str(node)].lines, lines(shown, "failed", shown))
        self.assertEqual(shapes[str(len(TEXTS))].lines, [f"#{len(TEXTS)}", "completed"])

    def test_json_holds_any_text(self) -> None:
        nodes = parse("texts", *(raw for raw, _, _ in TEXTS))["nodes"]
        self.assertEqual([node["name"] for node in nodes], [text for _, _, text in TEXTS] + [None])
        for node, (raw, _, text) in zip(nodes, TEXTS):
            with self.subTest(text=raw[:40]):
                cause = {"domain": text, "code": 1, "message": text}
                error = {"domain": "user", "code": 2, "message": text, "causes": [cause]}
                self.assertEqual(node["error"], error)

    def test_a_graph_may_have_any_name(self) -> None:
        for raw, shown, parsed in TEXTS:
            with self.subTest(text=raw[:40]):
                self.assertEqual(self.draw("texts", raw)["weft"].lines, lines(shown))
                self.assertEqual(parse("texts", raw)["graph"], parsed)

    def test_each_state_has_its_own_color(self) -> None:
        fills = set()
        for scene in ("states", "canceled"):
            shapes = self.draw(scene)
            for node in parse(scene)["nodes"]:
                shape = shapes[str(node["id"])]
                self.assertIn(node["state"], shape.classes)
                self.assertEqual(shape.lines[1].split(",")[0], node["state"])
                fills.add((node["state"], shape.fill))
        self.assertEqual((len(fills), len({fill for _, fill in fills})), (7, 7))

    def test_dot_marks_the_critical_path_but_not_its_shortcut(self) -> None:
        shapes = self.draw("states")
        self.assertEqual({key for key in shapes if "->" in key}, {f"{a}->{b}" for a, b in EDGES})
        for key, shape in shapes.items():
            is_critical = key in ("0", "1", "2", "0->1", "1->2")
            self.assertEqual((shape.is_bold, "critical" in shape.classes), (is_critical,) * 2, key)

    def test_json_of_a_run_under_way(self) -> None:
        graph = parse("states")
        nodes, stats = graph["nodes"], graph["statistics"]
        self.assertEqual([(node["id"], node["state"]) for node in nodes], list(enumerate(STATES)))
        self.assertEqual([node["attempts"] for node in nodes], [1, 1, 1, 0, 0, 0, 0])
        self.assertEqual([node["id"] for node in nodes if node["error"]], [2])
        self.assertEqual(sorted((edge["from"], edge["to"]) for edge in graph["edges"]), EDGES)
        self.assertEqual(graph["critical_path"], [0, 1, 2])
        self.assertEqual(stats["by_state"], {s: STATES.count(s) for s in [*STATES, "canceled"]})
        self.assertEqual((stats["nodes"], stats["threads"]), (7, 1))
        self.assertEqual((stats["running"], stats["measured"]), (True, True))

        work = sum(node["run_time_ns"] for node in nodes[:3])
        self.assertEqual((stats["work_time_ns"], stats["critical_time_ns"]), (work, work))
        self.assertAlmostEqual(stats["efficiency"], work / stats["wall_time_ns"], delta=2e-6)
        self.assertGreaterEqual(nodes[2]["started_ns"], work - nodes[2]["run_time_ns"])
        self.assertEqual({(n["started_ns"], n["run_time_ns"]) for n in nodes[3:]}, {(None, None)})

    def test_json_has_no_times_unless_measured(self) -> None:
        graph = parse("texts", "a")
        stats = graph["statistics"]
        self.assertEqual((stats["running"], stats["measured"]), (False, False))
        self.assertEqual(stats["failed_node"], 0)
        for field in ("work_time_ns", "critical_time_ns", "efficiency"):
            self.assertIsNone(stats[field])
        self.assertIsNone(graph["nodes"][0]["run_time_ns"])

    def test_a_long_chain_is_whole(self) -> None:
        graph = parse("chain", "20000")
        self.assertEqual((len(graph["nodes"]), len(graph["edges"])), (20000, 19999))
        self.assertEqual(graph["critical_path"], list(range(20000)))
        counts = subprocess.check_output(["gc", "-ne"], input=export("dot", "chain", "20000"))
        self.assertEqual(counts.split()[:2], [b"20000", b"19999"])

    def test_numbers_ignore_the_locale(self) -> None:
        for locale, point in [("de_DE", ","), ("ps_AF", "\u066b")]:
            with self.subTest(locale=locale), tempfile.TemporaryDirectory() as folder:
                subprocess.check_call(["localedef", "-i", locale, "-f", "UTF-8", f"{folder}/odd"])
                env = os.environ | {"LOCPATH": folder, "LC_ALL": "odd"}
                self.assertEqual(export("point", env=env).decode(), point)
                self.assertIsInstance(parse("states", env=env)["statistics"]["efficiency"], float)
                self.assertRegex(self.draw("states", env=env)["0"].lines[1], r", \d+\.\d [um]?s$")


if __name__ == "__main__":
    unittest.main()
