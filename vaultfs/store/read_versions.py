"""Remembers the version of each note that each process last read on the mount: its merge base."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import ref

from indexer.note.paths import is_hidden
from vaultfs.core.files import FileVersion, get_content_version
from vaultfs.core.programs import read_process_key
from vaultfs.store.change import Change

if TYPE_CHECKING:
    from vaultfs.store.previous_version import PreviousVersion
    from vaultfs.store.store import Store

# A merge runs on the mount's thread. A larger file gets a conflict copy instead.
MAX_MERGE_BYTES = 1 << 20
# Other files can be programs' state, where the last writer is meant to win.
_DOCUMENT_SUFFIXES = (".md", ".canvas", ".base", ".txt")
_THREAD_CACHE_SECONDS = 1  # after that, a thread id may belong to another process
_MAX_UNSTORED_TEXTS = 32


def is_mergeable(path: str) -> bool:
    return path.lower().endswith(_DOCUMENT_SUFFIXES) and not is_hidden(path)


@dataclass(slots=True, weakref_slot=True)
class Snapshot:
    """One version of a file. Its raw content is loaded only when that version is replaced."""

    version: FileVersion
    content: bytes | None = None
    # Set if a forget has rewritten the file since: whether a text has what that forget removed.
    has_forgotten_text: Callable[[bytes], bool] | None = None


@dataclass(slots=True)
class ProcessReads:
    snapshots: dict[str, Snapshot] = field(default_factory=dict)  # by path
    # By path: when the process moved or deleted a version that it had not read, and its raw text.
    displaced: dict[str, tuple[float, bytes]] = field(default_factory=dict)


class ReadVersions:
    """A snapshot stays in memory while a running process or a write buffer refers to it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # A WeakValueDictionary would cost `grep -r` five more Python calls for each file.
        self._latest: dict[str, ref[Snapshot]] = {}
        self._by_process: dict[tuple[int, int], ProcessReads] = {}
        self._by_thread: dict[int, ProcessReads] = {}
        self._thread_cache_deadline = 0.0
        self._unstored_texts: OrderedDict[tuple[str, str], bytes] = OrderedDict()

    def record_read(self, path: str, pid: int, version: FileVersion) -> None:
        if snapshot := self.get_snapshot(path, version):
            self.get_reads(pid).snapshots[path] = snapshot

    def get_snapshot(self, path: str, version: FileVersion) -> Snapshot | None:
        """Returns None if `path` is not mergeable. `version` must be the stored version."""
        if (reference := self._latest.get(path)) and (snapshot := reference()):
            if snapshot.version == version:
                return snapshot
            self.retain_content(path)
        elif not is_mergeable(path):
            return None
        snapshot = Snapshot(version)
        self._latest[path] = ref(snapshot)
        return snapshot

    def get_reads(self, pid: int) -> ProcessReads:
        """`pid` may be any thread of the process."""
        if (now := time.monotonic()) > self._thread_cache_deadline:
            self._thread_cache_deadline = now + _THREAD_CACHE_SECONDS
            self._by_thread.clear()
            self._discard_exited_processes()
        if (reads := self._by_thread.get(pid)) is None:
            reads = ProcessReads()
            with suppress(OSError):  # it has exited, or is in another pid namespace
                reads = self._by_process.setdefault(read_process_key(pid), reads)
                self._by_thread[pid] = reads
        return reads

    def _discard_exited_processes(self) -> None:
        exited = [key for key in self._by_process if not os.path.exists(f"/proc/{key[0]}")]
        paths = [path for key in exited for path in self._by_process.pop(key).snapshots]
        for path in paths:
            if (reference := self._latest.get(path)) and not reference():
                del self._latest[path]

    def prepare_commit(self, change: Change, previous: PreviousVersion | None) -> None:
        self.retain_content(change.path, previous)
        if source := change.moved_from:
            self.retain_content(source)
            if previous is None and is_mergeable(change.path):
                for reads in self._by_process.values():
                    if source in reads.snapshots:
                        reads.snapshots[change.path] = reads.snapshots[source]

    def discard_directory_reads(self, directory: str, pid: int) -> None:
        """For a process that has moved another directory to the path `directory`."""
        snapshots = self.get_reads(pid).snapshots
        for path in [path for path in snapshots if path.startswith(f"{directory}/")]:
            del snapshots[path]

    def retain_content(self, path: str, stored: PreviousVersion | None = None) -> None:
        """Loads the content of the latest snapshot of `path`, which is or has been replaced."""
        reference, store = self._latest.get(path), self._store
        if not (snapshot := reference and reference()):
            self._latest.pop(path, None)
            return
        if snapshot.content is not None or snapshot.version[1] > MAX_MERGE_BYTES:
            return
        with suppress(OSError):
            stored = stored or store.get_previous(path)
            if stored and get_content_version(stored.status) == snapshot.version:
                snapshot.content = stored.text or store.read_raw(path)  # `text` omits exempt files
        if snapshot.content is None and store.history:
            snapshot.content = store.history.find_recorded_content(path, snapshot.version)

    def add_unstored_text(self, path: str, checksum: str, content: bytes) -> None:
        """Keeps a client's redacted text that was merged, as the base of its next update."""
        self._unstored_texts[path, checksum] = content
        if len(self._unstored_texts) > _MAX_UNSTORED_TEXTS:
            self._unstored_texts.popitem(last=False)

    def find_content(self, path: str, checksum: str) -> bytes | None:
        """Returns the text of `path` that a client holds with `checksum`."""
        content, history = self._unstored_texts.get((path, checksum)), self._store.history
        return history.find_content(path, checksum) if content is None and history else content

    def list_snapshots(self) -> list[tuple[str, Snapshot]]:
        """Returns each path that a running process has read, with the version that it read."""
        return [item for reads in self._by_process.values() for item in reads.snapshots.items()]

    def discard_contents(self, should_discard: Callable[[str, bytes], bool]) -> None:
        """`should_discard` takes a path and an old text. Without its base, a save overwrites."""
        for (path, checksum), content in list(self._unstored_texts.items()):
            if should_discard(path, content):
                del self._unstored_texts[path, checksum]
        for reads in self._by_process.values():
            for path, (_, content) in list(reads.displaced.items()):
                if should_discard(path, content):
                    del reads.displaced[path]
            for path, snapshot in list(reads.snapshots.items()):
                if snapshot.content is not None and should_discard(path, snapshot.content):
                    del reads.snapshots[path]
