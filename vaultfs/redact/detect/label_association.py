"""Decides from the text between a label and a value whether the value belongs to the label."""

import re
from string import ascii_lowercase

from vaultfs.redact.detect.labels import Label
from vaultfs.redact.detect.lexical import UUID, get_main_segment, has_both_cases, has_digit
from vaultfs.redact.detect.likelihood import STRONG, Likelihood, is_code_like
from vaultfs.redact.detect.patterns import compile_lazily
from vaultfs.redact.detect.text import QUOTES, get_line_before
from vaultfs.redact.detect.values import Value
from vaultfs.redact.detect.vocabulary import ID_PREFIXES, IDENTIFIER_NOUN, join_words

DECORATION = f" \t\u3000*_{QUOTES}“‘「『【(（[<"

VERBS = join_words("""
    is was are be being to as now use using try it's its become becomes remains reads still
    just currently always simply actually probably maybe either type enter put pass ist est es
""")
_CHINESE_VERBS = join_words(
    "是 为 為 成 成了 为了 用 如下 即 叫 试试 填 输入 设 设置 改 换 变 は 는 은"
)
_CONNECTOR = compile_lazily(
    rf"(?:\b{VERBS}|{_CHINESE_VERBS}|[:：=→—–]|'s|</\w+>|->|=>| -|\.{{3}})$", re.I
)
_COPULAS = ("is", "was", "to", "now", "type", "enter", "是", "为", ":", "：")
_TRAILING_CONNECTORS = compile_lazily(
    rf"(?:[\s:：=#*>{QUOTES}]|\b(?:is|was|are|now)\b|[是为為]|就是){{1,12}}$"
)
_IDENTIFIER_NOUN = compile_lazily(rf"{IDENTIFIER_NOUN}$")
_OTHER_NOUNS = join_words("""
    user account login host hostname server db database network branch bucket cluster project repo
    file folder item entry model device router box machine instance order issue pr case error code
    called see under vault env region port tenant session subscription workspace org job run request
    customer event
""")
_CHINESE_NOUNS = join_words(
    "用户 账户 主机 服务器 分支 项目 数据库 文件 错误码 参考 见 租户 会话 请求 任务 返回 报错"
)
_OTHER_NOUN = compile_lazily(rf"(?:\b{_OTHER_NOUNS}|{_CHINESE_NOUNS})$", re.I)
_PREPOSITIONS = join_words("for of on in at by since after before per via the a an")
_CHINESE_PREPOSITIONS = "[于由被和与跟同找问]"
_PREPOSITION = compile_lazily(
    rf"(?:\b{_PREPOSITIONS}|(?<![现正])在[一-鿿]{{0,4}}|{_CHINESE_PREPOSITIONS})$", re.I
)
_CHINESE_GAP = compile_lazily(rf"(?!.*在)[一-鿿]{{1,8}}(?<!{_CHINESE_PREPOSITIONS})")
_LOCATION = compile_lazily(r"\b(?:in|into|on|from|to) (?:the|a|this|that) \w+$")
_GIT_HASH = compile_lazily(r"[0-9a-f]{7,12}|[0-9a-f]{40}")
_DIGEST_OR_NAME = compile_lazily(r"[0-9a-f]{40}|[0-9a-f]{64}|[A-Za-z][\w.-]{0,18}")
# In "the secret scanner flagged" or "the password page uses", the label only qualifies a noun.
_COMPOUND_NOUN_CLAUSE = compile_lazily(r"(?! (?:for|of|from|on|to) )(?: [a-z]+){2,} `?")
_STATEMENT = compile_lazily(r"[\w\s'.,*—一-鿿，-]*[:：]?[\s*`>-]*(?:```\w*\s*)?")
_QUALIFIED = compile_lazily(r" (?:for|of|on|to) ")
_CLAUSE_BREAK = compile_lazily(r"[,;，；(（|]|\band\b|\bbut\b")
_SENTENCE_END = compile_lazily(r"[.!?](?:\s|$)|[。！？\n]")
_FIELD = compile_lazily(rf"[,;&{{][ {QUOTES}*-]*([\w.-]+)[{QUOTES}*]*[ ]?[:=][ {QUOTES}*]*$")
VALUE_FIELD_NAMES = (
    r"(?i:value|val|data|default|new|old|current|prod\w*|staging|dev|test|live|text|content|plain)"
)

