"""The history directory: its journal, its database, and recovery when either is unusable."""

import errno
import os
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from itertools import batched, islice
from pathlib import Path

import trio
from msgspec.structs import replace

from vaultfs.core.errors import VaultError
from vaultfs.core.files import make_private_directory, quarantine_file
from vaultfs.core.marker import read_vault_id
from vaultfs.core.paths import VaultPaths
from vaultfs.history.appends import plan_expansion
from vaultfs.history.database import (
    Content,
    CorruptHistory,
    HistoryDatabase,
    HistoryError,
    Version,
    checkpoint,
)
from vaultfs.history.ingestion import CoalescedContents, Ingester, encode_event_content
from vaultfs.history.journal import Event, Journal
from vaultfs.store.directory import make_os_error
from vaultfs.store.workers import WorkerPool

HISTORY_DIRECTORY = "history"
DATABASE_FILE = "versions.sqlite"
LARGE_CONTENT_BYTES = 256 << 10  # larger content is processed in a worker thread
_EVENTS_PER_TRANSACTION = 8  # about a millisecond of the daemon's thread
_CIPHERTEXTS_PER_TRANSACTION = 128
# Copying a larger file to the journal would stall the mount, so its event is journaled without
# the content. After a crash, a scan or the DeferredSealer supplies that.
_MAX_JOURNALED_BYTES = 1 << 20
_MAX_THREAD_ENCODED_BYTES = 4 << 20  # the search for placeholders holds the GIL
_MAX_PENDING_BYTES = 128 << 20
# On a disk that it shares with the vault, history leaves this much, or a tenth, for saves.
_RESERVED_BYTES = 256 << 20


