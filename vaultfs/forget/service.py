"""Handles preview, confirmation and crash recovery. A confirmation is one journaled transaction:

    rebuild plan, stage files -> write journal -> apply plan -> purge, verify -> delete journal

A read barrier blocks the target paths until the plan is applied. A crash before the journal is
written changes nothing. After that, the next daemon applies the plan before it serves a request.
"""

import logging
import os
import posixpath
from collections.abc import Mapping, Sequence, Set
from contextlib import ExitStack, suppress
from hashlib import sha256

import trio

from vaultfs.audit.recorder import AuditRecorder
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, Forbidden, NotFound, Unavailable
from vaultfs.core.services import (
    BackgroundTask,
    ForgetParticipant,
    ServiceGroup,
    Startable,
    WarningSource,
    WorkQueue,
)
from vaultfs.core.timers import DeadlineTimer
from vaultfs.forget.attributes import remove_attributes
from vaultfs.forget.plan import (
    Edit,
    ForgetJournal,
    JournalEntry,
    Plan,
    PlanParticipant,
    PreviewStore,
    StoredPreview,
    compute_file_checksum,
    derive_plan_name,
)
from vaultfs.forget.planning import build_plan
from vaultfs.forget.remote_tombstones import RemoteTombstoneProcessor
from vaultfs.forget.scan import is_scanned_directory
from vaultfs.forget.sealed_values import erase_sealed_values
from vaultfs.forget.selection import Selection
from vaultfs.forget.tombstones import (
    TombstoneFilter,
    TombstoneHasher,
    TombstoneService,
    notify_participants,
)
from vaultfs.forget.verification import (
    get_search_warnings,
    iter_unreachable_locations,
    verify_erasure,
)
from vaultfs.history.database import HistoryError
from vaultfs.history.service import HistoryService
from vaultfs.pages.service import PageService
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.forget import (
    ConfirmForget,
    Outcome,
    PlannedRecord,
    Preview,
    PreviewForget,
)
from vaultfs.store.preparation import redact_text
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault

log = logging.getLogger(__name__)

# Not `DAEMON`, because the link service ignores changes by that caller.
_RECOVERY_CALLER = Caller(interface="daemon", client="forget")
_MAX_COMMIT_ATTEMPTS = 3
_MAX_PLANNING_SECONDS = 600


