"""The system calls that modify the VAULT directory. They do not redact, seal or publish.

Only the store package may import this module; import-linter enforces that.
"""

import errno
import mmap
import os
import re
import stat
from contextlib import ExitStack, suppress
from io import FileIO

from vaultfs.core.marker import PRIVATE_DIRECTORY
from vaultfs.store.directory import (
    TEMP_DIRECTORY,
    TEMP_PREFIX,
    VaultDirectory,
    get_parent,
    is_private,
    make_os_error,
)
from vaultfs.store.file_metadata import copy_metadata, format_location

# Has a symlink INODE-OLD_SIZE-NEW_SIZE for each append in progress, whose target is the path.
_APPEND_PREFIX = "append-"

type Times = tuple[int, int]  # access and modification time, in nanoseconds


class DirectoryWriter:
    """Modifies `directory`. Paths are resolved as it resolves them, without following symlinks."""

    def __init__(self, directory: VaultDirectory) -> None:
        self._directory = directory
        self._open_parent = directory.open_parent

    def create(self, path: str, mode: int = 0o666) -> int:
        """Creates a file that must not exist, and returns a read-write descriptor."""
        with self._open_parent(path) as (parent, name):
            return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode, dir_fd=parent)

    def mkdir(self, path: str, mode: int = 0o777) -> None:
        with self._open_parent(path) as (parent, name):
            os.mkdir(name, mode, dir_fd=parent)

    def rmdir(self, path: str) -> None:
        with self._open_parent(path) as (parent, name):
            os.rmdir(name, dir_fd=parent)

    def unlink(self, path: str) -> None:
        with self._open_parent(path) as (parent, name):
            os.unlink(name, dir_fd=parent)

    def symlink(self, path: str, target: str) -> None:
        with self._open_parent(path) as (parent, name):
            os.symlink(target, name, dir_fd=parent)

    def rename(self, source: str, target: str, *, keep_attributes: bool = True) -> None:
        """One of our temporary files gets the birth time and attributes of the file it replaces."""
        with self._open_parent(source) as old, self._open_parent(target) as new:
            if get_parent(source) == TEMP_DIRECTORY and not is_private(target):
                replaced, temporary = format_location(*new), format_location(*old)
                copy_metadata(replaced, temporary, with_attributes=keep_attributes)
            os.rename(old[1], new[1], src_dir_fd=old[0], dst_dir_fd=new[0])

    def link(self, source: str, target: str) -> None:
        with self._open_parent(source) as old, self._open_parent(target) as new:
            os.link(old[1], new[1], src_dir_fd=old[0], dst_dir_fd=new[0], follow_symlinks=False)

    def append(self, path: str, data: bytes, times: Times | None, *, sync: bool) -> os.stat_result:
        """Appends all of `data` or, after an error or `undo_partial_appends`, none of it."""
        with ExitStack() as stack:
            descriptor = self._directory.open(path, os.O_WRONLY)
            stack.callback(os.close, descriptor)
            status = os.fstat(descriptor)
            start, end = status.st_size, status.st_size + len(data)
            if start // mmap.PAGESIZE != end // mmap.PAGESIZE:  # SIGKILL can stop a write there
                record = f"{TEMP_DIRECTORY}/{_APPEND_PREFIX}{status.st_ino}-{start}-{end}"
                if not self._directory.stat_or_none(TEMP_DIRECTORY):
                    self.make_private_directory(TEMP_DIRECTORY)
                stack.callback(self.discard_temporary, record)
                self.symlink(record, path)
            try:
                write_at(descriptor, data, start)
                finalize_file(descriptor, None, times, sync=sync)
            except OSError:
                os.ftruncate(descriptor, start)
                raise
            return os.fstat(descriptor)

    def undo_partial_appends(self) -> None:
        """Truncates each file that a killed daemon had appended only some pages to."""
        for record, _ in self._directory.walk(TEMP_DIRECTORY):
            if match := re.fullmatch(rf".*/{_APPEND_PREFIX}(\d+)-(\d+)-(\d+)", record):
                inode, start, end = map(int, match.groups())
                with suppress(OSError):
                    descriptor = self._directory.open(self._directory.readlink(record), os.O_WRONLY)
                    with FileIO(descriptor, "w") as file:
                        status = os.fstat(descriptor)
                        is_partial = start < status.st_size < end
                        if (
                            status.st_ino == inode
                            and is_partial
                            and not status.st_size % mmap.PAGESIZE
                        ):
                            file.truncate(start)
                self.unlink(record)

    def chmod(self, path: str, mode: int) -> None:
        with self._open_parent(path) as (parent, name):
            try:
                os.chmod(name, mode, dir_fd=parent, follow_symlinks=False)
            except NotImplementedError, ValueError:  # Python raises these for a symlink
                raise make_os_error(errno.EOPNOTSUPP, path) from None

    def chown(self, path: str, uid: int, gid: int) -> None:
        with self._open_parent(path) as (parent, name):
            os.chown(name, uid, gid, dir_fd=parent, follow_symlinks=False)

    def utime(self, path: str, times: Times) -> None:
        with self._open_parent(path) as (parent, name):
            os.utime(name, ns=times, dir_fd=parent, follow_symlinks=False)

    def sync(self, path: str) -> None:
        """Calls fsync on a file or directory."""
        descriptor = self._directory.open(path)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    def make_private_directory(self, path: str, mode: int = 0o700) -> None:
        """Durably creates a child of `.vaultfs`, and `.vaultfs` too if `git clean` removed it."""
        for directory, directory_mode in ((PRIVATE_DIRECTORY, 0o777), (path, mode)):
            with suppress(FileExistsError):
                self.mkdir(directory, directory_mode)
            self.sync(get_parent(directory))

    def create_temporary(self) -> tuple[str, int]:
        """Creates a file that editors and the mount do not see. Returns its path and descriptor."""
        path = f"{TEMP_DIRECTORY}/{TEMP_PREFIX}{os.urandom(6).hex()}"
        try:
            return path, self.create(path)
        except FileNotFoundError:
            self.make_private_directory(TEMP_DIRECTORY)
            return path, self.create(path)

    def write_temporary(
        self,
        data: bytes,
        copy_metadata_from: os.stat_result | None = None,
        times: Times | None = None,
        *,
        sync: bool = True,
    ) -> tuple[str, os.stat_result]:
        """Writes `data` to a new temporary file, and returns its path and status."""
        temporary, descriptor = self.create_temporary()
        try:
            write_at(descriptor, data, 0)
            finalize_file(descriptor, copy_metadata_from, times, sync=sync)
            return temporary, os.fstat(descriptor)
        except BaseException:
            self.discard_temporary(temporary)
            raise
        finally:
            os.close(descriptor)

    def discard_temporary(self, temporary: str) -> None:
        with suppress(OSError):
            self.unlink(temporary)

    def replace(
        self,
        path: str,
        data: bytes,
        copy_metadata_from: os.stat_result | None = None,
        times: Times | None = None,
        *,
        sync: bool = True,
    ) -> os.stat_result:
        """Atomically creates or replaces `path`, and returns the new file's status.

        With `sync`, the data is on disk before the rename, so power loss leaves no partial file.
        """
        temporary, status = self.write_temporary(data, copy_metadata_from, times, sync=sync)
        try:
            self.rename(temporary, path)
        except BaseException:
            self.discard_temporary(temporary)
            raise
        return status


