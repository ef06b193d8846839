"""Updates the link graph, the keyword index and the vector table, one file at a time."""

import os
import stat
import threading
from collections.abc import Callable, Iterator
from compression import zstd
from pathlib import Path

from msgspec.structs import replace

from indexer import record as records
from indexer.api import DocumentFilter, FileReader, TextMasker
from indexer.documents.extractor import Extractor
from indexer.documents.parse import build_document, parse_canvas
from indexer.graph import NoteGraph
from indexer.keyword.storage import KeywordStorage
from indexer.keyword.terms import is_mostly_unspaced
from indexer.links.names import fold_name
from indexer.model import FileSignature
from indexer.note.parse import Note, parse_note
from indexer.note.paths import is_canvas, is_document, is_note, needs_extraction
from indexer.record import NoteRecord
from indexer.scanner import VaultScanner, get_signature, read_template_directories
from indexer.vectors.chunks import pack_starts, split_chunks
from indexer.vectors.table import VectorTable

# Marks a document that waits for its text. No file has it, so a restart requests the text again.
PENDING_SIGNATURE = (0, 0, 0, 0)


class Catalog:
    """Owns the in-memory indexes.

    `lock` guards all of them. Only one thread at a time may call `refresh_file`. `read` returns a
    file's masked bytes, and `read_raw` its bytes as stored.
    """

    def __init__(
        self,
        scanner: VaultScanner,
        state_directory: Path,
        read: FileReader,
        read_raw: FileReader,
        mask: TextMasker,
        filter_document: DocumentFilter,
    ) -> None:
        self.lock = threading.RLock()
        self.scanner = scanner
        self.graph = NoteGraph()
        self.keywords = KeywordStorage(state_directory / "whoosh", self.lock)
        self.vectors = VectorTable(state_directory / "chroma.purge")
        self.withheld: frozenset[str] = frozenset()
        self.unreadable: dict[str, str] = {}
        self.edit_count = 0  # number of changes to the keyword index
        self.extractor = Extractor(read_raw, mask)
        self._read, self._read_raw, self._mask = read, read_raw, mask
        self._filter_document = filter_document
        self._directories: set[str] = set()  # directories that contain or contained an indexed file
        self._template_directories: tuple[str, ...] = ()

    def load(self) -> None:
        self.keywords.load()
        with self.lock:
            index = self.keywords.index
            for doc_id in index.doc_ids.values():
                self._publish_record(index.records[doc_id])

    def find_changed_paths(self, directory: str, pause: Callable[[], None]) -> list[str]:
        """Returns the paths under `directory` that were added, deleted or modified."""
        prefix = f"{directory}/" if directory else ""
        if not directory:
            self._template_directories = read_template_directories(self._read_raw)
        with self.lock:
            unseen = {path for path in self.graph.files if path.startswith(prefix)}
        changed = []
        for path, signature in self.scanner.walk_files(directory):
            pause()
            if path in self.withheld:
                continue
            with self.lock:
                record = self.keywords.index.get_record(path)
            has_text = is_note(path) or is_document(path)
            if path not in unseen or (has_text and not self._is_current(record, signature)):
                changed.append(path)
            unseen.discard(path)
        return [*unseen, *changed]

    def expand_hint(self, hint: str) -> list[str]:
        """Returns the paths to refresh after a change at `hint`, a file or a directory."""
        try:
            status = self.scanner.stat_path(hint)
        except OSError, ValueError:
            return [hint] if hint in self.graph.files else []
        if status and stat.S_ISDIR(status.st_mode):
            return [hint, *self.find_changed_paths(hint, lambda: None)]
        with self.lock:
            known = self.graph.files if hint in self._directories else ()
            return [*(path for path in known if path.startswith(f"{hint}/")), hint]

    def refresh_file(self, path: str) -> None:
        """Indexes the file at `path`, or removes it from the indexes if it is unavailable."""
        try:
            status = None if path in self.withheld else self.scanner.stat_path(path)
            if not status or not stat.S_ISREG(status.st_mode):
                self._remove_file(path)
            elif is_note(path):
                self._index_note(path, status)
            elif is_document(path):
                self._index_document(path, status)
            else:
                self._put_file(path)
        except FileNotFoundError, NotADirectoryError:
            self._remove_file(path)
        except OSError as error:
            self._remove_file(path, f"reading failed: {error.strerror or type(error).__name__}")
        except Exception as error:  # one invalid note must not stop indexing
            # Report only the error's type, since its message could quote the note.
            self._remove_file(path, f"indexing failed: {type(error).__name__}")

    def refilter_documents(self) -> None:
        """Reindexes each extracted text that the document filter now changes."""
        with self.lock:
            paths = filter(needs_extraction, self.graph.notes)
            documents = list(filter(None, map(self.keywords.index.get_record, paths)))
        for record in documents:
            info, text = record.info, self.read_text(record) or ""
            if (filtered := self._filter_document(text, info.modified)) != text:
                document = build_document(info.path, filtered, info.modified, info.problem)
                self._put_note(document, record.signature)

    def read_text(self, record: NoteRecord) -> str | None:
        """Returns a note's searchable text, or None if the file changed since it was indexed."""
        if record.document_text is not None:
            return zstd.decompress(record.document_text).decode()

        def read_patched(path: str) -> bytes:
            return records.apply_patches(self._read_raw(path), record.mask_patches)

        # The digest is of masked bytes. If the patched bytes match it, the slow masking read is
        # unnecessary.
        data = _read_if_unchanged(record, read_patched) or _read_if_unchanged(record, self._read)
        if data is None:
            return None
        if record.text_start is not None:
            return data[record.text_start :].decode() + record.text_suffix
        return records.get_indexed_text(parse_note(record.info.path, data))

    def discard_documents(self) -> None:
        """Removes the stored text of all documents, so that the next scan extracts it again."""
        with self.lock:
            paths = [path for path, info in self.graph.notes.items() if info.is_document]
        for path in paths:
            self._remove_file(path)

    def find_inconsistencies(self) -> Iterator[str]:
        """Reads every note, and yields a message for each difference from the indexes."""
        with self.lock:
            indexed = {path: self.keywords.index.get_record(path) for path in self.graph.notes}
            graph_notes = dict(self.graph.notes)
        for path, _ in self.scanner.walk_files():
            if not is_note(path) or path in self.withheld:
                continue
            if not (record := indexed.pop(path, None)):
                yield f"{path}: {self.unreadable.get(path, 'not in the keyword index')}"
            elif _read_if_unchanged(record, self._read) is None:
                yield f"{path}: changed since it was indexed"
            elif graph_notes[path] != record.info:
                yield f"{path}: differs between the link graph and the keyword index"
        yield from (f"{path}: indexed, but not in the vault" for path in indexed if is_note(path))

    def _is_current(self, record: NoteRecord | None, signature: FileSignature) -> bool:
        return (
            record is not None
            and record.signature == signature
            and record.is_template == self._is_template(record.info.path)
        )

    def _is_template(self, path: str) -> bool:
        return fold_name(path).startswith(self._template_directories)

    def _index_note(self, path: str, status: os.stat_result) -> None:
        data = self._read(path)
        digest = records.compute_digest(data)
        with self.lock:
            old = self.keywords.index.get_record(path)
        if old and old.digest == digest and self._is_current(old, get_signature(status)):
            return
        self._put_note(parse_note(path, data, status.st_mtime), get_signature(status), data, digest)

    def _index_document(self, path: str, status: os.stat_result) -> None:
        signature = get_signature(status)
        with self.lock:
            old = self.keywords.index.get_record(path)
        if self._is_current(old, signature):
            self.extractor.cancel([path])
        elif is_canvas(path):
            self._put_note(
                parse_canvas(path, self._read(path), status.st_mtime, self._mask), signature
            )
        elif extraction := self.extractor.take_result(path, signature):
            text = self._filter_document(extraction.text, status.st_mtime)
            problem = extraction.problem
            self._put_note(build_document(path, text, status.st_mtime, problem), signature)
        elif not old or old.signature != PENDING_SIGNATURE:  # index the name; drop any old text
            self._put_note(build_document(path, "", status.st_mtime), PENDING_SIGNATURE)

    def _put_note(
        self, note: Note, signature: FileSignature, data: bytes = b"", digest: bytes = b""
    ) -> None:
        """Indexes a note, whose masked file is `data`, or a document, whose text is stored."""
        if is_template := self._is_template(note.info.path):
            note.info = replace(note.info, boilerplate=True)
        text, is_indexed = records.get_indexed_text(note), not note.info.boilerplate
        if len(text) == records.MAX_CHARACTERS:
            message = f"only the first {len(text):,} characters are searchable"
            note.info = replace(note.info, problem=note.info.problem or message)
        text_start, text_suffix = records.locate_text(text, note.searchable, data)
        chunks = (
            split_chunks(note.info.title, text)
            if is_indexed and (text or not note.info.is_document)
            else {}
        )
        record = NoteRecord(
            note.info,
            signature,
            digest,
            text_start=text_start,
            text_suffix=text_suffix,
            chunks=b"".join(chunks),
            minhash=records.compute_minhash(text or note.info.title),
            is_unspaced=is_mostly_unspaced(text or note.info.title),
            is_template=is_template,
            chunk_starts=pack_starts(chunks),
            properties=records.encode_properties(note),
        )
        if note.info.is_document:
            record.document_text = zstd.compress(text.encode(errors="replace"))
            record.text_start, record.text_suffix = None, ""
        elif self._read_raw is not self._read:
            record.mask_patches = records.compute_patches(self._read_raw(note.info.path), data)
        with self.lock:
            self.keywords.index.put(
                record, records.join_names(note.info) if is_indexed else "", text
            )
            self.edit_count += 1
            self._publish_record(record)

    def _publish_record(self, record: NoteRecord) -> None:
        """Adds a record of the keyword index to the link graph and the vector table."""
        self._put_file(record.info.path)
        self.graph.put(record.info)
        self.vectors.set_chunks(record.info.path, record.chunks)

    def _put_file(self, path: str) -> None:
        with self.lock:
            self.graph.put_file(path)
            self.unreadable.pop(path, None)
            while (path := path.rpartition("/")[0]) and path not in self._directories:
                self._directories.add(path)

    def _remove_file(self, path: str, problem: str | None = None) -> None:
        self.extractor.cancel([path])
        self.scanner.require_present()
        with self.lock:
            self.edit_count += path in self.graph.notes
            self.keywords.index.remove(path)
            self.vectors.set_chunks(path, b"")
            self.graph.remove(path)
            self.unreadable.pop(path, None)
            if problem:
                self._put_file(path)
                self.unreadable[path] = problem


def _read_if_unchanged(record: NoteRecord, read: FileReader) -> bytes | None:
    """Returns the note's bytes if they match `record.digest`, else None."""
    try:
        data = read(record.info.path)
    except OSError:
        return None
    return data if records.compute_digest(data) == record.digest else None
