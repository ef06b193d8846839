"""Rates how likely a value is to be a key or a password."""

import re
from enum import IntEnum

from vaultfs.redact.detect.lexical import (
    HEX,
    MAX_SAMPLE_CHARS,
    SECRET_NAME,
    UUID,
    VARIABLE,
    VERSIONED_NAME,
    get_main_segment,
    has_both_cases,
    has_digit,
    is_made_of_words,
    is_random,
    split_words,
)
from vaultfs.redact.detect.patterns import compile_lazily
from vaultfs.redact.detect.vocabulary import COMMON_WORDS, RESOURCE_WORDS

# Tickets, acronyms, manual pages, and names with a version or an IP address.
_NUMBERED_NAME = compile_lazily(
    r"""[A-Z]{2,10}(?:-\d{1,6})+ | (?:bpo|gh)-\d+
    | (?:[\w-]+/[\w.-]+|[A-Z]{2}|[Ii]ssue|[Bb]ug)\#[\d,\#]+
    | [A-Z]+\d | \w+\(\d\) | [A-Za-z]+\d+/\d+ | (?:[\w-]*+[ /@~^=]++)*[A-Za-z-]*\d+(?:\.\d+)+""",
    re.X,
)
_INFLECTED = compile_lazily(
    r"[a-z]{3,}(?:ed|ing|ly|[ts]ion|[ai]ble|less|ive|ment|ful|ous|al|[ae]nt|ary|ic|ct)", re.I
)
_CODE_PUNCTUATION = compile_lazily(r"[][(){}<>\\|:;,`]|%20|\w=\w")
_NOT_IN_KEYS = compile_lazily(r"[][(){},\\<>]|[A-Za-z]\|[A-Za-z][a-z]{3}|%20|^#")
_SNAKE_CASE = compile_lazily(r"(?:[a-z\d]+_)(?:[A-Za-z\d]+_)+[A-Za-z]+|E(?:RR(?:OR)?)?_[A-Z\d_]+")
_SEPARATED_WORDS = compile_lazily(r"(?:[a-z]+[._-]){2,}[a-z]*\d{0,3}")
# PostgreSQL, SQLAlchemy
_PRODUCT_NAME = compile_lazily(r"(?:[A-Z][a-z]{3,}){1,2}[A-Z]{2,4}|[A-Z]{3,5}[a-z]{6,}")
# Two separators of a path or an expression, without the number that people add to a password.
_COMPOUND_NAME = compile_lazily(r"(?!.*\d(?:\d|\W?$))(?:.*?[][(){}<>\\|:;,`./]){2}")
_SYMBOLS = frozenset("!@#$%^&*?+~=")
_WORDS_AND_NUMBER = compile_lazily(r"(?=.*\d\d)(?=.*[a-z]{4})[\w.-]{12,}$")
_WORDS_THEN_NUMBER = compile_lazily(r"[a-z]{3,}+(?:[-_.][a-z]{3,}+){0,4}[-_.]?(?:[1-9]\d+|\d{4,})")


class Likelihood(IntEnum):
    """How much a value resembles a secret. A lower likelihood needs a more explicit label."""

    NONE = 0
    POSSIBLE = 1
    LIKELY = 2
    STRONG = 3


POSSIBLE = Likelihood.POSSIBLE
LIKELY = Likelihood.LIKELY
STRONG = Likelihood.STRONG


def rate_key(value: str) -> Likelihood:
    """Rate `value` as a generated key or token."""
    if len(value) < (8 if has_digit(value) else 16) or " " in value or not value.isascii():
        return Likelihood.NONE
    if UUID.fullmatch(value):
        return LIKELY
    if value.isdigit():
        return POSSIBLE if len(value) >= 12 else Likelihood.NONE
    segment = get_main_segment(value)
    if _NOT_IN_KEYS.search(value):
        return POSSIBLE if len(value) >= 20 and is_random(value) else Likelihood.NONE
    is_name = VERSIONED_NAME.fullmatch(value[:MAX_SAMPLE_CHARS]) or VARIABLE.fullmatch(
        value[:MAX_SAMPLE_CHARS]
    )
    if is_name and (len(segment) < 12 or not is_random(segment)):
        return Likelihood.NONE
    is_generated = is_random(value) or (len(segment) >= 16 and is_random(segment))
    if is_generated and (len(segment) >= 20 or not is_made_of_words(value)):
        if len(value) >= 20:
            return STRONG
        if len(value) >= 16 or (len(value) >= 12 and has_digit(value)):
            return LIKELY
        return POSSIBLE if has_digit(value) else Likelihood.NONE
    is_user_chosen = has_digit(value) and rate_password(value) >= LIKELY
    return POSSIBLE if is_user_chosen and not is_resource_name(value) else Likelihood.NONE


