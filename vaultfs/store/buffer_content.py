"""The raw bytes of a write buffer: in memory, or in a temporary file if they are exempt."""

import errno
import os

from vaultfs.store.closer import close_file
from vaultfs.store.patches import Patches
from vaultfs.store.writer import DirectoryWriter, is_writable_in_place, write_at

MAX_BUFFER_MEMORY_BYTES = 256 << 20


class MemoryBudget:
    """Limits the memory of all write buffers together."""

    def __init__(self) -> None:
        self._used_bytes = 0

    def has_capacity(self, byte_count: int) -> bool:
        return self._used_bytes + byte_count <= MAX_BUFFER_MEMORY_BYTES

    def adjust(self, delta: int) -> None:
        if delta > 0 and not self.has_capacity(delta):
            limit_mib = MAX_BUFFER_MEMORY_BYTES >> 20
            raise OSError(errno.ENOMEM, f"open files may hold {limit_mib} MiB of text")
        self._used_bytes += delta


class MemoryContent:
    """Content in a bytearray. Trailing zeros that `truncate` added use no memory."""

    def __init__(self, budget: MemoryBudget, data: bytes = b"") -> None:
        budget.adjust(len(data))
        self._budget = budget
        self.data = bytearray(data)
        self.size = len(data)

    def read(self, offset: int, size: int) -> bytes:
        size = max(0, min(size, self.size - offset))
        return bytes(memoryview(self.data)[offset : offset + size]).ljust(size, b"\0")

    def write(self, offset: int, data: bytes) -> None:
        end = offset + len(data)
        self._budget.adjust(max(0, end - len(self.data)))
        if offset > len(self.data):
            self.data += bytes(offset - len(self.data))
        self.data[offset:end] = data
        self.size = max(self.size, end)

    def truncate(self, size: int) -> None:
        self._budget.adjust(min(0, size - len(self.data)))
        del self.data[size:]
        self.size = size

    def close(self) -> None:
        self.truncate(0)


class AppendedContent:
    """A stored text that stays on disk, followed by the appended bytes in memory."""

    def __init__(self, budget: MemoryBudget, descriptor: int, stored_size: int) -> None:
        self.descriptor = descriptor
        self.stored_size = stored_size
        self.appended = MemoryContent(budget)

    @property
    def size(self) -> int:
        return self.stored_size + self.appended.size

    def read(self, offset: int, size: int) -> bytes:
        head_size = max(0, min(size, self.stored_size - offset))
        head = os.pread(self.descriptor, head_size, offset).ljust(head_size, b"\0")
        return head + self.appended.read(max(0, offset - self.stored_size), size - head_size)

    def write(self, offset: int, data: bytes) -> None:
        assert offset >= self.stored_size
        self.appended.write(offset - self.stored_size, data)

    def truncate(self, size: int) -> None:
        assert size >= self.stored_size
        self.appended.truncate(size - self.stored_size)

    def close(self) -> None:
        close_file(self.descriptor)
        self.appended.close()


class FileContent:
    """Content in a temporary file, or in a stored file that only a commit changes."""

    def __init__(
        self,
        writer: DirectoryWriter,
        budget: MemoryBudget,
        descriptor: int,
        temporary: str | None = None,
    ) -> None:
        self._writer = writer
        self.descriptor = descriptor
        self.temporary = temporary
        self.size = os.fstat(descriptor).st_size
        self.patches = Patches(budget, self.size)  # unused while there is a temporary file

    @classmethod
    def from_memory(
        cls, writer: DirectoryWriter, budget: MemoryBudget, source: MemoryContent
    ) -> FileContent:
        temporary, descriptor = writer.create_temporary()
        content = cls(writer, budget, descriptor, temporary)
        try:
            write_at(descriptor, source.data, 0)
            content.truncate(source.size)
        except BaseException:
            content.close()
            raise
        return content

    def read(self, offset: int, size: int) -> bytes:
        if self.temporary:
            return os.pread(self.descriptor, size, offset)
        return self.patches.read(self.descriptor, offset, max(0, min(size, self.size - offset)))

    def write(self, offset: int, data: bytes) -> None:
        if self.temporary is None and self.patches.has_capacity(len(data)):
            self.patches.write(self.descriptor, offset, data)
        else:
            self.ensure_temporary()
            write_at(self.descriptor, data, offset)
        self.size = max(self.size, offset + len(data))

    def truncate(self, size: int) -> None:
        if self.temporary:
            os.ftruncate(self.descriptor, size)
        else:
            self.patches.truncate(size)
        self.size = size

    def can_patch(self, status: os.stat_result) -> bool:
        """Whether a commit can apply the patches to the stored file that has `status`."""
        return (
            self.temporary is None
            and is_writable_in_place(status)
            and os.path.samestat(status, os.fstat(self.descriptor))
        )

    def mark_committed(self) -> None:
        """Records that the file of `descriptor` is now the stored file, with all changes."""
        self.temporary = None
        self.patches.reset(self.size)

    def ensure_temporary(self) -> str:
        """Returns the path of the temporary file, which is first created if there is none."""
        if self.temporary is None:
            source = self.descriptor
            self.temporary, self.descriptor = self._writer.create_temporary()
            try:
                offset = 0
                while byte_count := os.sendfile(
                    self.descriptor, source, offset, self.patches.retained_size - offset
                ):
                    offset += byte_count
            finally:
                os.close(source)
            self.patches.apply(self.descriptor, self.size)
            self.patches.reset(0)
        return self.temporary

    def close(self) -> None:
        self.patches.reset(0)
        if self.temporary is not None:
            self._writer.discard_temporary(self.temporary)
        close_file(self.descriptor)


type BufferContent = MemoryContent | AppendedContent | FileContent
