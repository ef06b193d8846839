"""Reads Obsidian's "Excluded files" setting, which searches and injections apply by default."""

import json
from functools import lru_cache

from indexer.links.exclusions import compile_exclusions
from vaultfs.core.files import FileVersion, get_inode_version
from vaultfs.core.services import WarningSource
from vaultfs.store.directory import VaultDirectory
from vaultfs.store.vault import Vault

_SETTINGS_FILE = ".obsidian/app.json"
_MAX_SETTINGS_BYTES = 256 << 10
_MAX_QUOTED_ENTRIES, _MAX_QUOTED_CHARS = 3, 80


def read_exclusions(vault: Vault) -> tuple[str, ...]:
    """Returns the entries for `Filter.excluded`; none if the settings are missing or invalid."""
    return _load_entries(vault)[0]


class ExclusionWarnings(WarningSource):
    def __init__(self, vault: Vault) -> None:
        self._vault = vault

    async def get_warnings(self) -> list[str]:
        entries, problem = _load_entries(self._vault)
        if unsupported := compile_exclusions(entries).unsupported[:_MAX_QUOTED_ENTRIES]:
            mask = self._vault.store.redactor.mask_text
            quoted = ", ".join(mask(entry)[:_MAX_QUOTED_CHARS] for entry in unsupported)
            problem = f"{quoted} (invalid, too large, or with a lookaround or backreference)"
        return [f"recall ignores Obsidian's excluded files: {problem}"] if problem else []


def _load_entries(vault: Vault) -> tuple[tuple[str, ...], str | None]:
    """Returns the entries, and the reason if the settings cannot be used."""
    directory = vault.store.directory
    try:
        status = directory.stat(_SETTINGS_FILE)
        if status.st_size > _MAX_SETTINGS_BYTES:
            return (), f"{_SETTINGS_FILE} is larger than {_MAX_SETTINGS_BYTES >> 10} KiB"
        return _parse_entries(directory, get_inode_version(status)), None
    except FileNotFoundError, NotADirectoryError:
        return (), None
    except OSError, ValueError, TypeError, AttributeError, RecursionError:
        return (), f"{_SETTINGS_FILE} is unreadable or invalid"


@lru_cache(1)
def _parse_entries(directory: VaultDirectory, version: FileVersion) -> tuple[str, ...]:
    """`version` is only a key of the cache."""
    entries = json.loads(directory.read(_SETTINGS_FILE) or "{}").get("userIgnoreFilters") or []
    if not isinstance(entries, list):
        raise TypeError("userIgnoreFilters is not a list")
    return tuple(entry for entry in entries if isinstance(entry, str))
