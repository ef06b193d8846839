"""Read-only access to the VAULT directory, relative to its descriptor. No symlink is followed.

Paths are relative to the vault and separated by "/"; "" is the root. Content is not masked.
"""

import errno
import os
import re
import stat
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from vaultfs.core.marker import PRIVATE_DIRECTORY

TEMP_DIRECTORY = f"{PRIVATE_DIRECTORY}/tmp"
# Unique to this process, so the watcher can identify our temporary files by name.
TEMP_PREFIX = f"{os.urandom(8).hex()}-"
# Without O_NONBLOCK, opening a FIFO in the vault would block the daemon.
READ_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
_DIRECTORY_FLAGS = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_ANCESTOR_FLAGS = os.O_PATH | _DIRECTORY_FLAGS
_INVALID_PATH = re.compile(r"(?:\A|/)\.\.?(?:/|\Z)|\A/|/\Z|//|\0")

type PathStatus = tuple[str, os.stat_result]


def make_os_error(code: int, path: str, reason: str | None = None) -> OSError:
    return OSError(code, reason or os.strerror(code), path)


def join_path(directory: str, name: str) -> str:
    return f"{directory}/{name}" if directory else name


def get_parent(path: str) -> str:
    return path.rpartition("/")[0]


def is_private(path: str) -> bool:
    """Whether `path` is `.vaultfs` or below it."""
    return path.partition("/")[0] == PRIVATE_DIRECTORY


class _ParentCache(threading.local):
    descriptors: dict[str, int] | None = None  # by path; None outside `cache_parents`


class _OpenParent:
    """Yields a directory's descriptor and a name in it. An error gets the entry's whole path.

    A generator would cost more than the system calls, and a save enters this about 20 times.
    """

    __slots__ = ("_entry", "_is_owner", "_path")

    def __init__(self, descriptor: int, name: str, path: str, *, is_owner: bool) -> None:
        self._entry = descriptor, name
        self._path = path
        self._is_owner = is_owner

    def __enter__(self) -> tuple[int, str]:
        return self._entry

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, OSError) and error.filename == self._entry[1]:
            error.filename, error.filename2 = self._path, None
        if self._is_owner:
            os.close(self._entry[0])