def is_writable_in_place(status: os.stat_result) -> bool:
    # A hard link, as in a backup, must keep its content.
    is_private = status.st_nlink == 1 and status.st_uid == os.geteuid()
    return is_private and bool(status.st_mode & stat.S_IWUSR)


def can_fill_in_place(status: os.stat_result, size: int) -> bool:
    """Whether a file is empty and one write of `size` bytes is atomic, as it is within a page."""
    return not status.st_size and size < mmap.PAGESIZE and is_writable_in_place(status)


def write_at(descriptor: int, data: bytes | bytearray, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(descriptor, memoryview(data)[written:], offset + written)


def finalize_file(
    descriptor: int, copy_metadata_from: os.stat_result | None, times: Times | None, *, sync: bool
) -> None:
    """Sets a temporary file's owner, mode and times before it is renamed into place."""
    if status := copy_metadata_from:
        if (status.st_uid, status.st_gid) != (os.geteuid(), os.getegid()):
            with suppress(PermissionError):  # only root can change the owner
                os.fchown(descriptor, status.st_uid, status.st_gid)
        set_mode(descriptor, stat.S_IMODE(status.st_mode))
    if times:
        os.utime(descriptor, ns=times)
    if sync:
        os.fsync(descriptor)


def set_mode(descriptor: int, mode: int) -> None:
    """Calls fchmod only if the mode differs, because each call causes an inotify event."""
    if stat.S_IMODE(os.fstat(descriptor).st_mode) != mode:
        os.fchmod(descriptor, mode)
