"""One change to one function of the library."""

from dataclasses import dataclass

from .source import Source, Span


@dataclass(frozen=True)
class Fault:
    name: str
    file: str  # from the root of the source
    function: str
    old: str | Span
    new: str

    def planted_in(self, text: str) -> str:
        source = Source(text)
        span = source.find(self.function, self.old) if isinstance(self.old, str) else self.old
        return source.replaced(span, self.new)
