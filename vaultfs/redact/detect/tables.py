"""Parses tables: Markdown, CSV, tab-separated and space-aligned."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vaultfs.redact.detect.patterns import compile_lazily
from vaultfs.redact.detect.text import MAX_LINE_CHARS, get_line_after, get_line_before

_CELLS = {
    "|": compile_lazily(r"(?:^|\|)[ ]*+((?:\\\||[^|])*)"),
    "\t": compile_lazily(r"(?:^|\t)[ ]*+([^\t]*+)"),
    ",": compile_lazily(r'(?:^|,)[ ]*+("[^"]*+"|[^,"]*+)'),
    ";": compile_lazily(r'(?:^|;)[ ]*+("[^"]*+"|[^;"]*+)'),
    "  ": compile_lazily(r"(\S++(?: \S++)*)"),
}
_LINE_WITHOUT = {
    delimiter: compile_lazily(rf"\n(?![^\n]*?{re.escape(delimiter)})") for delimiter in _CELLS
}
_MAX_HEADER_CHARS = 40
_SEPARATOR_ROW = compile_lazily(r"[\s|:+=>-]*+")
_HEADER = compile_lazily(r"[^=:：{}\[\].。]*+")


class Table(NamedTuple):
    """A table's header row, and the position of the row after it."""

    delimiter: str
    headers: list[str]
    body_start: int

    @property
    def is_markdown(self) -> bool:
        return self.delimiter == "|"

    def get_column_index(self, chars: str, line_start: int, position: int) -> int:
        """Return the index of the column that contains `position`."""
        line, delimiter = chars[line_start:position], self.delimiter
        if delimiter == "  ":
            return len(_split_cells(line + "x", delimiter)) - 1
        if delimiter == "|":
            return line.count("|") - line.count("\\|")
        return ("".join(line.split('"')[::2]) if '"' in line else line).count(delimiter)

    def iter_rows(self, chars: str) -> Iterator[list[tuple[int, int]]]:
        """Yield the range of each cell, row by row."""
        start = self.body_start
        while self.delimiter in (line := get_line_after(chars, start)) or (
            line and _is_separator_row(line)
        ):
            cells = _split_cells(line, self.delimiter)
            if self.is_markdown or len(cells) == len(self.headers):
                yield [(start + first, start + last) for first, last in cells]
            start += len(line) + 1


def _is_separator_row(line: str) -> bool:
    return "--" in line and bool(_SEPARATOR_ROW.fullmatch(line))


def _split_cells(line: str, delimiter: str) -> list[tuple[int, int]]:
    return [
        (cell.start(1), cell.start(1) + len(cell[1].rstrip()))
        for cell in _CELLS[delimiter].finditer(line)
    ]


def parse_table(chars: str, line_start: int) -> Table | None:
    """Return the table whose header row starts at `line_start`, if there is one."""
    line = get_line_after(chars, line_start)
    delimiter = next((candidate for candidate in _CELLS if candidate in line.strip()), None)
    if not delimiter or len(line) == MAX_LINE_CHARS:
        return None
    # Only the first line of a block can be its header, so no row is parsed twice.
    above = get_line_before(chars, max(line_start - 1, 0))
    if _is_separator_row(above) and delimiter not in above:  # Between the rows of a grid table.
        above = get_line_before(chars, max(line_start - len(above) - 2, 0))
    if delimiter in above:
        return None
    headers = [line[start:end] for start, end in _split_cells(line, delimiter)]
    if delimiter == "," and not any(headers[1:]):
        return None  # An argument on a line of its own.
    body_start = line_start + len(line) + 1
    is_markdown = delimiter == "|" and (
        line.lstrip(" \t>").startswith("|") or _is_separator_row(get_line_after(chars, body_start))
    )
    if not is_markdown and not all(
        len(header) <= _MAX_HEADER_CHARS and _HEADER.fullmatch(header) for header in headers
    ):
        return None
    return Table(delimiter, headers, body_start)


class ColumnHeaders:
    """Looks up the column header for a position. Positions must be in ascending order."""

    def __init__(self, chars: str) -> None:
        self._chars = chars
        self._block_end = 0  # The end of the lines that `_table` applies to.
        self._table: Table | None = None

    def get_header(self, position: int) -> str:
        chars = self._chars
        lower_bound = position - MAX_LINE_CHARS if position > MAX_LINE_CHARS else 0
        line_start = chars.rfind("\n", lower_bound, position) + 1
        if line_start < lower_bound:
            return ""
        if position >= self._block_end:
            self._read_block(line_start)
        if not (table := self._table) or table.body_start > position:
            return ""
        column = table.get_column_index(chars, line_start, position)
        return table.headers[column] if column < len(table.headers) else ""

    def _read_block(self, start: int) -> None:
        """Find the lines around `start` that have one delimiter, and parse their header row."""
        chars, previous_end = self._chars, self._block_end
        line = get_line_after(chars, start)
        self._table, self._block_end = None, start + len(line)
        if delimiter := next((candidate for candidate in _CELLS if candidate in line.strip()), ""):
            last_line = _LINE_WITHOUT[delimiter].search(chars, start)
            self._block_end = last_line.start() if last_line else len(chars)
            while start > previous_end and delimiter in (
                above := get_line_before(chars, start - 1)
            ):
                start -= len(above) + 1
            self._table = parse_table(chars, max(start, 0))
