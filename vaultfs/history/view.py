"""The history as one caller may see it: masked, and limited to the caller's scope."""

import os
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import trio

from indexer.links.names import fold_name
from indexer.model import NoteInfo
from indexer.note.generated import PAGES
from indexer.note.paths import get_stem, is_hidden, is_note
from vaultfs.core.caller import Caller
from vaultfs.core.errors import NotFound
from vaultfs.history.archive import LARGE_CONTENT_BYTES
from vaultfs.history.database import HistoryDatabase, Version
from vaultfs.history.service import HistoryService
from vaultfs.history.word_diff import diff_words
from vaultfs.notes.editing import TRASH
from vaultfs.notes.lookup import find_note, to_relative_path
from vaultfs.notes.saving import decode_for_display, may_see, parse_note_info
from vaultfs.protocol.operations.history import DiffHunk, VersionInfo
from vaultfs.redact.exemptions import is_binary, is_markdown
from vaultfs.store.store import Store
from vaultfs.store.vault import get_viewer

_MAX_VERSION_DIGITS = 18
_VERSIONS_PER_QUERY = 256


def is_trashed(path: str) -> bool:
    return path.startswith(f"{TRASH}/")


def parse_version_id(text: str) -> int:
    digits = text.strip()
    if not (digits.isdecimal() and len(digits) <= _MAX_VERSION_DIGITS):
        raise NotFound(f"there is no version {text!r}: `history` lists the versions")
    return int(digits)


def describe_version(version: Version) -> VersionInfo:
    is_deletion = version.action == "move" and is_trashed(version.path)
    return VersionInfo(
        version=str(version.id),
        time=datetime.fromtimestamp(version.time, UTC).isoformat(timespec="milliseconds"),
        writer=version.writer,
        size=version.size,
        action="delete" if is_deletion else version.action,
        path=version.path,
        is_kept=version.checksum is not None,
    )


