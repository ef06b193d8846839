"""Schedules indexing: immediately for a change hint, and periodically by scanning the vault."""

import contextlib
import logging
import math
import secrets
import threading
import time
from collections.abc import Collection, Iterator
from enum import Enum, Flag, auto
from pathlib import Path

import msgspec

from indexer.background import BackgroundScheduler
from indexer.catalog import Catalog
from indexer.heap import release_memory
from indexer.hints import HintQueue
from indexer.keyword.segments import CorruptIndexError
from indexer.scanner import VaultMissingError

log = logging.getLogger(__name__)

_SAVE_DELAY_SECONDS = 2.0  # counted from the first unsaved change
_MAX_UNSAVED_TERMS = 1_000_000  # bounds memory use, and the work lost in a crash
_RETRY_SECONDS = 5.0
_SCAN_SECONDS = 300.0
_SCAN_CPU_FRACTION = 0.001  # fraction of one core that periodic scans may use

# Increment when terms, records or files change. An index of another format is rebuilt.
INDEX_FORMAT = 7


class IndexMetadata(msgspec.Struct, kw_only=True):
    """The contents of index.json."""

    format: int = INDEX_FORMAT
    # Set once no text masked by an earlier policy remains.
    policy_hash: str | None = msgspec.field(default=None, name="stamp")
    has_marker: bool = msgspec.field(default=False, name="marked")  # was the marker ever seen
    collection: str = msgspec.field(default_factory=lambda: f"vaultfs-{secrets.token_hex(8)}")

    @classmethod
    def load(cls, path: Path) -> IndexMetadata:
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except OSError, ValueError, msgspec.MsgspecError:
            return cls(format=0)

    def save(self, path: Path) -> None:
        """Ignores write errors, such as a full disk: they only cost work at the next start."""
        with contextlib.suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            temporary_path = path.with_suffix(".new")
            temporary_path.write_bytes(msgspec.json.encode(self))
            temporary_path.replace(path)


class RequiredWork(Flag):
    """Work that must finish before the index may answer a query."""

    NONE = 0
    LOAD = auto()  # the stored index has not been read yet
    REBUILD = auto()  # the stored index is damaged, or a caller asked to discard it
    REMASK = auto()  # indexed text, such as a title, may show what the new policy masks


class UpdateFailure(Enum):
    """An operation whose last attempt failed, and that is retried."""

    SCAN = auto()
    SAVE = auto()


