"""Merges two commits file by file, away from the work tree. No file gets conflict markers."""

import itertools
import re
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from indexer.note.generated import PAGES, iter_blocks
from indexer.note.paths import format_conflict_path
from vaultfs.core.marker import TOMBSTONE_DIRECTORY
from vaultfs.core.merge import merge_versions
from vaultfs.core.services import ScrubFunction
from vaultfs.redact.exemptions import is_binary, is_tool_state
from vaultfs.store.directory import get_parent, is_private
from vaultfs.sync.objects import EXECUTABLE, REGULAR, SUBMODULE, Entry, ObjectStore, TreeDiff

_JOURNAL_PAGE = re.compile(r"journal/[^/]+\.md|(?:.*/)?\d{4}-\d\d-\d\d\.md")

# Takes the contents of tombstone files.
type ScrubFactory = Callable[[Iterable[bytes]], ScrubFunction]


class Version(NamedTuple):
    """One side's version of a file."""

    content: bytes | None  # None if it is deleted
    scrub: ScrubFunction | None = None  # set if that side has run a forget since the ancestor

    @property
    def has_forget(self) -> bool:
        return self.scrub is not None


class Resolution(NamedTuple):
    content: bytes | None
    conflict_copy: bytes | None = None


def load_new_tombstones(
    objects: ObjectStore, diff: TreeDiff, create_scrub: ScrubFactory
) -> ScrubFunction | None:
    """Returns None if `diff` adds no tombstone. Blocks."""
    entries = (c.new for path, c in diff.changes.items() if get_parent(path) == TOMBSTONE_DIRECTORY)
    object_ids = [entry.object_id for entry in entries if entry and entry.mode != SUBMODULE]
    return create_scrub(objects.read_blobs(object_ids).values()) if object_ids else None


def resolve_file(path: str, base: bytes | None, ours: Version, theirs: Version) -> Resolution:
    """Combines two changed versions of a file, so that no line that either has added is lost.

    If one side has run a forget, only the other side's added lines are kept in a conflict: the
    rest of its version may be the forgotten text.
    """
    ours, theirs = _apply_forget(path, base, ours, theirs), _apply_forget(path, base, theirs, ours)
    if ours.content is None or (theirs.content is not None and theirs.has_forget > ours.has_forget):
        primary, secondary = theirs, ours
    else:
        primary, secondary = ours, theirs
    content, other = primary.content, secondary.content
    if content is None or other is None:
        return Resolution(
            _remove_base_lines(path, base, content) if secondary.has_forget else content
        )
    if content == other or is_private(path):
        return Resolution(content)
    keep_both = path in PAGES or bool(_JOURNAL_PAGE.fullmatch(path))
    if path in PAGES:
        base, other = _copy_blocks(content, base or b""), _copy_blocks(content, other)
    if (base is not None or keep_both) and not (is_binary(content, path) or is_binary(other, path)):
        content, overlaps = merge_versions(
            base or b"", content, other, path=path, keep_both=keep_both
        )
        if not overlaps:
            return Resolution(content)
    if is_tool_state(path):  # Obsidian would never show a copy, and git keeps the other version
        return Resolution(content)
    return Resolution(
        content, _remove_base_lines(path, base, other) if primary.has_forget else other
    )


def _apply_forget(path: str, base: bytes | None, version: Version, other: Version) -> Version:
    """Removes from `version` a text that `other` has forgotten in this file, even if edited."""
    scrub, kept = other.scrub, other.content or b""
    if not (scrub and base and version.content) or is_binary(version.content, path):
        return version
    if scrub(path, base) == base or scrub(path, kept) != kept:  # the forget did not cover `path`
        return version
    return version._replace(content=scrub(path, version.content) or None)


def _remove_base_lines(path: str, base: bytes | None, content: bytes | None) -> bytes | None:
    if not base or not content or is_binary(content, path):
        return content
    base_lines = set(base.splitlines())
    lines = content.splitlines(keepends=True)
    return b"".join(line for line in lines if line.rstrip(b"\r\n") not in base_lines) or None


