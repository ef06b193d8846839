"""Matches paths against the entries of Obsidian's "Excluded files" setting.

An entry is a path prefix, or a `/regular expression/` that may match anywhere in the path. Both
ignore letter case. Anyone who can write to the vault can set them, so RE2 runs the expressions.
"""

import re
from functools import lru_cache

import re2

from indexer.links.names import fold_name

# RE2's time is at most proportional to a path's length times these instructions, in all.
_MAX_INSTRUCTIONS = 5000
_MAX_EXPRESSIONS = 100
_MAX_CACHED_PATHS = 200_000
_UNICODE_ESCAPE = re.compile(r"\\(?:u([0-9A-Fa-f]{4})|.)", re.DOTALL)
_OPTIONS = re2.Options()
_OPTIONS.log_errors = _OPTIONS.case_sensitive = False
_OPTIONS.max_mem = 1 << 20


class Exclusions:
    def __init__(self, entries: tuple[str, ...]) -> None:
        self.unsupported: list[str] = []  # entries that are invalid, too large, or not for RE2
        self._expressions: list[re2._Regexp] = []
        self._instruction_count = 0
        prefixes = []
        for entry in filter(None, map(str.strip, entries)):
            if not (len(entry) > 2 and entry[0] == entry[-1] == "/"):
                prefixes.append(fold_name(entry))
            elif not self._try_add_expression(entry[1:-1]):
                self.unsupported.append(entry)
        self._prefixes = tuple(prefixes)
        self.matches = lru_cache(_MAX_CACHED_PATHS)(self._match_path)

    def _try_add_expression(self, source: str) -> bool:
        if len(self._expressions) + len(self.unsupported) >= _MAX_EXPRESSIONS:
            return False
        source = _UNICODE_ESCAPE.sub(lambda m: rf"\x{{{m[1]}}}" if m[1] else m[0], source)
        try:
            expression = re2.compile(source, _OPTIONS)
        except re2.error, UnicodeError:
            return False
        if self._instruction_count + expression.programsize > _MAX_INSTRUCTIONS:
            return False
        self._instruction_count += expression.programsize
        self._expressions.append(expression)
        return True

    def _match_path(self, path: str) -> bool:
        folded = fold_name(path)
        text = folded.encode(errors="replace").decode()
        return folded.startswith(self._prefixes) or any(e.search(text) for e in self._expressions)


compile_exclusions = lru_cache(4)(Exclusions)
