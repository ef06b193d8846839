"""Handlers that list, show, compare and restore versions."""

import math
import os
import sys
from collections.abc import Callable
from itertools import islice

import trio
from msgspec.structs import asdict

from indexer.note.parse import parse_note
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, InvalidInput, NotFound
from vaultfs.core.when import parse_when
from vaultfs.history.database import Version
from vaultfs.history.restoring import prepare_version, write_version
from vaultfs.history.service import HistoryService
from vaultfs.history.undo import apply_undo, plan_undo, select_run
from vaultfs.history.view import (
    HistoryView,
    describe_version,
    is_trashed,
    parse_version_id,
    select_previous_content,
    select_version,
)
from vaultfs.notes import saving
from vaultfs.notes.naming import find_unused_path
from vaultfs.notes.sections import select_page
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.history import (
    ChangeList,
    Changes,
    Diff,
    FileChange,
    History,
    ListTrash,
    Restore,
    Restored,
    ShowVersion,
    TrashedFile,
    TrashList,
    Undo,
    UndoResult,
    VersionContent,
    VersionDiff,
    VersionList,
)
from vaultfs.redact.exemptions import is_binary, is_markdown
from vaultfs.store.directory import get_parent


class HistoryHandlers:
    def __init__(self, history: HistoryService, repair_links: Callable[[str, str], None]) -> None:
        """`repair_links` is called with the source and target of each move that undo makes."""
        self._repair_links = repair_links
        self._history = history
        self._vault = history.vault

    @handles(History)
    async def list_versions(self, caller: Caller, request: History) -> VersionList:
        view = HistoryView(self._history, caller)
        versions = await view.find_versions(request.note, request.version)
        listing = VersionList(versions[0].path, [*map(describe_version, versions[: request.limit])])
        if request.version and request.with_text:
            data = await view.load(select_version(versions, request.version))
            listing.text, listing.page_count = await self._vault.store.workers.run_if_large(
                len(data), _decode_page, data, request.page
            )
        return listing

    @handles(ShowVersion)
    async def show_version(self, caller: Caller, request: ShowVersion) -> VersionContent:
        view = HistoryView(self._history, caller)
        versions = await view.find_versions(request.note, request.version)
        data = await view.load(version := select_version(versions, request.version))
        return await self._vault.store.workers.run_if_large(
            len(data), _parse_version, version, data
        )

    @handles(Diff)
    async def compare_versions(self, caller: Caller, request: Diff) -> VersionDiff:
        view = HistoryView(self._history, caller)
        versions = await view.find_versions(request.note, request.old)
        new = select_version(versions, request.new) if request.new else versions[0]
        earlier = versions[versions.index(new) :]
        if request.old:
            old: Version | None = select_version(versions, request.old)
        elif new.action == "delete":
            old = next(iter(earlier[1:]), None)
        else:
            old = select_previous_content(earlier)
        hunks = await view.compute_diff(old, new)
        return VersionDiff(
            path=versions[0].path,
            old=str(old.id) if old else None,
            new=str(new.id),
            is_binary=hunks is None,
            hunks=hunks or [],
        )

    @handles(Restore)
    async def restore_version(self, caller: Caller, request: Restore) -> Restored:
        view, store = HistoryView(self._history, caller), self._vault.store
        versions = await view.find_versions(request.note, request.version)
        last = versions[0]
        is_deleted = last.action == "delete" or is_trashed(last.path)
        if request.if_deleted and not is_deleted:
            raise Conflict(f"nothing was changed: {last.path} has been restored already")
        if request.version:
            version = select_version(versions, request.version)
        elif previous := last if is_deleted else select_previous_content(versions):
            version = previous
        else:
            raise NotFound(f"{last.path} has no earlier version")
        if caller.is_scoped:
            saving.check_writable(caller, view.parse_info(last))
            saving.check_writable(caller, view.parse_info(version))
        is_move_only = is_deleted and last.action != "delete" and version == last
        path, checksum = view.get_original_path(last), version.checksum or ""
        # `view.read` also applies the policy of the version's own path.
        can_prepare = not is_move_only and store.get_kinds(version.path) <= store.get_kinds(path)
        async with prepare_version(
            self._history, checksum if can_prepare else None, path
        ) as prepared:
            if request.checksum is not None and last.action != "delete":
                saving.check_unchanged(last.path, store.read(last.path), request.checksum)
            data = None if is_move_only else prepared.text.data if prepared else view.read(version)
            if is_deleted and store.exists(path):
                name, suffix = os.path.splitext(os.path.basename(path))
                path = find_unused_path(self._vault, get_parent(path), name, suffix)
            if is_deleted and last.action != "delete":
                store.make_directories(get_parent(path), caller=caller)
                store.rename(last.path, path, caller=caller)
            if data is not None:
                path, checksum = write_version(
                    self._history, caller, path, data, version.mode, prepared
                )
        return Restored(path, str(version.id), checksum)

    @handles(Changes)
    async def list_changes(self, caller: Caller, request: Changes) -> ChangeList:
        since = parse_when(request.since) if request.since is not None else -math.inf
        before_id = parse_version_id(request.before) if request.before else sys.maxsize
        await self._history.synchronize()
        view, changes = HistoryView(self._history, caller), []
        versions = view.iter_changes(_normalize_writer(request.by), since, before_id)
        for version in islice(versions, request.limit):
            change = FileChange(**asdict(describe_version(version)))
            if version.action == "move" or request.with_diffs:
                previous = view.get_predecessor(version)
                if previous and version.action == "move":
                    change.moved_from = previous.path
                if request.with_diffs:
                    change.hunks = await view.compute_diff(previous, version)
                await trio.lowlevel.checkpoint()
            changes.append(change)
        return ChangeList(changes, has_more=next(versions, None) is not None)

    @handles(Undo)
    async def undo_changes(self, caller: Caller, request: Undo) -> UndoResult:
        if (request.by is None) == (request.version is None):
            raise InvalidInput("give either a writer (`by`) or a `version`")
        since = parse_when(request.since) if request.since is not None else -math.inf
        view = HistoryView(self._history, caller)
        if request.version is not None:
            version_id = parse_version_id(request.version)
            database = await self._history.synchronize()
            if not (selected := database.select_versions("id = ?", version_id)):
                raise NotFound(f"there is no version {version_id}")
            if request.whole_run:
                database = await self._history.synchronize("")
                selected = list(filter(view.is_visible, select_run(database, selected[0])))
            else:
                latest = database.list_versions(selected[0].file_id, 1)[0]
                await self._history.synchronize(latest.path)
        else:
            await self._history.synchronize("")
            selected = list(view.iter_changes(_normalize_writer(request.by), since, sys.maxsize))
        plan = await plan_undo(self._history, selected)
        if request.plan not in (None, plan.compute_checksum()):
            raise Conflict("nothing was undone, because files changed after the preview")
        if request.apply:
            # A client that disconnects must not leave a rename and its link edits half undone.
            with trio.CancelScope(shield=True):
                await apply_undo(self._history, caller, plan)
        result = plan.to_result(applied=request.apply)
        for change in result.changes if request.apply else ():
            if change.moved_from:
                self._repair_links(change.moved_from, change.path)
        return result

    @handles(ListTrash)
    async def list_trash(self, caller: Caller, request: ListTrash) -> TrashList:
        await self._history.synchronize()
        view, files = HistoryView(self._history, caller), []
        for last in islice(filter(view.is_visible, view.iter_deleted()), request.limit):
            info = describe_version(last)
            files.append(
                TrashedFile(
                    path=view.get_original_path(last),
                    trash=None if last.action == "delete" else last.path,
                    version=info.version,
                    time=info.time,
                    writer=info.writer,
                )
            )
        return TrashList(files)


def _normalize_writer(writer: str | None) -> str | None:
    return None if writer is None else writer.strip().encode(errors="replace").decode()


def _decode_page(_: object, data: bytes, page: int) -> tuple[str, int]:
    return select_page(saving.decode_for_display(data), page)


def _parse_version(_: object, version: Version, data: bytes) -> VersionContent:
    checksum = saving.compute_checksum(data)
    content = VersionContent(**asdict(describe_version(version)), checksum=checksum)
    if is_binary(data, version.path):
        content.data = data
        return content
    content.text = content.body = saving.decode_for_display(data)
    if is_markdown(version.path):
        note = parse_note(version.path, data)
        content.properties, content.body = note.properties, note.body
    return content
