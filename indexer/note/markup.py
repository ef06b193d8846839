"""Finds the links, tags and title in Markdown by Obsidian's rules.

No pattern rescans text more than a fixed number of times, so the run time is linear.
"""

import math
import re
from collections.abc import Iterator
from typing import Literal
from urllib.parse import unquote

from msgspec import Struct

from indexer.model import Link

LinkSyntax = Literal["wiki", "markdown", "angled", "bare"]

_TAG_CHARS = r"[^\s!-,.:-@\[-^`{-~\u2000-\u206f\u2e00-\u2e7f]"
_WIKILINK = r"\[\[(?!\[)(?P<wiki>(?:[^\[\]\n]++|\[(?!\[)|\](?!\]))++)\]\]"
_URL_TEXT = r"[^\s()\\]++|\\\S"
_PARENTHESES = rf"\((?:{_URL_TEXT}|\((?:{_URL_TEXT}|\((?:{_URL_TEXT})*+\))*+\))*+\)"  # three levels
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_DESTINATION = (
    rf"\]\([ \t]*+(?:<(?P<angled>[^<>\n]*+)>|(?P<markdown>(?:{_URL_TEXT}|{_PARENTHESES})++))"
    r"""(?:[ \t]++(?:"[^"\n]*+"|'[^'\n]*+'))?[ \t]*+\)"""
)
# The part of `[label]: Note.md "Title"` that defines a reference-style link's target.
_DEFINITION = (
    r"\]:[ \t]*+(?:\r?\n[ \t]++)?"
    r"(?:<(?P<angled_definition>[^<>\n]++)>|(?P<definition>(?![#<])[^\s\[\]`]++))"
    r"""(?=(?:[ \t]++(?:"[^"\n]*+"|'[^'\n]*+'|\([^()\n]*+\)))?[ \t\r]*+(?![^\n]))"""
)
_LABEL = re.compile(r"[ \t>]*+\[(?!\^)[^\[\]\n]++")
_USED_LABEL = re.compile(r"\[([^\[\]\n]++)\](?!:)")
_SUFFIX = re.compile(r"\.[A-Za-z]\w{1,5}$", re.ASCII)
# `$$` at the start of a line opens a block, which may contain blank lines. Elsewhere it must close
# within its paragraph. Inline math has no space inside either `$` and no digit after the second,
# so `$5 and $6` is text. A longer run of `$` is text too.
_MATH = (
    r"\$\$\$++"
    r"|\$\$(?<![^\n]\$\$)(?:[^$\\`]++|\\[\s\S]|\$(?!\$))*+\$\$"
    r"|\$\$(?:(?:[^$\\`\n]++|\\.?|\$(?!\$)|\n(?![ \t\r]*+\n))*+\$\$)?"
    r"|\$(?!\s)(?:[^$\\`\n]++|\\.)++(?<!\s)\$(?!\d)"
)
_INLINE = re.compile(
    r"\\[\\`\[\]#<$]"
    r"|`(?P<ticks>`*+)(?:(?:[^`\n]++|\n(?![ \t\r>]*+(?:\n|[-*+] |#+ ))"
    r"|(?!`(?P=ticks)(?!`))`++){1,64}+`(?P=ticks))?"
    r"|<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->"
    r"|<[A-Za-z][\w-]*+ [^<>\n=]*+=[^<>\n]*+>"
    rf"|{_MATH}|{_WIKILINK}|{_DESTINATION}|{_DEFINITION}"
    rf"|#(?P<tag>{_TAG_CHARS}++)"
)
_WHOLE_LINK = re.compile(rf"\s*!?(?:{_WIKILINK}|\[[^\[\]\n]*+{_DESTINATION})\s*")
_ANY_LINK = re.compile(f"{_WIKILINK}|{_DESTINATION}")
_EXTERNAL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
_TARGET_END = re.compile(r"#|(?<=.)\\?\|")
_BEFORE_TAG = re.compile(r"(?:\s|^)[>*_~=]{0,3}\Z")
_HEADING = re.compile(r"^(#{1,6})[ \t]++(.*)", re.MULTILINE)
_LIST_ITEM = re.compile(r"[ \t>]*+(?:[-*+]|\d{1,9}[.)]|\[\^[^\]\n]*+\]:)\s")
# A code fence, also inside a quote or list item, or an indented line after a blank line.
_CODE_START = re.compile(
    r"^(?:(?P<prefix>(?:[ \t>]|[-*+] |\d{1,9}[.)] )*+)(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+).*"
    r"|(?:\A|\r?\n)(?=    |\t))",
    re.MULTILINE,
)
_INDENTED = re.compile(r".*(?:\n(?:    |\t|\r?$).*)*+", re.MULTILINE)
_UNINDENTED = re.compile(r"^\S", re.MULTILINE)
_FENCE_END = re.compile(r"^[ \t>]*+(`{3,}+|~{3,}+)[ \t\r]*+$", re.MULTILINE)
_QUOTED_FENCE_END = re.compile(rf"{_FENCE_END.pattern}|^(?![ \t]*+>)", re.MULTILINE)


