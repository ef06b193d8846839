"""The inode table: the state of the files as it has been reported to the kernel.

The mount assigns its own inode numbers, because each commit gives the stored file a new one.
"""

import contextlib
import copy
import errno
import itertools
import os
import stat
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

import trio
from pyfuse3 import ROOT_INODE, EntryAttributes

from mount.backend import Backend, PathRestrictions, ReadableContent, WritableContent
from mount.errors import make_os_error

# The mount invalidates the kernel's caches on every change, so they need not expire.
CACHE_SECONDS = 24 * 60 * 60
# Inode numbers from here on belong to the generated tree.
FIRST_GENERATED_INODE = 1 << 40

type StatSignature = tuple[int, int, int]


def get_signature(status: os.stat_result) -> StatSignature:
    """Return the fields that reveal a change. The first is always the stored inode number."""
    if stat.S_ISDIR(status.st_mode):
        return status.st_ino, status.st_mode, status.st_uid
    return status.st_ino, status.st_ctime_ns, status.st_size


def join_path(directory: str, name: str) -> str:
    return f"{directory}/{name}" if directory else name


@dataclass(frozen=True)
class MountOwner:
    """The only user who may access the mount. All files are reported as this user's."""

    uid: int
    gid: int


@dataclass(slots=True, eq=False)
class Inode:
    """A file, directory or symlink. Hard links are not supported, so it has a single path."""

    number: int
    file_type: int  # `stat.S_IFMT` of the mode
    parent: Inode | None  # None for the root, and after deletion
    path: str
    attributes: EntryAttributes
    signature: StatSignature
    children: dict[str, Inode] | None = None  # None until the directory has been scanned
    deleted: bool = False
    # In `.git` or the hidden directory, where each lookup checks the backend.
    is_volatile: bool = False
    # If set, this is an unlinked copy of a file that only this process may open.
    alias_pid: int | None = None
    # The kernel's references: replies that returned this inode, minus FORGET counts.
    lookup_count: int = 0
    # `attributes` includes an external change for which inotify watchers have had no event.
    needs_replay: bool = False
    # Not None during that replay, when the kernel may hold an old size and cut a read short.
    replay_done: trio.Event | None = None
    birth_time_ns: int | None = None  # as reported to the kernel
    is_birth_time_stale: bool = False  # a rename or setxattr may have changed it since

    handle_count: int = 0
    writer_count: int = 0
    cached_writer_count: int = 0  # write handles that use the page cache, and so can be mapped
    buffer: WritableContent | None = None
    content: ReadableContent | None = None  # the stored version that is open for readers
    preparation_done: trio.Event | None = None  # not None during `run_preparation`
    save_errno: int = 0  # of the last attempt to save; 0 if it succeeded
    # The kernel's cached pages are valid while these are equal. None: it has never cached any.
    version: int = 0
    cached_version: int | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_directory(self) -> bool:
        return self.file_type == stat.S_IFDIR

    def get_child_path(self, name: bytes) -> str:
        """Return the path for a new entry. Raises ENOENT if this directory was deleted."""
        if self.deleted:
            raise make_os_error(errno.ENOENT)
        return join_path(self.path, os.fsdecode(name))

    def walk(self) -> Iterator[Inode]:
        """Yield this inode and its known descendants, each directory before its entries."""
        stack = [self]
        while stack:
            inode = stack.pop()
            yield inode
            if inode.children:
                stack.extend(inode.children.values())

    async def wait_for_preparation(self) -> None:
        while self.preparation_done is not None:
            await self.preparation_done.wait()

    async def run_preparation(self, prepare: Callable[[], Awaitable[None]]) -> None:
        """Run one `prepare_*` call at a time. Writes wait, since they would invalidate it."""
        await self.wait_for_preparation()
        done = self.preparation_done = trio.Event()
        try:
            await prepare()
        except OSError:
            pass  # The prepared call gets the same error, and reports it.
        finally:
            self.preparation_done = None
            done.set()

    def close_content(self) -> None:
        if self.content is not None:
            self.content.close()
            self.content = None

    def invalidate_content(self) -> None:
        """Mark everything that has been read from the file so far as stale."""
        self.version += 1
        if not self.deleted:
            self.close_content()


