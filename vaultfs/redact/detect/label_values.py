"""Finds the value of a label: assigned to it, in its table column, or in the prose around it.

The weaker the association between label and value, the higher the required likelihood.
"""

import re
from collections.abc import Iterator

from vaultfs.redact.detect.label_association import is_account_name, skip_user_name
from vaultfs.redact.detect.label_prefilter import find_stems
from vaultfs.redact.detect.label_prose import find_in_prose
from vaultfs.redact.detect.labels import Label, LabelType, read_label
from vaultfs.redact.detect.lexical import has_digit, is_mask, split_words
from vaultfs.redact.detect.likelihood import LIKELY, POSSIBLE, STRONG, is_resource_name
from vaultfs.redact.detect.patterns import compile_lazily
from vaultfs.redact.detect.structure import is_structure
from vaultfs.redact.detect.tables import parse_table
from vaultfs.redact.detect.text import QUOTES, NormalizedText, Span, get_line_after, get_line_before
from vaultfs.redact.detect.values import Value, is_quantity, read_value
from vaultfs.redact.detect.vocabulary import COMMON_WORDS

_QUOTE = f"[{QUOTES}]"
_NEXT_FIELD = rf"""
      {_QUOTE}?,? \s{{1,40}} {_QUOTE}? (?i:value|default) {_QUOTE}? [ ]? [:=]  # name: K, value: V
    | {_QUOTE} [ ]\{{ [^{{}}]{{0,160}}? \b(?:default|value) [ ]{{1,12}} =    # Terraform
    | </\w{{1,20}}> \s{{0,40}} <\w{{1,20}}> | {_QUOTE}> | >(?![@:/])(?:<!\[CDATA\[)?  # XML
    | \)? [ ] (?:\?\?|\|\||or) (?=[ ]{_QUOTE})                            # a default
    | {_QUOTE}, (?=[ ]?{_QUOTE}[^\s{QUOTES}]{{1,200}}{_QUOTE}[ ]?\)) | \((?={_QUOTE})    # arguments
    | (?<=[A-Z]{{2}}), (?=[ ]?{_QUOTE}[^\s{QUOTES}]{{1,200}}{_QUOTE}[ ]?[,)])  # after a constant
"""
_OPERATOR = rf"""
    (?: [{QUOTES}*_\]）)】」”]{{0,4}} | </\w{{1,6}}> )
    (?: [ ]? [(（] [^()（）\n]{{1,40}} [)）] [*]{{0,2}} )?  # a remark
    (?: :[ ]?&?[A-Za-z]{{3,12}} (?=[ ]=) )?  # a type
    [ \t]{{0,40}}+ (?P<sign> := | :-(?=\w) | => | ===? | ::?(?!\?) | = | ： | ＝ | -> | → | \| )
"""
_ASSIGNMENT = compile_lazily(
    rf"""(?: {_NEXT_FIELD} | {_OPERATOR} )
    (?: \*\* (?=[ \t]|[^*\s]{{1,200}}+(?:\s|$)) | [*_](?=[ ]) | </\w{{1,6}}> )?  # end of emphasis
    [ \t\u3000]{{0,40}}+
    (?: (?i:bearer|token|basic|bot|api-?key|sso-key|ssws|key)[ ] | [brf](?={_QUOTE}) )?
    """,
    re.X,
)
# A label that is set to a count or a switch has no secret: "max_tokens": 4096. Nor has one that
# minified code uses in an expression or sets to a variable. This test is faster than read_label.
_NO_VALUE = compile_lazily(
    rf"""(?: (?<=okens){_QUOTE}?[ ]?[:=][ ]?\d{{1,9}}
      | {_QUOTE}?[ ]?[:=][ ]?(?:\d{{1,3}}|true|false|null|None) ) [,}})\r\n]
    | (?<=[Kk]ey|eys|ken|ens|uth) [A-Za-z]{{0,24}}+
      (?: [)}}][(){{}}.,;?&|] | && | \|\| | [!=]== | \?\. | :! | ,[a-z][=,)]
        | (?:[:=(.] [A-Za-z]{{1,4}}+ (?:\.[A-Za-z_]++)*+ | \.[a-z]++ | \() [,;)}}(] )""",
    re.X,
)
# After a name in code or data: an assignment, a call, an attribute, or an XML element's content.
_CODE_AFTER_NAME = compile_lazily(
    rf"""=\S | {_QUOTE}:[ ]?[^\s{{\[] | (?i:(?<=login)):[ ]?\S+\r?(?:\n|$)
    | (?<=[A-Za-z]) (?: \([\w*]+[=,] | (?:\.(?!txt)|__)[a-z]{{2}} | >[^<\n]{{1,200}}</ )""",
    re.X,
)
_CODE_PUNCTUATION = compile_lazily(r"[({,;!&|=?:][(){},;&|=?:.\[][!-~]")
_LINE_END = compile_lazily(r"[ \t]{0,40}(?:$|[\r\n|。，；]|#[ ]|</)")
_CODE_BEFORE = compile_lazily(r"[(,.]\s?$|\b(?:const|let|var|val|if|def|final|String|return) ")
_PHRASE = compile_lazily(r"[a-z]{2,12}(?: [a-z]{2,12}){2,23}(?=[ \t]{0,9}\.?(?:$|[\r\n|])|\.?\")")
_IS = compile_lazily(r" is |[是为]")
_LAST_WORD = compile_lazily(r"(?!un|in|non)[a-z]{6,40}(?:\.?\r?(?:\n|$)|\. |[。，])")
_WORDY_LITERAL = compile_lazily(r"(?=.*[a-z])[\w-]{12,64}")
_INSTRUCTION = compile_lazily(r"see|ask|same|use|check|the|\w+ed")
_ARROWS = ("->", "→")
_MIN_SEED_WORDS = 12
_FIRST_FIELD = compile_lazily(r"[\w.-]{1,60}=[^=\s]|[TS]:")
_MAX_SKIPPED = 4  # A label reads past at most this many labels, so that no text is read many times.
_ASSIGNED_RANK = 3


