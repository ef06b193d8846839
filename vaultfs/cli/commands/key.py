"""Key commands. They edit the key file directly, so they need no daemon."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from vaultfs.cli.command import arg, command, flag
from vaultfs.cli.input import prompt_passphrase, read_bytes
from vaultfs.cli.output import print_result, print_stderr
from vaultfs.cli.vaults import connect, wait_for_reload
from vaultfs.core.errors import Conflict, Forbidden, InvalidInput
from vaultfs.core.files import quarantine_file, write_private_file
from vaultfs.core.paths import VaultPaths, find_vault, require_outside_vault
from vaultfs.protocol.operations.redaction import KeyLock
from vaultfs.redact.keyring import (
    Keyring,
    encode_keyring,
    load_keyring,
    parse_keyring,
    save_keyring,
)


@command(arg("file", metavar="FILE", nargs="?", default="-", help="by default, standard output"))
def _run_export(args: Namespace) -> None:
    """Write a backup of the key, under its passphrase if it has one."""
    paths, keyring = _load_keyring(args)
    keyring = keyring.mark_backed_up()
    if args.file == "-":
        sys.stdout.buffer.write(encode_keyring(keyring))
        sys.stdout.flush()
        save_keyring(paths.key_file, keyring)
        return
    target = require_outside_vault(Path(args.file), "the key")
    if target.exists():
        raise Conflict(f"{target} exists, and could be the only backup of another key")
    write_private_file(target, encode_keyring(keyring))
    print_stderr(f"Wrote the backup to {target}. Keep a copy on another machine or disk.")
    _save(args, paths, keyring)


@command(arg("file", metavar="FILE", help="- reads standard input"))
def _run_import(args: Namespace) -> None:
    """Add an exported key and seal new values with it. Existing keys are kept."""
    paths = VaultPaths(find_vault(args.vault))
    keyring = parse_keyring(read_bytes(args.file))
    if keyring is None:
        raise InvalidInput(f"{args.file} is not a whole key from `vaultfs key export`")
    if paths.key_file.exists():
        if present := parse_keyring(paths.key_file.read_bytes()):
            keyring = keyring.merge(present)
        else:
            quarantine_file(paths.key_file)
    _save(args, paths, keyring)


@command(flag("--remove", "remove the passphrase"))
def _run_passphrase(args: Namespace) -> None:
    """Set the passphrase that `reveal` and `allow` ask for. Sealing never needs it."""
    paths, keyring = _load_keyring(args)
    while keyring.is_locked:  # imported keys may each have their own
        keyring = keyring.unlock(prompt_passphrase("Current passphrase"))
    if not args.remove:
        print_stderr("Without this passphrase, no redacted value can be recovered.")
        passphrase = prompt_passphrase("New passphrase")
        if not passphrase or passphrase != prompt_passphrase("Again"):
            raise Forbidden("the passphrases differ or are empty: nothing was changed")
        keyring = replace(keyring, keys=tuple(key.lock(passphrase) for key in keyring.keys))
    _save(args, paths, keyring)


@command(export=_run_export, passphrase=_run_passphrase, **{"import": _run_import})
def run_key(args: Namespace) -> None:
    """Back up, import or protect the key that opens sealed values."""
    _report(args, *_load_keyring(args))


def _load_keyring(args: Namespace) -> tuple[VaultPaths, Keyring]:
    paths = VaultPaths(find_vault(args.vault))
    if not paths.key_file.exists():
        connect(args).call(KeyLock())  # the daemon makes the key as it adopts the vault
    return paths, load_keyring(paths.key_file)


def _save(args: Namespace, paths: VaultPaths, keyring: Keyring) -> None:
    save_keyring(paths.key_file, keyring)
    wait_for_reload(paths.root)
    _report(args, paths, keyring)


def _report(args: Namespace, paths: VaultPaths, keyring: Keyring) -> None:
    keys = [
        {"id": key.public_key[:4].hex(), "passphrase": bool(key.salt), "backed_up": key.backed_up}
        for key in keyring.keys
    ]
    print_result(args, {"path": str(paths.key_file), "keys": keys}, _describe)


def _describe(report: dict[str, Any]) -> Iterator[str]:
    yield report["path"]
    for key in report["keys"]:
        passphrase = "under a passphrase" if key["passphrase"] else "no passphrase"
        yield f"key {key['id']}: {passphrase}, {'backed up' if key['backed_up'] else 'NO BACKUP'}"
