"""Finds the values that the sentences around a label give to it."""

import re
from collections.abc import Iterator

from vaultfs.redact.detect.label_association import (
    PAIR_LABELS,
    is_account_name,
    is_associated,
    is_associated_backward,
    skip_user_name,
)
from vaultfs.redact.detect.labels import Label
from vaultfs.redact.detect.lexical import is_mask
from vaultfs.redact.detect.likelihood import LIKELY, STRONG, Likelihood
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.structure import is_in_syntax_token
from vaultfs.redact.detect.text import QUOTES, Span, get_line_before
from vaultfs.redact.detect.values import Value, is_quantity, read_value

_MAX_FORWARD_CHARS = 140
_MAX_BACKWARD_CHARS = 240
_MAX_CANDIDATES = 16
_MAX_CANDIDATES_BEFORE = 3
_MIN_VALUE_CHARS = 4
_FORWARD_RANK = 10
_BACKWARD_RANK = 200

# Nearly every generated key has a letter beside a digit, or two capitals after a lower-case letter.
_KEY_CHARS = r"(?:[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z][A-Z])"
_KEY_PREFILTER = PrefilterPattern(rf"{_KEY_CHARS}[\w+/-]{{5}}|[\w+/-]{{5}}{_KEY_CHARS}")
# Matching one character and then testing look-behinds is several times faster in `re`.
_OPENERS = f"{QUOTES}“‘「『【"
_START = rf"""[\w$@#%!+/~^&*{_OPENERS}] (?<![A-Za-z0-9].) (?:
      (?<=[{_OPENERS}]) (?<![_{QUOTES}.!?\]}})].) (?=[^\s,:{QUOTES}]) (?=QUOTED)
    | (?<![{_OPENERS}])
      (?: (?<![!#-&)+\--/;=?@\\^_~À-ɏ].) (?<![A-Za-z0-9]'.) | (?<=[ ]==.) | (?<=[ ]_.) )
      (?<=(?!\d++[-:./][\d:./TZ+-]++(?![!-~]))(?<!\d:)(?=BARE).) )"""
_NOT_PLAIN_WORD = r"""(?:~~)? [A-Za-z]{0,40}+
    (?: \d | [-_!?./:][!#-&*+/-9=?-Z^_a-z~] | [@#$%^&+=~][!#-~] | [(),;*][!#-~]{0,9}[\d@#%^~] )
    | x{4} | [A-Za-z][a-z]{0,9}+[A-Z][A-Za-z]{2} | [a-z]{14} | [A-Z]{12}"""


def _compile_candidate(unquoted: str, quoted: str) -> re.Pattern[str]:
    return compile_lazily(_START.replace("QUOTED", quoted).replace("BARE", unquoted), re.X)


# A candidate starts at a quote, or at a token that is not a plain word. Rating a value is slow,
# so labels that need a high likelihood use stricter patterns.
_CANDIDATE = _compile_candidate(_NOT_PLAIN_WORD, "")
_MASK = r"[!-~]{0,20}?(?:xxxx|XXXX|\*\*\*)"
_STRONG = rf"(?=[!-~]{{8}})[!-~]{{0,60}}?(?:\d|[a-z][A-Z][a-z]?[A-Z]|(?:-[a-z]++){{3}})|{_MASK}"
_STRONG_CANDIDATE = _compile_candidate(_STRONG, _STRONG)
_KEY = rf"(?=[!-~]{{8}})[!-~]{{0,60}}?{_KEY_CHARS}|{_MASK}"
_KEY_CANDIDATE = _compile_candidate(_KEY, _KEY)
_NEXT_VALUE = compile_lazily(
    rf"""[\s*{QUOTES}”」】,，、;；.。/(（)）]*+
    (?: and | or | to | then | but | not | instead[ ]of | -> | → | 或者? | 和 | (?<=、)
      | [^\n]{{0,40}} (?: [ ]it[ ]to | \b(?:use|now) | [改换变][成为]了? )
      | (?:(?:and|but)[ ])? (?:the[ ])? (?:new|old|previous|backup)
        (?:[ ]one)? (?:[ ](?:is|was))? :?
      | (?:(?:and[ ])?(?:for|on|in)[ ])? (?:prod|production|staging|test|dev) (?:[ ]is|:|[ ]=)
      | (?:生产|测试|正式|线上|预发|开发) (?:环境)? 的? [是为：]?
      | (?:新的?|旧的?|现在|原来|备用的?) [是为：]
    ) [ *]*""",
    re.I | re.X,
)
_END_OF_FIELD_NAME = compile_lazily(f"[{QUOTES}]:")
_NEXT_ITEM = compile_lazily(r"[^\n]{0,30}\n(?:[ \t]*+(?:[-*+]|\d\.) |[ \t]++)[^\n]{0,40}")


