"""The indexer: keeps a vault's indexes up to date, and answers queries from them."""

import contextlib
import errno
import threading
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Concatenate, Literal

from indexer.api import (
    MAX_LIMIT,
    MAX_QUERY_CHARACTERS,
    DocumentFilter,
    Embedder,
    FileReader,
    Progress,
    Query,
    Results,
    TextMasker,
)
from indexer.background import BackgroundScheduler
from indexer.catalog import PENDING_SIGNATURE, Catalog
from indexer.graph import NoteGraph
from indexer.keyword.segments import CorruptIndexError
from indexer.note.paths import is_conflict_copy
from indexer.query.planner import run_query
from indexer.ranking.searcher import Searcher
from indexer.scanner import VaultMissingError, VaultScanner
from indexer.updater import IndexMetadata, UpdateFailure, Updater
from indexer.vectors.index import VectorIndex, VectorStatus

_SCAN_WAIT_SECONDS = 4.0  # a search waits for a scan until it has run this long
_EXTRACTION_WAIT_SECONDS = 60.0
_JOIN_TIMEOUT_SECONDS = 2.0


class Indexer:
    """Implements `indexer.api.Index`, with a thread each for keywords, vectors and documents.

    `read` returns a file's masked bytes, and `read_raw` its stored bytes. `mask` masks the text of
    a document. `policy_hash` identifies the masking policy; when it changes, all is reindexed.
    """

    def __init__(
        self,
        root: Path,
        state_directory: Path,
        read: FileReader,
        *,
        policy_hash: str,
        marker_path: str | None = None,
        read_raw: FileReader | None = None,
        mask: TextMasker = lambda text, path: text,
        filter_document: DocumentFilter = lambda text, modified: text,
        embedder: Embedder | Literal["default"] | None = "default",
        chroma_url: str | None = None,
    ) -> None:
        metadata = IndexMetadata.load(state_directory / "index.json")
        self._scheduler = BackgroundScheduler()
        scanner = VaultScanner(root, marker_path, has_marker=metadata.has_marker)
        self._catalog = Catalog(
            scanner, state_directory, read, read_raw or read, mask, filter_document
        )
        self._updater = Updater(
            self._catalog, self._scheduler, metadata, state_directory / "index.json", policy_hash
        )
        self._vectors = VectorIndex(
            self._catalog,
            self._updater,
            self._scheduler,
            embedder,
            state_directory / "chroma",
            (chroma_url, metadata.collection) if chroma_url else None,
        )
        self._searcher = Searcher(self._catalog, self._vectors, self._scheduler, self._reindex)
        self._keyword_thread = self._scheduler.start_thread("keywords", self._updater.run)
        self._scheduler.start_thread(
            "documents", lambda: self._catalog.extractor.run(self._scheduler, self.notify_changed)
        )
        self._vector_thread = self._scheduler.start_thread("vectors", self._vectors.run)
        self._remask_thread: threading.Thread | None = None

    def close(self) -> None:
        if self._scheduler.stopping:
            return
        self._scheduler.stopping = True
        self._updater.add_hints(())
        self._catalog.extractor.cancel(())  # wakes its thread
        self._vectors.close()
        self._keyword_thread.join()
        self._vector_thread.join(_JOIN_TIMEOUT_SECONDS)  # it may be blocked in a download
        if not self._updater.is_saved:
            with contextlib.suppress(OSError, CorruptIndexError):
                self._catalog.keywords.save(lambda: None, merge=False)
        self._catalog.keywords.close()

    def notify_changed(self, paths: Collection[str]) -> None:
        self._updater.add_hints(paths)

    def rescan(self) -> None:
        self._updater.request_scan()
        self._sync_keywords()

    def rebuild(self) -> None:
        self._updater.request_scan(rebuild=True)
        self._vectors.rebuild()

    def remask(self, policy_hash: str) -> None:
        self._updater.request_scan(policy_hash=policy_hash)
        self._remask_thread = self._scheduler.start_thread("remask", self._finish_remask)

    def _finish_remask(self) -> None:
        self._sync_keywords()
        if not self._scheduler.stopping:
            self._vectors.purge()

    def withhold(self, paths: Collection[str]) -> None:
        previous, self._catalog.withheld = self._catalog.withheld, frozenset(paths)
        self.notify_changed(previous ^ self._catalog.withheld)

    def purge(self) -> None:
        while True:
            self._sync_keywords()
            try:
                with self._updater.work_lock:
                    self._catalog.refilter_documents()
                    self._updater.save(purge=True)
                break
            except CorruptIndexError:
                self._updater.request_scan(rebuild=True)
        self._vectors.purge()
        if message := self._updater.failures.get(UpdateFailure.SAVE):
            raise OSError(errno.EIO, message)

    def find_deleted_data(self, texts: Collection[str], paths: Collection[str]) -> list[str]:
        self._sync_keywords()
        with self._updater.work_lock:
            in_whoosh = self._catalog.keywords.has_deleted_data(texts, paths)
        return ["whoosh"] * in_whoosh + ["chroma"] * self._vectors.has_deleted_data(paths)

    def wait(self, *, vectors: bool, timeout: float) -> Progress:
        with self._updater.ignore_cooldowns():
            self._wait_until_current(vectors, timeout)
        progress = self.get_progress()
        if self._updater.found_unhinted:
            progress.found_unhinted, self._updater.found_unhinted = True, False
        return progress

    def _wait_until_current(self, vectors: bool, timeout: float) -> None:
        updater, deadline = self._updater, time.monotonic() + timeout
        if updater.is_complete and (updater.has_scan_failed or self._is_modified_externally()):
            updater.request_scan()
        if self._wait_until(lambda: not updater.pending_count, timeout):
            updater.process_hints()
            edit_count = self._catalog.edit_count  # ignore later edits, which may never stop
            updater.request_save()
            self._wait_until(
                lambda: updater.has_saved(edit_count) and not updater.pending_count,
                deadline - time.monotonic(),
            )
        if self._remask_thread:
            self._remask_thread.join(max(0, deadline - time.monotonic()))
        if vectors:
            self._vectors.wait(deadline - time.monotonic())

    def get_progress(self) -> Progress:
        catalog, updater = self._catalog, self._updater
        is_remasking = bool(self._remask_thread and self._remask_thread.is_alive())
        # Read first, so that the note count is at least as recent.
        pending = updater.pending_count or int(is_remasking)
        with catalog.lock:
            notes, problems = list(catalog.graph.notes.values()), dict(catalog.unreadable)
        problems |= {info.path: info.problem for info in notes if info.problem}
        failures = updater.failures.copy()
        failure = failures.get(UpdateFailure.SCAN) or failures.get(UpdateFailure.SAVE)
        vector_status = self._vectors.status
        return Progress(
            notes=sum(not info.is_document for info in notes),
            pending_keywords=pending,
            pending_vectors=self._vectors.pending_count,
            pending_chunks=self._vectors.count_pending_chunks(),
            without_vectors=self._vectors.unsearchable_count,
            degraded=failure or self._vectors.describe_status(vector_status),
            is_broken=bool(failures) or vector_status is VectorStatus.FAILED,
            problems=problems | catalog.scanner.listing_errors,
            conflicts=sorted(info.path for info in notes if is_conflict_copy(info.path)),
        )

    def check(self) -> list[str]:
        self._sync_keywords()
        try:
            self._catalog.scanner.require_present()
        except VaultMissingError as error:
            return [str(error)]
        with self._updater.work_lock:
            messages = (
                [] if self._catalog.keywords.is_intact() else ["the keyword index is damaged"]
            )
        return [
            *messages,
            *self._catalog.find_inconsistencies(),
            *self._vectors.find_inconsistencies(),
        ]

    def search(self, query: Query) -> Results:
        _validate_query(query)
        try:
            return self._search(query)
        except CorruptIndexError:
            self._updater.request_scan(rebuild=True)
            return self._search(query)

    def read_document(self, path: str) -> str | None:
        self._sync_keywords()
        self._catalog.extractor.wait_for(path, _EXTRACTION_WAIT_SECONDS)
        self._sync_keywords()
        with self._catalog.lock:
            record = self._catalog.keywords.index.get_record(path)
        if record is None:
            return ""
        return None if record.signature == PENDING_SIGNATURE else self._catalog.read_text(record)

    def query_graph[**P, T](
        self, function: Callable[Concatenate[NoteGraph, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        self._sync_keywords()
        with self._scheduler.prioritize_query(), self._catalog.lock:
            return function(self._catalog.graph, *args, **kwargs)

    def _search(self, query: Query) -> Results:
        updater = self._updater
        self._wait_until(lambda: updater.can_answer)
        self._sync_keywords(updater.scan_started_at + _SCAN_WAIT_SECONDS - time.monotonic())
        message = updater.failures.get(UpdateFailure.SCAN)
        if not updater.is_complete:
            message = f"the vault is being indexed ({updater.pending_count} to go)"
        elif updater.is_remasking:
            return Results([], message)
        elif count := self._catalog.extractor.pending_count:
            message = message or f"the text of documents is being extracted ({count} to go)"
        with updater.ignore_cooldowns():  # the search may wait for vectors
            results = run_query(self._catalog, self._searcher.search, query)
        results.degraded = "; ".join(filter(None, (message, results.degraded))) or None
        return results

    def _reindex(self, paths: Collection[str]) -> None:
        self._updater.add_hints(paths)
        self._updater.process_hints()

    def _sync_keywords(self, timeout: float | None = None) -> None:
        """Waits up to `timeout` for requested scans, then indexes the queued hints."""
        self._wait_until(lambda: self._updater.is_complete, timeout)
        with self._scheduler.prioritize_query():
            self._updater.process_hints()

    def _wait_until(self, predicate: Callable[[], bool], timeout: float | None = None) -> bool:
        with self._updater.condition:
            return self._updater.condition.wait_for(
                lambda: predicate() or self._scheduler.stopping, timeout
            )

    def _is_modified_externally(self) -> bool:
        """Whether another process changed the index's files. False while they are being written."""
        if not self._updater.work_lock.acquire(blocking=False):
            return False
        try:
            return not self._catalog.keywords.is_unmodified()
        finally:
            self._updater.work_lock.release()


def _validate_query(query: Query) -> None:
    if len(query.text) > MAX_QUERY_CHARACTERS:
        raise ValueError(
            f"the query has {len(query.text):,} characters; the limit is {MAX_QUERY_CHARACTERS:,}"
        )
    if not 1 <= query.limit <= MAX_LIMIT:
        raise ValueError(f"the limit must be from 1 to {MAX_LIMIT}, not {query.limit}")
    if query.mode not in ("keyword", "vector", "hybrid"):
        raise ValueError("the mode must be keyword, vector or hybrid")
