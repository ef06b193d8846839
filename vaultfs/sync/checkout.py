"""Applies the difference between two commits to the VAULT directory, through the store.

A file that was saved since the old commit is merged, not replaced. So a save cannot be lost, and
an interrupted checkout can be repeated.
"""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import batched, groupby
from typing import NamedTuple

import trio

from vaultfs.core.caller import SYNC
from vaultfs.core.files import FileVersion, get_inode_version
from vaultfs.core.marker import MARKER, PRIVATE_DIRECTORY, TOMBSTONE_DIRECTORY
from vaultfs.core.services import ScrubFunction
from vaultfs.store.directory import get_parent, is_private
from vaultfs.store.sealed import SEALED_DIRECTORY
from vaultfs.store.vault import Vault
from vaultfs.sync.exclusions import has_overlong_name, is_local_only
from vaultfs.sync.merging import ScrubFactory, Version, load_new_tombstones, resolve_file
from vaultfs.sync.objects import (
    EXECUTABLE,
    SUBMODULE,
    SYMLINK,
    FileChange,
    ObjectStore,
    TreeDiff,
    hash_blob,
)
from vaultfs.sync.repository import run_in_thread
from vaultfs.sync.sealed_deletions import erase_unreferenced_values

_FILES_PER_BATCH = 32
_SEALED_DELETION_PHASE = 3


class _PreparedFile(NamedTuple):
    """What a worker thread has done for a change, so that the main thread only has to rename."""

    version: FileVersion | None  # of the file that it read, or None if there was none
    object_id: str | None
    temporary: str | None  # has the new content


