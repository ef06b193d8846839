"""Matches literal text regardless of letter case, Unicode form, line wrapping and escaping.

Matching works on folded text (see `fold`). A match of a short Latin word or a short number inside
a longer one, such as "Ann" in "planning", is incidental and does not count. Longer text, and a mix
of letters and digits, rarely matches by accident. Other scripts join or inflect their words, so
their matches always count.
"""

import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, batched, groupby, pairwise
from typing import Protocol
from urllib.parse import quote

from ahocorasick_rs import BytesAhoCorasick, Implementation
from msgspec import Struct, field

from vaultfs.redact.placeholder import TAG_LENGTH

# Takes folded text, and returns the byte offsets of its matches.
type SpanFinder = Callable[[bytes], Iterable[tuple[int, int]]]

# A shorter line is too common to identify the note that contained it.
_MIN_DISTINCTIVE_BYTES = 24
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]++")
_QUOTE_MARKERS = re.compile(r"^[ \t]*+>[ \t>]*+", re.MULTILINE)
# Chinese and Japanese have no spaces between words, and may be wrapped anywhere.
_CJK = "[\u3001-\u30ff\u3400-\u9fff]"
_SPACE_WITHIN_CJK = re.compile(f" (?<={_CJK} )(?={_CJK})")

_LATIN = rb"(?:[a-z]|\xc3[\x9f-\xb6\xb8-\xbf]|[\xc4-\xc9][\x80-\xbf]|\xe1[\xb8-\xbb][\x80-\xbf])"
_SHORT_TOKEN = re.compile(rb"%s{1,7}|\d{1,5}" % _LATIN)
_TRAILING_LETTER = re.compile(rb"%s\Z" % _LATIN)
_TRAILING_ESCAPE = re.compile(rb"(?:\\[nrt]|\\u[\da-f]{4}|%[\da-f]{2})\Z")
_WORD_END = re.compile(rb"s?(?!%s)" % _LATIN)
_WORD_SUFFIX = re.compile(rb"(?:%s|\d){,24}" % _LATIN)
_WORD_PREFIX = re.compile(_WORD_SUFFIX.pattern + rb"\Z")
_CAMEL_CASE_INITIAL = re.compile(r"[A-Z](?:(?<=[a-z].)|(?<=[A-Z].)(?=[a-z]))")
# A UUID, a hash or a ULID. Its digits are not word boundaries.
_ID = re.compile(rb"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{32,}|\b0[\da-z]{25}\b")
_ID_CONTEXT_BYTES = 40
_LOOKBACK_BYTES = 24
_SEGMENTS_PER_CHUNK = 32


class Matcher(Protocol):
    def find_spans(self, folded: bytes) -> Iterator[tuple[int, int]]: ...

    def matches(self, text: str) -> bool: ...


