"""Opens and releases unchanged files for reading, without a coroutine or a pyfuse3 call."""

import stat
from collections.abc import Callable

from mount.handlers.files import WRITE_FLAGS, FileHandlers
from mount.handles import ReadHandle, WriteHandle
from mount.inodes import Inode

# A file up to this size is stored in the page cache when it is first opened. That saves a READ
# request, and the GETATTR for the new access time that would follow it.
PREFILL_BYTES = 128 * 1024


class FastPath:
    """Each method may decline a request, which then goes to its handler in `FileHandlers`."""

    def __init__(self, files: FileHandlers, store_pages: Callable[[int, bytes], bool]) -> None:
        self._files = files
        self._inodes = files.inodes
        self._reader = files.inodes.backend.cached_reader
        self._store_pages = store_pages
        self._last_pid = 0
        self._unrecorded: Inode | None = None

    def try_fast_open(self, number: int, flags: int, uid: int, pid: int) -> tuple[int, bool] | None:
        """Return the result of `FileHandlers.open_cached`, or None to decline."""
        files, inode, owner = self._files, self._inodes.by_number.get(number), self._inodes.owner
        if flags & WRITE_FLAGS or inode is None or inode.deleted or inode.buffer is not None:
            return None
        if not inode.attributes.st_mode & stat.S_IRUSR or (owner is not None and uid != owner.uid):
            return None
        if (rules := self._inodes.restrictions) and rules.is_hidden(inode.path, False):
            return None
        if inode.replay_done is not None or files.is_behind_barrier(number):
            return None
        if inode.is_volatile or pid in files.git.recent_pids or not self._revalidate(inode):
            return None
        if files.clear_views and files.clear_views.may_have_clear_view(inode.path, pid):
            return None
        opened = files.open_cached(inode)
        self._unrecorded = inode
        if pid != self._last_pid:  # identify a new process before the reply lets it exit
            self._last_pid = pid
            self.finish_open(uid, pid)
        return opened

    def finish_open(self, uid: int, pid: int) -> None:
        """Record the last open. After the reply, this overlaps with the reader's wake-up."""
        inode, self._unrecorded = self._unrecorded, None
        if inode is not None:
            self._files.record_read(inode, pid)
            self._files.notify_observers(inode, uid, pid)

    def record_flush(self, fh: int, pid: int) -> None:
        if isinstance(handle := self._files.handles.get(fh), WriteHandle):
            handle.closing_pid = pid

    def try_clear_read(self, fh: int, offset: int, size: int, pid: int) -> bytes | None:
        """Answer a direct read of a handle with a clear view. Every other read is masked."""
        handle = self._files.handles.get(fh)
        if not isinstance(handle, ReadHandle) or handle.clear_view is None:
            return None
        return handle.clear_view.read(handle.read, offset, size, pid)

    def try_fast_release(self, fh: int) -> bool:
        if type(self._files.handles.get(fh)) is not ReadHandle:
            return False
        self._files.handles.pop(fh).release()
        return True

    def _revalidate(self, inode: Inode) -> bool:
        """Return whether the stored file is unchanged. Prefills the page cache on a first open."""
        size, content = inode.signature[2], None
        try:
            # With a handle open, storing pages could block on a READ that this thread must answer.
            if inode.cached_version is None and not inode.handle_count and size <= PREFILL_BYTES:
                status, content = self._reader.read(inode.path, size)
            else:
                status = self._reader.stat(inode.path)
        except OSError:
            return False
        if (status.st_ino, status.st_ctime_ns, status.st_size) != inode.signature:
            return False
        if content and len(content) == size and self._store_pages(inode.number, content):
            inode.cached_version = inode.version
        return True
