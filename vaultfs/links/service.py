"""Link maintenance: repairs links after a plain rename, and stamps superseded notes."""

import logging
import stat
from functools import partial
from typing import NamedTuple

import trio

from indexer.note.paths import is_hidden, is_note
from vaultfs.core.caller import DAEMON
from vaultfs.core.services import ConsistencyChecker, Flushable, ForgetParticipant, ForgottenContent
from vaultfs.links.comments import StampComments
from vaultfs.links.consistency import (
    compute_affected_stamps,
    compute_all_stamps,
    find_inconsistencies,
)
from vaultfs.links.move import apply_edits, make_link_edits
from vaultfs.links.rewrites import compute_repairs
from vaultfs.notes.note_editor import NoteEditError
from vaultfs.notes.stamp import apply_stamp
from vaultfs.store.change import Change
from vaultfs.store.maintenance import QUIET_SECONDS, MaintenanceTask, prepare_edit
from vaultfs.store.vault import Vault

log = logging.getLogger(__name__)

_DEBOUNCE_SECONDS = 0.25
# Loading stamps makes the index read the changed notes, so a slow load delays the next one.
_LOAD_DELAY_FACTOR, _MAX_LOAD_DELAY_SECONDS = 9, 30
_MAX_FLUSHED_NOTES = 16


class _Rename(NamedTuple):
    to: str
    time: float
    is_directory: bool
    is_by_agent: bool = False


