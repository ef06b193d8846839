"""Recognises syntax that is never a secret value, whatever label is near it."""

import re
from collections.abc import Iterator

from vaultfs.redact.detect.lexical import (
    MAX_SAMPLE_CHARS,
    SECRET_NAME,
    VARIABLE,
    has_both_cases,
    has_digit,
    is_random,
    is_sample_value,
)
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.text import get_line_before
from vaultfs.redact.detect.vocabulary import FILE_EXTENSIONS

_LINE_BREAK = r"(?:(?:\r?\n|(?:\\r)?\\n)[ \t>]*){1,2}"
_BASE64 = "[A-Za-z0-9+/]"
_ASCII85 = "[!-uz]"
_SVG_ATTRIBUTE = r"""\b(?:d=\\?["'][Mm]|points=\\?["'])[\d\s.-]"""
_BLOCK_START = PrefilterPattern(
    rf";base64,|{_SVG_ATTRIBUTE}|(?m:^|[^\w+/-])[\w+/-]{{300}}"
    rf"|(?m:^|\\n|[ \t\"]|<~)(?:{_BASE64}{{60,}}{_LINE_BREAK}|{_ASCII85}{{60,}}\r?\n)"
)
_ENCODED_BLOCK = re.compile(
    rf""";base64, {_BASE64}*+
    | {_SVG_ATTRIBUTE} (?:[\d\s.,-]++|[ACHLMQSTVZacehlmqstvz])*+
    | (?:\\n|[ \t"])?+ (?P<base64> (?:{_BASE64}{{60,}}+ {_LINE_BREAK}){{2,}}+ )
      (?: {_BASE64}++ =*+ (?=[\r\n"\\<]|$) )?
    | [^\w+/-]?+ (?P<long> [\w+/-]{{16385,}}+ )
    | (?:[ \t]|<~)?+ (?P<ascii85> (?:{_ASCII85}{{60,}}+ \r?\n[ ]?)++ )
      (?: {_ASCII85}++ (?=[\r\n~]|$) )?
    """.encode(),
    re.X,
)
_BASE64_LINE = re.compile(rf"(?<!\\){_BASE64}{{60,}}+".encode())
_ASCII85_SYMBOLS = frozenset(rb"""!"#$%&'()*+,-./:;<=>?@[\]^_`""")
_MIN_ASCII85_SYMBOLS = 20
_SAMPLE_BYTES = 4096

_BLOCK_ID = compile_lazily(r"(?<![^\s])\^[A-Za-z0-9-]++[ \t]*+(?:[\r\n]|$)")
_IN_LINK_TARGET = compile_lazily(
    r"""(?<!=[ ]) \[\[ (?![ "'\[]) [^\[\]|\n"]*+ (?:\]\]|\\?\|)
    | \]\( (?![a-z][a-z0-9+.-]*:|//) (?: <[^<>?\n]*+> | [^\s?)]*+ )
    | (?: \#:~:text= | arn:[a-z] | href="\# ) [^\s"']*+""",
    re.X,
)
_LINK_OPENERS = ("[[", "](", "#:~:", "arn:", 'href="#')
_MAX_LINK_CHARS = 300

# Whitespace, quotes and non-ASCII characters separate tokens. This syntax is valid in RE2 too.
TOKEN_CHAR = "[!#-&(-_a-~]"
# Tokens that prose never means as a secret: a field, an option, a URL, a path or a handle.
SYNTAX_TOKEN = (
    r"(?:(?:[a-z][A-Za-z_.-]+\d{0,2}|\+?[A-Z_]{3,}|[&?][A-Za-z][\w.-]*)=[^=\s]|--[a-z]"
    rf"|[a-z]+://|(?:~|\.\.?)?/[a-z_.-]{{2,}}[/?]|%25|[\w/-]+\.html#){TOKEN_CHAR}*|@[A-Za-z][\w.-]*"
)
CODE_OPERATOR = r"\)[{;]|\}[;}]|=>|\|\||&&|[a-z]===|:!|=\{|\.[a-z]\w\w+\(|\w\(\)"
_SYNTAX_TOKEN = compile_lazily(rf"(?:[\w ]*\]\(|[(\[<*]*)(?:{SYNTAX_TOKEN})[)\]>*,:;!?]*")
_TOKEN_PART = compile_lazily(f"{TOKEN_CHAR}{{0,300}}")
_SPHINX_ROLE = compile_lazily(r"[ (]:[a-z]+:`.?$")
_REST_OF_LINK = compile_lazily(r"""[^\[\]\n]{0,100}+\][(#$] | [^"\n]{0,100}+"\) """, re.X)

