"""Tombstones: the keyed hashes and times that a forget leaves in `.vaultfs/tombstones/`.

They are synced with the vault. They prevent forgotten content from being captured again from a
transcript, and make other machines purge their indexes. They never cause a note to be deleted.
The encoded field names of the structs are a stored format.
"""

import logging
import math
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from hashlib import blake2b

import msgspec
from msgspec import Struct, field

from vaultfs.core.errors import VaultError, reject_newer_format
from vaultfs.core.files import get_inode_version
from vaultfs.core.marker import TOMBSTONE_DIRECTORY
from vaultfs.core.services import ForgetParticipant, WarningSource
from vaultfs.forget.matching import find_matching_segments, fold, split_lines
from vaultfs.forget.passages import remove_lines, remove_passages
from vaultfs.redact.placeholder import TAG_LENGTH
from vaultfs.store.directory import VaultDirectory
from vaultfs.store.reader import MaskingReader
from vaultfs.store.vault import Vault

log = logging.getLogger(__name__)

FORMAT = 1
_ANCHOR_BYTES = 8
_ANCHOR_BITS = 16


class HashedPhrase(Struct, frozen=True, order=True, array_like=True):
    """Identifies a folded phrase without revealing it."""

    length: int
    anchor: int  # a short keyed hash of its first bytes, to prefilter offsets before hashing
    digest: str


