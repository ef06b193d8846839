"""The paths that the config hides from agents or makes read-only for them.

The daemon attaches them to each agent's `Caller`. Reads apply them through `get_viewer`, writes at
the store's commit point, and the mount before each request handler.
"""

import errno
from functools import lru_cache

from msgspec import Struct

from indexer.links.names import fold_name, is_under
from vaultfs.core.programs import is_confined
from vaultfs.core.settings import AgentSettings, split_vault_path

# The dot directories that stay visible beside a hidden path, because agents' settings are there.
_AGENT_DIRECTORIES = frozenset(
    {".agents", ".claude", ".codex", ".copilot", ".cursor", ".gemini", ".github", ".qwen"}
)


class ProtectedPathError(PermissionError):
    """Names no path, which could tell that a hidden file exists."""


class Restrictions(Struct, frozen=True):
    """Each field has path prefixes in the form that `is_under` takes."""

    hidden: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()

    def applies_to(self, pid: int) -> bool:
        """Whether the mount treats the process `pid` as an agent."""
        return is_confined(pid)

    def is_hidden(self, path: str, is_directory: bool = False) -> bool:
        """Also true in a dot directory that can hold copies of hidden files, such as `.git`."""
        if not self.hidden:
            return False
        if is_under(path, self.hidden):
            return True
        parent, separator, rest = f"/{path}".partition("/.")
        name, has_child, _ = rest.partition("/")
        return (
            bool(separator and (has_child or is_directory))
            and f".{name}" not in _AGENT_DIRECTORIES
            and _is_ancestor(parent[1:], self.hidden)
        )

    def is_protected(self, path: str) -> bool:
        """Whether `path` is in a hidden or read-only directory."""
        return is_under(path, self.hidden + self.read_only)

    def contains_protected(self, path: str) -> bool:
        """Whether a rename from or to `path` could move a protected file."""
        return _is_ancestor(path, self.hidden + self.read_only)

    def check_change(self, path: str, moved_from: str | None = None) -> None:
        paths = (path,) if moved_from is None else (path, moved_from)
        is_moving_protected = moved_from is not None and any(map(self.contains_protected, paths))
        if is_moving_protected or any(map(self.is_protected, paths)):
            raise ProtectedPathError(
                errno.EACCES, "the vault's owner has made this path read-only for agents"
            )


@lru_cache(1)
def build_restrictions(settings: AgentSettings) -> Restrictions | None:
    """Returns None if nothing is restricted, so that no check has to run."""
    hidden, read_only = (
        tuple(fold_name("/".join(split_vault_path(entry))) + "/" for entry in entries)
        for entries in (settings.hidden, settings.read_only)
    )
    return Restrictions(hidden, read_only) if hidden or read_only else None


def _is_ancestor(path: str, prefixes: tuple[str, ...]) -> bool:
    folded = f"{fold_name(path)}/" if path else ""
    return any(prefix.startswith(folded) for prefix in prefixes)
