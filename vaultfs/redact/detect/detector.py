"""Runs the rules over a text and merges overlapping spans."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from vaultfs.core.kinds import KINDS, Kind
from vaultfs.redact.detect import emails, numbers, private_keys, syntax_contexts, vendors
from vaultfs.redact.detect.emails import find_emails
from vaultfs.redact.detect.label_values import find_labelled_values
from vaultfs.redact.detect.labels import LABEL_PREFILTER
from vaultfs.redact.detect.numbers import find_numbers
from vaultfs.redact.detect.patterns import Prefilter, PrefilterPattern
from vaultfs.redact.detect.private_keys import find_jwk_members, find_private_keys
from vaultfs.redact.detect.structure import find_encoded_blocks
from vaultfs.redact.detect.syntax_contexts import find_in_contexts
from vaultfs.redact.detect.terms import TermMatcher
from vaultfs.redact.detect.text import NEEDS_NORMALIZATION, NormalizedText, Span
from vaultfs.redact.detect.vendors import find_vendor_keys
from vaultfs.redact.finding import Finding

ALL_KINDS = frozenset(KINDS)
_CREDENTIAL_KINDS = frozenset[Kind]({"api_key", "token", "url_token", "password", "private_key"})
_MAX_PERIOD_BYTES = 1024
_CONTEXT_BYTES = 4096  # Scanned at each end of a run. It exceeds every rule's search distance.
_MIN_REPEAT_BYTES = 3 * _CONTEXT_BYTES

# Twice as fast as calling Finding.
_make_finding = partial(tuple.__new__, Finding)


class Rule(NamedTuple):
    """A detection function, the kinds that it reports, and the prefilters that enable it."""

    find: Callable[[NormalizedText], Iterator[Span]]
    kinds: frozenset[Kind]
    prefilters: list[PrefilterPattern]


_RULES = [
    Rule(find_private_keys, frozenset({"private_key"}), [private_keys.PREFILTER]),
    Rule(find_jwk_members, frozenset({"private_key"}), [private_keys.JWK_PREFILTER]),
    Rule(find_vendor_keys, _CREDENTIAL_KINDS, vendors.PREFILTERS),
    Rule(find_in_contexts, _CREDENTIAL_KINDS, syntax_contexts.PREFILTERS),
    Rule(find_labelled_values, _CREDENTIAL_KINDS, [LABEL_PREFILTER]),
    Rule(
        find_numbers,
        frozenset({"national_id", "card", "phone"}),
        [numbers.PREFILTER, numbers.CVV_PREFILTER],
    ),
    Rule(find_emails, frozenset({"email"}), [emails.PREFILTER]),
]
_PREFILTER = Prefilter(
    [NEEDS_NORMALIZATION, *(prefilter for rule in _RULES for prefilter in rule.prefilters)]
)


class Detector:
    """Finds credentials, personal data, and the given keywords and names. Thread-safe.

    With `prefilter=False`, every rule reads every line, which is slow and gives the same result.
    """

    def __init__(
        self, keywords: Sequence[str] = (), names: Sequence[str] = (), *, prefilter: bool = True
    ) -> None:
        self._prefilter = _PREFILTER if prefilter else None
        terms_by_kind: dict[Kind, Sequence[str]] = {"keyword": keywords, "name": names}
        self._terms = {
            kind: TermMatcher(terms, kind) for kind, terms in terms_by_kind.items() if terms
        }

    def find(self, data: bytes, kinds: frozenset[Kind] = ALL_KINDS) -> list[Finding]:
        """Return the findings in `data`, sorted and not overlapping."""
        if self._prefilter and len(data) > _MIN_REPEAT_BYTES:
            return _find_without_repeats(
                _clear_encoded_blocks(data),
                lambda reduced: self._run_rules(NormalizedText(reduced, self._prefilter), kinds),
            )
        text = NormalizedText(data, self._prefilter)
        if text.has_no_match and not self._terms:
            return []
        if (cleared := _clear_encoded_blocks(data)) != data:
            text = NormalizedText(cleared, self._prefilter)
        return self._run_rules(text, kinds)

    def _run_rules(self, text: NormalizedText, kinds: frozenset[Kind]) -> list[Finding]:
        spans: list[Span] = []
        for rule in _RULES:
            if text.has_match(rule.prefilters) and not kinds.isdisjoint(rule.kinds):
                spans += [span for span in rule.find(text) if span[2] in kinds]
        for kind, terms in self._terms.items():
            if kind in kinds:
                spans += terms.find(text)
        if not spans:
            return []
        if "\\" in text.chars:
            spans = [(_include_backslash(text.chars, span[0]), *span[1:]) for span in spans]
        positions, merged_kinds = _merge_overlaps(spans)
        offsets = text.get_byte_offsets(positions)
        return list(map(_make_finding, zip(offsets[::2], offsets[1::2], merged_kinds, strict=True)))


def _clear_encoded_blocks(data: bytes) -> bytes:
    """Replace encoded files by spaces, because any short pattern occurs in them by chance."""
    pieces: list[bytes] = []
    position = 0
    for start, end in find_encoded_blocks(data):
        if not private_keys.PREFILTER.has_match(data[max(start - 1000, 0) : end + 200]):
            pieces += data[position:start], b"\n".rjust(end - start)
            position = end
    return b"".join([*pieces, data[position:]])


def _include_backslash(chars: str, start: int) -> int:
    """Move `start` over a backslash that would escape the placeholder's first letter."""
    preceding = chars[max(start - 16, 0) : start]
    return start - (len(preceding) - len(preceding.rstrip("\\"))) % 2