class TextMatcher(Struct, frozen=True, dict=True):
    """Finds the text to forget, and the placeholders that replace it."""

    variants: frozenset[bytes] = field(name="spellings")  # from `encode_variants`
    tags: frozenset[str] = frozenset()  # of the placeholders

    def find_spans(self, folded: bytes) -> Iterator[tuple[int, int]]:
        """Yields the byte offsets of all matches, incidental ones included."""
        for pattern in self._patterns:
            yield from (match.span() for match in pattern.finditer(folded))

    def matches(self, text: str) -> bool:
        if not any(self.find_spans(folded := fold(text))):
            return False
        return self._has_match(folded) or self._has_match(fold(_split_camel_case(text)))

    def matches_bytes(self, data: bytes) -> bool:
        return any(map(self.matches, iter_decodings(data)))

    def find_incidental_words(self, data: bytes) -> Iterator[str]:
        """Yields the longer words in `data` that contain an incidental match."""
        if any(map(_SHORT_TOKEN.fullmatch, self.variants)):
            for folded in map(fold, iter_decodings(data)):
                spans = (span for span in self.find_spans(folded) if _is_incidental(folded, *span))
                yield from (_get_enclosing_word(folded, *span) for span in spans)

    def locate_matches(self, text: str, limit: int) -> list[tuple[int, int]]:
        """Returns the first `limit` matches as character offsets into the unfolded `text`."""
        spans = sorted(set(self.find_spans(folded := fold(text))))
        # A camel-case match looks incidental after folding.
        spans = [span for span in spans if not _is_incidental(folded, *span)] or spans

        def count_characters(folded_length: int) -> int:
            return bisect_left(range(len(text)), folded_length, key=lambda n: len(fold(text[:n])))

        matches: list[tuple[int, int]] = []
        for start, end in spans[:limit]:
            match = count_characters(start + 1) - 1, count_characters(end)
            if not matches or match[0] >= matches[-1][1]:
                matches.append(match)
        return matches

    def get_literals(self) -> set[bytes]:
        """Returns the folded strings that match, except truncated tags, which are ambiguous."""
        return {*self.variants, *(f"-{t}".encode() for t in self.tags if len(t) == TAG_LENGTH)}

    def _has_match(self, folded: bytes) -> bool:
        return not all(_is_incidental(folded, *span) for span in self.find_spans(folded))

    @cached_property
    def _patterns(self) -> list[re.Pattern[bytes]]:
        patterns = [re.escape(variant) for variant in self.variants]
        if full_tags := "|".join(tag for tag in self.tags if len(tag) == TAG_LENGTH):
            patterns.append(rf"-(?:{full_tags})-?x*(?: x{{4,}}\b)*".encode())
        if short_tags := "|".join(tag for tag in self.tags if len(tag) < TAG_LENGTH):
            patterns.append(rf"r-(?<![a-z0-9]r-)(?:{short_tags})(?![a-z0-9])".encode())
        return [re.compile(pattern) for pattern in patterns]


class SampleFinder:
    """Finds sample lines and paths of erased notes."""

    def __init__(self, samples: Collection[str]) -> None:
        pairs = [(sample, variant) for sample in samples for variant in encode_variants([sample])]
        self._samples = [sample for sample, _ in pairs]  # by pattern index
        # For long lines, building the default DFA takes longer than the search.
        self._automaton = BytesAhoCorasick(
            [variant for _, variant in pairs], implementation=Implementation.ContiguousNFA
        )

    def find(self, data: bytes) -> set[str]:
        return {
            self._samples[index]
            for folded in map(fold, iter_decodings(data) if self._samples else ())
            for index, _, _ in self._automaton.find_matches_as_indexes(folded, overlapping=True)
        }


def fold(text: str) -> bytes:
    """Normalizes letter case, Unicode form and whitespace, and strips block quote markers."""
    if ">" in text:
        text = _QUOTE_MARKERS.sub("", text)
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if not folded.isascii():
        folded = _SPACE_WITHIN_CJK.sub("", folded)
    return folded.encode(errors="replace")


def encode_variants(texts: Iterable[str]) -> frozenset[bytes]:
    """Returns each text folded: unescaped, percent-encoded as in a link, and escaped as in JSON."""
    return frozenset(
        fold(variant)
        for text in texts
        for variant in (
            text,
            text.replace(" ", "%20"),
            quote(text, errors="replace"),
            json.dumps(text)[1:-1],
            json.dumps(text, ensure_ascii=False)[1:-1],
        )
    )


def iter_decodings(data: bytes) -> Iterator[str]:
    """Yields `data` decoded with each encoding that all or part of it may be in."""
    yield (text := data.decode(errors="replace"))
    if "\ufffd" in text:
        yield data.decode("gb18030", "replace")
        yield data.decode("cp1252", "replace")
    if b"\0" in data or data.startswith((b"\xff\xfe", b"\xfe\xff")):
        yield data.decode("utf-16-le", "replace")
        yield data.decode("utf-16-be", "replace")
        yield data[1:].decode("utf-16-le", "replace")


