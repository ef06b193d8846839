"""Finds people's e-mail addresses."""

import re
from collections.abc import Iterator
from functools import lru_cache

from vaultfs.redact.detect.lexical import UUID, is_mask
from vaultfs.redact.detect.patterns import PrefilterPattern, compile_lazily
from vaultfs.redact.detect.text import NormalizedText, Span, get_line_before
from vaultfs.redact.detect.vocabulary import FILE_EXTENSIONS, parse_words

PREFILTER = PrefilterPattern(r"[\w+-](?:@|%40)[a-zA-Z0-9-]+\.\w|(?i)[\[(](?:at|dot)[\])]")
# Matches a plain address that fills a cell or a field, or else an at sign and a domain.
# Both start at a rare character, which is several times faster than trying every word.
_CELL_OR_DOMAIN = compile_lazily(
    r"""[@%\[(,;=:\t"\n] (?:
      (?:(?<![@%\[(:])|(?<=EMAIL:)) (?P<name>[a-z\d][a-z\d._]{2,63}+) @ (?<!xx@) (?<!reply@)
      (?P<host>[a-z][a-z\d.]{1,60}+) (?<=[a-z]{2}) (?=[,;\t"\r\n]|[ ](?![\[(]))
    | (?<=[@%\[(]) (?: (?<=@) | (?<=%)40 | (?<=[\[(])(?i:at)[\])][ ]? ) (?!\d+\.\d+[.-])
      (?P<domain> (?:[A-Za-z0-9][A-Za-z0-9-]{0,62}+(?:\.|[ ]?[\[(](?i:dot)[\])][ ]?)){1,6}
        (?:[a-z]{2,12}|[A-Z]{2,12}|Com) ) (?![A-Za-z0-9(]|-\w) )
    """,
    re.X,
)
_REMOTE_PATH = compile_lazily(r":[\w~/]")
_REVERSED_LOCAL_PART = compile_lazily(
    r"""(?:[@%]|[\[(][ ]?) ([\w.+À-ɏ-]{0,63}[A-Za-z0-9À-ɏ](?:'[oOdD])?) (?![A-Za-z0-9À-ɏ])""", re.X
)
_ROLE_NAMES = parse_words("""
    abuse accounting accounts admin administrator alert alerts announce api billing bot bounce bugs
    careers ci community compliance conduct contact customerservice deploy dev developers devops
    do-not-reply docs donotreply dpo engineering enquiries feedback finance git hello help helpdesk
    hg hi hostmaster hr info inquiries invoices it jobs kefu legal mail mailer-daemon maintainers
    marketing media news newsletter no-reply no_reply noc noreply notification notifications notify
    office on-call oncall opensource ops orders partners postmaster press privacy recruiting reply
    root sales security service services support sysadmin team webmaster
""")
_SAMPLE_NAMES = parse_words("""
    ec2-user email example first.last firstname.lastname foo name somebody someone ubuntu user
    username you your your-email your.email your.name your_email youremail yourname
""")
_EXAMPLE_DOMAINS = parse_words(
    "example yourdomain your-domain yourcompany mydomain noreply gserviceaccount"
)
_TOP_LEVEL = parse_words("""
    academy aero agency app art asia biz blog cafe capital care center church city cloud club coffee
    com company consulting coop design dev digital edu education email engineering expert family
    finance fun games global gov group guru health house inc info ink int law legal life link live
    llc ltd mail media mil mobi museum name net network news ninja one online org page partners
    photography pro pub ren rocks school science services shop site social software solutions space
    store studio systems team tech technology today tools top travel university ventures vip wang
    website wiki win work works world xin xyz zone
""")
_NOT_COUNTRIES = FILE_EXTENSIONS - parse_words("rs sh so")
_REMOTE_LOGIN = compile_lazily(
    r"(?:\b(?:ssh|scp|sftp|mosh|rsync|ssh-copy-id)(?: -\S+(?: [^\s-]\S*)?)* |://[^\s/?]*|@"
    r"|(?i:message-id|in-reply-to|references): <)$"
)
_REVERSED_LOGIN_HINT = compile_lazily(r"[@<]|[^\s/?]*+//:|.{0,80}?(?:hss|pcs|ptfs|hsom|cnysr)")
_MAILING_LIST = compile_lazily(
    r"(?:no-?reply|-(?:announce|bugs|dev|devel|discuss|list|maintainers|patches|request|users))$"
    r"|^(?:bug|help)-"
)
_NOT_PERSONAL = _ROLE_NAMES | _SAMPLE_NAMES


def find_emails(text: NormalizedText) -> Iterator[Span]:
    for match in text.find_matches(PREFILTER, _CELL_OR_DOMAIN, joins_lines=True):
        name, host, domain = match.groups()
        if not _is_personal_domain(host or domain):
            continue
        start, end = match.span()
        if name:
            if name not in _NOT_PERSONAL:
                yield start + 1, end, "email", 0
        elif (start := _find_local_part(text.chars, start)) >= 0:
            # In user@host:path a colon starts a path. After a mail provider, it starts a password.
            is_path = _REMOTE_PATH.match(text.chars, end)
            if not is_path or re.search(r"mail|outlook|qq\.|163\.", domain):
                yield start, end, "email", 0


def _find_local_part(chars: str, at_sign: int) -> int:
    """Return the start of a person's name before `at_sign`, or -1."""
    preceding = chars[at_sign : at_sign - 150 if at_sign >= 150 else None : -1]
    if not (local := _REVERSED_LOCAL_PART.match(preceding)):
        return -1
    start, name = at_sign + 1 - local.end(), local[1][::-1].lower().partition("+")[0]
    if name in _NOT_PERSONAL or ("x" in name and is_mask(name)):
        return -1
    if ("-" in name or "reply" in name) and (UUID.fullmatch(name) or _MAILING_LIST.search(name)):
        return -1
    is_login = _REVERSED_LOGIN_HINT.match(preceding, local.end()) and _REMOTE_LOGIN.search(
        get_line_before(chars, start, 80)
    )
    return -1 if is_login else start


@lru_cache(maxsize=4096)
def _is_personal_domain(domain: str) -> bool:
    labels = re.split(r"[^a-z\d-]+", domain.lower())
    if labels[-1] not in _TOP_LEVEL and (len(labels[-1]) > 2 or labels[-1] in _NOT_COUNTRIES):
        return False
    is_list = labels[0] in ("list", "lists", "googlegroups", "vger", "openssh")
    return len(labels) > 1 and not is_list and _EXAMPLE_DOMAINS.isdisjoint(labels)
