"""Reverts a set of changes, and keeps the changes that other writers made afterwards.

Each file is changed by single store commits, and a repeated undo finds the finished files already
reverted. So an interrupted undo is completed by running it again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby

import trio

from vaultfs.core.caller import DAEMON, Caller
from vaultfs.core.errors import from_os_error
from vaultfs.core.merge import merge_versions
from vaultfs.core.writers import get_writer_name
from vaultfs.history.database import HistoryDatabase, Version
from vaultfs.history.restoring import prepare_version, write_version
from vaultfs.history.service import HistoryService
from vaultfs.notes.saving import compute_checksum, decode_for_display
from vaultfs.protocol.operations.history import Overlap, Reversal, UndoResult
from vaultfs.redact.exemptions import is_binary
from vaultfs.store.directory import get_parent
from vaultfs.store.preparation import PreparedText

_MAX_EXCERPT_CHARACTERS = 60
_MAX_RUN_PAUSE_SECONDS = 30 * 60
_NOT_KEPT = "the history does not have its content"


@dataclass(eq=False)
class _FileUndo:
    """Transforms one file from `current` to the state in the other fields."""

    current: Version
    signature: int | None
    exists: bool
    path: str
    checksum: str | None
    merged: bytes | None = None  # the content for `checksum`, if no version has it
    reasons: list[str] = field(default_factory=list)  # why changes are not reverted
    is_skipped: bool = False
    detour: str | None = None  # a path that it moves to first, to break a cycle of renames

    @property
    def existed(self) -> bool:
        return self.current.action != "delete"

    @property
    def is_moved(self) -> bool:
        return self.existed and self.exists and self.path != self.current.path

    def needs_content(self) -> bool:
        return self.exists and (not self.existed or self.checksum != self.current.checksum)

    def iter_reversals(self) -> Iterator[Reversal]:
        if self.existed != self.exists:
            path = self.path if self.exists else self.current.path
            yield Reversal(path, "restore" if self.exists else "delete")
        if self.is_moved:
            yield Reversal(self.path, "move", self.current.path)
        if self.existed and self.exists and self.checksum != self.current.checksum:
            yield Reversal(self.path, "revert")


@dataclass
class UndoPlan:
    files: list[_FileUndo]  # in the order of application; one with a detour is listed twice

    def to_result(self, *, applied: bool) -> UndoResult:
        files = sorted(set(self.files), key=lambda file: file.path)
        reversals = [r for file in files if not file.is_skipped for r in file.iter_reversals()]
        overlaps = [Overlap(file.path, reason) for file in files for reason in file.reasons]
        return UndoResult(reversals, overlaps, applied, self.compute_checksum())

    def compute_checksum(self) -> str:
        """Covers the current and the planned state of each file."""
        states = (
            (file.current.id, file.current.checksum, file.exists, file.path, file.checksum)
            for file in self.files
        )
        return compute_checksum("".join(sorted(map(ascii, states))).encode())


def select_run(database: HistoryDatabase, version: Version) -> list[Version]:
    """Returns the changes of `version`'s writer around it, up to a pause on either side."""
    run: list[Version] = []
    clauses = "writer = ? AND action != 'baseline' ORDER BY time"
    for change in database.select_versions(clauses, version.writer):
        if run and change.time - run[-1].time > _MAX_RUN_PAUSE_SECONDS:
            if change.time > version.time:
                break
            run = []
        run.append(change)
    return run if version in run else [version]


async def plan_undo(history: HistoryService, selected: Iterable[Version]) -> UndoPlan:
    ids_by_file: dict[int, set[int]] = defaultdict(set)
    for version in selected:
        ids_by_file[version.file_id].add(version.id)
    files = []
    for file_id, version_ids in ids_by_file.items():
        database = history.archive.database
        if versions := database.list_versions(file_id):
            files.append(_plan_file(database, versions, version_ids))
        await trio.lowlevel.checkpoint()
    return UndoPlan(_order_by_free_paths(history, files))


def _plan_file(database: HistoryDatabase, versions: list[Version], selected: set[int]) -> _FileUndo:
    """Reverts each run of selected versions. `versions` and the runs are newest first."""
    current = versions[0]
    signature = database.query_value("SELECT signature FROM files WHERE id = ?", current.file_id)
    file = _FileUndo(current, signature, current.action != "delete", current.path, current.checksum)
    later_writers: set[str] = set()
    index = 0
    for is_selected, group in groupby(versions, lambda version: version.id in selected):
        run = list(group)
        index += len(run)
        if not is_selected:
            later_writers.update(version.writer for version in run)
        elif index < len(versions) or run[-1].action == "create":
            before = next((v for v in versions[index : index + 1] if v.action != "delete"), None)
            _revert_run(database, file, before, run[0], later_writers)
        elif run[-1].action == "delete":  # it has the deleted content
            _revert_run(database, file, run[-1], run[0], later_writers)
        else:
            file.reasons.append("the version before this change is no longer kept")
    return file


