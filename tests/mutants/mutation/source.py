"""Finds functions and code fragments in C, whatever the layout and the comments."""

import re
from dataclasses import dataclass

COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
TOKEN = re.compile(r"\w+|\S")

# clang-format starts a definition in the first column, and puts its closing brace there.
DEFINITION = re.compile(
    r"^#define (?P<macro>\w+)(?:\\\n|[^\n])*"
    r"|^\w[^;{}()#]*?(?P<function>\w+)\([^;{}]*\)\s*\{.*?^\}",
    re.S | re.M,
)


class BadFault(Exception):
    """The fault cannot be planted or judged, so it proves nothing."""


@dataclass(frozen=True)
class Span:
    start: int
    end: int


class Source:
    def __init__(self, text: str) -> None:
        self.text = text
        # Blanks keep the offsets the same as in the text.
        self.code = COMMENT_OR_LITERAL.sub(lambda found: " " * len(found[0]), text)
        self.definitions = [
            (found["macro"] or found["function"], Span(*found.span()))
            for found in DEFINITION.finditer(self.code)
        ]

    def owner_of(self, offset: int) -> str | None:
        """The function or macro that holds this offset."""
        return next((name for name, at in self.definitions if at.start <= offset < at.end), None)

    def find(self, function: str, fragment: str) -> Span:
        """The one place in the function that has the fragment's tokens."""
        bodies = [at for name, at in self.definitions if name == function]
        if len(bodies) != 1:
            raise BadFault(f"{function} is defined {len(bodies)} times")
        tokens = list(TOKEN.finditer(self.code, bodies[0].start, bodies[0].end))
        words = [token[0] for token in tokens]
        wanted = TOKEN.findall(fragment)
        starts = [i for i in range(len(words)) if words[i : i + len(wanted)] == wanted]
        if len(starts) != 1:
            raise BadFault(f"`{fragment}` matches {len(starts)} times in {function}")
        return Span(tokens[starts[0]].start(), tokens[starts[0] + len(wanted) - 1].end())

    def replaced(self, span: Span, new: str) -> str:
        return self.text[: span.start] + new + self.text[span.end :]
