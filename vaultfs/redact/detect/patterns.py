"""Pattern types: RE2 prefilters select lines of bytes, and `re` patterns parse those lines."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

import re2

# How far a rule reads around a prefilter match in a long line.
_WINDOW_BYTES = 400
_REST_OF_TOKEN = re.compile(rb"[\w.+/=%~:\x80-\xff-]{0,16384}[\x80-\xbf]*")


def _make_options(*, is_longest_match: bool = False) -> Any:
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1  # Match any bytes, not only UTF-8.
    options.never_capture = True
    options.longest_match = is_longest_match
    options.max_mem = 32 << 20  # Limit of the DFA cache, which grows on demand.
    return options


class PrefilterPattern:
    """An RE2 pattern that selects the lines that a rule must read. Compiled on first use.

    A `source` that counts the letters of any word would multiply the states of `Prefilter`. It
    then needs a `hint`: a simpler pattern that matches wherever the rule has a match.
    """

    def __init__(self, source: str, hint: str = "", *, is_longest_match: bool = False) -> None:
        self._is_longest_match = is_longest_match
        self.source = source.encode()
        self.hint = hint.encode()

    @cached_property
    def _compiled(self) -> Any:
        return re2.compile(self.source, _make_options(is_longest_match=self._is_longest_match))

    def find_ranges(self, data: bytes, *, joins_lines: bool = False) -> Iterator[tuple[int, int]]:
        """Yield each line in which a match starts, or of a long line the windows around matches.

        Adjacent windows, and adjacent lines if `joins_lines`, merge into a range that grows
        geometrically. Dense matches then need few searches.
        """
        start = end = position = 0
        while position < len(data) and (span := self.search(data, position)):
            first = max(span[0] - _WINDOW_BYTES, 0)
            first = data.rfind(b"\n", first, span[0]) + 1 or first
            is_adjacent = first <= end + _WINDOW_BYTES // 2 if joins_lines else first < end
            if not (end and is_adjacent):
                if end:
                    yield start, end
                while first and data[first] & 0xC0 == 0x80 and first < span[0]:
                    first += 1  # Skip UTF-8 continuation bytes.
                start = end = first
            last = span[1] + 4 * (end - start)
            newline = data.find(
                b"\n", last - 1 if joins_lines and end > start else span[0], last + _WINDOW_BYTES
            )
            token = _REST_OF_TOKEN.match(data, last + _WINDOW_BYTES) if newline < 0 else None
            end = token.end() if token else newline + 1
            position = last if token else end
        if end:
            yield start, end

    def match_prefix(self, data: bytes, start: int) -> int:
        """Return the end of the match at `start`, for a pattern that also matches nothing."""
        return int(self._compiled.match(data, start).end())

    def search(self, data: bytes, start: int = 0) -> tuple[int, int] | None:
        """Return the span of the first match at or after `start`."""
        match = self._compiled.search(data, start)
        return match.span() if match else None

    def iter_starts(self, data: bytes) -> Iterator[int]:
        """Yield each offset at which a match starts. Matches may overlap."""
        start = -1
        while span := self.search(data, start + 1):
            yield (start := span[0])

    def has_match(self, data: bytes) -> bool:
        return bool(self._compiled.search(data))


class Prefilter:
    """Finds in one pass which of many patterns match a text."""

    def __init__(self, patterns: list[PrefilterPattern]) -> None:
        self._patterns = patterns

    @cached_property
    def _compiled(self) -> Any:
        automaton = re2.Set.SearchSet(_make_options())
        for source in (b"^", *(pattern.hint or pattern.source for pattern in self._patterns)):
            automaton.Add(source)
        automaton.Compile()
        return automaton

    def find_matching(self, data: bytes) -> list[PrefilterPattern]:
        # "^" always matches, so an empty result means that RE2 ran out of memory.
        indexes = self._compiled.Match(data)
        if not indexes:
            return self._patterns
        candidates = [self._patterns[index - 1] for index in indexes if index]
        return [pattern for pattern in candidates if not pattern.hint or pattern.has_match(data)]


class _LazyPattern:
    def __init__(self, source: str, flags: int) -> None:
        self._arguments = source, flags

    def __getattr__(self, name: str) -> Any:
        attribute = self.__dict__[name] = getattr(re.compile(*self._arguments), name)
        return attribute


def compile_lazily(source: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but compiles on first use, since most notes need few of the patterns.

    Rules need look-around, which RE2 lacks. To keep matching linear, every quantifier must be
    bounded, or be possessive and reachable only at the start of its run. `re.ASCII` is set so
    that a word boundary also matches beside a Chinese character.
    """
    return cast(re.Pattern[str], _LazyPattern(source, flags | re.ASCII))
