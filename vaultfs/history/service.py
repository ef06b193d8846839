"""The background work of the history: ingestion, external changes, redaction and retention."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress

import trio

from vaultfs.core.config import Config
from vaultfs.core.services import (
    ConfigListener,
    Diagnosis,
    DiagnosticSource,
    Startable,
    Stoppable,
    WarningSource,
)
from vaultfs.core.timers import Debouncer
from vaultfs.history.archive import Archive
from vaultfs.history.database import HistoryDatabase, HistoryError, encode_content
from vaultfs.history.external_changes import ExternalChangeScanner
from vaultfs.history.recorder import VersionRecorder
from vaultfs.history.redaction import SealedValueCopier, VersionRedactor, add_typed_prefixes
from vaultfs.history.retention import apply_retention, erase_versions
from vaultfs.redact.exemptions import is_binary, is_markdown
from vaultfs.redact.redactor import Secret
from vaultfs.store.change import Change
from vaultfs.store.maintenance import QUIET_SECONDS, MaintenanceTask
from vaultfs.store.vault import Vault

_INGEST_QUIET_SECONDS = 0.5
_INGEST_MAX_DELAY_SECONDS = 5
_HINT_DELAY_SECONDS = 0.1
_LARGE_FILE_DELAY_SECONDS = 5
_MAX_RECHECKED_VERSIONS = 50
_RETRY_SECONDS = 10
_RETENTION_SECONDS = 6 * 3600


class HistoryService(
    MaintenanceTask, Startable, Stoppable, ConfigListener, WarningSource, DiagnosticSource
):
    name = "history"

    def __init__(self, vault: Vault) -> None:
        super().__init__(vault)
        self.archive = Archive(vault.home, vault.store.workers)
        self._ingest_requested = trio.Event()
        self._ingest_debouncer = Debouncer(
            _INGEST_QUIET_SECONDS,
            lambda: self._ingest_requested.set(),
            max_delay_seconds=_INGEST_MAX_DELAY_SECONDS,
        )
        self.recorder = VersionRecorder(vault, self.archive, self._ingest_debouncer.request)
        self._scanner = ExternalChangeScanner(vault, self.archive, self.recorder)
        self._sealed_value_copier = SealedValueCopier(vault.store, self.archive)
        self._scan_lock = trio.Lock()
        self._must_check_policy = self._must_copy_sealed_values = True
        self._paths_to_redact: set[str] = set()
        self._retention_time = -math.inf
        self._size_after_retention = 0

    async def start(self) -> None:
        self._recover()
        self.vault.store.history = self.recorder
        self.vault.store.subscribe(self._on_change)

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._ingest_debouncer.run)
            nursery.start_soon(self._ingest_periodically)
            await super().run()

    async def stop(self) -> None:
        self.archive.flush()
        self.archive.close()

    async def apply_config(self, config: Config) -> None:
        self._must_check_policy, self._retention_time = True, -math.inf
        self._schedule(0)
        self._ingest_debouncer.request()

    async def get_warnings(self) -> list[str]:
        warnings = [
            f"the history was damaged and has restarted; the next forget deletes {path}"
            for path in self.archive.list_damaged_files()
        ]
        if error := self.archive.error:
            warnings.append(f"history is not being saved, but notes are: {error}")
        return warnings

    async def run_diagnostics(self) -> list[Diagnosis]:
        warnings = await self.get_warnings()
        return [
            Diagnosis("history", not warnings, "; ".join(warnings) or str(self.archive.directory))
        ]

    async def synchronize(self, *paths: str) -> HistoryDatabase:
        """Returns the database once it has every known change, and the state of `paths`.

        The path "" compares the whole vault. If the disk is full, the database lags.
        """
        self._recover()
        with suppress(OSError):  # a version then lacks its content until sealing succeeds
            await self.vault.store.deferred_sealer.seal_pending()
        for path in paths:
            self._scanner.add_hint(path)
        if self._scanner.hints or self._scan_lock.locked():
            async with self._scan_lock:
                await self._scanner.scan()
        await self.archive.flush_in_steps()
        return self.archive.database

    async def measure_size(self) -> int:
        """Returns the bytes on disk, after emptying the journal and the database's log."""
        with suppress(HistoryError):
            await self.archive.flush_in_steps()
            await self.archive.checkpoint()
        return self.archive.measure_size()

    async def redact_versions(self, known_secrets: Iterable[Secret] = ()) -> None:
        """Applies the current policy to every version, and leaves no copy of the old text."""
        store = self.vault.store
        policy_hash = store.redactor.policy.policy_hash
        await self.synchronize()
        await VersionRedactor(store, self.archive, known_secrets).redact_all()
        await self.archive.checkpoint(vacuum=True)
        self.archive.database.set_setting("policy", policy_hash)

    def erase_versions(
        self,
        *,
        file_ids: Iterable[int] = (),
        version_ids: Iterable[int] = (),
        deleted_file_ids: Iterable[int] = (),
        rewritten: Iterable[tuple[int, bytes]] = (),
        sealed_names: Iterable[str] = (),
    ) -> None:
        """Erases or rewrites versions for a forget. Idempotent. Call `purge` afterwards.

        `deleted_file_ids` are files that the forget deletes, but whose other versions stay.
        """
        if not self.archive.flush():
            self.archive.discard_pending()
        self.archive.coalesced.clear()
        self.recorder.new_secrets.clear()
        database = self.archive.database
        versions = [v for file_id in file_ids for v in database.list_versions(file_id)]
        versions += (v for id_ in version_ids for v in database.select_versions("id = ?", id_))
        with database.transaction():
            for version in filter(lambda v: v == database.list_versions(v.file_id, 1)[0], versions):
                # The file has no recorded state now, so its next state is recorded in full.
                database.execute("UPDATE files SET signature = NULL WHERE id = ?", version.file_id)
                if version.action != "delete":
                    self.recorder.signatures.pop(version.path, None)
            erase_versions(database, versions)
            for version_id, data in rewritten:
                for version in database.select_versions("id = ?", version_id):
                    database.replace_content(
                        version, encode_content(data, is_binary=False), len(data)
                    )
            for file_id in deleted_file_ids:
                for last in database.list_versions(file_id, 1):
                    if last.action != "delete":
                        database.add_version(
                            last._replace(time=time.time(), writer="forget", action="delete")
                        )
            database.execute(
                """UPDATE files SET path = (SELECT path FROM versions WHERE file_id = files.id
                ORDER BY id DESC LIMIT 1) WHERE signature IS NULL"""
            )
            database.delete_ciphertexts(sealed_names)

    async def purge(self) -> None:
        """Removes every copy of deleted data from the history's files."""
        for path in self.archive.list_damaged_files():
            path.unlink()
        await self.archive.checkpoint(vacuum=True)

    def _on_change(self, change: Change) -> None:
        store = self.vault.store
        if change.caller is None and self._scanner.add_hint(change.path, change.moved_from):
            self._schedule(_HINT_DELAY_SECONDS)
        if change.caller and change.path in self.recorder.paths_without_content:
            self._scanner.request_content(change.path)
            self._schedule(_LARGE_FILE_DELAY_SECONDS)
        if change.path in self.recorder.new_secrets:
            self._schedule(QUIET_SECONDS)
        if change.redacted or (change.caller is None and change.path.startswith(".vaultfs/sealed")):
            self._must_copy_sealed_values = True
            self._schedule(QUIET_SECONDS)
        if source := change.moved_from:
            if change.path in self.recorder.unverified_directories:
                self.recorder.unverified_directories.remove(change.path)
                self._scanner.add_hint(change.path)
                self._schedule(_HINT_DELAY_SECONDS)
            # For a directory, the policy is that of the files in it.
            kinds = store.redactor.policy.get_kinds
            is_stricter = not kinds(f"{change.path}/.md") <= kinds(f"{source}/.md")
            if is_stricter or self._is_binary_file_moved_to_note(source, change.path):
                self._paths_to_redact.add(change.path)
                self._schedule(_HINT_DELAY_SECONDS)

    def _is_binary_file_moved_to_note(self, source: str, target: str) -> bool:
        if is_markdown(target) and not is_markdown(source) and self.recorder.is_recorded(source):
            with suppress(OSError):
                return is_binary(self.vault.store.read_sample(target), source)
        return False

    def _count_unprocessed(self) -> int:
        if self.archive.error:  # `wait` must not hang on a full disk
            return 0
        work = self._scanner.hints, self._paths_to_redact, self.recorder.new_secrets
        return sum(map(len, work)) + self._must_check_policy + self._must_copy_sealed_values

    async def _process_changes(self, *, urgent: bool) -> None:
        try:
            if self._must_check_policy:
                await self._check_policy()
            if self._scanner.hints or self._paths_to_redact or self.recorder.new_secrets:
                await self._redact_moved_files(await self.synchronize())
                await self._redact_earlier_versions()
            if self._must_copy_sealed_values:
                self._must_copy_sealed_values = False
                await self._sealed_value_copier.copy_new_files()
                self._ingest_debouncer.request()  # for the checkpoint
        except HistoryError as error:
            self.archive.error = self.archive.error or str(error)
            self._schedule(_RETRY_SECONDS)

    async def _check_policy(self) -> None:
        self._recover()
        database, policy = self.archive.database, self.vault.store.redactor.policy
        if database.get_setting("policy") is None:
            database.set_setting("policy", policy.policy_hash)
        while self.archive.database.get_setting("policy") != policy.policy_hash:
            await self.redact_versions()
            policy = self.vault.store.redactor.policy
        self._must_check_policy = False

    async def _redact_moved_files(self, database: HistoryDatabase) -> None:
        """Redacts the versions of files that moved to a directory with a stricter policy."""
        moved, self._paths_to_redact = self._paths_to_redact, set()
        prefixes = tuple(f"{path}/" for path in moved)
        paths = (
            [p for p in self.recorder.signatures if f"{p}/".startswith(prefixes)] if moved else []
        )
        if file_ids := set(filter(None, map(database.find_existing_file, paths))):
            redactor = VersionRedactor(self.vault.store, self.archive, ())
            for file_id in file_ids:
                await redactor.redact_versions(database.list_versions(file_id))
            if redactor.has_changed:
                await self.archive.checkpoint(vacuum=True)

    async def _redact_earlier_versions(self) -> None:
        """Removes new secrets from the versions that hold them unlabelled or half typed."""
        store, is_changed = self.vault.store, False
        new_secrets, self.recorder.new_secrets = self.recorder.new_secrets, {}
        await self.synchronize()
        for path, secrets in new_secrets.items():
            database = self.archive.database
            versions = database.list_versions(
                database.find_existing_file(path) or 0, _MAX_RECHECKED_VERSIONS
            )
            if len(versions) > 1 and (current := await self.archive.read_content(versions[0])):
                # What the file still holds in clear is ordinary text.
                absent = [s for s in add_typed_prefixes(secrets) if s.value not in current]
                redactor = VersionRedactor(store, self.archive, absent, detect=False)
                await redactor.redact_versions(versions[1:])
                is_changed |= redactor.has_changed
        if is_changed:
            await self.archive.checkpoint(vacuum=True)

    async def _ingest_periodically(self) -> None:
        while True:
            with trio.move_on_after(_RETRY_SECONDS if self.archive.error else _RETENTION_SECONDS):
                await self._ingest_requested.wait()
            self._ingest_requested = trio.Event()
            self._recover()
            with suppress(HistoryError):  # `archive.error` reports it at the next event
                await self.archive.flush_in_steps()
                await self._apply_retention_if_due()
                await self.archive.checkpoint()
                if not self.archive.pending:
                    self.archive.error = None

    async def _apply_retention_if_due(self) -> None:
        settings, now = self.vault.config.history, trio.current_time()
        growth = self.archive.measure_size() - self._size_after_retention
        if now > self._retention_time + _RETENTION_SECONDS or growth > settings.keep_mib << 16:
            self._retention_time = now
            async with self.archive.lock:  # deleting a large content overwrites all of its pages
                await self.archive.run_in_thread(
                    lambda database: apply_retention(database, settings, time.time())
                )
            await self.archive.checkpoint()
            self._size_after_retention = self.archive.measure_size()

    def _recover(self) -> None:
        """Reopens a deleted or damaged database, and rescans the vault after lost events."""
        self.archive.open()
        if self.archive.has_lost_events and self.archive.flush():
            with suppress(HistoryError):
                self.recorder.load_signatures()
                self.archive.has_lost_events = False
                self._must_copy_sealed_values = self._must_check_policy = True
                self._scanner.add_hint("")
                self._schedule(0)
                self._ingest_debouncer.request()
