"""Selects the labels that can have a value, so that label-dense logs are skipped at RE2's speed.

The patterns may select too many labels, but never too few: a property test compares the findings
with those of a detector that evaluates every label.
"""

import re
from collections.abc import Callable, Iterator
from itertools import groupby, islice

from vaultfs.redact.detect.label_association import VALUE_FIELD_NAMES, VERBS
from vaultfs.redact.detect.labels import ENVIRONMENTS, LABEL_PREFILTER, PASSWORD_STEMS, STEM, STEMS
from vaultfs.redact.detect.patterns import PrefilterPattern
from vaultfs.redact.detect.structure import CODE_OPERATOR, SYNTAX_TOKEN, TOKEN_CHAR
from vaultfs.redact.detect.text import NormalizedText

# Returns the next range of label offsets to evaluate, given the data and a start offset.
type RangeFinder = Callable[[bytes, int], tuple[int, int] | None]

# The distances that label_values searches, in bytes of Chinese text.
_FORWARD_BYTES = 450
_BACKWARD_BYTES = 750
_TRAILING_BYTES = 100  # How far after a weak value its label can be.
# Evaluating this many labels is faster than selecting among them.
_MAX_UNSELECTED_LABELS = 24

_QUOTE = r"(?:[\x22'`]|‟|„)"
_WORD = "(?:[A-Z]?[a-z]{1,13}|[A-Z]{1,11})"
_NAME = rf"{_WORD}(?:[_.]{_WORD})*(?:[-/]{_WORD}|[A-Z][a-z]{{2,13}})?"
_INERT_TOKEN = "|".join([
    rf"{TOKEN_CHAR}{{1,7}}",
    rf"[(\[<*]*(?:{SYNTAX_TOKEN}|{_NAME})[)\]>*,.:;!?]*",
    r"(?:(?:\d{1,11}|1\d{12})?[][(),.:;/+%TZ{}-])*(?:\d{1,11}|1\d{12})?",  # numbers and times
    r"\[?\d+/\w{3}/[\d:]+|[\d.]+[a-z]{1,2}",  # Apache's dates, and units
    r"[\w.-]*(?:\[\d+\]|\([a-z_:]+\)|/\d+\.[\d.]+):?",  # sshd[311]: and HTTP/1.1
    r"<?[\w.+-]+@[\w-]+(?:\.[a-z]+)+[>,:;.]*",
    rf"{TOKEN_CHAR}*(?:{CODE_OPERATOR}){TOKEN_CHAR}*",
])  # fmt: skip
# A JSON field, or a field with a quoted value, belongs to its own name.
_INERT_FIELD = rf"(?:[{{,]\s*{_QUOTE}[\w.@-]+{_QUOTE}: ?|[a-z_]+=){_QUOTE}{TOKEN_CHAR}*"
_SEPARATOR = "[^" + TOKEN_CHAR[1:]
_INERT_TEXT = PrefilterPattern(
    rf"(?:(?:{_INERT_TOKEN}|{_INERT_FIELD})?(?:{_SEPARATOR}|$))*", is_longest_match=True
)

_VALUE_CHAR = r"[\w@#$%!*+/~^-]"
_OPERATOR = rf"(?:{_QUOTE}|\*)* ?[:=>]+(?:{_QUOTE}|[ *])*(?:[\w-]+ )?"
_ASSIGNMENT = (
    rf"(?:{STEMS})(?i:(?:[_-]?(?:{'|'.join(sorted(ENVIRONMENTS))}|\d))*{_OPERATOR}"
    rf"(?:[a-z]+ ?[:/] ?|[\w-]+\.)?{_VALUE_CHAR}*"
    rf"(?:[a-z][\d@#$%!*+_-]{_VALUE_CHAR}|\d[a-z]|{_VALUE_CHAR}{{12}})"
    rf"|[\w-]*{_OPERATOR}{_VALUE_CHAR}{{20}})"
)
_HEADER_ROW = r"(?m)^[^\n=:{}]*(?:[|,;\t]|  )[^\n=:{}]*$|^.*\n[ |:]*--"
_PASSWORD_ASSIGNMENT = (
    rf"(?:{PASSWORD_STEMS})[\w-]*(?:(?:{_QUOTE}|[*\])]|）|】|」|”)*[ \t]*"
    rf"(?:[:=|<>(?{{]|->|：|＝|→|（)"
    rf"|\W*\s(?:is|or)|{_QUOTE}?, ?{_QUOTE}\S+{_QUOTE} ?[,)]|是|为"
    rf"|[!-/]* +(?:{TOKEN_CHAR}*\d|\S+ / ))"
)
# Only a password can be this short, all digits or several words, and then it needs a connector.
_SHORT_VALUE = r"(?:\d{4,}|[a-z]+[\d!@#$%^&*+~][!-~]*|\d+[a-z][!-~]*|\w+[._-]\d+|[a-z]{14,})"
_WEAK_VALUE = (
    rf"(?im)(?:\b{VERBS} |\bwith |'s |[:=,>-] |^|[\x80-\xff] ?|[ (]{_QUOTE})"
    rf"[ *(`]*{_SHORT_VALUE}"
    rf"(?:[^\w:./-]|\.\s|\.?$)|[ \x80-\xff]{_QUOTE}\w+ \w|(?:“|‘|「|『|【)\w"
    rf"|\b{_SHORT_VALUE}(?:\W* (?:as|is|was) |[\x80-\xff])"
)


