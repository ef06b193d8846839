"""Turns journal events into versions: follows files through renames, and coalesces autosaves."""

import os
import posixpath
from collections import OrderedDict
from itertools import zip_longest

from msgspec.structs import replace

from indexer.note.paths import is_note
from vaultfs.history.database import Content, HistoryDatabase, Version, encode_content
from vaultfs.history.journal import Event
from vaultfs.protocol.operations.history import VersionAction

# Autosaves leave one version for each interval of this length.
COALESCE_SECONDS = 300
# The steps of one save, such as an unlink and a create, are at most this far apart.
_SAVE_STEP_SECONDS = 2
# A save that removes more text than this is an overwrite, and the text that it replaces is kept.
_MAX_REMOVED_BYTES = 64
_MAX_COMPARED_BYTES = 1 << 20
_MAX_CACHED_BYTES = 4 << 20


class CoalescedContents:
    """The latest coalesced texts, in memory: a reader may still need one as a merge base."""

    def __init__(self) -> None:
        self._contents: OrderedDict[tuple[int, str | None], bytes] = OrderedDict()
        self._byte_count = 0

    def add(self, version: Version, data: bytes) -> None:
        if (key := (version.file_id, version.checksum)) not in self._contents:
            self._contents[key] = data
            self._byte_count += len(data)
        while self._byte_count > _MAX_CACHED_BYTES:
            self._byte_count -= len(self._contents.popitem(last=False)[1])

    def get(self, file_id: int, checksum: str) -> bytes | None:
        return self._contents.get((file_id, checksum))

    def clear(self) -> None:
        self._contents.clear()
        self._byte_count = 0


def encode_event_content(event: Event) -> Content | None:
    return None if event.data is None else encode_content(event.data, is_binary=event.is_binary)


class Ingester:
    """Applies events to `database`, inside the caller's transaction."""

    def __init__(self, database: HistoryDatabase, coalesced: CoalescedContents) -> None:
        self._database = database
        self._coalesced = coalesced

    def apply(self, event: Event, content: Content | None) -> None:
        """`content` is the result of `encode_event_content`."""
        if event.kind == "delete":
            if last := self._database.find_current(event.path):
                self._append(last, event, "delete")
        elif event.kind == "move":
            self._apply_move(event)
        elif event.kind == "move_directory":
            self._apply_directory_move(event)
        elif event.kind == "content":
            self._apply_content(event, content)
        elif not event.append_offset:  # otherwise `plan_expansion` has included it in a version
            self._database.add_ciphertexts(event.ciphertexts)
            self._apply_write(event, content and self._database.add_content(content))

    def _apply_content(self, event: Event, content: Content | None) -> None:
        """Completes the last version of this size that lacks its content, and its deletion."""
        database = self._database
        clauses = "path = ? AND size = ? AND time <= ? AND action != 'delete' ORDER BY id DESC"
        versions = database.select_versions(clauses, event.path, event.size, event.time)
        if not (content and versions) or (version := versions[0]).checksum:
            return
        clauses = "file_id = ? AND id > ? ORDER BY id LIMIT 1"
        successors = database.select_versions(clauses, version.file_id, version.id)
        checksum = database.add_content(content)
        for row in (version, *(v for v in successors if v.action == "delete")):
            database.execute("UPDATE versions SET checksum = ? WHERE id = ?", checksum, row.id)

    def _apply_directory_move(self, event: Event) -> None:
        statement = (
            "SELECT path, signature FROM files WHERE signature NOT NULL AND path > ? AND path < ?"
        )
        # "0" is the byte after "/".
        for source, signature in self._database.execute(
            statement, event.source + b"/", event.source + b"0"
        ):
            path = event.path + source[len(event.source) :]
            self._apply_move(replace(event, source=source, path=path, signature=signature))

    def _apply_write(self, event: Event, checksum: str | None) -> None:
        database = self._database
        last = self._database.find_current(event.path) or self._find_resumed(event)
        statement = "INSERT INTO files (path) VALUES (?) RETURNING id"
        file_id = last.file_id if last else database.query_value(statement, event.path)
        state = Version(0, file_id, "", 0, "", "create", checksum, event.size, event.mode)
        previous, interim = last, None
        if last and _is_interim(last, event) and not self._is_recorded_state(last, event):
            previous, interim = next(iter(database.list_versions(file_id, 2)[1:]), None), last
        if previous is None or previous.action == "delete":
            self._append(state, event, "baseline" if event.kind == "baseline" else "create")
        elif self._update_if_unchanged(previous, event, checksum):
            self._update_file(previous.file_id, event)
        else:
            self._append(state, event, "baseline" if event.kind == "baseline" else "edit")
            self._coalesce(previous, event)
        if interim:
            database.delete_versions([interim])

    def _update_if_unchanged(self, previous: Version, event: Event, checksum: str | None) -> bool:
        """Returns whether `event` has the content of `previous`, and stores it if missing."""
        if previous.checksum is not None:
            return previous.checksum == checksum
        if not self._is_recorded_state(previous, event):
            return False
        statement = "UPDATE versions SET checksum = ? WHERE id = ?"
        self._database.execute(statement, checksum, previous.id)
        return True

    def _is_recorded_state(self, last: Version, event: Event) -> bool:
        statement = "SELECT 1 FROM files WHERE id = ? AND signature = ?"
        return bool(self._database.execute(statement, last.file_id, event.signature))

    def _apply_move(self, event: Event) -> None:
        if not (source := self._database.find_current(event.source)):
            return
        replaced = self._database.find_current(event.path)
        event.size, event.mode = source.size, source.mode
        if _is_temporary(source, event, replaces=replaced is not None):
            self._apply_write(event, source.checksum)
            self._database.delete_versions([source])
        elif replaced:
            self._apply_write(event, source.checksum)
            self._append(source, event, "delete", path=source.path)
        else:
            self._append(source, event, "move")

    def _find_resumed(self, event: Event) -> Version | None:
        """Returns the last version of the file that a new file at `event.path` continues."""
        database, path = self._database, os.fsdecode(event.path)
        if not (last_at_path := database.find_last_at(path)):
            return None
        last = database.list_versions(last_at_path.file_id, 1)[0]
        if last == last_at_path:
            return last
        if last.action == "move" and last.path.startswith(path) and _is_same_save(last, event):
            # The writer renamed the file to a backup name, as `sed -i.bak` does.
            backup_id = database.query_value(
                "INSERT INTO files (path, signature) SELECT path, signature FROM files "
                "WHERE id = ? RETURNING id",
                last.file_id,
            )
            statement = "UPDATE versions SET file_id = ?, action = 'create' WHERE id = ?"
            database.execute(statement, backup_id, last.id)
            return last_at_path
        return None

    def _append(
        self, state: Version, event: Event, action: VersionAction, path: str | None = None
    ) -> None:
        """Adds a version with the file and content of `state`."""
        version = state._replace(
            path=path or os.fsdecode(event.path),
            time=event.time,
            writer=event.writer,
            action=action,
            is_coalesced=False,
        )
        self._database.add_version(version)
        if action == "delete":
            self._database.execute("UPDATE files SET signature = NULL WHERE id = ?", state.file_id)
        else:
            self._update_file(state.file_id, event)

    def _update_file(self, file_id: int, event: Event) -> None:
        statement = "UPDATE files SET path = ?, signature = ? WHERE id = ?"
        self._database.execute(statement, event.path, event.signature, file_id)

    def _coalesce(self, previous: Version, event: Event) -> None:
        """Marks `previous` if `event` extends it, and deletes the version marked before it.

        The deletion is one save late, so that `restore` always has the save before the last.
        """
        database = self._database
        recent = database.list_versions(previous.file_id, 3)
        if marked := [v for v in recent if v.is_coalesced and v.id < previous.id]:
            database.delete_versions(marked)
        if (
            previous.action == "edit"
            and previous.writer == event.writer
            and 0 <= event.time - previous.time < event.coalesce_seconds
            and previous.time // COALESCE_SECONDS == event.time // COALESCE_SECONDS
            and not event.is_binary
        ):
            if previous.size > _MAX_COMPARED_BYTES:  # too large to read on the daemon's thread
                if event.extends_previous:
                    database.execute(
                        "UPDATE versions SET is_coalesced = 1 WHERE id = ?", previous.id
                    )
                return
            old = database.read_content(previous.checksum)
            new = event.data or database.read_content(recent[0].checksum)
            if old and new and is_small_edit(old, new):
                database.execute("UPDATE versions SET is_coalesced = 1 WHERE id = ?", previous.id)
                self._coalesced.add(previous, old)