def _merge_overlaps(spans: list[Span]) -> tuple[list[int], list[Kind]]:
    """Return the merged positions (start, end, start, ...) and the kind of each range.

    Of overlapping spans the longest, then the one of lowest rank, decides the kind.
    """
    positions: list[int] = []
    kinds: list[Kind] = []
    last_end = best_length = best_rank = 0
    for start, end, kind, rank in sorted(spans):
        if start >= last_end:
            positions += start, end
            kinds.append(kind)
            last_end, best_length, best_rank = end, end - start, rank
            continue
        positions[-1] = last_end = max(last_end, end)
        if (end - start, -rank) > (best_length, -best_rank):
            kinds[-1], best_length, best_rank = kind, end - start, rank
    return positions, kinds


def _find_without_repeats(data: bytes, find: Callable[[bytes], list[Finding]]) -> list[Finding]:
    """Return `find(data)`, skipping the middle of long periodic runs that have no match."""
    pieces = []
    cuts, shifts = [], [0]
    position = 0
    for start, end in _find_repeats(data):
        pieces.append(data[position:start])
        cuts.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start)
        position = end
    if not cuts:
        return find(data)
    findings = []
    for start, end, kind in find(b"".join([*pieces, data[position:]])):
        cut_count = bisect_right(cuts, start - _MAX_PERIOD_BYTES)
        if cut_count != bisect_right(cuts, end + _MAX_PERIOD_BYTES):
            return find(data)  # A match next to a cut recurs in the skipped range.
        findings.append(Finding(start + shifts[cut_count], end + shifts[cut_count], kind))
    return findings


def _find_repeats(data: bytes) -> Iterator[tuple[int, int]]:
    """Yield ranges of whole periods that have `_CONTEXT_BYTES` of the same run on both sides."""
    start = 0
    while start + _MIN_REPEAT_BYTES < len(data):
        sample = data[start : start + _MAX_PERIOD_BYTES]
        period = data.find(sample, start + 1, start + 2 * _MAX_PERIOD_BYTES) - start
        end = start
        while period > 0 and data.startswith(data[end : end + _CONTEXT_BYTES], end + period):
            end += _CONTEXT_BYTES
        if (excess := end - start - 2 * _CONTEXT_BYTES) > 0:
            yield start + _CONTEXT_BYTES, start + _CONTEXT_BYTES + excess // period * period
        start = end + _CONTEXT_BYTES
