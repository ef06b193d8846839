"""The life cycle of one mount. pyfuse3 supports one mount per process at a time."""

import errno
import os
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyfuse3
import trio

from mount import mountpoint
from mount.backend import (
    Backend,
    ClearViewProvider,
    GeneratedLookup,
    OpenBarrier,
    PathRestrictions,
    ReadableContent,
    ReadObserver,
)
from mount.errors import MountError, log, log_internal_error
from mount.external_changes import ExternalChangeHandler, Replayer
from mount.fast_path.busy_poll import BusyPoller
from mount.generated_tree import GeneratedTree
from mount.git_view import GitView
from mount.handlers import build_operations
from mount.handlers.access import AccessControl
from mount.handlers.attributes import AttributeHandlers
from mount.handlers.directories import DirectoryHandlers
from mount.handlers.extended_attributes import ExtendedAttributeHandlers
from mount.handlers.files import FileHandlers
from mount.handles import ReadHandle
from mount.inodes import Inode, InodeTable, MountOwner
from mount.kernel_cache import KernelCache

# How long open writers get to finish after the mount is detached.
GRACE_SECONDS = 1.0
# pyfuse3 adds a worker task whenever all are busy. This is also the minimum, so that none exits:
# on the fast path, a worker's reply is forwarded only when it next waits for a request.
MAX_WORKERS = 1024
STDERR_DESCRIPTOR = 2


