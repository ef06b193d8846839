"""Lists the vault's visible files without following symlinks, and finds its templates."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from indexer.api import FileReader
from indexer.links.names import fold_name
from indexer.model import FileSignature
from indexer.note.paths import is_hidden

_TEMPLATE_SETTINGS = {
    ".obsidian/templates.json": "folder",
    ".obsidian/plugins/templater-obsidian/data.json": "templates_folder",
}


class VaultMissingError(Exception):
    """The vault directory or its marker is missing, so absent notes do not count as deleted."""


def get_signature(status: os.stat_result) -> FileSignature:
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class VaultScanner:
    """Reads directory listings and file metadata under the vault's root."""

    def __init__(self, root: Path, marker_path: str | None, *, has_marker: bool) -> None:
        self._marker_path = marker_path  # of the file that shows that the vault is present
        self.has_marker = has_marker  # whether the marker file was ever seen
        self.listing_errors: dict[str, str] = {}  # error message by directory that cannot be listed
        self._root = os.path.realpath(root)

    def require_present(self) -> None:
        """Raises VaultMissingError if the root, or a marker that was seen before, is missing."""
        if self._marker_path and os.path.exists(f"{self._root}/{self._marker_path}"):
            self.has_marker = True
        elif not os.path.isdir(self._root):
            raise VaultMissingError("the vault directory is missing, so the index is unchanged")
        elif self._marker_path and self.has_marker:
            raise VaultMissingError(
                f"the vault's {self._marker_path} is missing, so the index is unchanged"
            )

    def stat_path(self, path: str) -> os.stat_result | None:
        """Returns the `lstat` result of a visible regular file or directory, else None."""
        if is_hidden(path):
            return None
        try:
            status = os.lstat(f"{self._root}/{path}")
            while path := path.rpartition("/")[0]:
                if not stat.S_ISDIR(os.lstat(f"{self._root}/{path}").st_mode):
                    return None
        except FileNotFoundError, NotADirectoryError:
            return None
        return status if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode) else None

    def walk_files(self, directory: str = "") -> Iterator[tuple[str, FileSignature]]:
        """Yields the path and signature of each visible file under `directory`."""
        pending = [f"{directory}/" if directory else ""]
        if not directory:
            self.listing_errors = {}
        while pending:
            prefix = pending.pop()
            try:
                with os.scandir(f"{self._root}/{prefix}") as entries:
                    yield from _iter_files(entries, prefix, pending)
            except FileNotFoundError, NotADirectoryError:
                continue
            except OSError as error:
                self.listing_errors[prefix] = f"listing failed: {error.strerror}"


def _iter_files(
    entries: Iterator[os.DirEntry[str]], prefix: str, directories: list[str]
) -> Iterator[tuple[str, FileSignature]]:
    """Yields the files among `entries`, and appends the subdirectories to `directories`."""
    for entry in entries:
        if entry.name[0] == ".":
            continue
        if entry.is_dir(follow_symlinks=False):
            directories.append(f"{prefix}{entry.name}/")
        elif entry.is_file(follow_symlinks=False):
            try:
                yield prefix + entry.name, get_signature(entry.stat(follow_symlinks=False))
            except FileNotFoundError:
                continue


def read_template_directories(read: FileReader) -> tuple[str, ...]:
    """Returns the template directories in Obsidian's settings.

    Each is normalized with `fold_name` and ends in a slash, so the vault's root never matches.
    """
    directories = []
    for path, key in _TEMPLATE_SETTINGS.items():
        with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
            settings = json.loads(read(path))
            # The directory that `init` configures may also contain ordinary notes.
            if settings[key] != settings.get("vaultfsDefault"):
                directories.append(fold_name(str.strip(settings[key], " /")) + "/")
    return tuple(directories)
