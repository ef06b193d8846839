"""Removes the passages that contain a match: sentences of a long paragraph, otherwise lines."""

import re
from collections.abc import Iterator, Sequence, Set
from itertools import chain, pairwise

from vaultfs.forget.matching import SpanFinder, find_matching_segments, split_lines

# A shorter paragraph usually states one fact, so its matching lines are removed whole.
_MIN_LONG_PARAGRAPH_BYTES = 120
# The lengths at which an editor may have hard-wrapped a line. A CJK character counts as 3 bytes.
_WRAPPED_LINE_BYTES = range(50, 181)

_LIST_ITEM = re.compile(r"[ \t>]*+(?:[-*+]|\d{1,9}[.)])\s")
_LINE_PREFIX = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++(?:\[.\] )?|\[[!^]\S+\]\S? )?")
_FENCE = re.compile(r"[ \t>]*+(?:`{3,}+(?!.*`)|~{3,}+)")
# A blank line, a horizontal rule, a heading, a table row or a comment.
_NON_PROSE_LINE = re.compile(r"[ \t>]*+(?:[-=*_]*+\s*+$|#{1,6}\s|\||<!--)")
_TABLE_DELIMITER_ROW = re.compile(r"(?=.*\|)(?=.*-)[ \t>|:-]++\s*+")
_TABLE_DELIMITER_CELL = re.compile(r"[ :-]*-[ :-]*")
_BLOCK_ID = re.compile(r"\^[A-Za-z\d-]++\s*+$")
_TERMINATED_LINE = re.compile(r"[.!?…。！？][\"'”’」』）)*_]{0,4}\s*+$")
_SENTENCE_END = re.compile(
    r"""
    # A period in code, a link, a comment, emphasis or an abbreviation does not end a sentence.
      `[^`\n]{1,500}+` | \[\[[^\]\n]{1,500}+\]\] | \[[^\[\]\n]{1,500}+\]\([^)\n]{0,2000}+\)
    | %%[^\n]{1,2000}?%% | <!--[^\n]{1,2000}?-->
    | (?P<emphasis>\*\*|==|~~)(?=\S)[^\n]{1,500}?
      (?: (?=[.!?。！？](?P=emphasis)) | (?<=\S)(?P=emphasis) )
    | \b(?:[A-Z]|Mrs?|Ms|Dr|Prof|St|Fig|[ei]\.[ge]|[ap]\.m(?=\.\ [a-z])|etc(?=\.\ [a-z])|vs|cf)\.
    | (?P<end>
        (?: [.!?…]["'”’)*_=~]{0,4}+(?:\[\^?\w{1,20}\])*+(?=\s|[\u3400-\u9fff])
          | [。！？]++["”’」』）)*_=~]{0,4}+(?:\[\^\w{1,20}\])*+
          | [ ](?=\^[A-Za-z\d-]++\s*+$)
        )\s*+
      )
    """,
    re.VERBOSE,
)


def remove_passages(text: str, find_spans: SpanFinder, *, is_prose: bool) -> tuple[str, list[str]]:
    """Returns `text` without the passages that `find_spans` matches, and those passages.

    Without `is_prose`, as in source code or CSV, only whole lines are removed.
    """
    lines = split_lines(text)
    if is_prose:
        blocks = list(_split_blocks(lines, find_matching_segments(lines, find_spans)))
    else:
        blocks = [[line] for line in lines]
    matches = find_matching_segments(list(chain.from_iterable(blocks)), find_spans)
    removed: list[tuple[int, str]] = []  # each passage with a line index to sort by
    lines, line_indexes, offset = [], set[int](), 0
    for block in blocks:
        indexes = {
            index - offset for index in matches.intersection(range(offset, offset + len(block)))
        }
        offset += len(block)
        if not indexes:
            lines += split_lines("".join(block))
        elif not all(_BLOCK_ID.match(s) for index, s in enumerate(block) if index not in indexes):
            lines += split_lines(_remove_sentences(block, indexes))
            removed += ((len(lines) - 1, block[index]) for index in sorted(indexes))
        elif not block[0].startswith("<!-- vaultfs:"):
            first_index = len(lines)
            lines += split_lines("".join(block))
            line_indexes.update(range(first_index, len(lines)))
        else:  # the delimiters of a generated block must stay paired
            lines += block
    text, line_indexes = remove_lines(lines, line_indexes)
    removed += ((index, lines[index]) for index in line_indexes)
    return text, [passage for _, passage in sorted(removed, key=lambda pair: pair[0])]


