"""Edits that the daemon makes unasked. They wait for a pause, and change only their own lines."""

from abc import abstractmethod
from collections.abc import Callable

import trio

from vaultfs.core.services import BackgroundTask, ChangeConsumer, Debounced
from vaultfs.core.timers import DeadlineTimer
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault

# Longer than the two seconds between Obsidian's autosaves, so typing is never interrupted.
QUIET_SECONDS = 3.0


class MaintenanceTask(BackgroundTask, ChangeConsumer, Debounced):
    """A debounced worker: runs `_process_changes` at startup and when scheduled, one at a time."""

    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self._lock = trio.Lock()  # held during a run
        self._run_ended = trio.Event()
        self._timer = DeadlineTimer()
        self._is_urgent = False
        self._processed_sequence = -1

    @abstractmethod
    def _count_unprocessed(self) -> int:
        """The amount of work for the next run."""

    @abstractmethod
    async def _process_changes(self, *, urgent: bool) -> None:
        """Unless `urgent`, defers work on files that were saved within QUIET_SECONDS."""

    async def run(self) -> None:
        self._schedule(0)
        while True:
            await self._timer.wait()
            urgent, self._is_urgent = self._is_urgent, False
            await self.refresh(urgent=urgent)

    async def refresh(self, *, urgent: bool = True) -> None:
        async with self._lock:
            sequence = self.vault.change_sequence
            try:
                await self._process_changes(urgent=urgent)
            finally:
                self._run_ended.set()
                self._run_ended = trio.Event()
            if urgent:
                self._processed_sequence = sequence

    async def wait_for_run(self) -> None:
        """Returns when the current run has ended or, if there is work, the next one."""
        if self._lock.locked():
            async with self._lock:
                return
        if self._count_unprocessed():
            await self._run_ended.wait()

    def count_pending(self) -> int:
        return self._count_unprocessed() or int(self._lock.locked())

    def skip_debounce(self) -> None:
        if self._count_unprocessed():
            # Work that no change caused, such as a new config, must count as unprocessed too.
            self._processed_sequence = min(self._processed_sequence, self.vault.change_sequence - 1)
            self._is_urgent = True
            self._schedule(0)

    def get_processed_sequence(self) -> int:
        return self._processed_sequence if self.count_pending() else self.vault.change_sequence

    def _schedule(self, delay_seconds: float) -> None:
        self._timer.set(trio.current_time() + delay_seconds)


def prepare_edit(store: Store, path: str, edit: Callable[[bytes], bytes]) -> bytes | None:
    """Returns `edit` applied to the file at `path`, or None if there is nothing to write.

    Also None if the file has a detected value in clear: writing the file would redact it.
    """
    before = store.read_raw(path)
    after = edit(before)
    if after == before or (masked := store.mask(path, after)) == before:
        return None
    return after if masked == after or store.mask(path, before) == before else None