def find_in_prose(
    chars: str, label: Label, assigned: Value | None, start: int, end: int
) -> list[Span]:
    """Return the values other than `assigned` that the surrounding prose gives to `label`."""
    start = max(label.start - _MAX_BACKWARD_CHARS, start)
    window = chars[start : (assigned or label).end + 2 * _MAX_FORWARD_CHARS]
    if _is_key_label(label) and not _KEY_PREFILTER.has_match(window.encode(errors="replace")):
        return []
    following = list(_find_values_after(chars, label, assigned, end))
    if not following and not assigned:
        return _find_values_before(chars, label, start)
    return [span for span in following if not is_mask(chars[span[0] : span[1]])]


def _is_key_label(label: Label) -> bool:
    return label.type.kind != "password" and label.word not in ("secret", *PAIR_LABELS)


def _get_candidate_pattern(label: Label) -> re.Pattern[str]:
    if _is_key_label(label):
        return _KEY_CANDIDATE
    return _CANDIDATE if label.type.is_plain_password else _STRONG_CANDIDATE


def _find_values_after(
    chars: str, label: Label, previous: Value | None, end: int
) -> Iterator[Span]:
    """Yield the first associated value or mask after `label`, and those listed with it."""
    label_type, candidates = label.type, _get_candidate_pattern(label)
    position = previous.outer_end if previous else label.end
    limit = min(position + _MAX_FORWARD_CHARS, end)
    in_list = False
    for _ in range(_MAX_CANDIDATES):
        candidate = candidates.search(chars, position, limit + 60)
        if not candidate or candidate.start() > limit:
            return
        start = candidate.start()
        gap = chars[previous.outer_end if previous else label.end : start]
        item = in_list and _NEXT_ITEM.fullmatch(gap)
        value = read_value(chars, skip_user_name(chars, label, start))
        if value and len(value.text) < _MIN_VALUE_CHARS:
            position = start + 1
            continue
        if previous and not (item or _NEXT_VALUE.fullmatch(gap)):
            return
        # A quoted sentence may hold the value.
        is_word = value and " " not in value.text and value.text.isascii()
        position = value.outer_end if value and is_word else start + 1
        if not value or (likelihood := _rate_candidate(chars, label, value)) < LIKELY:
            continue
        if item and likelihood < STRONG:
            return
        if not previous and is_account_name(chars, label, value):
            return
        if previous or is_associated(chars, label, gap, value, likelihood):
            in_list = in_list or (not previous and "\n" in gap)
            previous, position, limit = value, value.outer_end, value.outer_end + _MAX_FORWARD_CHARS
            yield (value.start, value.end, label_type.kind, _FORWARD_RANK + start - label.end)


def _rate_candidate(chars: str, label: Label, value: Value) -> Likelihood:
    if is_in_syntax_token(chars, value.start) or _END_OF_FIELD_NAME.match(chars, value.end):
        return Likelihood.NONE
    if is_mask(value.text):
        return STRONG
    return Likelihood.NONE if is_quantity(chars, value) else label.type.rate(value.text)


def _find_values_before(chars: str, label: Label, lower_bound: int) -> list[Span]:
    """Return the values of "... is the password", "... (API key)" and similar phrases."""
    label_type = label.type
    if label_type.is_ambiguous and label_type.kind == "password":
        return []
    line_start = label.start - len(get_line_before(chars, label.start, label.start - lower_bound))
    starts = [
        match.start()
        for match in _get_candidate_pattern(label).finditer(chars, line_start, label.start)
    ]
    values = filter(None, (read_value(chars, start) for start in starts[-_MAX_CANDIDATES_BEFORE:]))
    spans: list[Span] = []
    end = label.start
    # Of values with the same end, such as a*b1 and b1, try the longest first.
    for value in sorted(values, key=lambda value: (-value.end, " " in value.text, value.start)):
        if value.end > end or value.text.isdigit():
            continue
        likelihood = _rate_candidate(chars, label, value)
        if likelihood >= LIKELY and is_associated_backward(chars, label, value, likelihood):
            end = value.start
            if not is_mask(value.text):
                spans.append((value.start, value.end, label_type.kind, _BACKWARD_RANK))
    return spans
