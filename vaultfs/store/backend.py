"""Adapts the store to the mount's Backend protocol."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from io import FileIO
from time import monotonic

from mount.backend import ConstantContent, ReadableContent, RequestingProcess
from vaultfs.core.files import get_inode_version
from vaultfs.core.marker import PRIVATE_DIRECTORY
from vaultfs.redact.redactor import Redactor
from vaultfs.store.buffer_content import MemoryBudget
from vaultfs.store.closer import close_file
from vaultfs.store.directory import READ_FLAGS, is_private, make_os_error
from vaultfs.store.extended_attributes import ExtendedAttributes
from vaultfs.store.git_access import GitAccess
from vaultfs.store.preparation import get_redaction_state, scan_range
from vaultfs.store.read_versions import is_mergeable
from vaultfs.store.reader import (
    CHUNK_BYTES,
    MAX_TEXT_BYTES,
    OVERLAP_BYTES,
    check_public,
    read_file_sample,
)
from vaultfs.store.renaming import prepare_rename
from vaultfs.store.store import Store
from vaultfs.store.workers import MAX_INLINE_BYTES
from vaultfs.store.write_buffer import WriteBuffer, make_caller

_VISIBLE_TYPES = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)  # not devices, sockets or FIFOs
_DIRECTORY_CACHE_SECONDS = 0.01


class StoreBackend:
    """Serves the mount's calls from a Store."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._directory = store.directory
        self._budget = MemoryBudget()
        self.git = GitAccess(store)
        self.metadata = ExtendedAttributes(store)
        self._last_rename: tuple[str, str] | None = None
        self.record_read = store.read_versions.record_read
        self.cached_reader = CachedDirectoryReader(store)
        # From `prepare_write_buffer` for the next `open_write_buffer`: a version and its redaction.
        self._prepared: dict[object, bytes] = {}

    def stat(self, path: str) -> os.stat_result:
        status = self._directory.stat(self.git.resolve_path(path))
        if stat.S_IFMT(status.st_mode) not in _VISIBLE_TYPES:
            raise make_os_error(errno.ENOENT, path)
        return status

    def scan(self, path: str) -> list[tuple[str, os.stat_result]]:
        is_private_root = path == PRIVATE_DIRECTORY
        entries = self.git.scan_private_root() if is_private_root else self._directory.scan(path)
        return [entry for entry in entries if stat.S_IFMT(entry[1].st_mode) in _VISIBLE_TYPES]

    def readlink(self, path: str) -> str:
        return self._directory.readlink(path)

    def statfs(self) -> os.statvfs_result:
        return os.fstatvfs(self._directory.descriptor)

    def open(self, path: str) -> ReadableContent:
        if is_private(path):
            return ConstantContent(self._directory.read(self.git.resolve_path(path)))
        return StoredFile(self._store, path)

    async def prepare_write_buffer(self, path: str) -> None:
        store, status = self._store, self._directory.stat(path)
        if not MAX_INLINE_BYTES < status.st_size <= MAX_TEXT_BYTES:
            return
        if store.scan_cache.get_summary(store.redactor, path, status):
            return
        with FileIO(self._directory.open(path)) as file:
            if not store.is_exempt(path, read_file_sample(file.fileno())):
                version = self._get_redaction_version(path)
                text = await scan_range(store, path, file.fileno(), 0, MAX_TEXT_BYTES, seal=True)
                self._prepared = {version: text.data}

    async def prepare_rename(
        self, old_path: str, new_path: str, process: RequestingProcess
    ) -> None:
        await prepare_rename(self._store, old_path, new_path, caller=make_caller(process))

    async def prepare_sync(self, path: str) -> None:
        await self._store.prepare_sync(path)

    def _get_redaction_version(self, path: str) -> object:
        return get_inode_version(self._directory.stat(path)), get_redaction_state(self._store, path)

    def open_write_buffer(self, path: str, *, empty: bool) -> WriteBuffer:
        # A save renames a temporary file over `path`, so the parent directory must be writable.
        with self._directory.open_parent(path) as (parent, _):
            if not os.access(".", os.W_OK, dir_fd=parent):
                is_read_only = os.fstatvfs(parent).f_flag & os.ST_RDONLY
                raise make_os_error(errno.EROFS if is_read_only else errno.EACCES, path)
        self._store.stale_saves.apply_pending(path)
        path = self.git.resolve_path(path)
        if is_private(path) and self._directory.stat(path).st_size:
            raise make_os_error(errno.EROFS, path)  # git replaces a file instead of changing it
        prepared, self._prepared = self._prepared, {}
        masked = prepared.get(self._get_redaction_version(path)) if prepared else None
        return WriteBuffer(
            self._store, self._budget, path, empty=empty, masked=masked, git=self.git
        )

    def create(self, path: str, mode: int, process: RequestingProcess) -> None:
        with self._retry_as_git(path, mode, process, is_directory=False):
            self._store.create(path, mode, caller=make_caller(process))
        if self._last_rename == (path, f"{path}~"):  # how Vim and Emacs save
            self._last_rename = None
            self.metadata.copy_from_backup(f"{path}~", path)

    def mkdir(self, path: str, mode: int, process: RequestingProcess) -> None:
        with self._retry_as_git(path, mode, process, is_directory=True):
            self._store.mkdir(path, mode, caller=make_caller(process))
        # `mode` already has the caller's umask applied: undo the daemon's.
        actual_mode = self._directory.stat(path).st_mode
        if mode & ~actual_mode:
            self._store.chmod(path, stat.S_IMODE(actual_mode) | mode)

    def symlink(self, path: str, target: str, process: RequestingProcess) -> None:
        self._store.symlink(path, target, caller=make_caller(process))

    def rename(self, old_path: str, new_path: str, process: RequestingProcess) -> None:
        store, merger = self._store, self._store.stale_saves
        pid, caller = process.pid, make_caller(process)
        is_file = stat.S_ISREG(self._directory.stat(old_path).st_mode)

        def read_saved() -> bytes:
            return store.mask(new_path, store.read_raw(old_path))

        with self._directory.cache_parents() if is_file else nullcontext():
            merger.prepare_removal(old_path, pid)
            merger.apply_pending(new_path)
            if is_file and is_mergeable(new_path):
                with merger.merge_save(new_path, pid, store.get_previous(new_path), read_saved):
                    store.rename(old_path, new_path, caller=caller)
            else:
                store.rename(old_path, new_path, caller=caller)
        if not is_file:
            store.read_versions.discard_directory_reads(new_path, pid)
        self._last_rename = old_path, new_path

    def unlink(self, path: str, process: RequestingProcess) -> None:
        self._store.stale_saves.prepare_removal(path, process.pid)
        if not self.git.try_unlink(path, caller := make_caller(process)):
            self._store.unlink(path, caller=caller)

    def rmdir(self, path: str, process: RequestingProcess) -> None:
        if not self.git.try_rmdir(path, caller := make_caller(process)):
            self._store.rmdir(path, caller=caller)

    def chmod(self, path: str, mode: int) -> None:
        check_public(path)
        self._store.chmod(path, mode)

    def chown(self, path: str, uid: int, gid: int) -> None:
        check_public(path)
        self._store.chown(path, uid, gid)

    def utime(self, path: str, atime_ns: int, mtime_ns: int) -> None:
        check_public(path)
        self._store.utime(path, atime_ns, mtime_ns)

    def sync(self, path: str) -> None:
        self._store.sync(path)

    @contextmanager
    def _retry_as_git(
        self, path: str, mode: int, process: RequestingProcess, *, is_directory: bool
    ) -> Iterator[None]:
        """Lets git create an entry whose path the store refuses in the block."""
        try:
            yield
        except PermissionError as error:
            if not self.git.try_create(path, mode, make_caller(process), is_directory=is_directory):
                raise make_os_error(errno.EROFS, path) if is_private(path) else error from None


