"""Vector search and its background thread. After any failure here, keyword search still works."""

import contextlib
import math
import time
from collections.abc import Collection, Iterator
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Literal

from indexer.api import Embedder
from indexer.background import BackgroundScheduler
from indexer.catalog import Catalog
from indexer.embedding.default import DefaultEmbedder
from indexer.keyword.scoring import KeywordScores
from indexer.keyword.terms import is_mostly_unspaced
from indexer.updater import Updater
from indexer.vectors.chroma import Chroma, ChromaAddress, ChromaError
from indexer.vectors.table import Coverage, SimilarityScores, find_neighbors, score_similarity
from indexer.vectors.writer import SMALL_BACKLOG, VectorWriter, embed_texts

_LOAD_DELAY_SECONDS = 1.0  # model loading blocks other threads, so early queries run first
_MIN_RETRY_SECONDS, _MAX_RETRY_SECONDS = 1.0, 600.0
_REMOTE_RETRY_SECONDS, _LOCAL_RETRY_SECONDS = 5.0, 30.0
_MAX_FAILURES = 3  # consecutive failures before an embedded store is cleared as corrupt
_POLL_SECONDS = 0.05


class VectorStatus(Enum):
    """The state of vector search, as reported to users."""

    DISABLED = auto()
    DOWNLOADING = auto()
    LOADING = auto()
    READY = auto()
    FAILED = auto()


class _RetryState(Enum):
    """What the background thread does about its last error."""

    NONE = auto()  # the last step succeeded
    IMMEDIATE = auto()  # reopening or clearing embedded Chroma; `wait` keeps blocking
    BACKOFF = auto()  # the next attempt is delayed; `wait` returns