def _copy_blocks(source: bytes, target: bytes) -> bytes:
    """Gives `target` the generated blocks of `source`. The daemon regenerates them afterwards."""
    source_text, text = (data.decode(errors="surrogateescape") for data in (source, target))
    blocks = {
        opening[1]: source_text[opening.end() : closing.start()]
        for opening, closing in iter_blocks(source_text)
    }
    for opening, closing in reversed(list(iter_blocks(text))):
        if opening[1] in blocks:
            text = text[: opening.end()] + blocks[opening[1]] + text[closing.start() :]
    return text.encode(errors="surrogateescape")


class _Side:
    """The files that one side has changed since the common ancestor."""

    def __init__(self, diff: TreeDiff, scrub: ScrubFunction | None) -> None:
        self.entries = {path: change.new for path, change in diff.changes.items()}
        self.renames = diff.renames
        self.scrub = scrub


class TreeMerger:
    """Its methods block. `exists` tells whether a path is taken in the VAULT directory."""

    def __init__(
        self, objects: ObjectStore, exists: Callable[[str], bool], create_scrub: ScrubFactory
    ) -> None:
        self._create_scrub = create_scrub
        self._objects = objects
        self._exists = exists
        self._result: dict[str, Entry | None] = {}
        self.conflicts: list[str] = []

    def merge_commits(self, base: str | None, local: str, remote: str) -> str:
        diffs = [self._objects.diff(base, commit, find_renames=True) for commit in (local, remote)]
        self._base = {path: change.old for diff in diffs for path, change in diff.changes.items()}
        ours, theirs = (
            _Side(diff, load_new_tombstones(self._objects, diff, self._create_scrub))
            for diff in diffs
        )
        self._ours, self._theirs = ours, theirs
        self._follow_renames(ours, theirs)
        self._follow_renames(theirs, ours)
        self._result = ours.entries | theirs.entries
        for path in sorted(ours.entries.keys() & theirs.entries.keys()):
            self._result[path] = self._merge_entry(path)
        self._move_files_named_like_directories()
        return self._objects.write_commit([local, remote], self._result, "Merge notes")

    def _follow_renames(self, side: _Side, other: _Side) -> None:
        """Moves the other side's change of a renamed file to the new path."""
        for old_path, new_path in side.renames.items():
            if is_private(old_path):  # these files are immutable, and only look alike
                continue
            if other.renames.get(old_path) == new_path:
                self._base[new_path] = self._base[old_path]
            elif old_path in other.entries and new_path not in other.entries:
                entry = other.entries[old_path]
                if entry or (other.scrub and old_path not in other.renames):
                    self._base[new_path] = self._base[old_path]
                    other.entries[new_path], other.entries[old_path] = entry, None

    def _merge_entry(self, path: str) -> Entry | None:
        base, ours, theirs = self._base[path], self._ours.entries[path], self._theirs.entries[path]
        if base in (ours, theirs) or ours == theirs:
            return theirs if ours == base else ours
        entries = [entry for entry in (base, ours, theirs) if entry]
        if any(entry.mode not in (REGULAR, EXECUTABLE) for entry in entries):
            if ours and theirs and theirs.mode != SUBMODULE:
                self._add_conflict_copy(path, theirs)
            return ours or theirs
        blobs = self._objects.read_blobs(entry.object_id for entry in entries)
        base_content, our_content, their_content = (
            blobs[entry.object_id] if entry else None for entry in (base, ours, theirs)
        )
        content, copy = resolve_file(
            path,
            base_content,
            Version(our_content, self._ours.scrub),
            Version(their_content, self._theirs.scrub),
        )
        mode = next((e.mode for e in entries if e.mode != entries[0].mode), entries[0].mode)
        if copy is not None:
            self._add_conflict_copy(path, Entry(mode, self._objects.add_blob(copy)))
        return None if content is None else Entry(mode, self._objects.add_blob(content))

    def _move_files_named_like_directories(self) -> None:
        directories = {""}
        for path, entry in self._result.items():
            while entry and (path := get_parent(path)) not in directories:
                directories.add(path)
        for path in sorted(directories):
            if entry := self._result.get(path):
                self._result[path] = None
                self._add_conflict_copy(path, entry)

    def _add_conflict_copy(self, path: str, entry: Entry) -> None:
        now = time.localtime()
        candidates = (format_conflict_path(path, now, number) for number in itertools.count(1))
        copy = next(
            name for name in candidates if name not in self._result and not self._exists(name)
        )
        self._result[copy] = entry
        self.conflicts.append(copy)
