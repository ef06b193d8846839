"""Finds credentials that need no label: vendor formats, and unknown keys that resemble them."""

import re
from collections.abc import Iterator

from vaultfs.redact.detect.lexical import (
    HEX,
    UUID,
    get_main_segment,
    has_both_cases,
    has_digit,
    is_random,
    is_sample_value,
    split_words,
)
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.structure import is_in_markup
from vaultfs.redact.detect.text import NormalizedText, Span, get_line_after, get_line_before
from vaultfs.redact.detect.vendor_table import FORMATS, PATTERNS, SHORT_BODY, VendorFormat
from vaultfs.redact.detect.vocabulary import (
    CHINESE_SERVICES,
    ID_PREFIXES,
    IDENTIFIER_NOUN,
    SERVICES,
    parse_words,
)

_BY_PREFIX = {prefix: entry for entry in FORMATS for prefix in entry.prefixes.split()}
_PREFIXES = sorted(_BY_PREFIX, key=len, reverse=True)
_PREFIX_SOURCE = "|".join(
    re.escape(prefix) + ("" if entry.min_length < 16 else r"[\w+/=-]{8}")
    for prefix, entry in _BY_PREFIX.items()
)
_PREFIX_PREFILTER = PrefilterPattern(rf"(?:\b|_|%\w\w|\\[nt]|\dm|xxxx)(?:{_PREFIX_SOURCE})")
_PATTERN_PREFILTER = PrefilterPattern("|".join(entry.prefilter for entry in PATTERNS))
_MIN_RANDOM_CHARS = 14
# 14 letters and digits, with a digit, after a separator; or the start of a long word or of base64.
_SEGMENT = "|".join(rf"[A-Za-z]{{{count}}}\d[^\W_]{{{13 - count}}}" for count in range(14))
_UNKNOWN_PREFILTER = PrefilterPattern(
    rf"[_.-](?:{_SEGMENT})|[A-Za-z]{{14}}\d|[^\W_]{{14}}[\w-]{{14}}|[\w+/]{{43}}=",
    hint=r"[A-Za-z]\d*[A-Za-z]\d|\d[A-Za-z]\d*[A-Za-z]",
)
PREFILTERS = [_PREFIX_PREFILTER, _PATTERN_PREFILTER, _UNKNOWN_PREFILTER]

# A key can also start after a percent escape, a literal \n, a colour code or a placeholder.
_START = r"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2})|(?<=\\[nt])|(?<=\[\dm)|(?<=\d\dm)|(?<=xxxx))"
_PREFIX = compile_lazily(
    rf"(?=\w){_START}(?:{'|'.join(map(re.escape, _PREFIXES))})(?=\S{{0,12}}?[A-Za-z0-9]{{3}})"
)
_ANY_PATTERN = compile_lazily(
    r"(?<![\w-])(?:"
    + "|".join(f"{entry.preceding}({entry.pattern})" for entry in PATTERNS)
    + r")(?!\w)"
)
_TAILS = {
    extra_chars: compile_lazily(rf"(?:[\w{re.escape(extra_chars.replace('.', ''))}-]++{dot})*")
    for extra_chars in {entry.extra_chars for entry in FORMATS}
    for dot in [r"|\.(?=[\w-]{2})" if "." in extra_chars else ""]
}
_BASE64_RUN = compile_lazily(r"[\w+/-]{40}")
_SEQUENTIAL = compile_lazily(r"(?:abc(?:def?|d)?|def|xyz|123(?:456?|4)?|456|789|0|[_-])+", re.I)
_MIN_FULL_KEY_CHARS = 20

_UNKNOWN = compile_lazily(
    r"""(?<![\w/.#+@$%&?~^\\-]) (?![0-9a-f-]{28,200}+(?!\w))
    (?: (?:[a-z]{2,6}\.)? [A-Za-z0-9][\w-]{27,199}+
      | [A-Za-z0-9+/]{43} (?:=|[A-Za-z0-9+/]{43}==) )  # 32 or 64 bytes
    (?![/+=@\\]|[.:]\w)""",
    re.X,
)
_UNKNOWN_PREFIX = compile_lazily(
    r"(?:[a-z][a-z0-9]{1,11}[_.-]){1,3}(?=[\w-]{24})|[A-Z]{2,8}[_-](?=\w{24})"
)
_SECRET_PREFIXES = parse_words("sk key api apikey secret token tok pat live")
_IDENTIFIED = compile_lazily(rf"{IDENTIFIER_NOUN}(?![a-z])")
_AUTHENTICATION = compile_lazily(
    rf"(?i)\b(?:40[13]|unauthori[sz]ed|forbidden|authenticat|reject|revoke|rotat|leak|expire)"
    rf"|{CHINESE_SERVICES}|认证|授权|过期|泄露"
)
_UNKNOWN_RANK = 500


