"""Merges a save on the mount with the changes that its writer had not read.

The save is stored as written, because agents check the size of a file that they have just saved.
The merged text follows as a change of the daemon's, so editors get an inotify event for it.
"""

import errno
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import TYPE_CHECKING, NamedTuple

from vaultfs.core.caller import DAEMON
from vaultfs.core.files import FileVersion, get_content_version
from vaultfs.core.merge import merge_versions
from vaultfs.core.programs import is_git_process
from vaultfs.core.services import (
    BackgroundTask,
    Debounced,
    ForgetParticipant,
    ForgottenContent,
    Startable,
    Stoppable,
    WorkQueue,
)
from vaultfs.core.timers import Debouncer
from vaultfs.store.directory import make_os_error
from vaultfs.store.merge_records import MergeRecord, iter_merge_records, write_merge_record
from vaultfs.store.read_versions import MAX_MERGE_BYTES, Snapshot, is_mergeable
from vaultfs.store.writer import DirectoryWriter

if TYPE_CHECKING:
    from vaultfs.store.previous_version import PreviousVersion
    from vaultfs.store.store import Store

log = logging.getLogger(__name__)

_MERGE_DELAY_SECONDS = 0.5
_CHECK_INTERVAL_SECONDS = 0.1
_RETRY_SECONDS = 10
# Vim and Emacs move the old file away, and create the new one within this time.
_MAX_SAVE_SECONDS = 10
_MIN_GUARDED_LINE_BYTES = 8  # a shorter line, such as a rule, can be typed again by chance


class _PendingMerge(NamedTuple):
    saved: bytes
    merged: bytes
    record_path: str = ""
    deadline: float = 0
    has_failed: bool = False


