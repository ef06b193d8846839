"""The interface between the mount and the program that stores the files.

This module does not import pyfuse3. Every `Backend` call is synchronous and raises `OSError` on
failure. Paths are relative to the root directory, whose path is "".

A `prepare_*` method does the slow work of the call that it is named after, while other requests are
served. It is optional: that call has the same result if the preparation was skipped or failed.
"""

import os
from collections.abc import Awaitable, Callable, Iterable, Set, Sized
from dataclasses import dataclass
from typing import Protocol

# Called with the path, uid and pid when a file is opened for reading.
type ReadObserver = Callable[[str, int, int], None]
# Takes an offset and a size.
type ReadFunction = Callable[[int, int], bytes]


class RequestingProcess(Protocol):
    """The process that made a request."""

    @property
    def uid(self) -> int: ...

    @property
    def pid(self) -> int: ...


class ReadableContent(Protocol):
    """A file's bytes, already masked for readers."""

    async def prepare_read(self, offset: int, size: int) -> None: ...

    def read(self, offset: int, size: int) -> bytes: ...

    def close(self) -> None: ...


class ConstantContent:
    """A `ReadableContent` of constant bytes."""

    def __init__(self, content: bytes) -> None:
        self._content = content

    async def prepare_read(self, offset: int, size: int) -> None:
        pass

    def read(self, offset: int, size: int) -> bytes:
        return self._content[offset : offset + size]

    def close(self) -> None:
        pass


class WritableContent(ReadableContent, Protocol):
    """The write buffer: a file's next version, shared by all handles that write to it."""

    # The mount updates this on a rename. None after an unlink, when nothing is committed.
    path: str | None

    @property
    def size(self) -> int: ...

    @property
    def mtime_ns(self) -> int: ...

    @property
    def is_dirty(self) -> bool:
        """Whether the buffer has changed since it was opened or last committed."""

    @property
    def is_truncated(self) -> bool:
        """Whether a non-empty file was truncated to size 0, and not committed since."""

    @property
    def is_mappable(self) -> bool:
        """Whether the content is not redacted, so that its writers may use the page cache."""

    @property
    def is_patched(self) -> bool:
        """Whether a commit changes the stored file in place, and so can precede its sync."""

    def write(self, offset: int | None, data: bytes) -> None:
        """Write `data` at `offset`, or append it if `offset` is None."""

    def truncate(self, size: int) -> None: ...

    def set_times(self, atime_ns: int, mtime_ns: int) -> None:
        """Set the file's timestamps. The next commit preserves them."""

    def record_read(self, process: RequestingProcess, /) -> None:
        """Record that `process` has read the version that the buffer is based on."""

    def reload_if_stale(self) -> None:
        """Load a newer stored version, unless the buffer has uncommitted changes."""

    async def prepare_commit(self, process: RequestingProcess, /, *, durable: bool) -> None: ...

    def commit(self, process: RequestingProcess, /, *, durable: bool) -> None:
        """Replace or patch the stored file. With `durable`, survive a power failure."""

    def save_on_unmount(self, process: RequestingProcess, /) -> None:
        """Save uncommitted data at unmount, without overwriting any stored content."""


class OpenBarrier(Protocol):
    """Delays opening the files in `paths` for reading."""

    @property
    def paths(self) -> Set[str]: ...

    async def wait_until_released(self) -> None:
        """Return when `paths` is empty."""


class ClearView(Protocol):
    """Unmasks the reads of one open file. Its output must never enter the page cache."""

    def read(self, read_masked: ReadFunction, offset: int, size: int, pid: int) -> bytes:
        """Return what the process `pid` gets in place of `read_masked(offset, size)`."""


class ClearViewProvider(Protocol):
    """Decides which opens get a `ClearView`. Its methods do not raise."""

    def may_have_clear_view(self, path: str, pid: int) -> bool:
        """Called for every read-only open, so it must be fast for most processes."""

    async def open_clear_view(self, path: str, process: RequestingProcess) -> ClearView | None: ...

    async def prepare_write(self, path: str, pid: int) -> None:
        """Called before `path` is opened for writing."""