class CaptureRule(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Blocks the capture of the matching turns or, with `phrases`, of passages in those turns."""

    project: str | None = None  # a keyed hash
    sessions: frozenset[str] = frozenset()  # keyed hashes; empty matches any session
    start: float | None = None
    end: float | None = None
    phrases: frozenset[HashedPhrase] = frozenset()

    def matches(self, project: str, session: str, time: float | None) -> bool:
        if self.project not in (None, project) or (self.sessions and session not in self.sessions):
            return False
        if time is None:  # a rule with only a period must not block every undated turn
            return bool(self.project or self.sessions or self.phrases)
        return (self.start or -math.inf) <= time < (math.inf if self.end is None else self.end)


class Tombstone(Struct, frozen=True, kw_only=True):
    """The record of one forget. Every string in it is a keyed hash."""

    format: int = FORMAT
    key_id: str = field(name="key")
    time: float
    rules: tuple[CaptureRule, ...] = ()
    paths: frozenset[str] = frozenset()  # of the erased and rewritten notes
    lines: frozenset[str] = frozenset()  # of the erased notes
    sealed_names: frozenset[str] = field(default=frozenset(), name="boxes")  # or placeholder tags


class TombstoneHasher:
    def __init__(self, hash_key: bytes) -> None:
        self._initial_state = blake2b(key=hash_key, digest_size=12, person=b"tombstone")
        self.key_id = self.hash_bytes(b"")
        self.multiplier = int(self.hash_bytes(b"\0multiplier")[:16], 16) | 1

    def hash_bytes(self, value: bytes) -> str:
        state = self._initial_state.copy()
        state.update(value)
        return state.hexdigest()

    def hash_text(self, text: str | None) -> str:
        return self.hash_bytes(fold(text or ""))

    def hash_phrase(self, folded: bytes) -> HashedPhrase:
        prefix = int.from_bytes(folded[:_ANCHOR_BYTES], "little")
        anchor = (prefix * self.multiplier % 2**64) >> (64 - _ANCHOR_BITS)
        return HashedPhrase(len(folded), anchor, self.hash_bytes(folded))


class PhraseFinder:
    """Finds hashed phrases in text, in one pass for all phrases of `_ANCHOR_BYTES` or more."""

    def __init__(self, hasher: TombstoneHasher, phrases: Iterable[HashedPhrase]) -> None:
        import numpy as np  # deferred, because a daemon without tombstones never needs it

        self._hasher = hasher
        self._by_anchor: dict[int, set[HashedPhrase]] = {}
        self._is_anchor = np.zeros(1 << _ANCHOR_BITS, bool)
        self._widths: set[int] = set()
        for phrase in phrases:
            self._by_anchor.setdefault(phrase.anchor, set()).add(phrase)
            self._is_anchor[phrase.anchor % len(self._is_anchor)] = True
            self._widths.add(max(1, min(phrase.length, _ANCHOR_BYTES)))

    def find(self, folded: bytes) -> Iterator[tuple[int, HashedPhrase]]:
        """Yields each occurrence's byte offset and phrase."""
        import numpy as np

        windows = np.ndarray(len(folded), "<u8", folded + bytes(_ANCHOR_BYTES), strides=(1,))
        for width in self._widths:
            prefixes = windows & np.uint64(256**width - 1)
            anchors = prefixes * np.uint64(self._hasher.multiplier) >> np.uint64(64 - _ANCHOR_BITS)
            for start in np.flatnonzero(self._is_anchor[anchors]).tolist():
                for phrase in self._by_anchor.get(int(anchors[start]), ()):
                    candidate = folded[start : start + phrase.length]
                    if self._hasher.hash_bytes(candidate) == phrase.digest:
                        yield start, phrase


class _TombstoneGroup:
    """The merged tombstones of one hash key."""

    def __init__(self, hasher: TombstoneHasher, tombstones: Sequence[Tombstone]) -> None:
        self.hasher = hasher
        self.rules = [rule for tombstone in tombstones for rule in tombstone.rules]
        self.paths = {path for tombstone in tombstones for path in tombstone.paths}
        without_text = (t for t in tombstones if not any(rule.phrases for rule in t.rules))
        self.invalidated_paths = {path for tombstone in without_text for path in tombstone.paths}
        self.projects = {
            rule.project
            for tombstone in tombstones
            for rule in tombstone.rules
            if rule == CaptureRule(project=rule.project, end=tombstone.time)
        }
        self.sealed_names = {name for tombstone in tombstones for name in tombstone.sealed_names}
        oldest_first = sorted(tombstones, key=lambda tombstone: tombstone.time)
        self._line_times = {line: t.time for t in oldest_first for line in t.lines}

    def remove_forgotten(self, text: str, rules: Iterable[CaptureRule], time: float | None) -> str:
        """Removes the lines of notes erased after `time`, and the passages that `rules` match."""
        phrases = {phrase for rule in rules for phrase in rule.phrases}

        def find_spans(folded: bytes) -> Iterator[tuple[int, int]]:
            matches = self._finder.find(folded)
            return ((start, start + p.length) for start, p in matches if p in phrases)

        while True:  # a removal can join two lines that match together
            lines = split_lines(before := text)
            indexes = {
                index
                for index, line in enumerate(lines if self._line_times else ())
                if (time or 0) < self._line_times.get(self.hasher.hash_text(line), -math.inf)
            }
            if indexes:
                text, _ = remove_lines(lines, indexes)
            if phrases and find_matching_segments(lines, find_spans):
                text, _ = remove_passages(text, find_spans, is_prose=True)
            if text == before:
                return text

    @cached_property
    def _finder(self) -> PhraseFinder:
        return PhraseFinder(self.hasher, (phrase for rule in self.rules for phrase in rule.phrases))


class TombstoneFilter:
    """Implements `ForgottenContent`. It can test a given text, but cannot list what was erased."""

    def __init__(
        self, tombstones: Sequence[Tombstone], hash_keys: Iterable[bytes], paths: Set[str] = set()
    ) -> None:
        self.paths = paths
        self._groups = [
            _TombstoneGroup(hasher, members)
            for hasher in map(TombstoneHasher, hash_keys)
            if (members := [t for t in tombstones if t.key_id == hasher.key_id])
        ]

    def contains_path(self, path: str) -> bool:
        return any(group.hasher.hash_text(path) in group.paths for group in self._groups)

    def is_invalidated(self, path: str) -> bool:
        return any(g.hasher.hash_text(path) in g.invalidated_paths for g in self._groups)

    def contains_project(self, project: str) -> bool:
        return any(group.hasher.hash_text(project) in group.projects for group in self._groups)

    def matches_text(self, text: str) -> bool:
        return any(g.remove_forgotten(text, g.rules, None) != text for g in self._groups)

    def contains_sealed_value(self, name: str) -> bool:
        keys = name, name[:TAG_LENGTH]
        return any(g.hasher.hash_text(key) in g.sealed_names for g in self._groups for key in keys)

    def filter_turn(
        self, *, project: str | None, session: str | None, time: float | None, text: str
    ) -> str | None:
        """Returns a turn's `text` without forgotten passages, or None if none may be captured.

        `time` is the turn's timestamp, in seconds since the epoch.
        """
        for group in self._groups:
            hashes = group.hasher.hash_text(project), group.hasher.hash_text(session)
            rules = [rule for rule in group.rules if rule.matches(*hashes, time)]
            if not all(rule.phrases for rule in rules):
                return None
            before, text = text, group.remove_forgotten(text, rules, time)
            if text != before and not text.strip():
                return None
        return text

    def filter_document(self, text: str, modified: float) -> str:
        """Returns the extracted `text` of a file, without the passages of a forget by text."""
        for group in self._groups:
            if rules := [r for r in group.rules if r.phrases and r.matches("", "", modified)]:
                # Pages go first, because a removal also drops the form feed beside it.
                pages = (group.remove_forgotten(page, rules, math.inf) for page in text.split("\f"))
                text = group.remove_forgotten("\f".join(pages), rules, math.inf)
        return text


class TombstoneCache:
    """Reloads the vault's tombstones when their directory or the keys change."""

    def __init__(self, reader: MaskingReader) -> None:
        self.warnings: list[str] = []
        self._reader = reader
        self._version: object = None
        self._filter = TombstoneFilter((), ())

    def get_filter(self) -> TombstoneFilter:
        directory, hash_keys = self._reader.directory, self._reader.redactor.policy.hash_keys
        status = directory.stat_or_none(TOMBSTONE_DIRECTORY)
        version = status and (get_inode_version(status), hash_keys)
        if version != self._version:
            self._version = version
            tombstones, self.warnings = read_tombstones(directory, list_tombstones(directory))
            self._filter = TombstoneFilter(tombstones, hash_keys)
        return self._filter

    def invalidate_cache(self) -> None:
        self._version = object()


class TombstoneService(TombstoneCache, WarningSource):
    def __init__(self, vault: Vault) -> None:
        super().__init__(vault.store)
        self._vault = vault

    def filter_turn(
        self, *, project: str | None, session: str | None, time: float | None, text: str
    ) -> str | None:
        """Calls the same method of the current `TombstoneFilter`."""
        return self.get_filter().filter_turn(project=project, session=session, time=time, text=text)

    async def get_warnings(self) -> list[str]:
        self.get_filter()
        return self.warnings

    def add(self, name: str, tombstone: Tombstone) -> None:
        data = msgspec.json.encode(tombstone, order="deterministic") + b"\n"
        self._vault.store.write_private(f"{TOMBSTONE_DIRECTORY}/{name}", data)
        self.invalidate_cache()


def notify_participants(
    participants: Iterable[ForgetParticipant], forgotten: TombstoneFilter
) -> list[str]:
    """Calls each `forget`. Returns the failures, which must not stop the others or the purge."""
    failures = []
    for participant in participants:
        try:
            participant.forget(forgotten)
        except Exception:
            log.exception("%s.forget failed", type(participant).__name__)
            failures.append(f"the daemon's {type(participant).__name__}: see daemon.log")
    return failures


def list_tombstones(root: VaultDirectory) -> set[str]:
    """Returns the file names of the tombstones."""
    paths = (path for path, _ in root.iter_files(TOMBSTONE_DIRECTORY, lambda _: False))
    return {path.rpartition("/")[2] for path in paths if path.endswith(".json")}


def read_tombstones(
    root: VaultDirectory, names: Iterable[str]
) -> tuple[list[Tombstone], list[str]]:
    """Returns the valid tombstones, and a warning for each other: it may be partly synced."""
    tombstones, errors = [], []
    for path in (f"{TOMBSTONE_DIRECTORY}/{name}" for name in sorted(names)):
        try:
            document = msgspec.json.decode(root.read(path))
            reject_newer_format(document, FORMAT, path)
            tombstones.append(msgspec.convert(document, Tombstone))
        except VaultError as error:
            errors.append(str(error))
        except OSError, ValueError:
            errors.append(f"{path} cannot be read")
    return tombstones, [f"{error}: forgotten content could be captured again" for error in errors]
