"""Purges this machine's derived data when another machine's tombstone is synced into the vault."""

import math
import time
from contextlib import suppress

import msgspec
import trio

from vaultfs.core.files import write_private_file
from vaultfs.core.marker import TOMBSTONE_DIRECTORY
from vaultfs.core.services import (
    BackgroundTask,
    Debounced,
    ForgetParticipant,
    ServiceGroup,
    WorkQueue,
)
from vaultfs.core.timers import DeadlineTimer
from vaultfs.forget.old_versions import erase_remotely_forgotten
from vaultfs.forget.scan import scan_vault
from vaultfs.forget.sealed_values import SealedValueSearch, erase_sealed_values
from vaultfs.forget.tombstones import (
    TombstoneFilter,
    TombstoneService,
    list_tombstones,
    notify_participants,
    read_tombstones,
)
from vaultfs.history.database import HistoryError
from vaultfs.history.service import HistoryService
from vaultfs.store.change import Change
from vaultfs.store.directory import is_private
from vaultfs.store.vault import Vault

# A sync tool may deliver the tombstone before the changed notes, so it stays active this long.
_ACTIVE_SECONDS = 3600
_NEW_TOMBSTONE_DELAY_SECONDS = 1
_CHANGED_NOTE_DELAY_SECONDS = 60


class _SeenTombstones(msgspec.Struct):
    """The content of `forget/seen.json` in the state directory."""

    format: int = 1
    since: dict[str, float] = {}  # by file name: when it was first seen, or 0 once it is inactive


class RemoteTombstoneProcessor(BackgroundTask, WorkQueue, Debounced):
    """Purges the indexes, the services' records and unreferenced sealed values. Edits no note."""

    name = "arrivals"  # a key of `waiting` in the status JSON

    def __init__(
        self,
        vault: Vault,
        tombstones: TombstoneService,
        history: HistoryService,
        services: ServiceGroup,
    ) -> None:
        self._vault = vault
        self._history = history
        self._tombstones = tombstones
        self._participants = services.select(ForgetParticipant)
        self._state_path = vault.home.state / "forget" / "seen.json"
        self._timer = DeadlineTimer()
        self._is_purging = False
        self._seen = _SeenTombstones()
        try:
            self._seen = msgspec.json.decode(self._state_path.read_bytes(), type=_SeenTombstones)
        except FileNotFoundError:  # a new state directory has nothing to purge
            self._seen.since = dict.fromkeys(list_tombstones(vault.store.directory), 0)
            with suppress(OSError):
                self._save_state()
        except ValueError:
            pass  # every tombstone counts as new
        self._is_due = bool(self._get_active() or self._list_new())
        vault.store.subscribe(self._on_change)

    def mark_processed(self, name: str) -> None:
        """Excludes a tombstone that this machine wrote."""
        self._seen.since[name] = 0
        self._save_state()

    def count_pending(self) -> int:
        return int(self._is_due or self._is_purging)

    def skip_debounce(self) -> None:
        if self._is_due or self._list_new():
            self._schedule(0)

    async def run(self) -> None:
        while True:
            if not self._is_due:
                await self._timer.wait()
            self._is_due, self._is_purging = False, True
            try:
                await self._purge()
            except BaseException:
                self._is_due = True
                raise
            finally:
                self._is_purging = False
            if self._is_due:
                await self._timer.wait()

    async def _purge(self) -> None:
        vault, start_time = self._vault, time.time()
        if new_names := self._list_new():
            self._seen.since |= dict.fromkeys(new_names, start_time)
            self._save_state()
        if not (active := self._get_active()):
            return
        tombstones, _ = read_tombstones(vault.store.directory, active)
        forgotten = TombstoneFilter(tombstones, vault.store.redactor.policy.hash_keys)
        notify_participants(self._participants, forgotten)
        await vault.index.rescan()
        await vault.index.purge()
        with suppress(HistoryError):  # `status` reports it, and the tombstone stays active
            await erase_remotely_forgotten(self._history, forgotten)
            await self._erase_sealed_values(forgotten)
        for name, since in active.items():
            self._seen.since[name] = since if start_time - since < _ACTIVE_SECONDS else 0
        self._save_state()
        expiry = min(self._get_active().values(), default=math.inf) + _ACTIVE_SECONDS
        self._timer.set(trio.current_time() + expiry - time.time() + 1)

    async def _erase_sealed_values(self, forgotten: TombstoneFilter) -> None:
        """This machine may have sealed a forgotten value itself, without syncing it."""
        with self._vault.store.committer.track_changes() as changed_paths:
            sealed = await trio.to_thread.run_sync(SealedValueSearch, self._vault)
            if names := set(filter(forgotten.contains_sealed_value, sealed.names)):
                scan = await self._vault.index.run_in_worker(scan_vault)
                placeholders = set[bytes]().union(*scan.placeholders.values())
                placeholders.update(*(attribute.placeholders for attribute in scan.attributes))
                placeholders |= self._history.archive.database.list_placeholders()
                referenced = await trio.to_thread.run_sync(sealed.resolve, placeholders)
                erase_sealed_values(self._vault, names - referenced, changed_paths)

    def _on_change(self, change: Change) -> None:
        if change.caller:
            return
        path = change.path
        if TOMBSTONE_DIRECTORY.startswith(path) or path.startswith(TOMBSTONE_DIRECTORY):
            self._tombstones.invalidate_cache()
            if self._list_new():
                self._schedule(_NEW_TOMBSTONE_DELAY_SECONDS)
        if not is_private(path) and self._get_active():
            self._schedule(_CHANGED_NOTE_DELAY_SECONDS)

    def _schedule(self, delay_seconds: float) -> None:
        self._is_due = True
        self._timer.set(trio.current_time() + delay_seconds)

    def _list_new(self) -> set[str]:
        return list_tombstones(self._vault.store.directory) - self._seen.since.keys()

    def _get_active(self) -> dict[str, float]:
        return {name: since for name, since in self._seen.since.items() if since}

    def _save_state(self) -> None:
        write_private_file(self._state_path, msgspec.json.encode(self._seen))
