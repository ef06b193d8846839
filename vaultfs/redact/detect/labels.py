"""Finds labels: the words and identifiers that introduce a credential."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vaultfs.core.kinds import Kind
from vaultfs.redact.detect.lexical import has_both_cases, is_random, split_words
from vaultfs.redact.detect.likelihood import (
    LIKELY,
    Likelihood,
    is_resource_name,
    rate_key,
    rate_password,
)
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.structure import is_structure
from vaultfs.redact.detect.text import get_line_before
from vaultfs.redact.detect.vocabulary import (
    ATTRIBUTES,
    CHINESE_ATTRIBUTES,
    CHINESE_CONTAINERS,
    CONTAINERS,
    FOREIGN_PASSWORD_WORDS,
    OTHER_KEY_KINDS,
    SECRET_KEY_KINDS,
    SERVICES,
    join_words,
    parse_words,
)


class LabelType(NamedTuple):
    """The kind of secret that a label introduces, and the constraints on its value."""

    kind: Kind
    is_ambiguous: bool = False  # The word has other meanings, so it needs a higher likelihood.
    is_user_chosen: bool = False  # A person may have chosen the value, whatever its kind.
    value_pattern: str = ""  # If set, a regular expression that the value must match.

    @property
    def is_plain_password(self) -> bool:
        return self.kind == "password" and not self.is_ambiguous

    def rate(self, value: str) -> Likelihood:
        if self.value_pattern and not re.fullmatch(self.value_pattern, value):
            return Likelihood.NONE
        likelihood = (
            rate_password(value) if self.kind in ("password", "url_token") else rate_key(value)
        )
        if (
            self.is_user_chosen
            and likelihood < LIKELY
            and not (value.isdigit() or is_resource_name(value))
        ):
            likelihood = max(likelihood, Likelihood(max(rate_password(value) - 1, 0)))
        return Likelihood.NONE if not likelihood or is_structure(value) else likelihood


class Label(NamedTuple):
    """A whole identifier, such as DB_PASSWORD. `word` is its stem in lower case."""

    start: int
    end: int
    word: str
    type: LabelType


_PASSWORD = LabelType("password")
_KEY = LabelType("api_key")
_TOKEN = LabelType("token")
_SECRET = LabelType("api_key", is_user_chosen=True)
_PRIVATE_KEY = LabelType("private_key")
_WORDS_BY_TYPE = {
    _PASSWORD: """
        password passwd passphrase passcode pwd pw pword pswd psw p/w pasword userpwd psk
        requirepass masterauth pin pincode
        密码 密碼 口令 暗号 暗號 授权码 提取码 访问码 解锁码 恢复码
    """,
    LabelType("password", value_pattern=r"\S+(?: \S+){11,}"): "mnemonic 助记词",
    _KEY: "apikey 密钥 秘钥 密鑰 金鑰 密匙 秘匙 激活码 注册码",
    _SECRET: "secret credential cred 🔑 🔐 凭证 凭据 憑證",
    _TOKEN: "token bearer authorization jwt 令牌 权杖 權杖 токен トークン 토큰",
    _PRIVATE_KEY: "privatekey privkey 私钥 私鑰",
    LabelType(
        "password", is_ambiguous=True
    ): "pass login wifi code unlock decrypt encrypted protected 解锁 解压",
    LabelType("api_key", is_ambiguous=True): "key ak sk",
    LabelType("token", is_ambiguous=True): "auth authenticate cookie pat 鉴权",
}
_LABEL_TYPES = {
    word.replace("_", " ").lower(): label_type
    for label_type, group in [*_WORDS_BY_TYPE.items(), (_PASSWORD, FOREIGN_PASSWORD_WORDS)]
    for word in group.split()
}
_LATIN = "|".join(word for word in _LABEL_TYPES if word.isascii() and len(word) > 4)
_LATIN_PASSWORDS = [word for word in _LATIN.split("|") if _LABEL_TYPES[word].is_plain_password]
_SHORT = "(?:pass|pwd|pw|pswd|psw|p/w|psk|pin|key|cred|auth|jwt|wifi|mdp)"
# These are suffixes of many other words, so they match only as whole words.
_LOCKS = join_words("""
    access alarm backup door entry garage gate keypad lock lockbox locker padlock recovery safe
    unlock
