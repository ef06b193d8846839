"""Opens, reads, writes, commits and releases files."""

import errno
import itertools
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from pyfuse3 import EntryAttributes, FileInfo, RequestContext

from mount.backend import ClearViewProvider, OpenBarrier, ReadObserver
from mount.errors import make_os_error
from mount.external_changes import ExternalChangeHandler
from mount.generated_tree import GeneratedTree
from mount.git_view import GitView
from mount.handlers.access import AccessControl
from mount.handles import GeneratedHandle, Handle, ReadHandle, SnapshotHandle, WriteHandle
from mount.inodes import FIRST_GENERATED_INODE, Inode, InodeTable
from mount.kernel_cache import KernelCache

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_TRUNC


@dataclass
class FileHandlers:
    """Owns the table of open files. Writers of redacted files bypass the page cache."""

    inodes: InodeTable
    generated: GeneratedTree
    cache: KernelCache
    external_changes: ExternalChangeHandler
    access_control: AccessControl
    git: GitView
    read_barrier: OpenBarrier
    read_observers: Sequence[ReadObserver]
    clear_views: ClearViewProvider | None = None
    handles: dict[int, Handle] = field(default_factory=dict)
    _handle_numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    async def open(self, number: int, flags: int, ctx: RequestContext) -> FileInfo:
        self.access_control.check_caller(ctx)
        # O_TRUNC must not wait here: the kernel holds the inode's lock, which would block the
        # replay that the barrier's holder is waiting for.
        if not flags & (os.O_WRONLY | os.O_TRUNC) and self.is_behind_barrier(number):
            await self.read_barrier.wait_until_released()
        if not flags & WRITE_FLAGS:
            return await self._open_with_clear_view(number, ctx)
        inode = self.inodes.get(number)
        if not flags & os.O_TRUNC:
            await self._prepare_writer(inode)
        requested = os.W_OK if flags & os.O_WRONLY else os.R_OK | os.W_OK
        self.access_control.check_permission(inode, requested, ctx)
        if not flags & os.O_WRONLY:
            self.notify_observers(inode, ctx.uid, ctx.pid)
        if self.clear_views:
            await self.clear_views.prepare_write(inode.path, ctx.pid)
        if flags & os.O_TRUNC:  # it would empty a buffer that another writer's `close` is saving
            await inode.wait_for_preparation()
        return self._register_writer(self._open_writer(inode, flags, ctx), flags)

    async def create(
        self, parent_number: int, name: bytes, mode: int, flags: int, ctx: RequestContext
    ) -> tuple[FileInfo, EntryAttributes]:
        self.access_control.check_caller(ctx)
        parent, backend = self.inodes.get(parent_number), self.inodes.backend
        path = parent.get_child_path(name)
        self.generated.clear_cache()
        try:
            backend.create(path, stat.S_IMODE(mode), ctx)
            flags &= ~os.O_TRUNC
        except FileExistsError:
            # It was created externally, and that change has not been replayed yet.
            if flags & os.O_EXCL or not stat.S_ISREG(backend.stat(path).st_mode):
                raise
        inode = self.inodes.add(parent, os.fsdecode(name))
        writer = WriteHandle(self.inodes, self.cache, inode, ctx, flags)
        return self._register_writer(writer, flags), self.inodes.make_entry(inode)

    async def read(self, fh: int, offset: int, size: int) -> bytes:
        handle = self.handles[fh]
        await handle.prepare_read(offset, size)
        if isinstance(handle, WriteHandle):
            handle.buffer.record_read(handle.process)
        return handle.read(offset, size)

    async def write(self, fh: int, offset: int, data: bytes) -> int:
        writer = self.handles[fh]
        assert isinstance(writer, WriteHandle)
        await writer.inode.wait_for_preparation()
        writer.write(offset, data)
        # With O_SYNC, the kernel sends no FSYNC after a direct I/O write.
        if writer.is_synchronous:
            await self._commit(writer, durable=True)
        return len(data)

    async def flush(self, fh: int) -> None:
        handle = self.handles[fh]
        # An empty buffer waits for RELEASE: a shell's `>` closes a duplicate of the descriptor
        # before the command has written anything.
        if isinstance(handle, WriteHandle) and (
            handle.has_failed
            or (handle.has_written and handle.buffer.size and not handle.is_rewrite_in_progress())
        ):
            await self._commit(handle)

    async def fsync(self, fh: int, datasync: bool) -> None:
        handle = self.handles[fh]
        if isinstance(handle, WriteHandle) and handle.buffer.is_patched:
            await self._commit(handle)  # leaves the slow part to `prepare_sync`
        if not (isinstance(handle, WriteHandle) and await self._commit(handle, durable=True)):
            if isinstance(handle, ReadHandle) and not (inode := handle.inode).deleted:
                await inode.run_preparation(lambda: self.inodes.backend.prepare_sync(inode.path))
            handle.sync()

    async def release(self, fh: int) -> None:
        handle = self.handles[fh]
        if isinstance(handle, WriteHandle) and handle.commits_on_release:
            await handle.prepare_commit()
        del self.handles[fh]
        if not isinstance(handle, WriteHandle):
            handle.release()
            return
        changed = True  # a failed commit discards the buffer, which readers may have seen
        try:
            changed = handle.commits_on_release and handle.commit()
        finally:
            handle.release()
            self.external_changes.retry_postponed()
            if changed:
                await self._publish_change(handle.inode)

    async def truncate(self, inode: Inode, size: int, fh: int | None, ctx: RequestContext) -> None:
        await inode.wait_for_preparation()
        handle = None if fh is None else self.handles[fh]
        if isinstance(handle, WriteHandle):
            handle.truncate(size)
            return
        # No FLUSH follows truncate(2), so commit at once.
        self.access_control.check_permission(inode, os.W_OK, ctx)
        if size:
            await self._prepare_writer(inode)
        writer = self._open_writer(inode, 0 if size else os.O_TRUNC, ctx)
        try:
            writer.truncate(size)
            await writer.prepare_commit()
            writer.commit()
        finally:
            writer.release()

    def list_writers(self) -> list[WriteHandle]:
        """Return the write handles that can still commit."""
        return [h for h in self.handles.values() if isinstance(h, WriteHandle) and not h.has_failed]

    def is_behind_barrier(self, number: int) -> bool:
        inode = self.inodes.by_number.get(number) if self.read_barrier.paths else None
        return inode is not None and inode.path in self.read_barrier.paths

    def notify_observers(self, inode: Inode, uid: int, pid: int) -> None:
        for observer in self.read_observers:
            observer(inode.path, uid, pid)

    def record_read(self, inode: Inode, pid: int) -> None:
        version = inode.signature[0], inode.signature[2], inode.attributes.st_mtime_ns
        self.inodes.backend.record_read(inode.path, pid, version)

    def open_cached(self, inode: Inode) -> tuple[int, bool]:
        """Return a new read handle's number, and whether the kernel's cached pages are valid."""
        keep_cache = inode.cached_version == inode.version
        if not keep_cache and inode.content is None and not inode.deleted:
            # Open it now: it could be moved or deleted externally before the first read.
            inode.content = self.inodes.backend.open(inode.path)
        fh = next(self._handle_numbers)
        self.handles[fh] = ReadHandle(self.inodes, inode, cached=True)
        return fh, keep_cache

    async def _open_with_clear_view(self, number: int, ctx: RequestContext) -> FileInfo:
        """Open for reading, with direct I/O and a clear view if the process gets one."""
        inode, provider, view = self.inodes.by_number.get(number), self.clear_views, None
        if inode and provider and provider.may_have_clear_view(inode.path, ctx.pid):
            view = await provider.open_clear_view(inode.path, ctx)
        info = await self._open_for_reading(number, ctx)
        if view and isinstance(handle := self.handles[info.fh], ReadHandle):
            handle.clear_view, info.direct_io = view, True
            await handle.prepare_read(0, 1)  # the fast path answers its reads, and cannot wait
        return info

    async def _open_for_reading(self, number: int, ctx: RequestContext) -> FileInfo:
        if number >= FIRST_GENERATED_INODE:
            return self._register_direct_io(GeneratedHandle(await self.generated.read(number)))
        inode = self.inodes.get(number)
        await self.git.prepare_read(inode, ctx.pid)
        if inode.replay_done is not None:
            await inode.replay_done.wait()
        self.access_control.check_permission(inode, os.R_OK, ctx)
        self.notify_observers(inode, ctx.uid, ctx.pid)
        if inode.buffer is not None and inode.buffer.is_dirty:
            if not inode.deleted:
                with suppress(OSError):  # the buffer outlives an external deletion
                    self.external_changes.detect_change(inode)
                    self.record_read(inode, ctx.pid)
            if inode.buffer.is_truncated and not inode.deleted:
                return self._register_direct_io(SnapshotHandle(self.inodes, inode))
            info = self._register_direct_io(ReadHandle(self.inodes, inode, cached=False))
            if inode.cached_writer_count and inode.buffer.is_mappable:
                info.direct_io = info.keep_cache = False
            return info
        if not inode.deleted:
            self.external_changes.detect_change(inode)
            self.record_read(inode, ctx.pid)
        elif inode.content is None and inode.buffer is None:
            raise make_os_error(errno.ESTALE)  # makes the kernel repeat the lookup
        fh, keep_cache = self.open_cached(inode)
        return FileInfo(fh, keep_cache=keep_cache)

    async def _prepare_writer(self, inode: Inode) -> None:
        if inode.buffer is None and not inode.deleted:
            await inode.run_preparation(
                lambda: self.inodes.backend.prepare_write_buffer(inode.path)
            )

    def _open_writer(self, inode: Inode, flags: int, ctx: RequestContext) -> WriteHandle:
        if not inode.deleted:
            self.external_changes.detect_change(inode)
        elif inode.buffer is None:
            raise make_os_error(errno.ESTALE)  # makes the kernel repeat the lookup
        return WriteHandle(self.inodes, self.cache, inode, ctx, flags)

    def _register_writer(self, writer: WriteHandle, flags: int) -> FileInfo:
        """Use the page cache, which a shared mapping needs, if the file is not redacted."""
        info = self._register_direct_io(writer)
        # The kernel writes dirty pages through any mapped handle, and O_APPEND ignores the offset.
        if flags & (os.O_ACCMODE | os.O_APPEND) == os.O_RDWR and writer.buffer.is_mappable:
            writer.enable_page_cache()
            info.direct_io = info.keep_cache = False
        return info

    def _register_direct_io(self, handle: Handle) -> FileInfo:
        """Bypass the page cache, where other readers would find written data unredacted."""
        fh = next(self._handle_numbers)
        self.handles[fh] = handle
        return FileInfo(fh, direct_io=True, keep_cache=True)

    async def _commit(self, writer: WriteHandle, *, durable: bool = False) -> bool:
        await writer.prepare_commit(durable=durable)
        if changed := writer.commit(durable=durable):
            await self._publish_change(writer.inode)
        return changed

    async def _publish_change(self, inode: Inode) -> None:
        self.generated.clear_cache()
        await self.cache.update_readers(inode)