_LINE_END = compile_lazily(rf"[ \r*.。]{{0,9}}(?:\n|$|[{QUOTES}][,}}\]\r\n]|[{QUOTES}]$| [(（#])")
# A line that ends in a colon or is short, then blank lines and fences, then a list marker.
_HEADING = compile_lazily(
    r"(?:[^\n]{0,80}(?:[:：][* \r]*|(?:follows|below|如下|见下)[^\n]{0,30})"
    r"|[^\r\n]{0,24}(?<![.。\\])\r?)\n"
    r"(?:[ \t>]*+(?:(?:```|~~~)\w*|[-=]{3,80})?\r?\n){0,3}[ \t>]*(?:[-*+:] |\d\. |send )?[*]{0,2}"
)
_REQUEST = compile_lazily(
    r"(?i)[?？]|\b(?:what|send|give|needs?|ask(?:s|ing)?|anyone|please|provide|paste|requires?)\b"
    r"|[吗呢啥请]|多少|什么|[发给]我|需要|发一?下"
)
# The rest of a turn in a chat, and the next speaker's name.
_NEXT_TURN = compile_lazily(
    r"[^\n]*+\n\s*+(?:#{1,4} [^\n]{1,80}+\n[\s>]*+|[^\n]{1,30}?[:：]\**(?:[ ]|(?<=：)))?"
)
_PASSWORD_FOLLOWS = compile_lazily(
    r"(?i)[^\n.。]{0,24}?(?:\bpass|\bpw|密码)|\r?\n\W{0,6}(?:pass|pw|密码)"
)
_KEY_ID = compile_lazily(r"(?:0x)?(?:[0-9A-F]{16}|[0-9A-F]{40})")
_ITEM = r"(?>[ \t]*+(?:[-*+]|\d\d?[.)]) |[ \t]++)"
_LIST = compile_lazily(rf"[*:： \r]*+\n(?:\r?\n)?(?:{_ITEM}[^\n]*+\n)*{_ITEM}[^\n]{{0,40}}")


_EXPLICIT_BACK_REFERENCE = compile_lazily(
    r"\W*(?:(?:as|is|was) (?:the|my|our|your|its) (?:\w+ )?$|这个|作为|就?是)"
)
_BACK_REFERENCE = compile_lazily(
    r"""\W{0,4} (?: (?:is|was|as|for|into|(?:that|it)(?:'s|[ ]is))[ ] (?:[\w'-]{1,20}+[ ]){0,5} \W?
                  | (?:这个?|那个?)? (?:就?是|作为|当作?|为) [^，。,]{0,20} | [这那]个
                  | (?:粘贴|复制|填写?|输入)[到进在入] [^，。,]{0,20} )
    | \W{0,3} [ ]? (?:[(（←\#]|<-+|//) [ ]? (?:[\w'-]{1,20}+[ ]|[一-鿿]){0,10}""",
    re.X,
)
_TRIED = compile_lazily(r"(?:\b(?:tried|typed|entered)|试了|试过|输了)(?: \S+ (?:and|or))?$")
_MAX_BACKWARD_GAP_CHARS = 50

_USER_LABEL = compile_lazily(
    r"(?i)(?:user(?:name)?|login|account|email|账号|帐号|账户|用户名?)\W{0,3}(?:and |和|及)?$"
)
PAIR_LABELS = ("login", "cred", "credential", "auth", "wifi", "userpwd")
# The first half of "admin / hunter2". A slash in base64 divides nothing.
_USER = compile_lazily(
    rf"(?!.?[A-Za-z\d+/]{{32}})"
    rf"[{QUOTES}]?[A-Za-z][\w.@+-]{{1,40}}+[{QUOTES}]?(?: ?/ ?|:| [|:] )(?=[^\s/]{{4}})"
)


def skip_user_name(chars: str, label: Label, position: int) -> int:
    """Return the position after "admin / " if `label` introduces a user name and a password."""
    user = _USER.match(chars, position)
    if not user:
        return position
    is_pair = label.word in PAIR_LABELS or _USER_LABEL.search(
        get_line_before(chars, label.start, 16)
    )
    return user.end() if is_pair else position


def ends_with_identifier_noun(preceding: str) -> bool:
    """Whether `preceding` ends in "commit", "the id is" or a similar phrase."""
    return bool(_IDENTIFIER_NOUN.search(_get_subject(preceding)))


def ends_with_other_noun(preceding: str) -> bool:
    return bool(_OTHER_NOUN.search(_get_subject(preceding)))


def _get_subject(preceding: str) -> str:
    return _TRAILING_CONNECTORS.sub("", preceding[-30:])[-16:]


