"""Segments: batches of notes with their postings, in memory or in Whoosh's files."""

import pickle
import zlib
from abc import ABC, abstractmethod
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import compress, count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from indexer.keyword import whoosh_files
from indexer.keyword.dates import get_created_terms
from indexer.keyword.languages import detect_languages, get_language_term
from indexer.keyword.postings import BODY_START, NO_KEYS, POSITION_BITS, POSITION_MASK, Integers
from indexer.keyword.terms import analyze_word, split_words
from indexer.record import NoteRecord

KeyReader = Callable[[str], Integers]
_serials = count()


class CorruptIndexError(Exception):
    """The keyword index's files differ from what was written."""


class Segment(ABC):
    """Notes numbered from 0. Deleting a note only clears its flag in `alive`."""

    def __init__(self, records: list[NoteRecord]) -> None:
        self.serial = next(_serials)
        self.records = records
        self.alive = bytearray([1]) * len(records)
        self.lengths = array("f", [record.length for record in records])
        self.languages = {language for record in records for language in record.languages}

    @property
    def size(self) -> float:
        """The number of terms in the live notes, plus one per note."""
        return float((np.array(self.lengths) + 1) @ np.array(self.alive))

    @abstractmethod
    def get_keys(self, term: str) -> Integers:
        """Returns the posting keys of `term`, in ascending order."""

    @abstractmethod
    def filter_terms(self, terms: list[str]) -> Iterable[str]:
        """Returns the subset of `terms` that may occur in the segment."""

    @abstractmethod
    def open_reader(self, stack: ExitStack) -> tuple[Iterable[str], KeyReader]:
        """Returns all terms and a key reader, for use concurrently with searches."""


class MemorySegment(Segment):
    """The writable segment. A note is searchable as soon as it is added."""

    def __init__(self) -> None:
        super().__init__([])
        self.term_count = 0
        self._keys: defaultdict[str, array[int]] = defaultdict(partial(array, "q"))

    def add(self, record: NoteRecord, names: str, body: str) -> None:
        first_key = len(self.records) << POSITION_BITS
        created = get_created_terms(record.info.created) if names else ()
        for key, term in enumerate(created, first_key):
            self._keys[term].append(key)
        languages = record.languages = detect_languages(body if body.strip() else names)
        self.languages.update(languages)
        self._index_text(names, first_key + len(created), first_key + BODY_START - 1, languages)
        record.length = self._index_text(
            body, first_key + BODY_START, first_key + POSITION_MASK, languages
        )
        self.records.append(record)
        self.alive.append(1)
        self.lengths.append(record.length)
        self.term_count += record.length + 1

    def _index_text(self, text: str, start: int, end: int, languages: tuple[str, ...]) -> int:
        """Indexes `text` at the keys from `start` up to `end`, and returns the position count."""
        keys, key = self._keys, start
        for word in split_words(text):
            parts, whole = analyze_word(word)
            if key + len(parts) > end:
                break
            if whole:
                keys[whole].append(key)
            for language in languages:
                if term := get_language_term(word, language):
                    keys[term].append(key)
            for part in parts:
                keys[part].append(key)
                key += 1
        return key - start

    def get_keys(self, term: str) -> Integers:
        return np.array(self._keys[term], np.int64) if term in self._keys else NO_KEYS

    def filter_terms(self, terms: list[str]) -> Iterable[str]:
        return self._keys.keys() & terms

    def open_reader(self, stack: ExitStack) -> tuple[Iterable[str], KeyReader]:
        return self._keys, self.get_keys


class _SegmentMetadata(msgspec.Struct, array_like=True):
    """A file beside each Whoosh segment, since Whoosh's stored fields are too slow to load."""

    checksums: dict[str, int]  # of Whoosh's files
    term_hashes: bytes
    records: list[NoteRecord]


