"""What git may do on the mount that other programs may not.

It stores and reads the repository's blobs unredacted, and it tracks the real `.vaultfs/`. Being
named git discloses nothing: any program can read those blobs from `.git/`.
"""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from vaultfs.core.caller import Caller
from vaultfs.core.marker import MARKER, PRIVATE_DIRECTORY
from vaultfs.core.programs import has_argument, is_git_process
from vaultfs.store.directory import TEMP_DIRECTORY, is_private, join_path, make_os_error
from vaultfs.store.git_objects import is_repository_blob
from vaultfs.store.store import Store
from vaultfs.store.workers import MAX_INLINE_BYTES
from vaultfs.store.writer import DirectoryWriter, Times, set_mode

# Once git has deleted the marker, it sees this file instead. The vault keeps its own marker.
_SHADOW_MARKER = f"{TEMP_DIRECTORY}/git-marker"


class GitAccess:
    """Implements `mount.backend.GitBackend`. Each `try_` method returns False to decline."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._directory = store.directory
        self._writer = DirectoryWriter(store.directory)
        self._is_marker_shadowed = False

    def is_git(self, pid: int) -> bool:
        return is_git_process(pid)

    def begin_command(self, index_path: str, pid: int) -> None:
        """Shows a deleted marker to `git add`, so that the next commit restores it for clones.

        Other commands must not see it: a checkout refuses to overwrite an untracked file.
        """
        is_hidden = self._is_marker_shadowed and index_path == ".git/index"
        if is_hidden and is_git_process(pid) and has_argument(pid, b"add"):
            self._is_marker_shadowed = self._store.exists(_SHADOW_MARKER)

    def read_unmasked(self, path: str) -> bytes | None:
        store = self._store
        if not store.get_kinds(path):
            return None
        with suppress(OSError):
            is_clean = store.scan_cache.has_file(store.redactor, path, self._directory.stat(path))
            if not is_clean and not store.is_exempt(path, store.read_sample(path)):
                content = store.read_raw(path)
                # A large file is not scanned, because that would block the mount.
                if len(content) > MAX_INLINE_BYTES or store.mask(path, content) != content:
                    return content if self.is_blob(path, content) else None
        return None

    def resolve_path(self, path: str) -> str:
        """Returns the stored path of the mount's `path`."""
        if path == TEMP_DIRECTORY or path.startswith(f"{TEMP_DIRECTORY}/"):
            raise make_os_error(errno.ENOENT, path)
        return _SHADOW_MARKER if path == MARKER and self._is_marker_shadowed else path

    def scan_private_root(self) -> list[tuple[str, os.stat_result]]:
        entries = []
        for name in {name for name, _ in self._directory.scan(PRIVATE_DIRECTORY)}:
            with suppress(FileNotFoundError):
                stored_path = self.resolve_path(join_path(PRIVATE_DIRECTORY, name))
                entries.append((name, self._directory.stat(stored_path)))
        return entries

    def try_create(self, path: str, mode: int, caller: Caller, *, is_directory: bool) -> bool:
        """Creates an entry in `.vaultfs/`, or one whose name has a detected value."""
        if not is_git_process(caller.pid):
            return False

        def create(writer: DirectoryWriter) -> None:
            if is_directory:
                writer.mkdir(self.resolve_path(path), mode)
                return
            with open(writer.create(self.resolve_path(path), mode), "rb") as file:
                set_mode(file.fileno(), mode)

        self._apply(path, caller, create)
        return True

    def write_checkout(self, path: str, content: bytes, times: Times, caller: Caller) -> None:
        """Stores a blob of the repository, or a file in `.vaultfs/`, unredacted."""
        is_unverified = is_private(path) and not self.is_blob(path, content)
        if is_unverified and self._store.detect(content, "").secrets:
            raise make_os_error(errno.EPERM, path, "the content is not in the repository")
        status = self._directory.stat(path)
        self._apply(
            path,
            caller,
            lambda writer: writer.replace(path, content, status, times, sync=is_private(path)),
        )

    def try_unlink(self, path: str, caller: Caller) -> bool:
        """Deletes a blob of the repository. Sealing its values would add untracked files."""
        if not self._store.get_kinds(path) and not is_private(path):
            return False
        if not is_git_process(caller.pid):
            return False
        if path == MARKER:
            self._writer.make_private_directory(TEMP_DIRECTORY)
            self._writer.discard_temporary(_SHADOW_MARKER)
            self._is_marker_shadowed = True
            return True
        if is_private(path):
            content = self._directory.read(path)
            if content and not self.is_blob(path, content):
                raise make_os_error(errno.EPERM, path, "the repository has no copy of this file")
        elif self.read_unmasked(path) is None:
            return False
        self._apply(path, caller, lambda writer: writer.unlink(path))
        return True

    def try_rmdir(self, path: str, caller: Caller) -> bool:
        if not is_private(path) or not is_git_process(caller.pid):
            return False
        if path != PRIVATE_DIRECTORY:
            self._writer.rmdir(path)
        elif self.scan_private_root() or not has_argument(caller.pid, b"clean"):
            # It still holds the marker. Only `git clean`, and so `git stash -u`, needs success.
            raise make_os_error(errno.ENOTEMPTY, path)
        return True

    def is_blob(self, path: str, content: bytes) -> bool:
        return is_repository_blob(self._directory, path, content)

    def _apply(
        self, path: str, caller: Caller, change: Callable[[DirectoryWriter], object]
    ) -> None:
        if is_private(path):
            change(self._writer)
            self._store.report_external_change(path)
        else:
            self._store.verbatim.apply_change(path, change, caller=caller)