def is_small_edit(old: bytes, new: bytes) -> bool:
    """Whether `new` keeps almost all of `old`, as a save during typing does."""
    if new.startswith(old):
        return True
    if max(len(old), len(new)) > _MAX_COMPARED_BYTES:
        return False
    old_lines, new_lines = old.splitlines(), new.splitlines()
    old_set, new_set = set(old_lines), set(new_lines)
    removed = [line for line in old_lines if line not in new_set]
    added = [line for line in new_lines if line not in old_set][: len(removed)]
    allowance = min(_MAX_REMOVED_BYTES, len(old) // 3)
    for old_line, new_line in zip_longest(removed, added, fillvalue=b""):
        prefix = len(posixpath.commonprefix([old_line, new_line]))
        suffix = len(posixpath.commonprefix([old_line[prefix:][::-1], new_line[prefix:][::-1]]))
        if (allowance := allowance - (len(old_line) - prefix - suffix)) < 0:
            return False
    return True


def _is_same_save(version: Version, event: Event) -> bool:
    is_recent = abs(event.time - version.time) < _SAVE_STEP_SECONDS
    return is_recent and version.writer == event.writer and event.coalesce_seconds > 0


def _is_interim(version: Version, event: Event) -> bool:
    """Whether `version` is a step of the save `event`: it is a deletion, or has no content."""
    lacks_content = not (version.checksum or event.is_previous_deferred)
    is_empty = (version.size == 0 or lacks_content) and version.action in ("create", "edit")
    return (is_empty or version.action == "delete") and _is_same_save(version, event)


def _is_temporary(source: Version, event: Event, *, replaces: bool) -> bool:
    """Whether the move `event` completes a save that was written to the temporary file `source`."""
    is_new = source.action == "create" and _is_same_save(source, event)
    return is_new and not is_note(source.path) and (replaces or is_note(os.fsdecode(event.path)))
