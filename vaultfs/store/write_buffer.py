"""A file that is open for writing on the mount. It is raw until committed, and masked when read."""

import os
import stat
import time

from mount.backend import RequestingProcess
from vaultfs.core.caller import DAEMON, Caller
from vaultfs.core.files import get_content_version
from vaultfs.redact.exemptions import BINARY_SUFFIXES
from vaultfs.store.buffer_content import (
    FileContent,
    MemoryBudget,
    MemoryContent,
)
from vaultfs.store.buffer_data import BufferData
from vaultfs.store.directory import is_private
from vaultfs.store.git_access import GitAccess
from vaultfs.store.previous_version import PreviousVersion
from vaultfs.store.read_versions import Snapshot, is_mergeable
from vaultfs.store.reader import MAX_TEXT_BYTES
from vaultfs.store.store import Store
from vaultfs.store.workers import MAX_INLINE_BYTES, STREAM_BYTES
from vaultfs.store.writer import Times


def make_caller(process: RequestingProcess) -> Caller:
    return Caller(interface="mount", uid=process.uid, pid=process.pid)


class WriteBuffer:
    """The next version of a file, shared by all its writers. `mount.backend` has the contract."""

    is_dirty: bool
    is_truncated: bool
    _base: os.stat_result  # the stored version that the content is based on
    _is_append_only: bool  # whether every write since then was past the end of that version
    _snapshot: Snapshot | None  # keeps the content of `_base` for a merge
    _times: Times

    def __init__(
        self,
        store: Store,
        budget: MemoryBudget,
        path: str,
        *,
        empty: bool,
        masked: bytes | None = None,
        git: GitAccess | None = None,
    ) -> None:
        """`masked` is the redaction of the stored file, if the caller has sealed its values."""
        self._store = store
        self._git = git
        self._budget = budget
        self._data = BufferData(store, budget, path)
        self._last_write_appended = False  # whether it came from a descriptor with O_APPEND
        self._load(with_content=not empty, masked=masked)
        if empty:
            self.truncate(0)

    @property
    def path(self) -> str | None:
        return None if self._data.is_deleted else self._data.path

    @path.setter
    def path(self, path: str | None) -> None:
        self._data.is_deleted, self._data.path = path is None, path or self._data.path
        self._data.discard_redaction()

    @property
    def size(self) -> int:
        return self._data.content.size

    @property
    def mtime_ns(self) -> int:
        return self._times[1]

    @property
    def is_mappable(self) -> bool:
        if self.size:
            return self._data.is_exempt()
        return self._data.path.endswith(BINARY_SUFFIXES) or not self._store.get_kinds(
            self._data.path
        )

    @property
    def is_patched(self) -> bool:
        return isinstance(self._data.content, FileContent) and self._data.content.temporary is None

    async def prepare_read(self, offset: int, size: int) -> None:
        if self.size > MAX_INLINE_BYTES:
            await self._data.prepare_redaction()

    def read(self, offset: int, size: int) -> bytes:
        return self._data.read_masked(offset, size)

    def write(self, offset: int | None, data: bytes) -> None:
        if offset is None or offset > self.size:
            self.reload_if_stale()
        self._last_write_appended = offset is None
        is_append = offset is None or 0 < self._base.st_size <= offset
        if not is_append:
            self._data.load_stored_part()
        self._data.write(self.size if offset is None else offset, data)
        self._mark_modified(is_append=is_append)

    def truncate(self, size: int) -> None:
        self._data.truncate(size)
        if size == 0:
            self.is_truncated = self._base.st_size > 0
        self._mark_modified(is_append=False)

    def set_times(self, atime_ns: int, mtime_ns: int) -> None:
        self._times = atime_ns, mtime_ns
        if not self.is_dirty:
            was_current = self._is_based_on(self._store.directory.stat(self._data.path))
            self._store.utime(self._data.path, atime_ns, mtime_ns)
            if was_current:
                self._base = self._store.directory.stat(self._data.path)

    def reload_if_stale(self) -> None:
        if not self.is_dirty and not self._data.is_deleted:
            status = self._store.directory.stat_or_none(self._data.path)
            if status is not None and not self._is_based_on(status):
                self._load()

    async def prepare_commit(self, process: RequestingProcess, *, durable: bool) -> None:
        if not self.is_dirty or self._data.is_deleted or self.size <= MAX_INLINE_BYTES:
            return
        if self._is_checkout(process):
            return
        content = self._data.content
        if not isinstance(content, FileContent):
            await self._data.prepare_temporary()
        elif content.temporary and (durable or self._base.st_size):
            await self._store.prepare_sync(content.temporary)

    def record_read(self, process: RequestingProcess) -> None:
        if self._snapshot and not self.is_truncated and not self._data.is_deleted:
            self._store.read_versions.get_reads(process.pid).snapshots[self._data.path] = (
                self._snapshot
            )

    def commit(self, process: RequestingProcess, *, durable: bool) -> None:
        with self._store.directory.cache_parents():
            self._commit(process, durable=durable)

    def _commit(self, process: RequestingProcess, *, durable: bool) -> None:
        store, path = self._store, self._data.path
        store.stale_saves.apply_pending(path)
        previous = store.get_previous(path)
        is_changed = False
        if previous and not self._is_based_on(previous.status):
            if not previous.is_file:
                self._save_conflict_copy(DAEMON)
                self.is_dirty = False
                return
            if self._is_append_only:
                self._replay_appends()
            elif not (self._snapshot and is_mergeable(path)):
                self._preserve_stored_version()
                self._snapshot = None
            is_changed = True
        with store.stale_saves.merge_save(
            path,
            process.pid,
            previous,
            lambda: self.read(0, self.size),
            base=self._select_merge_base(process, is_changed=is_changed),
            is_append=self._is_append_only,
        ):
            # A file that is being changed externally needs its status read again.
            self._store_content(process, None if is_changed else previous, durable=durable)
        self._set_base(store.directory.stat(path))
        self._data.release_committed_text(
            self._base.st_size, was_appended=self._last_write_appended
        )

    def _select_merge_base(
        self, process: RequestingProcess, *, is_changed: bool
    ) -> Snapshot | None:
        """Returns None if the base is the last version that `process` read, if any."""
        if not is_changed or self._is_append_only:
            return None
        has_read = self._data.path in self._store.read_versions.get_reads(process.pid).snapshots
        return None if has_read and self.is_truncated else self._snapshot

    def _store_content(
        self, process: RequestingProcess, previous: PreviousVersion | None, *, durable: bool
    ) -> None:
        caller = make_caller(process)
        if self._git and self._is_checkout(process):
            self._git.write_checkout(self._data.path, self._data.read_text(), self._times, caller)
            self._data.discard_redaction()
        elif previous and (appended := self._data.redact_appended()):
            self._store.append(
                previous, appended.text, caller=caller, durable=durable, times=self._times
            )
        else:
            self._data.load_stored_part()
            self._save(self._data.path, caller, previous, durable=durable)

    def save_on_unmount(self, process: RequestingProcess) -> None:
        if not self.is_dirty or self._data.is_deleted or not self.size:
            return
        if self._is_append_only or not self._base.st_size:
            self.commit(process, durable=True)
        elif not self._data.path.endswith("-shm"):  # SQLite rebuilds that file
            self._save_conflict_copy(make_caller(process))

    def close(self) -> None:
        self._data.close()

    def _load(self, *, with_content: bool = True, masked: bytes | None = None) -> None:
        """Bases the buffer on the stored file."""
        directory, path = self._store.directory, self._data.path
        status = directory.stat(path)
        if status.st_size and not status.st_mode & stat.S_IRUSR:
            # A save reads the stored file. Raise EACCES now, since programs ignore it at `close`.
            os.close(directory.open(path))
        self._data.clear()
        self._set_base(self._data.load(masked) if with_content and status.st_size else status)

    def _set_base(self, status: os.stat_result) -> None:
        self._base = status
        versions = self._store.read_versions
        self._snapshot = versions.get_snapshot(self._data.path, get_content_version(status))
        self._times = status.st_atime_ns, status.st_mtime_ns
        self.is_dirty = self.is_truncated = False
        self._is_append_only = True

    def _mark_modified(self, *, is_append: bool) -> None:
        self.is_dirty = True
        self._is_append_only &= is_append
        self._times = self._times[0], time.time_ns()

    def _is_based_on(self, status: os.stat_result) -> bool:
        return get_content_version(status) == get_content_version(self._base)

    def _save(
        self, path: str, caller: Caller, previous: PreviousVersion | None, *, durable: bool
    ) -> None:
        content, is_exempt = self._data.content, self._data.is_exempt()
        if is_exempt and isinstance(content, FileContent):
            if previous and content.can_patch(previous.status):
                self._store.patch(
                    previous,
                    lambda descriptor: content.patches.apply(descriptor, content.size),
                    caller=caller,
                    durable=durable,
                    times=self._times,
                )
            else:
                self._store.install_temporary(
                    path,
                    content.ensure_temporary(),
                    caller=caller,
                    durable=durable,
                    copy_metadata_from=self._base,
                    times=self._times,
                    previous=previous,
                )
            content.mark_committed()
        else:
            prepared = self._data.get_prepared() if isinstance(content, MemoryContent) else None
            if prepared and self._store.typed_values.may_be_typing(
                path, self._base.st_size, self.size, len(prepared.text.redacted)
            ):
                prepared = None  # a worker does not know what the writer typed before
            self._store.write(
                path,
                prepared.text.data if prepared else self._data.read_text(),
                caller=caller,
                durable=durable,
                copy_metadata_from=self._base,
                times=self._times,
                previous=previous,
                baseline=b"" if is_exempt else self._data.get_baseline(previous),
                prepared=prepared,
            )

    def _is_checkout(self, process: RequestingProcess) -> bool:
        """Whether this is a new file of git's that must be stored unredacted."""
        if not self._git or self._base.st_size or not self._store.exists(self._data.path):
            return False
        return is_private(self._data.path) or (
            bool(self._store.get_kinds(self._data.path))
            and self._git.is_git(process.pid)
            and not self._data.is_exempt()
            and self._git.is_blob(self._data.path, self._data.read_text())
        )

    def _save_conflict_copy(self, caller: Caller) -> None:
        self._save(self._store.get_conflict_path(self._data.path), caller, None, durable=True)

    def _replay_appends(self) -> None:
        """Reloads the stored file, and appends to it what was appended to the base version."""
        old_content, start = self._data.content, self._base.st_size
        self._data.content = MemoryContent(self._budget)
        try:
            self._load()
            for offset in range(start, old_content.size, STREAM_BYTES):
                self.write(None, old_content.read(offset, STREAM_BYTES))
        finally:
            old_content.close()

    def _preserve_stored_version(self) -> None:
        """Saves the stored file as a conflict copy, unless it is empty or equals this buffer."""
        stored = WriteBuffer(self._store, self._budget, self._data.path, empty=False)
        try:
            size = stored.size
            is_comparable = size == self.size <= MAX_TEXT_BYTES
            if size and not (is_comparable and stored.read(0, size) == self.read(0, size)):
                stored._save_conflict_copy(DAEMON)
        finally:
            stored.close()