def find_vendor_keys(text: NormalizedText) -> Iterator[Span]:
    for start, end in text.find_ranges(_PREFIX_PREFILTER):
        yield from _find_prefixed_keys(text.chars, start, end)
    for match in text.find_matches(_PATTERN_PREFILTER, _ANY_PATTERN):
        group = match.lastindex or 0
        start, value = match.start(group), match[group].rstrip(".")
        if not is_sample_value(value) and is_random(value):
            yield (start, start + len(value), PATTERNS[group - 1].kind, 0)
    for match in text.find_matches(_UNKNOWN_PREFILTER, _UNKNOWN, joins_lines=True):
        if _is_unknown_key(text.chars, match):
            yield (*match.span(), "api_key", _UNKNOWN_RANK)


def _find_prefixed_keys(chars: str, position: int, end: int) -> Iterator[Span]:
    previous_end = None
    while prefix := _PREFIX.search(chars, position, end):
        entry, start = _BY_PREFIX[prefix[0]], prefix.start()
        # Match a bounded tail first, so that a run of many prefixes takes linear time.
        tail = _TAILS[entry.extra_chars].match(chars, prefix.end(), prefix.end() + 200)
        position = prefix.end()
        if not tail or not _is_key_body(tail[0], entry):
            continue
        if is_sample_value(tail[0]) or (
            start - 1 != previous_end and _is_inside_base64(chars, start)
        ):
            continue
        is_abbreviated = chars.startswith(("...", "…", "**"), tail.end())
        if (
            is_abbreviated
            and len(tail[0]) < _MIN_FULL_KEY_CHARS
            and get_line_before(chars, start, 2) != "**"
        ):
            continue
        position = previous_end = (_TAILS[entry.extra_chars].match(chars, position) or tail).end()
        yield (start, position, entry.kind, 0)


def _is_key_body(body: str, entry: VendorFormat) -> bool:
    if len(body) < entry.min_length:
        return False
    if entry.min_length == SHORT_BODY:
        if len(body) < _MIN_FULL_KEY_CHARS and _SEQUENTIAL.fullmatch(body):
            return False
        return has_digit(body) or is_random(body) or _has_irregular_case(body)
    segment = get_main_segment(body)
    if len(segment) < min(entry.min_length, 10) and not UUID.fullmatch(body):
        return False
    if len(segment) >= 16 and HEX.fullmatch(segment):
        return True
    return is_random(body) or (body.isupper() and body.isalnum() and len(body) == entry.length)


def _has_irregular_case(body: str) -> bool:
    return body.isalpha() and has_both_cases(body[1:]) and len(body) < 3 * len(split_words(body))


def _is_inside_base64(chars: str, start: int) -> bool:
    """Whether `start` is in a long base64 run, where any prefix occurs by chance."""
    preceding = chars[max(start - 40, 0) : start]
    return bool(_BASE64_RUN.fullmatch(preceding)) and is_random(preceding)


def _is_unknown_key(chars: str, match: re.Match[str]) -> bool:
    """Whether a long random word is the key of a vendor that is not in the table."""
    prefix = _UNKNOWN_PREFIX.match(match[0])
    names = split_words(prefix[0]) if prefix else []
    body = match[0][prefix.end() if prefix else 0 :]
    segment = get_main_segment(body)
    if len(segment) < _MIN_RANDOM_CHARS or not has_digit(segment):
        return False
    if is_sample_value(body) or not is_random(segment):
        return False
    preceding = get_line_before(chars, match.start(), 60)
    if _IDENTIFIED.search(preceding[-30:]) or is_in_markup(chars, match.start()):
        return False
    if names and names[0] in ID_PREFIXES:
        return False
    if not _SECRET_PREFIXES.isdisjoint(names):
        return True
    if not has_both_cases(body) or len(body) < 32 or "://" in preceding.rpartition(" ")[2]:
        return False
    if prefix:
        return len(names[0]) > 1 and names[-1] not in ID_PREFIXES
    context = f"{preceding} {get_line_after(chars, match.end(), 60)}"
    return bool(_AUTHENTICATION.search(context)) or not SERVICES.isdisjoint(
        re.findall("[a-z]+", context.lower())
    )
