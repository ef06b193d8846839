"""The mount's `.vaultfs/history/NOTE/` directories and its `.vaultfs/changes` file."""

import math
import os
import sys
import time
from itertools import islice

from indexer.note.paths import is_hidden
from mount.backend import GeneratedDirectory, GeneratedFile, GeneratedNode
from vaultfs.core.caller import Caller
from vaultfs.history.database import Version
from vaultfs.history.service import HistoryService
from vaultfs.history.view import HistoryView, describe_version

_MAX_CHANGES = 1000
_MAX_SUFFIX_CHARACTERS = 16
# Enough for `ls -l` of the parent: a directory's entries are computed when it is listed.
_UNLISTED = GeneratedDirectory({})


class HistoryFiles:
    def __init__(self, history: HistoryService, caller: Caller) -> None:
        self._history = history
        self._caller = caller
        self._view = HistoryView(history, caller)

    async def read_changes(self) -> list[str]:
        await self._history.synchronize()
        lines = [
            f"{_format_time(version, '%H:%M:%S')}  {version.id}  {version.writer}  "
            f"{describe_version(version).action}  {self._view.get_original_path(version)}"
            for version in islice(
                self._view.iter_changes(None, -math.inf, sys.maxsize), _MAX_CHANGES
            )
        ]
        return lines or ["No changes."]

    async def lookup(self, path: str) -> GeneratedNode | None:
        """`path` is a directory of the vault, a file, or a file followed by a version's name."""
        await self._history.synchronize()
        parent, _, name = path.rpartition("/")
        if version := self._list_versions(parent).get(name):
            return GeneratedFile(self._view.read(version))
        if versions := self._list_versions(path):
            return GeneratedDirectory(dict.fromkeys(versions))
        children = self._list_children(path)
        return (
            GeneratedDirectory(dict.fromkeys(children, _UNLISTED)) if children or not path else None
        )

    def _list_versions(self, path: str) -> dict[str, Version]:
        """Returns the versions by file name, oldest first. `path` may omit ".md"."""
        database = self._view.database
        file_id = database.find_file(path)
        if path and not file_id and not self._list_children(path, limit=1):
            file_id = database.find_file(f"{path}.md")
        return {
            _format_name(version): version
            for version in reversed(self._view.list_visible(file_id))
            if version.checksum and version.action != "delete"
        }

    def _list_children(self, directory: str, limit: int = -1) -> list[str]:
        """Returns the names in `directory` that have a history, deleted ones included."""
        prefix = os.fsencode(f"{directory}/" if directory else "")
        database, bounds = self._view.database, (prefix, prefix + b"\xff\xff")
        if self._caller.restrictions:
            versions = database.select_versions(
                "path > ? AND path < ? GROUP BY path, file_id", *bounds
            )
            paths = [os.fsencode(v.path) for v in versions if self._view.is_visible(v)]
        else:
            query = "SELECT DISTINCT path FROM versions WHERE path > ? AND path < ? LIMIT ?"
            paths = [path for (path,) in database.execute(query, *bounds, limit)]
        names = {os.fsdecode(path[len(prefix) :].partition(b"/")[0]) for path in paths}
        return sorted(name for name in names if not is_hidden(name))


def _format_time(version: Version, time_format: str) -> str:
    return time.strftime(f"%Y-%m-%d {time_format}", time.localtime(version.time))


def _format_name(version: Version) -> str:
    """Returns a name that sorts by time, such as "2027-01-08 103000.250 claude 17.md"."""
    suffix = os.path.splitext(version.path)[1][:_MAX_SUFFIX_CHARACTERS]
    writer = version.writer.replace("/", "-")[:32]
    milliseconds = int(version.time % 1 * 1000)
    return f"{_format_time(version, '%H%M%S')}.{milliseconds:03} {writer} {version.id}{suffix}"
