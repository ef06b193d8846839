"""Looks up, lists, creates, renames and removes directory entries.

A replayed request changes only the inode table, because the backend already has the change. It
fails with ESTALE if the backend has changed again since.
"""

import errno
import itertools
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pyfuse3
import trio
from pyfuse3 import ROOT_INODE, EntryAttributes, ReaddirToken, RequestContext, readdir_reply

from mount.backend import PathRestrictions
from mount.errors import make_os_error
from mount.handlers.base import HandlerBase
from mount.inodes import CACHE_SECONDS, FIRST_GENERATED_INODE, Inode

NAME_MAX = 255
DOT_ENTRIES = (b".", b"..")


@dataclass
class DirectoryHandle:
    """An open directory. `names` is a snapshot, so that no entry is skipped or repeated."""

    inode_number: int
    names: list[str]
    is_git: bool = False  # set only for the two directories that git lists differently
    hiding_rules: PathRestrictions | None = None


@dataclass
class DirectoryHandlers(HandlerBase):
    _handles: dict[int, DirectoryHandle] = field(default_factory=dict)
    _handle_numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    async def lookup(self, parent_number: int, name: bytes, ctx: RequestContext) -> EntryAttributes:
        self.access_control.check_caller(ctx)
        decoded_name = os.fsdecode(name)
        git = self.files.git
        if parent_number >= FIRST_GENERATED_INODE and not self._is_git_view(parent_number, ctx):
            return await self.generated.lookup(parent_number, decoded_name)
        if parent_number == ROOT_INODE and decoded_name == self.generated.name:
            is_restricted = self.inodes.get_hiding_rules(ctx.pid) is not None
            return self.generated.lookup_root(is_restricted=is_restricted)
        if len(name) > NAME_MAX:
            raise make_os_error(errno.ENAMETOOLONG)
        parent = self.inodes.get(parent_number)
        if parent.is_volatile and not parent.deleted and not self.access_control.is_replay(ctx):
            git.revalidate_entry(parent, decoded_name)
        inode = self.inodes.get_children(parent).get(decoded_name)
        if inode is not None:
            return git.lookup_alias(inode, ctx.pid) or self.inodes.make_entry(inode)
        negative_entry = EntryAttributes()
        # With an owner, a cached entry would tell other users that the name does not exist.
        is_cached = self.inodes.owner is None and not parent.is_volatile
        negative_entry.entry_timeout = CACHE_SECONDS if is_cached else 0
        return negative_entry

    async def forget(self, inode_list: Sequence[tuple[int, int]]) -> None:
        for number, count in inode_list:
            if number >= FIRST_GENERATED_INODE:
                self.generated.decrement_lookup_count(number, count)
            elif inode := self.inodes.by_number.get(number):
                self.inodes.decrement_lookup_count(inode, count)

    async def opendir(self, number: int, ctx: RequestContext) -> int:
        self.access_control.check_caller(ctx)
        if number < FIRST_GENERATED_INODE:
            self.access_control.check_permission(self.inodes.get(number), os.R_OK, ctx)
        fh = next(self._handle_numbers)
        rules = self.inodes.get_hiding_rules(ctx.pid)
        self._handles[fh] = DirectoryHandle(number, [], self._is_git_view(number, ctx), rules)
        return fh

    async def readdir(self, fh: int, offset: int, token: ReaddirToken) -> None:
        """Send entries from `offset` on. Offsets 0 and 1 are `.` and `..`."""
        handle = self._handles[fh]
        number = handle.inode_number
        is_generated = number >= FIRST_GENERATED_INODE and not handle.is_git
        if offset == 0:
            if not is_generated and (directory := self.inodes.get(number)).is_volatile:
                self.files.git.revalidate_directory(directory)
            handle.names = list(
                await self.generated.list_names(number)
                if is_generated
                else self.inodes.get_children(self.inodes.get(number))
            )
        for index in range(offset, len(DOT_ENTRIES)):
            inode, entry = self.inodes.by_number.get(number), EntryAttributes()
            entry.st_mode = stat.S_IFDIR
            entry.st_ino = inode.parent.number if index and inode and inode.parent else number
            if not readdir_reply(token, DOT_ENTRIES[index], entry, index + 1):
                return
        start_index = max(offset - len(DOT_ENTRIES), 0)
        if is_generated:
            await self._list_generated(handle, start_index, token)
        elif self._list_stored(handle, start_index, token) and handle.is_git:
            self._list_hidden_directory(handle, start_index, token)

    async def fsyncdir(self, fh: int, datasync: bool) -> None:
        inode = self.inodes.by_number.get(self._handles[fh].inode_number)
        if inode is not None and not inode.deleted:
            self.inodes.backend.sync(inode.path)

    async def releasedir(self, fh: int) -> None:
        del self._handles[fh]

    async def mknod(
        self, parent_number: int, name: bytes, mode: int, rdev: int, ctx: RequestContext
    ) -> EntryAttributes:
        def create(path: str) -> None:
            if not stat.S_ISREG(mode):
                raise make_os_error(errno.EPERM)
            self.inodes.backend.create(path, stat.S_IMODE(mode), ctx)

        return self._create_entry(parent_number, name, stat.S_IFREG, create, ctx)

    async def mkdir(
        self, parent_number: int, name: bytes, mode: int, ctx: RequestContext
    ) -> EntryAttributes:
        def create(path: str) -> None:
            self.inodes.backend.mkdir(path, stat.S_IMODE(mode), ctx)

        return self._create_entry(parent_number, name, stat.S_IFDIR, create, ctx)

    async def symlink(
        self, parent_number: int, name: bytes, target: bytes, ctx: RequestContext
    ) -> EntryAttributes:
        def create(path: str) -> None:
            self.inodes.backend.symlink(path, os.fsdecode(target), ctx)

        return self._create_entry(parent_number, name, stat.S_IFLNK, create, ctx)

    async def link(
        self, number: int, parent_number: int, name: bytes, ctx: RequestContext
    ) -> EntryAttributes:
        # A commit replaces the stored file, after which the two names would differ in content.
        raise make_os_error(errno.EPERM)

    async def remove(self, parent_number: int, name: bytes, ctx: RequestContext) -> None:
        """Handle UNLINK and RMDIR. The kernel has already checked the file type."""
        if os.fsdecode(name) == self.generated.name and self._is_git_view(parent_number, ctx):
            self.access_control.check_caller(ctx)
            self.inodes.backend.rmdir(self.inodes.get(parent_number).get_child_path(name), ctx)
            return
        inode = self._get_entry_to_change(parent_number, name, ctx)
        if self.access_control.is_replay(ctx):
            if not self.external_changes.confirm_removal(inode):
                raise make_os_error(errno.ESTALE)
        elif inode.is_directory:
            self.inodes.backend.rmdir(inode.path, ctx)
        else:
            self._pin_content(inode)
            with suppress(FileNotFoundError):  # already deleted externally
                self.inodes.backend.unlink(inode.path, ctx)
        self.inodes.remove(inode)

    async def rename(
        self,
        old_parent_number: int,
        old_name: bytes,
        new_parent_number: int,
        new_name: bytes,
        flags: int,
        ctx: RequestContext,
    ) -> None:
        if flags & ~pyfuse3.RENAME_NOREPLACE:
            raise make_os_error(errno.EINVAL)
        if not self.access_control.is_replay(ctx):
            source = self._get_entry_to_change(old_parent_number, old_name, ctx)
            await self._prepare_rename(source, self.inodes.get(new_parent_number), new_name, ctx)
        inode = self._get_entry_to_change(old_parent_number, old_name, ctx)
        new_parent = self.inodes.get(new_parent_number)
        new_path = new_parent.get_child_path(new_name)
        replaced = self.inodes.get_children(new_parent).get(os.fsdecode(new_name))

        if is_replay := self.access_control.is_replay(ctx):
            if not self.external_changes.confirm_move(inode, new_path):
                raise make_os_error(errno.ESTALE)
        else:
            if flags and self.external_changes.stat_or_none(new_path) is not None:
                raise make_os_error(errno.EEXIST)
            if replaced is not None:
                self._prepare_replacement(inode, replaced)
            self.inodes.backend.rename(inode.path, new_path, ctx)
            if replaced is not None and inode.birth_time_ns is not None:
                inode.is_birth_time_stale = True
        self.inodes.move(inode, new_parent, os.fsdecode(new_name))

        # Masking depends on the path, so the content may read differently now.
        moved_files = [moved for moved in inode.walk() if not moved.is_directory]
        for moved in moved_files:
            moved.invalidate_content()
        if not is_replay:
            with suppress(OSError):
                self.inodes.refresh(inode)
            self.files.git.record_rename(inode)
        for moved in moved_files:
            await self.cache.update_readers(moved)
        # The kernel's entries move with their timeouts.
        if self.inodes.restrictions and (
            hidden := list(filter(self.inodes.disable_entry_cache, inode.walk()))
        ):
            trio.lowlevel.spawn_system_task(self.cache.expire_entries, hidden)

    def _list_stored(self, handle: DirectoryHandle, start: int, token: ReaddirToken) -> bool:
        """Return whether the reply had room for all remaining entries."""
        inodes, names, rules = self.inodes, handle.names, handle.hiding_rules
        children = inodes.get_children(inodes.get(handle.inode_number))
        for index in range(start, len(names)):
            inode = children.get(names[index])
            if inode is None or (rules and rules.is_hidden(inode.path, inode.is_directory)):
                continue
            is_file = inode.file_type != stat.S_IFDIR
            is_current = is_file and inode.buffer is None and not inode.is_birth_time_stale
            entry = inode.attributes if is_current else inodes.get_attributes(inode)
            next_offset = index + len(DOT_ENTRIES) + 1
            if not readdir_reply(token, os.fsencode(names[index]), entry, next_offset):
                return False
            inodes.increment_lookup_count(inode)
        return True

    def _list_hidden_directory(
        self, handle: DirectoryHandle, start: int, token: ReaddirToken
    ) -> None:
        if handle.inode_number == ROOT_INODE and start <= len(handle.names):
            entry = self.generated.lookup_root()
            next_offset = len(handle.names) + len(DOT_ENTRIES) + 1
            if not readdir_reply(token, os.fsencode(self.generated.name), entry, next_offset):
                self.generated.decrement_lookup_count(entry.st_ino, 1)

    def _is_git_view(self, number: int, ctx: RequestContext) -> bool:
        return number in (ROOT_INODE, FIRST_GENERATED_INODE) and self.files.git.is_git(ctx.pid)

    async def _list_generated(
        self, handle: DirectoryHandle, start: int, token: ReaddirToken
    ) -> None:
        for index, name in enumerate(handle.names[start:], start):
            try:
                entry = await self.generated.lookup(handle.inode_number, name)
            except FileNotFoundError:
                continue
            if not readdir_reply(token, os.fsencode(name), entry, index + len(DOT_ENTRIES) + 1):
                self.generated.decrement_lookup_count(entry.st_ino, 1)
                return

    def _create_entry(
        self,
        parent_number: int,
        name: bytes,
        file_type: int,
        create: Callable[[str], None],
        ctx: RequestContext,
    ) -> EntryAttributes:
        self.access_control.check_caller(ctx)
        parent = self.inodes.get(parent_number)
        path = parent.get_child_path(name)
        self.generated.clear_cache()
        if not self.access_control.is_replay(ctx):
            create(path)
        elif stat.S_IFMT(self.inodes.backend.stat(path).st_mode) != file_type:
            raise make_os_error(errno.ESTALE)
        return self.inodes.make_entry(self.inodes.add(parent, os.fsdecode(name)))

    def _get_entry_to_change(self, parent_number: int, name: bytes, ctx: RequestContext) -> Inode:
        self.access_control.check_caller(ctx)
        decoded_name = os.fsdecode(name)
        if parent_number == ROOT_INODE and decoded_name == self.generated.name:
            raise make_os_error(errno.EROFS)
        if parent_number == FIRST_GENERATED_INODE and not self._is_git_view(parent_number, ctx):
            raise make_os_error(errno.EROFS)
        inode = self.inodes.get_children(self.inodes.get(parent_number)).get(decoded_name)
        if inode is None:
            raise make_os_error(errno.ENOENT)
        self.generated.clear_cache()
        return inode

    async def _prepare_rename(
        self, source: Inode, new_parent: Inode, new_name: bytes, ctx: RequestContext
    ) -> None:
        new_path = new_parent.get_child_path(new_name)
        if source.buffer is None:
            backend = self.inodes.backend
            await source.run_preparation(lambda: backend.prepare_rename(source.path, new_path, ctx))
        elif os.fsdecode(new_name) in self.inodes.get_children(new_parent):
            buffer = source.buffer
            await source.run_preparation(lambda: buffer.prepare_commit(ctx, durable=True))

    def _prepare_replacement(self, source: Inode, replaced: Inode) -> None:
        if source.save_errno:
            # Its writer may have ignored the error, and would replace a file with a partial one.
            raise make_os_error(source.save_errno)
        if source.buffer is not None:
            next(writer for writer in self.files.list_writers() if writer.inode is source).commit()
        self._pin_content(replaced)

    def _pin_content(self, inode: Inode) -> None:
        """Open a file before it is unlinked, for its open handles and any OPEN in flight."""
        if inode.file_type == stat.S_IFREG and inode.content is None:
            with suppress(OSError):
                inode.content = self.inodes.backend.open(inode.path)
