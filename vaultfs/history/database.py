"""The version store: one SQLite database with compressed, deduplicated contents."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from compression import zstd
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from vaultfs.core.errors import Unavailable, reject_newer_format
from vaultfs.notes.saving import compute_checksum
from vaultfs.protocol.operations.history import VersionAction
from vaultfs.redact.placeholder import find_placeholders

FORMAT = 1
_BUSY_TIMEOUT_SECONDS = 60
_SCHEMA = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
-- A file keeps its id when it is moved. `signature` is NULL once it is deleted.
CREATE TABLE files (id INTEGER PRIMARY KEY AUTOINCREMENT, path BLOB NOT NULL, signature INTEGER);
CREATE INDEX files_by_path ON files (path);
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT, file_id INTEGER NOT NULL, path BLOB NOT NULL,
    time REAL NOT NULL, writer TEXT NOT NULL, action TEXT NOT NULL, checksum TEXT,
    size INTEGER NOT NULL, mode INTEGER NOT NULL, is_coalesced INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX versions_by_file ON versions (file_id);
CREATE INDEX versions_by_path ON versions (path);
CREATE INDEX versions_by_checksum ON versions (checksum);
CREATE TABLE contents (
    checksum TEXT PRIMARY KEY, is_binary INTEGER NOT NULL, stored_bytes INTEGER NOT NULL,
    placeholders BLOB, data BLOB NOT NULL
);
CREATE INDEX contents_by_size ON contents (checksum, is_binary, stored_bytes);
CREATE TABLE sealed_values (name TEXT PRIMARY KEY, ciphertext BLOB NOT NULL) WITHOUT ROWID;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
# An SQL condition on `versions`: the row describes a file as it is in the vault now.
IS_CURRENT = """(action != 'delete' AND NOT EXISTS (
    SELECT 1 FROM versions AS later
    WHERE later.file_id = versions.file_id AND later.id > versions.id
))"""


class HistoryError(Unavailable):
    """The database cannot be read or written."""


class Version(NamedTuple):
    """A file's state after one change. A deletion has the content that was deleted."""

    id: int
    file_id: int
    path: str
    time: float
    writer: str
    action: VersionAction
    checksum: str | None  # None if the content was not kept
    size: int
    mode: int
    is_coalesced: bool = False  # its successor contains it, so the next change deletes it


class Content(NamedTuple):
    """A row of `contents`."""

    checksum: str
    is_binary: bool
    stored_bytes: int
    placeholders: bytes | None  # separated by NUL
    data: bytes


def encode_content(data: bytes, *, is_binary: bool) -> Content:
    compressed = zstd.compress(data)
    placeholders = b"" if is_binary else b"\0".join(find_placeholders(data))
    checksum = compute_checksum(data)
    return Content(checksum, is_binary, len(compressed), placeholders or None, compressed)