def is_account_name(chars: str, label: Label, value: Value) -> bool:
    """Whether `value` is the name in "wifi Home-5G, password ..."."""
    precedes_name = label.word in ("wifi", "login")
    return precedes_name and bool(_PASSWORD_FOLLOWS.match(chars, value.outer_end))


def is_associated(chars: str, label: Label, gap: str, value: Value, likelihood: Likelihood) -> bool:
    """Whether `value` belongs to the preceding `label`. `gap` is the text between them."""
    label_type = label.type
    if (label_type.is_ambiguous and likelihood < STRONG) or "-----BEGIN " in gap:
        return False
    is_key_id = label.word == "key" and _KEY_ID.fullmatch(value.text)
    if is_key_id and "api" not in get_line_before(chars, label.end, 20).lower():
        return False  # OpenPGP prints fingerprints this way.
    if _is_answer(chars, label, gap, value, likelihood):
        return True
    # Ignore blank lines and a code fence under "the key for staging:".
    effective_gap = (
        gap.partition("\n")[0] if _QUALIFIED.match(gap) and _HEADING.fullmatch(gap) else gap
    )
    preceding = effective_gap.rstrip(DECORATION + "\r")
    has_connector = _has_connector(preceding, value, likelihood)
    if _has_other_subject(effective_gap, preceding, value, has_connector=has_connector):
        return False
    if is_code_like(value.text) and not _STATEMENT.fullmatch(effective_gap):
        return False
    if "\n" in gap:
        return _is_associated_across_lines(chars, label, gap, value, likelihood)
    if preceding == "," and get_line_before(chars, label.start, 2).endswith(("[", ", ")):
        return False  # Two items of a list.
    if ");" in gap:
        return False  # An earlier statement.

    plain_words = " " in value.text or not value.text.strip(ascii_lowercase + "-")
    if value.text.isdigit() or (plain_words and likelihood < STRONG):
        return (
            has_connector and not label_type.is_ambiguous and _is_direct_statement(preceding, value)
        )
    sentence_count = len(_SENTENCE_END.findall(gap))
    is_password = label_type.kind == "password"
    if label_type.is_ambiguous:
        is_sufficient = (
            len(gap) < 30 and has_connector
            if is_password
            else has_connector or has_both_cases(value.text)
        )
        return is_sufficient and not sentence_count
    if sentence_count:
        return sentence_count == 1 and likelihood == STRONG and (has_connector or not is_password)
    is_uuid = not is_password and bool(UUID.fullmatch(value.text))
    return has_connector or likelihood == STRONG or is_uuid


def is_associated_backward(chars: str, label: Label, value: Value, likelihood: Likelihood) -> bool:
    """Whether `value` belongs to a `label` that follows it on the same line."""
    gap, preceding = (
        chars[value.end : label.start],
        get_line_before(chars, value.start, 40).rstrip(DECORATION),
    )
    if re.match(r"[\w.-]+[=:][^=]", value.text) or _has_id_prefix(value):
        return False
    if ends_with_identifier_noun(preceding) or ends_with_other_noun(preceding):
        return False
    if label.type.is_ambiguous and not has_both_cases(value.text):
        return False
    if likelihood < STRONG and not UUID.fullmatch(value.text):
        return (
            bool(_EXPLICIT_BACK_REFERENCE.match(gap))
            and has_digit(value.text)
            and not label.type.is_ambiguous
        )
    if _BACK_REFERENCE.fullmatch(gap):
        return True
    # Without a back reference, only a nearby value with a distinctive format counts.
    if (
        label.type.is_ambiguous
        or len(gap) > _MAX_BACKWARD_GAP_CHARS
        or _SENTENCE_END.search(gap.lstrip("!"))
    ):
        return False
    if label.type.kind == "password":
        tried = _TRIED.search(preceding)
        return bool(tried or re.search(r"[!@$%&]|\*.", value.text)) and has_digit(value.text)
    return (
        has_both_cases(value.text) and not preceding.endswith(("=", ":")) and "/" not in value.text
    )


def _has_connector(preceding: str, value: Value, likelihood: Likelihood) -> bool:
    """Whether `preceding` is empty, or ends in a verb or operator that introduces `value`."""
    if (
        not preceding.strip("?!？！")
        or _CONNECTOR.search(preceding[-12:])
        or preceding.endswith("looks like")
    ):
        return True
    if preceding.endswith(" with"):
        return likelihood == STRONG or len(preceding) < 9
    # Chinese needs no verb between the two.
    is_plausible = len(preceding) < 4 if value.text.isdigit() else re.search(r"\d\d", value.text)
    return bool(is_plausible and _CHINESE_GAP.fullmatch(preceding))