_REFERENCE = compile_lazily(
    r"""
      '\$[A-Z_]+'$ | \w+\+0x[\da-f]+(?:/|$)                                 # shell, stack frames
    | /?\$\{ | \\?\$\( | \{\{ | [#%]\{ | \{% | <% | %[(\[][a-z] | ENC[\[(]  # templates
    | \{\w*(?:![rs]|:[^{}]*)?\}[:/-]?(?:$|\{) | .{0,4}%s.*%s               # format strings
    | \[\[ | !\[ | \[[^\]]*\]\( | [a-z][a-z0-9+]{1,15}:// | www\.          # links
    | //[a-z]+[./][a-z.]+\b | //\d+\.\d | data:\w+/
    | (?:~|\.\.?|\$[A-Z_]+)/ | [A-Z]:\\                                    # paths
    | /(?:usr|etc|var|opt|home|tmp|run|lib|bin|dev|mnt|srv|proc|Users)/
    | --[a-z][a-z\d-]*= | (?:[!+]?[\w-]{0,20}:){3} | ![\w-]+:!              # options, lists
    | (?:@?\$|@)[a-z_][\w.]*(?:[\[{(]|->) | [\w.-]+[=><~]=\d+\.\d          # code
    | [a-z_]+=' | [bru]' | [$\w<]+::[A-Za-z] | \$\w+:\$
    | <[a-z_-]+$ | [!-~]*&(?:quot|nbsp|lt|gt)\b                            # HTML
    | (?:arn|urn|env|vault|file|secret|ssm|keyring):                       # secret stores
    | (?:sha\d+|SHA256|md5): | pbkdf2_sha | pk[_-]                         # hashes, public keys
    | \$(?:2[abxy]|argon2\w*|apr1|pbkdf2[\w-]*|scrypt|[156y])\$ | (?:[0-9A-Fa-f]{2}:){7}
    | \{?[A-Z][A-Z\d-]{3,}(?:\}|\$\d+:).{20} | `.*`$ | \.\.\.
    | (?: \$[A-Z_][A-Z0-9_]* | \$[a-z_][A-Za-z_:.]*\d? | \$\d | \$env:\w+  # variables
        | %\w+% | %s | [@:&*!][A-Za-z_]+ | __\w+__
        | <.*> | \{[\w.\[\]'" -]*\} | \[[A-Za-z_ .:-]*\] | \([A-Za-z_ .-]*\)
        | (?:--?|\#)[a-z][a-z-]* | @[a-z][\w.-]*[./-][\w./-]*
        | [A-Za-z_:-]+=(?i:true|false|none|null)?
      ) $
    """,
    re.X,
)
# A call, a subscript or a generic type.
_CODE = compile_lazily(
    r"""
    [A-Za-z_$]\w*+ (?:(?:\??\.|::|->)[A-Za-z_$]\w*+)*
    (?: !?\( (?:$|[)(\[{'"*&]|\$[a-z]+[,)]|[\w.]+(?:$|[,)(=\[]))
      | \[ (?:$|['"]|[\w.:-]+(?:$|[\],\[]))
      | <[A-Za-z]\w*[>,<] )
    """,
    re.X,
)
# Words without digits, joined by the punctuation of code and of format descriptions.
_JOINED_WORDS = compile_lazily(r"(?=.*[A-Za-z][:=|(\[\\])[A-Za-z_:=|/()\[\],.*$@&\\-]+")
_TYPE_NAME = compile_lazily(r"(?:\w+\.)*[A-Z]\w*(?:[a-z]{3}Key|Token|Secret|Error|Exception)")
_DOTTED_NAME = compile_lazily(r"[.~]?[A-Za-z_$][\w-]*(?:(?:\??\.|::|->)[A-Za-z_][\w$-]*)+!?")
_PATH = compile_lazily(r"/?(?:[\w.@-]+/)+[\w.@*-]*|/[\w.-]+")
# Versions, dates, times, amounts and sizes.
_MEASURE = compile_lazily(
    r"""
      (?:v|\d:)?\d+(?:\.[\dx]+)+(?:[-+:/][\w.]+)* | \d+(?::\d+)+
    | \d{4}[-/.]\d\d?(?:[-/.]\d\d?)?(?:T[\d:.+Z-]+)? | \d\d?[-/.]\d\d?[-/.]\d{2,4}
    | \d{4}-?[qhw]\d\d? | (?:[qh]\d|fy)-?\d{2,4}
    | \d\d?:\d\d[\d:.]*(?:[ap]m|z|[+-][\d:]+)?
    | [#$~<>=]+[\d,.]+[km]? | \d+(?:,\d{3})+ | \d{1,4}(?:[-–~]\d{1,3})?[+%]? (?<!\d{4})
    | \d+(?:[.-]\d+)?\+?-?
      (?: [kmgt]i?b? | ms | [kmg]?hz | baud | [smhdx] | st | nd | rd | th | px | [ap]m
        | factor | step
        | (?:bit|byte|char|character|digit|word|day|hour|hr|min|minute|sec|second|week|month|year)s?
      ) (?:-[a-z]+)*
    """,
    re.I | re.X,
)
_ADDRESS = compile_lazily(
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}|(?:localhost|[\w.-]+\.[a-z]+):\d+"
    r"|(?:[a-z\d-]+\.){2,}(?:com|net|org)|[a-z.-]+\.0\d+|[\w/.-]+@[~^v]?\d+(?:\.\d+){2,3}(?:'s)?"
)
_NOT_IN_CODE = frozenset("@#%^~")