class Mention(Struct, gc=False):
    """A link, and the span of its target without brackets, heading or display text."""

    target: str
    start: int
    end: int
    form: LinkSyntax
    embed: bool = False

    @property
    def link(self) -> Link:
        """The mention as a body link or embed."""
        return Link("embed" if self.embed else "link", self.target)


class BodyMarkup(Struct):
    """The links, tags and title found in a note's body."""

    mentions: list[Mention] = []
    definitions: list[Mention] = []  # of reference-style links, each on a line of its own
    tags: list[str] = []
    title: str | None = None
    is_truncated: bool = False

    @property
    def targets(self) -> list[Mention]:
        return self.mentions + self.definitions


def scan_markup(body: str, limit: float = math.inf) -> BodyMarkup:
    """Scans `body` outside code, math and HTML comments, up to `limit` links and tags."""
    markup = BodyMarkup()
    heading = None
    for start, end in iter_prose_spans(body):
        heading = heading or _HEADING.search(body, start, end)
        markup_end = start
        for match in _INLINE.finditer(body, start, end):
            if len(markup.mentions) + len(markup.definitions) + len(markup.tags) >= limit:
                markup.is_truncated = True
                break
            if match.lastgroup == "tag":
                offset = match.start()
                begins_text = offset == markup_end or _BEFORE_TAG.search(
                    body, max(0, offset - 4), offset
                )
                if begins_text and not match["tag"].isdigit():
                    markup.tags.append(match["tag"])
                continue
            markup_end = match.end()
            if match.lastgroup not in (None, "ticks") and (mention := _parse_mention(match)):
                if not match[0].startswith("]:"):
                    markup.mentions.append(mention)
                elif _LABEL.fullmatch(body, body.rfind("\n", 0, match.start()) + 1, match.start()):
                    markup.definitions.append(mention)
    markup.definitions = _filter_definitions(markup.definitions, body)
    if heading and heading[1] == "#":
        title = heading[2].strip()
        markup.title = title.rstrip("#").rstrip() if title.rstrip("#").endswith(" ") else title
    return markup


def _filter_definitions(definitions: list[Mention], body: str) -> list[Mention]:
    """Keeps the definitions that name a file or whose label is used.

    A chat line such as `[Ann]: ok` has the syntax of a definition, but is not a link.
    """
    if not definitions:
        return definitions
    used = {label[1].casefold() for label in _USED_LABEL.finditer(body)}

    def get_label(definition: Mention) -> str:
        end = body.rfind("]:", 0, definition.start)
        return body[body.rfind("[", 0, end) + 1 : end].casefold()

    return [
        mention
        for mention in definitions
        if _SUFFIX.search(mention.target) or get_label(mention) in used
    ]


def find_property_links(value: str, *, typed: bool) -> list[Mention]:
    """Returns the links in a property value. If `typed`, a bare path, title or id counts too."""
    if "[" in value:
        if typed:
            matches = list(_ANY_LINK.finditer(value))
        else:
            matches = [whole] if (whole := _WHOLE_LINK.fullmatch(value)) else []
        if matches:
            return [mention for match in matches if (mention := _parse_mention(match))]
    target = value.strip()
    if not typed or not target or "://" in target:
        return []
    start = value.index(target)
    return [Mention(target, start, start + len(target), "bare")]


def _parse_mention(match: re.Match[str]) -> Mention | None:
    group, text = match.lastgroup or 0, match.string
    written, start = match[group], match.start(group)
    if group == "wiki":
        opening = start - 2
        written = _TARGET_END.split(written, 1)[0]
    else:
        opening = text.rfind("[", max(0, start - 1000), start)
        if opening < 0 or _EXTERNAL.match(written):
            return None
        written = written.partition("#")[0]
    target = written.strip()
    start += written.index(target)
    end, embed = start + len(target), text[opening - 1 : opening] == "!"
    if group == "wiki":
        return Mention(target, start, end, "wiki", embed)
    form: LinkSyntax = "angled" if str(group).startswith("angled") else "markdown"
    return Mention(unquote(_ESCAPE.sub(r"\1", target)), start, end, form, embed)


def iter_prose_spans(body: str) -> Iterator[tuple[int, int]]:
    """Yields the (start, end) spans outside code blocks."""
    start = position = scanned_to = 0
    in_list = in_math = False
    last_math = body.rfind("$$")
    while code := _CODE_START.search(body, position):
        if code["fence"]:
            position = _find_fence_end(body, code)
            in_math = False
        else:
            for line in _UNINDENTED.finditer(body, scanned_to, code.start()):
                in_list = _LIST_ITEM.match(body, line.start()) is not None
            in_math ^= body.count("$$", position, code.start()) % 2 == 1
            scanned_to = position = code.end()
            if in_list or (in_math and position < last_math):  # indentation is not code in these
                continue
            position = next(_INDENTED.finditer(body, position)).end()
        yield start, code.start()
        start = position
    yield start, len(body)


def _find_fence_end(body: str, opening: re.Match[str]) -> int:
    closing = _QUOTED_FENCE_END if ">" in opening["prefix"] else _FENCE_END
    for line in closing.finditer(body, opening.end()):
        if line[1] is None or line[1].startswith(opening["fence"]):
            return line.end()
    return len(body)