class VaultDirectory:
    """The open VAULT directory. It has no method that modifies it: use the Store for that."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.descriptor = os.open(root, _DIRECTORY_FLAGS)
        self._cache = _ParentCache()

    def close(self) -> None:
        os.close(self.descriptor)

    def reopen(self) -> None:
        """Points `descriptor` at the directory that `root` names now."""
        descriptor = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        os.dup2(descriptor, self.descriptor, inheritable=False)
        os.close(descriptor)

    @contextmanager
    def cache_parents(self) -> Iterator[None]:
        """Resolves each directory only once during the block, for the calling thread.

        The block must not await, or move or remove a directory.
        """
        if self._cache.descriptors is not None:
            yield
            return
        descriptors = self._cache.descriptors = {}
        try:
            yield
        finally:
            self._cache.descriptors = None
            for descriptor in descriptors.values():
                os.close(descriptor)

    def open_parent(self, path: str) -> _OpenParent:
        """Opens the directory that contains `path`, for use in a `with` statement."""
        if _INVALID_PATH.search(path):
            raise make_os_error(errno.EINVAL, path, "not a path inside the vault")
        parent, _, name = path.rpartition("/")
        if not parent:
            return _OpenParent(self.descriptor, name or ".", path, is_owner=False)
        if (cached := self._cache.descriptors) is None:
            return _OpenParent(self._open_directory(parent, path), name, path, is_owner=True)
        if parent not in cached:
            cached[parent] = self._open_directory(parent, path)
        return _OpenParent(cached[parent], name, path, is_owner=False)

    def _open_directory(self, directory: str, error_path: str) -> int:
        current = self.descriptor
        for name in directory.split("/"):
            parent = current
            try:
                current = os.open(name, _ANCESTOR_FLAGS, dir_fd=parent)
            except OSError as error:
                error.filename = error_path
                raise
            finally:
                if parent != self.descriptor:
                    os.close(parent)
        return current

    def stat(self, path: str) -> os.stat_result:
        with self.open_parent(path) as (parent, name):
            return os.stat(name, dir_fd=parent, follow_symlinks=False)

    def stat_or_none(self, path: str) -> os.stat_result | None:
        try:
            return self.stat(path)
        except FileNotFoundError, NotADirectoryError:
            return None

    def open(self, path: str, extra_flags: int = 0) -> int:
        """Opens `path` for reading and returns the descriptor."""
        with self.open_parent(path) as (parent, name):
            return os.open(name, READ_FLAGS | extra_flags, dir_fd=parent)

    def read(self, path: str) -> bytes:
        with open(self.open(path), "rb", buffering=0) as file:
            return file.readall()

    def readlink(self, path: str) -> str:
        with self.open_parent(path) as (parent, name):
            return os.readlink(name, dir_fd=parent)

    def scan(self, path: str) -> list[tuple[str, os.stat_result]]:
        """Returns the name and status of each entry of a directory, except `.vaultfs`."""
        descriptor = self.open(path, os.O_DIRECTORY)
        try:
            return _list_entries(descriptor, path)
        finally:
            os.close(descriptor)

    def walk(
        self, top: str = "", enter: Callable[[str], object] = bool, *, strict: bool = False
    ) -> Iterator[PathStatus]:
        """Yields each entry below `top`, a directory before its content.

        Skips the directories that `enter` rejects, and the content of those that cannot be
        listed. With `strict`, a listing error is raised instead.
        """
        pending, open_path, descriptor = [top], "", os.dup(self.descriptor)
        try:
            while pending:
                directory = pending.pop()
                parent, _, name = directory.rpartition("/")
                try:
                    # Resolving every directory from the root would be quadratic in the depth.
                    if parent and parent == open_path:
                        opened = os.open(name, _DIRECTORY_FLAGS, dir_fd=descriptor)
                    else:
                        opened = self.open(directory, os.O_DIRECTORY)
                    os.close(descriptor)
                    open_path, descriptor = directory, opened
                    entries = _list_entries(descriptor, directory)
                except (FileNotFoundError, NotADirectoryError, PermissionError) as error:
                    if strict:
                        raise make_os_error(error.errno or errno.EIO, directory) from None
                    continue
                for name, status in entries:
                    path = join_path(directory, name)
                    if stat.S_ISDIR(status.st_mode):
                        if not enter(path):
                            continue
                        pending.append(path)
                    yield path, status
        finally:
            os.close(descriptor)

    def iter_files(
        self, top: str = "", enter: Callable[[str], object] = bool
    ) -> Iterator[PathStatus]:
        """Yields the regular files of `walk`."""
        return (entry for entry in self.walk(top, enter) if stat.S_ISREG(entry[1].st_mode))

    def find_files(
        self, matches: Callable[[str], object], enter: Callable[[str], object] = bool
    ) -> Iterator[str]:
        """Yields the paths of `iter_files` that `matches` accepts, with no stat of the others."""
        for location, directories, names, _ in os.fwalk(dir_fd=self.descriptor):
            parent = location[2:]  # without "./"
            paths = {name: join_path(parent, name) for name in directories}
            directories[:] = (
                n for n, path in paths.items() if not is_private(path) and enter(path)
            )
            for path in filter(matches, (join_path(parent, name) for name in names)):
                if (status := self.stat_or_none(path)) and stat.S_ISREG(status.st_mode):
                    yield path


def _list_entries(descriptor: int, path: str) -> list[tuple[str, os.stat_result]]:
    entries = []
    for name in os.listdir(descriptor):
        if path or name != PRIVATE_DIRECTORY:
            with suppress(FileNotFoundError):
                entries.append((name, os.lstat(name, dir_fd=descriptor)))
    return entries