def _make_range_finder(source: str, forward_bytes: int = 0) -> RangeFinder:
    """Select the labels in each match of `source`, and up to `forward_bytes` before it."""
    pattern = PrefilterPattern(source)

    def find_range(data: bytes, start: int) -> tuple[int, int] | None:
        span = pattern.search(data, start)
        return span and (span[0] - forward_bytes - 1, span[1] + min(forward_bytes, _TRAILING_BYTES))

    return find_range


def _find_candidate_range(data: bytes, start: int) -> tuple[int, int] | None:
    """Select the labels around the next token that is not a word, a number or syntax."""
    offset = _INERT_TEXT.match_prefix(data, start)
    if offset == len(data):
        return None
    limit = offset + _BACKWARD_BYTES
    return offset - _FORWARD_BYTES, data.find(b"\n", offset, limit) + 1 or limit


_SEARCHES: list[tuple[PrefilterPattern, list[RangeFinder]]] = [
    (
        LABEL_PREFILTER,
        [
            _find_candidate_range,
            _make_range_finder(_ASSIGNMENT),
            _make_range_finder(_HEADER_ROW),
            _make_range_finder(rf"\b{VALUE_FIELD_NAMES}{_QUOTE}? *[:=]", _FORWARD_BYTES),
        ],
    ),
    (
        PrefilterPattern(PASSWORD_STEMS),
        [_make_range_finder(_PASSWORD_ASSIGNMENT), _make_range_finder(_WEAK_VALUE, _FORWARD_BYTES)],
    ),
]


def find_stems(text: NormalizedText) -> list[re.Match[str]]:
    """Return the label words in `text` that can have a value."""
    if not text.is_prefiltered:
        return list(STEM.finditer(text.chars))
    offsets = set(islice(LABEL_PREFILTER.iter_starts(text.data), _MAX_UNSELECTED_LABELS + 1))
    if len(offsets) > _MAX_UNSELECTED_LABELS:
        offsets = {offset for search in _SEARCHES for offset in _iter_offsets(text.data, *search)}
    matches = (
        STEM.match(text.chars, position + (text.chars[position] == "_"))
        for position in text.get_positions(sorted(offsets))
    )
    return [next(group) for _, group in groupby(filter(None, matches), key=re.Match.end)]


def _iter_offsets(
    data: bytes, labels: PrefilterPattern, finders: list[RangeFinder]
) -> Iterator[int]:
    """Yield the matches of `labels` that lie in a finder's range. Each scan only moves forward."""
    ranges = [(-1, -1)] * len(finders)
    position = 0
    while span := labels.search(data, position):
        offset, position = span[0], len(data)
        for index, find_range in enumerate(finders):
            if ranges[index][1] <= offset:
                lower_bound = max(offset - _BACKWARD_BYTES, ranges[index][1] - _TRAILING_BYTES, 0)
                start = data.rfind(b"\n", lower_bound, offset) + 1 or lower_bound
                while ranges[index][1] <= offset:
                    ranges[index] = find_range(data, start) or (len(data), len(data))
                    start = max(start + 1, min(ranges[index][1], offset))
            if ranges[index][0] <= offset:
                yield offset
                position = offset + 1
                break
            position = min(position, ranges[index][0])