def find_labelled_values(text: NormalizedText) -> Iterator[Span]:
    line_labels: list[Label] = []
    stems = find_stems(text)
    for index, stem in enumerate(stems):
        chars, position = text.chars, stem.start()
        if line_labels and position < line_labels[-1].end:
            continue
        label = None if _NO_VALUE.match(chars, stem.end()) else read_label(chars, stem)
        if not label:
            continue
        if line_labels and chars.find("\n", line_labels[-1].end, position) >= 0:
            yield from _find_in_columns(chars, line_labels)
            line_labels = []
        line_labels.append(label)
        assignment = _ASSIGNMENT.match(chars, label.end)
        value = _read_assigned_value(chars, label, assignment) if assignment else None
        value = value or _read_stated_words(chars, label)
        if value and not is_mask(value.text):
            yield (value.start, value.end, label.type.kind, _ASSIGNED_RANK)
        if not _is_in_code(chars, label):
            yield from find_in_prose(chars, label, value, *_get_scope(chars, label, stems, index))
    if line_labels:
        yield from _find_in_columns(text.chars, line_labels)


def _get_scope(chars: str, label: Label, stems: list[re.Match[str]], index: int) -> tuple[int, int]:
    """Return the range in which prose can give a value to `label`, whose stem is `stems[index]`."""
    first, last = index - _MAX_SKIPPED, index + _MAX_SKIPPED
    end = stems[last].start() if last < len(stems) else len(chars)
    if chars.startswith(" = ", label.end):  # A setting ends with its line.
        end = min(end, label.end + len(get_line_after(chars, label.end)))
    return stems[first].end() if first >= 0 else 0, end


def _is_in_code(chars: str, label: Label) -> bool:
    """Whether `label` is a name in code or data, which has no value other than its assignment."""
    start, end = label.start, label.end
    return bool(
        _CODE_AFTER_NAME.match(chars, end)
        or (start and _CODE_PUNCTUATION.match(chars[start - 1] + chars[end : end + 2]))
    )


def _read_assigned_value(chars: str, label: Label, assignment: re.Match[str]) -> Value | None:
    """Return the secret or mask that follows `assignment`."""
    if label.type.is_plain_password and (phrase := _read_phrase(chars, assignment.end(), label)):
        return phrase
    preceding = get_line_before(chars, label.start, 40)
    position = skip_user_name(chars, label, assignment.end())
    if label.word == "login" and position == assignment.end():
        return None  # Only a user name.
    if assignment["sign"] == "|" and "|" not in preceding and preceding.strip():
        return None  # A shell pipe, not a table.
    if label.word in ("cookie", "wifi") and _FIRST_FIELD.match(chars, position):
        return None  # A list of fields, which syntax_contexts parses.
    in_query = preceding.endswith(("?", "&")) and assignment[0] == "="
    value = read_value(chars, position, in_query=in_query)
    if not value or is_mask(value.text):
        return value
    likelihood = label.type.rate(value.text)
    if label.type.is_ambiguous:
        is_setting = in_query or (label.word == "pass" and assignment["sign"] != "|")
        min_likelihood = LIKELY if is_setting else STRONG
        is_secret = likelihood >= min_likelihood and not (
            value.text.isdigit() or is_account_name(chars, label, value)
        )
    elif likelihood < LIKELY and not _accepts_plain_value(chars, label, assignment, value):
        is_secret = False
    elif not likelihood:
        is_secret = _is_literal(chars, label, assignment, value)
    elif value.is_quoted or likelihood == STRONG:
        is_secret = True
    elif is_quantity(chars, value) or _is_variable(preceding, assignment, value):
        is_secret = False
    else:  # A plain word may be the start of a sentence.
        ends_line = bool(_LINE_END.match(chars, value.end))
        is_secret = likelihood == LIKELY or ends_line or assignment[0] == "="
    return value if is_secret else None


