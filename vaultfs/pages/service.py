"""Keeps the generated blocks current, in the pages that have their markers."""

import math
from collections import Counter

import trio

from indexer.note import generated
from indexer.note.generated import PAGES
from indexer.note.parse import decode_note
from indexer.note.paths import is_hidden
from vaultfs.core.caller import DAEMON, SYNC
from vaultfs.core.config import Config
from vaultfs.core.services import ConfigListener, ForgetParticipant, ForgottenContent, WarningSource
from vaultfs.notes.note_editor import NoteEditError, set_block
from vaultfs.pages.conflicts import PageCopies, remove_repeated_markers
from vaultfs.pages.render import render
from vaultfs.store.change import Change
from vaultfs.store.maintenance import QUIET_SECONDS, MaintenanceTask, prepare_edit
from vaultfs.store.vault import Vault

# An update reads all notes, so the delay between updates grows with their duration.
_DELAY_FACTOR = 20
_MAX_DELAY_SECONDS = 60
# Stop rewriting a block that another machine keeps reverting, or the two would loop forever.
_MAX_REWRITES = 3


class PageService(MaintenanceTask, ConfigListener, WarningSource, ForgetParticipant):
    name = "pages"

    def __init__(self, vault: Vault) -> None:
        super().__init__(vault)
        self._stale = True
        self._forget_count = 0
        self._delay_seconds = QUIET_SECONDS
        self._in_use: dict[str, float] = {}
        self._written: dict[str, int] = {}  # a hash of each page's last block
        self._repeats: Counter[str] = Counter()
        self._problems: dict[str, str] = {}
        self._copies = {path: PageCopies(vault.store, path) for path in PAGES}
        vault.store.subscribe(self._on_change)

    def _count_unprocessed(self) -> int:
        return int(self._stale)

    async def _process_changes(self, *, urgent: bool) -> None:
        self._stale, start_time, forget_count = False, trio.current_time(), self._forget_count
        pages = {path: name for path, name in PAGES.items() if self._has_block(path, name)}
        names, hidden = list(pages.values()), self.vault.agent_viewer.hidden
        blocks = await self.vault.index.query_graph(render, names, hidden) if pages else {}
        if forget_count != self._forget_count:
            return  # the blocks may name what has been forgotten since
        now = trio.current_time()
        delay = min(_DELAY_FACTOR * (now - start_time), _MAX_DELAY_SECONDS)
        self._delay_seconds = max(delay, QUIET_SECONDS)
        self._problems.clear()
        for path, name in pages.items():
            if urgent or now - self._in_use.get(path, -math.inf) >= QUIET_SECONDS:
                self._update(path, name, blocks[name])
            else:
                self._mark_stale()

    async def apply_config(self, config: Config) -> None:
        self._mark_stale()

    async def get_warnings(self) -> list[str]:
        return [f"{path} is not kept current: {reason}" for path, reason in self._problems.items()]

    def forget(self, forgotten: ForgottenContent) -> None:
        self._forget_count += 1
        self._mark_stale()

    def _on_change(self, change: Change) -> None:
        if change.path in PAGES:
            if change.caller is DAEMON:
                return
            is_local = change.caller not in (None, SYNC)
            self._copies[change.path].on_change(saved_here=is_local)
            self._in_use[change.path] = trio.current_time()
            if is_local:
                self._repeats[change.path] = 0
        if not (is_hidden(change.path) and is_hidden(change.moved_from or change.path)):
            self._mark_stale()

    def _mark_stale(self) -> None:
        self._stale = True
        self._schedule(self._delay_seconds)

    def _has_block(self, path: str, name: str) -> bool:
        try:
            text, _ = decode_note(self.vault.store.read_raw(path))
        except OSError:
            return False
        return any(opening[1] == name for opening, _ in generated.iter_blocks(text))

    def _update(self, path: str, name: str, content: str) -> None:
        def edit(data: bytes) -> bytes:
            return set_block(remove_repeated_markers(data, name, content), name, content)

        if self._written.get(path) != hash(content):
            self._written[path], self._repeats[path] = hash(content), 0
        try:
            content = self.vault.store.redact_text(content, path)  # a note's path may hold a value
            self._copies[path].resolve()
            data = prepare_edit(self.vault.store, path, edit)
            if data is not None and self._repeats[path] < _MAX_REWRITES:
                self._repeats[path] += 1
                self.vault.store.write(path, data, caller=DAEMON)
        except NoteEditError as error:
            self._problems[path] = str(error)
        except OSError as error:
            self._problems[path] = str(error.strerror)
