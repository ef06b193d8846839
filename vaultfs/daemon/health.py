"""Handles `status`, `wait`, `check` and `doctor`, which combine the index with every service."""

import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import msgspec
import trio

from indexer.api import Progress
from vaultfs.core.caller import Caller
from vaultfs.core.config import Config
from vaultfs.core.errors import Unavailable
from vaultfs.core.services import (
    ChangeConsumer,
    ConfigListener,
    ConsistencyChecker,
    Debounced,
    Diagnosis,
    DiagnosticSource,
    ServiceGroup,
    WarningSource,
    WorkQueue,
)
from vaultfs.history.service import HistoryService
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.daemon import (
    Added,
    AddTemplate,
    Backlog,
    Check,
    Diagnoses,
    Differences,
    Doctor,
    Health,
    Reindex,
    Rescan,
    Status,
    Wait,
)
from vaultfs.protocol.operations.links import FindLinkGaps
from vaultfs.search.link_gaps import find_link_gaps
from vaultfs.search.overview import count_hidden_notes
from vaultfs.store.adoption import add_template
from vaultfs.store.maintenance import MaintenanceTask
from vaultfs.store.secret_scan import SCAN_RESULT_FILE, count_masked_files
from vaultfs.store.vault import Vault
from vaultfs.sync.service import SyncService

_POLL_SECONDS = 0.01
# Rounds of a `wait` that may be followed by new changes. A few cover the daemon's own edits.
_MAX_WAIT_ROUNDS = 5
# How long `status` and `doctor` wait for each reply of a busy index process.
_INDEX_TIMEOUT_SECONDS = 15
_WAIT_GRACE_SECONDS = 2  # how long `wait` does so after its own timeout
_DOCTOR_WAIT_SECONDS = 5
_NOT_RESPONDING = "the index process is not responding"