class InodeTable:
    """The known inodes, by number and as a tree. Directories are scanned on first use."""

    def __init__(self, backend: Backend, owner: MountOwner | None, hidden_name: str) -> None:
        self.backend = backend
        self.owner = owner
        self.restrictions: PathRestrictions | None = None
        self.by_number: dict[int, Inode] = {}
        self._numbers = itertools.count(ROOT_INODE)
        self.root = self._create_inode(None, "", backend.stat(""))
        self.get_children(self.root)
        # The stored directory behind the root of the generated tree, whose number it shares.
        self.hidden_directory = self.by_number[FIRST_GENERATED_INODE] = Inode(
            FIRST_GENERATED_INODE, stat.S_IFDIR, None, hidden_name, EntryAttributes(), (0, 0, 0)
        )
        self.hidden_directory.is_volatile = True

    def get(self, number: int) -> Inode:
        try:
            return self.by_number[number]
        except KeyError:
            # Handlers serve reads of generated inodes earlier, so this request is a write.
            is_generated = number >= FIRST_GENERATED_INODE
            raise make_os_error(errno.EROFS if is_generated else errno.ESTALE) from None

    def find(self, path: str) -> Inode | None:
        """Return the inode at `path` if it is in the table. Scans no directory."""
        inode: Inode | None = self.root
        for name in path.split("/") if path else ():
            if inode is None or inode.children is None:
                return None
            inode = inode.children.get(name)
        return inode

    def get_hiding_rules(self, pid: int) -> PathRestrictions | None:
        """Return the restrictions if they hide any path from `pid`."""
        rules = self.restrictions
        return rules if rules and rules.hidden and rules.applies_to(pid) else None

    def disable_entry_cache(self, inode: Inode) -> bool:
        """If `inode` is the top of a hidden subtree, make each path walk send a LOOKUP for it.

        All processes share the kernel's cache, and only a request shows which one is asking.
        """
        rules, parent = self.restrictions, inode.parent
        if not (rules and parent and rules.is_hidden(inode.path, inode.is_directory)):
            return False
        if is_top := not rules.is_hidden(parent.path, True):
            inode.attributes.entry_timeout = 0
        return is_top

    def get_children(self, directory: Inode) -> dict[str, Inode]:
        if directory.children is None:
            entries = () if directory.deleted else self.backend.scan(directory.path)
            directory.children = {
                name: self._create_inode(directory, join_path(directory.path, name), status)
                for name, status in entries
            }
        return directory.children

    def get_attributes(self, inode: Inode) -> EntryAttributes:
        """Return the attributes to report, with the size and mtime of uncommitted writes."""
        if inode.is_directory:
            # A directory's timestamps change with its entries.
            with contextlib.suppress(OSError):
                inode.needs_replay |= self.refresh(inode)
        buffer = inode.buffer
        is_dirty = buffer is not None and buffer.is_dirty
        if not is_dirty and not inode.is_birth_time_stale:
            return inode.attributes
        attributes = copy.copy(inode.attributes)
        attributes.attr_timeout = 0  # also makes the kernel ask for the birth time again
        if buffer is None or not is_dirty:
            return attributes
        attributes.st_size = buffer.size
        attributes.st_blocks = (buffer.size + 511) // 512
        attributes.st_mtime_ns = buffer.mtime_ns
        return attributes

    def make_entry(self, inode: Inode) -> EntryAttributes:
        """Return the reply that gives the kernel a new reference to `inode`."""
        self.increment_lookup_count(inode)
        return self.get_attributes(inode)

    def increment_lookup_count(self, inode: Inode) -> None:
        inode.lookup_count += 1
        if inode.children is None and inode.file_type == stat.S_IFDIR:
            # It can now be watched, and detecting a change requires its previous entries.
            with contextlib.suppress(OSError):
                self.get_children(inode)

    def decrement_lookup_count(self, inode: Inode, count: int) -> None:
        inode.lookup_count -= count
        if inode.deleted and inode.lookup_count <= 0:
            inode.close_content()
            del self.by_number[inode.number]

    def add(self, directory: Inode, name: str) -> Inode:
        """Create the inode of an entry that already exists in the backend."""
        path = join_path(directory.path, name)
        inode = self._create_inode(directory, path, self.backend.stat(path))
        self._link(inode, directory, name)
        return inode

    def create_alias(self, inode: Inode, pid: int) -> Inode:
        alias = self._create_inode(None, inode.path, self.backend.stat(inode.path))
        alias.deleted, alias.alias_pid = True, pid
        alias.attributes.entry_timeout = 0
        return alias

    def move(self, inode: Inode, directory: Inode, name: str) -> None:
        self._unlink(inode)
        self._link(inode, directory, name)
        old_path, new_path = inode.path, join_path(directory.path, name)
        for moved in inode.walk():
            moved.path = new_path + moved.path[len(old_path) :]
            if moved.buffer is not None:
                moved.buffer.path = moved.path

    def remove(self, inode: Inode) -> None:
        """Mark a subtree as deleted. Each inode stays until the kernel has forgotten it."""
        self._unlink(inode)
        for removed in list(inode.walk()):
            removed.deleted = True
            removed.parent = removed.children = None
            removed.attributes.st_nlink = 0
            if removed.buffer is not None:
                removed.buffer.path = None
            self.decrement_lookup_count(removed, 0)

    def update(self, inode: Inode, status: os.stat_result) -> bool:
        """Copy `status` into `inode`, and return whether its signature changed."""
        if stat.S_IFMT(status.st_mode) != inode.file_type:
            raise make_os_error(errno.ESTALE)
        old_signature, inode.signature = inode.signature, get_signature(status)
        # Not for a new ctime alone: the rollback of a failed write in place changes that too.
        if (status.st_ino, status.st_size) != (old_signature[0], old_signature[2]):
            inode.save_errno = 0
        ctime_ns = inode.attributes.st_ctime_ns
        inode.attributes = self._convert_status(inode.number, inode.parent, status)
        if self.restrictions:
            self.disable_entry_cache(inode)
        if inode.signature == old_signature and not inode.is_directory:
            inode.attributes.st_ctime_ns = ctime_ns  # of the last write, not of its commit
        return inode.signature != old_signature

    def refresh(self, inode: Inode) -> bool:
        return not inode.deleted and self.update(inode, self.backend.stat(inode.path))

    def _link(self, inode: Inode, directory: Inode, name: str) -> None:
        siblings = self.get_children(directory)
        if name in siblings:
            self.remove(siblings[name])
        siblings[name] = inode
        inode.parent = directory

    def _unlink(self, inode: Inode) -> None:
        assert inode.parent is not None
        del self.get_children(inode.parent)[inode.name]

    def _create_inode(self, parent: Inode | None, path: str, status: os.stat_result) -> Inode:
        number, file_type = next(self._numbers), stat.S_IFMT(status.st_mode)
        attributes = self._convert_status(number, parent, status)
        inode = Inode(number, file_type, parent, path, attributes, get_signature(status))
        inode.is_volatile = parent is not None and (parent.is_volatile or inode.name == ".git")
        if self.restrictions:
            self.disable_entry_cache(inode)
        self.by_number[number] = inode
        return inode

    def _convert_status(
        self, number: int, parent: Inode | None, status: os.stat_result
    ) -> EntryAttributes:
        attributes = EntryAttributes()
        attributes.st_ino = number
        attributes.entry_timeout = attributes.attr_timeout = CACHE_SECONDS
        attributes.st_mode = status.st_mode
        attributes.st_uid = status.st_uid
        attributes.st_gid = status.st_gid
        attributes.st_size = status.st_size
        attributes.st_blocks = (status.st_size + 511) // 512
        attributes.st_atime_ns = status.st_atime_ns
        attributes.st_mtime_ns = status.st_mtime_ns
        attributes.st_ctime_ns = status.st_ctime_ns
        if stat.S_ISDIR(status.st_mode):
            attributes.st_nlink = status.st_nlink
        if parent is not None and parent.is_volatile:
            is_hidden = parent.path.partition("/")[0] == self.hidden_directory.path
            if is_hidden or not stat.S_ISDIR(status.st_mode):
                attributes.entry_timeout = 0
        if self.owner is not None:
            attributes.st_uid, attributes.st_gid = self.owner.uid, self.owner.gid
            if parent is not None and parent.number == ROOT_INODE:
                # All users share the kernel's cache. With uncached top-level entries, every
                # path resolution starts with a LOOKUP request, whose uid can be checked.
                attributes.entry_timeout = 0
        return attributes