class Updater:
    """Runs the keyword thread, which loads the index, applies hints, scans and saves.

    Lock order: `work_lock`, `_refresh_lock`, `Catalog.lock`, `condition`.
    """

    def __init__(
        self,
        catalog: Catalog,
        scheduler: BackgroundScheduler,
        metadata: IndexMetadata,
        path: Path,
        policy_hash: str,
    ) -> None:
        self.work_lock = threading.RLock()  # held during a scan and while writing files
        self.condition = threading.Condition()
        self.required_work = RequiredWork.LOAD  # written only while holding `condition`
        self.found_unhinted = False
        self.scan_started_at = time.monotonic()
        self.failures: dict[UpdateFailure, str] = {}  # the values are messages for users
        self._catalog = catalog
        self._scheduler = scheduler
        self._metadata, self._metadata_path, self._policy_hash = metadata, path, policy_hash
        self._refresh_lock = threading.RLock()
        self._hints = HintQueue()  # guarded by `condition`
        self._backlog: list[str] = []
        self._requested_scans, self._finished_scans = 1, 0
        self._saved_edit_count = 0
        self._scan_at = self._save_at = math.inf

    @property
    def is_complete(self) -> bool:
        """Whether every requested scan has finished."""
        return self._finished_scans == self._requested_scans

    @property
    def can_answer(self) -> bool:
        return self.is_complete or not self.required_work

    @property
    def is_remasking(self) -> bool:
        return RequiredWork.REMASK in self.required_work

    @property
    def needs_rebuild(self) -> bool:
        return RequiredWork.REBUILD in self.required_work

    @property
    def has_scan_failed(self) -> bool:
        return UpdateFailure.SCAN in self.failures

    @property
    def is_saved(self) -> bool:
        return self.has_saved(self._catalog.edit_count)

    def has_saved(self, edit_count: int) -> bool:
        """Whether the first `edit_count` edits are on disk, or saving them failed."""
        return self._saved_edit_count >= edit_count or UpdateFailure.SAVE in self.failures

    @property
    def pending_count(self) -> int:
        queued = len(self._backlog) + len(self._hints) + self._catalog.extractor.pending_count
        return max(queued, int(not self.is_complete))

    def add_hints(self, paths: Collection[str]) -> None:
        """Queues changed files or directories. The vault's root requests a full scan."""
        hints = dict.fromkeys(path.strip("/") for path in paths)
        with self.condition:
            if hints.keys() & {"", "."}:
                self.request_scan()
            self._hints.add(hint for hint in hints if hint not in ("", "."))
            self.condition.notify_all()

    def get_deferred_paths(self) -> Collection[str]:
        """Returns the changed paths that background work skips until their cooldown ends."""
        with self.condition:
            return self._hints.get_deferred()

    @contextlib.contextmanager
    def ignore_cooldowns(self) -> Iterator[None]:
        """Lets background work take every hint during the block, in which a caller waits for it."""
        with self.condition:
            if self._hints:
                self.condition.notify_all()
            self._hints.waiter_count += 1
        try:
            yield
        finally:
            with self.condition:
                self._hints.waiter_count -= 1

    def request_scan(self, *, rebuild: bool = False, policy_hash: str | None = None) -> None:
        """Requests a scan. `rebuild` discards the index first; `policy_hash` remasks every note."""
        with self.condition:
            if rebuild:
                self.required_work |= RequiredWork.REBUILD
            if policy_hash is not None:
                self._policy_hash, self._metadata.policy_hash = policy_hash, None
                self.required_work |= RequiredWork.REMASK
            if self.is_complete:
                self.scan_started_at = time.monotonic()
            self._requested_scans += 1
            self.condition.notify_all()

    def request_save(self) -> None:
        with self.condition:
            self._save_at = 0
            self.failures.pop(UpdateFailure.SAVE, None)
            self.condition.notify_all()

    def process_hints(self, *, yielding: bool = False) -> None:
        """Indexes the hints queued before this call, in the caller's thread.

        Background threads pass `yielding`, which pauses for queries and skips deferred hints.
        """
        for _ in range(len(self._hints) + 1):
            if yielding:
                self._scheduler.yield_to_queries()
            with self._refresh_lock:
                with self.condition:
                    hint = self._hints.pop_path(skip_deferred=yielding)
                if hint is None:
                    return
                cpu_start = time.thread_time()
                try:
                    for path in self._catalog.expand_hint(hint):
                        self._catalog.refresh_file(path)
                except VaultMissingError as error:
                    self._schedule_retry(str(error))
            with self.condition:
                self._hints.start_cooldown(hint, time.thread_time() - cpu_start)
                self._save_at = min(self._save_at, time.monotonic() + _SAVE_DELAY_SECONDS)
                self.condition.notify_all()

    def run(self) -> None:
        while True:
            self._scheduler.yield_to_queries()
            try:
                with self.work_lock:
                    self._run_step()
            except CorruptIndexError:
                self.request_scan(rebuild=True)
            except Exception as error:  # the thread must survive, or the index stops updating
                log.error("indexing failed with %s", type(error).__name__)
                self._schedule_retry(f"indexing failed with {type(error).__name__}")
                with self.condition:
                    self.required_work &= ~(RequiredWork.LOAD | RequiredWork.REBUILD)
                    self._finished_scans = self._requested_scans
            with self.condition:
                self.condition.notify_all()
                deadline = min(self._scan_at, self._save_at, self._hints.get_due_time())
                if self.is_complete and not self._scheduler.stopping:
                    self.condition.wait(min(deadline - time.monotonic(), 3600))

    def _run_step(self) -> None:
        if RequiredWork.LOAD in self.required_work:
            self._load()
        is_scan_due = not self.is_complete or time.monotonic() >= self._scan_at
        if self.needs_rebuild or (is_scan_due and not self._catalog.keywords.is_unmodified()):
            self._clear_index()
        self.process_hints(yielding=True)
        if is_scan_due or not self.is_complete:
            self._scan()
        if time.monotonic() >= self._save_at:
            self.save()

    def _load(self) -> None:
        if self._metadata.format != INDEX_FORMAT:
            self._catalog.keywords.clear()
            self._catalog.vectors.request_purge()
            self._metadata.format, self._metadata.policy_hash = INDEX_FORMAT, self._policy_hash
        self._catalog.load()
        with self.condition:
            if self._metadata.policy_hash != self._policy_hash:
                self.required_work |= RequiredWork.REMASK
            self.required_work &= ~RequiredWork.LOAD
            self.scan_started_at = time.monotonic()
            self.condition.notify_all()

    def _scan(self) -> None:
        catalog = self._catalog
        with self.condition:
            scan_number, remask = self._requested_scans, self.is_remasking
            if self.needs_rebuild:
                return
        try:
            catalog.scanner.require_present()
            self._metadata.has_marker = catalog.scanner.has_marker
            self._save_metadata()
            if remask:
                with self._refresh_lock:
                    catalog.discard_documents()
            cpu_start = time.thread_time()
            changed_paths = catalog.find_changed_paths("", self._scheduler.yield_to_queries)
            self.found_unhinted |= bool(changed_paths)
            interval = max(_SCAN_SECONDS, (time.thread_time() - cpu_start) / _SCAN_CPU_FRACTION)
            self._scan_at = time.monotonic() + interval
            self.failures.pop(UpdateFailure.SCAN, None)
            with catalog.lock:
                self._backlog = list({*changed_paths, *(catalog.graph.notes if remask else ())})
            self._process_backlog()
        except VaultMissingError as error:
            self._schedule_retry(str(error))
        if remask and not self.has_scan_failed and not self.needs_rebuild:
            self._finish_remasking(scan_number)
        with self.condition:
            self._finished_scans, self._backlog = scan_number, []
            if not self.is_saved:
                self._save_at = min(self._save_at, time.monotonic() + _SAVE_DELAY_SECONDS)

    def _clear_index(self) -> None:
        self.request_scan(rebuild=True)  # unlike a periodic scan, this one blocks searches
        with self._refresh_lock:
            self._catalog.keywords.clear()
        with self.condition:
            self.required_work &= ~RequiredWork.REBUILD
            self.condition.notify_all()

    def _process_backlog(self) -> None:
        self._backlog.sort(reverse=True)
        while self._backlog and not self.needs_rebuild:
            self._scheduler.yield_to_queries()
            if self._hints:
                self.process_hints(yielding=True)
            with self._refresh_lock:
                self._catalog.refresh_file(self._backlog[-1])
            self._backlog.pop()
            if self._catalog.keywords.index.memory_segment.term_count > _MAX_UNSAVED_TERMS:
                self.save(merge=False)  # merging once at the end copies each note only once

    def _finish_remasking(self, scan_number: int) -> None:
        self._catalog.vectors.request_purge()
        with self.condition:
            if scan_number != self._requested_scans:
                return  # the policy may have changed again
            self.required_work &= ~RequiredWork.REMASK
        self.save()

    def _save_metadata(self) -> None:
        if self._metadata != IndexMetadata.load(self._metadata_path):
            self._metadata.save(self._metadata_path)

    def save(self, *, purge: bool = False, merge: bool = True) -> None:
        """Writes the keyword index. On OSError, notes stay searchable in memory until the retry."""
        keywords, edit_count = self._catalog.keywords, self._catalog.edit_count
        with self.condition:
            self._save_at, policy_hash = math.inf, self._policy_hash
            is_remasked = self._metadata.policy_hash != policy_hash and not self.is_remasking
        if not keywords.is_unmodified():
            raise CorruptIndexError
        try:
            if purge or is_remasked:
                keywords.purge(self._scheduler.yield_to_queries)
            elif edit_count != self._saved_edit_count:
                keywords.save(self._scheduler.yield_to_queries, merge=merge)
        except OSError as error:
            self.failures[UpdateFailure.SAVE] = f"saving the keyword index failed: {error.strerror}"
            self._save_at = time.monotonic() + _RETRY_SECONDS
        else:
            self._saved_edit_count = edit_count
            self.failures.pop(UpdateFailure.SAVE, None)
            if is_remasked:
                self._metadata.policy_hash = None if self.is_remasking else policy_hash
                self._save_metadata()
            release_memory()

    def _schedule_retry(self, message: str) -> None:
        self.failures[UpdateFailure.SCAN] = message
        self._scan_at = time.monotonic() + _RETRY_SECONDS
