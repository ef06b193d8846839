"""Reads and edits part of a note: a section under a heading, a page, or a unique text."""

import re
from collections import Counter
from typing import NamedTuple

from indexer.note.blobs import strip_blobs
from indexer.note.frontmatter import read_frontmatter
from indexer.note.headings import list_headings
from vaultfs.core.errors import InvalidInput, NotFound
from vaultfs.notes.saved_text import SavedText
from vaultfs.notes.saving import decode_for_display
from vaultfs.protocol.operations.notes import Edit

# With the properties and JSON's escapes, a page stays under the 25,000 tokens and the 50,000
# characters above which Claude Code replaces a result by a preview.
PAGE_BYTES = 16_000
_MAX_NAMES_IN_ERROR = 20
_SEPARATOR = " > "
_LIST_OR_TABLE_LINE = re.compile(r"[ \t]*(?:[-*+] |\d+[.)] |\|)")


class Section(NamedTuple):
    """A heading and what follows it. Offsets are in the body."""

    name: str  # the headings from the top level down, numbered where siblings have the same text
    start: int
    content_start: int  # after the heading's line
    own_end: int  # where its first subsection starts, else `end`
    end: int
    plain_name: str = ""  # `name` without the numbers
    level: int = 0


def list_sections(body: str) -> list[Section]:
    headings = list_headings(body)
    starts = [*(heading.start for heading in headings), len(body)]
    ends = [len(body)] * len(headings)
    keys: list[tuple[int | None, str]] = []  # each heading's parent index and normalized text
    enclosing: list[int] = []
    for index, heading in enumerate(headings):
        while enclosing and headings[enclosing[-1]].level >= heading.level:
            ends[enclosing.pop()] = heading.start
        keys.append((enclosing[-1] if enclosing else None, _normalize_name(heading.text)))
        enclosing.append(index)
    sections: list[Section] = []
    totals, numbers = Counter(keys), Counter[tuple[int | None, str]]()
    for index, (heading, key) in enumerate(zip(headings, keys, strict=True)):
        numbers[key] += 1
        name = plain_name = heading.text
        if totals[key] > 1:
            name += f" ({numbers[key]})"
        if key[0] is not None:
            parent = sections[key[0]]
            name = parent.name + _SEPARATOR + name
            plain_name = parent.plain_name + _SEPARATOR + plain_name
        offsets = heading.start, min(heading.end + 1, len(body)), starts[index + 1], ends[index]
        sections.append(Section(name, *offsets, plain_name, heading.level))
    return sections


def find_section(body: str, name: str) -> Section:
    """Finds the section whose name is, or ends with, `name`. Raises unless there is exactly one."""
    sections, key = list_sections(body), _normalize_name(name)
    matches = [
        section
        for section in sections
        if _has_suffix(section.name, key) or _has_suffix(section.plain_name, key)
    ]
    # In a note with `# Deploy` and `## Deploy`, the `#` marks select one.
    level = len(name) - len(name.lstrip("#")) if _SEPARATOR not in name else 0
    matches = [section for section in matches if section.level == level] or matches
    matches = [section for section in matches if _normalize_name(section.name) == key] or matches
    if len(matches) == 1:
        return matches[0]
    names = ", ".join(repr(section.name) for section in (matches or sections)[:_MAX_NAMES_IN_ERROR])
    if matches:
        raise InvalidInput(f"{len(matches)} sections match {name!r}; give one of: {names}")
    raise NotFound(f"no section is called {name!r}; the note has: {names or 'no headings'}")


def select_page(text: str, page: int) -> tuple[str, int]:
    """Returns the page with the 1-based number `page`, and the page count."""
    pages = split_pages(text)
    if page > len(pages):
        raise InvalidInput(f"page is {page}, and the last one is {len(pages)}")
    return pages[page - 1], len(pages)


