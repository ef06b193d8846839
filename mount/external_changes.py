"""Applies changes that were made directly in the backend to the inode table.

FUSE invalidation produces no inotify event. So each difference between the table and the stored
files is replayed as a system call on the mount, which makes the kernel notify watchers. The
request handlers recognise a replay by its pid, and then update only the table.
"""

import json
import os
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import trio

from mount.errors import log_internal_error
from mount.inodes import Inode, InodeTable, get_signature, join_path
from mount.kernel_cache import KernelCache

REPLAY_SCRIPT = Path(__file__).with_name("replay_process.py")
CREATE_SYSCALLS = {stat.S_IFREG: "mknod", stat.S_IFDIR: "mkdir", stat.S_IFLNK: "symlink"}
# Changes arrive in bursts, and most hints are caused by the mount's own commits.
DEBOUNCE_SECONDS = 0.005
REPLAY_TIMEOUT_SECONDS = 5

# A path that may have changed, and the path that it may have been moved from.
type ChangeHint = tuple[str, str | None]


class Replayer:
    """Makes system calls on the mount, one at a time, from a child process started on demand.

    A thread would deadlock: if the daemon were killed during a call, the thread would wait for
    the reply forever, and keep the FUSE connection open.
    """

    def __init__(self, mountpoint: Path) -> None:
        self.pid: int | None = None
        # The mount's device number while it is mounted. The child touches no other device.
        self.device: int | None = None
        self._mountpoint = mountpoint
        self._process: trio.Process | None = None

    async def replay(self, syscall: str, *paths: str) -> bool:
        """Return whether the call succeeded. Retries once if the child has died or hung."""
        await trio.lowlevel.checkpoint_if_cancelled()
        # An unread reply would be mistaken for the reply to the next call.
        with trio.CancelScope(shield=True):
            reply = await self._send(syscall, paths) or await self._send(syscall, paths)
        return reply == b"y"

    async def close(self) -> None:
        self.device = None
        await self._stop_process()

    async def _send(self, syscall: str, paths: tuple[str, ...]) -> bytes:
        """Return the child's reply, or b"" if it has died or timed out."""
        if self.device is None:
            return b"n"
        if (process := self._process) is None:
            process = self._process = await trio.lowlevel.open_process(
                [sys.executable, "-I", "-S", REPLAY_SCRIPT, self._mountpoint, str(self.device)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd="/",
            )
            self.pid = process.pid
        assert process.stdin is not None and process.stdout is not None
        with (
            trio.move_on_after(REPLAY_TIMEOUT_SECONDS),
            suppress(trio.BrokenResourceError, trio.ClosedResourceError),
        ):
            await process.stdin.send_all(json.dumps([syscall, *paths]).encode() + b"\n")
            if reply := await process.stdout.receive_some(1):
                return bytes(reply)
        await self._stop_process()
        return b""

    async def _stop_process(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            assert process.stdin is not None and process.stdout is not None
            process.kill()
            await process.stdin.aclose()
            await process.stdout.aclose()
            # Keep `pid` until it has exited, so that a pending request still counts as a replay.
            await process.wait()
            if self._process is None:
                self.pid = None


class ExternalChangeHandler:
    """Queues change hints, compares each hinted path with the backend, and replays differences."""

    def __init__(self, inodes: InodeTable, cache: KernelCache, replayer: Replayer) -> None:
        self._inodes = inodes
        self._cache = cache
        self._replayer = replayer
        # These dicts are ordered sets. A caller is waiting for the urgent hints.
        self._urgent_hints: dict[ChangeHint, None] = {}
        self._hints: dict[ChangeHint, None] = {}
        self._postponed_paths: set[str] = set()
        self._scanned_for_renames: set[Inode] = set()  # in the current batch
        self._hint_added = trio.Event()
        self._lock = trio.StrictFIFOLock()

    def add_hint(self, path: str, moved_from: str | None = None, *, urgent: bool = False) -> None:
        if path.partition("/")[0] == self._inodes.hidden_directory.path:
            if moved_from is not None:
                self.add_hint(moved_from, urgent=urgent)
            return
        (self._urgent_hints if urgent else self._hints)[path, moved_from] = None
        self._hint_added.set()

    def retry_postponed(self) -> None:
        while self._postponed_paths:
            self.add_hint(self._postponed_paths.pop())

    async def run(self) -> None:
        while True:
            await self._hint_added.wait()
            await trio.sleep(DEBOUNCE_SECONDS)
            self._hint_added = trio.Event()
            await self.flush(urgent_only=False)

    async def flush(self, *, urgent_only: bool) -> None:
        """Return when the hints that are queued now have been applied."""
        await self._drain(self._urgent_hints)
        if not urgent_only:
            await self._drain(self._hints)

    def detect_change(self, inode: Inode) -> None:
        """Update `inode` now if it has an external change that no hint has reported yet."""
        status = self._inodes.backend.stat(inode.path)
        if get_signature(status) != inode.signature:
            self._inodes.update(inode, status)
            inode.needs_replay = True
            inode.invalidate_content()
            self._cache.invalidate_attributes(inode)
            self.add_hint(inode.path)

    def stat_or_none(self, path: str) -> os.stat_result | None:
        try:
            return self._inodes.backend.stat(path)
        except FileNotFoundError, NotADirectoryError:
            return None

    def confirm_removal(self, inode: Inode) -> bool:
        """Return whether `inode` is gone from the backend and may leave the table now."""
        status = self.stat_or_none(inode.path)
        if status is not None and stat.S_IFMT(status.st_mode) == inode.file_type:
            return False
        if any(descendant.buffer is not None for descendant in inode.walk()):
            # Committing the buffer will recreate the file.
            self._postponed_paths.add(inode.path)
            return False
        return True

    def confirm_move(self, inode: Inode, new_path: str) -> bool:
        """Return whether the backend shows that `inode` was renamed to `new_path`."""
        source, target = self.stat_or_none(inode.path), self.stat_or_none(new_path)
        if target is None or stat.S_IFMT(target.st_mode) != inode.file_type or inode.parent is None:
            return False
        replaced = self._inodes.find(new_path)
        if replaced is not None and (replaced.buffer is not None or replaced.children):
            return False
        if target.st_ino == inode.signature[0]:
            return source is None or source.st_ino != target.st_ino
        return source is None and replaced is None

    async def _drain(self, hints: dict[ChangeHint, None]) -> None:
        # Acquiring the lock also waits for a hint that another task is applying.
        async with self._lock:
            self._scanned_for_renames.clear()
            # Moves go first: an earlier hint for the old path would treat the file as deleted.
            batch = sorted(hints, key=lambda hint: hint[1] is None)
        for hint in batch:
            async with self._lock:
                if hint not in hints:
                    continue
                del hints[hint]
                try:
                    await self._apply_hint(*hint)
                except OSError:
                    pass  # The path changed again or is unreadable. A later hint or scan retries.
                except trio.Cancelled:
                    self.add_hint(*hint)
                    raise
                except Exception as error:
                    log_internal_error("replay", error)

    async def _apply_hint(self, path: str, moved_from: str | None) -> None:
        if moved_from is not None:
            inode, parent_path = self._inodes.find(moved_from), path.rpartition("/")[0]
            if inode is not None and self.confirm_move(inode, path):
                await self._reconcile_path(parent_path, recursive=False)
                if self._inodes.find(parent_path) is not None:
                    await self._replay_move(inode, path)
            await self._reconcile_path(moved_from, recursive=False)
        await self._reconcile_path(path, recursive=True)

    async def _reconcile_path(self, path: str, *, recursive: bool) -> None:
        """Replay the differences at `path`, or create its first component that is new."""
        inode = self._inodes.root
        for name in path.split("/") if path else ():
            if inode.children is None:
                if inode.is_directory:
                    return  # The kernel has cached nothing below an unscanned directory.
                break
            child = inode.children.get(name)
            if child is None:
                await self._replay_creation(join_path(inode.path, name))
                return
            inode = child
        parent, status = inode.parent, self.stat_or_none(inode.path)
        if status is None and parent and parent not in self._scanned_for_renames:
            self._scanned_for_renames.add(parent)
            with suppress(OSError):
                await self._detect_renames(parent, dict(self._inodes.backend.scan(parent.path)))
            status = self.stat_or_none(inode.path)  # the new path, if it was renamed
        await self._reconcile_inode(inode, status)
        if recursive and inode.path == path:
            await self._reconcile_descendants(inode)

    async def _reconcile_descendants(self, root: Inode) -> None:
        stack = [root]
        while stack:
            directory = stack.pop()
            if directory.children is None:
                continue
            await trio.lowlevel.checkpoint()
            try:
                entries = dict(self._inodes.backend.scan(directory.path))
            except OSError:
                continue
            await self._detect_renames(directory, entries)
            for name, inode in list((directory.children or {}).items()):
                await self._reconcile_inode(inode, entries.pop(name, None))
                if inode.children is not None:
                    stack.append(inode)
            for name in entries:
                await self._replay_creation(join_path(directory.path, name))

    async def _detect_renames(self, directory: Inode, entries: dict[str, os.stat_result]) -> None:
        """Replay renames within `directory`, which a scan can see before their hints arrive."""
        known = directory.children or {}
        missing = {known[name].signature[0]: known[name] for name in known.keys() - entries.keys()}
        for name in entries.keys() - known.keys():
            inode = missing.get(entries[name].st_ino)
            # Compare the mtime too, because a new file can reuse the inode number.
            if inode is not None and inode.attributes.st_mtime_ns == entries[name].st_mtime_ns:
                await self._replay_move(inode, join_path(directory.path, name))

    async def _reconcile_inode(self, inode: Inode, status: os.stat_result | None) -> None:
        if inode.deleted:
            return
        if status is None or stat.S_IFMT(status.st_mode) != inode.file_type:
            if inode.parent is not None and self.confirm_removal(inode):
                for removed in reversed(list(inode.walk())):
                    syscall = "rmdir" if removed.is_directory else "unlink"
                    await self._replayer.replay(syscall, removed.path)
                await self._replay_creation(inode.path)
        elif inode.needs_replay or get_signature(status) != inode.signature:
            await self._replay_modification(inode)
        elif inode.is_directory and status.st_mtime_ns != inode.attributes.st_mtime_ns:
            self._inodes.update(inode, status)
            self._cache.invalidate_attributes(inode)

    async def _replay_move(self, inode: Inode, new_path: str) -> None:
        old = inode.attributes
        if await self._replayer.replay("rename", inode.path, new_path) and not inode.is_directory:
            self._inodes.refresh(inode)
            new = inode.attributes
            inode.needs_replay |= (old.st_size, old.st_mtime_ns) != (new.st_size, new.st_mtime_ns)
            self._cache.invalidate_attributes(inode)

    async def _replay_modification(self, inode: Inode) -> None:
        inode.replay_done = done = trio.Event()
        try:
            await self._replayer.replay("touch", inode.path)
            await self._cache.update_readers(inode)
        finally:
            inode.replay_done = None
            done.set()

    async def _replay_creation(self, path: str) -> None:
        if (status := self.stat_or_none(path)) is not None:
            await self._replayer.replay(CREATE_SYSCALLS[stat.S_IFMT(status.st_mode)], path)
