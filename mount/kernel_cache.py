"""Invalidates the kernel's attribute and page caches."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

import trio

from mount.inodes import Inode


class KernelCache:
    """Attributes can be invalidated on the event loop, but pages only from a thread.

    Invalidating pages blocks until pending reads finish, and the event loop has to answer those.
    """

    def __init__(self) -> None:
        # Has the signature of `pyfuse3.invalidate_inode`. None while there is no connection.
        self.invalidate_inode: Callable[[int, bool], None] | None = None
        # Takes a directory's inode number and a name. Blocks while that directory is locked.
        self.expire_entry: Callable[[int, bytes], None] | None = None
        self._thread_lock = trio.Lock()
        self._entry_lock = trio.Lock()  # a rename holds a directory while it awaits the other lock

    def invalidate_attributes(self, inode: Inode) -> None:
        self._invalidate([inode.number], attributes_only=True)

    def invalidate_parent_attributes(self, inode: Inode) -> None:
        """A commit is a rename in the stored directory, which changes that directory's times."""
        if inode.parent is not None:
            self.invalidate_attributes(inode.parent)

    async def invalidate_pages(self, inodes: Iterable[Inode]) -> None:
        numbers = [inode.number for inode in inodes]
        async with self._thread_lock:
            await trio.to_thread.run_sync(self._invalidate, numbers, False)

    async def expire_entries(self, inodes: Iterable[Inode]) -> None:
        """Make the kernel look up each inode's name again. A request handler must not await it."""
        entries = [(i.parent.number, os.fsencode(i.name)) for i in inodes if i.parent]
        async with self._entry_lock:
            for entry in entries:
                if expire_entry := self.expire_entry:
                    with suppress(OSError):  # the kernel has not cached this entry
                        await trio.to_thread.run_sync(expire_entry, *entry)

    async def update_readers(self, inode: Inode) -> None:
        """Make a change visible to open readers. A later open checks `inode.version` itself."""
        if inode.handle_count > inode.writer_count or inode.cached_writer_count:
            await self.invalidate_pages([inode])

    async def close(self) -> None:
        """Wait for the invalidating thread. Call this while requests are still being served."""
        self.invalidate_inode = self.expire_entry = None
        async with self._thread_lock, self._entry_lock:
            pass

    def _invalidate(self, numbers: list[int], attributes_only: bool) -> None:
        for number in numbers:
            if invalidate_inode := self.invalidate_inode:
                with suppress(OSError):  # the kernel has not cached this inode
                    invalidate_inode(number, attributes_only)