class StoredFile:
    """A stored file of any size that is open for reading. Its content is masked."""

    def __init__(self, store: Store, path: str) -> None:
        self._store = store
        self._path = path
        self._descriptor = store.directory.open(path)
        self.stat = os.fstat(self._descriptor)
        # The fields below are valid for this redactor. A policy change replaces the store's.
        self._redactor: Redactor | None = None
        self._is_exempt = False
        self._chunk_offset = 0
        self._chunk = memoryview(b"")

    async def prepare_read(self, offset: int, size: int) -> None:
        if self.stat.st_size <= MAX_INLINE_BYTES or self._check_exempt() or self._is_clean():
            return
        if chunk_range := self._find_missing_chunk(offset, size):
            start, length = _add_overlap(chunk_range)
            redactor = self._redactor
            text = await scan_range(
                self._store, self._path, self._descriptor, start, length, seal=False
            )
            if redactor is self._redactor:
                self._set_chunk(chunk_range, text.data)

    def read(self, offset: int, size: int) -> bytes:
        if self._check_exempt():
            return os.pread(self._descriptor, size, offset)
        size = max(0, min(size, self.stat.st_size - offset))
        if chunk_range := self._find_missing_chunk(offset, size):
            raw = os.pread(self._descriptor, size, offset)
            if self._is_clean():  # after the read, so that it shows a concurrent change
                return raw
            start, length = _add_overlap(chunk_range)
            raw = os.pread(self._descriptor, length, start)
            self._set_chunk(chunk_range, self._store.detect(raw, self._path).data)
        start = offset - self._chunk_offset
        return bytes(self._chunk[start : start + size])

    def close(self) -> None:
        close_file(self._descriptor)

    def _check_exempt(self) -> bool:
        """Returns whether the file is exempt, and drops the chunk if the policy has changed."""
        store = self._store
        if self._redactor is not store.redactor:
            self._is_exempt = store.is_exempt(self._path, read_file_sample(self._descriptor))
            self._redactor, self._chunk = store.redactor, memoryview(b"")
        return self._is_exempt

    def _is_clean(self) -> bool:
        store = self._store
        return store.scan_cache.has_file(store.redactor, self._path, os.fstat(self._descriptor))

    def _find_missing_chunk(self, offset: int, size: int) -> range | None:
        """Returns the range to mask for a read: the whole file, if it is within the limit."""
        end = min(offset + size, self.stat.st_size)
        if offset >= end or self._chunk_offset <= offset < end <= self._chunk_offset + len(
            self._chunk
        ):
            return None
        if self.stat.st_size <= MAX_TEXT_BYTES:
            return range(self.stat.st_size)
        # Written by another program. An even offset keeps UTF-16 aligned.
        return range(offset & ~1, max(end, offset + CHUNK_BYTES))

    def _set_chunk(self, chunk_range: range, masked: bytes) -> None:
        margin = min(chunk_range.start, OVERLAP_BYTES)
        self._chunk_offset = chunk_range.start
        self._chunk = memoryview(masked)[margin : margin + len(chunk_range)]