class Mount:
    """Serves `backend` at `path`, an existing empty directory.

    `generated` is the name and lookup function of an unlisted directory in the root. With an
    `owner`, the mount is for that user instead of the one who runs this process.
    """

    def __init__(
        self,
        backend: Backend,
        path: Path,
        *,
        generated: tuple[str, GeneratedLookup],
        read_barrier: OpenBarrier,
        owner: MountOwner | None = None,
        read_observers: Sequence[ReadObserver] = (),
        clear_views: ClearViewProvider | None = None,
        restrictions: PathRestrictions | None = None,
    ) -> None:
        self.path = path
        self._inodes = InodeTable(backend, owner, generated[0])
        self._apply_restrictions(restrictions)
        self._generated = GeneratedTree(*generated, owner)
        self._cache = KernelCache()
        self._replayer = Replayer(path)
        self._external_changes = ExternalChangeHandler(self._inodes, self._cache, self._replayer)
        access_control = AccessControl(owner, self._replayer)
        git = GitView(self._inodes, self._external_changes)
        shared = self._inodes, self._generated, self._cache, self._external_changes, access_control
        self._files = files = FileHandlers(*shared, git, read_barrier, read_observers, clear_views)
        self._operations = build_operations(
            files,
            DirectoryHandlers(*shared, files),
            AttributeHandlers(*shared, files),
            ExtendedAttributeHandlers(self._inodes, self._external_changes, access_control),
        )
        self._stopping = trio.Event()
        self._stopped = trio.Event()

    async def run(self, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED) -> None:
        """Serve until `unmount`, an external unmount, or cancellation, which also unmounts."""
        try:
            self._attach()
            async with trio.open_nursery() as nursery:
                # A clean shutdown needs requests to be answered, so shield the request loop.
                serve_scope = trio.CancelScope(shield=True)
                nursery.start_soon(self._serve, serve_scope)
                try:
                    task_status.started()
                    await self._stopping.wait()
                finally:
                    with trio.CancelScope(shield=True):
                        try:
                            await self._detach()
                        finally:
                            serve_scope.cancel()
        finally:
            self._stopped.set()

    async def unmount(self) -> None:
        self._stopping.set()
        await self._stopped.wait()

    def notify_change(
        self, path: str, moved_from: str | None = None, *, urgent: bool = False
    ) -> None:
        """Report that something at or below `path` changed other than through the mount."""
        self._generated.clear_cache()
        self._external_changes.add_hint(path, moved_from, urgent=urgent)

    async def flush_changes(self, *, include_non_urgent: bool = False) -> None:
        """Return when the mount shows the urgent changes reported so far, or all of them."""
        await self._external_changes.flush(urgent_only=not include_non_urgent)

    def get_failed_saves(self) -> dict[str, int]:
        """Return the errno by path of each failed last save, which its writer may have ignored."""
        return {
            inode.path: inode.save_errno
            for inode in self._inodes.by_number.values()
            if inode.save_errno not in (0, errno.ESTALE) and not inode.deleted
        }

    def get_truncated_buffers(self) -> dict[str, ReadableContent]:
        """Return the truncated buffers by path. Committing one would write a partial file."""
        buffers = (writer.buffer for writer in self._files.list_writers())
        return {buffer.path: buffer for buffer in buffers if buffer.path and buffer.is_truncated}

    async def save_open_files(self) -> None:
        """Commit every write buffer that is visible to new readers: all but the truncated ones."""
        for writer in self._files.list_writers():
            await writer.prepare_commit()
        committed = []
        for writer in self._files.list_writers():
            with suppress(OSError):  # the writer gets the error on its next call
                if not writer.buffer.is_truncated and writer.commit():
                    committed.append(writer.inode)
        for inode in committed:
            await self._cache.update_readers(inode)

    def revoke(self, paths: Container[str]) -> None:
        """Discard the write buffers and old versions of `paths`. Invalidate the content next."""
        self._files.git.discard_aliases()
        for handle in self._files.handles.values():
            if isinstance(handle, ReadHandle) and handle.inode.path in paths:
                handle.revoke()
        for inode in self._inodes.by_number.values():
            if inode.path in paths:
                inode.close_content()

    async def invalidate_content(self) -> None:
        """Drop file content from every cache, for when the backend's masking has changed."""
        self._generated.clear_cache()
        cached = [
            inode
            for inode in self._inodes.by_number.values()
            if inode.handle_count or inode.cached_version is not None
        ]
        for inode in cached:
            inode.invalidate_content()
        await self._cache.invalidate_pages(cached)

    async def set_restrictions(self, restrictions: PathRestrictions | None) -> None:
        if restrictions != self._inodes.restrictions:
            self._generated.clear_cache()
            await self._cache.expire_entries(self._apply_restrictions(restrictions))

    def _apply_restrictions(self, restrictions: PathRestrictions | None) -> list[Inode]:
        """Return the inodes whose entries the kernel may no longer cache."""
        self._inodes.restrictions = restrictions
        return list(filter(self._inodes.disable_entry_cache, self._inodes.root.walk()))

    def _attach(self) -> None:
        options = {f"fsname={mountpoint.FS_NAME}", "noatime"}
        hint = "check that you own that directory, and that fusermount3 is setuid root"
        if self._inodes.owner is not None:
            options.add("allow_other")
            hint = "a mount for another user needs `user_allow_other` in /etc/fuse.conf"
        messages: list[str] = []
        try:
            with _capture_stderr(messages), mountpoint.make_writable(self.path):
                pyfuse3.init(self._operations, str(self.path), options)
        except OSError as error:
            raise MountError(f"cannot mount at {self.path}: {error.strerror}") from None
        except RuntimeError:
            reason = "; ".join(messages) or hint
            raise MountError(f"FUSE refused to mount at {self.path}: {reason}") from None
        entry = mountpoint.find_mount(self.path)
        self._replayer.device = entry.device if entry else None

    async def _serve(self, scope: trio.CancelScope) -> None:
        try:
            with scope:
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(self._external_changes.run)
                    poller = self._install_fast_path()
                    self._cache.invalidate_inode = (poller or pyfuse3).invalidate_inode
                    self._cache.expire_entry = (poller or pyfuse3).invalidate_entry
                    try:
                        await pyfuse3.main(MAX_WORKERS, MAX_WORKERS)
                    finally:
                        await self._disconnect(poller)
                        nursery.cancel_scope.cancel()
        except Exception as error:
            log_internal_error("the request loop", error)
        finally:
            self._stopping.set()

    def _install_fast_path(self) -> BusyPoller | None:
        if os.environ.get("VAULTFS_FAST_PATH") == "0":
            log.warning("the FUSE fast path is disabled by VAULTFS_FAST_PATH=0")
            return None
        poller = BusyPoller(self._files)
        poller.install()
        return poller

    async def _disconnect(self, poller: BusyPoller | None) -> None:
        self._close_open_files()
        with trio.CancelScope(shield=True):
            with trio.move_on_after(GRACE_SECONDS):
                await self._cache.close()
            # If the mount is still attached, every call on it fails from here on.
            pyfuse3.close(unmount=False)
            if poller is not None:
                poller.close()
            await self._replayer.close()

    async def _detach(self) -> None:
        entry = mountpoint.find_mount(self.path)
        if entry is not None and entry.device == self._replayer.device:
            try:
                await trio.to_thread.run_sync(mountpoint.detach, self.path)
            except MountError as error:
                log.error("%s", error)
        with trio.move_on_after(GRACE_SECONDS):
            while self._files.list_writers():
                await trio.sleep(0.01)
        await self._cache.close()

    def _close_open_files(self) -> None:
        """Save each uncommitted write buffer once, then release all handles."""
        for writer in {writer.inode: writer for writer in self._files.list_writers()}.values():
            try:
                writer.buffer.save_on_unmount(writer.process)
            except Exception as error:
                log_internal_error("saving an open file", error)
        while self._files.handles:
            with suppress(OSError):
                self._files.handles.popitem()[1].release()
        for inode in self._inodes.by_number.values():
            inode.close_content()


@contextmanager
def _capture_stderr(lines: list[str]) -> Iterator[None]:
    """Add to `lines` what libfuse and fusermount3 print during the block."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    original = os.dup(STDERR_DESCRIPTOR)
    os.dup2(writer, STDERR_DESCRIPTOR)
    os.close(writer)
    try:
        yield
    finally:
        os.dup2(original, STDERR_DESCRIPTOR)
        os.close(original)
        with open(reader, "rb", buffering=0) as pipe:
            lines += filter(None, (pipe.read() or b"").decode(errors="replace").splitlines())