class LinkService(MaintenanceTask, Flushable, ConsistencyChecker, ForgetParticipant):
    name = "links"

    def __init__(self, vault: Vault) -> None:
        super().__init__(vault)
        # Only saves made through this daemon, or two machines would edit the same note.
        self._saved: set[str] = set()
        self._fresh: set[str] = set()  # the subset saved by the running command
        self._renames: dict[str, _Rename] = {}  # by the old path
        self._moved_by_command: dict[tuple[str, str], float] = {}
        self._directory_moved = False
        self._in_use: dict[str, float] = {}  # when an editor or a sync tool last changed a note
        self._comments = StampComments(vault)
        self._unread: set[str] | None = None  # notes that may have a new stamp; None for all
        self._load_at = 0.0
        self._forget_count = 0
        vault.store.subscribe(self._on_change)

    def _count_unprocessed(self) -> int:
        unread = self._unread != set()
        return len(self._saved) + len(self._renames) + unread

    async def check_consistency(self, *, fix: bool) -> list[str]:
        await self.refresh()
        differences = await self.vault.index.query_graph(find_inconsistencies)
        async with self._lock:
            if fix:
                await self._comments.restore(None, ())
            restrictions = self.vault.agent_restrictions
            stamps = await self.vault.index.query_graph(compute_all_stamps, restrictions)
            for path, targets in stamps.items():
                data = self._with_stamp(path, targets)
                if data is not None and not (fix and self._write(path, data, targets)):
                    differences.append(
                        f"{path}: `status` and `superseded_by` differ from the links;"
                        " run `vaultfs check --fix`"
                    )
                await trio.lowlevel.checkpoint()
        return differences

    async def flush_changes(self) -> None:
        """Updates the stamps before a command that supersedes or deletes a note returns."""
        fresh, self._fresh = self._fresh, set()
        if len(fresh) <= _MAX_FLUSHED_NOTES and any(map(self._may_affect_stamps, fresh)):
            await self.refresh(urgent=False)

    def forget(self, forgotten: ForgottenContent) -> None:
        self._forget_count += 1
        self._comments.clear()
        self._unread = None
        self._schedule(0)

    def schedule_repair(self, source: str, target: str) -> None:
        """Repairs the links to a file that a command moved without editing them."""
        if not is_hidden(source):
            self._renames[source] = _Rename(target, trio.current_time(), False)
            self._schedule(_DEBOUNCE_SECONDS)

    def _on_change(self, change: Change) -> None:
        if change.caller is DAEMON and not change.moved_from:
            return
        now = trio.current_time()
        move = change.moved_from or "", change.path
        if not change.caller and self._moved_by_command.pop(move, None) is not None:
            return  # the watcher's event for our own move is no editor activity
        notes = [path for path in (change.path, change.moved_from) if path and is_note(path)]
        if change.caller:
            self._saved.update(notes)
        if not change.path or (change.moved_from and self._is_directory(change.path)):
            self._unread = None
        elif self._unread is not None and (change.moved_from or not change.caller):
            self._unread.update(notes)
        by_command = change.caller is not None and change.caller.interface != "mount"
        if by_command:
            self._fresh.update(notes)
            if change.moved_from:
                self._moved_by_command[move] = now
        else:
            self._in_use.update(dict.fromkeys(notes, now))
        if change.moved_from and not is_hidden(change.moved_from):
            is_directory = self._is_directory(change.path)
            self._directory_moved |= is_directory and change.caller is not None
            if is_directory or not by_command:
                is_by_agent = self._is_restricted_rename(change)
                if is_by_agent and change.caller:
                    # Its event can arrive after the repair, and would count as the owner's move.
                    self._moved_by_command[move] = now
                self._renames[change.moved_from] = _Rename(
                    change.path, now, is_directory, is_by_agent
                )
        self._schedule(_DEBOUNCE_SECONDS)

    def _is_restricted_rename(self, change: Change) -> bool:
        restrictions, caller = self.vault.agent_restrictions, change.caller
        if not restrictions:
            return False
        if not caller:  # the watcher also reports the renames on the mount
            pending = self._renames.get(change.moved_from or "")
            return bool(pending and pending.is_by_agent)
        if caller.interface == "mount":
            return restrictions.applies_to(caller.pid or 0)
        return caller.restrictions is not None

    async def _process_changes(self, *, urgent: bool) -> None:
        try:
            now = trio.current_time()
            quiet_since = now - (0 if urgent else QUIET_SECONDS)
            self._in_use = _filter_since(self._in_use, quiet_since)
            self._moved_by_command = _filter_since(self._moved_by_command, now - QUIET_SECONDS)
            await self._repair(quiet_since)
            await self._update_stamps()
            if self._unread is None or (self._unread and (urgent or now >= self._load_at)):
                await self._load_stamps()
        finally:
            if self._saved or self._renames or self._in_use or self._unread:
                self._schedule(_DEBOUNCE_SECONDS)

    async def _load_stamps(self) -> None:
        unread, self._unread, start_time = self._unread, set(), trio.current_time()
        await self._comments.load(unread)
        if unread is not None:
            delay = _LOAD_DELAY_FACTOR * (trio.current_time() - start_time)
            self._load_at = trio.current_time() + min(delay, _MAX_LOAD_DELAY_SECONDS)

    async def _repair(self, quiet_since: float) -> None:
        quiet_renames = {
            origin: rename
            for origin, rename in self._renames.items()
            if rename.time <= quiet_since and rename.to not in self._in_use
        }
        if not quiet_renames:
            return
        steps = {origin: rename.to for origin, rename in self._renames.items()}
        directories = {rename.to for rename in self._renames.values() if rename.is_directory}
        self._renames = {
            key: pending for key, pending in self._renames.items() if key not in quiet_renames
        }
        rewrites = await self.vault.index.query_graph(
            compute_repairs, set(quiet_renames), steps, directories
        )
        restrictions = self.vault.agent_restrictions
        if restrictions and any(rename.is_by_agent for rename in quiet_renames.values()):
            rewrites = {
                path: {link: new for link, new in links.items() if not restrictions.is_hidden(new)}
                for path, links in rewrites.items()
                if not restrictions.is_protected(path)
            }
        quiet = {path: links for path, links in rewrites.items() if path not in self._in_use}
        if len(quiet) < len(rewrites):
            self._renames = quiet_renames | self._renames
        await apply_edits(self.vault.store, make_link_edits(quiet), DAEMON)

    async def _update_stamps(self) -> None:
        # Until a rename is repaired, its links dangle and a stamp would be removed wrongly.
        renames = self._renames.values()
        waiting = {*self._renames, *(rename.to for rename in renames), *self._in_use}
        directory_moved = self._directory_moved and not any(
            pending.is_directory for pending in renames
        )
        saved, self._saved = self._saved - waiting, self._saved & waiting
        if directory_moved:
            self._directory_moved = False
        elif not saved:
            return
        forget_count = self._forget_count
        if await self._comments.restore(saved, self._in_use):
            self._saved |= saved
        stamps = await self.vault.index.query_graph(
            compute_affected_stamps, saved, directory_moved, self.vault.agent_restrictions
        )
        for path, targets in stamps.items():
            if (
                path in self._in_use or forget_count != self._forget_count
            ):  # a target may be forgotten
                self._saved.add(path)
            elif (data := self._with_stamp(path, targets)) is not None:
                self._write(path, data, targets)
            await trio.lowlevel.checkpoint()

    def _with_stamp(self, path: str, targets: list[str]) -> bytes | None:
        try:
            return prepare_edit(self.vault.store, path, partial(apply_stamp, targets=targets))
        except NoteEditError, OSError:
            return None  # search uses the graph, so a missing stamp is harmless

    def _write(self, path: str, data: bytes, targets: list[str]) -> bool:
        try:
            self.vault.store.write(path, data, caller=DAEMON)
        except OSError as error:
            log.warning("could not stamp a note: %s", error.strerror)
            return False
        self._comments.record_write(path, data, targets)
        return True

    def _may_affect_stamps(self, path: str) -> bool:
        try:
            return b"supersede" in self.vault.store.read_raw(path)
        except OSError:
            return True

    def _is_directory(self, path: str) -> bool:
        try:
            return stat.S_ISDIR(self.vault.store.directory.stat(path).st_mode)
        except OSError:
            return False


def _filter_since[K](times: dict[K, float], start: float) -> dict[K, float]:
    return {key: timestamp for key, timestamp in times.items() if timestamp > start}
