"""Finds the changes that other programs made in the VAULT directory, and records them."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import trio

from vaultfs.core.writers import EXTERNAL_WRITER
from vaultfs.history.archive import LARGE_CONTENT_BYTES, Archive
from vaultfs.history.ingestion import COALESCE_SECONDS
from vaultfs.history.journal import Event
from vaultfs.history.recorder import (
    FileState,
    VersionRecorder,
    compute_signature,
    is_ignored_directory,
    read_file_state,
)
from vaultfs.history.retention import measure_attachments
from vaultfs.notes.saving import compute_checksum
from vaultfs.store.directory import PathStatus, get_parent
from vaultfs.store.reader import MAX_TEXT_BYTES
from vaultfs.store.vault import Vault

_GIT_INDEX, _GIT_LOCK = ".git/index", ".git/index.lock"
_MAX_HINT_DELAY_SECONDS = 0.2
_PATHS_PER_CHECKPOINT = 64
_MAX_PENDING_EVENTS = 256


class _Hint(NamedTuple):
    writer: str = EXTERNAL_WRITER
    moved_from: str | None = None


class ExternalChangeScanner:
    """Collects the watcher's hints, and compares the hinted paths with their recorded state."""

    def __init__(self, vault: Vault, archive: Archive, recorder: VersionRecorder) -> None:
        self._vault = vault
        self._directory = vault.store.directory
        self._archive = archive
        self._recorder = recorder
        self.hints: dict[str, _Hint] = {}
        # git changes the work tree while it holds the lock of its index.
        self._git_lock_time: float | None = None
        self._paths_since_git_lock: set[str] = set()

    def add_hint(self, path: str, moved_from: str | None = None) -> bool:
        """Returns False if the hint needs no scan, like most of those for the store's commits."""
        if path == _GIT_LOCK:
            if not self._is_git_active():
                self._paths_since_git_lock.clear()
            self._git_lock_time = time.time()
        elif path == _GIT_INDEX:
            self._attribute_to_git()
            self._git_lock_time = None
        is_syncthing = ".syncthing." in (moved_from or "")
        hint = _Hint("syncthing" if is_syncthing else EXTERNAL_WRITER, moved_from)
        paths = [p for p in (moved_from, path) if p is not None and self._needs_scan(p)]
        for changed in paths:
            if moved_from or changed not in self.hints:
                self.hints[changed] = hint if changed == path else _Hint()
        if self._git_lock_time:
            self._paths_since_git_lock.update(paths)
        return bool(paths)

    def _is_git_active(self) -> bool:
        """Whether git holds the lock, or replaced the index and that event is still to come."""
        if self._git_lock_time is None:
            return False
        with suppress(OSError):
            if self._directory.stat_or_none(_GIT_LOCK):
                return True
            return (
                self._directory.stat(_GIT_INDEX).st_ctime
                > self._git_lock_time - _MAX_HINT_DELAY_SECONDS
            )
        return False

    def _attribute_to_git(self) -> None:
        for path in self._paths_since_git_lock & self.hints.keys():
            self.hints[path] = self.hints[path]._replace(writer="git")
        self._paths_since_git_lock.clear()

    def request_content(self, path: str) -> None:
        """Has the next scan copy a file that was recorded without its content."""
        self.hints.setdefault(path, _Hint())

    def _needs_scan(self, path: str) -> bool:
        if path and (is_ignored_directory(path) or not self._recorder.is_recorded(path)):
            return False
        try:
            status = self._directory.stat_or_none(path)
        except OSError:
            return False
        if status is None:  # an unknown path may have been a directory
            return path in self._recorder.signatures or not path.endswith(".md")
        return stat.S_ISDIR(status.st_mode) or not self._recorder.is_current(path, status)

    async def scan(self) -> None:
        if self._is_git_active():
            self._attribute_to_git()
        else:
            self._git_lock_time = None
        hints, self.hints = self.hints, {}
        try:
            await self._scan_paths(hints)
        except BaseException:
            self.hints = hints | self.hints
            raise

    async def _scan_paths(self, hints: dict[str, _Hint]) -> None:
        recorder = self._recorder
        existing = await trio.to_thread.run_sync(dict[str, os.stat_result], self._iter_files(hints))
        missing: dict[str, int] = {}
        for count, path in enumerate(self._select_recorded(hints), 1):
            if path not in existing and path in recorder.signatures and self._is_missing(path):
                missing[path] = recorder.signatures[path]
            if not count % _PATHS_PER_CHECKPOINT:
                await trio.lowlevel.checkpoint()
        changed = [
            (path, status)
            for path, status in existing.items()
            if path in recorder.paths_without_content
            or (not recorder.is_current(path, status) and recorder.is_recorded(path))
        ]
        moves = _MoveDetector(self._archive, missing, recorder.signatures)
        attachment_allowance = self._compute_attachment_allowance(changed)
        for path, status in changed:
            with suppress(OSError):
                if state := await self._read_state(path, status, attachment_allowance):
                    self._record_state(path, state, hints, moves)
                    attachment_allowance -= len(state.data or b"") * state.is_binary
            if (
                len(self._archive.pending) > _MAX_PENDING_EVENTS
                or status.st_size > LARGE_CONTENT_BYTES
            ):
                await self._archive.flush_in_steps()
            await trio.lowlevel.checkpoint()
        for path in missing:
            if path in recorder.signatures and self._is_missing(path):
                writer = _find_hint(hints, path)[1].writer
                recorder.add(recorder.create_event("delete", path, writer, COALESCE_SECONDS))
                await trio.lowlevel.checkpoint()

    def _compute_attachment_allowance(self, changed: list[PathStatus]) -> int:
        """Copies of attachments that still exist may fill half of the size budget."""
        if all(path.endswith(".md") for path, _ in changed):
            return 0
        budget = self._vault.config.history.keep_mib << 20
        return budget // 2 - measure_attachments(self._archive.database)

    async def _read_state(
        self, path: str, status: os.stat_result, attachment_allowance: int
    ) -> FileState | None:
        """Returns None if the file changed during the read: that change is recorded or hinted."""
        store, settings = self._vault.store, self._vault.config.history
        arguments = path, MAX_TEXT_BYTES, min(attachment_allowance, settings.attachment_mib << 20)
        if self._recorder.needs_worker(path, status):
            state = await store.workers.run(read_file_state, *arguments)
            await self._archive.add_ciphertexts((state.ciphertexts or {}).items())
            state = state._replace(ciphertexts=None)
        elif status.st_size > LARGE_CONTENT_BYTES:
            state = await trio.to_thread.run_sync(read_file_state, store, *arguments)
        else:
            return read_file_state(store, *arguments)
        is_same = compute_signature(state.status) == compute_signature(self._directory.stat(path))
        return state if is_same else None

    def _record_state(
        self, path: str, state: FileState, hints: dict[str, _Hint], moves: _MoveDetector
    ) -> None:
        recorder = self._recorder
        if state.data is None and recorder.is_current(path, state.status):
            return
        hinted_path, hint = _find_hint(hints, path)
        event = recorder.create_external_event(path, hint.writer, state)
        if path not in recorder.signatures:
            hinted_source = hint.moved_from and hint.moved_from + path[len(hinted_path) :]
            source = moves.pop_source(event, hinted_source)
            if source and source in recorder.signatures and self._is_missing(source):
                move = recorder.create_event("move", path, hint.writer, COALESCE_SECONDS)
                move.source = os.fsencode(source)
                recorder.add(move)
        recorder.add(event)

    def _iter_files(self, hints: dict[str, _Hint]) -> Iterator[PathStatus]:
        for path in [""] if "" in hints else hints:
            with suppress(OSError):
                status = self._directory.stat(path)
                if stat.S_ISREG(status.st_mode):
                    yield path, status
                elif stat.S_ISDIR(status.st_mode) and not (path and get_parent(path) in hints):
                    yield from self._directory.iter_files(
                        path, lambda d: not is_ignored_directory(d)
                    )

    def _select_recorded(self, hints: dict[str, _Hint]) -> list[str]:
        """Returns the recorded paths that are hinted, or are below a hinted directory."""
        signatures = self._recorder.signatures
        directories = {path for path in hints if not path.endswith(".md")}
        if not directories:
            return [path for path in hints if path in signatures]
        if "" in hints:
            return list(signatures)
        tops = tuple({path.partition("/")[0] for path in hints})
        candidates = (path for path in signatures if path.startswith(tops))
        return [path for path in candidates if _find_hint(hints, path)[0] in hints]

    def _is_missing(self, path: str) -> bool:
        try:
            status = self._directory.stat_or_none(path)
        except OSError:
            return False
        return status is None or not stat.S_ISREG(status.st_mode)