class HistoryView:
    def __init__(self, history: HistoryService, caller: Caller) -> None:
        self._history = history
        self._vault = history.vault
        self._caller = caller

    @property
    def database(self) -> HistoryDatabase:
        return self._history.archive.database

    async def find_versions(self, name: str, version: str | None = None) -> list[Version]:
        """Returns the visible versions of the file `name`, newest first, or raises NotFound.

        If several files have had that path, `version` selects among them.
        """
        name = to_relative_path(self._vault, name)
        try:
            os.fsencode(name)
        except UnicodeEncodeError:
            raise NotFound(f"no note is or was called {name!r}") from None
        await self._synchronize(name)
        file_id = self.database.find_file(name)
        if version and file_id:
            clauses = "id = ? AND path = ?", parse_version_id(version), os.fsencode(name)
            file_id = next((v.file_id for v in self.database.select_versions(*clauses)), file_id)
        if not (versions := self.list_visible(file_id) or self._list_deleted_at(f"{name}.md")):
            with suppress(NotFound):
                path = (await find_note(self._vault, self._caller, name)).path
                await self._synchronize(path)
                versions = self.list_visible(self.database.find_file(path))
        if not (versions := versions or await self._find_deleted(name)):
            raise NotFound(f"no note is or was called {name!r}")
        return versions

    def _list_deleted_at(self, path: str) -> list[Version]:
        """A deleted note's path takes precedence over another note with the same file name."""
        versions = self.list_visible(self.database.find_file(path))
        is_deleted = versions and (versions[0].action == "delete" or is_trashed(versions[0].path))
        return versions if is_deleted else []

    async def _synchronize(self, path: str) -> None:
        """Records a change of `path` that the watcher has not reported yet."""
        is_file = path in self._history.recorder.signatures
        with suppress(OSError, ValueError):
            is_file = is_file or (bool(path) and self._vault.store.exists(path))
        await self._history.synchronize(*[path] * is_file)

    async def _find_deleted(self, name: str) -> list[Version]:
        """Finds the last deleted note with the file name, title or id `name`."""
        key = fold_name(name)
        for last in self.iter_deleted():
            path = self.get_original_path(last)
            names = [get_stem(path), path.removesuffix(".md")]
            if self._caller.interface == "cli":  # only a person may abbreviate a path
                names.append(path.rpartition("/")[2])
            if is_markdown(path) and not is_markdown(name):
                info = self.parse_info(last)
                names += (info.id, info.title)
                await trio.lowlevel.checkpoint()
            if key in map(fold_name, names) and (versions := self.list_visible(last.file_id)):
                return versions
        return []

    def iter_deleted(self) -> Iterator[Version]:
        """Yields the last version of each deleted or trashed file, newest first."""
        yield from self.database.select_versions(
            """id IN (SELECT max(id) FROM versions WHERE file_id IN (
                SELECT id FROM files WHERE signature IS NULL OR path BETWEEN ? AND ?
            ) GROUP BY file_id) ORDER BY id DESC""",
            f"{TRASH}/".encode(),
            f"{TRASH}0".encode(),
        )

    def iter_changes(self, writer: str | None, since: float, before_id: int) -> Iterator[Version]:
        """Yields the visible changes, newest first."""
        while versions := self.database.select_versions(
            """id < ?1 AND time >= ?2 AND action != 'baseline'
            AND (?3 IS NULL OR writer = ?3 COLLATE NOCASE) ORDER BY id DESC LIMIT ?4""",
            *(before_id, since, writer, _VERSIONS_PER_QUERY),
        ):
            yield from filter(self.is_visible, versions)
            before_id = versions[-1].id

    def list_visible(self, file_id: int | None) -> list[Version]:
        versions = self.database.list_versions(file_id) if file_id else []
        if not (versions and self._may_see_file(versions[0])):
            return []
        return list(filter(self._may_see_content, versions))

    def is_visible(self, version: Version) -> bool:
        """A scoped caller must be able to see both `version` and the file's last version."""
        if self._caller.interface in ("cli", "mount") and not get_viewer(self._caller):
            return True
        latest = self.database.list_versions(version.file_id, 1)
        return any(map(self._may_see_file, latest)) and self._may_see_content(version)

    def _may_see_file(self, last: Version) -> bool:
        caller, path = self._caller, self.get_original_path(last)
        if self._is_hidden(last):
            return False
        if caller.is_scoped or caller.interface == "mcp":
            return is_note(path) and self._may_see_content(last)
        return caller.interface in ("cli", "mount") or not is_hidden(path)

    def _may_see_content(self, version: Version) -> bool:
        if self._is_hidden(version):
            return False
        if not self._caller.is_scoped:
            return True
        return version.checksum is not None and may_see(self._caller, self.parse_info(version))

    def _is_hidden(self, version: Version) -> bool:
        if not (self._caller.restrictions and self._caller.restrictions.hidden):
            return False
        # A file whose history starts in the trash may have come from a hidden directory.
        path = self._find_path_before_trash(version) or version.path
        # An old version of a generated page can list notes that have been hidden since.
        return self._caller.is_hidden(path) or path in PAGES

    def get_original_path(self, version: Version) -> str:
        """Returns the path of `version`, or for one in the trash the path before its deletion."""
        return self._find_path_before_trash(version) or version.path.partition("/")[2]

    def _find_path_before_trash(self, version: Version) -> str | None:
        if not is_trashed(version.path):
            return version.path
        paths = (v.path for v in self.database.list_versions(version.file_id) if v.id < version.id)
        return next((p for p in paths if not is_trashed(p)), None)

    def get_predecessor(self, version: Version) -> Version | None:
        clauses = "file_id = ? AND id < ? ORDER BY id DESC LIMIT 1"
        versions = self.database.select_versions(clauses, version.file_id, version.id)
        return next(filter(self._may_see_content, versions), None)

    def parse_info(self, version: Version) -> NoteInfo:
        data = self.database.read_content(version.checksum) or b""
        return parse_note_info(self.get_original_path(version), data)

    def read(self, version: Version) -> bytes:
        """Masks again, because the policy may be newer than the last pass over the history."""
        data = self.database.read_content(version.checksum)
        return _mask_content(self._vault.store, version, data, self._list_paths(version))

    async def load(self, version: Version) -> bytes:
        """The asynchronous form of `read`."""
        paths, data = self._list_paths(version), await self._history.archive.read_content(version)
        workers = self._vault.store.workers
        return await workers.run_if_large(version.size, _mask_content, version, data, paths)

    def _list_paths(self, version: Version) -> set[str]:
        latest = self.database.list_versions(version.file_id, 1)
        return {version.path, *(last.path for last in latest)}

    async def compute_diff(self, old: Version | None, new: Version) -> list[DiffHunk] | None:
        """Returns None if either version is binary or was not kept."""
        texts = []
        for version in (old, new):
            if version is None or version.action == "delete":
                texts.append("")
            elif version.checksum and not is_binary(data := await self.load(version), version.path):
                texts.append(decode_for_display(data))
            else:
                return None
        old_text, new_text = texts
        if len(old_text) + len(new_text) > LARGE_CONTENT_BYTES // 8:
            return await trio.to_thread.run_sync(diff_words, old_text, new_text)
        return diff_words(old_text, new_text)


def _mask_content(store: Store, version: Version, data: bytes | None, paths: set[str]) -> bytes:
    if data is None:
        raise NotFound(f"the content of version {version.id} of {version.path} was not kept")
    for path in paths:
        data = store.mask(path, data)
    return data


def select_version(versions: list[Version], text: str) -> Version:
    version_id = parse_version_id(text)
    if version := next((v for v in versions if v.id == version_id), None):
        return version
    raise NotFound(f"{versions[0].path} has no version {version_id}: `history` lists its versions")


def select_previous_content(versions: list[Version]) -> Version | None:
    """Returns the newest version whose content differs from that of the first."""
    current = versions[0]
    if current.checksum is None:  # only its action tells whether a version changed the content
        is_edit = [version.action == "edit" for version in versions[:-1]]
        return versions[is_edit.index(True) + 1] if any(is_edit) else None
    return next((v for v in versions if v.checksum != current.checksum), None)