class StaleSaveMerger(
    Startable, BackgroundTask, WorkQueue, Debounced, Stoppable, ForgetParticipant
):
    name = "merges"

    def __init__(self, store: Store) -> None:
        self._store = store
        self._versions = store.read_versions
        self._writer = DirectoryWriter(store.directory)
        self._pending: dict[str, _PendingMerge] = {}
        self._debouncer = Debouncer(_CHECK_INTERVAL_SECONDS, self._apply_due_merges)

    async def start(self) -> None:
        """Schedules the merges that a killed daemon had not written."""
        for record_path, record in iter_merge_records(self._store.directory):
            if record:
                self._schedule_record(record_path, record, deadline=0)
            else:
                self._writer.discard_temporary(record_path)

    async def run(self) -> None:
        await self._debouncer.run()

    async def stop(self) -> None:
        self.skip_debounce()

    def count_pending(self) -> int:
        return sum(not merge.has_failed for merge in self._pending.values())

    def skip_debounce(self) -> None:
        self._apply_due_merges(is_urgent=True)

    def forget(self, forgotten: ForgottenContent) -> None:
        def is_forgotten(path: str, content: bytes) -> bool:
            text = content.decode(errors="replace")
            return forgotten.contains_path(path) or forgotten.matches_text(text)

        for path, snapshot in self._versions.list_snapshots():
            if is_forgotten(path, snapshot.content or b""):
                with suppress(OSError):
                    self._guard_snapshot(path, snapshot, forgotten)
        self._versions.discard_contents(is_forgotten)
        for path, merge in list(self._pending.items()):
            if is_forgotten(path, merge.merged):
                self._discard_pending(path)

    def _guard_snapshot(self, path: str, snapshot: Snapshot, forgotten: ForgottenContent) -> None:
        """Replaces the content of an outdated `snapshot` with a test for the forgotten text."""
        stored = self._store.get_previous(path)
        if not stored or get_content_version(stored.status) == snapshot.version:
            return
        removed_lines = {*(snapshot.content or b"").splitlines()} - {*stored.text.splitlines()}
        line_hashes = {hash(line) for line in removed_lines if len(line) >= _MIN_GUARDED_LINE_BYTES}
        earlier_test = snapshot.has_forgotten_text

        def has_forgotten_text(saved: bytes) -> bool:
            return (
                not line_hashes.isdisjoint(map(hash, saved.splitlines()))
                or forgotten.matches_text(saved.decode(errors="replace"))
                or bool(earlier_test and earlier_test(saved))
            )

        snapshot.content, snapshot.has_forgotten_text = None, has_forgotten_text

    @contextmanager
    def merge_save(
        self,
        path: str,
        pid: int,
        previous: PreviousVersion | None,
        read_saved: Callable[[], bytes],
        *,
        base: Snapshot | None = None,
        is_append: bool = False,
    ) -> Iterator[None]:
        """Wraps the commit that replaces `previous` with the masked text that `read_saved` returns.

        `base` is the version that this text is based on: by default, the last that `pid` read.
        """
        if (previous and not previous.is_file) or not is_mergeable(path):
            yield
            return
        reads = self._versions.get_reads(pid)
        last_read = reads.snapshots.get(path)
        base = base or last_read
        # A save by rename can find no file, if it has moved the old one away first.
        replaced = get_content_version(previous.status) if previous else None
        has_content = previous is not None and previous.has_content
        is_stale = base is not None and base.version != replaced
        displaced_time, theirs = reads.displaced.pop(path, (0.0, b""))
        merge = None
        if base and is_stale and not is_append and not is_git_process(pid):
            if base.has_forgotten_text and base.has_forgotten_text(read_saved()):
                if theirs and not has_content:  # the save began by removing the file
                    self._store.write(path, theirs, caller=DAEMON, durable=True)
                raise make_os_error(errno.ESTALE, path, "a forget has changed it: read it again")
            if has_content:
                self._versions.retain_content(path)
                merge = self._merge(path, base, read_saved(), self._store.read(path))
            elif theirs and time.monotonic() < displaced_time + _MAX_SAVE_SECONDS:
                merge = self._merge(path, base, read_saved(), self._store.mask(path, theirs))
        replaced = replaced if has_content else None
        with self._schedule_merge(path, replaced, merge) if merge else nullcontext():
            yield
        # A moved note brings its own snapshot along.
        if last_read and last_read is reads.snapshots.get(path) and not (is_append and is_stale):
            with suppress(OSError):
                version = get_content_version(self._store.directory.stat(path))
                self._versions.record_read(path, pid, version)

    @contextmanager
    def _schedule_merge(
        self, path: str, replaced: FileVersion | None, merge: _PendingMerge
    ) -> Iterator[None]:
        """Records `merge` before the block commits the save, and schedules it afterwards."""
        record = MergeRecord(os.fsencode(path), merge.saved, merge.merged, replaced)
        record_path = write_merge_record(self._writer, record)
        try:
            yield
        finally:  # a failed directory sync raises after the commit
            deadline = time.monotonic() + _MERGE_DELAY_SECONDS
            self._schedule_record(record_path, record, deadline)

    def _schedule_record(self, record_path: str, record: MergeRecord, deadline: float) -> None:
        """Discards the record instead if the other writer's version is still stored."""
        path = os.fsdecode(record.path)
        with suppress(OSError):
            if get_content_version(self._store.directory.stat(path)) == record.replaced_version:
                self._writer.discard_temporary(record_path)
                return
        self._pending[path] = _PendingMerge(record.saved, record.merged, record_path, deadline)
        self._debouncer.request()

    def _discard_pending(self, path: str) -> None:
        self._writer.discard_temporary(self._pending.pop(path).record_path)

    def prepare_removal(self, path: str, pid: int) -> None:
        """Called before `pid` moves or deletes `path`, which can be the first step of a save."""
        self.apply_pending(path)
        if not is_mergeable(path):
            return
        reads = self._versions.get_reads(pid)
        if last_read := reads.snapshots.get(path):
            with suppress(OSError):
                if get_content_version(self._store.directory.stat(path)) != last_read.version:
                    # Not masked yet: most removals are not followed by a save.
                    reads.displaced[path] = time.monotonic(), self._store.read_raw(path)

    def apply_pending(self, top: str) -> None:
        """Writes the pending merges at or below the path `top` now. Raises OSError."""
        for path in [path for path in self._pending if f"{path}/".startswith(f"{top}/")]:
            merge, previous = self._pending[path], self._store.get_previous(path)
            current = self._store.read(path) if previous and previous.is_file else None
            if (
                current is None
                or (
                    result := merge_versions(merge.saved, current, merge.merged, path=path)
                ).overlaps
            ):
                self._write_conflict_copy(path, merge.merged)
            elif result.content != current:
                self._store.write(path, result.content, caller=DAEMON, durable=True)
            self._discard_pending(path)

    def _merge(self, path: str, base: Snapshot, ours: bytes, theirs: bytes) -> _PendingMerge | None:
        """Writes `theirs` to a conflict copy if it does not merge."""
        if ours == theirs:
            return None
        if base.content is not None and max(len(ours), len(theirs)) <= MAX_MERGE_BYTES:
            result = merge_versions(self._store.mask(path, base.content), ours, theirs, path=path)
            if not result.overlaps:
                return None if result.content == ours else _PendingMerge(ours, result.content)
        self._write_conflict_copy(path, theirs)
        return None

    def _write_conflict_copy(self, path: str, content: bytes) -> None:
        store = self._store
        store.write(
            store.get_conflict_path(path),
            content,
            caller=DAEMON,
            durable=True,
            copy_metadata_from=store.directory.stat_or_none(path),
        )

    def _apply_due_merges(self, *, is_urgent: bool = False) -> None:
        for path, merge in list(self._pending.items()):
            try:
                if is_urgent or merge.deadline <= time.monotonic():
                    self.apply_pending(path)
            except OSError as error:
                log.warning("writing a merged note failed: %s", os.strerror(error.errno or 0))
                deadline = time.monotonic() + _RETRY_SECONDS
                self._pending[path] = merge._replace(deadline=deadline, has_failed=True)
        if self._pending:
            self._debouncer.request()