class VectorIndex:
    """Embeds changed notes in the background, and compares queries with their vectors."""

    def __init__(
        self,
        catalog: Catalog,
        updater: Updater,
        scheduler: BackgroundScheduler,
        embedder: Embedder | Literal["default"] | None,
        directory: Path,
        server: ChromaAddress | None,
    ) -> None:
        self._table, self._updater, self._scheduler = catalog.vectors, updater, scheduler
        self._embedder = (
            DefaultEmbedder(scheduler.yield_to_queries) if embedder == "default" else embedder
        )
        name = self._embedder.name if self._embedder else ""
        self._chroma = Chroma(directory, server if embedder else None, name)
        self._writer = VectorWriter(catalog, self._chroma, scheduler.yield_to_queries)
        self.is_ready = False
        self._is_awaited = False
        self._flush_waiters = 0  # number of callers waiting for a write to Chroma
        self._must_clear = False
        self._retry_state = _RetryState.NONE
        self._error_message = ""
        self._failure_count = 0
        self._step_count = 0
        self._retry_at = 0.0

    @property
    def pending_count(self) -> int:
        return len(self._table.pending) if self._embedder else 0

    @property
    def unsearchable_count(self) -> int:
        return len(self._table.unsearchable) if self._embedder else 0

    def count_pending_chunks(self) -> int:
        return self._table.count_pending_chunks() if self._embedder else 0

    @property
    def status(self) -> VectorStatus:
        if self._retry_state is not _RetryState.NONE:
            return VectorStatus.FAILED
        if not self._embedder:
            return VectorStatus.DISABLED
        if isinstance(self._embedder, DefaultEmbedder) and self._embedder.is_downloading:
            return VectorStatus.DOWNLOADING
        return VectorStatus.READY if self.is_ready else VectorStatus.LOADING

    def describe_status(self, status: VectorStatus) -> str | None:
        """Returns the message for users, or None if `status` does not degrade search."""
        return {
            VectorStatus.DOWNLOADING: "the embedding model is downloading",
            VectorStatus.LOADING: "the embedding model is loading",
            VectorStatus.FAILED: self._error_message,
        }.get(status)

    def search(
        self, text: str, scores: KeywordScores, keyword_paths: Collection[str], depth: int
    ) -> SimilarityScores:
        """Returns the cosines of the `depth` nearest allowed notes and of `keyword_paths`."""
        if not self._embedder or not self.is_ready:
            reason = self.describe_status(self.status)
            return SimilarityScores(warning=reason and f"{reason}, so only keywords were searched")
        text = text.encode(errors="replace").decode()
        # Count first: a note embedded during the search may be missed.
        backlog_warning = self._describe_backlog(scores)
        try:
            vector = embed_texts(self._embedder, [text])[0]
            if self._chroma.is_remote:  # so that every result reports a server outage
                self._writer.query_nearest(vector, 1)
            neighbors = find_neighbors(
                self._table, scores, depth, partial(self._writer.query_nearest, vector)
            )
            similarity = score_similarity(self._table, vector, neighbors, keyword_paths, depth)
        except (OSError, ChromaError, ValueError) as error:
            if isinstance(error, ChromaError):
                self._record_failure(error)
            return SimilarityScores(
                warning=f"{_describe_error(error)}, so only keywords were searched"
            )
        similarity.is_unspaced = is_mostly_unspaced(text)
        if isinstance(self._embedder, DefaultEmbedder):
            similarity.min_cosine = self._embedder.get_min_cosine(text)
        if backlog_warning:
            similarity.coverage, similarity.warning = Coverage.PARTIAL, backlog_warning
        return similarity

    def _describe_backlog(self, scores: KeywordScores) -> str | None:
        """Counts the pending notes that the query allows, or all of them if there are many.

        So a pending session log does not delay a search that is restricted to decisions.
        """
        with self._table.condition:
            for paths, state in (
                (self._table.unsearchable, "not embedded yet, and found by keyword only"),
                (self._table.pending, "only partly embedded so far"),
            ):
                is_large = len(paths) > SMALL_BACKLOG
                if count := len(paths) if is_large else sum(map(scores.is_allowed, paths)):
                    return f"1 note is {state}" if count == 1 else f"{count} notes are {state}"
        return None

    def wait(self, timeout: float, *, flush: bool = True) -> None:
        """Waits until vectors are current and, with `flush`, in Chroma. Retries a failure once."""
        if not self._embedder:
            return
        with self._table.condition:
            if self.is_ready and not self._chroma.exists:
                self.is_ready = False
            self._is_awaited, self._retry_at, step_count = True, 0, self._step_count
            self._flush_waiters += flush
            self._table.condition.notify_all()
            self._table.condition.wait_for(
                lambda: (
                    (self._step_count > step_count and self._retry_state is _RetryState.BACKOFF)
                    or not self._has_work()
                    or (self.is_ready and self._updater.has_scan_failed)
                    or self._scheduler.stopping
                ),
                timeout,
            )
            self._flush_waiters -= flush

    def wait_for_small_backlog(self, timeout: float) -> bool:
        """Waits for a cached model to load and for a few pending notes, but not for a download.

        Returns whether repeating the search could find more.
        """
        if self.status in (VectorStatus.DISABLED, VectorStatus.FAILED):
            return False
        deadline, before = time.monotonic() + timeout, (self.is_ready, self._step_count)
        while self._has_work() and time.monotonic() < deadline:
            has_large_backlog = self.is_ready and self.pending_count > SMALL_BACKLOG
            is_unavailable = self.status in (VectorStatus.DOWNLOADING, VectorStatus.FAILED)
            if has_large_backlog or is_unavailable or not self._updater.is_complete:
                break
            self.wait(_POLL_SECONDS, flush=False)
            if self._updater.has_scan_failed or self._scheduler.stopping:
                break
        return self.is_ready and ((True, self._step_count) != before or not self.pending_count)

    def rebuild(self) -> None:
        with self._table.condition:
            self._must_clear, self._retry_at = True, 0
            self._table.condition.notify_all()

    def purge(self) -> None:
        with self._writer.lock:
            try:
                if self._embedder:
                    self._writer.purge()
                else:
                    self._chroma.remove_files()
            except ChromaError as error:
                self._record_failure(error)
                if self._chroma.is_remote:
                    self._table.request_purge()  # runs when the server is reachable again
                    return
                self._chroma.remove_files()
            self._table.mark_purged()

    def has_deleted_data(self, paths: Collection[str]) -> bool:
        try:
            return self._writer.has_deleted_data(paths) if self._embedder else self._chroma.exists
        except ChromaError as error:
            self._record_failure(error)
            return True

    def find_inconsistencies(self) -> Iterator[str]:
        try:
            if self.is_ready and not self._chroma.exists:
                yield "the vector index is missing"
            elif self.is_ready and (count := self._writer.count_differences()):
                yield f"the vector index differs from the notes in {count} chunks"
        except ChromaError as error:
            self._record_failure(error)
            yield str(error)

    def close(self) -> None:
        with self._table.condition:
            self._table.condition.notify_all()
        with self._writer.lock:
            if self._chroma.is_open and self._chroma.exists:
                with contextlib.suppress(ChromaError):
                    self._writer.flush()
            self._chroma.close()

    def run(self) -> None:
        self._wait_for_keywords()
        with self._table.condition:
            self._table.condition.wait_for(
                lambda: self._is_awaited or self._scheduler.stopping, _LOAD_DELAY_SECONDS
            )
        while True:
            with self._table.condition:
                while not self._scheduler.stopping:
                    deadline = self._retry_at if self._has_work() else self._writer.flush_at
                    if (delay := deadline - time.monotonic()) <= 0:
                        break
                    self._table.condition.wait(min(delay, _MAX_RETRY_SECONDS))
            self._wait_for_keywords()
            try:
                self._run_step()
            except Exception as error:  # the thread must survive, or the vectors stop updating
                self._record_failure(error)
            with self._table.condition:
                self._step_count += 1
                self._table.condition.notify_all()

    def _wait_for_keywords(self) -> None:
        with self._updater.condition:
            self._updater.condition.wait_for(
                lambda: self._updater.is_complete or self._scheduler.stopping
            )
        self._scheduler.yield_to_queries()

    def _has_work(self) -> bool:
        table = self._table
        is_outdated = self.status is not VectorStatus.READY or not table.is_synced
        is_flush_due = self._flush_waiters and self._writer.flush_at < math.inf
        # Keep this order: a write may request a purge before it finishes.
        return bool(
            is_flush_due or self._must_clear or table.must_purge or (self._embedder and is_outdated)
        )

    def _run_step(self) -> None:
        if self._must_clear:
            self._clear()
        if self._table.must_purge:
            self.purge()
        if not self._embedder:
            return
        if isinstance(self._embedder, DefaultEmbedder):
            self._embedder.load()
        self._writer.open()
        self.is_ready = True
        is_awaited = self._table.is_synced and self._flush_waiters
        if time.monotonic() >= self._writer.flush_at or is_awaited:
            self._writer.flush()
        if not self._table.pending:
            self._updater.process_hints(yielding=True)  # a move's destination can reuse the vectors
        if not self._table.pending:
            self._writer.drop_orphans()
        else:
            self._embed_batch(self._embedder)
        if self._chroma.is_open:
            self._retry_state, self._failure_count = _RetryState.NONE, 0

    def _embed_batch(self, embedder: Embedder) -> None:
        deferred = self._updater.get_deferred_paths()
        if changed := self._writer.embed_batch(embedder, deferred):
            self._updater.add_hints(changed)
            self._updater.process_hints(yielding=True)
        if changed or deferred:
            delay = _MIN_RETRY_SECONDS if self._updater.has_scan_failed else _POLL_SECONDS
            self._retry_at = time.monotonic() + delay

    def _clear(self) -> None:
        with self._writer.lock:
            if self._chroma.is_remote:
                self._chroma.clear()
            self._chroma.remove_files()
            self._writer.reset({})
            self._must_clear = self.is_ready = False

    def _record_failure(self, error: Exception) -> None:
        """Records `error` and schedules the retry, with exponential backoff."""
        with self._table.condition:
            self._error_message, self._retry_state = _describe_error(error), _RetryState.BACKOFF
            self._failure_count += 1
            delay = min(
                _MIN_RETRY_SECONDS * 2 ** min(self._failure_count - 1, 10), _MAX_RETRY_SECONDS
            )
            if self.is_ready or isinstance(error, ChromaError):
                delay = min(
                    delay, _REMOTE_RETRY_SECONDS if self._chroma.is_remote else _LOCAL_RETRY_SECONDS
                )
            if isinstance(error, ChromaError):
                self.is_ready = False
                if not self._chroma.is_remote and self._chroma.has_free_space():
                    self._must_clear |= self._failure_count == _MAX_FAILURES
                    if self._failure_count <= _MAX_FAILURES:
                        self._retry_state, delay = _RetryState.IMMEDIATE, 0
            self._retry_at = time.monotonic() + delay
            self._table.condition.notify_all()


def _describe_error(error: Exception) -> str:
    if isinstance(error, ChromaError):
        return str(error)
    if isinstance(error, OSError):
        return error.strerror or str(error) or "the embedder failed"
    return f"embedding failed with {type(error).__name__}"  # the message could quote a note
