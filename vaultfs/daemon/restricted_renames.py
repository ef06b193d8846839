"""Keeps a restricted path restricted when the owner renames it or one of its ancestors."""

from posixpath import splitext

from msgspec.structs import replace

from indexer.links.names import fold_name
from indexer.note.paths import is_hidden
from vaultfs.core.config import Config
from vaultfs.core.config_file import update_config
from vaultfs.core.errors import VaultError
from vaultfs.core.services import ConfigListener, WarningSource
from vaultfs.core.settings import split_vault_path
from vaultfs.store.change import Change
from vaultfs.store.vault import Vault


class RestrictedRenames(ConfigListener, WarningSource):
    """Adds the new path to the config. The old one stays, since it hides deleted files' history."""

    def __init__(self, vault: Vault) -> None:
        self._vault = vault
        self._settings = vault.config.agents  # ahead of `vault.config` until the next reload
        self._warnings: list[str] = []
        vault.store.subscribe(self._follow_rename)

    async def apply_config(self, config: Config) -> None:
        self._settings, self._warnings = config.agents, []

    async def get_warnings(self) -> list[str]:
        return self._warnings

    def _follow_rename(self, change: Change) -> None:
        if not change.moved_from or is_hidden(change.path):
            return
        for key in ("hidden", "read_only"):
            entries: tuple[str, ...] = getattr(self._settings, key)
            try:
                if added := self._list_new_entries(entries, change.moved_from, change.path):
                    settings = replace(self._settings, **{key: (*entries, *added)})
                    update_config(self._vault.home.config_file, ["agents", key], [*entries, *added])
                    self._settings = settings
            except (VaultError, OSError, ValueError) as error:
                warning = f"{change.moved_from!r} moved, and agents.{key} was not updated: {error}"
                self._warnings.append(self._vault.store.redactor.mask_text(warning))

    def _list_new_entries(self, entries: tuple[str, ...], source: str, target: str) -> list[str]:
        depth, paths = source.count("/") + 1, list(map(split_vault_path, entries))
        known = {fold_name("/".join(parts)) for parts in paths}
        moved = [
            "/".join([target, *parts[depth:]])
            for parts in paths
            if fold_name("/".join(parts[:depth])) == fold_name(source)
        ]
        # An editor renames a file to a backup, such as `Diary.md~`, during each save.
        has_new_suffix = splitext(source)[1] != splitext(target)[1]
        if moved and has_new_suffix and not (self._vault.home.root / target).is_dir():
            return []
        return [path for path in moved if fold_name(path) not in known]
