"""Records each commit of the store, and the state of a file that another program changed."""

import logging
import os
import re
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from io import FileIO
from typing import NamedTuple

from vaultfs.core.caller import Caller
from vaultfs.core.files import FileVersion, get_content_version
from vaultfs.core.writers import AGENTS, EXTERNAL_WRITER, get_writer_name
from vaultfs.history.archive import Archive
from vaultfs.history.database import HistoryError
from vaultfs.history.ingestion import COALESCE_SECONDS
from vaultfs.history.journal import Event, EventKind
from vaultfs.redact.exemptions import is_binary, is_markdown, is_tool_state
from vaultfs.redact.redactor import Redaction, Secret
from vaultfs.store.change import Change
from vaultfs.store.packs import Ciphertexts
from vaultfs.store.preparation import MAX_TRACKED_SECRETS
from vaultfs.store.previous_version import PreviousVersion
from vaultfs.store.reader import MAX_TEXT_BYTES, read_file_sample
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault
from vaultfs.store.workers import MAX_INLINE_BYTES

log = logging.getLogger(__name__)

BASELINE_WRITER = "original"  # of a file that is older than the history
_MIN_BULK_MOVE_FILES = 100
MAX_SAVE_PATH_BYTES = 1 << 20
# Each edit of an agent is deliberate, so only the saves of one command coalesce.
_AGENT_COALESCE_SECONDS = 1
_IGNORED_DIRECTORY = re.compile(r"^\.vaultfs/|(?:^|/)\.(?:git|hg|jj|svn|stversions)/")
_TEMPORARY_NAME = re.compile(
    r"""(?: ~ | \.(?:sw[a-p]|swx|kate-swp|crswap) | \.te?mp(?:[._-][\w.-]*)? | ___jb_\w+
          | \.(?:db|sqlite3?)-(?:journal|wal|shm) )\Z
      | (?:^|/) (?: 4913 | \#[^/]*\# | \.\#[^/]* | \.goutputstream-\w+ | \.DS_Store )\Z""",
    re.VERBOSE,
)


def compute_signature(status: os.stat_result) -> int:
    """Changes when a file's content does, and survives a rename."""
    return hash(get_content_version(status))


def is_ignored_directory(path: str) -> bool:
    return _IGNORED_DIRECTORY.search(f"{path}/") is not None


class FileState(NamedTuple):
    status: os.stat_result
    is_binary: bool
    data: bytes | None = None  # masked; None if it exceeds a limit
    ciphertexts: Ciphertexts | None = None


def read_file_state(
    store: Store, path: str, max_text_bytes: int, max_binary_bytes: int
) -> FileState:
    """Reads and masks a stored file. A worker thread or process may call it."""
    with FileIO(store.directory.open(path)) as file:
        status = os.fstat(file.fileno())
        binary = not is_markdown(path) and is_binary(read_file_sample(file.fileno()), path)
        if status.st_size > (max_binary_bytes if binary else max_text_bytes):
            return FileState(status, binary)
        data = file.readall()
        is_clean = store.scan_cache.has_file(store.redactor, path, os.fstat(file.fileno()))
    if binary or is_clean or store.is_exempt(path, data):
        return FileState(status, binary, data)
    data, secrets = store.detect(data, path)
    # Sealing them in the vault would add files to it although nobody saved.
    values = {secret.name: secret.value for secret in secrets}
    return FileState(status, binary, data, store.sealed.encrypt_all(values))