""")
_WHOLE_WORD = rf"(?:ak|sk|pat|{_LOCKS}[ _-](?:code|combination)|(?:seed|recovery)[ _-]phrase)"
# Both engines fold the case of ASCII only. Chinese forms pad a short label with spaces.
_NON_ASCII = "密(?: |\u3000)+码|ŞİFRE|" + "|".join(
    variant
    for word in _LABEL_TYPES
    if not word.isascii()
    for variant in dict.fromkeys([word, word.capitalize(), word.upper()])
)

STEMS = rf"(?i:(?:{_LATIN}|{_SHORT})s?|\b{_WHOLE_WORD}|_sk|_pat)|{_NON_ASCII}"
# The stems that can introduce a value that a person chose.
PASSWORD_STEMS = (
    rf"(?i:{'|'.join(_LATIN_PASSWORDS)}|secret|cred|pass|pw|psw|p/w|psk|pin|mdp|\b{_WHOLE_WORD})"
    rf"|{_NON_ASCII}"
)
LABEL_PREFILTER = PrefilterPattern(rf"(?:{STEMS})(?:[^a-z]|$)|{_NON_ASCII}")
STEM = compile_lazily(
    rf"(?i:(?:{_LATIN}|{_SHORT})s?|\b{_WHOLE_WORD}|(?<=_)(?:sk|pat))(?![a-z])|{_NON_ASCII}"
)
_NAME_END = compile_lazily(r"[A-Za-z0-9]{0,24}+(?:[_-][A-Za-z0-9]{1,24}+){0,5}(?![\w-])")
_UPPER_CASE_PAIR = compile_lazily("[A-Z]{2}(?![a-z])")
_NAME_START = compile_lazily(r"[\w.-]{0,60}+")  # Matched against reversed text.
_BASE64_RUN = compile_lazily(r"[\w+/-]{1,32}")
_NEXT_WORD = compile_lazily(r"(?:'s)? ([A-Za-z0-9]{2,20})\b(?![-@!#])")
_CHINESE_ATTRIBUTE = compile_lazily(rf" ?{CHINESE_ATTRIBUTES}")
_DERIVED = compile_lazily(
    r"(?:hash|sha\d*|md5|digest|fingerprint|id|name|length|path) (?:of|for|to) (?:\w+ ){0,3}$"
    r"|\barn:\S*$|badge\S*[?&]$"
)
_MAY_BE_DERIVED = compile_lazily(r" (?:of|for|to) |:[^ ]|[?&]$")
_NON_SECRET_QUALIFIERS = tuple(
    parse_words("hashed public 公共 公开 分页 翻页 缓存 幂等 记账 会计 付款")
)
# These stems accept any prefix without a separator: PGPASSWORD, authtoken.
_ANY_PREFIX_WORDS = parse_words("password passwd passphrase token secret apikey")
_JOINED_PREFIXES = SECRET_KEY_KINDS | parse_words(
    "db ssh smtp mail user store key my pg ftp vpn x old new hash"
)
_WIRELESS = compile_lazily(r"(?i)\b(?:wi-?fi|ssid|wpa|network)")
_LOOKUP = compile_lazily(r"cache|redis|bucket|idempot|\bs3\b|gpg|缓存|幂等|<\w+ (?:[^>]* )?:?$")
_NOT_LABELS = ("1Password", "1password", "/etc/passwd", "OLDPWD", "$PWD", "--- PASS")
_HEAD_WORDS = {word for word, label_type in _LABEL_TYPES.items() if not label_type.is_ambiguous} | {
    "key",
    "pass",
}
_NOT_PASSES = parse_words("""
    annual backward band battle boarding bus compiler day first forward gym high low mountain museum
    one parking press rail render season second single ski test tests to transit
""")
_NOT_TOKENS = parse_words("""
    block cancel cancellation change continuation creation cursor delta design eos erc20 idempotency
    marker next page pagination paging position resume sequence skip starting sync
""")
_TOKEN_KINDS = (
    SECRET_KEY_KINDS | SERVICES | parse_words("bearer bot id identity oauth refresh user with x")
)
_HANDLE_PREFIX = compile_lazily(r".*[a-z]-?")
_NOT_PINS = parse_words("gpio version led output input to")
ENVIRONMENTS = parse_words("""
    prod production dev development staging stage test live old new current default base value
    primary secondary backup admin root confirm confirmation plain plaintext text b64 base64 hex v
    wifi login auth
