"""Stores what the vault's git repository already has, as a pull in the VAULT directory would.

Neither content nor names are redacted: readers get the files masked. Without a `caller`, a path is
one of `.git` or `.vaultfs`, and its change is published as a hint.
"""

import os
import stat
from collections.abc import Callable
from io import FileIO
from typing import TYPE_CHECKING

from vaultfs.core.caller import Caller
from vaultfs.store.change import Change
from vaultfs.store.directory import get_parent
from vaultfs.store.writer import DirectoryWriter, Times, finalize_file, set_mode

if TYPE_CHECKING:
    from vaultfs.store.store import Store


class VerbatimWriter:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._commit = store.committer.commit
        self._writer = DirectoryWriter(store.directory)

    def apply_change(
        self, path: str, change: Callable[[DirectoryWriter], object], *, caller: Caller
    ) -> None:
        """Applies git's checkout of `path` on the mount. Seals nothing."""
        with self._commit(Change(path, caller=caller)):
            change(self._writer)

    def stage_file(self, data: bytes, times: Times | None = None) -> str:
        """Writes the content for `install_file` to a temporary file. Thread-safe."""
        return self._writer.write_temporary(data, times=times)[0]

    def install_file(
        self, path: str, temporary: str, *, caller: Caller | None, is_executable: bool | None = None
    ) -> None:
        """Creates or replaces the file at `path`."""
        self.make_directories(get_parent(path), caller=caller)
        previous = self._store.get_previous(path)
        with FileIO(self._store.directory.open(temporary)) as file:
            if previous and previous.is_file:
                finalize_file(file.fileno(), previous.status, None, sync=False)
            mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
            if is_executable not in (None, bool(mode & stat.S_IXUSR)):
                execute_bits = (mode & 0o444) >> 2 if is_executable else 0
                set_mode(file.fileno(), mode & ~0o111 | execute_bits)
        with self._commit(Change(path, caller=caller), previous if caller else None):
            self._writer.rename(temporary, path)

    def make_directories(self, path: str, *, caller: Caller | None) -> None:
        if path and not self._store.exists(path):
            self.make_directories(get_parent(path), caller=caller)
            with self._commit(Change(path, caller=caller)):
                self._writer.mkdir(path)

    def delete_file(self, path: str, *, caller: Caller | None) -> None:
        """Deletes the file at `path` if it exists."""
        if previous := self._store.get_previous(path):
            with self._commit(Change(path, caller=caller), previous if caller else None):
                self._writer.unlink(path)