class VersionRecorder:
    """Implements `store.VersionHistory`. No method raises, so history never fails a save."""

    def __init__(self, vault: Vault, archive: Archive, on_event: Callable[[], None]) -> None:
        self._vault = vault
        self._store = vault.store
        self._archive = archive
        self._on_event = on_event
        self._mask_name = lru_cache(256)(lambda name: vault.store.redactor.mask_text(name))
        self.signatures: dict[str, int] = {}  # of each file's last recorded state, by path
        self.paths_without_content: set[str] = set()
        # Moved in bulk, so a scan must still compare their files with the recorded state.
        self.unverified_directories: set[str] = set()
        # By path: values that a save redacted, which its earlier versions can hold undetected.
        self.new_secrets: dict[str, set[Secret]] = {}
        self._created_time = time.time()
        self._deferred_path: str | None = None  # of the version that the current commit replaces

    def load_signatures(self) -> None:
        """Reads the recorded state of each file from the database. Raises HistoryError."""
        database = self._archive.database
        rows = database.execute("SELECT path, signature FROM files WHERE signature NOT NULL")
        self.signatures = {os.fsdecode(path): signature for path, signature in rows}
        versions = database.select_versions("checksum IS NULL")
        latest = (
            database.list_versions(file_id, 1)[0] for file_id in {v.file_id for v in versions}
        )
        self.paths_without_content = {
            version.path
            for version in latest
            if not version.checksum and version.action != "delete"
        }
        self._created_time = database.get_setting("created")

    def is_recorded(self, path: str) -> bool:
        """False for temporary files and for tool state, which can hold credentials in clear."""
        if is_markdown(path):
            return "." not in path[:-3] or not _IGNORED_DIRECTORY.search(path)
        if _IGNORED_DIRECTORY.search(path) or _TEMPORARY_NAME.search(path) or is_tool_state(path):
            return False
        return not self._store.is_obsidian_config(path.partition("/")[0])

    def is_current(self, path: str, status: os.stat_result | None) -> bool:
        """Whether the last recorded state of `path` is the entry `status`."""
        if status is None or not stat.S_ISREG(status.st_mode):
            return path not in self.signatures
        return self.signatures.get(path) == compute_signature(status)

    def prepare_commit(self, change: Change, previous: PreviousVersion | None) -> None:
        self._deferred_path = None
        try:
            if previous and (previous.is_sealing_deferred or self._try_defer(previous)):
                self._observe_without_content(previous.path, previous.status)
                self._deferred_path = previous.path
            elif previous and previous.is_file:
                self.observe(previous.path, previous.status, needs_content=True)
                self._archive.journal_version(compute_signature(previous.status))
            if change.moved_from and not self._list_bulk_move(change.moved_from, change.path):
                for path, status in self._list_files(change.moved_from):
                    if self.is_recorded(change.path) and self.needs_worker(path, status):
                        self._observe_without_content(path, status)
                    else:
                        self.observe(path, status, needs_content=not self.is_recorded(change.path))
        except Exception as error:
            self._report_failure(error)

    def _try_defer(self, previous: PreviousVersion) -> bool:
        """Has a large version that the history lacks kept as a hard link, to be copied later."""
        store, path, status = self._store, previous.path, previous.status
        if status.st_size <= MAX_SAVE_PATH_BYTES or previous.is_changed_in_place:
            return False
        is_stored = self.is_current(path, status) and not (
            path in self.paths_without_content
            or self._archive.is_unjournaled(compute_signature(status))
        )
        if is_stored or not self.is_recorded(path):
            return False
        binary = is_binary(store.read_sample(path), path)
        limit = self._get_attachment_limit() if binary else MAX_TEXT_BYTES
        return status.st_size <= limit and store.deferred_sealer.try_defer(path)

    def record_commit(self, change: Change, stored: Redaction | None, *, is_erasure: bool) -> None:
        try:
            assert change.caller
            if change.moved_from:
                self._record_rename(change.moved_from, change.path, change.caller)
                if secrets := self.new_secrets.pop(change.moved_from, None):
                    self.new_secrets.setdefault(change.path, set()).update(secrets)
            elif change.path in self.signatures or self.is_recorded(change.path):
                data = stored.data if stored else None
                self._record_save(change.path, change.caller, data, is_erasure=is_erasure)
            if stored and 0 < len(stored.secrets) <= MAX_TRACKED_SECRETS:
                self.new_secrets.setdefault(change.path, set()).update(stored.secrets)
        except Exception as error:
            self._report_failure(error)

    def record_append(self, change: Change, previous: PreviousVersion, data: bytes) -> None:
        path = change.path
        if path not in self.signatures or path in self.paths_without_content:
            return self.record_commit(change, None, is_erasure=False)
        try:
            assert change.caller
            event = self._create_caller_event("write", path, change.caller)
            _set_state(event, FileState(self._store.directory.stat(path), is_binary=False))
            if event.size != previous.status.st_size + len(data):  # another program wrote too
                return self.record_commit(change, None, is_erasure=False)
            event.data, event.append_offset = data, previous.status.st_size
            self.add(event)
        except Exception as error:
            self._report_failure(error)

    async def add_deferred_content(self, path: str, data: bytes, replaced_time: float) -> None:
        event = self.create_event("content", path, EXTERNAL_WRITER, 0)
        event.data, event.size, event.time = data, len(data), replaced_time
        event.is_binary = is_binary(data, path)
        self._archive.add(event)
        self._on_event()
        await self._archive.flush_in_steps()  # the journal omits large content

    def find_content(self, path: str, checksum: str) -> bytes | None:
        with suppress(HistoryError):
            self._archive.flush()
            database = self._archive.database
            if file_id := database.find_file(path):
                data = self._archive.coalesced.get(file_id, checksum)
                if database.select_versions("checksum = ? AND file_id = ?", checksum, file_id):
                    data = database.read_content(checksum)
                return data and self._store.mask(path, data)
        return None

    def find_last_path(self, path: str) -> str | None:
        with suppress(HistoryError, UnicodeEncodeError):
            self._archive.flush()
            database = self._archive.database
            if file_id := database.find_file(path):
                return database.list_versions(file_id, 1)[0].path
        return None

    def find_recorded_content(self, path: str, version: FileVersion) -> bytes | None:
        with suppress(HistoryError):
            if self.signatures.get(path) == hash(version) and self._archive.flush():
                database = self._archive.database
                if file_id := database.find_existing_file(path):
                    return database.read_content(database.list_versions(file_id, 1)[0].checksum)
        return None

    def observe(self, path: str, status: os.stat_result, *, needs_content: bool = False) -> None:
        """Records the file at `path` as an external change, unless this state is recorded.

        With `needs_content`, also stores a large file that was recorded without its content.
        """
        if self.is_current(path, status):
            if not (needs_content and path in self.paths_without_content):
                return
        elif not self.is_recorded(path):
            return
        with suppress(FileNotFoundError, PermissionError):
            state = read_file_state(self._store, path, MAX_TEXT_BYTES, self._get_attachment_limit())
            if state.data is not None or not self.is_current(path, state.status):
                self.add(self.create_external_event(path, EXTERNAL_WRITER, state))

    def needs_worker(self, path: str, status: os.stat_result) -> bool:
        """Whether masking the file would take too long for the daemon's thread."""
        store = self._store
        return (
            MAX_INLINE_BYTES < status.st_size <= MAX_TEXT_BYTES
            and not store.scan_cache.has_file(store.redactor, path, status)
            and not store.is_exempt(path, store.read_sample(path))
        )

    def _observe_without_content(self, path: str, status: os.stat_result) -> None:
        """Like `observe`. The content follows from the DeferredSealer, or from the next scan."""
        if self.is_recorded(path) and not self.is_current(path, status):
            state = FileState(status, is_binary=False)
            self.add(self.create_external_event(path, EXTERNAL_WRITER, state))

    def create_external_event(self, path: str, writer: str, state: FileState) -> Event:
        event = self.create_event("write", path, writer, COALESCE_SECONDS)
        _set_state(event, state)
        event.time = min(event.time, state.status.st_ctime)
        if path not in self.signatures and state.status.st_ctime < self._created_time:
            event.kind, event.writer = "baseline", BASELINE_WRITER
            event.time = min(event.time, state.status.st_mtime)
        return event

    def create_event(
        self, kind: EventKind, path: str, writer: str, coalesce_seconds: float
    ) -> Event:
        return Event(
            kind=kind,
            path=os.fsencode(path),
            time=time.time(),
            writer=writer,
            coalesce_seconds=coalesce_seconds,
        )

    def add(self, event: Event) -> None:
        path = os.fsdecode(event.path)
        self._store.read_versions.retain_content(path)  # an external change is about to hide it
        lacks_content = event.data is None and event.kind != "delete"
        if event.kind == "move":
            event.signature = self.signatures.pop(source := os.fsdecode(event.source))
            lacks_content = source in self.paths_without_content
            self.paths_without_content.discard(source)
        if event.kind == "delete":
            del self.signatures[path]
        else:
            self.signatures[path] = event.signature
        if lacks_content:
            self.paths_without_content.add(path)
        else:
            self.paths_without_content.discard(path)
        self._archive.add(event)
        self._on_event()

    def _create_caller_event(self, kind: EventKind, path: str, caller: Caller) -> Event:
        writer = self._mask_name(get_writer_name(caller))
        if caller.interface in ("cli", "mcp", "web"):
            return self.create_event(kind, path, writer, 0)
        is_agent_edit = caller.interface == "mount" and writer in AGENTS
        seconds = _AGENT_COALESCE_SECONDS if is_agent_edit else COALESCE_SECONDS
        event = self.create_event(kind, path, writer, seconds)
        event.is_previous_deferred = path == self._deferred_path
        return event

    def _record_save(
        self, path: str, caller: Caller, data: bytes | None, *, is_erasure: bool = False
    ) -> None:
        status = self._store.directory.stat_or_none(path)
        if status is None or not stat.S_ISREG(status.st_mode):
            if path in self.signatures:
                self.add(self._create_caller_event("delete", path, caller))
            return
        event = self._create_caller_event("write", path, caller)
        # Larger content is copied in the background, or before a change destroys it.
        max_binary_bytes = min(MAX_SAVE_PATH_BYTES, self._get_attachment_limit())
        if data is None or len(data) != status.st_size:
            max_text_bytes = 0 if self.needs_worker(path, status) else MAX_SAVE_PATH_BYTES
            state = read_file_state(self._store, path, max_text_bytes, max_binary_bytes)
        else:
            binary = is_binary(data, path)
            fits = len(data) <= (max_binary_bytes if binary else MAX_SAVE_PATH_BYTES)
            state = FileState(status, binary, data if fits else None)
        _set_state(event, state)
        if is_erasure:
            event.kind = "baseline"
        self.add(event)

    def _record_rename(self, source: str, target: str, caller: Caller) -> None:
        if source == target:
            return
        if old_paths := self._list_bulk_move(source, target):
            self._record_bulk_move(source, target, old_paths, caller)
            return
        for new_path, _ in self._list_files(target):
            old_path = source + new_path[len(target) :]
            if old_path not in self.signatures:
                if self.is_recorded(new_path):
                    self._record_save(new_path, caller, None)
            elif self.is_recorded(new_path):
                event = self._create_caller_event("move", new_path, caller)
                event.source = os.fsencode(old_path)
                self.add(event)
            else:
                self.add(self._create_caller_event("delete", old_path, caller))

    def _list_bulk_move(self, source: str, target: str) -> list[str]:
        """Returns the recorded paths below `source`, if they are too many for an event each."""
        if source in self.signatures:
            return []
        status = self._store.directory.stat_or_none(source) or self._store.directory.stat(target)
        if not stat.S_ISDIR(status.st_mode):
            return []
        if not all(self.is_recorded(f"{directory}/file") for directory in (source, target)):
            return []
        prefix = f"{source}/"
        paths = [path for path in self.signatures if path.startswith(prefix)]
        return paths if len(paths) >= _MIN_BULK_MOVE_FILES else []

    def _record_bulk_move(
        self, source: str, target: str, old_paths: list[str], caller: Caller
    ) -> None:
        for old_path in old_paths:
            new_path = target + old_path[len(source) :]
            self.signatures[new_path] = self.signatures.pop(old_path)
            if old_path in self.paths_without_content:
                self.paths_without_content.remove(old_path)
                self.paths_without_content.add(new_path)
        event = self._create_caller_event("move_directory", target, caller)
        event.source = os.fsencode(source)
        self._archive.add(event)
        self.unverified_directories.add(target)
        self._on_event()

    def _list_files(self, path: str) -> list[tuple[str, os.stat_result]]:
        """Returns the regular file at `path`, or the regular files below it."""
        directory = self._store.directory
        status = None if is_ignored_directory(path.rpartition("/")[0]) else directory.stat(path)
        if status and stat.S_ISDIR(status.st_mode):
            return list(directory.iter_files(path))
        return [(path, status)] if status and stat.S_ISREG(status.st_mode) else []

    def _get_attachment_limit(self) -> int:
        return self._vault.config.history.attachment_mib << 20

    def _report_failure(self, error: Exception) -> None:
        if not isinstance(error, OSError):  # its message would contain a path
            log.exception("recording a change failed")
        self._archive.has_lost_events = True
        self._on_event()


def _set_state(event: Event, state: FileState) -> None:
    status, event.is_binary, event.data, ciphertexts = state
    event.signature, event.size = compute_signature(status), status.st_size
    event.mode, event.ciphertexts = stat.S_IMODE(status.st_mode), ciphertexts or {}