class HistoryDatabase:
    """One connection, for one thread. Every method raises HistoryError on failure."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_corrupt = False
        with self._convert_errors():
            self._connection = sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, autocommit=True)
        try:
            self._initialize()
        except BaseException:
            self.close()
            raise

    def _initialize(self) -> None:
        stored_format = self.query_value("PRAGMA user_version")
        reject_newer_format({"format": stored_format}, FORMAT, self.path)
        if not stored_format:
            self.execute("PRAGMA auto_vacuum = FULL")
            self.execute("PRAGMA journal_mode = WAL")
        # A checkpoint calls fsync, so it runs in a worker thread instead of in a commit.
        for setting in ("synchronous = NORMAL", "wal_autocheckpoint = 0", "secure_delete = ON"):
            self.execute(f"PRAGMA {setting}")
        if not stored_format:
            with self._convert_errors():
                self._connection.executescript(_SCHEMA)

    def close(self) -> None:
        self._connection.close()

    def execute(self, statement: str, *parameters: object) -> list[Any]:
        with self._convert_errors():
            return self._connection.execute(statement, parameters).fetchall()

    def query_value(self, statement: str, *parameters: object) -> Any:
        """Returns the first column of the first row, or None."""
        rows = self.execute(statement, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.execute("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.execute("ROLLBACK")

    def get_setting(self, name: str) -> Any:
        return self.query_value("SELECT value FROM settings WHERE name = ?", name)

    def set_setting(self, name: str, value: object) -> None:
        self.execute("REPLACE INTO settings VALUES (?, ?)", name, value)

    def select_versions(self, clauses: str, *parameters: object) -> list[Version]:
        """`clauses` is the SQL that follows WHERE."""
        rows = self.execute(f"SELECT * FROM versions WHERE {clauses}", *parameters)
        return [Version(row[0], row[1], os.fsdecode(row[2]), *row[3:]) for row in rows]

    def list_versions(self, file_id: int, limit: int = -1) -> list[Version]:
        """Returns the versions of a file, newest first."""
        return self.select_versions("file_id = ? ORDER BY id DESC LIMIT ?", file_id, limit)

    def find_existing_file(self, path: str) -> int | None:
        statement = "SELECT id FROM files WHERE path = ? AND signature NOT NULL"
        file_id: int | None = self.query_value(statement, os.fsencode(path))
        return file_id

    def find_current(self, path: bytes) -> Version | None:
        clauses = """file_id = (SELECT id FROM files WHERE path = ? AND signature NOT NULL)
            ORDER BY id DESC LIMIT 1"""
        return next(iter(self.select_versions(clauses, path)), None)

    def find_last_at(self, path: str) -> Version | None:
        """Returns the newest version that had `path`. Its file may have moved since."""
        versions = self.select_versions("path = ? ORDER BY id DESC LIMIT 1", os.fsencode(path))
        return next(iter(versions), None)

    def find_file(self, path: str) -> int | None:
        """Returns the file that has `path`, or else the last one that had it."""
        if file_id := self.find_existing_file(path):
            return file_id
        return version.file_id if (version := self.find_last_at(path)) else None

    def add_version(self, version: Version) -> None:
        """Assigns a new id, and ignores `version.id`."""
        row = version.file_id, os.fsencode(version.path), *version[3:]
        self.execute("INSERT INTO versions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)

    def delete_versions(self, versions: Sequence[Version]) -> None:
        """Also deletes the contents and files that only `versions` refer to."""
        for version in versions:
            self.execute("DELETE FROM versions WHERE id = ?", version.id)
        self.delete_unused_contents(version.checksum for version in versions)
        for file_id in {version.file_id for version in versions}:
            self.execute(
                "DELETE FROM files WHERE id = ?1 "
                "AND NOT EXISTS (SELECT 1 FROM versions WHERE file_id = ?1)",
                file_id,
            )

    def add_content(self, content: Content) -> str:
        self.execute("INSERT OR IGNORE INTO contents VALUES (?, ?, ?, ?, ?)", *content)
        return content.checksum

    def read_compressed(self, checksum: str | None) -> bytes | None:
        statement = "SELECT data FROM contents WHERE checksum = ?"
        data: bytes | None = self.query_value(statement, checksum)
        return data

    def read_content(self, checksum: str | None) -> bytes | None:
        data = self.read_compressed(checksum)
        with self._convert_errors():
            return None if data is None else zstd.decompress(data)

    def replace_content(self, version: Version, content: Content, size: int) -> None:
        """Replaces the text of one version. `size` is that of the new text."""
        checksum = self.add_content(content)
        statement = "UPDATE versions SET checksum = ?, size = ? WHERE id = ?"
        self.execute(statement, checksum, size, version.id)
        self.delete_unused_contents([version.checksum])

    def delete_unused_contents(self, checksums: Iterable[str | None]) -> None:
        for checksum in set(checksums):
            self.execute(
                "DELETE FROM contents WHERE checksum = ?1 "
                "AND NOT EXISTS (SELECT 1 FROM versions WHERE checksum = ?1)",
                checksum,
            )

    def list_placeholders(self) -> set[bytes]:
        """Returns the placeholders of all versions."""
        rows = self.execute(
            "SELECT DISTINCT placeholders FROM contents WHERE placeholders NOT NULL"
        )
        return {placeholder for (joined,) in rows for placeholder in joined.split(b"\0")}

    def add_ciphertexts(self, ciphertexts: Mapping[str, bytes]) -> None:
        for name, ciphertext in ciphertexts.items():
            self.execute("INSERT OR IGNORE INTO sealed_values VALUES (?, ?)", name, ciphertext)

    def read_ciphertexts(self, name_prefix: str = "") -> dict[str, bytes]:
        statement = "SELECT * FROM sealed_values WHERE name BETWEEN ?1 AND ?1 || '~'"
        return dict(self.execute(statement, name_prefix))

    def delete_ciphertexts(self, names: Iterable[str]) -> None:
        for name in names:
            self.execute("DELETE FROM sealed_values WHERE name = ?", name)

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zstd.ZstdError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self.is_corrupt = True
                raise CorruptHistory(f"{self.path} is damaged: {error}") from None
            raise HistoryError(f"accessing {self.path} failed: {error}") from None


class CorruptHistory(HistoryError):
    """The file is not a valid database."""


def checkpoint(path: Path, *, vacuum: bool = False) -> bool:
    """Syncs the database and empties its log. Returns False if a reader still uses the log.

    `vacuum` rebuilds the file: `secure_delete` leaves copies of rows that moved between pages.
    """
    with closing(HistoryDatabase(path)) as database:
        if vacuum:
            database.execute("VACUUM")
        else:
            database.execute("PRAGMA busy_timeout = 0")
        return not database.query_value("PRAGMA wal_checkpoint(TRUNCATE)")
