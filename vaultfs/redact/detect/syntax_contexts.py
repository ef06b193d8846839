"""Finds credentials by their syntactic context: a URL, a command, a call or a login pair."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from vaultfs.core.kinds import Kind
from vaultfs.redact.detect.labels import LabelType, find_labels
from vaultfs.redact.detect.lexical import is_mask, is_random, is_sample_value
from vaultfs.redact.detect.likelihood import LIKELY, POSSIBLE, STRONG, Likelihood
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.structure import is_in_markup
from vaultfs.redact.detect.text import QUOTES, NormalizedText, Span
from vaultfs.redact.detect.values import Value, read_value
from vaultfs.redact.detect.vocabulary import join_words


class SyntaxContext(NamedTuple):
    """A syntax in which a value of at least `min_likelihood` is a secret without a label."""

    prefilter: PrefilterPattern
    pattern: re.Pattern[str]  # The secret is the group "value", or else follows the match.
    min_likelihood: Likelihood
    kind: Kind


def _make_context(
    prefilter: str, source: str, min_likelihood: Likelihood = POSSIBLE, kind: Kind = "password"
) -> SyntaxContext:
    return SyntaxContext(
        PrefilterPattern(f"(?im){prefilter}"),
        compile_lazily(source, re.X | re.M),
        min_likelihood,
        kind,
    )


def _make_option_context(commands: str, option: str) -> SyntaxContext:
    names = join_words(commands)
    return _make_context(rf"\b{names}\w* ", rf"\b{names}\w{{0,10}}+(?=[ ]){_ARGUMENTS}{option}")


_QUOTE = f"[{QUOTES}]"
_ARGUMENTS = r"[^\n|;&]{0,160}?[ ]"
_USER = r"[A-Za-z][\w.@+\\-]{0,60}+"
_CONNECTS = join_words(
    "auth login logon credential connect sign_?in bind pdo mysqli ftp smtp ssh wifi[.]begin"
)
_ACCOUNT = join_words(r"""
    log[\s-]?in sign[\s-]?in creds credentials? account user username ssid wi-?fi basic\sauth
    账号 帐号 账户 用户名 登录 登陆 账密