def split_lines(text: str) -> list[str]:
    """Splits at CR, LF and CRLF only, unlike `str.splitlines`. Keeps the line endings."""
    return _LINE.findall(text)


def is_distinctive(folded_line: bytes) -> bool:
    return len(folded_line) >= _MIN_DISTINCTIVE_BYTES


def find_matching_segments(segments: Sequence[str], find_spans: SpanFinder) -> set[int]:
    """Returns the indexes of the consecutive lines or sentences that a match overlaps."""
    if len(segments) <= 4 * _SEGMENTS_PER_CHUNK:
        return _match_segments(segments, find_spans)
    # Folding is much faster for a chunk than for each of its segments. A match is then located in
    # its chunks and their neighbors, which decide whether it is incidental.
    chunks = ["".join(chunk) for chunk in batched(segments, _SEGMENTS_PER_CHUNK, strict=False)]
    selected = {i + step for i in _match_segments(chunks, find_spans) for step in (-1, 0, 1)}
    indexes: set[int] = set()
    for is_selected, run in groupby(range(len(chunks)), selected.__contains__):
        if is_selected:
            starts = [index * _SEGMENTS_PER_CHUNK for index in run]
            window = segments[starts[0] : starts[-1] + _SEGMENTS_PER_CHUNK]
            indexes.update(starts[0] + index for index in _match_segments(window, find_spans))
    return indexes


def _match_segments(segments: Sequence[str], find_spans: SpanFinder) -> set[int]:
    indexes = _find_overlapped(segments, find_spans)
    separated = list(map(_split_camel_case, segments))
    return indexes if separated == segments else indexes | _find_overlapped(separated, find_spans)


def _find_overlapped(segments: Sequence[str], find_spans: SpanFinder) -> set[int]:
    folded = {index: text for index, segment in enumerate(segments) if (text := fold(segment))}
    indexes = list(folded)
    parts = [
        part + (_fold_separator(part, next_part) if segments[index][-1].isspace() else b"")
        for index, (part, next_part) in zip(indexes, pairwise([*folded.values(), b""]), strict=True)
    ]
    ends = list(accumulate(map(len, parts)))
    overlapped: set[int] = set()
    for start, end in find_spans(joined := b"".join(parts)):
        if not _is_incidental(joined, start, end):
            overlapped.update(indexes[bisect_right(ends, start) : bisect_right(ends, end - 1) + 1])
    return overlapped


def _fold_separator(left: bytes, right: bytes) -> bytes:
    """Returns what `fold` makes of whitespace between the folded texts `left` and `right`."""
    boundary = (left[-3:] + b" " + right[:3]).decode(errors="replace")
    return b"" if _SPACE_WITHIN_CJK.search(boundary) else b" "


def _is_incidental(folded: bytes, start: int, end: int) -> bool:
    if not _SHORT_TOKEN.fullmatch(match := folded[start:end]):
        return False
    ids = _ID.finditer(folded, max(0, start - _ID_CONTEXT_BYTES), end + _ID_CONTEXT_BYTES)
    if any(id_match.start() <= start < id_match.end() for id_match in ids):
        return True
    before = folded[max(0, start - _LOOKBACK_BYTES) : start]
    if _TRAILING_ESCAPE.search(before):
        before = b""
    if match.isdigit():
        return before[-1:].isdigit() or folded[end : end + 1].isdigit()
    return bool(_TRAILING_LETTER.search(before[-3:])) or not _WORD_END.match(folded, end)


def _split_camel_case(text: str) -> str:
    """Inserts underscores, because folding loses the word boundaries of `getAnnLee`."""
    return _CAMEL_CASE_INITIAL.sub(r"_\g<0>", text)


def _get_enclosing_word(folded: bytes, start: int, end: int) -> str:
    prefix = _WORD_PREFIX.search(folded, max(0, start - _LOOKBACK_BYTES), start)
    suffix = _WORD_SUFFIX.match(folded, end)
    assert prefix and suffix
    return folded[prefix.start() : suffix.end()].decode(errors="replace")