def _is_answer(chars: str, label: Label, gap: str, value: Value, likelihood: Likelihood) -> bool:
    """Whether one chat turn asks for the secret and the next turn contains `value`."""
    turn = _NEXT_TURN.match(gap)
    if not turn or label.type.is_ambiguous or " " in value.text:
        return False
    question = get_line_before(chars, label.start, 40) + " " + gap.partition("\n")[0]
    speaker, reply = turn[0].partition("\n")[2].strip(DECORATION), gap[turn.end() :]
    if not _REQUEST.search(question) or "\n" in reply or len(reply) > 60:
        return False
    if not speaker and not question.rstrip().endswith(tuple("?？吗呢啥少")):
        return False
    reply = reply.rstrip(DECORATION)
    if ends_with_identifier_noun(reply or speaker) or _PREPOSITION.search(reply[-8:]):
        return False
    is_direct = not reply or reply.endswith((",", "，")) or _CONNECTOR.search(reply[-12:])
    return likelihood == STRONG or bool(is_direct and _LINE_END.match(chars, value.outer_end))


def _is_key_like(value: Value) -> bool:
    segment = get_main_segment(value.text)
    return len(value.text) >= 20 and len(segment) >= 12 and has_both_cases(segment)


def _has_id_prefix(value: Value) -> bool:
    return re.split("[_-]", value.text, maxsplit=1)[0] in ID_PREFIXES


def _is_associated_across_lines(
    chars: str, label: Label, gap: str, value: Value, likelihood: Likelihood
) -> bool:
    label_type = label.type
    ends_line = bool(_LINE_END.match(chars, value.outer_end))
    if " " in value.text or (
        "," in value.text and "," in get_line_before(chars, label.start, 80) + gap
    ):
        return False  # A sentence, or a row of CSV.
    is_password = label_type.kind == "password"
    if ends_line and _HEADING.fullmatch(gap):
        if is_password:
            is_name = likelihood < STRONG and not has_digit(value.text) and "_" in value.text
            return not (label_type.is_ambiguous or is_name)
        return len(value.text) >= 20 or not value.text.islower()
    if label_type.is_ambiguous or likelihood < STRONG:
        return False
    # A tool prints a new key on a line of its own, a few lines down.
    is_own_line = not gap.rpartition("\n")[2].strip(DECORATION) and gap.count("\n") <= 4
    is_key = not is_password and has_both_cases(value.text)
    return (is_key and is_own_line and ends_line) or bool(_LIST.fullmatch(gap))


def _is_direct_statement(preceding: str, value: Value) -> bool:
    """Whether the text reads like "the password is ...", which digits and words require."""
    if _SENTENCE_END.search(preceding) or len(preceding) > 40:
        return False
    if not value.text.isdigit():
        return preceding.endswith(_COPULAS) or (not preceding and value.is_quoted)
    is_year = len(value.text) == 4 and value.text[:2] in ("19", "20")
    if is_year and not re.fullmatch(r"\W*(?:is|是|为)\W*", preceding):
        return False
    return not _CLAUSE_BREAK.search(preceding.strip("|")) and not preceding.endswith((">=", "<="))


def _has_other_subject(gap: str, preceding: str, value: Value, *, has_connector: bool) -> bool:
    """Whether `gap` assigns `value` to something other than the label."""
    field = _FIELD.search(gap[-60:])
    if field and not re.fullmatch(VALUE_FIELD_NAMES, field[1]):
        return True
    new_clause = _CLAUSE_BREAK.search(gap) or _SENTENCE_END.search(gap)
    # In "the password for my Apple ID is", the noun only qualifies the label.
    if has_connector and not new_clause and _QUALIFIED.search(gap):
        return False
    if not has_connector and _has_id_prefix(value):
        return True
    if _is_key_like(value):
        return ends_with_identifier_noun(preceding) and not _LOCATION.search(preceding)
    if ends_with_identifier_noun(preceding):
        return True
    if has_connector:
        return bool(new_clause) and ends_with_other_noun(preceding)
    if _GIT_HASH.fullmatch(value.text) and not value.is_quoted and re.search(r"[a-z] \(?$", gap):
        return True
    if _COMPOUND_NOUN_CLAUSE.fullmatch(gap) and _DIGEST_OR_NAME.fullmatch(value.text):
        return True
    return ends_with_other_noun(preceding) or bool(_PREPOSITION.search(preceding[-8:]))
