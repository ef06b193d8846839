"""Normalizes the input for the rules, and maps character positions back to byte offsets."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import accumulate, batched, chain, pairwise

from vaultfs.core.kinds import Kind
from vaultfs.redact.detect.patterns import Prefilter, PrefilterPattern

# Replacements for \" and \\\", so that a quoted value ends at a quote of its own nesting depth.
ESCAPED_QUOTE = "‟"
TWICE_ESCAPED_QUOTE = "„"
QUOTES = f"\"'`{ESCAPED_QUOTE}{TWICE_ESCAPED_QUOTE}"

# Limits the search for a line's ends, so that it takes constant time.
MAX_LINE_CHARS = 2000
# The prefilter scans whole lines in blocks of at least this size. Rules skip unmatched blocks.
_BLOCK_BYTES = 4096


# A rule's result: start, end, kind and rank. Of two spans of one range, the lower rank decides
# the kind. It is a plain tuple because a contact list has 40,000 in each megabyte.
type Span = tuple[int, int, Kind, int]

# Each alternative starts with a literal, which lets `re` skip other bytes quickly.
_SGR = rb"(?:\[[\d;:]{0,40}[mK]|\(B)"
_ANSI_COLOR = rb"\x1b%b|\\\\{0,3}(?:u001[bB]|x1[bB]|033|e)%b" % (_SGR, _SGR)
_VARIANT = _ANSI_COLOR + rb"|\xc2\xa0|\xe2\x80[\x91\xaf]|\xef\xbc[\x90-\x99\xa0]"
# A line with one of these labels in GBK is transcoded, unless it is valid UTF-8.
_GBK_LABELS = "|".join(
    "".join(rf"\x{byte:x}" for byte in word.encode("gbk"))
    for word in (
        "密码",
        "口令",
        "密钥",
        "秘钥",
        "私钥",
        "令牌",
        "账号",
        "电话",
        "手机",
        "身份证",
        "卡号",
    )
)
_GBK_LABEL = re.compile(_GBK_LABELS.encode())
_GBK_CHARACTER = re.compile(rb"[\x81-\xfe][\x40-\xfe]")
NEEDS_NORMALIZATION = PrefilterPattern(rf"\\[\x22/bfnrtu]|{_VARIANT.decode()}|{_GBK_LABELS}")
_VARIANTS = re.compile(_VARIANT)
_VARIANTS_AND_ESCAPES = re.compile(_VARIANT + rb'|\\\\*+(?:u[0-9a-fA-F]{4}|["/bfnrt])?')
_ESCAPES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"b": b" ", b"f": b" ", b"/": b"/"}
_ASCII_EQUIVALENTS = {0xA0: " ", 0x202F: " ", 0x2011: "-", ord("＠"): "@"} | {
    ord("０") + digit: str(digit) for digit in range(10)
}


@lru_cache(maxsize=4096)
def _normalize_sequence(sequence: bytes) -> bytes:
    if re.fullmatch(_ANSI_COLOR, sequence):
        return b""
    escape = sequence.lstrip(b"\\")
    depth = len(sequence) - len(escape)
    if not depth:
        return sequence.decode().translate(_ASCII_EQUIVALENTS).encode()
    if escape == b'"' and depth % 2:
        return (ESCAPED_QUOTE if depth == 1 else TWICE_ESCAPED_QUOTE).encode()
    if escape.startswith(b"u"):
        char = chr(int(escape[1:], 16)).replace('"', ESCAPED_QUOTE).translate(_ASCII_EQUIVALENTS)
        return char.encode(errors="replace")
    return _ESCAPES.get(escape, sequence)


def _is_gbk(line: bytes) -> bool:
    return (
        not line.isascii()
        and bool(_GBK_LABEL.search(line))
        and line.decode(errors="ignore").encode() != line
    )


def _transcode_gbk(character: bytes) -> bytes:
    return character.decode("gbk", "replace").translate(_ASCII_EQUIVALENTS).encode()


def _decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _encode(chars: str) -> bytes:
    return chars.encode("utf-8", "surrogateescape")


def _get_positions(data: bytes, offsets: list[int]) -> Iterable[int]:
    if data.isascii():
        return offsets
    return accumulate(len(_decode(data[start:end])) for start, end in pairwise([0, *offsets]))


class NormalizedText:
    """Text with string escapes resolved, ANSI colours removed, and digits and spaces in ASCII.

    A line without quotes keeps its backslashes, which there belong to a path or a password.
    A NUL ends a line, as it does in vim's swap file.
    """

    def __init__(self, data: bytes, prefilter: Prefilter | None) -> None:
        """If `prefilter` is None, every line counts as a match of every pattern."""
        self._prefilter = prefilter
        # The end offset of each replacement, in the normalized and in the original bytes.
        self._ends = [0]
        self._original_ends = [0]
        self._removed: set[int] = set()  # The indexes in `_ends` of empty replacements.
        self._blocks: list[bytes] = []
        self._block_indexes: dict[PrefilterPattern, list[int]] = {}  # The blocks that each matches.
        data = data.replace(b"\0", b"\n")
        start, block_size = 0, min(max(len(data) // 32, _BLOCK_BYTES), 8 * _BLOCK_BYTES)
        while start < len(data):
            end = data.find(b"\n", start + block_size) + 1 or len(data)
            block = data[start:end]
            patterns = prefilter.find_matching(block) if prefilter else [NEEDS_NORMALIZATION]
            if (
                NEEDS_NORMALIZATION in patterns
                and (normalized := self._normalize_block(block, start)) != block
            ):
                block = normalized
                patterns = prefilter.find_matching(block) if prefilter else []
            for pattern in patterns:
                self._block_indexes.setdefault(pattern, []).append(len(self._blocks))
            self._blocks.append(block)
            start = end

    def _normalize_block(self, block: bytes, offset: int) -> bytes:
        """Normalize the block at byte `offset`, and record the offsets of each replacement."""
        pieces: list[bytes] = []
        position = 0
        end = 0
        while span := NEEDS_NORMALIZATION.search(block, end):
            start = block.rfind(b"\n", 0, span[0]) + 1
            end = block.find(b"\n", span[0]) + 1 or len(block)
            has_escapes = block.find(b'"', start, end) >= 0 or block.count(b"\\n", start, end) > 1
            regex = _VARIANTS_AND_ESCAPES if has_escapes else _VARIANTS
            normalize: Callable[[bytes], bytes] = _normalize_sequence
            if _is_gbk(block[start:end]):
                regex, normalize = _GBK_CHARACTER, _transcode_gbk
            for match in regex.finditer(block, start, end):
                normalized = normalize(match[0])
                pieces += block[position : match.start()], normalized
                position = match.end()
                unchanged = offset + match.start() - self._original_ends[-1]
                if not normalized:
                    self._removed.add(len(self._ends))
                self._ends.append(self._ends[-1] + unchanged + len(normalized))
                self._original_ends.append(offset + position)
        return b"".join([*pieces, block[position:]])

    def has_match(self, patterns: Iterable[PrefilterPattern]) -> bool:
        return not self._prefilter or not self._block_indexes.keys().isdisjoint(patterns)

    @property
    def has_no_match(self) -> bool:
        """Whether no prefilter pattern matches, so that no rule has to run."""
        return bool(self._prefilter) and not self._block_indexes

    @cached_property
    def _decoded(self) -> tuple[str, list[int]]:
        """The characters, and the position of each block in them."""
        pieces = list(map(_decode, self._blocks))
        return "".join(pieces), [0, *accumulate(map(len, pieces))]

    @cached_property
    def chars(self) -> str:
        return self._decoded[0]

    @property
    def is_prefiltered(self) -> bool:
        return self._prefilter is not None

    @cached_property
    def data(self) -> bytes:
        """The normalized bytes."""
        return b"".join(self._blocks)

    def get_positions(self, offsets: list[int]) -> Iterable[int]:
        """Convert ascending `offsets` in `data` to positions in `chars`."""
        return _get_positions(self.data, offsets)

    def find_ranges(
        self, pattern: PrefilterPattern, *, joins_lines: bool = False
    ) -> Iterator[tuple[int, int]]:
        """Yield the ranges in `chars` that `pattern.find_ranges` selects."""
        if not self._prefilter:
            yield from (line.span() for line in re.finditer(".*\n|.+", self.chars))
        for index in self._block_indexes.get(pattern, ()):
            block = self._blocks[index]
            offsets = [*chain.from_iterable(pattern.find_ranges(block, joins_lines=joins_lines))]
            base = self._decoded[1][index] if offsets else 0
            for start, end in batched(_get_positions(block, offsets), 2, strict=True):
                yield base + start, base + end

    def find_matches(
        self, pattern: PrefilterPattern, regex: re.Pattern[str], *, joins_lines: bool = False
    ) -> Iterator[re.Match[str]]:
        """Yield the matches of `regex` in the ranges that `pattern` selects."""
        ranges = self.find_ranges(pattern, joins_lines=joins_lines)
        return chain.from_iterable(regex.finditer(self.chars, *bounds) for bounds in ranges)

    def get_byte_offsets(self, positions: list[int]) -> list[int]:
        """Convert ascending `positions` (start, end, start, ...) to offsets in the input."""
        chars, offsets = self.chars, positions
        if not chars.isascii():
            pieces = [chars[start:end] for start, end in pairwise([0, *positions])]
            sizes = [len(piece if piece.isascii() else _encode(piece)) for piece in pieces]
            offsets = [*accumulate(sizes)]
        for count, offset in enumerate(offsets if len(self._ends) > 1 else ()):
            index = bisect_right(self._ends, offset) - 1
            # An end offset stays before a colour code that was removed there.
            while count % 2 and self._ends[index] == offset and index in self._removed:
                index -= 1
            offsets[count] += self._original_ends[index] - self._ends[index]
        return offsets


def get_line_before(chars: str, position: int, max_length: int = MAX_LINE_CHARS) -> str:
    """Return at most `max_length` characters of the line, ending at `position`."""
    lower_bound = max(position - max_length, 0)
    return chars[max(chars.rfind("\n", lower_bound, position) + 1, lower_bound) : position]


def get_line_after(chars: str, position: int, max_length: int = MAX_LINE_CHARS) -> str:
    """Return at most `max_length` characters of the line, starting at `position`."""
    end = chars.find("\n", position, position + max_length)
    return chars[position : position + max_length if end < 0 else end]
