"""Serves a read-only directory that is computed on demand. The kernel caches none of it."""

import errno
import itertools
import os
import stat
import time
from dataclasses import dataclass

import trio
from pyfuse3 import EntryAttributes

from mount.backend import (
    GeneratedDirectory,
    GeneratedFile,
    GeneratedLookup,
    GeneratedNode,
    GeneratedSymlink,
)
from mount.errors import make_os_error
from mount.inodes import FIRST_GENERATED_INODE, MountOwner, join_path

LOOKUP_TIMEOUT_SECONDS = 30
# One system call makes several requests, and `ls -l` resolves the directory once per entry, so
# results are cached for this long. A change to any file, or a new listing, clears the cache.
RESULT_TTL_SECONDS = 0.5
# A result is also kept for this multiple of its computation time, or a slow one would expire
# before its first reuse.
_TTL_PER_COMPUTE_SECOND = 20
# The root of a second tree, for restricted processes. It shares no inode or cached result.
_RESTRICTED_ROOT = "\0"
MODES = {
    GeneratedFile: stat.S_IFREG | 0o444,
    GeneratedSymlink: stat.S_IFLNK | 0o777,
    GeneratedDirectory: stat.S_IFDIR | 0o555,
}


@dataclass
class _GeneratedInode:
    path: str
    mode: int
    size: int = 0
    lookup_count: int = 0


class GeneratedTree:
    """The unlisted directory `name` in the mount's root, whose entries `lookup` computes."""

    def __init__(self, name: str, lookup: GeneratedLookup, owner: MountOwner | None) -> None:
        self.name = name
        self._lookup = lookup
        self._owner = owner or MountOwner(os.getuid(), os.getgid())
        self._inodes: dict[int, _GeneratedInode] = {}
        self._number_by_path_and_mode: dict[tuple[str, int], int] = {}
        self._numbers = itertools.count(FIRST_GENERATED_INODE)
        self._cache: dict[str, GeneratedNode] = {}
        self._cache_deadline = 0.0
        self.lookup_root()  # this reference keeps its number at FIRST_GENERATED_INODE

    def clear_cache(self) -> None:
        self._cache_deadline = 0.0
        if self._cache:
            self._cache = {}

    def lookup_root(self, *, is_restricted: bool = False) -> EntryAttributes:
        # The kernel holds the lock of the mount's root directory, so this must not block.
        return self._make_entry(_RESTRICTED_ROOT if is_restricted else "", GeneratedDirectory({}))

    def is_restricted(self, number: int) -> bool:
        return self._inodes[number].path.startswith(_RESTRICTED_ROOT)

    async def lookup(self, parent_number: int, name: str) -> EntryAttributes:
        parent_path = self._inodes[parent_number].path
        path = join_path(parent_path, name)
        cache = self._get_cache()
        parent, node = cache.get(parent_path), cache.get(path)
        if node is None and isinstance(parent, GeneratedDirectory):
            node = parent.entries.get(name)
        if node is None or isinstance(node, GeneratedFile):
            node = await self._compute(path)
        cache[path] = node
        return self._make_entry(path, node)

    def decrement_lookup_count(self, number: int, count: int) -> None:
        if inode := self._inodes.get(number):
            inode.lookup_count -= count
            if inode.lookup_count <= 0:
                del self._inodes[number], self._number_by_path_and_mode[inode.path, inode.mode]

    def get_attributes(self, number: int) -> EntryAttributes:
        inode = self._inodes[number]
        attributes = EntryAttributes()
        attributes.st_ino = number
        attributes.entry_timeout = attributes.attr_timeout = 0
        attributes.st_mode = inode.mode
        attributes.st_size = inode.size
        attributes.st_blocks = (inode.size + 511) // 512
        attributes.st_uid, attributes.st_gid = self._owner.uid, self._owner.gid
        attributes.st_atime_ns = attributes.st_mtime_ns = attributes.st_ctime_ns = time.time_ns()
        return attributes

    async def read(self, number: int) -> bytes:
        content = (await self._get_node(number, GeneratedFile)).content
        self._inodes[number].size = len(content)
        return content

    async def readlink(self, number: int) -> str:
        return (await self._get_node(number, GeneratedSymlink)).target

    async def list_names(self, number: int) -> list[str]:
        self.clear_cache()
        return list((await self._get_node(number, GeneratedDirectory)).entries)

    async def _get_node[T](self, number: int, expected_type: type[T]) -> T:
        path = self._inodes[number].path
        node = self._get_cache().get(path) or await self._compute(path)
        if not isinstance(node, expected_type):
            raise make_os_error(errno.ESTALE)
        return node

    async def _compute(self, path: str) -> GeneratedNode:
        with trio.move_on_after(LOOKUP_TIMEOUT_SECONDS):
            # If a file changes during the lookup, the result goes into a discarded cache.
            cache, start_time = self._get_cache(), time.monotonic()
            is_restricted = path.startswith(_RESTRICTED_ROOT)
            relative_path = path.partition("/")[2] if is_restricted else path
            cache[path] = node = await self._lookup(relative_path, is_restricted)
            if cache is self._cache and self._cache_deadline:
                deadline = start_time + _TTL_PER_COMPUTE_SECOND * (time.monotonic() - start_time)
                self._cache_deadline = max(self._cache_deadline, deadline)
            return node
        raise make_os_error(errno.ETIMEDOUT)

    def _get_cache(self) -> dict[str, GeneratedNode]:
        now = time.monotonic()
        if now > self._cache_deadline:
            self._cache = {}
            self._cache_deadline = now + RESULT_TTL_SECONDS
        return self._cache

    def _make_entry(self, path: str, node: GeneratedNode) -> EntryAttributes:
        mode = MODES[type(node)]
        number = self._number_by_path_and_mode.get((path, mode))
        if number is None:
            number = self._number_by_path_and_mode[path, mode] = next(self._numbers)
            self._inodes[number] = _GeneratedInode(path, mode)
        inode = self._inodes[number]
        inode.lookup_count += 1
        if isinstance(node, GeneratedFile):
            inode.size = len(node.content)
        elif isinstance(node, GeneratedSymlink):
            inode.size = len(os.fsencode(node.target))
        return self.get_attributes(number)