class _MoveDetector:
    """Pairs a new file with a missing one: by the watcher's hint, the inode, or the content."""

    def __init__(self, archive: Archive, missing: dict[str, int], recorded: dict[str, int]) -> None:
        """`missing` and `recorded` map paths to signatures."""
        self._archive = archive
        self._missing = missing
        self._recorded = recorded
        self._by_checksum: dict[str | None, str] | None = None

    @cached_property
    def _by_signature(self) -> dict[int, str]:
        """Covers every recorded file, because the hint for a move's source can be late or lost."""
        return {signature: path for path, signature in (self._recorded | self._missing).items()}

    def pop_source(self, event: Event, hinted_source: str | None) -> str | None:
        if hinted_source in self._missing:
            return hinted_source
        if source := self._by_signature.pop(event.signature, None):
            return source
        if not (self._missing and event.data):
            return None
        if self._by_checksum is None:
            self._archive.flush()
            versions = filter(None, map(self._archive.database.find_last_at, self._missing))
            self._by_checksum = {version.checksum: version.path for version in versions}
        return self._by_checksum.pop(compute_checksum(event.data), None)


def _find_hint(hints: dict[str, _Hint], path: str) -> tuple[str, _Hint]:
    """Returns the hint for `path` or its nearest hinted ancestor, with the hinted path."""
    while path and path not in hints:
        path = get_parent(path)
    return path, hints.get(path, _Hint())