def find_encoded_blocks(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield the byte range of each `data:` URI payload, SVG path, and base64 or ASCII85 block."""
    position = 0
    while position < len(data) and (span := _BLOCK_START.search(data, position)):
        block = _ENCODED_BLOCK.match(data, span[0])
        if block and _is_encoded(block):
            yield max(block.start(), *map(block.start, ("base64", "long", "ascii85"))), block.end()
        position = block.end() if block else span[1]


def _is_encoded(block: re.Match[bytes]) -> bool:
    """Whether `block` is an encoder's output, rather than a list with one key on each line."""
    if block["ascii85"]:
        symbols = _ASCII85_SYMBOLS.intersection(block[0][:_SAMPLE_BYTES])
        return len(symbols) >= _MIN_ASCII85_SYMBOLS
    if block["long"]:
        return len(set(block[0][:_SAMPLE_BYTES])) >= 60
    if not block["base64"]:
        return True
    sample = block["base64"][:_SAMPLE_BYTES]
    lines = _BASE64_LINE.findall(sample)
    return (
        len(set(map(len, lines[:-1]))) == 1
        and len({line[:3] for line in lines}) > 1
        and (b"+" in sample or b"/" in sample or (len(lines) > 4 and not sample.islower()))
    )


def is_in_markup(chars: str, position: int) -> bool:
    """Whether `position` is in a block id, Sphinx role, relative link, text fragment or ARN."""
    if _BLOCK_ID.match(chars, position) or _SPHINX_ROLE.search(chars, position - 20, position + 1):
        return True
    lower_bound = max(position - _MAX_LINK_CHARS, 0)
    opener = max(chars.rfind(opener, lower_bound, position) for opener in _LINK_OPENERS)
    link = opener >= 0 and _IN_LINK_TARGET.match(chars, opener, position + _MAX_LINK_CHARS)
    return bool(link and position < link.end())


def is_in_syntax_token(chars: str, position: int) -> bool:
    """Whether `position` is in a `SYNTAX_TOKEN`, or in the text or title of a Markdown link."""
    preceding = get_line_before(chars, position, _MAX_LINK_CHARS)
    head, tail = _TOKEN_PART.match(preceding[::-1]), _TOKEN_PART.match(chars, position)
    if head and tail and _SYNTAX_TOKEN.fullmatch(chars, position - head.end(), tail.end()):
        return True
    is_open = preceding.rfind("[") > preceding.rfind("]") or preceding.rfind(
        "]("
    ) > preceding.rfind(")")
    return is_open and bool(_REST_OF_LINK.match(chars, position))


def is_structure(value: str) -> bool:
    """Whether `value` is a sample, a reference, a path, code, a measurement or an address."""
    if is_sample_value(value) or _REFERENCE.match(value[: 2 * MAX_SAMPLE_CHARS]):
        return True
    if len(value) > MAX_SAMPLE_CHARS:
        return False
    if _MEASURE.fullmatch(value.strip("()+")) or _ADDRESS.fullmatch(value):
        return True
    if has_digit(value) and _TYPE_NAME.fullmatch(value):
        return True
    if "." in value and value.rpartition(".")[2] in FILE_EXTENSIONS:
        return True
    if _JOINED_WORDS.fullmatch(value) and not is_random(value):
        return True
    if _CODE.match(value) and _NOT_IN_CODE.isdisjoint(value):
        return value.endswith("()") or not (has_digit(value) and is_random(value))
    if _PATH.fullmatch(value):
        if has_both_cases(value) and has_digit(value):
            return not is_random(value) and (value[0] == "/" or value.count("/") > 1)
        return not (len(value) >= 20 and is_random(value)) or value.islower()
    return _is_dotted_name(value)


def _is_dotted_name(value: str) -> bool:
    """Whether `value` is a host name or an attribute, rather than two words and a number."""
    if not _DOTTED_NAME.fullmatch(value):
        return False
    last = value.rpartition(".")[2]
    if VARIABLE.fullmatch(last) or (SECRET_NAME.search(last) and not has_digit(value)):
        return True
    if is_random(value) and (len(value) >= 24 or has_both_cases(value)):
        return False
    return not (last[-2:].isdigit() or (has_digit(value) and has_both_cases(value)))