class StoredSegment(Segment):
    """An immutable segment on disk."""

    def __init__(self, directory: Path, whoosh: Any, metadata: _SegmentMetadata) -> None:
        super().__init__(metadata.records)
        self.whoosh = whoosh
        self.files = [*metadata.checksums, _get_metadata_name(whoosh)]
        self._directory = directory
        self._term_hashes = np.frombuffer(metadata.term_hashes, np.uint32)
        self._reader = whoosh_files.TermReader(directory, whoosh)
        for doc_id in whoosh.deleted_docs():
            self.alive[doc_id] = 0

    @classmethod
    def load(cls, directory: Path, whoosh: Any) -> StoredSegment:
        with detect_corruption():
            packed = zlib.decompress((directory / _get_metadata_name(whoosh)).read_bytes())
            metadata = msgspec.convert(pickle.loads(packed), _SegmentMetadata)
            if metadata.checksums != _compute_checksums(directory, metadata.checksums):
                raise CorruptIndexError
            return cls(directory, whoosh, metadata)

    @classmethod
    def write(
        cls, directory: Path, sources: list[tuple[Segment, bytes]], pause: Callable[[], None]
    ) -> StoredSegment:
        """Merges the notes that are flagged alive in `sources` into a new segment."""
        records = [
            record for source, alive in sources for record in compress(source.records, alive)
        ]
        terms: list[str] = []
        whoosh = whoosh_files.write_segment(
            directory, len(records), _merge_postings(sources, terms, pause)
        )
        names = [path.name for path in directory.glob(whoosh.make_filename(".*"))]
        metadata = _SegmentMetadata(
            _compute_checksums(directory, names), np.sort(_hash_terms(terms)).tobytes(), records
        )
        # Pickle preserves file names that are not UTF-8. zlib is used only for its checksum.
        packed = pickle.dumps(msgspec.to_builtins(metadata, builtin_types=[bytes]))
        (directory / _get_metadata_name(whoosh)).write_bytes(zlib.compress(packed, 0))
        return cls(directory, whoosh, metadata)

    def get_keys(self, term: str) -> Integers:
        with detect_corruption():
            return self._reader.get_keys(term)

    def filter_terms(self, terms: list[str]) -> Iterable[str]:
        if not len(self._term_hashes):
            return ()
        hashes = _hash_terms(terms)
        nearest = self._term_hashes.take(self._term_hashes.searchsorted(hashes), mode="clip")
        return compress(terms, nearest == hashes)

    def open_reader(self, stack: ExitStack) -> tuple[Iterable[str], KeyReader]:
        reader = stack.enter_context(closing(whoosh_files.TermReader(self._directory, self.whoosh)))
        return reader.iter_terms(), reader.get_keys

    def is_intact(self) -> bool:
        try:
            self.load(self._directory, self.whoosh).close()
        except CorruptIndexError:
            return False
        return True

    def close(self) -> None:
        self._reader.close()


@contextmanager
def detect_corruption() -> Iterator[None]:
    """Converts any exception in the block to CorruptIndexError."""
    try:
        yield
    except Exception as error:  # unpickling damaged bytes can raise anything
        raise CorruptIndexError from error


def _merge_postings(
    sources: list[tuple[Segment, bytes]], written_terms: list[str], pause: Callable[[], None]
) -> Iterator[tuple[str, Integers]]:
    """Yields each term with its merged keys, in order, and appends it to `written_terms`."""
    with ExitStack() as stack, detect_corruption():
        readers: defaultdict[str, list[KeyReader]] = defaultdict(list)
        first_id = 0
        for source, alive in sources:
            terms, get_keys = source.open_reader(stack)
            reader = _renumber_keys(get_keys, alive, first_id)
            for term in terms:
                readers[term].append(reader)
            first_id += alive.count(1)
        for term in sorted(readers):
            pause()
            parts = [get_keys(term) for get_keys in readers[term]]
            keys = np.concatenate(parts) if len(parts) > 1 else parts[0]
            if len(keys):
                written_terms.append(term)
                yield term, keys


def _renumber_keys(get_keys: KeyReader, alive: bytes, first_id: int) -> KeyReader:
    """Wraps `get_keys` to drop deleted notes and number the rest from `first_id`."""
    if 0 not in alive and not first_id:
        return get_keys
    if 0 not in alive:
        return lambda term: get_keys(term) + (first_id << POSITION_BITS)
    is_alive = np.frombuffer(alive, np.bool_)
    shift = (first_id - (~is_alive).cumsum()) << POSITION_BITS

    def get_renumbered_keys(term: str) -> Integers:
        keys = get_keys(term)
        doc_ids = keys >> POSITION_BITS
        moved: Integers = (keys + shift[doc_ids])[is_alive[doc_ids]]
        return moved

    return get_renumbered_keys


def _get_metadata_name(whoosh: Any) -> str:
    return str(whoosh.make_filename(".notes"))


def _hash_terms(terms: list[str]) -> np.typing.NDArray[np.uint32]:
    return np.fromiter(map(zlib.crc32, map(str.encode, terms)), np.uint32, len(terms))


def _compute_checksums(directory: Path, names: Collection[str]) -> dict[str, int]:
    checksums = dict.fromkeys(names, 0)
    for name in names:
        with (directory / name).open("rb") as file:
            while block := file.read(1 << 20):
                checksums[name] = zlib.crc32(block, checksums[name])
    return checksums