class HealthService(ConfigListener):
    def __init__(
        self, vault: Vault, history: HistoryService, services: ServiceGroup, sync: SyncService
    ) -> None:
        self._history = history
        self._vault = vault
        self._services = services
        self._sync = sync
        self._config_version = 0
        # The last count of masked files, with the change sequence and config version it is for.
        self._masked_count: tuple[tuple[int, int], int] | None = None

    async def apply_config(self, config: Config) -> None:
        self._config_version += 1

    @handles(Status)
    async def get_status(self, caller: Caller, request: Status) -> Health:
        vault = self._vault
        masked = await self._count_masked_files()
        progress = await _fetch_progress(vault.index.get_progress)
        sources = self._services.select(WarningSource)
        return Health(
            **msgspec.structs.asdict(_build_backlog(progress, self._services.select(WorkQueue))),
            pid=os.getpid(),
            vault=str(vault.home.root),
            state=str(vault.home.state),
            config=str(vault.home.config_file),
            mountpoint=vault.mountpoint,
            masked=masked,
            history_bytes=await self._history.measure_size(),
            conflicts=progress.conflicts,
            problems=progress.problems,
            notices=[warning for source in sources for warning in await source.get_warnings()],
            sync=self._sync.get_status(),
        )

    @handles(Wait)
    async def wait_until_current(self, caller: Caller, request: Wait) -> Backlog:
        """Waits until nothing is pending or, if saves keep coming, until earlier ones are done."""
        deadline = trio.current_time() + request.timeout
        with trio.move_on_at(deadline + _WAIT_GRACE_SECONDS):
            backlog = await self._wait_in_rounds(deadline, vectors=not request.keyword)
            backlog.notes -= await count_hidden_notes(self._vault, caller)
            return backlog
        progress = _build_failed_progress(_NOT_RESPONDING)
        return _build_backlog(progress, self._services.select(WorkQueue))

    async def _wait_in_rounds(self, deadline: float, *, vectors: bool) -> Backlog:
        vault, queues = self._vault, self._services.select(WorkQueue)
        await vault.index.request_scan()  # the watcher may not have reported the last changes yet
        round_count = 0
        while True:
            round_count += 1
            for service in self._services.select(Debounced):
                if round_count == 1 or isinstance(service, WorkQueue):  # the mount rescans once
                    service.skip_debounce()
            with trio.move_on_at(deadline):
                await self._drain_queues()
            sequence = vault.change_sequence
            timeout = max(0, deadline - trio.current_time())
            progress = await vault.index.wait(vectors=vectors, timeout=timeout)
            if progress.found_unhinted:
                vault.store.report_external_change("")
            await self._services.flush_changes()
            if not vectors:
                progress.pending_vectors = 0
            is_idle = not (progress.pending_keywords or self._services.count_pending())
            if (is_idle and sequence == vault.change_sequence) or trio.current_time() >= deadline:
                return _build_backlog(progress, queues)
            if round_count >= _MAX_WAIT_ROUNDS and not self._find_busy_queues(-1):
                # What is pending now came from later saves, except vectors that cannot be computed.
                progress.pending_keywords = 0
                progress.pending_vectors = progress.pending_vectors if progress.degraded else 0
                return _build_backlog(progress, [])

    async def _drain_queues(self) -> None:
        """Empties the queues, then waits until the consumers have processed the queues' writes."""
        await self._wait_for_sequence(-1)
        await self._wait_for_sequence(self._vault.change_sequence)

    async def _wait_for_sequence(self, sequence: int) -> None:
        while busy_queues := self._find_busy_queues(sequence):
            for queue in busy_queues:
                if isinstance(queue, Debounced):
                    queue.skip_debounce()
            if isinstance(first := busy_queues[0], MaintenanceTask):
                await first.wait_for_run()  # it waits for the index, which can take minutes
            else:
                await trio.sleep(_POLL_SECONDS)

    def _find_busy_queues(self, sequence: int) -> list[WorkQueue]:
        """The change consumers that are behind `sequence`, and the other non-empty queues."""
        consumers = self._services.select(ChangeConsumer)
        queues = (queue for queue in self._services.select(WorkQueue) if queue not in consumers)
        return [
            *(consumer for consumer in consumers if consumer.get_processed_sequence() < sequence),
            *(queue for queue in queues if queue.count_pending()),
        ]

    @handles(Rescan)
    async def rescan(self, caller: Caller, request: Rescan) -> None:
        await self._vault.index.rescan()

    @handles(Reindex)
    async def reindex(self, caller: Caller, request: Reindex) -> None:
        await self._vault.index.rebuild()

    @handles(Check)
    async def find_differences(self, caller: Caller, request: Check) -> Differences:
        if request.fix:
            await self._vault.index.rescan()
        differences = []
        for checker in self._services.select(ConsistencyChecker):
            differences += await checker.check_consistency(fix=request.fix)
        gaps = await find_link_gaps(self._vault, caller, FindLinkGaps(orphans=False, limit=0))
        return Differences([*await self._vault.index.check(), *differences], len(gaps.unresolved))

    @handles(Doctor)
    async def run_doctor(self, caller: Caller, request: Doctor) -> Diagnoses:
        wait = partial(self._vault.index.wait, vectors=False, timeout=_DOCTOR_WAIT_SECONDS)
        progress = await _fetch_progress(wait)
        search_detail = progress.degraded or f"{progress.notes} notes"
        checks = [
            Diagnosis("search", not progress.is_broken, search_detail),
            _diagnose_masked_files(await self._count_masked_files()),
        ]
        for source in self._services.select(DiagnosticSource):
            checks += await source.run_diagnostics()
        return Diagnoses(checks)

    @handles(AddTemplate)
    async def add_template_files(self, caller: Caller, request: AddTemplate) -> Added:
        return Added(add_template(self._vault.store, caller))

    async def _count_masked_files(self) -> int | None:
        """Files with a detected value on disk, or None if the index process gave no count."""
        vault = self._vault
        version = vault.change_sequence, self._config_version
        if self._masked_count and self._masked_count[0] == version:
            return self._masked_count[1]
        with suppress(Unavailable), trio.move_on_after(_INDEX_TIMEOUT_SECONDS):
            count = await vault.index.run_in_worker(
                count_masked_files, vault.home.state / SCAN_RESULT_FILE
            )
            self._masked_count = version, count
            return count
        return None


def _diagnose_masked_files(count: int | None) -> Diagnosis:
    if count is None:
        return Diagnosis("files", False, "not scanned: no reply from the index process")
    advice = f"{count} hold a detected value on disk: run `vaultfs scan --fix`"
    return Diagnosis("files", not count, advice if count else "none holds a detected value")


async def _fetch_progress(call_index: Callable[[], Awaitable[Progress]]) -> Progress:
    """Reports a failed or hung index process as degraded search, instead of raising."""
    try:
        with trio.move_on_after(_INDEX_TIMEOUT_SECONDS):
            return await call_index()
    except Unavailable as error:
        return _build_failed_progress(str(error))
    return _build_failed_progress(_NOT_RESPONDING)


def _build_failed_progress(reason: str) -> Progress:
    return Progress(notes=0, pending_keywords=1, pending_vectors=0, degraded=reason, is_broken=True)


def _build_backlog(progress: Progress, queues: list[WorkQueue]) -> Backlog:
    waiting = {"keywords": progress.pending_keywords, "vectors": progress.pending_vectors}
    waiting |= {queue.name: count for queue in queues if (count := queue.count_pending())}
    pending = sum(waiting.values())
    return Backlog(
        notes=progress.notes,
        pending=pending,
        waiting=waiting,
        degraded=progress.degraded,
        pending_chunks=progress.pending_chunks,
    )
