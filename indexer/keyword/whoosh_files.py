"""Reads and writes Whoosh's files.

Whoosh's writer and searcher make a Python call per posting. This module calls its codec once per
term instead, and depends on internals of the pinned release. Whoosh can still open the result.

The files pickle the class paths of `PlainPositions` and `BlockPositions`. Renaming or moving either
requires a new `INDEX_FORMAT`.
"""

import pickle
from array import array
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from whoosh.codec.whoosh3 import WHOOSH3_HEADER_MAGIC, W3Codec, W3TermInfo
from whoosh.fields import FieldType, Schema
from whoosh.filedb.filestore import FileStorage
from whoosh.formats import Format
from whoosh.index import TOC
from whoosh.reading import TermNotFound
from whoosh.system import pack_int, pack_ushort

from indexer.keyword.postings import NO_KEYS, POSITION_BITS, POSITION_MASK, Integers

_INDEX = "MAIN"
_FIELD = "text"
_BATCH_TERMS, _BATCH_KEYS = 64, 20_000  # few, because writing a batch does not pause for queries


class PlainPositions(Format):  # type: ignore[misc]
    """Stores a posting's positions directly, where Whoosh's own format pickles them."""

    def decode_positions(self, value: Iterable[int]) -> list[int]:
        return list(value)


class BlockPositions:
    """The positions of all postings in a block, as one array that NumPy reads without a loop."""

    def __init__(self, counts: array[int], positions: array[int]) -> None:
        self.counts, self.positions = counts, positions

    def __getitem__(self, posting: int) -> array[int]:
        start = sum(self.counts[:posting])
        return self.positions[start : start + self.counts[posting]]


_SCHEMA = Schema(**{_FIELD: FieldType(PlainPositions(), analyzer=None)})


def _open_storage(directory: Path) -> Any:
    return FileStorage(str(directory), supports_mmap=False)


def write_segment(
    directory: Path, note_count: int, postings: Iterable[tuple[str, Integers]]
) -> Any:
    """Writes `postings`, which must be sorted by term, and returns Whoosh's segment."""
    storage = _open_storage(directory)
    codec = W3Codec()
    segment = codec.new_segment(storage, _INDEX)
    segment.set_doc_count(note_count)
    writer = codec.field_writer(storage, segment)
    try:
        writer.start_field(_FIELD, _SCHEMA[_FIELD])
        prefix, offset = pack_ushort(writer._fieldid), writer._postfile.tell()
        for batch in _batch_postings(postings):
            for term, (block, info) in zip(batch, _encode_blocks([*batch.values()]), strict=True):
                info.set_extent(offset, len(block))
                offset += len(block)
                writer._postfile.write(block)
                writer._tindex.add(prefix + term.encode(), info.to_bytes())
        writer.finish_field()
    finally:
        writer.close()
    return segment


def _batch_postings(postings: Iterable[tuple[str, Integers]]) -> Iterator[dict[str, Integers]]:
    batch, key_count = {}, 0
    for term, keys in postings:
        batch[term] = keys
        key_count += len(keys)
        if key_count >= _BATCH_KEYS or len(batch) == _BATCH_TERMS:
            yield batch
            batch, key_count = {}, 0
    if batch:
        yield batch


def _encode_blocks(keys_by_term: list[Integers]) -> Iterator[tuple[bytes, Any]]:
    """Yields each term's postings as one block in W3PostingsWriter's layout, with its term info.

    Most terms have few keys, so each NumPy call processes the whole batch.
    """
    keys = np.concatenate(keys_by_term)
    key_bounds = np.cumsum([0, *map(len, keys_by_term)])
    doc_ids = keys >> POSITION_BITS
    is_start = np.diff(doc_ids, prepend=0) != 0
    is_start[key_bounds[:-1]] = True
    starts = np.flatnonzero(is_start)
    bounds = starts.searchsorted(key_bounds)
    doc_ids, counts = doc_ids[starts], np.diff(starts, append=len(keys))
    gaps = np.diff(doc_ids, prepend=0)
    gaps[bounds[:-1]] = doc_ids[bounds[:-1]]
    all_ids, all_gaps, all_counts, positions = map(
        _to_array, (doc_ids, gaps, counts, keys & POSITION_MASK)
    )
    for (start, end), (key_start, key_end), max_weight in zip(
        pairwise(bounds.tolist()),
        pairwise(key_bounds.tolist()),
        np.maximum.reduceat(counts, bounds[:-1]).astype(float).tolist(),
        strict=True,
    ):
        first, last, weights = all_ids[start], all_ids[end - 1], all_counts[start:end]
        data = all_gaps[start:end], weights, BlockPositions(weights, positions[key_start:key_end])
        block = pickle.dumps((end - start, last, max_weight, 0, 0, 0)) + pickle.dumps(data)
        yield (
            WHOOSH3_HEADER_MAGIC + pack_int(-len(block)) + block,  # negative for the last block
            W3TermInfo(key_end - key_start, end - start, 0, 0, max_weight, first, last),
        )


def _to_array(values: Integers) -> array[int]:
    return array("I", values.astype(np.uintc).tobytes())


class TermReader:
    """Reads the terms and posting keys of a segment. Not thread-safe."""

    def __init__(self, directory: Path, segment: Any) -> None:
        self._reader = segment.codec().terms_reader(_open_storage(directory), segment)
        self._format = _SCHEMA[_FIELD].format

    def iter_terms(self) -> Iterator[str]:
        return (term.decode() for _, term in self._reader.terms())

    def get_keys(self, term: str) -> Integers:
        try:
            block = self._reader.matcher(_FIELD, term.encode(), self._format)
        except TermNotFound:
            return NO_KEYS
        block._read_data()
        gaps, counts, values = block._data
        doc_ids = np.frombuffer(gaps, np.uintc).cumsum(dtype=np.int64) << POSITION_BITS
        keys: Integers = doc_ids.repeat(np.frombuffer(counts, np.uintc))
        keys += np.frombuffer(values.positions, np.uintc)
        return keys

    def close(self) -> None:
        self._reader.close()


def read_toc(directory: Path) -> tuple[int, list[Any]]:
    """Returns the latest generation number and its segments."""
    storage = _open_storage(directory)
    generation = TOC._latest_generation(storage, _INDEX)
    return generation, TOC.read(storage, _INDEX, generation).segments if generation >= 0 else []


def write_toc(directory: Path, generation: int, segments: list[Any]) -> str:
    """Commits `segments` with one rename, and returns the table of contents' file name."""
    TOC(_SCHEMA, segments, generation).write(_open_storage(directory), _INDEX)
    return str(TOC._filename(_INDEX, generation))
