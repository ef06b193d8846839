"""The commit point: preserves the version that a change destroys, and publishes the change."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from vaultfs.redact.redactor import Redaction
from vaultfs.store.change import Change
from vaultfs.store.closer import close_file
from vaultfs.store.directory import get_parent
from vaultfs.store.previous_version import PreviousVersion
from vaultfs.store.workers import MAX_INLINE_BYTES
from vaultfs.store.writer import DirectoryWriter

if TYPE_CHECKING:
    from vaultfs.store.store import Store


class Committer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._writer = DirectoryWriter(store.directory)
        self._listeners: list[Callable[[Change], None]] = []

    def subscribe(self, listener: Callable[[Change], None]) -> None:
        """Calls `listener` after each change. It must return quickly and must not raise."""
        self._listeners.append(listener)

    def publish(self, change: Change) -> None:
        for listener in self._listeners:
            listener(change)

    @contextmanager
    def track_changes(self) -> Iterator[set[str]]:
        """Yields a set that collects the paths that change during the block."""
        changed_paths: set[str] = set()

        def record_change(change: Change) -> None:
            changed_paths.add(change.path)
            if change.moved_from:
                changed_paths.add(change.moved_from)
                files = self._store.directory.iter_files(change.path)
                changed_paths.update(path for path, _ in files)

        self._listeners.append(record_change)
        try:
            yield changed_paths
        finally:
            self._listeners.remove(record_change)

    @contextmanager
    def commit(
        self,
        change: Change,
        previous: PreviousVersion | None = None,
        *,
        durable: bool = False,
        stored: Redaction | None = None,
        is_erasure: bool = False,
        is_append: bool = False,
    ) -> Iterator[None]:
        """Wraps the one system call that applies `change`.

        `previous` is the version that the change destroys. Values that it has in clear are sealed
        first. If sealing or the block fails, the file is unchanged and nothing is published.
        `stored` is the new content, or what `is_append` adds, if it is redacted and in memory.
        """
        store, descriptor = self._store, None
        if change.caller:
            change.caller.check_change(change.path, change.moved_from)
        history = store.history if change.caller else None  # `.git` and `.vaultfs` have no versions
        store.read_versions.prepare_commit(change, previous)
        if previous and previous.has_content and not is_append:
            self._seal_previous(previous)
            # With a descriptor open, the block does not wait until the file's blocks are freed.
            descriptor = store.directory.open(previous.path, os.O_PATH)
        try:
            if history:
                history.prepare_commit(change, previous)
            yield
        finally:
            if descriptor is not None:
                close_file(descriptor)
        if history and previous and stored and is_append:
            history.record_append(change, previous, stored.data)
        elif history:
            history.record_commit(change, stored, is_erasure=is_erasure)
        if durable:
            self._writer.sync(get_parent(change.path))
        self.publish(change)

    def _seal_previous(self, previous: PreviousVersion) -> None:
        store, path = self._store, previous.path
        if store.scan_cache.has_file(store.redactor, path, previous.status):
            return
        if previous.status.st_size > MAX_INLINE_BYTES:
            if store.is_exempt(path, store.read_sample(path)):
                return
            previous.is_sealing_deferred = store.deferred_sealer.try_defer(path)
        if not previous.is_sealing_deferred:
            store.sealed.seal(previous.find_secrets())
