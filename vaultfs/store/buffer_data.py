"""The data of a write buffer: where its raw bytes are kept, and their redaction."""

import errno
import os
from contextlib import suppress

import trio

from vaultfs.redact import placeholder
from vaultfs.redact.exemptions import SAMPLE_BYTES, find_sample_offset
from vaultfs.redact.redactor import Redactor
from vaultfs.store.buffer_content import (
    AppendedContent,
    BufferContent,
    FileContent,
    MemoryBudget,
    MemoryContent,
)
from vaultfs.store.closer import close_queued_files
from vaultfs.store.directory import make_os_error
from vaultfs.store.preparation import (
    PreparedText,
    get_redaction_state,
    prepare_text,
    redact_appended,
)
from vaultfs.store.previous_version import PreviousVersion
from vaultfs.store.reader import MAX_TEXT_BYTES, check_text_size
from vaultfs.store.secret_scan import CleanText
from vaultfs.store.store import Store
from vaultfs.store.workers import MAX_INLINE_BYTES, STREAM_BYTES
from vaultfs.store.writer import DirectoryWriter, is_writable_in_place

# A save needs an inode and a block for each value that it seals, and other programs write too.
_RESERVED_INODES = 64
_RESERVED_BYTES = _RESERVED_INODES * 4096


class BufferData:
    """Every change of the content discards the redactions that were cached for it."""

    def __init__(self, store: Store, budget: MemoryBudget, path: str) -> None:
        self.path = path  # selects the policy, also after a deletion
        self.is_deleted = False
        self.content: BufferContent = MemoryContent(budget)
        self._store = store
        self._budget = budget
        self._writer = DirectoryWriter(store.directory)  # only for temporary files
        self._sample_offset = 0  # the content before this offset is known to be all zeros
        self._baseline: bytes | None = None
        self._masked: tuple[Redactor, bytes] | None = None
        # The redaction of a large text, or of only the appended part of an AppendedContent.
        self._prepared: PreparedText | None = None
        self._change_count = 0

    @property
    def size(self) -> int:
        return self.content.size

    def load(self, masked: bytes | None) -> os.stat_result:
        """Loads the stored file, and returns its status. `masked` is its sealed redaction."""
        descriptor = self._store.directory.open(self.path)
        self._set_content(FileContent(self._writer, self._budget, descriptor))
        try:
            status = os.fstat(descriptor)
            if self.is_exempt():
                self._select_storage(self.size, self._read_sample(self.size))
            elif self._get_summary(status):
                self._set_content(AppendedContent(self._budget, os.dup(descriptor), status.st_size))
            else:
                # Load masked text, or overwriting part of a value would expose the rest.
                masked = masked or self._store.redact(self.read_text(), self.path).data
                self._set_content(MemoryContent(self._budget, masked))
        except BaseException:
            self.close()
            raise
        return status

    def clear(self) -> None:
        """Drops the content, and the baseline of the version that it came from."""
        self.close()
        self._baseline = None

    def close(self) -> None:
        self._set_content(MemoryContent(self._budget))

    def read_masked(self, offset: int, size: int) -> bytes:
        store, content = self._store, self.content
        if isinstance(content, AppendedContent):
            head = content.read(offset, max(0, min(size, content.stored_size - offset)))
            if prepared := self.redact_appended():  # also checks that `head` was clean
                start = max(0, offset - content.stored_size)
                return head + prepared.text.data[start : start + size - len(head)]
        elif prepared := self.get_prepared():
            return prepared.text.data[offset : offset + size]
        if self._masked is None or self._masked[0] is not store.redactor:
            if self.is_exempt():
                return content.read(offset, size)
            # Seal now, because the reader can write a placeholder over the value's only copy.
            redaction = store.redact(self.read_text(), self.path, self.get_baseline())
            self._masked = store.redactor, redaction.data
        return self._masked[1][offset : offset + size]

    def read_text(self) -> bytes:
        """Returns the whole raw content."""
        check_text_size(self.path, self.size)
        return self.content.read(0, self.size)

    def write(self, offset: int, data: bytes) -> None:
        size = max(self.size, offset + len(data))
        if size > STREAM_BYTES:
            self._select_storage(size, self._read_sample(size, offset, data))
        self._sample_offset = min(self._sample_offset, offset)
        content = self.content
        patch_bytes = content.patches.byte_count if isinstance(content, FileContent) else 0
        self._check_space(size if isinstance(content, MemoryContent) else patch_bytes + len(data))
        content.write(offset, data)
        self.discard_redaction()

    def truncate(self, size: int) -> None:
        if size == 0:
            self.close()
            return
        if self.size or size <= MAX_TEXT_BYTES:
            self.load_stored_part()
            # An empty file can be extended to any size: the first write checks the text limit.
            self._select_storage(size, self._read_sample(size))
        self.content.truncate(size)
        self.discard_redaction()

    def is_exempt(self) -> bool:
        return self._store.is_exempt(self.path, self._read_sample(self.size))

    def load_stored_part(self) -> None:
        """Converts an AppendedContent to a MemoryContent."""
        if isinstance(self.content, AppendedContent):
            self._set_content(MemoryContent(self._budget, self.read_text()))

    def release_committed_text(self, stored_size: int, *, was_appended: bool) -> None:
        """Rebases the data on the stored file, so that its next append is scanned alone.

        Other buffers keep their raw text: the next write can continue or overwrite a value.
        """
        prepared = self._prepared
        if prepared and (
            not prepared.text.redacted or (was_appended and prepared.text.data.endswith(b"\n"))
        ):
            with suppress(PermissionError):  # its mode can forbid reading
                descriptor = self._store.directory.open(self.path)
                self._set_content(AppendedContent(self._budget, descriptor, stored_size))
                self._baseline = None
        elif isinstance(self.content, AppendedContent):
            self.discard_redaction()

    async def prepare_temporary(self) -> None:
        """Redacts a large text and writes it to a temporary file, for its commit."""
        await self.prepare_redaction()
        prepared = self.get_prepared()
        if prepared and not prepared.temporary and isinstance(self.content, MemoryContent):
            await prepared.write_temporary(self._writer)
            if prepared is not self._prepared:
                prepared.discard_temporary(self._writer)

    def redact_appended(self) -> PreparedText | None:
        if not (arguments := self._get_append_arguments()):
            return None
        if not self.get_prepared() and (text := redact_appended(self._store, *arguments)):
            self._prepared = PreparedText(
                text, self.path, get_redaction_state(self._store, self.path)
            )
        return self._prepared

    async def prepare_redaction(self) -> None:
        """Sets `_prepared`, unless the content is exempt or changes meanwhile."""
        store, path = self._store, self.path
        if (arguments := self._get_append_arguments()) and not self.get_prepared():
            if len(arguments[-1]) > MAX_INLINE_BYTES:
                change_count, state = self._change_count, get_redaction_state(store, path)
                text = await store.workers.run(redact_appended, *arguments)
                if change_count != self._change_count:
                    return
                self._prepared = text and PreparedText(text, path, state)
            else:
                self.redact_appended()
        if not (arguments and self._prepared):
            self.load_stored_part()
        if self.get_prepared() or self.is_exempt():
            return
        change_count = self._change_count
        if (
            self._baseline is None
            and not self.is_deleted
            and (previous := store.get_previous(path))
        ):
            await trio.to_thread.run_sync(lambda: previous.text)
            if change_count != self._change_count:
                return
            self.get_baseline(previous)
        prepared = await prepare_text(store, path, self.read_text(), self.get_baseline())
        if change_count == self._change_count:
            self._prepared = prepared

    def get_prepared(self) -> PreparedText | None:
        prepared = self._prepared
        if prepared and not prepared.is_valid(self._store):
            self.discard_redaction()
        return self._prepared

    def discard_redaction(self) -> None:
        if self._prepared:
            self._prepared.discard_temporary(self._writer)
        self._prepared = self._masked = None
        self._change_count += 1

    def get_baseline(self, previous: PreviousVersion | None = None) -> bytes:
        """Returns the stored text before the first commit, or b"" if it cannot matter."""
        if self._baseline is None:
            if not previous and not self.is_deleted:
                previous = self._store.get_previous(self.path)
            text = previous.text if previous else b""
            is_needed = len(text) > MAX_INLINE_BYTES or placeholder.PATTERN.search(text)
            self._baseline = text if is_needed else b""
        return self._baseline

    def _select_storage(self, size: int, sample: bytes) -> None:
        """Moves the content to a file if it will be large and exempt, and otherwise to memory."""
        content = self.content
        if size > STREAM_BYTES and self._store.is_exempt(self.path, sample):
            if isinstance(content, MemoryContent):
                self._set_content(FileContent.from_memory(self._writer, self._budget, content))
            return
        check_text_size(self.path, size)
        if isinstance(content, FileContent):
            self._set_content(MemoryContent(self._budget, content.read(0, size)))

    def _set_content(self, content: BufferContent) -> None:
        self.content.close()
        self.content, self._sample_offset = content, 0
        self.discard_redaction()

    def _check_space(self, byte_count: int) -> None:
        """Raises ENOSPC at `write`, because few programs check the result of `close`."""
        if self._lacks_space(byte_count):
            close_queued_files()  # deleted files keep their blocks until then
            if self._lacks_space(byte_count):
                raise make_os_error(errno.ENOSPC, self.path)

    def _lacks_space(self, byte_count: int) -> bool:
        space = os.fstatvfs(self._store.directory.descriptor)
        free_bytes = (space.f_bavail if os.geteuid() else space.f_bfree) * space.f_frsize
        lacks_bytes = space.f_blocks and byte_count + _RESERVED_BYTES > free_bytes
        return bool(lacks_bytes or (space.f_files and space.f_ffree < _RESERVED_INODES))

    def _get_summary(self, status: os.stat_result) -> CleanText | None:
        return self._store.scan_cache.get_summary(self._store.redactor, self.path, status)

    def _get_append_arguments(self) -> tuple[str, CleanText, bytes] | None:
        """Returns the arguments of `redact_appended`, if the file can be extended in place."""
        content = self.content
        if not isinstance(content, AppendedContent) or content.appended.size > STREAM_BYTES:
            return None
        status = os.fstat(content.descriptor)
        is_possible = is_writable_in_place(status) and status.st_size == content.stored_size
        summary = self._get_summary(status) if is_possible else None
        return summary and (self.path, summary, content.appended.read(0, STREAM_BYTES))

    def _read_sample(self, size: int, offset: int = 0, data: bytes = b"") -> bytes:
        """Returns the sample of the content as if it had `size` bytes and `data` at `offset`."""

        def read(start: int, length: int) -> bytes:
            length = max(0, min(length, size - start))
            block = self.content.read(start, length).ljust(length, b"\0")
            overlay = data[max(0, start - offset) : max(0, start + length - offset)]
            index = max(0, offset - start)
            return block[:index] + overlay + block[index + len(overlay) :]

        # From `offset` on, the overlay says nothing about the content: its write can still fail.
        limit = offset if data else size
        sample_offset = find_sample_offset(read, min(self._sample_offset, limit))
        self._sample_offset = min(sample_offset, limit)
        return read(sample_offset, SAMPLE_BYTES)