class ForgetService(Startable, BackgroundTask, WorkQueue, WarningSource):
    """Runs one preview, confirmation or recovery at a time."""

    name = "forget"

    def __init__(
        self,
        vault: Vault,
        tombstones: TombstoneService,
        remote_tombstones: RemoteTombstoneProcessor,
        recorder: AuditRecorder,
        pages: PageService,
        history: HistoryService,
        services: ServiceGroup,
    ) -> None:
        self._vault = vault
        self._tombstones = tombstones
        self._remote_tombstones = remote_tombstones
        self._recorder = recorder
        self._pages = pages
        self._history = history
        self._services = services
        self._plan_participants = services.select(PlanParticipant)
        self._previews = PreviewStore(vault.home.state / "forget")
        self._journal = ForgetJournal(vault.home.state / "forget")
        self._lock = trio.Lock()
        self._recovery_timer = DeadlineTimer()
        self._recovered_outcomes: dict[str, Outcome] = {}  # by plan name, until a caller asks
        self._journal_error: str | None = None

    async def start(self) -> None:
        self._previews.prune()
        if self._journal.exists() and (entry := self._journal.read(self._hash_keys)):
            # A restarted index serves its stored data until it has scanned the files.
            self._vault.index.withhold(frozenset(edit.path for edit in entry.plan.edits))
            try:
                self._resume(entry)
            except Exception:
                log.exception("resuming an interrupted forget failed")  # `run` retries

    async def run(self) -> None:
        while True:
            async with self._lock:
                await self._recover()
            await self._recovery_timer.wait()

    def count_pending(self) -> int:
        return int(self._journal.exists())

    async def get_warnings(self) -> list[str]:
        warnings = [
            f"an interrupted forget was completed, with traces in: {', '.join(outcome.traces)}"
            for outcome in self._recovered_outcomes.values()
            if outcome.traces
        ]
        return [*warnings, *filter(None, [self._journal_error])]

    @handles(PreviewForget)
    async def handle_preview(self, caller: Caller, request: PreviewForget) -> Preview:
        vault, participants, intent = self._vault, self._plan_participants, request.intent
        as_owner, selection = caller.role == "owner", Selection.from_intent(intent)
        async with self._lock:
            await self._recover()
            plan = await build_plan(
                vault, self._history, participants, selection, as_owner=as_owner
            )
            subjects = set(plan.tombstone.paths)
            if intent.text:
                subjects.add(TombstoneHasher(self._hash_keys[0]).hash_text(intent.text))
            stored = StoredPreview(
                intent=intent,
                as_owner=as_owner,
                plan_checksum=plan.compute_checksum(),
                target_paths=[edit.path for edit in plan.edits],
            )
            plan_id = self._previews.add(stored, subjects)
        forgotten = TombstoneFilter([plan.tombstone], self._hash_keys)
        erased_paths = {edit.path for edit in plan.edits if edit.data is None}
        records = [r for p in participants for r in p.preview_forget(forgotten, erased_paths)]
        for attribute in plan.attributes:
            name = vault.store.redactor.mask_text(attribute.name)
            text = f"{name} of {attribute.path or '.'}"
            records.append(PlannedRecord("extended attribute", attribute.path, text))
        return Preview(
            plan=plan_id,
            notes=[edit.to_planned() for edit in plan.edits if edit.is_memory],
            others=[edit.to_planned() for edit in plan.edits if not edit.is_memory],
            sealed=len(plan.sealed_names),
            versions=plan.history.count_versions(),
            history=plan.history.unedited_files,
            left=plan.kept_files,
            unreachable=list(iter_unreachable_locations(vault)),
            records=records,
            warnings=get_search_warnings(vault, plan.verification),
        )

    @handles(ConfirmForget)
    async def handle_confirm(self, caller: Caller, request: ConfirmForget) -> Outcome:
        name = derive_plan_name(plan_id := request.plan.strip())
        with ExitStack() as barrier:
            with suppress(NotFound):  # a plan that is being recovered has no preview any more
                paths = self._previews.load(plan_id).target_paths
                barrier.enter_context(self._vault.read_barrier.block_paths(paths))
            async with self._lock:
                await self._recover()
                if name in self._recovered_outcomes:
                    return self._recovered_outcomes.pop(name)
                preview = self._previews.load(plan_id)
                try:
                    for _ in range(_MAX_COMMIT_ATTEMPTS):
                        if plan := await self._commit(name, preview, caller):
                            barrier.close()
                            return await self._purge_and_verify(plan)
                finally:
                    self._recovery_timer.set(trio.current_time())  # `run` completes a failed one
        raise Unavailable("nothing was forgotten: the plan's files keep changing")

    @property
    def _hash_keys(self) -> Sequence[bytes]:
        return self._vault.store.redactor.policy.hash_keys

    async def _commit(self, name: str, preview: StoredPreview, caller: Caller) -> Plan | None:
        """Rebuilds and applies the plan. Returns None if a target changed during planning."""
        store, selection = self._vault.store, Selection.from_intent(preview.intent)
        staged: dict[str, str] = {}
        with store.committer.track_changes() as changed_paths:
            plan = await build_plan(
                self._vault,
                self._history,
                self._plan_participants,
                selection,
                as_owner=preview.as_owner,
            )
            if plan.compute_checksum() != preview.plan_checksum:
                raise Conflict("nothing was forgotten: notes changed after the preview; repeat it")
            try:
                await _stage_edits(store, plan, staged)
                changed = (edit for edit in plan.edits if edit.path in changed_paths)
                if any(
                    compute_file_checksum(store.directory, e.path) != e.checksum for e in changed
                ):
                    return None
                entry = JournalEntry(name=name, plan=plan)
                self._journal.write(entry, self._hash_keys)
                self._apply_plan(entry, caller, staged, changed_paths)
                return plan
            finally:
                for temporary in staged.values():
                    store.discard_replacement(temporary)

    def _apply_plan(
        self,
        entry: JournalEntry,
        caller: Caller,
        staged: Mapping[str, str],
        changed_paths: Set[str],
    ) -> None:
        """Idempotent, and durable on return. It never awaits, so no request sees a partial state.

        `changed_paths` are the files that were saved since planning began.
        """
        plan, tombstone_name = entry.plan, f"{entry.name}.json"
        self._previews.drop(entry.name)
        history_failures = self._erase_versions(plan)
        remove_attributes(self._vault.store, plan.attributes)
        applied = _apply_edits(self._vault.store, plan, caller, staged)
        plan.failures = [edit.path for edit in plan.edits if edit.path not in applied]
        unplanned_paths = {*changed_paths, *plan.failures} - applied
        erase_sealed_values(self._vault, plan.sealed_names, unplanned_paths)
        plan.failures += history_failures
        self._tombstones.add(tombstone_name, plan.tombstone)
        forgotten = TombstoneFilter([plan.tombstone], self._hash_keys, applied)
        plan.failures += notify_participants(self._services.select(ForgetParticipant), forgotten)
        self._remote_tombstones.mark_processed(tombstone_name)
        self._recorder.record("forget", caller, (edit.path for edit in plan.edits))
        self._recorder.flush()  # a crash must not leave a forget out of the audit log
        entry.is_erased = True
        self._journal.write(entry, self._hash_keys)

    def _erase_versions(self, plan: Plan) -> list[str]:
        """Returns the failure, if any, which must not stop the rest of the forget."""
        try:
            self._history.erase_versions(
                file_ids=plan.history.erased_files,
                version_ids=plan.history.erased_versions,
                deleted_file_ids=plan.history.deleted_files,
                rewritten=plan.history.rewritten,
                sealed_names=plan.sealed_names,
            )
        except HistoryError as error:
            return [f"the history: {error}"]
        return []

    def _resume(self, entry: JournalEntry) -> None:
        if entry.is_erased:
            return
        plan, root = entry.plan, self._vault.store.directory
        earliest_start = plan.tombstone.time - _MAX_PLANNING_SECONDS
        files = root.iter_files(enter=is_scanned_directory) if plan.sealed_names else ()
        changed_paths = {path for path, status in files if status.st_ctime > earliest_start}
        self._apply_plan(entry, _RECOVERY_CALLER, {}, changed_paths)

    async def _recover(self) -> None:
        if not self._journal.exists():
            return
        if entry := self._journal.read(self._hash_keys):
            self._resume(entry)
            self._recovered_outcomes[entry.name] = await self._purge_and_verify(entry.plan)
            return
        self._journal_error = "the journal of an interrupted forget is unreadable: preview it again"
        await self._vault.index.purge()
        self._journal.delete()

    async def _purge_and_verify(self, plan: Plan) -> Outcome:
        index = self._vault.index
        await self._services.flush_changes()  # the mount drops its caches before the slow purge
        await index.rescan()
        index.withhold(frozenset())
        await self._pages.refresh()
        await index.purge()
        try:
            await self._history.purge()
        except HistoryError as error:
            plan.failures.append(f"the history: {error}")
        outcome = await verify_erasure(self._vault, plan)
        self._journal.delete()
        return outcome