""")
_ACCOUNT_IS = rf"""(?<![/\w]) (?i:{_ACCOUNT}) (?![a-z]|-[A-Za-z])
    (?: [^\n/]{{0,30}}? (?:[ ](?:is|it's|are|with|as)[ ] | [:：是为][ *]{{0,3}})
      | (?<![a-z])[ ]? )"""
# For prefilters: a user name, a character of a value that is not a path, and such a value.
_NAME = r"[a-z][\w.@+\\-]*"
_PLAIN = r"[^\s/:=]"
_UNUSUAL = rf"{_PLAIN}*(?:[!@#$%^&*]|\d\d\d|\d[a-z]){_PLAIN}*(?:\s|$)"
_NO_PATH = r"(?!-)(?![^\s/]{0,99}[/:=])"
# In a weak context, product names such as Safari17 and hashes must not match.
_NO_PRODUCT = r"(?=\S{0,40}(?:[!@#$%^&*]|\d{3}|\d[A-Za-z]))(?![0-9a-f]{7,99}\b)"
_DOMAIN = r"\w@[\w-]{1,40}+(?:\.[\w-]{1,40}?){1,4}"
_QUERY_NAMES = (
    join_words("sig signature x-amz-signature appid") + r"|code(?==[^\s&]{20,128}(?![\w%+/=.:~-]))"
)
_SESSION_NAMES = join_words(r"session sessid \bsid session_?id")
_OPAQUE = r"(?P<value>[\w%+/=.:~-]{20,2000})(?<![.:])"

_SHARED_PATH = "/(?:[jsw]|my|wc|rec|join|meet|meetings?|share|shared|invite|invitation|download)"
_LINK_SIGNATURES = join_words(
    "sig signature x-amz-signature x-goog-signature rlkey resourcekey mtid"
)

_URLS = [
    _make_context(
        rf"[?&;]{_LINK_SIGNATURES}=",
        rf"[?&;](?i:{_LINK_SIGNATURES})=(?=\S{{0,40}}\d){_OPAQUE}",
        LIKELY,
        "url_token",
    ),
    _make_context(
        r"[?&;](?:pwd|passcode|token)=|\d\?p=",
        rf"""(?: {_SHARED_PATH}(?=[/?]) [^\s?]{{0,200}}+ \? (?:\S{{0,300}}?[&;])??
          (?:pwd|passcode|token) | /meet/\d{{1,20}}\?p | \?alt=media&token )
        = (?P<value>[\w%+/=.~-]{{4,2000}})(?<!\.)""",
        kind="url_token",
    ),
    _make_context(
        r"://[^\s/:]*:[^\s/]+@",
        rf"://[^\s/:{QUOTES}]{{0,100}}+:(?P<value>[^\s/{QUOTES}<>]{{1,1000}})@(?=[\w\[$<{{/])",
    ),
    _make_context(r"https://[\w-]{20,}@", r"https://(?P<value>[\w-]{20,200})@", STRONG, "token"),
    _make_context(
        r"[?&](?:sig|signature|x-amz-signature|appid|code)=",
        rf"[?&](?i:{_QUERY_NAMES})={_OPAQUE}",
        STRONG,
        "token",
    ),
    _make_context(rf"{_SESSION_NAMES}=", rf"(?i:{_SESSION_NAMES})={_OPAQUE}", STRONG, "token"),
    _make_context(
        r"\w:[^\s/:]+@[a-z][\w.-]+[:/]",
        rf"""(?<![\w/:.@-])(?!mailto|sip|xmpp|npm){_USER}:{_NO_PRODUCT}
        (?P<value>[^\s/:{QUOTES}<>]{{6,100}})@[a-z][\w.-]{{1,100}}+[:/]""",
        STRONG,
    ),
    _make_context(r"@tcp\(", r"\w:(?P<value>[^\s:/\"]{1,100})@tcp\("),  # Go's MySQL driver.
    _make_context("sqlplus |thin:", r"(?:sqlplus[ ]|thin:)\w{1,30}/(?P<value>[^\s@\"]{1,100})"),
    _make_context(r"wifi:[ts]:", r"WIFI:[TS]:[^\n\"]{0,80}?;P:(?P<value>[^;\n\"]{1,63});"),
    _make_context(
        r"(?-i:Basic) [\w+/]{12}",
        r"\bBasic[ ](?P<value>[A-Za-z0-9+/]{12,400}={0,2})",
        LIKELY,
        "token",
    ),
]

_COMMANDS = [
    _make_option_context("mysql mariadb", r"-p(?!\d{1,5}[: ])(?=\S)"),
    _make_option_context(
        r"""sshpass mongo sqlcmd bcp ipmitool mosquitto_ 7z zip unzip rar unrar cqlsh cypher-shell
        (?:docker|podman|az|oc|registry|cf)\slogin""",
        r"-[pP][ ]?(?!\d{2,5}\b)",
    ),
    _make_option_context("redis-cli", "(?:-a|AUTH|auth)[ ]"),
    _make_option_context("ldap", "-w[ ]"),
    _make_option_context("smbclient", f"-U[ ]?{_USER}%"),
    _make_option_context("lftp", f"-u[ ]?{_USER},"),
    _make_option_context("rabbitmqctl", r"(?:add_user|change_password)[ ]\S{1,40}[ ]"),
    _make_option_context(
        "htpasswd", r"-\w{0,4}b\w{0,4}[ ](?:\S{1,100}[ ]){1,2}(?=\S{1,100}(?:\r?$|[ ][|>]))"
    ),
    _make_context(
        r" -[ua] ?\S+:|-user[ =]|--auth[ =]",
        rf"""[ ](?:-[uUa][ ]?|--(?:proxy-)?user[ =]|--auth[ =])
        (?: {_QUOTE}{_USER}:(?P<value>[^\s{QUOTES}]{{1,200}}){_QUOTE}
          | {_USER}:(?!\d{{1,5}}\b) )""",
        LIKELY,
    ),
    _make_context(" -u ?[a-z]", rf"[ ]-[uU][ ]?{_USER}(?=[ ]){_ARGUMENTS}-[pP][ ]?", STRONG),
    _make_context(
        "chpasswd", rf"\w:(?P<value>[^\s{QUOTES}]{{1,100}}){_QUOTE}?[ ]?\|[ ]?(?:sudo[ ])?chpasswd"
    ),
    _make_context(
        "-stdin|sudo -s",
        r"""\b(?:echo|printf)[ ](?:-n[ ])?
        (?=\S{1,200}[ ]?\|[^\n|]{0,120}(?:password-stdin|passwd[ ]--stdin|sudo[ ]-S))""",
    ),
    _make_context("securestring ", "(?i:ConvertTo-SecureString[ ](?:-String[ ])?)"),
]

_CODE_AND_FILES = [
    _make_context(
        "identified ",
        r"\b(?:IDENTIFIED(?:[ ]WITH[ ]\w+)?[ ]BY[ ]|identified(?:[ ]with[ ]\w+)?[ ]by[ ](?='))",
    ),
    _make_context("(?-i:PASSWORD) ", rf"\bPASSWORD[ ](?={_QUOTE})"),
    _make_context(
        r"login \S+ password ",
        r"\blogin[ ]\S{1,60}[ ]password[ ](?=\S{1,99}\r?$)",  # .netrc
    ),
    _make_context(
        r":(?:\d{4}|\*):[\w*-]+:[\w-]+:",
        r"^[\w.*-]{1,100}:(?:\d{4}|\*):[\w*-]{1,40}:[a-z_][\w-]{1,40}:",  # .pgpass
        LIKELY,
    ),
    _make_context(
        rf"{_CONNECTS}\w* ?[=:]? ?[(\[](?:[^\s,()]+, ?)*(?:[\x22'`]|‟|„)",
        rf"""(?i:{_CONNECTS})\w{{0,20}}+(?:[ ]?\(|[ ]?[=:][ ]?[(\[])
        (?:[^\s,()]{{1,200}}+,[ ]?){{0,2}} {_QUOTE}{_USER}{_QUOTE},[ ]?(?={_QUOTE})""",
        LIKELY,
    ),
]

# A user name followed by a password. A less explicit pair needs a higher likelihood.
_PAIRS = [
    _make_context(
        rf"\S / \S|(?:[ :*\x22'`\x80-\xff]){_NAME}[/:]{_PLAIN}*\d\d{_PLAIN}*(?:\s|$)",
        rf"{_ACCOUNT_IS}{_QUOTE}?{_USER}{_QUOTE}?"
        rf"(?:[ ]/[ ]|[/:](?=[!-.0-~]{{0,30}}\d\d)){_NO_PATH}",
        LIKELY,
    ),
    _make_context(
        rf"{_ACCOUNT}(?:[ :=]|：|是|为)+{_NAME}(?:[ ,/:]|，)+{_UNUSUAL}",
        rf"""(?<!\w)(?i:{_ACCOUNT})(?:[:=：是为][ ]?|[ ]){_USER}(?:[ /:]|,[ ]|，)
        {_NO_PATH}{_NO_PRODUCT}""",
        STRONG,
    ),
    _make_context(
        r"\w / \S*(?:[!@#$%^&*]|\d\d\d|\d[a-z])",
        rf"""(?<![\w/.-]){_USER}[ ]/[ ]{_NO_PATH}{_NO_PRODUCT}
        (?=[!-~]{{1,64}}+[^\n.。]{{0,12}}(?i:{_ACCOUNT}))""",
        STRONG,
    ),
    _make_context(
        r"\b(?:admin|root)(?: ?/ ?|, |[ :])[^\s/:=]*(?:[\d!@#$%^&*]|[a-z](?-i:[A-Z])|-\w+-)",
        rf"(?<![\w/.-])(?:admin|root)(?:[ ]?/[ ]?|:|(?:,[ ]|[ ]){_NO_PRODUCT}){_NO_PATH}"
        r"(?=[!-~]{0,60}(?:[\d!@#$%^&*]|[a-z][A-Z]|-\w{1,20}-))",
        STRONG,
    ),
    _make_context(
        r"@[\w.-]+(?: / |----)",
        rf"{_DOMAIN}(?:[ ]/[ ]|----)(?![+\d(][\d ()-]{{6}}){_NO_PATH}",
        LIKELY,
    ),
    _make_context(
        r"\d\.\d+\.\d+(?::\d+)?[ \t]+[a-z][\w.-]* ?/ ?[^\s/]{6}",
        rf"\b\d{{1,3}}(?:\.\d{{1,3}}){{3}}(?::\d{{1,5}})?[ \t]{{1,9}}"
        rf"[a-z][\w.-]{{1,30}}+[ ]?/[ ]?{_NO_PATH}",
        LIKELY,
    ),
    _make_context(r"@[\w.-]+:\S", rf"{_DOMAIN}:{_NO_PATH}{_NO_PRODUCT}", STRONG),
    _make_context(r"^[ >-]*p ?(?::|：)", r"^[ >-]{0,6}[pP][ ]?[:：][ ]?(?=\S{1,64}\r?$)", STRONG),
    _make_context("locked with ", rf"locked[ ]with[ ]{_NO_PRODUCT}", STRONG),
    _make_context(
        r"(?:log|sign|get|got)(?:ged|ed)?[ -]?in.* (?:with|using) "
        r"(?:\S+ and )?\S*(?:[!@#$%^&*]|\d\d\d|\d[a-z])",
        r"""(?i:\b(?:log|sign|get|got)(?:ged|ed)?[ -]?in(?:to)?\b(?:[^\n.]|\.\w){0,60}?
        [ ](?:with|using)[ ]) (?:\S{1,60}[ ]and[ ])?"""
        + _NO_PRODUCT,
        STRONG,
    ),
]

_CONTEXTS = [*_URLS, *_COMMANDS, *_CODE_AND_FILES, *_PAIRS]


_LIST_PREFILTER = PrefilterPattern(r"(?i)cookie\W+[\w.-]+=|insert into")
_SECOND_FACTOR = r"(?i:\b(?:[th]?otp|2fa|mfa|two.factor|authenticator))|两步验证|二次验证|动态口令"
_CODE_LIST = r"(?i:(?:recovery|backup|scratch|emergency)[ _-]?codes)|恢复码|备用码|恢复代码"
_SECOND_FACTOR_PREFILTER = PrefilterPattern(f"{_SECOND_FACTOR}|{_CODE_LIST}")
PREFILTERS = [
    *(context.prefilter for context in _CONTEXTS),
    _LIST_PREFILTER,
    _SECOND_FACTOR_PREFILTER,
]

_COOKIE_HEADER = compile_lazily(r"(?i)\bcookie\W{1,4}(?=[\w.-]{1,60}=)")
_COOKIE = compile_lazily(r"[ ]?([\w.-]{1,60})=([\w%+/=.:|~!*-]{0,4000});?")
_SESSION_COOKIE = compile_lazily(r"(?i)sess|sid|auth|token|jwt|remember|login|identity|ticket|user")
_INSERT = compile_lazily(
    r"(?i)\binsert into \S{1,60} ?\(([^()]{1,400})\)\s{0,9}values ?\(([^()]{1,1000})\)"
)
_SQL_VALUE = compile_lazily(r" ?('(?:[^']|'')*'|[^,]*+),?")
_SECOND_FACTOR_LABEL = compile_lazily(f"(?P<codes>{_CODE_LIST})|{_SECOND_FACTOR}")
# Base32, whole or in groups of four as set-up pages show it.
_SEED = compile_lazily(
    r"""[^\n]{0,40}? (?:\n\W{0,12})? (?<![\w/+-])
    ( [A-Z2-7]{16,128}+ | (?:[A-Z2-7]{4}[ -]){3,15}[A-Z2-7]{4}
    | (?=[a-z -]{0,38}[2-7]) (?: [a-z2-7]{16,128}+ | (?:[a-z2-7]{4}[ -]){3,15}[a-z2-7]{4} )
    ) (?![\w/+-])""",
    re.X,
)
_CODE_LIST_HEADING = compile_lazily(r"[^\n:：]{0,60}(?:[:：]|\n)")
_RECOVERY_CODE = compile_lazily(
    r"""(?: [\s,;，、|>*`"'\[\]-] | (?<=`)[a-z]{1,9}\r?\n | \d\d?[.)][ ] | (?<=\[)x ){0,40}+
    ( \d{4}[ ]\d{4}(?:[ ]\d{4}(?![ ]\d))? | [^\W_]{4,8}(?:-[^\W_]{4,8}){1,7} | [^\W_]{8,24} )
    (?![\w:/@-]|\.\w)""",
    re.X,
)
_ANALYTICS = ("_ga", "_gid", "_fbp", "_hj", "ajs_")
_RANK = 2


def find_in_contexts(text: NormalizedText) -> Iterator[Span]:
    for context in _CONTEXTS:
        if not text.has_match([context.prefilter]):
            continue
        # Other rules also match most link secrets. They apply if `url_token` is not enabled.
        rank = _RANK - (context.kind == "url_token")
        for match in text.find_matches(context.prefilter, context.pattern):
            value = _read_context_value(text.chars, match)
            if value and LabelType(context.kind).rate(value.text) >= context.min_likelihood:
                yield (value.start, value.end, context.kind, rank)
    for start, end in text.find_ranges(_LIST_PREFILTER):
        yield from _find_in_cookies(text.chars, start, end)
        yield from _find_in_sql_inserts(text.chars, start, end)
    for label in text.find_matches(_SECOND_FACTOR_PREFILTER, _SECOND_FACTOR_LABEL):
        if label["codes"]:
            yield from _find_recovery_codes(text.chars, label.end())
        elif (seed := _SEED.match(text.chars, label.end())) and _is_generated(seed[1]):
            yield (*seed.span(1), "password", _RANK)


def _is_generated(code: str) -> bool:
    compact = code.replace(" ", "").replace("-", "")
    return not is_sample_value(code) and (compact.isdigit() or is_random(compact))


def _find_recovery_codes(chars: str, position: int) -> list[Span]:
    """Return the codes, all of one length, under the heading that continues at `position`."""
    heading = _CODE_LIST_HEADING.match(chars, position)
    codes: list[re.Match[str]] = []
    position = heading.end() if heading else position
    while (code := _RECOVERY_CODE.match(chars, position)) and (
        not codes or len(code[1]) == len(codes[0][1])
    ):
        codes.append(code)
        position = code.end()
    is_list = len(codes) > 1 or any("-" in code[1] for code in codes)
    if not is_list or not any(_is_generated(code[1]) for code in codes):
        return []
    return [(*code.span(1), "password", _RANK) for code in codes if not is_mask(code[1])]


def _read_context_value(chars: str, match: re.Match[str]) -> Value | None:
    if is_in_markup(chars, match.start()):
        return None
    if match.groupdict().get("value"):
        return Value(*match.span("value"), match["value"])
    return read_value(chars, match.end())


def _find_in_cookies(chars: str, start: int, end: int) -> Iterator[Span]:
    position = start
    while header := _COOKIE_HEADER.search(chars, position, end):
        position = header.end()
        while cookie := _COOKIE.match(chars, position, end):
            position = cookie.end()
            likelihood = LabelType("token").rate(cookie[2])
            is_session = _SESSION_COOKIE.search(cookie[1])
            min_likelihood = LIKELY if is_session else STRONG
            if likelihood >= min_likelihood and not cookie[1].startswith(_ANALYTICS):
                yield (*cookie.span(2), "token", _RANK)


def _find_in_sql_inserts(chars: str, start: int, end: int) -> Iterator[Span]:
    for insert in _INSERT.finditer(chars, start, end):
        cells = list(_SQL_VALUE.finditer(chars, *insert.span(2)))
        for label in find_labels(chars, *insert.span(1)):
            column = chars.count(",", insert.start(1), label.start)
            value = read_value(chars, cells[column].start(1)) if column < len(cells) else None
            if value and not label.type.is_ambiguous and label.type.rate(value.text) >= LIKELY:
                yield (value.start, value.end, label.type.kind, _RANK)