""")


def find_labels(chars: str, start: int, end: int) -> Iterator[Label]:
    """Yield the labels in `chars[start:end]`."""
    for match in STEM.finditer(chars, start, end):
        if label := read_label(chars, match):
            yield label


def read_label(chars: str, match: re.Match[str]) -> Label | None:
    """Return the label around the stem `match`, or None if its context gives it another meaning."""
    word = match[0].lower()
    word = "密码" if word[0] == "密" and word[-1] == "码" else word
    if word not in _LABEL_TYPES:
        longer = "passphrase" if word.endswith("phrase") else "code"
        word = word[:-1] if word[:-1] in _LABEL_TYPES else longer
    label_type = _LABEL_TYPES[word]
    start, end = match.span()
    preceding = get_line_before(chars, start, 60)
    if (
        _CHINESE_ATTRIBUTE.match(chars, end)
        or _is_in_random_run(chars, match)
        or _is_derived(preceding)
    ):
        return None
    if not word.isascii():
        is_ambiguous = label_type.is_ambiguous or chars.startswith(CHINESE_CONTAINERS, end)
        return Label(start, end, word, label_type._replace(is_ambiguous=is_ambiguous))

    head = _NAME_START.match(preceding[::-1])
    prefix = head[0][::-1] if head else ""
    start -= len(prefix)
    previous = split_words(prefix) or split_words(_get_last_word(preceding))
    qualifier = previous[-1] if previous else ""
    if len(previous) > 1 and qualifier.isdigit():
        qualifier = previous[-2] + qualifier
    if chars.startswith("@", end) or (preceding[-5:] + match[0]).endswith(_NOT_LABELS):
        return None
    is_joined = prefix[-1:].isalpha() and not (prefix[-1].islower() and match[0][0].isupper())
    if is_joined and word not in _ANY_PREFIX_WORDS and qualifier not in _JOINED_PREFIXES:
        return None

    if 2 < len(word) < 5 and _UPPER_CASE_PAIR.match(chars, end - 1):
        return None  # PASSING, KEYBOARD
    tail = _NAME_END.match(chars, end)
    suffix = [part for part in split_words(tail[0]) if not part.isdigit()] if tail else []
    end = tail.end() if tail else end
    if any(part in _HEAD_WORDS or part.removesuffix("s") in _HEAD_WORDS for part in suffix):
        return None  # In auth_token, the last word decides.
    following = _NEXT_WORD.match(chars, end)
    rest = [*suffix, following[1].lower()] if following else suffix
    if word == "pass" and rest == ["the"]:
        return None  # The verb.
    if not ATTRIBUTES.isdisjoint(rest):
        return None
    if (
        label_type.is_ambiguous
        and label_type.kind != "api_key"
        and not ENVIRONMENTS.issuperset(suffix)
    ):
        return None  # In auth_username, the last word decides.

    qualified_type = _apply_qualifier(word, label_type, qualifier, prefix, previous, preceding)
    if qualified_type and not (ENVIRONMENTS.issuperset(suffix) and CONTAINERS.isdisjoint(rest)):
        qualified_type = qualified_type._replace(is_ambiguous=True)
    return Label(start, end, word, qualified_type) if qualified_type else None


def _is_derived(preceding: str) -> bool:
    """Whether `preceding` makes the label a non-secret: "the hash of the", "public"."""
    preceding = preceding.lower()
    if preceding.rstrip(" _").endswith(_NON_SECRET_QUALIFIERS):
        return True
    return bool(_MAY_BE_DERIVED.search(preceding) and _DERIVED.search(preceding))


def _get_last_word(preceding: str) -> str:
    word = preceding.rstrip(" *")[-24:].rpartition(" ")[2]
    return word if word[-1:].isalnum() and "=" not in word else ""


def _is_in_random_run(chars: str, match: re.Match[str]) -> bool:
    """Whether `match` occurs by chance inside base64 or a similar string."""
    if not match[0].isascii():
        return False
    if len(match[0]) >= 5 and (match[0][1:].islower() or match[0].isupper()):
        return False
    left = _BASE64_RUN.match(chars[max(match.start() - 32, 0) : match.start()][::-1])
    right = _BASE64_RUN.match(chars, match.end())
    run = (left[0][::-1] if left else "") + (right[0] if right else "")
    return len(run) >= 20 and has_both_cases(run) and is_random(run)


def _apply_qualifier(
    word: str,
    label_type: LabelType,
    qualifier: str,
    prefix: str,
    previous: list[str],
    preceding: str,
) -> LabelType | None:
    """Return the type of the ambiguous `word`, given the `qualifier` before it."""
    if word == "key":
        if qualifier in ("private", "priv"):
            return _PRIVATE_KEY
        if qualifier in ("wifi", "wpa", "wpa2", "network", "wlan", "wireless"):
            return _PASSWORD
        if preceding.endswith((", ", "/ ", "; ")) and _WIRELESS.search(preceding):
            return _PASSWORD
        if qualifier in SERVICES and not prefix.isupper():
            return _SECRET._replace(value_pattern=".{12,}")  # A shorter one is an item's id.
        if qualifier in SECRET_KEY_KINDS or qualifier in SERVICES:
            return None if "public" in previous or "publishable" in previous else _SECRET
        if qualifier in OTHER_KEY_KINDS or _LOOKUP.search(preceding.lower()):
            return None
        if "一" <= preceding.rstrip()[-1:] <= "鿿":
            return _KEY._replace(value_pattern=".{20,}")  # The usual term in Chinese prose.
        return _KEY if prefix.isupper() else label_type
    if word == "auth" and qualifier == "basic":
        return _PASSWORD._replace(is_ambiguous=True)
    if word == "token":
        if qualifier in _NOT_TOKENS or prefix.strip("-").lower() == "client":
            return None
        # An API names many of its handles a token: LockToken, --request-token.
        is_handle = _HANDLE_PREFIX.fullmatch(prefix) and qualifier not in _TOKEN_KINDS
        return label_type._replace(is_ambiguous=bool(is_handle))
    if word == "pass":
        if qualifier in _NOT_PASSES and not prefix.isupper():
            return None
        return _PASSWORD if qualifier in _JOINED_PREFIXES or prefix.isupper() else label_type
    if word == "pin":
        return None if qualifier in _NOT_PINS else label_type._replace(value_pattern=r"\d+")
    return _PASSWORD if word == "code" else label_type
