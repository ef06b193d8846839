"""Embeds pending notes, and keeps Chroma equal to the vector table.

Chroma holds the GIL throughout a write, which blocks every query. So new vectors are served from
the table at first, and written in a batch after a delay.
"""

import math
import threading
import time
from collections.abc import Callable, Collection
from itertools import islice

import numpy as np

from indexer.api import Embedder
from indexer.catalog import Catalog
from indexer.embedding.default import DefaultEmbedder
from indexer.heap import release_memory
from indexer.keyword.postings import Floats
from indexer.vectors.chroma import Chroma
from indexer.vectors.chunks import split_chunks, split_ids
from indexer.vectors.table import VectorRows, hash_path, pack_vectors

SMALL_BACKLOG = 16  # in notes; a query may wait for this many to be embedded
_CHUNKS_PER_WRITE = 64
_TEXTS_PER_REQUEST = 16  # to a provider
_KEYS_PER_WRITE = 500
_LOCK_TIMEOUT_SECONDS = 0.005
_WRITE_DELAY_SECONDS = 2.0
_MAX_DELETED_ROWS = 2000  # plus one per note; above that, live rows are copied to a new store


def embed_texts(embedder: Embedder, texts: list[str]) -> Floats:
    """Returns one unit vector per text. Raises OSError if the embedder's output is invalid."""
    # Replace lone surrogates from non-UTF-8 file names, which tokenizers and requests reject.
    output = embedder.embed([text.encode(errors="replace").decode() for text in texts])
    try:
        vectors = np.array(output, np.float32)
    except TypeError, ValueError:
        vectors = np.empty((0, 0), np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise OSError("the embedder did not return one finite vector per text")
    vectors[~vectors.any(axis=1), :1] = 1  # a zero vector cannot be normalized
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return unit


class VectorWriter:
    def __init__(self, catalog: Catalog, chroma: Chroma, pause: Callable[[], None]) -> None:
        self.lock = threading.RLock()  # held for every call to Chroma
        self._catalog, self._table = catalog, catalog.vectors
        self._chroma = chroma
        self._pause = pause
        self._batch_size = _CHUNKS_PER_WRITE
        self._failed_paths: set[str] = set()  # of batches that raised
        self._unwritten: dict[bytes, set[bytes]] = {}  # by changed key, the chunk ids now in Chroma
        self.flush_at = math.inf

    def open(self) -> None:
        with self.lock:
            if not (self._chroma.is_open and self._chroma.exists):
                self._pause()
                self.reset(self._chroma.open(self._pause))
                release_memory()

    def reset(self, stored: dict[bytes, VectorRows]) -> None:
        self._table.load_rows(stored)
        self._unwritten, self.flush_at = {}, math.inf

    def embed_batch(self, embedder: Embedder, skipped: Collection[str]) -> list[str]:
        """Embeds a batch of pending notes, newest first. Returns the paths found to be stale.

        `skipped` has the notes that are known to be stale, which are not even read.
        """
        paths, max_new_chunks = self._select_batch(skipped)
        notes: dict[str, VectorRows] = {}
        texts: dict[bytes, str] = {}
        changed = []
        for path in paths:
            if len(texts) >= _CHUNKS_PER_WRITE:
                break
            if (rows := self._collect_rows(path, texts, max_new_chunks)) is None:
                changed.append(path)
            else:
                notes[path] = rows
        try:
            new_rows = self._embed_rows(embedder, texts)
        except Exception:
            # One note may be the cause. Retry these last and one at a time, so they block no
            # others.
            self._table.defer_paths(notes)
            self._failed_paths.update(notes)
            self._batch_size = 1
            raise
        self._failed_paths = {
            path for path in self._failed_paths if path in self._table.pending and path not in notes
        }
        self._batch_size = min(2 * self._batch_size, _CHUNKS_PER_WRITE)
        with self.lock:
            self.open()
            # Skip notes that changed during embedding: their old vectors may have been purged.
            self._stage_rows(
                {
                    hash_path(path): {
                        id: row or new_rows[id] for id, row in rows.items() if row or id in new_rows
                    }
                    for path, rows in notes.items()
                    if self._table.chunk_ids.get(path) == b"".join(rows)
                }
            )
            if len(texts) >= _CHUNKS_PER_WRITE:
                self.flush()
        return changed

    def flush(self) -> None:
        """Writes the table's unwritten changes to Chroma."""
        with self.lock:
            self.open()
            keys = self._unwritten
            old = {key + id for key, ids in keys.items() for id in ids}
            new = {
                key + id: row for key in keys for id, row in self._table.get_key_rows(key).items()
            }
            self._chroma.delete(list(old - new.keys()))
            self._chroma.add({id: row for id, row in new.items() if id not in old})
            table = self._table
            if table.is_synced and self._chroma.deleted_row_count > _MAX_DELETED_ROWS + len(
                table.chunk_ids
            ):
                table.request_purge()
            self._unwritten, self.flush_at = {}, math.inf

    def query_nearest(self, vector: Floats, count: int) -> list[bytes]:
        """Returns Chroma's nearest keys plus all unwritten keys, or [] if Chroma is busy."""
        if not self.lock.acquire(timeout=_LOCK_TIMEOUT_SECONDS):
            return []
        try:
            is_open = self._chroma.is_open
            return [*self._chroma.query_nearest(vector, count), *self._unwritten] if is_open else []
        finally:
            self.lock.release()

    def drop_orphans(self) -> None:
        with self.lock:
            with self._table.condition:
                keys = list(islice(self._table.orphans, _KEYS_PER_WRITE))
            self._stage_rows({key: {} for key in keys})

    def purge(self) -> None:
        """Copies the live rows to a new store."""
        with self.lock:
            if not self._chroma.exists:
                self._chroma.remove_files()
                return
            self.flush()
            keys = self._table.list_keys()
            if not self._chroma.read_deleted_keys() and not any(map(self._has_stale_rows, keys)):
                return
            self._chroma.clear()
            for start in range(0, len(keys), _KEYS_PER_WRITE):
                live = {
                    key: self._get_live_rows(key) for key in keys[start : start + _KEYS_PER_WRITE]
                }
                self._chroma.add({key + id: row for key in live for id, row in live[key].items()})
                for key, rows in live.items():
                    self._table.set_rows(key, rows)

    def has_deleted_data(self, paths: Collection[str]) -> bool:
        with self.lock:
            if not self._chroma.exists:
                return False
            self.flush()
            keys = set(map(hash_path, paths))
            return bool(keys & self._chroma.read_deleted_keys()) or any(
                map(self._has_stale_rows, keys)
            )

    def count_differences(self) -> int:
        """Returns the number of rows that are in only one of Chroma and the table."""
        with self.lock:
            if not self._chroma.is_open:
                return 0
            self.flush()
            existing = {
                key + id for key in self._table.list_keys() for id in self._table.get_key_rows(key)
            }
            return len(existing ^ self._chroma.list_ids())

    def _select_batch(self, skipped: Collection[str]) -> tuple[list[str], int | None]:
        """Returns the next paths, and the maximum number of chunks to embed for each.

        In a large backlog every note first gets one chunk, which makes it searchable.
        """
        table = self._table
        with table.condition:
            if len(table.pending) > SMALL_BACKLOG:
                excluded = self._failed_paths.union(skipped)
                paths = (path for path in reversed(table.unsearchable) if path not in excluded)
                if batch := list(islice(paths, self._batch_size)):
                    return batch, 1
            paths = (path for path in reversed(table.pending) if path not in skipped)
            return list(islice(paths, self._batch_size)), None

    def _embed_rows(self, embedder: Embedder, texts: dict[bytes, str]) -> VectorRows:
        rows, remaining = [], iter(texts.values())
        is_local = isinstance(embedder, DefaultEmbedder)
        while batch := list(islice(remaining, None if is_local else _TEXTS_PER_REQUEST)):
            self._pause()
            rows += pack_vectors(embed_texts(embedder, batch))
        return dict(zip(texts, rows, strict=True))

    def _collect_rows(
        self, path: str, texts: dict[bytes, str], max_new_chunks: int | None
    ) -> VectorRows | None:
        """Returns the note's rows, or None if it is stale.

        A row that has no vector is empty. The first `max_new_chunks` of those are added to `texts`.
        """
        with self._catalog.lock:
            record = self._catalog.keywords.index.get_record(path)
        if not record:
            return None
        with self._table.condition:
            existing = self._table.get_rows(path)
            rows = {
                id: existing.get(id) or self._table.find_orphan_row(id) or b""
                for id in split_ids(record.chunks)
            }
        if all(rows.values()):
            return rows
        if (text := self._catalog.read_text(record)) is None:
            return None
        chunks = split_chunks(record.info.title, text)
        missing = [id for id, row in rows.items() if not row]
        texts.update({id: chunks[id].text for id in missing[:max_new_chunks]})
        return rows

    def _get_live_rows(self, key: bytes) -> VectorRows:
        with self._table.condition:
            expected = set(
                split_ids(self._table.chunk_ids.get(self._table.paths.get(key, ""), b""))
            )
            return {id: row for id, row in self._table.get_key_rows(key).items() if id in expected}

    def _has_stale_rows(self, key: bytes) -> bool:
        return len(self._get_live_rows(key)) != len(self._table.get_key_rows(key))

    def _stage_rows(self, notes: dict[bytes, VectorRows]) -> None:
        for key, rows in notes.items():
            self._unwritten.setdefault(key, set(self._table.get_key_rows(key)))
            # Set the deadline first, so that the table never appears synced while a write is due.
            self.flush_at = min(self.flush_at, time.monotonic() + _WRITE_DELAY_SECONDS)
            self._table.set_rows(key, rows)
        if len(self._unwritten) >= _CHUNKS_PER_WRITE:
            self.flush()
