"""Lexical tests of a string: randomness, word splitting, masks and sample values."""

import re
from itertools import pairwise, product, repeat
from string import ascii_letters, digits

from vaultfs.redact.detect.patterns import compile_lazily
from vaultfs.redact.detect.vocabulary import (
    FOREIGN_PASSWORD_WORDS,
    SAMPLE_VALUE_WORDS,
    TECHNICAL_NAMES,
    join_words,
)

# A letter, then the letters that commonly follow it in English or pinyin.
_NEXT_LETTERS = """
    abcdfgiklmnoprstuvwxy baceijlorsuy cacehiklorstuy dadeilorstu eabcdefgilmnopqrstvwxy
    faefilorstuy gaeghilmnorsu haeiortu iabcdefgklmnoprstvxz jeiou kaeis ladefilopstuvy mabeimopsuy
    nacdefgiklnopstuvy oabcdfgiklmnoprstuvw paehiloprstuy qiu racdefgiklmnoprstuvy sacehiklmopstuwy
    tacdefhilmoprstuwy uabcdefgilmnprst vaeio waehinors xceipt yeilmnopst zeh
"""
_COMMON_PAIRS = frozenset(row[0] + letter for row in _NEXT_LETTERS.split() for letter in row[1:])
_MIN_RARE_PAIR_RATIO = 0.3
_MIN_WORD_RATIO = 0.75
_SYLLABLE = compile_lazily(r"(?=.{3})[a-z]*[aeiouy]")
_SEPARATORS = str.maketrans("-_.:", "    ")
_DIGITS = frozenset(digits)
MAX_SAMPLE_CHARS = 128  # Only this many characters of a value are classified.

UUID = compile_lazily(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
HEX = compile_lazily(r"(?:0x)?[0-9a-f]+", re.I)
_WORDS = compile_lazily(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SAMPLE_MARKER = compile_lazily(
    r"XAMPLE|example$|12345678901234|^.{0,40}(?:xmpl|XMPL).{0,30}$"
    r"|^(?:my|your|new|old|master|user|db)+password$"
)
_MASK = compile_lazily(r"xxxx+|XXXX+|\*\*\*+|\.\.\.+|####+")
# A product or algorithm with a version or size. The digits 123 indicate a password instead.
VERSIONED_NAME = compile_lazily(
    rf"""(?:[a-z]+[-_/])* {TECHNICAL_NAMES} [-_\#]?
    (?: (?!123)\d{{1,5}} | (?<=\d) | (?<=\d[a-z]) | (?<=1password) | (?<=2fa) )
    (?:[a-z]{{1,2}}\d?)? (?:[-_/.+][a-z0-9]{{1,12}})*""",
    re.I | re.X,
)
VARIABLE = compile_lazily(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|_*[a-z]+\d?(?:_[a-z]+\d?)+|[a-z]+(?:_[^\W_]{1,10}){3,}"
)

_FOREIGN_NAMES = join_words(FOREIGN_PASSWORD_WORDS).replace("_", " ")
SECRET_NAME = compile_lazily(
    r"pass(?:w|ph|$)|pwd?$|secret|token|key$|cred|hash|" + _FOREIGN_NAMES, re.I
)


def _score_pair(first: str, second: str) -> float:
    """Return 1 for a pair of characters that is rare in words, and 0 for a common one."""
    if first.islower() and second.isupper():
        return 0.7  # Also occurs in camelCase, but rarely.
    return not (first + second).isdigit() and (first + second).lower() not in _COMMON_PAIRS


# The real part is a pair's score and the imaginary part its weight, so one sum() adds both.
_PAIR_SCORES = {
    pair: complex(_score_pair(*pair), 0.25 if "".join(pair).isdigit() else 1)
    for pair in product(ascii_letters + digits, repeat=2)
}


def is_random(value: str) -> bool:
    """Whether enough adjacent characters form pairs that are rare in words."""
    sample = value[: MAX_SAMPLE_CHARS // 2]
    score = sum(map(_PAIR_SCORES.get, pairwise(sample), repeat(0j)))
    return (
        score.real > 1 and score.real >= score.imag * _MIN_RARE_PAIR_RATIO and len(set(sample)) > 3
    )


def is_made_of_words(value: str) -> bool:
    """Whether most letters and digits of `value` form pronounceable words, as in an identifier."""
    if value.isalnum() and not has_both_cases(value):
        return False  # Without case changes or separators, the word boundaries are unknown.
    words = split_words(value[:MAX_SAMPLE_CHARS])
    word_chars = sum(
        len(word)
        for word in words
        if _SYLLABLE.match(word)
        and sum(first + second not in _COMMON_PAIRS for first, second in pairwise(word)) * 4
        <= len(word)
    )
    return word_chars >= sum(map(len, words)) * _MIN_WORD_RATIO


def has_digit(value: str) -> bool:
    return not _DIGITS.isdisjoint(value)


def has_both_cases(value: str) -> bool:
    return value != value.lower() and value != value.upper()


def split_words(name: str) -> list[str]:
    """Return the lower-case words of a snake_case, kebab-case or camelCase `name`."""
    return list(map(str.lower, _WORDS.findall(name)))


def get_main_segment(value: str) -> str:
    """Return the longest part of `value` between separators."""
    return max(value.translate(_SEPARATORS).split(" "), key=len)


def is_mask(value: str) -> bool:
    """Whether `value` is already masked, entirely or except for its ends."""
    if _MASK.search(value):
        visible = _MASK.sub("", value)
        return len(visible) < 20 or len(value) - len(visible) >= 8
    return bool(value) and not value.strip("xX*•●·…-_ ")


def is_sample_value(value: str) -> bool:
    """Whether `value` is a mask, or a sample such as your-key-here."""
    if is_mask(value) or "…" in value or _SAMPLE_MARKER.search(value):
        return True
    if value.startswith(("MY", "YOUR")) and SECRET_NAME.search(value):
        return True
    if len(value) >= 12 and len(set(value[-12:].replace("-", ""))) <= 1:
        return True
    return not SAMPLE_VALUE_WORDS.isdisjoint(split_words(value[:MAX_SAMPLE_CHARS])) and not (
        len(value) >= 24 and is_random(value)
    )
