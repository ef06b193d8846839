"""Prepares the VAULT directory for sync: its repository, and the encrypted key."""

import os
import re
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from vaultfs.core.errors import InvalidInput, VaultError
from vaultfs.core.git import GitRunner
from vaultfs.core.settings import RedactionSettings
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault
from vaultfs.sync.exclusions import format_ignore_rules
from vaultfs.sync.key_bundle import BUNDLE_PATH, KeyBundle, decrypt_bundle, encrypt_bundle
from vaultfs.sync.remote import normalize_remote
from vaultfs.sync.repository import (
    BRANCH_NAME,
    SyncBlocked,
    read_current_branch,
    read_optional_file,
    run_in_thread,
)
from vaultfs.sync.rounds import SyncState

# Which programs read values in clear is decided on each machine, on its terminal.
_MACHINE_SETTINGS = ("trusted_programs",)
_ORIGIN_URL = re.compile(r'\[remote "origin"\][^[]*?\burl\s*=\s*(.*)')


async def prepare_repository(store: Store, remote: str, default_branch: str) -> SyncState:
    """Creates the repository if there is none. Returns the state for the checked-out branch."""
    remote = normalize_remote(remote)
    if not BRANCH_NAME.fullmatch(default_branch):
        raise InvalidInput(f"{default_branch!r} is not a branch name")
    if not store.exists(".git"):
        formats = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}
        with GitRunner(store.directory.root, formats) as git:
            await run_in_thread(git.run, "init", f"--initial-branch={default_branch}")
    if not (branch := read_current_branch(store)):
        raise SyncBlocked("HEAD is detached: check out the branch to sync")
    # Obsidian's Git plugin then leaves the same files out.
    append_once(store, ".git/info/exclude", format_ignore_rules(plugin_settings=False))
    return SyncState(remote, branch, _read_origin(store) in (None, remote, _quote(remote)))


def add_origin(store: Store, state: SyncState) -> None:
    """Configures the remote for the user's own git commands, unless there is an `origin`."""
    if _read_origin(store) is None:
        section = (
            f'[remote "origin"]\n\turl = {_quote(state.remote)}\n'
            "\tfetch = +refs/heads/*:refs/remotes/origin/*\n"
            f"[branch {_quote(state.branch)}]\n\tremote = origin\n"
            f"\tmerge = {_quote(f'refs/heads/{state.branch}')}\n"
        )
        append_once(store, ".git/config", os.fsencode(section))


async def write_key_bundle(vault: Vault, passphrase: str) -> None:
    """Keeps the other machines' keys of an earlier bundle, if it has the same passphrase."""
    if not passphrase:
        raise InvalidInput("the passphrase must not be empty")
    keyring = vault.keyring
    if previous := read_optional_file(vault.store, BUNDLE_PATH):
        with suppress(VaultError):
            bundle = await run_in_thread(decrypt_bundle, previous, passphrase)
            keyring = replace(keyring, keys=keyring.merge(bundle.keyring).keys)
    defaults = msgspec.to_builtins(RedactionSettings())
    settings = {
        name: value
        for name, value in msgspec.to_builtins(vault.config.redaction).items()
        if value != defaults[name] and name not in _MACHINE_SETTINGS
    }
    agents = vault.config.agents
    restrictions = {"hidden": agents.hidden, "read_only": agents.read_only}
    restrictions = {name: paths for name, paths in restrictions.items() if paths}
    bundle = KeyBundle(keyring.mark_backed_up(), settings, restrictions)
    vault.store.write_private(BUNDLE_PATH, await run_in_thread(encrypt_bundle, bundle, passphrase))


def _read_origin(store: Store) -> str | None:
    match = _ORIGIN_URL.search(os.fsdecode(read_optional_file(store, ".git/config")))
    return match[1].strip() if match else None


def append_once(store: Store, path: str, lines: bytes) -> None:
    content = read_optional_file(store, path)
    if lines not in content:
        separator = b"\n" if content and not content.endswith(b"\n") else b""
        store.verbatim.install_file(
            path, store.verbatim.stage_file(content + separator + lines), caller=None
        )


def _quote(value: str) -> str:
    return '"{}"'.format(re.sub(r'["\\]', r"\\\g<0>", value))
