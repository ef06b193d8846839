"""Schedules the rounds of sync, and handles its operations."""

import logging
import math
import random
import shutil
import time
from contextlib import suppress
from datetime import datetime

import trio
from msgspec.structs import replace

from vaultfs.core.caller import SYNC, Caller
from vaultfs.core.config import Config
from vaultfs.core.errors import NotFound, Unavailable, VaultError, from_os_error
from vaultfs.core.git import GitError
from vaultfs.core.records import RecordStore
from vaultfs.core.services import (
    BackgroundTask,
    ConfigListener,
    Diagnosis,
    DiagnosticSource,
    ForgetParticipant,
    ForgottenContent,
    Stoppable,
)
from vaultfs.core.timers import DeadlineTimer
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.sync import (
    ConfirmSyncDeletions,
    GetSyncStatus,
    RoundResult,
    RunSync,
    StartSync,
    StopSync,
    SyncStatus,
)
from vaultfs.redact.keyring import save_keyring
from vaultfs.store.change import Change
from vaultfs.store.directory import is_private
from vaultfs.store.vault import Vault
from vaultfs.sync.exclusions import is_local_only
from vaultfs.sync.merging import ScrubFactory
from vaultfs.sync.repository import Repository, SyncBlocked, run_cancellable, run_in_thread
from vaultfs.sync.rounds import BranchUpdate, ForeignRemote, Round, SyncState
from vaultfs.sync.setup import add_origin, prepare_repository, write_key_bundle
from vaultfs.sync.snapshot import MaskedCache

log = logging.getLogger(__name__)

_STATE_RECORD = "remote"
# Continuous saves postpone a commit by at most this many quiet periods.
_MAX_QUIET_PERIODS = 4
# After a failure, the delay doubles from one quiet period up to this many intervals.
_MAX_BACKOFF_INTERVALS = 4