def split_pages(text: str) -> list[str]:
    """Splits `text` at line ends where possible. A text of several pages loses its encoded data."""
    if len(text.encode(errors="replace")) <= PAGE_BYTES:
        return [text]
    text, pages, start = strip_blobs(text), [], 0
    while start < len(text):
        data = text[start : start + PAGE_BYTES].encode(errors="replace")[:PAGE_BYTES]
        end = start + len(data.decode(errors="ignore"))
        if end < len(text):
            end = text.rfind("\n", (start + end) // 2, end) + 1 or end
        pages.append(text[start:end])
        start = end
    return pages or [""]


def apply_edit(request: Edit, data: bytes) -> bytes:
    """Returns the note `data` after `request`. Lines outside the edit keep their bytes."""
    text = decode_for_display(data).replace("\r\n", "\n")
    body_start = read_frontmatter(text).body_start
    head, body = text[:body_start], text[body_start:]
    body = _edit_body(request, body)
    if head and not head.endswith("\n"):
        head += "\n"
    if read_frontmatter(head + body).body_start != len(head):
        raise InvalidInput("the text would become frontmatter: set properties with an update")
    return SavedText(data).replace_text(head + body)


def _edit_body(request: Edit, body: str) -> str:
    text = request.text.replace("\r\n", "\n")
    section = find_section(body, request.section) if request.section else _make_whole_section(body)
    if (request.operation == "replace_text") != bool(request.old_text):
        raise InvalidInput("old_text is required for, and only for, the operation replace_text")
    if request.old_text:
        start, end = _find_unique(body, request.old_text.replace("\r\n", "\n"), section)
        return body[:start] + text + body[end:]
    if request.section:
        text = _strip_repeated_heading(text, body[section.start : section.content_start])
    elif request.operation == "replace":
        raise InvalidInput("the operation replace needs a section; an update replaces the body")
    if request.operation != "replace" and not text.strip():
        raise InvalidInput(f"there is no text to {request.operation}")
    start = section.content_start
    end = section.end if request.operation == "replace" else section.own_end
    content = body[start:end]
    lines = re.search(r"(?m)^.*\S", content)  # from the first to the last line that is not blank
    first = start + lines.start() if lines else start
    last = body.find("\n", start + len(content.rstrip())) if lines else start
    last = len(body) if last < 0 else last
    old, text = body[first:last], text.strip("\n")
    blocks = {"append": (old, text), "prepend": (text, old), "replace": ("", text)}
    before, new, after = body[:first], _join_blocks(*blocks[request.operation]), body[last:]
    if before and not before.endswith("\n"):
        before += "\n"
    return before + new + (after if after.startswith("\n") else f"\n{after}")


def _make_whole_section(body: str) -> Section:
    """The whole body. Its content starts after a leading title, which must stay the first line."""
    title = re.match(r"\s*^(?:# .*|.+\n=+[ \t]*$)\n?", body, re.MULTILINE)
    return Section("", 0, title.end() if title else 0, len(body), len(body))


def _find_unique(body: str, old_text: str, section: Section) -> tuple[int, int]:
    start = body.find(old_text, section.start, section.end)
    where = f"the section {section.name!r}" if section.name else "the note's body"
    if start < 0:
        raise NotFound(f"old_text does not occur in {where}: read it again, and copy it exactly")
    if body.find(old_text, start + 1, section.end) >= 0:
        raise InvalidInput(f"old_text occurs more than once in {where}: include more of its lines")
    return start, start + len(old_text)


def _strip_repeated_heading(text: str, heading_line: str) -> str:
    """Models often start a section's new text with its heading."""
    pattern = rf"\s*{re.escape(heading_line.strip())}[ \t]*(?:\n|\Z)"
    return text[heading.end() :] if (heading := re.match(pattern, text)) else text


def _join_blocks(first: str, second: str) -> str:
    if not (first and second):
        return first or second
    edges = first.rpartition("\n")[2], second
    return first + ("\n" if all(map(_LIST_OR_TABLE_LINE.match, edges)) else "\n\n") + second


def _has_suffix(name: str, key: str) -> bool:
    return (_SEPARATOR + _normalize_name(name)).endswith(_SEPARATOR + key)


def _normalize_name(name: str) -> str:
    """Ignores letter case, spacing, and the `#` marks that models send with a heading."""
    parts = (re.sub(r"^#+ ?", "", " ".join(part.split())) for part in name.split(_SEPARATOR))
    return _SEPARATOR.join(parts).casefold()
