"""The version of a file that a change destroys, and the interface of the history that keeps it."""

import os
import stat
from functools import cached_property
from io import FileIO
from typing import Protocol

from vaultfs.core.files import FileVersion
from vaultfs.redact.redactor import Redaction, Secret
from vaultfs.store.change import Change
from vaultfs.store.reader import MAX_TEXT_BYTES, MaskingReader, read_file_sample


class PreviousVersion:
    """The stored entry that a change replaces or deletes. Its content is read at most once."""

    def __init__(self, reader: MaskingReader, path: str, status: os.stat_result) -> None:
        self._reader = reader
        self.path = path
        self.status = status
        self.is_file = stat.S_ISREG(status.st_mode)
        self.has_content = self.is_file and status.st_size > 0
        self.is_sealing_deferred = False
        self.is_changed_in_place = False  # so a hard link would not preserve it

    @cached_property
    def text(self) -> bytes:
        """The raw content, or b"" if the file is exempt or larger than MAX_TEXT_BYTES."""
        if not self.has_content or self.status.st_size > MAX_TEXT_BYTES:
            return b""
        with FileIO(self._reader.directory.open(self.path)) as file:
            is_exempt = self._reader.is_exempt(self.path, read_file_sample(file.fileno()))
            return b"" if is_exempt else file.readall()

    def find_secrets(self) -> list[Secret]:
        if self.status.st_size > MAX_TEXT_BYTES:
            return self._reader.find_secrets(self.path)
        return self._reader.detect(self.text, self.path).secrets


class VersionHistory(Protocol):
    """Keeps the versions of files. No method raises, so that it cannot fail a save."""

    def prepare_commit(self, change: Change, previous: PreviousVersion | None) -> None:
        """Keeps `previous` and the source of a move, if another program wrote them."""

    def record_commit(self, change: Change, stored: Redaction | None, *, is_erasure: bool) -> None:
        """Records `change`. `stored` is the redacted content; with None, it is read and masked."""

    def record_append(self, change: Change, previous: PreviousVersion, data: bytes) -> None:
        """Records that the redacted `data` was appended to `previous`."""

    async def add_deferred_content(self, path: str, data: bytes, replaced_time: float) -> None:
        """Stores the masked content of a previous version whose sealing was deferred."""

    def find_content(self, path: str, checksum: str) -> bytes | None:
        """Returns the masked content that the file at `path` had when a read gave `checksum`."""

    def find_last_path(self, path: str) -> str | None:
        """Returns the current or final path of the last file that had `path`."""

    def find_recorded_content(self, path: str, version: FileVersion) -> bytes | None:
        """Returns the content of `version`, if that is the last recorded state of `path`."""