def _revert_run(
    database: HistoryDatabase,
    file: _FileUndo,
    before: Version | None,
    after: Version,
    later_writers: set[str],
) -> None:
    """Applies the inverse of the change from `before` (None if absent) to `after` to `file`."""
    others = ", ".join(sorted(later_writers))
    if before is None:
        is_unchanged = (file.path, file.checksum) == (after.path, after.checksum)
        if after.action == "delete" or not file.exists:
            return
        if file.checksum is None:
            file.reasons.append(f"not deleted: {_NOT_KEPT}")
        elif is_unchanged or later_writers <= {get_writer_name(DAEMON)}:
            file.exists = False
        else:
            file.reasons.append(f"not deleted: {others} changed it later")
    elif after.action == "delete":
        if before.checksum is None:
            file.reasons.append(f"not restored: {_NOT_KEPT}")
        elif file.exists:
            if file.checksum != before.checksum:
                file.reasons.append(f"not restored: {others} created it again")
        elif file.checksum != after.checksum:
            file.reasons.append(f"not restored: {others} deleted it later")
        else:
            file.exists, file.path = True, before.path
            file.checksum, file.merged = before.checksum, None
    elif not file.exists:
        file.reasons.append(f"not reverted: {others} deleted it later")
    else:
        if file.path == after.path:
            file.path = before.path
        elif before.path not in (after.path, file.path):
            file.reasons.append(f"not moved back to {before.path}: {others} moved it later")
        if before.checksum is None and after.action == "edit":
            file.reasons.append(f"not reverted: {_NOT_KEPT}")
        elif before.checksum not in (after.checksum, file.checksum, None):
            _revert_content(database, file, before, after, others)


def _revert_content(
    database: HistoryDatabase, file: _FileUndo, before: Version, after: Version, others: str
) -> None:
    if file.checksum is None:
        file.reasons.append("not reverted: the history could not keep its current content")
        return
    if file.checksum == after.checksum:
        file.checksum, file.merged = before.checksum, None
        return
    base, old = (database.read_content(version.checksum) for version in (after, before))
    current = database.read_content(file.checksum) if file.merged is None else file.merged
    if base is None or old is None or current is None or is_binary(current, file.path):
        file.reasons.append(f"not reverted: {others} replaced it later")
        return
    result = merge_versions(base, current, old, path=file.path)
    file.merged, file.checksum = result.content, compute_checksum(result.content)
    for overlap in result.overlaps:
        excerpt = " ".join(decode_for_display(overlap.ours or overlap.base).split())
        excerpt = excerpt[:_MAX_EXCERPT_CHARACTERS]
        file.reasons.append(f"overlaps a later edit by {others}, which is kept: {excerpt}")


def _order_by_free_paths(history: HistoryService, files: list[_FileUndo]) -> list[_FileUndo]:
    """Orders `files` so that each target path is free in time. A blocked file keeps its path."""
    ordered: list[_FileUndo] = []
    is_occupied: dict[str, bool] = {}
    while files:
        blocked = []
        for file in files:
            needs_path = file.is_moved or (file.exists and not file.existed)
            if needs_path and is_occupied.get(file.path, history.vault.store.exists(file.path)):
                blocked.append(file)
                continue
            if file.existed:
                is_occupied[file.detour or file.current.path] = False
            if file.exists:
                is_occupied[file.path] = True
            ordered.append(file)
        if len(blocked) == len(files) and (file_in_cycle := _find_cycle(blocked)):
            file_in_cycle.detour = history.vault.store.get_conflict_path(file_in_cycle.current.path)
            is_occupied[file_in_cycle.current.path] = False
            ordered.append(file_in_cycle)
        elif len(blocked) == len(files):
            for file in blocked:
                file.reasons.append(f"not put back at {file.path}: another file has that path")
                file.exists, file.path = file.existed, file.current.path
            return ordered + blocked
        files = blocked
    return ordered


def _find_cycle(blocked: list[_FileUndo]) -> _FileUndo | None:
    """Returns a file that waits, through other renames, for its own path to become free."""
    by_source = {file.current.path: file for file in blocked if file.is_moved}
    visited: set[_FileUndo] = set()
    for start in by_source.values():
        chain: set[_FileUndo] = set()
        file: _FileUndo | None = start
        while file and file not in visited:
            visited.add(file)
            chain.add(file)
            file = by_source.get(file.path)
        if file in chain:
            return file
    return None


async def apply_undo(history: HistoryService, caller: Caller, plan: UndoPlan) -> None:
    """Marks the files that changed since planning, or could not be written, as skipped."""
    detoured: set[_FileUndo] = set()
    for file in plan.files:
        try:
            if file.detour and file not in detoured:
                detoured.add(file)
                history.vault.store.rename(file.current.path, file.detour, caller=caller)
            elif any(file.iter_reversals()):
                is_restored = file.needs_content() and file.merged is None
                checksum = file.checksum if is_restored else None
                async with prepare_version(history, checksum, file.path) as prepared:
                    _apply_file(history, caller, file, prepared)
        except OSError as error:
            file.is_skipped = True
            file.reasons.append(f"not undone: {from_os_error(error)}")
        await trio.lowlevel.checkpoint()


def _apply_file(
    history: HistoryService, caller: Caller, file: _FileUndo, prepared: PreparedText | None
) -> None:
    store, source = history.vault.store, file.detour or file.current.path
    data = None
    if file.needs_content():
        # Also for a merge, because a forget may have erased the versions that it came from.
        database = history.archive.database
        is_kept = database.select_versions("id = ?", file.current.id) == [file.current]
        data = prepared.text.data if prepared else file.merged
        data = database.read_content(file.checksum) if data is None else data
        if data is None or not is_kept:
            raise OSError("its history changed during the undo")
    is_unchanged = not file.existed or (
        history.recorder.signatures.get(source) == file.signature
        and history.recorder.is_current(source, store.directory.stat_or_none(source))
    )
    if not is_unchanged or ((file.is_moved or not file.existed) and store.exists(file.path)):
        raise OSError("it changed during the undo")
    if not file.exists:
        store.unlink(source, caller=caller)
    if file.is_moved:
        store.make_directories(get_parent(file.path), caller=caller)
        store.rename(source, file.path, caller=caller)
        with suppress(OSError):  # the last file of a renamed directory leaves it empty
            store.rmdir(get_parent(source), caller=caller)
    if data is not None:
        write_version(history, caller, file.path, data, file.current.mode, prepared, durable=False)