def _add_overlap(chunk_range: range) -> tuple[int, int]:
    """Returns the offset and size of the bytes to scan, so that no value is cut in two."""
    start = max(0, chunk_range.start - OVERLAP_BYTES)
    return start, chunk_range.stop + OVERLAP_BYTES - start


class CachedDirectoryReader:
    """Reads consecutive files of one directory through a cached descriptor, as for `grep -r`.

    The descriptor can be stale for 10 ms. Compare the returned status with the expected version.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached_path = ""
        self._descriptor = os.dup(store.directory.descriptor)
        self._expiry_time = 0.0

    def stat(self, path: str) -> os.stat_result:
        name = self._open_parent(path)
        return os.lstat(name, dir_fd=self._descriptor)

    def read(self, path: str, size: int) -> tuple[os.stat_result, bytes]:
        name = self._open_parent(path)
        descriptor = os.open(name, READ_FLAGS, dir_fd=self._descriptor)
        try:
            raw = os.read(descriptor, size)
            status = os.fstat(descriptor)  # after the read, so that it shows a concurrent change
        finally:
            os.close(descriptor)
        is_clean = self._store.scan_cache.has_file(self._store.redactor, path, status)
        if not is_clean and size > MAX_INLINE_BYTES and not self._store.is_exempt(path, raw):
            raise make_os_error(errno.EWOULDBLOCK, path)
        return status, raw if is_clean else self._store.mask(path, raw)

    def close(self) -> None:
        os.close(self._descriptor)

    def _open_parent(self, path: str) -> str:
        """Points the cached descriptor at the parent of `path`, and returns the last component."""
        parent, _, name = path.rpartition("/")
        if parent != self._cached_path or monotonic() > self._expiry_time:
            descriptor = self._store.directory.open(parent, os.O_PATH | os.O_DIRECTORY)
            os.close(self._descriptor)
            self._descriptor, self._cached_path = descriptor, parent
            self._expiry_time = monotonic() + _DIRECTORY_CACHE_SECONDS
        return name