class PathRestrictions(Protocol):
    """The paths that some processes may not see, or may not change."""

    @property
    def hidden(self) -> Sized:
        """Empty if `is_hidden` is false for every path."""

    def applies_to(self, pid: int) -> bool: ...

    def is_hidden(self, path: str, is_directory: bool) -> bool: ...

    def is_protected(self, path: str) -> bool:
        """Whether `path` may not be changed."""

    def contains_protected(self, path: str) -> bool: ...


class CachedReader(Protocol):
    """Reads through a cached directory descriptor, which may be stale.

    Compare the returned `stat_result` with the inode's signature before using the result.
    """

    def stat(self, path: str) -> os.stat_result: ...

    def read(self, path: str, size: int) -> tuple[os.stat_result, bytes]:
        """Return the status and masked content of a file whose expected size is `size`.

        Raises `BlockingIOError` if masking would take long.
        """


class GitBackend(Protocol):
    def is_git(self, pid: int) -> bool: ...

    def begin_command(self, index_path: str, pid: int) -> None:
        """Called when the process `pid` opens a repository's index."""

    def read_unmasked(self, path: str) -> bytes | None:
        """Return the stored content, if masking may change it and its repository has it."""


class MetadataBackend(Protocol):
    """Birth times, and extended attributes of the `user` namespace. Both survive a commit."""

    def read_birth_time(self, path: str) -> int:
        """Return nanoseconds since 1970."""

    def list_attributes(self, path: str) -> list[str]: ...

    def read_attribute(self, path: str, name: str) -> bytes: ...

    def write_attribute(self, path: str, name: str, value: bytes | None) -> None:
        """Set the attribute, or remove it if `value` is None."""


class Backend(Protocol):
    """The stored files. No method follows a symlink."""

    @property
    def git(self) -> GitBackend: ...

    @property
    def metadata(self) -> MetadataBackend: ...

    @property
    def cached_reader(self) -> CachedReader: ...

    def stat(self, path: str) -> os.stat_result: ...

    def scan(self, path: str) -> Iterable[tuple[str, os.stat_result]]:
        """List the regular files, directories and symlinks in the directory `path`."""

    def readlink(self, path: str) -> str: ...

    def statfs(self) -> os.statvfs_result: ...

    def open(self, path: str) -> ReadableContent:
        """Open the current version, which stays readable if the file is replaced or deleted."""

    def record_read(self, path: str, pid: int, version: tuple[int, int, int], /) -> None:
        """Record that `pid` reads the stored file with this inode number, size and mtime."""

    async def prepare_write_buffer(self, path: str) -> None: ...

    def open_write_buffer(self, path: str, *, empty: bool) -> WritableContent:
        """Create a write buffer that is empty or holds the stored content."""

    def create(self, path: str, mode: int, process: RequestingProcess, /) -> None:
        """Create an empty file, or raise `FileExistsError`."""

    def mkdir(self, path: str, mode: int, process: RequestingProcess, /) -> None: ...

    def symlink(self, path: str, target: str, process: RequestingProcess, /) -> None: ...

    async def prepare_rename(
        self, old_path: str, new_path: str, process: RequestingProcess, /
    ) -> None: ...

    def rename(self, old_path: str, new_path: str, process: RequestingProcess, /) -> None: ...

    def unlink(self, path: str, process: RequestingProcess, /) -> None: ...

    def rmdir(self, path: str, process: RequestingProcess, /) -> None: ...

    def chmod(self, path: str, mode: int) -> None: ...

    def chown(self, path: str, uid: int, gid: int) -> None: ...

    def utime(self, path: str, atime_ns: int, mtime_ns: int) -> None: ...

    async def prepare_sync(self, path: str) -> None: ...

    def sync(self, path: str) -> None:
        """Flush the stored file or directory to disk."""


@dataclass(frozen=True)
class GeneratedFile:
    content: bytes


@dataclass(frozen=True)
class GeneratedSymlink:
    target: str


@dataclass(frozen=True)
class GeneratedDirectory:
    """A generated directory. An entry whose value is None needs a lookup of its own."""

    entries: dict[str, GeneratedNode | None]


# An entry of the read-only tree that is computed on demand, such as `.vaultfs/`.
GeneratedNode = GeneratedFile | GeneratedSymlink | GeneratedDirectory
# Takes a path inside that tree ("" is its root), and whether to omit the hidden paths.
# Raises OSError if the entry does not exist.
type GeneratedLookup = Callable[[str, bool], Awaitable[GeneratedNode]]