def remove_lines(lines: Sequence[str], indexes: Set[int]) -> tuple[str, set[int]]:
    """Returns the text without the lines at `indexes`, and the indexes of all removed text lines.

    A list item is removed with its continuation lines, and a paragraph with the next blank line.
    """
    kept: list[str] = []
    removed = set(indexes)
    in_removed_item = skip_blank_line = False
    for index, line in enumerate(lines):
        is_item, fence = _LIST_ITEM.match(line), _FENCE.match(line)
        is_continuation = in_removed_item and line[0] in " \t" and line.strip() and not is_item
        if fence:  # removing a fence would turn the rest of the note into code
            kept.append(fence[0] + _get_line_ending(line) if index in indexes else line)
            in_removed_item = skip_blank_line = False
        elif index in indexes and _is_table_header(lines, index):  # a table needs a header row
            kept.append(_TABLE_DELIMITER_CELL.sub(" ", lines[index + 1]))
        elif index in indexes or is_continuation:
            removed.add(index)
            in_removed_item = bool(is_item or is_continuation)
            skip_blank_line = not kept or not kept[-1].strip()
        else:
            if line.strip() or not skip_blank_line:
                kept.append(line)
            in_removed_item = skip_blank_line = False
    return "".join(kept), removed


def _split_blocks(lines: Sequence[str], matching: Set[int]) -> Iterator[list[str]]:
    """Yields a list of sentences for each long paragraph with a line whose index is in `matching`.

    Yields a list of lines for each other paragraph, and a list of one for each remaining line.
    """
    paragraph: list[str] = []
    in_code = in_generated_block = False
    for index, line in enumerate((*lines, "")):  # the empty string ends the last paragraph
        is_fence = bool(_FENCE.match(line))
        in_code ^= is_fence
        if line.startswith("<!-- vaultfs:"):
            in_generated_block = line.startswith("<!-- vaultfs:begin")
        is_prose = not (is_fence or in_code or in_generated_block or _NON_PROSE_LINE.match(line))
        if not is_prose or _LIST_ITEM.match(line):
            start = index - len(paragraph)
            if not (matches := {i - start for i in range(start, index) if i in matching}):
                yield paragraph
            elif _count_bytes("".join(paragraph)) >= _MIN_LONG_PARAGRAPH_BYTES:
                yield _split_sentences(paragraph, matches)
            else:
                yield from ([short_line] for short_line in paragraph)
            paragraph = []
        if is_prose:
            paragraph.append(line)
        elif line:
            yield [line]


def _split_sentences(lines: Sequence[str], matching: Set[int]) -> list[str]:
    """Splits a paragraph. A line break ends a sentence unless the line is hard-wrapped.

    Only the lines at the indexes `matching`, and those wrapped with them, are split further.
    """
    # Unpunctuated lines, such as log records, are separate even if they have a typical length.
    is_wrapped, reaches_terminator = [], False
    for line in reversed(lines):
        is_terminated = bool(_TERMINATED_LINE.search(line[-80:]))
        has_wrap_length = _count_bytes(line) in _WRAPPED_LINE_BYTES
        is_wrapped.append(reaches_terminator and has_wrap_length and not is_terminated)
        reaches_terminator = is_terminated or is_wrapped[-1]
    boundaries, offset = {0}, 0
    ends = [index + 1 for index, wraps in enumerate(reversed(is_wrapped)) if not wraps]
    for start, end in pairwise([0, *ends]):
        has_match = not matching.isdisjoint(range(start, end))
        for line in lines[start:end]:
            if has_match:
                matches = _SENTENCE_END.finditer(line, len(_get_line_prefix(line)))
                boundaries.update(offset + match.end() for match in matches if match["end"])
            offset += len(line)
        boundaries.add(offset)
    text = "".join(lines)
    return [text[start:end] for start, end in pairwise(sorted(boundaries))]


def _remove_sentences(sentences: Sequence[str], indexes: Set[int]) -> str:
    """Joins the sentences not in `indexes`, keeping list markers, quote markers and line breaks."""
    kept: list[str] = []
    prefix = ""  # of a line whose first sentence was removed
    for index, sentence in enumerate(sentences):
        starts_line = index == 0 or bool(_get_line_ending(sentences[index - 1]))
        own_prefix = _get_line_prefix(sentence) if starts_line else ""
        if starts_line and (kept or not _LIST_ITEM.match(prefix)):
            prefix = own_prefix
        ending = _get_line_ending(sentence)
        if index not in indexes:
            kept.append(prefix + sentence.removeprefix(own_prefix))
            prefix = ""
        elif kept and not _get_line_ending(kept[-1]) and (ending or index == len(sentences) - 1):
            kept[-1] = kept[-1].rstrip() + ending
    return "".join(kept)


def _get_line_prefix(line: str) -> str:
    match = _LINE_PREFIX.match(line)
    return match[0] if match else ""


def _get_line_ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _count_bytes(text: str) -> int:
    return len(text.encode(errors="replace"))


def _is_table_header(lines: Sequence[str], index: int) -> bool:
    next_line = lines[index + 1] if index + 1 < len(lines) else ""
    return "|" in lines[index] and _TABLE_DELIMITER_ROW.fullmatch(next_line) is not None
