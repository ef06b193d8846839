"""Denies this process access to the VAULT directory and vaultfs's own directories.

Landlock has only allow rules, and a rule on a directory covers its whole subtree. So each ancestor
of a denied directory gets only the right to list it, and its other entries are allowed one by one.
"""

import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mount import mountpoint
from vaultfs.core import paths
from vaultfs.core.errors import VaultError
from vaultfs.core.files import make_private_directory
from vaultfs.core.marker import MARKER
from vaultfs.core.programs import mark_confined
from vaultfs.core.project import get_registry_directory
from vaultfs.core.system_mode import SystemVault
from vaultfs.protocol import transport
from vaultfs.system import landlock


class Confinement:
    def __init__(self, root: Path) -> None:
        self._root = root
        own = (paths.get_config_home(), paths.get_data_home(), paths.get_state_home())
        named = {
            root,
            *map(make_private_directory, own),
            paths.get_socket_path(root).parent,
            SystemVault(os.getuid()).sockets,
            *paths.list_known_vaults(),
            # Either may be a symlink, as into a repository of dotfiles.
            *paths.get_config_home().glob("*/config.toml"),
            *paths.get_data_home().glob("*/key.json"),
        }
        named = {path.absolute() for path in named if os.path.exists(path)}
        real = {path.resolve() for path in named}
        self._denied = real | {alias for directory in real for alias in _find_aliases(directory)}
        # A symlink among the ancestors must be immutable too.
        parents = {parent.resolve() for path in named | self._denied for parent in path.parents}
        self._ancestors = parents | {
            parent for directory in parents for parent in directory.parents
        }

    def is_denied(self, path: Path) -> bool:
        return not self._denied.isdisjoint((path, *path.parents))

    def is_immutable(self, directory: Path) -> bool:
        """Whether entries can be neither created nor deleted in `directory`."""
        return directory in self._ancestors or self.is_denied(directory)

    def create_temporary_directory(self) -> Path | None:
        """Creates a temporary directory if the default one will be immutable. Call before
        `enforce`.
        """
        if self.is_immutable(paths.resolve_path(tempfile.gettempdir())):
            return Path(tempfile.mkdtemp(prefix="vaultfs-confined-"))
        return None

    def enforce(self, *, hide_names: bool = False) -> None:
        """With `hide_names`, neither a denied directory nor its ancestors can be listed."""
        rules = landlock.Ruleset()
        if not hide_names:
            rules.grant("/", landlock.LIST)
        _grant_hook_paths(rules)
        for entry in self._iter_allowed_paths():
            with suppress(OSError):  # a deleted entry or a dead mount stays denied
                rules.grant(entry, landlock.ALL_RIGHTS)
        rules.enforce()
        mark_confined()
        for file in (
            self._root / MARKER,
            transport.get_auth_token_path(paths.get_socket_path(self._root)),
        ):
            with suppress(PermissionError), file.open("rb"):
                raise VaultError(f"Landlock left {file} readable, so nothing was run")

    def _iter_allowed_paths(self) -> Iterator[Path]:
        # A rule applies to an inode, which a bind mount can expose under a second path.
        excluded_ids = {_get_file_id(directory) for directory in self._ancestors | self._denied}
        for directory in self._ancestors:
            if not self.is_denied(directory):
                with suppress(PermissionError):
                    yield from (
                        e for e in directory.iterdir() if _get_file_id(e) not in excluded_ids
                    )
        # These paths stay reachable even if an ancestor, such as /home, cannot be listed.
        for known in (Path.home(), Path.cwd(), *(mount.path for mount in mountpoint.list_mounts())):
            for directory in (known, *known.parents):
                is_outermost = directory.parent in self._ancestors and not self.is_immutable(
                    directory
                )
                if is_outermost and _get_file_id(directory) not in excluded_ids:
                    yield directory


def _grant_hook_paths(rules: landlock.Ruleset) -> None:
    """The hook reads its on/off setting, and records skipped sessions and new repositories."""
    rules.grant(make_private_directory(paths.get_config_home() / "hooks"), landlock.READ_FILE)
    rules.grant(make_private_directory(paths.get_state_home() / "passed-over"), landlock.ALL_RIGHTS)
    rules.grant(make_private_directory(get_registry_directory()), landlock.ALL_RIGHTS)


def _find_aliases(directory: Path) -> Iterator[Path]:
    """Yields the other paths at which mounts of the same file system expose `directory`."""
    mounts = mountpoint.list_mounts()
    devices = {mount.device for mount in mounts if directory.is_relative_to(mount.path)}
    suffixes = [directory.parts[start:] for start in range(1, len(directory.parts) + 1)]
    expected_id = _get_file_id(directory)
    for mounted in (mount for mount in mounts if mount.device in devices):
        for path in (mounted.path.joinpath(*suffix) for suffix in suffixes):
            if _get_file_id(path) == expected_id:
                yield path.resolve()


def _get_file_id(path: Path) -> tuple[int, int] | None:
    try:
        status = path.lstat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