class SyncService(BackgroundTask, Stoppable, ConfigListener, DiagnosticSource, ForgetParticipant):
    def __init__(self, vault: Vault, create_scrub: ScrubFactory) -> None:
        self._create_scrub = create_scrub
        self._vault = vault
        directory = vault.home.state / "sync"
        self._states = RecordStore(directory, SyncState)
        self._journal = RecordStore(directory, BranchUpdate)
        self._scratch_directory = directory / "git"
        shutil.rmtree(self._scratch_directory, ignore_errors=True)  # its index has note paths
        self._state = self._states.get(_STATE_RECORD)
        self._lock = trio.Lock()  # held during a round
        self._round_scope = trio.CancelScope()
        self._timer = DeadlineTimer()
        self._poll_time = 0.0
        self._first_change_time = self._last_change_time = math.inf
        self._changed_paths = {""}  # since the last commit; "" means that any can have changed
        self._head: str | None = None
        self._masked_cache: MaskedCache = {}
        self._skipped: dict[str, str] = {}
        self._error: VaultError | None = None  # of the last round
        self._failure_count = 0
        vault.store.subscribe(self._on_change)

    @property
    def is_enabled(self) -> bool:
        return self._state is not None

    async def run(self) -> None:
        while True:
            if self._get_round_time() > trio.current_time():
                self._timer.set(self._get_round_time())
                await self._timer.wait()
                continue
            with suppress(VaultError):  # `_error` has it
                await self._run_round(is_automatic=True)

    async def stop(self) -> None:
        if self._state:
            self._states.put(_STATE_RECORD, self._state)

    async def apply_config(self, config: Config) -> None:
        self._poll_time = min(self._poll_time, trio.current_time() + config.sync.interval)
        self._record_change("")

    def forget(self, forgotten: ForgottenContent) -> None:
        self._masked_cache.clear()
        self._skipped, self._changed_paths = {}, set()
        self._record_change("")
        if forgotten.paths:  # a round in progress may have read the forgotten text
            self._round_scope.cancel()

    @handles(StartSync)
    async def start_sync(self, caller: Caller, request: StartSync) -> RoundResult:
        vault = self._vault
        async with self._lock:
            state = await prepare_repository(vault.store, request.remote, request.default_branch)
            if request.passphrase is not None:
                await write_key_bundle(vault, request.passphrase)
            previous_state, keyring = self._state, vault.keyring
            self._set_state(state)
        try:
            result = await self._run_round()
        except ForeignRemote:
            self._set_state(previous_state)
            raise
        add_origin(vault.store, state)
        if request.passphrase is not None and vault.keyring == keyring:
            save_keyring(vault.home.key_file, keyring.mark_backed_up())
        return result

    @handles(RunSync)
    async def run_sync(self, caller: Caller, request: RunSync) -> RoundResult:
        return await self._run_round()

    @handles(ConfirmSyncDeletions)
    async def confirm_deletions(self, caller: Caller, request: ConfirmSyncDeletions) -> RoundResult:
        return await self._run_round(allow_deletions=True)

    @handles(StopSync)
    async def stop_sync(self, caller: Caller, request: StopSync) -> bool:
        was_enabled, self._state = self.is_enabled, None
        self._round_scope.cancel()
        async with self._lock:
            self._set_state(None)
        return was_enabled

    @handles(GetSyncStatus)
    async def handle_status(self, caller: Caller, request: GetSyncStatus) -> SyncStatus:
        return self.get_status()

    def get_status(self) -> SyncStatus:
        if not (state := self._state):
            return SyncStatus(enabled=False)
        message = self._vault.store.redactor.mask_text(str(self._error)) if self._error else None
        is_blocked = isinstance(self._error, SyncBlocked)
        delay = max(0, self._get_round_time() - trio.current_time())
        return SyncStatus(
            enabled=True,
            remote=state.remote,
            branch=state.branch,
            last_success=_format_time(state.last_success) if state.last_success else None,
            next_round=_format_time(time.time() + delay),
            uncommitted=sum(bool(path) and not is_private(path) for path in self._changed_paths),
            unpushed=self._head not in (None, state.remote_commit),
            waiting=message if is_blocked else None,
            last_error=None if is_blocked else message,
            skipped=self._skipped,
        )

    async def run_diagnostics(self) -> list[Diagnosis]:
        status = self.get_status()
        if not status.enabled:
            return []
        skipped = status.skipped and f"{len(status.skipped)} skipped: see `vaultfs sync status`"
        problem = status.waiting or status.last_error or skipped
        detail = f"last success: {status.last_success or 'never'}"
        return [Diagnosis("sync", not problem, f"{problem}; {detail}" if problem else detail)]

    def _set_state(self, state: SyncState | None) -> None:
        if state:
            self._states.put(_STATE_RECORD, state)
        else:
            self._states.delete(_STATE_RECORD)
        self._state, self._error, self._failure_count = state, None, 0

    async def _run_round(
        self, *, is_automatic: bool = False, allow_deletions: bool = False
    ) -> RoundResult:
        async with self._lock:
            if is_automatic and self._get_round_time() > trio.current_time():
                return RoundResult()  # a requested round has just run
            while state := self._state:
                if not is_automatic:  # the watcher may not have reported the last changes yet
                    self._changed_paths.add("")
                with trio.CancelScope() as self._round_scope:
                    try:
                        result = await self._run_steps(state, allow_deletions=allow_deletions)
                    except Exception as error:
                        self._record_failure(failure := _convert_error(error))
                        raise failure from None
                    self._error, self._failure_count = None, 0
                    self._schedule_poll(self._vault.config.sync.interval)
                    return replace(result, skipped=self._skipped)
            raise NotFound("sync is not enabled: run `vaultfs sync init REMOTE`")

    async def _run_steps(self, state: SyncState, *, allow_deletions: bool) -> RoundResult:
        vault, known_commit = self._vault, state.remote_commit
        with Repository(vault.store, self._scratch_directory, state.branch) as repository:
            steps = Round(
                vault,
                repository,
                state,
                self._journal,
                self._create_scrub,
                allow_deletions=allow_deletions,
            )
            try:
                await steps.finish_interrupted_update()
                async with trio.open_nursery() as nursery:
                    nursery.start_soon(steps.fetch_remote)
                    if self._changed_paths or repository.head != self._head:
                        await self._commit_changes(steps)
                await steps.exchange_commits()
                state.last_success = time.time()
            finally:
                self._head = repository.head
            if state.remote_commit != known_commit:
                await run_in_thread(self._states.put, _STATE_RECORD, state)
                with suppress(GitError):  # the next round with a commit tries again
                    await run_cancellable(repository.repack_if_needed)
        return steps.result

    async def _commit_changes(self, steps: Round) -> None:
        paths, self._changed_paths = self._changed_paths, set()
        self._first_change_time = self._last_change_time = math.inf
        try:
            await steps.commit_changes(self._masked_cache)
        except BaseException:
            self._changed_paths |= paths | {""}
            raise
        mask_text = self._vault.store.redactor.mask_text
        self._skipped = {mask_text(path): reason for path, reason in steps.result.skipped.items()}

    def _record_failure(self, error: VaultError) -> None:
        settings = self._vault.config.sync
        self._error, self._failure_count = error, self._failure_count + 1
        intervals = 1 if isinstance(error, SyncBlocked) else _MAX_BACKOFF_INTERVALS
        delay = settings.quiet * 2 ** min(self._failure_count - 1, 32)
        self._schedule_poll(min(delay, intervals * settings.interval))

    def _schedule_poll(self, delay_seconds: float) -> None:
        # The jitter keeps machines from pushing at the same moment again and again.
        self._poll_time = trio.current_time() + delay_seconds * random.uniform(0.8, 1)
        self._timer.set(self._get_round_time())

    def _get_round_time(self) -> float:
        if not self._state:
            return math.inf
        if self._error or self._first_change_time == math.inf:
            return self._poll_time
        quiet_seconds = self._vault.config.sync.quiet
        return min(
            self._last_change_time + quiet_seconds,
            self._first_change_time + _MAX_QUIET_PERIODS * quiet_seconds,
        )

    def _on_change(self, change: Change) -> None:
        if not self._state:
            return
        plugin_settings = self._vault.config.sync.plugin_settings
        for path in (change.path, change.moved_from):
            if path is None or "/.git/" in f"/{path}/":
                continue
            if change.caller is SYNC:  # if it merged a save, that save has scheduled a round
                self._changed_paths.add("")
            elif not is_local_only(path, plugin_settings=plugin_settings):
                self._record_change(path)

    def _record_change(self, path: str) -> None:
        self._changed_paths.add(path)
        self._last_change_time = trio.current_time()
        self._first_change_time = min(self._first_change_time, self._last_change_time)
        self._timer.set(self._get_round_time())


def _convert_error(error: Exception) -> VaultError:
    if isinstance(error, ExceptionGroup):
        return _convert_error(error.exceptions[0])
    if isinstance(error, GitError):
        return Unavailable(str(error))
    if isinstance(error, VaultError):
        return error
    if isinstance(error, OSError):
        return from_os_error(error)
    log.error("a sync round failed", exc_info=error)
    return VaultError("internal error: see daemon.log in the state directory")


def _format_time(timestamp: float) -> str:
    return datetime.fromtimestamp(timestamp).astimezone().isoformat(timespec="seconds")