def rate_password(value: str) -> Likelihood:
    """Rate `value` as a password that a person may have chosen."""
    if len(value) < 4:
        return Likelihood.NONE
    if " " in value or not value.isascii():
        return _rate_phrase(value)
    if value.isdigit():
        return LIKELY
    if not any(map(str.isalnum, value)):
        return Likelihood.NONE
    if len(value) > MAX_SAMPLE_CHARS:
        return POSSIBLE
    has_symbols = not _SYMBOLS.isdisjoint(value.rstrip("!?"))
    if not has_digit(value) and not has_symbols:
        return _rate_words(value)
    if VARIABLE.fullmatch(value) and SECRET_NAME.search(value):
        return Likelihood.NONE
    if _SNAKE_CASE.fullmatch(value) and not is_random(value):
        return POSSIBLE
    if VERSIONED_NAME.fullmatch(value) or _NUMBERED_NAME.fullmatch(value) or len(value) < 6:
        return POSSIBLE
    if _COMPOUND_NAME.match(value) and is_made_of_words(value):
        return POSSIBLE
    if is_code_like(value):
        return LIKELY
    if len(value) < 8 or UUID.fullmatch(value) or HEX.fullmatch(value):
        return LIKELY
    if not has_digit(value):
        return STRONG if has_both_cases(value) and is_random(value) else LIKELY
    if has_symbols or value[-1] == "!":
        return STRONG
    if has_both_cases(value):
        is_numbered = value[-2:].isdigit() or bool(_WORDS_AND_NUMBER.match(value))
        is_strong = is_numbered or is_random(value)
    else:
        is_strong = bool(_WORDS_THEN_NUMBER.fullmatch(value)) and _has_only_rare_words(
            split_words(value)
        )
    return STRONG if is_strong else LIKELY


def is_code_like(value: str) -> bool:
    """Whether `value` has punctuation that people rarely put in a password, and isn't random."""
    return bool(_CODE_PUNCTUATION.search(value)) and not (
        has_both_cases(value) and is_random(value)
    )


def is_resource_name(value: str) -> bool:
    """Whether `value` is lower-case words that name a resource, such as test-api-key-123."""
    if not _SEPARATED_WORDS.fullmatch(value):
        return False
    return value.count(".") > 1 or not RESOURCE_WORDS.isdisjoint(split_words(value))


def _has_only_rare_words(words: list[str]) -> bool:
    """Whether `words` seem randomly chosen, rather than a resource name or a sentence."""
    return RESOURCE_WORDS.isdisjoint(words) and COMMON_WORDS.isdisjoint(words)


def _rate_words(value: str) -> Likelihood:
    """Rate a `value` that has neither digits nor symbols."""
    if _PRODUCT_NAME.fullmatch(value):
        return POSSIBLE
    if len(value) >= 10 and value.isalpha() and has_both_cases(value) and is_random(value):
        return STRONG
    if len(value) >= 12 and is_random(value) and not SECRET_NAME.search(value):
        return STRONG if has_both_cases(value) else LIKELY
    words = split_words(value)
    if value.isupper() and "_" in value:
        return Likelihood.NONE
    if SECRET_NAME.search(value) and (len(words) > 1 or SECRET_NAME.fullmatch(value)):
        return Likelihood.NONE
    common_count = sum(word in COMMON_WORDS or bool(_INFLECTED.fullmatch(word)) for word in words)
    if common_count * 2 >= len(words) or len(value) < 6:
        return Likelihood.NONE
    if value.count("-") >= 3 and min(map(len, words)) > 2 and _has_only_rare_words(words):
        return STRONG
    is_name = "_" in value or _COMPOUND_NAME.match(value)
    return LIKELY if len(words) >= 3 and not is_name else POSSIBLE


def _rate_phrase(value: str) -> Likelihood:
    """Rate a `value` with spaces, which is more often a message than a passphrase."""
    words = value.lower().split()
    if not value.isascii() and any(char >= "\u2e80" for char in value):
        return Likelihood.NONE
    is_caption = value[0].isupper() and not has_digit(value) and not value.istitle()
    if is_caption or SECRET_NAME.search(value) or re.search(r"[][(){}<>:]|\.$|\d\.\d", value):
        return Likelihood.NONE
    if sum(word in COMMON_WORDS for word in words) * 3 > len(words):
        return Likelihood.NONE
    return LIKELY if len(words) >= 3 or has_digit(value) else POSSIBLE