async def _stage_edits(store: Store, plan: Plan, staged: dict[str, str]) -> None:
    """Writes new contents to temporary files, so that applying them is fast and needs no space.

    Adds each temporary path to `staged`, keyed by its target path.
    """
    for directory in {posixpath.dirname(edit.path) for edit in plan.edits}:
        if not os.access(store.directory.root / directory, os.W_OK):
            raise Forbidden(f"nothing was forgotten: directory {directory or '.'} is read-only")
    for edit in plan.edits:
        if edit.data is not None and store.exists(edit.path):
            # The remaining content is redacted, as in any save, before it reaches the journal.
            arguments = edit.path, edit.data, edit.data, True
            text = await store.workers.run_if_large(len(edit.data), redact_text, *arguments)
            edit.data = text.data
            staged[edit.path] = await trio.to_thread.run_sync(
                store.stage_replacement, edit.path, edit.data
            )


def _apply_edits(store: Store, plan: Plan, caller: Caller, staged: Mapping[str, str]) -> set[str]:
    """Returns the paths of the applied edits."""
    applied = set()
    for edit in plan.edits:
        try:
            if _apply_edit(store, edit, caller, staged.get(edit.path)):
                applied.add(edit.path)
        except OSError as error:  # the path must not be logged; the outcome reports it
            log.warning("applying a forget to a file failed: %s", error.strerror)
    for directory in plan.directories:
        with suppress(OSError):
            store.rmdir(directory, caller=caller)
    for parent in {posixpath.dirname(path) for path in (*applied, *plan.directories)}:
        with suppress(FileNotFoundError):
            store.sync(parent)
    return applied


def _apply_edit(store: Store, edit: Edit, caller: Caller, temporary: str | None) -> bool:
    """Returns False, and changes nothing, if the file has content that the user did not confirm."""
    if (checksum := compute_file_checksum(store.directory, edit.path)) != edit.checksum:
        is_written = edit.data is not None and checksum == sha256(edit.data).hexdigest()
        return checksum is None or is_written
    if edit.data is not None and not temporary:
        temporary = store.stage_replacement(edit.path, edit.data)
    store.erase(edit.path, temporary, caller=caller)
    return True