class Checkout:
    def __init__(self, vault: Vault, objects: ObjectStore, create_scrub: ScrubFactory) -> None:
        self._create_scrub = create_scrub
        self._vault = vault
        self._store = vault.store
        self._objects = objects
        self._blobs: dict[str, bytes] = {}
        # For each side that has run a forget which the other lacks.
        self._remote_scrub: ScrubFunction | None = None
        self._local_scrub: ScrubFunction | None = None
        self.conflicts: list[str] = []

    async def apply_diff(self, diff: TreeDiff, commit: str) -> int:
        """Returns the number of files that `diff`, which leads to `commit`, changes here."""
        changes = await run_in_thread(self._select_changes, diff, commit)
        for phase, group in groupby(changes, lambda item: _get_phase(*item)):
            if phase == _SEALED_DELETION_PHASE:
                await erase_unreferenced_values(self._vault, [path for path, _ in group])
            else:
                await self._apply_changes(group)
        return len(changes)

    async def _apply_changes(self, changes: Iterable[tuple[str, FileChange]]) -> None:
        for batch in batched(changes, _FILES_PER_BATCH, strict=False):
            prepared_files = await run_in_thread(self._prepare_batch, batch)
            try:
                for (path, change), prepared in zip(batch, prepared_files, strict=True):
                    await trio.lowlevel.checkpoint()
                    await self._vault.read_barrier.wait_until_released()
                    self._apply_change(path, change, prepared)
            finally:
                for prepared in prepared_files:
                    if prepared.temporary:
                        self._store.discard_replacement(prepared.temporary)

    def _select_changes(self, diff: TreeDiff, commit: str) -> list[tuple[str, FileChange]]:
        changes = {
            path: change for path, change in diff.changes.items() if self._is_applied(path, change)
        }
        deletions = [path for path in changes if is_private(path) and not changes[path].new]
        local_tombstones = {p for p, _ in self._store.directory.iter_files(TOMBSTONE_DIRECTORY)}
        tombstones = set[str]()
        if deletions or local_tombstones:
            tombstones.update(self._objects.list_paths(commit, TOMBSTONE_DIRECTORY))
        if unpushed := local_tombstones - tombstones - changes.keys():
            self._local_scrub = self._create_scrub(map(self._store.directory.read, unpushed))
        self._remote_scrub = load_new_tombstones(self._objects, diff, self._create_scrub)
        # Only a forget deletes private files. Others are kept, and the next commit restores them.
        if MARKER in deletions or not tombstones:
            for path in deletions:
                del changes[path]
        return sorted(changes.items(), key=lambda item: _get_phase(*item))

    def _is_applied(self, path: str, change: FileChange) -> bool:
        mode = change.new.mode if change.new else None
        if mode == SUBMODULE or path == PRIVATE_DIRECTORY or has_overlong_name(path):
            return False
        if is_private(path):
            return mode != SYMLINK and not self._is_local_only(path)
        return mode is not None or not self._is_local_only(path)

    def _is_local_only(self, path: str) -> bool:
        return is_local_only(path, plugin_settings=self._vault.config.sync.plugin_settings)

    def _prepare_batch(self, batch: tuple[tuple[str, FileChange], ...]) -> list[_PreparedFile]:
        entries = (entry for _, change in batch for entry in change if entry)
        self._blobs = self._objects.read_blobs(e.object_id for e in entries if e.mode != SUBMODULE)
        prepared_files = []
        for path, (_, new) in batch:
            status = self._store.directory.stat_or_none(path)
            content = self._read_file(path, status)
            temporary = None
            if new and new.mode != SYMLINK:
                temporary = self._store.verbatim.stage_file(self._blobs[new.object_id])
            version = get_inode_version(status) if status else None
            object_id = None if content is None else hash_blob(content)
            prepared_files.append(_PreparedFile(version, object_id, temporary))
        return prepared_files

    def _apply_change(self, path: str, change: FileChange, prepared: _PreparedFile) -> None:
        store, (old, new) = self._store, change
        status = store.directory.stat_or_none(path)
        if status and stat.S_ISDIR(status.st_mode):
            if not new:
                return
            try:
                store.rmdir(path, caller=SYNC)
            except OSError:  # it has files that are not committed yet
                path = self._allocate_conflict_path(path)
            status, old = None, None
        is_unchanged = prepared.version == (get_inode_version(status) if status else None)
        if not (is_unchanged and prepared.object_id == (old.object_id if old else None)):
            current = self._read_file(path, status)
            if self._merge_local_change(path, status, current, FileChange(old, new)):
                return
        if not new:
            self._delete_file(path)
            return
        self._clear_ancestors(path)
        if prepared.temporary:
            self._install_file(path, prepared.temporary, new.mode)
        else:
            with suppress(FileNotFoundError):
                store.unlink(path, caller=SYNC)
            store.verbatim.make_directories(get_parent(path), caller=SYNC)
            with suppress(PermissionError):  # the target has a detected value
                store.symlink(path, os.fsdecode(self._blobs[new.object_id]), caller=SYNC)

    def _merge_local_change(
        self, path: str, status: os.stat_result | None, current: bytes | None, change: FileChange
    ) -> bool:
        """Returns False if the new version is still to be written."""
        store, new = self._store, change.new
        base, theirs = (self._blobs.get(entry.object_id) if entry else None for entry in change)
        if current == base:
            return False
        if current == theirs or self._is_local_only(path):
            return True
        if current is None and not self._local_scrub:
            return False
        if (status and stat.S_ISLNK(status.st_mode)) or (new and new.mode == SYMLINK):
            if new and status:
                store.rename(path, self._allocate_conflict_path(path), caller=SYNC)
            return not new
        if current and not is_private(path) and not store.is_exempt(path, current):
            current = store.redact(current, path).data  # as it would be committed
            if current == base:
                return False
        ours = Version(current, self._local_scrub)
        content, copy = resolve_file(path, base, ours, Version(theirs, self._remote_scrub))
        if copy is not None:
            self._install_file(self._allocate_conflict_path(path), store.verbatim.stage_file(copy))
        if content is None:
            self._delete_file(path)
        elif content != current:
            self._install_file(path, store.verbatim.stage_file(content))
        return True

    def _read_file(self, path: str, status: os.stat_result | None) -> bytes | None:
        with suppress(FileNotFoundError):
            if status and stat.S_ISLNK(status.st_mode):
                return os.fsencode(self._store.directory.readlink(path))
            if status and stat.S_ISREG(status.st_mode):
                return self._store.directory.read(path)
        return None

    def _install_file(self, path: str, temporary: str, mode: str | None = None) -> None:
        self._store.verbatim.install_file(
            path,
            temporary,
            caller=None if is_private(path) else SYNC,
            is_executable=mode == EXECUTABLE if mode else None,
        )

    def _delete_file(self, path: str) -> None:
        """Also deletes the directories that become empty, as git does."""
        if is_private(path):
            self._store.verbatim.delete_file(path, caller=None)
            return
        self._store.verbatim.delete_file(path, caller=SYNC)
        with suppress(OSError):
            while path := get_parent(path):
                self._store.rmdir(path, caller=SYNC)

    def _clear_ancestors(self, path: str) -> None:
        """Moves an uncommitted file that has the name of one of the directories in `path`."""
        while path := get_parent(path):
            if status := self._store.directory.stat_or_none(path):
                if not stat.S_ISDIR(status.st_mode):
                    self._store.rename(path, self._allocate_conflict_path(path), caller=SYNC)
                return

    def _allocate_conflict_path(self, path: str) -> str:
        self.conflicts.append(self._store.get_conflict_path(path))
        return self.conflicts[-1]


def _get_phase(path: str, change: FileChange) -> int:
    """Sealed values precede the notes that need them, and tombstones follow the forget's edits."""
    if not is_private(path):
        return 2 if change.new else 1
    if get_parent(path) == TOMBSTONE_DIRECTORY:
        return 4
    is_sealed_deletion = not change.new and path.startswith(f"{SEALED_DIRECTORY}/")
    return _SEALED_DELETION_PHASE if is_sealed_deletion else 0
