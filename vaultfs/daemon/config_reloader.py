"""Reloads the config and key files when they change, so that no remount is needed."""

import os
from contextlib import suppress

import trio

from indexer.links.names import fold_name
from vaultfs.core.caller import Caller
from vaultfs.core.config import load_config
from vaultfs.core.errors import VaultError
from vaultfs.core.files import get_inode_version, quarantine_file
from vaultfs.core.services import ConfigListener, Diagnosis, DiagnosticSource, WarningSource
from vaultfs.core.settings import split_vault_path
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.daemon import HasHiddenPaths
from vaultfs.redact.keyring import load_keyring, parse_keyring, save_keyring
from vaultfs.redact.policy import Policy
from vaultfs.redact.redactor import Redactor
from vaultfs.store.directory import join_path
from vaultfs.store.sealed import SealedValues
from vaultfs.store.vault import Vault


class ConfigReloader(WarningSource, DiagnosticSource):
    def __init__(self, vault: Vault, listeners: list[ConfigListener]) -> None:
        self._vault = vault
        self._listeners = listeners
        self._loaded_versions: object = None
        self._load_error: str | None = None
        self._lock = trio.Lock()

    async def reload_if_changed(self) -> None:
        """While a file is invalid, its last valid content stays in effect."""
        if self._get_file_versions() != self._loaded_versions or self._lock.locked():
            async with self._lock:
                await self._load_files()

    def restore_missing_key(self) -> None:
        """This process may have the only copy, and the next daemon would generate a new key."""
        if not os.path.lexists(self._vault.home.key_file):
            with suppress(OSError):  # `status` names the missing file
                save_keyring(self._vault.home.key_file, self._vault.keyring)

    def restore_damaged_key(self) -> None:
        """Call only at shutdown: a file that is being written also fails to parse."""
        path = self._vault.home.key_file
        if path.exists() and parse_keyring(path.read_bytes()) is None:
            quarantine_file(path)
        self.restore_missing_key()

    async def get_warnings(self) -> list[str]:
        settings = self._vault.config.agents
        warnings = [
            f"{path!r} is restricted for agents, but does not exist: if it moved, add the new path"
            for path in (*settings.hidden, *settings.read_only)
            if not self._exists_in_any_case(split_vault_path(path))
        ]
        if self._load_error:
            warnings.append(f"{self._load_error}; the last good settings stay in force")
        return warnings

    @handles(HasHiddenPaths)
    async def has_hidden_paths(self, caller: Caller, request: HasHiddenPaths) -> bool:
        return bool(self._vault.config.agents.hidden)

    async def run_diagnostics(self) -> list[Diagnosis]:
        return [Diagnosis("config", not self._load_error, self._load_error or "valid")]

    def _exists_in_any_case(self, parts: list[str], directory: str = "") -> bool:
        if not parts:
            return True
        with suppress(OSError):
            return any(
                self._exists_in_any_case(parts[1:], join_path(directory, name))
                for name, _ in self._vault.store.directory.scan(directory)
                if fold_name(name) == fold_name(parts[0])
            )
        return False

    async def _load_files(self) -> None:
        vault, store = self._vault, self._vault.store
        self._loaded_versions, self._load_error = self._get_file_versions(), None
        previous = (vault.config, vault.keyring)
        try:
            vault.keyring = load_keyring(vault.home.key_file)
        except (VaultError, OSError) as error:
            self._load_error = str(error)
        try:
            vault.config = load_config(vault.home.config_file)
        except (VaultError, OSError) as error:
            self._load_error = store.redactor.mask_text(str(error))
        if (vault.config, vault.keyring) == previous:
            return
        policy = Policy.from_keyring(vault.config.redaction, vault.keyring)
        if policy != store.redactor.policy:
            store.redactor = Redactor(policy)
        store.sealed = SealedValues(store.directory, vault.keyring.keys[0].public_key)
        for listener in self._listeners:
            await listener.apply_config(vault.config)

    def _get_file_versions(self) -> list[tuple[int, int, int] | None]:
        return [
            _get_file_version(self._vault.home.config_file),
            _get_file_version(self._vault.home.key_file),
        ]


def _get_file_version(path: os.PathLike[str]) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return get_inode_version(status)
