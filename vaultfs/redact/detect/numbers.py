"""Finds ID, card and phone numbers by their checksum, layout and label."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, cast

from vaultfs.core.kinds import Kind
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.tables import ColumnHeaders
from vaultfs.redact.detect.text import NormalizedText, Span, get_line_after, get_line_before
from vaultfs.redact.detect.vocabulary import join_words

_GAP = r"(?:[ .-]|\)[ ]?|[ -]?\(|–|）|（)"
_BREAK = r"(?:[ -]|–|\)|）){1,2}"
# Every layout of a personal number has one of these. Dates, times and IP addresses have none.
_ENOUGH_DIGITS = (
    rf"\d{{9}}|\d+{_GAP}{{1,2}}\d{{7}}|\d{{3}}(?:{_BREAK}\d{{2,4}}{_BREAK}\d\d|\.\d{{2,4}}\.\d{{4}})"
    rf"|\d{{4,}}(?:{_BREAK}\d{{3}}|\.\d{{4}}\.\d)|\d+(?:{_BREAK}\d{{2,4}}){{4}}|\d+(?:\.\d\d){{4}}"
)
_TWO_GROUPS = rf"\d{{3}}{_BREAK}(?:\d{{4}}(?:\D|$)|\d{{6}})"
# After a quote and a space, two groups are the status and the size in a web server's log.
PREFILTER = PrefilterPattern(
    rf"(?m)(?:^|[^A-Za-z\d\n])(?:{_ENOUGH_DIGITS})|\+\d\d?\d?[ (-]"
    rf"|(?:^ ?|[^A-Za-z\d\n ]|[^\x22\n] ){_TWO_GROUPS}"
)
CVV_PREFILTER = PrefilterPattern("(?i:cv[vc])|安全码")
_CVV = compile_lazily(r"(?:\b(?i:cv[vc]2?)|安全码)\W{0,4}(?:is |是)?(\d{3,4})\b")
# The group "field" matches a run that ends a cell or a field, and has a phone number's length.
_RUN = compile_lazily(
    rf"""[\d(（+] (?<![A-Za-z\d].) (?=[\d ().+（）–-]{{6}})
    (?!\d{{3}}-[01]\d-[0-3]\d[,;"T\r\n]) (?:
      (?<![-+./_].) (?<!\d:.) (?=[\d ().-]{{9,19}}+ [,;|"\t\r\nx])
      (?!234567 | \d\d\d[-.]\d\d[-.] | (?<=[84])00 | \d?\d?\.\d\d?\d?\.\d\d?\d?\.
        | 1?[ (.-]*+8(?:00|33|44|55|66|77|88))
      (?P<field> \d{{9,14}}+ | \d{{2,3}}+[).-][ ]?\d{{3,4}}+[ .-]\d{{4}}
        | (?:[ ().-]{{0,2}}+\d){{9,14}}+ )
      (?![ ().-]{{0,2}}\d)
    | (?: (?<=\d) | (?:(?<=[(（])\+)? [(（]? \d ) \d{{0,29}}+ (?:{_GAP}{{1,2}}\d{{1,30}}+){{0,200}}
      (?:[Xx](?![\dx]))? )""",
    re.X,
)
_GROUP = compile_lazily(r"[(（]?\+?[(（]?\d+[Xx]?")
_NO_DIGIT = compile_lazily(r"[^\dX]")
_MAX_GROUPS = 7
_CANDIDATE = compile_lazily(rf"{_ENOUGH_DIGITS}|{_TWO_GROUPS}|\+\d\d?\d?[ (-]")
_DATE = r"(?:19|20)\d\d[-.][01]?\d[-.][0-3]?\d|[0-3]?\d[-.][0-3]?\d[-.](?:19|20)\d\d"
_NOT_PERSONAL = compile_lazily(
    rf"""[(+]? (?: (?:{_DATE})(?!\d).* | \d+\.\d+(?:[ -].*)? | \d{{1,3}}(?:\.\d{{1,3}}){{3}}
                 | (?:19|20)\d\d[01]\d[0-3]\d(?:[ -]?\d{{4}}(?:\d\d)?)? )""",
    re.X,
)
_YEAR = r"(?:1\d|20)\d\d"
_DATE_OR_YEARS = compile_lazily(rf"\(?(?:{_DATE})(?:[ -]\d{{1,4}})?|\(?{_YEAR}[-–]{_YEAR}")
_JOINED_BEFORE = compile_lazily(r"(?:[A-Za-z\d][-_.]|(?<!xx)[!-~]/|[#$¥€£^@%~_]|\d:)$")
# A minus sign, the middle of a code such as CVE-2022-4450, or decimals.
_NO_SEPARATOR = compile_lazily(r"(?:[A-Z]{2}-|[\s:,\[]-|\d[-_.:]|^-)$")
_JOINED_AFTER = compile_lazily(
    r"(?!x\d|ext|[Xx]{4})[A-Za-z_@%]|[-.:]\d|-[A-Za-z]{0,20}\d|\.[a-z]{2,4}\b"
    r"| ?(?:[元亿]|万(?![一达])|毫秒|字节|美元)"
    r"| (?:bytes|ms|ns|rpm|Hz|mm|px"
    r"|rows|times|views|users|downloads|records|tokens|requests|USD|CNY|RMB)\b"
)

_RESIDENT_ID = compile_lazily(
    r"[1-8]\d{5}[ -]?(?:19|20)\d\d[ -]?(?:0[1-9]|1[0-2])[0-3]\d[ -]?\d{3}[\dXx]"
)
_OLD_RESIDENT_ID = compile_lazily(r"[1-8]\d{7}(?:0[1-9]|1[0-2])[0-3]\d{4}")
_SSN = compile_lazily(r"(?!000|666)\d{3}([ .–-]?)(?!00)\d\d\1(?!0000)\d{4}")
_CARD_LAYOUT = compile_lazily(
    r"\d{13,19}|\d{4}([ .–-])(?:\d{4}\1\d{4}\1\d{1,7}(?:\1\d{1,3})?|\d{6}\1\d{4,5})|\d{6} \d{13}"
)
_CARD_ISSUER = compile_lazily(
    r"(?:4\d|5[1-5]|2[2-7]|35|6[045])\d{14}|3[47]\d{13}|3[068]\d{12}|62\d{14,17}"
)

_CHINESE_MOBILE = compile_lazily(
    r"(?:(?:00)?86[ -]?)?1[3-9]\d(?:[ -]?\d{4}[ -]?\d{4}| \d{3} \d{5})"
)
# Sizes and amounts of 13 to 19 billion look like a Chinese mobile number.
_ROUND_UNITS = (4096, 100_000)
# Chinese landlines, North American numbers in brackets, and British numbers.
_DISTINCTIVE_LAYOUT = compile_lazily(
    r"""[(（]? 0(?:10|2\d|[3-9]\d\d(?!-\d{4}-)) (?:-|[)）][ ]?) [2-9]\d{2,3} [ -]? \d{4}
    | (?:1[ .-]?)? \([2-9]\d\d\)[ -]?\d{3}[ .–-]?\d{4}
    | 07\d{3}[ ]\d{3}[ ]?\d{3} | 020[ ]\d{4}[ ]\d{4}""",
    re.X,
)
_AMERICAN_PHONE = compile_lazily(r"(?:1[ .-]?)?([2-9]\d\d)([ .–-])([2-9]\d\d)\2(\d{4})")
_TOLL_FREE = compile_lazily(r"1?8(?:00|33|44|55|66|77|88)\d{7}|400\d{7}")
# Ungrouped, local, or in groups of at most eight digits.
_LABELLED_PHONE = compile_lazily(
    r"0\d{9,11}|1?[2-9]\d\d[2-9]\d{6}|[2-9]\d{2,3}[ -]\d{4}(?<!000)"
    r"|(?!.*\d{11})(?=.*\D)(?:\D*\d){9,}"
)
# Evidence of a person: Chinese text or a name beside the number, or an address, maybe redacted.
_CONTACT_BEFORE = compile_lazily(
    r"(?:[一-鿿]|(?:[A-Z][a-z]+\.?|^\s*[-*]) [A-Z][a-z]+|\]\])(?:[^A-Za-z]|[A-Z](?!\w))*$"
    r"|\w@\w|x{4}"
)
_CONTACT_AFTER = compile_lazily(r"[^\n]{0,60}?(?:\w@\w|x{4})")
_CHINESE_AFTER = compile_lazily(r"[^A-Za-z\n]{0,30}[一-鿿]")
_MOBILE_LIST = compile_lazily(r"(?:1[3-9]\d{9}\W{1,4}){2}1[3-9]\d{9}")
_HEX_GROUP = compile_lazily(r"\b[\dA-F]{4}\s$")


def find_numbers(text: NormalizedText) -> Iterator[Span]:
    chars, previous_end = text.chars, -1
    headers = ColumnHeaders(chars)
    for code in text.find_matches(CVV_PREFILTER, _CVV):
        yield *code.span(1), "card", 0
    for run in text.find_matches(PREFILTER, _RUN, joins_lines=True):
        start, end = run.span()
        if run.lastindex and _is_phone_field(chars, start, end, headers):
            yield start, end, "phone", 0
        elif end - start > 6 and not _DATE_OR_YEARS.fullmatch(run[0]) and _CANDIDATE.search(run[0]):
            # In 138…/139…, a slash after a detected number is a separator, not part of a path.
            preceding = "" if start - 1 == previous_end else get_line_before(chars, start, 4)
            for span in _find_in_run(chars, run, preceding, headers):
                previous_end = span[1]
                yield span


def _is_phone_field(chars: str, start: int, end: int, headers: ColumnHeaders) -> bool:
    """The fast path for contact lists: whether the field, column or row marks a phone number."""
    if ":" in chars[start - 3 : start]:
        return _is_phone_name(get_line_before(chars, start, 16))
    if header := headers.get_header(start):
        return _is_phone_name(header)
    return bool(_HEADERLESS_CELL.match(chars, start, end)) and (
        "@" in get_line_after(chars, start, 60) or "@" in get_line_before(chars, start, 48)
    )


@lru_cache(maxsize=4096)
def _is_phone_name(name: str) -> bool:
    return bool(_PHONE_NAME.search(name))


def _find_in_run(
    chars: str, run: re.Match[str], preceding: str, headers: ColumnHeaders
) -> Iterator[Span]:
    """Yield the numbers in a `run` of digit groups, which may hold several, or a date too."""
    if _NO_SEPARATOR.search(preceding) and " " not in run[0]:
        return
    candidates = list(_iter_candidates(chars, run))
    if not candidates:
        return
    label = _find_number_label(chars, run.start(), headers)
    is_joined = _JOINED_BEFORE.search(preceding) and label in (None, "contact", "id", "other")
    previous_end = run.start() + bool(is_joined or _NO_SEPARATOR.search(preceding))
    for start, end, has_adjacent_group in candidates:
        # Four groups of a longer number, such as a parcel's, pass a checksum one time in ten.
        if start < previous_end or (has_adjacent_group and label in (None, "contact")):
            continue
        if kind := _classify_number(
            chars[start:end], label, is_whole=end - start >= len(run[0]) - 1
        ):
            yield (start, end, kind, 0)
            previous_end = end


def _iter_candidates(chars: str, run: re.Match[str]) -> Iterator[tuple[int, int, bool]]:
    """Yield each range of groups that could be a number, and whether four digits adjoin it."""
    groups = [group.span() for group in _GROUP.finditer(chars, *run.span())]
    can_end = [not _JOINED_AFTER.match(chars, end) for _, end in groups]
    is_four_digits = [
        bool(_HEX_GROUP.search(chars, max(run.start() - 5, 0), run.start())),
        *(end - start == 4 for start, end in groups),
        False,
    ]
    for first, (start, first_end) in enumerate(groups):
        if first and (chars[start - 1] != " " or (first_end - start < 3 and chars[start] != "+")):
            continue
        for last in reversed(range(first, min(first + _MAX_GROUPS, len(groups)))):
            end = groups[last][1]
            if not can_end[last] or not 7 <= end - start <= 26:
                continue
            number = chars[start:end]
            open_brackets = (
                number.count("(") + number.count("（") - number.count(")") - number.count("）")
            )
            if open_brackets < 0 or (open_brackets and number[0] not in "(（"):
                continue
            if not _NOT_PERSONAL.fullmatch(number):
                yield (
                    start + open_brackets,
                    end,
                    " " in number and (is_four_digits[first] or is_four_digits[last + 2]),
                )


def _classify_number(number: str, label: NumberLabel | None, *, is_whole: bool) -> Kind | None:
    digits = _NO_DIGIT.sub("", number.upper())
    if label == "other":
        return None
    if _is_national_id(number, digits, label):
        return "national_id"
    if label == "id" or not digits.isdigit() or len(set(digits)) == 1:
        return None
    if _is_card(number, digits, is_labelled=label == "card", is_whole=is_whole):
        return "card"
    return "phone" if _is_phone(number, digits, label, is_whole=is_whole) else None


# The libraries below are imported on first use: each loads as slowly as the whole detector.


def _is_national_id(number: str, digits: str, label: NumberLabel | None) -> bool:
    is_labelled = label == "national_id"
    if _RESIDENT_ID.fullmatch(number):
        from stdnum.iso7064 import mod_11_2

        return is_labelled or bool(mod_11_2.is_valid(digits))
    if _SSN.fullmatch(number):
        return is_labelled or (number[3] == "-" and number < "9")
    return is_labelled and bool(_OLD_RESIDENT_ID.fullmatch(number))


def _is_card(number: str, digits: str, *, is_labelled: bool, is_whole: bool) -> bool:
    if not _CARD_LAYOUT.fullmatch(number) or len(digits) > 19:
        return False
    from stdnum import luhn

    evidence = [luhn.is_valid(digits), _CARD_ISSUER.fullmatch(digits), is_labelled and is_whole]
    return sum(map(bool, evidence)) >= 2


def _is_phone(number: str, digits: str, label: NumberLabel | None, *, is_whole: bool) -> bool:
    """Without a label, `number` needs a layout that only phones have, or a person beside it."""
    is_labelled = label == "phone"
    if not 7 <= len(digits) <= 15:
        return False
    if _CHINESE_MOBILE.fullmatch(number):
        has_evidence = label == "contact" or number != digits or len(digits) > 11
        return is_labelled or (has_evidence and all(int(digits) % unit for unit in _ROUND_UNITS))
    if _TOLL_FREE.fullmatch(digits) and not (number.startswith("+") and digits[0] != "1"):
        return False
    if "+" in number:
        is_grouped = not number[1:].isdigit()
        return _is_international(digits, accept_possible=is_whole and (is_labelled or is_grouped))
    if _DISTINCTIVE_LAYOUT.fullmatch(number):
        return True
    if american := _AMERICAN_PHONE.fullmatch(number):
        # Three round numbers in a row are sizes.
        is_round = all(
            int(group) % 32 == 0 or group[-1] == "0" for group in american.group(1, 3, 4)
        )
        has_evidence = american[2] != " " or (is_whole and label == "contact")
        return is_labelled or (has_evidence and not is_round)
    return is_labelled and is_whole and bool(_LABELLED_PHONE.fullmatch(number))


def _is_international(digits: str, *, accept_possible: bool) -> bool:
    import phonenumbers

    if len(digits) < 9:
        return False
    try:
        parsed = phonenumbers.parse("+" + digits)
    except phonenumbers.NumberParseException:
        return False
    return phonenumbers.is_valid_number(parsed) or (
        accept_possible and len(set(digits[-6:])) > 1 and phonenumbers.is_possible_number(parsed)
    )


NumberLabel = Literal["phone", "card", "national_id", "id", "other", "contact"]

_LABEL_WORDS: dict[NumberLabel, tuple[str, str]] = {
    "phone": (
        r"""phone telephone cellphone tel mobile mob cell call called calling text texted sms fax
        dial ring whatsapp wechat signal contact reach reached landline voicemail msisdn ph
        direct\sline
        (?:my|his|her|their|new|home|work|office|s)\snumber""",
        "电话 電話 手机 手機 座机 联系 聯絡 致电 拨打 拨 来电 传真 微信 短信 ☎ 📞 📱",
    ),
    "card": (
        "card visa mastercard amex discover unionpay jcb debit credit cc pan",
        "卡号 卡號 银行卡 信用卡 储蓄卡 借记卡 工资卡 银联 收款账号 银行账号 行卡",
    ),
    "national_id": (
        r"ssn ss social social\ssecurity itin tin taxpayer national[\s_]id id[\s_]?card",
        "身份证 身份證 证件 身份号 社会安全",
    ),
    "id": ("id", "编号"),
    "other": (
        r"""order tracking invoice isbn imei iccid ean upc gtin barcode sku serial uid pid ref
        reference ticket transaction txn timestamp ts epoch time build version part model seed size
        count total amount offset trace run job receipt confirmation shipment parcel patent doi
        bytes memory snowflake case policy item lot batch nonce checksum pnr tweet meeting
        port cost\scent(?:er|re)""",
        """订单 单号 流水 运单 快递 工单 发票 条码 条形码 序列号 时间戳 批次 货号 型号 金额 营收
        学号 工号 合同 交易 代码 版本 税号 会议""",
    ),
}
_ANY_LABEL = "|".join(
    rf"(?P<{label}>{join_words(english)}s?(?:[ _-]?(?:id|no|num|number))?(?![a-z(])"
    rf"|{join_words(chinese)})"
    for label, (english, chinese) in _LABEL_WORDS.items()
)
_LABELS = compile_lazily(rf"(?:(?<![a-z])(?=[a-z])|(?=[^\0-~]))(?:{_ANY_LABEL})")
_CAMEL = compile_lazily(r"(?<=[a-z])(?=[A-Z])")
_CONTACT_RECORD = compile_lazily(r"@[\w-]+(?:\.[a-z]+)+[\"' ]*[,;|\t][\"' ]*$")
_PHONE_NAME = compile_lazily(
    r"(?:phone|\btel|mobile|\bcell|电话|手机)(?:[ _-]?(?:number|no|\d)|号码?)?"
    r"(?: - value)?[\W_]{0,5}$",
    re.I,
)
_HEADERLESS_CELL = compile_lazily(
    r'(?<=[,;\t"])(?:\+\d|\(\d{3}\)|[2-9]\d\d[.-]\d{3}[.-]|1[3-9]\d[ -]?\d{4}[ -]?\d{4}$)'
)
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)
_MAX_LABEL_DISTANCE_CHARS = 48
# Labels such as "order" apply only to the adjacent number or list of numbers.
_ADJACENT_GAP = compile_lazily(
    r"[^A-Za-z一-鿿\d]{0,8}(?:(?:is|was|[号码是为]{1,3})\W{0,4})?|[\d ,、/-]+(?:and |和)?"
)


def _find_number_label(chars: str, start: int, headers: ColumnHeaders) -> NumberLabel | None:
    """Return the type that the preceding words or the column header give the number at `start`."""
    preceding = get_line_before(chars, start, _MAX_LABEL_DISTANCE_CHARS)
    labels = _match_labels(preceding.translate(_DIGITS_TO_ZERO))
    if not (labels and _ADJACENT_GAP.fullmatch(labels[-1].string, labels[-1].end())):
        labels = [label for label in labels if label.lastgroup not in ("id", "other")]
        labels += _match_labels(
            headers.get_header(start) or _get_line_above(chars, start, preceding)
        )
    if labels:
        return cast(NumberLabel, labels[-1].lastgroup)
    if _CONTACT_RECORD.search(preceding):
        return "phone"
    is_contact = (
        _CONTACT_BEFORE.search(preceding)
        or _CONTACT_AFTER.match(chars, start)
        or _MOBILE_LIST.search(chars, max(start - 30, 0), start + 41)
        or (not re.search("[A-Za-z]", preceding) and _CHINESE_AFTER.match(chars, start))
    )
    return "contact" if is_contact else None


@lru_cache(maxsize=4096)
def _match_labels(chars: str) -> list[re.Match[str]]:
    return list(_LABELS.finditer(_CAMEL.sub("_", chars).lower()))


def _get_line_above(chars: str, start: int, preceding: str) -> str:
    """Return the previous line if it ends in a colon and the number starts its own line."""
    if preceding.strip(" \t-*>`") or start == len(preceding):
        return ""
    above = get_line_before(chars, start - len(preceding) - 1, _MAX_LABEL_DISTANCE_CHARS)
    return above if above.rstrip("* \r").endswith((":", "：")) else ""