class Archive:
    """Accepts events at any time. If the disk fails they wait in memory, and `error` says why."""

    def __init__(self, paths: VaultPaths, workers: WorkerPool | None = None) -> None:
        self._workers = workers
        self._paths = paths
        self.directory = paths.state / HISTORY_DIRECTORY
        self.database_path = self.directory / DATABASE_FILE
        self.coalesced = CoalescedContents()
        self.error: str | None = None
        self.pending: deque[Event] = deque()
        self._pending_bytes = 0
        self._sequence = 0
        self._unjournaled: dict[int, int] = {}  # sequence numbers by file signature
        self._journal: Journal | None = None
        self._database: HistoryDatabase | None = None
        self._shares_disk = False
        # A task holds this to write the database. Otherwise it would block the daemon's thread in
        # SQLite's busy handler while another thread writes or checkpoints.
        self.lock = trio.Lock()
        self.has_lost_events = False  # the files must be compared with the database again

    @property
    def database(self) -> HistoryDatabase:
        if self._database is None:
            raise HistoryError(f"history is unavailable: {self.error}")
        return self._database

    def open(self) -> None:
        """Opens the files, unless they are open and intact. Sets `error` on failure."""
        if self._database and not self._database.is_corrupt and self.database_path.exists():
            return
        is_corrupt = bool(self._database and self._database.is_corrupt)
        self.close()
        try:
            try:
                self._open_files(quarantine=is_corrupt)
            except CorruptHistory:
                self._open_files(quarantine=True)
        except (VaultError, OSError) as error:
            self.close()
            self.error = str(error)
        else:
            self.has_lost_events, self.error = True, None

    def _open_files(self, *, quarantine: bool) -> None:
        if not self.directory.exists() and (previous := _find_moved_history(self._paths)):
            previous.rename(self.directory)
        make_private_directory(self.directory)
        if quarantine and self.database_path.exists():
            quarantine_file(self.database_path)
            for suffix in ("-wal", "-shm"):
                Path(f"{self.database_path}{suffix}").unlink(missing_ok=True)
        if not self.database_path.exists():
            self.database_path.touch(0o600)  # SQLite gives its log the same mode
        self._database = database = HistoryDatabase(self.database_path)
        if database.get_setting("root") != os.fsencode(self._paths.root):
            with database.transaction():
                database.set_setting("root", os.fsencode(self._paths.root))
                database.set_setting("created", database.get_setting("created") or time.time())
        self._shares_disk = self.directory.stat().st_dev == self._paths.root.stat().st_dev
        self._journal = Journal(self.directory / "journal")
        applied = database.get_setting("sequence") or 0
        events = {event.sequence: event for event in (*self._journal.load_events(), *self.pending)}
        self.pending = deque(events[sequence] for sequence in sorted(events) if sequence > applied)
        self._pending_bytes = sum(map(_get_size, self.pending))
        self._sequence = max(self._sequence, applied, *events, 0)

    def close(self) -> None:
        if self._journal:
            self._journal.close()
        if self._database:
            self._database.close()
        self._journal = self._database = None

    def add(self, event: Event) -> None:
        """Never raises, because it runs inside a save."""
        if self._pending_bytes > _MAX_PENDING_BYTES and not self.flush():
            self.has_lost_events = True
            return
        event.sequence = self._sequence = max(self._sequence + 1, time.time_ns())
        self.pending.append(event)
        self._pending_bytes += _get_size(event)
        if event.append_offset or _get_size(event) <= _MAX_JOURNALED_BYTES:
            self._write_to_journal(event)
        elif event.kind != "content":
            self._unjournaled[event.signature] = event.sequence
            self._write_to_journal(replace(event, data=None))

    def is_unjournaled(self, signature: int) -> bool:
        """Whether the content of the file version with `signature` is only in memory."""
        return (
            bool(self.pending) and self._unjournaled.get(signature, 0) >= self.pending[0].sequence
        )

    def journal_version(self, signature: int) -> None:
        """Call this before a file is replaced or deleted: the vault may have the only copy."""
        if sequence := self._unjournaled.pop(signature, None):
            for event in self.pending:
                if event.sequence == sequence:
                    self._write_to_journal(event)

    def _write_to_journal(self, event: Event) -> None:
        try:
            if self._journal:
                self._check_space(_get_size(event))
                self._journal.append(event)
        except OSError as error:
            self.error = f"writing to {self.directory} failed: {error.strerror}"

    def flush(self) -> bool:
        """Moves the pending events to the database. Returns False on failure."""
        while self.pending:
            if self.pending[0].append_offset and (expand_event := self._plan_expansion()):
                self._replace_first(expand_event())
            later = enumerate(islice(self.pending, 1, None), 1)
            event_count = next((i for i, event in later if event.append_offset), len(self.pending))
            if not self._ingest(event_count):
                return False
        return True

    async def flush_in_steps(self) -> bool:
        """Like `flush`, but lets other requests run. Waits for a vacuum."""
        last_sequence = self._sequence
        async with self.lock:
            while self.pending and (first := self.pending[0]).sequence <= last_sequence:
                batch = islice(self.pending, _EVENTS_PER_TRANSACTION)
                is_slow = [_is_large(event) or bool(event.append_offset) for event in batch]
                if first.append_offset:
                    if not (expand_event := self._plan_expansion()):
                        if not self._ingest(1):
                            return False
                    elif (event := await trio.to_thread.run_sync(expand_event)) and self._is_first(
                        first
                    ):
                        self._replace_first(event)
                elif is_slow[0]:
                    await self._apply_in_thread(first)
                    if self._is_first(first) and not self._ingest(1):
                        return False
                elif not self._ingest([*is_slow, True].index(True)):
                    return False
                await trio.lowlevel.checkpoint()
        return True

    async def add_ciphertexts(self, ciphertexts: Iterable[tuple[str, bytes]]) -> None:
        """Stores sealed values in short transactions, between which other requests run."""
        async with self.lock:
            for batch in batched(ciphertexts, _CIPHERTEXTS_PER_TRANSACTION, strict=False):
                with self.database.transaction():
                    self.database.add_ciphertexts(dict(batch))
                await trio.lowlevel.checkpoint()

    async def read_content(self, version: Version) -> bytes | None:
        if version.size <= LARGE_CONTENT_BYTES:
            return self.database.read_content(version.checksum)
        return await self.run_in_thread(lambda database: database.read_content(version.checksum))

    async def run_in_thread[T](self, function: Callable[[HistoryDatabase], T]) -> T:
        """Calls `function` with a connection of its own. To write, the caller must hold `lock`."""
        path = self.database.path

        def call_function() -> T:
            with closing(HistoryDatabase(path)) as database:
                return function(database)

        return await trio.to_thread.run_sync(call_function)

    def discard_pending(self) -> None:
        self.pending.clear()
        self._pending_bytes, self.has_lost_events = 0, True
        if self._journal:
            self._journal.clear()

    async def checkpoint(self, *, vacuum: bool = False) -> None:
        """Syncs the database. With `vacuum`, no deleted byte remains in any file."""
        path = self.database.path
        async with self.lock:
            if vacuum:
                self.coalesced.clear()
                self.flush()  # which clears the journal
            is_done = await trio.to_thread.run_sync(lambda: checkpoint(path, vacuum=vacuum))
        if vacuum and not is_done:
            raise HistoryError(f"another program keeps {path} open")

    def list_damaged_files(self) -> list[Path]:
        return sorted(self.directory.glob("*.damaged-*"))

    def measure_size(self) -> int:
        """Returns the bytes that the history directory occupies."""
        size = 0
        for path in self.directory.glob("*"):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
        return size

    def _is_first(self, event: Event) -> bool:
        return bool(self.pending) and self.pending[0] is event

    def _plan_expansion(self) -> Callable[[], Event] | None:
        with suppress(HistoryError):  # `_ingest` gets the same error, and reports it
            return plan_expansion(self.database, self.pending)
        return None

    def _replace_first(self, event: Event) -> None:
        self._pending_bytes += _get_size(event) - _get_size(self.pending[0])
        self.pending[0] = event
        self.has_lost_events |= event.data is None

    async def _apply_in_thread(self, event: Event) -> None:
        """Leaves `event` pending. `_ingest` skips it or, after a failure, reports that."""
        with suppress(HistoryError, OSError):
            self._check_space(_get_size(event))
            if self._workers and _get_size(event) > _MAX_THREAD_ENCODED_BYTES:
                content = await self._workers.run(_encode_in_worker, event)
            else:
                content = await trio.to_thread.run_sync(encode_event_content, event)
            if self._is_first(event):
                await self.run_in_thread(lambda database: self._apply(database, [event], content))

    def _apply(
        self, database: HistoryDatabase, events: list[Event], first_content: Content | None = None
    ) -> None:
        """Applies each event once, even if the daemon's thread and another both call this."""
        ingester = Ingester(database, self.coalesced)
        with database.transaction():
            applied = database.get_setting("sequence") or 0
            for event in events:
                if event.sequence > applied:
                    ingester.apply(event, first_content or encode_event_content(event))
            database.set_setting("sequence", max(applied, events[-1].sequence))

    def _ingest(self, event_count: int) -> bool:
        events = list(islice(self.pending, event_count))
        byte_count = sum(map(_get_size, events))
        try:
            database = self.database
            self._check_space(byte_count)
            self._apply(database, events)
            for _ in events:
                self.pending.popleft()
            self._pending_bytes -= byte_count
            if self._journal and not self.pending:
                self._unjournaled.clear()
                self._journal.clear()
        except (HistoryError, OSError) as error:
            self.error = str(error) if self._database else self.error
            return False
        self.error = None
        return True

    def _check_space(self, byte_count: int) -> None:
        if self._shares_disk and self._journal:
            space = os.fstatvfs(self._journal.descriptor)
            reserved = min(_RESERVED_BYTES, space.f_blocks * space.f_frsize // 10)
            if space.f_blocks and space.f_bavail * space.f_frsize < reserved + byte_count:
                raise make_os_error(errno.ENOSPC, str(self.directory))


def _encode_in_worker(_: object, event: Event) -> Content | None:
    return encode_event_content(event)


def _is_large(event: Event) -> bool:
    return _get_size(event) > LARGE_CONTENT_BYTES or event.kind == "move_directory"


def _get_size(event: Event) -> int:
    return len(event.data or b"") + len(event.path)


def _find_moved_history(paths: VaultPaths) -> Path | None:
    """Returns the history of this vault at a path where it no longer is. A copy gets its own."""
    candidates = paths.state.parent.glob(f"{paths.id}-*/{HISTORY_DIRECTORY}/{DATABASE_FILE}")
    for path in sorted(candidates, key=os.path.getmtime, reverse=True):
        with suppress(VaultError), closing(HistoryDatabase(path)) as database:
            root = Path(os.fsdecode(database.get_setting("root") or b"/"))
            with suppress(VaultError, OSError):
                if root.resolve() != paths.root and read_vault_id(root) == paths.id:
                    continue
            return path.parent
    return None
