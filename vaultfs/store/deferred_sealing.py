"""Seals the clear values of a replaced or deleted large file, and passes it to the history.

The kernel locks the parent directory during an unlink or a rename, so a scan before the reply would
stall saves in that directory. A hard link keeps the old version until its values are sealed.
"""

import math
import os
import time
from contextlib import suppress
from io import FileIO
from typing import TYPE_CHECKING

import trio

from vaultfs.core.services import BackgroundTask, WorkQueue
from vaultfs.store.directory import TEMP_DIRECTORY
from vaultfs.store.reader import MAX_TEXT_BYTES, read_file_sample
from vaultfs.store.writer import DirectoryWriter

if TYPE_CHECKING:
    from vaultfs.store.store import Store

# Has a link NAME to each old version, and a symlink NAME.path whose target is its former path.
# NAME is RANDOM-TIME, where TIME is that of the replacement in nanoseconds.
UNSEALED_DIRECTORY = f"{TEMP_DIRECTORY}/unsealed"


class DeferredSealer(BackgroundTask, WorkQueue):
    name = "sealing"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._writer = DirectoryWriter(store.directory)
        self._pending = [link for link, _ in store.directory.iter_files(UNSEALED_DIRECTORY)]
        self._is_running = False
        self._wakeup = trio.Event()
        self._lock = trio.Lock()

    def try_defer(self, path: str) -> bool:
        """Returns False if the caller must seal the file itself, as on a disk without links."""
        if not self._is_running:
            return False
        link = f"{UNSEALED_DIRECTORY}/{os.urandom(4).hex()}-{time.time_ns()}"
        try:
            if not self._store.exists(UNSEALED_DIRECTORY):
                self._writer.make_private_directory(TEMP_DIRECTORY)
                self._writer.make_private_directory(UNSEALED_DIRECTORY)
            self._writer.symlink(f"{link}.path", path)
            self._writer.link(path, link)
            self._writer.sync(UNSEALED_DIRECTORY)
        except OSError:
            self._delete_link(link)
            return False
        self._pending.append(link)
        self._wakeup.set()
        return True

    def count_pending(self) -> int:
        return len(self._pending)

    async def run(self) -> None:
        self._is_running = True
        try:
            while True:
                await self.seal_pending()
                await self._wakeup.wait()
                self._wakeup = trio.Event()
        finally:
            self._is_running = False

    async def seal_pending(self) -> None:
        """Returns when the values of every version that was deferred so far are sealed."""
        async with self._lock:
            for link in self._pending.copy():
                path, masked = await self._store.workers.run(_seal_file, link)
                if masked and self._store.history:
                    await self._store.history.add_deferred_content(path, masked, _parse_time(link))
                await trio.to_thread.run_sync(self._delete_link, link)
                self._pending.remove(link)

    def _delete_link(self, link: str) -> None:
        self._writer.discard_temporary(link)
        self._writer.discard_temporary(f"{link}.path")


def _parse_time(link: str) -> float:
    """Returns seconds, or infinity for a link of a release that did not store the time."""
    nanoseconds = link.partition("-")[2]
    return int(nanoseconds) / 1e9 if nanoseconds.isdecimal() else math.inf


def _seal_file(store: Store, link: str) -> tuple[str, bytes | None]:
    """Returns the file's former path and, if it is within the size limit, its masked content."""
    path = "note.md"  # selects the default policy, if a power failure lost the symlink
    with suppress(FileNotFoundError):
        path = store.directory.readlink(f"{link}.path")
    if status := store.directory.stat_or_none(link):
        with FileIO(store.directory.open(link)) as file:
            if store.is_exempt(path, read_file_sample(file.fileno())):
                return path, file.readall()  # deferred only for the history
        if status.st_size <= MAX_TEXT_BYTES:
            return path, store.redact(store.directory.read(link), path).data
        store.sealed.seal(store.find_secrets(path, stored_at=link))
    return path, None
