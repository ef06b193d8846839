"""Finds the headings of a note's body, outside code blocks and comments."""

import re
from typing import NamedTuple

from indexer.note.markup import iter_prose_spans

_MAX_TEXT_CHARS = 200
_TOKEN = re.compile(
    r"^(?=(?P<atx>(?P<marks>#{1,6})[ \t]++(?P<atx_text>.*)))"
    # A paragraph of one line, underlined with `=` or `-`.
    r"|(?:\A|(?<=\n\n)|(?<=\n\r\n)|(?<=\A\n)|(?<=\A\r\n))(?![\s>|<$%#]|[-*+] |\d+[.)] |[-*_=]{3})"
    r"(?=(?P<setext>(?P<setext_text>.++)\n(?P<underline>=++|--++)[ \t\r]*+$))"
    r"|`[^`\n]*+`|^<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->|(?P<comment>%%)",
    re.MULTILINE,
)


class Heading(NamedTuple):
    level: int
    text: str
    start: int
    end: int  # before its last line break


def list_headings(body: str) -> list[Heading]:
    headings: list[Heading] = []
    count_before_comment = None  # set while a `%%` comment is open
    for start, end in iter_prose_spans(body):
        for token in _TOKEN.finditer(body, start, end):
            if token["comment"] and count_before_comment is None:
                count_before_comment = len(headings)
            elif token["comment"]:
                del headings[count_before_comment:]
                count_before_comment = None
            elif token["atx"]:
                text = re.sub(r" #+$", "", token["atx_text"].strip()[:_MAX_TEXT_CHARS])
                headings.append(Heading(len(token["marks"]), text, *token.span("atx")))
            elif token["setext"]:
                level = 1 if token["underline"].startswith("=") else 2
                text = token["setext_text"].strip()[:_MAX_TEXT_CHARS]
                headings.append(Heading(level, text, *token.span("setext")))
    return headings