def _accepts_plain_value(chars: str, label: Label, assignment: re.Match[str], value: Value) -> bool:
    """Whether the syntax alone shows that `value`, which resembles no secret, is the label's."""
    sign = assignment["sign"]
    if sign == "|" and not get_line_before(chars, label.start).lstrip(" \t>").startswith("|"):
        return has_digit(value.text)
    if label.type.kind == "password":
        return sign not in _ARROWS or bool(_LINE_END.match(chars, value.outer_end))
    # In prose, a cell or a code span after "credentials" is usually the name of a setting.
    is_prose = sign in ("|", *_ARROWS) or chars.startswith("`", value.end)
    return not is_prose or (has_digit(value.text) and "/" not in value.text)


def _is_variable(preceding: str, assignment: re.Match[str], value: Value) -> bool:
    """Whether the unquoted `value` is a name in a statement, or in an indented object literal."""
    if not value.text.isidentifier() or has_digit(value.text):
        return False
    if assignment["sign"] in ("=", "==", ":=") and _CODE_BEFORE.search(preceding):
        return True
    return preceding.startswith("  ") and len(split_words(value.text)) > 1


def _is_literal(chars: str, label: Label, assignment: re.Match[str], value: Value) -> bool:
    """Whether a `value` such as MySecretPassword is in a position where no variable can be."""
    name, text = chars[label.start : label.end], value.text
    if not (label.type.kind == "password" or label.type.is_user_chosen) or text == name:
        return False
    if label.word == "pin":
        return False  # A PIN is a number.
    if not _WORDY_LITERAL.fullmatch(text) or is_structure(text) or is_resource_name(text):
        return False
    if assignment[0] == "=" and name.isupper():
        return bool(_LINE_END.match(chars, value.outer_end))
    return value.is_quoted and (text[0].isupper() or has_digit(text))


def _read_stated_words(chars: str, label: Label) -> Value | None:
    """Return the plain word or words of "the password is sunshine"."""
    if label.type != LabelType("password") or not (verb := _IS.match(chars, label.end)):
        return None
    if label.word == "passphrase" and (phrase := _read_phrase(chars, verb.end(), label)):
        return phrase
    value = read_value(chars, verb.end())
    if not value or not label.type.rate(value.text):
        return None
    is_last_word = _LAST_WORD.match(chars, value.start)
    return value if is_last_word or (value.is_quoted and value.text.isalpha()) else None


def _read_phrase(chars: str, position: int, label: Label) -> Value | None:
    """Return the unquoted passphrase of several words at `position`."""
    match = _PHRASE.match(chars, position)
    if not match:
        return None
    words = match[0].split()
    if len(words) < (3 if label.word == "passphrase" else 4):
        return None
    common_count = sum(word in COMMON_WORDS for word in words)
    is_seed = len(words) >= _MIN_SEED_WORDS and min(map(len, words)) > 2 and "the" not in words
    if not is_seed and (
        label.type.value_pattern
        or common_count * 4 > len(words)
        or _INSTRUCTION.fullmatch(words[0])
    ):
        return None
    return Value(*match.span(), match[0])


def _find_in_columns(chars: str, line_labels: list[Label]) -> Iterator[Span]:
    """If the line is a table header, yield the secrets in the columns of `line_labels`."""
    line_start = line_labels[0].start - len(get_line_before(chars, line_labels[0].start))
    table = parse_table(chars, line_start)
    if not table:
        return
    columns = {
        table.get_column_index(chars, line_start, label.start): label.type._replace(
            is_ambiguous=label.type.is_ambiguous and label.word != "pass"
        )
        for label in line_labels
    }
    for cells in table.iter_rows(chars):
        for column, label_type in columns.items():
            if column >= len(cells) or not (value := read_value(chars, cells[column][0])):
                continue
            cell_end = cells[column][1]
            if value.end > cell_end:
                value = Value(value.start, cell_end, chars[value.start : cell_end])
            fills_cell = not get_line_after(chars, value.end, max(cell_end - value.end, 0)).strip(
                QUOTES + "* "
            )
            min_likelihood = POSSIBLE if fills_cell and table.is_markdown else LIKELY
            if label_type.rate(value.text) >= (
                STRONG if label_type.is_ambiguous else min_likelihood
            ):
                yield (value.start, value.end, label_type.kind, _ASSIGNED_RANK)
