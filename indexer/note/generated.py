"""Finds text that vaultfs generated: marked blocks, and the stamp on a superseded note."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

# Each generated page, with the name of its block.
PAGES = {"MEMORY.md": "memories", "projects.md": "projects", "kb/_index.md": "index"}
BEGIN = "<!-- vaultfs:begin {name} -->"
END = "<!-- vaultfs:end -->"
# The YAML comment after a `superseded_by` that vaultfs wrote. The replaced values follow it.
STAMP = "# set by vaultfs"
STAMP_ADDED_BLOCK = "with this block"

_MARKER = re.compile(r"^<!-- vaultfs:(?:begin ([\w-]+)|end) -->[ \t]*(?=\r?$)", re.MULTILINE)
_STAMP = re.compile(rf"[ \t]+{STAMP}((?:; [^\r\n]*)?)(?=\r?$)", re.MULTILINE)


def iter_blocks(text: str) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Yields each pair of opening and closing markers. Group 1 of the opening is the name."""
    opening = None
    for marker in _MARKER.finditer(text):
        if marker[1]:
            opening = marker
        elif opening:
            yield opening, marker
            opening = None


def strip_blocks(text: str, *, keep_lines: bool = False) -> str:
    """Removes the generated blocks. With `keep_lines`, each leaves as many blank lines."""
    if "<!-- vaultfs:" not in text:
        return text
    parts, position = [], 0
    for opening, closing in iter_blocks(text):
        parts.append(text[position : opening.start()])
        position = closing.end()
        parts.append("\n" * keep_lines * text.count("\n", opening.start(), position))
    return "".join(parts) + text[position:]


def read_stamp(text: str, position: int) -> tuple[dict[str, str], int] | None:
    """Parses the stamp at `position`: returns the replaced values by property, and its end."""
    stamp = _STAMP.match(text, position)
    if stamp is None:
        return None
    parts = (part.removeprefix("was ").partition(":") for part in stamp[1].split("; ")[1:])
    return {name: unquote(written) for name, _, written in parts}, stamp.end()
