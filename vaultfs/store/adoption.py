"""Prepares a directory for use as a vault: its private files, its key and the template."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import vaultfs
from vaultfs.core.caller import Caller
from vaultfs.core.marker import PRIVATE_DIRECTORY
from vaultfs.core.settings import RedactionSettings
from vaultfs.redact.keyring import Key, Keyring, load_keyring, save_keyring
from vaultfs.redact.policy import CONTACT_KINDS, Policy
from vaultfs.redact.redactor import Redactor
from vaultfs.store.deferred_sealing import UNSEALED_DIRECTORY
from vaultfs.store.directory import TEMP_DIRECTORY, VaultDirectory, join_path
from vaultfs.store.merge_records import is_merge_record
from vaultfs.store.reader import MaskingReader
from vaultfs.store.store import Store
from vaultfs.store.writer import DirectoryWriter

TEMPLATE_DIRECTORY = Path(vaultfs.__file__).parents[1] / "vault-template"
# `binary` stops git from converting line endings in ciphertext.
_GIT_RULES = {
    ".gitignore": [b"/tmp/"],
    ".gitattributes": [b"/sealed/* binary", b"/sealed/packs/* binary"],
}
_OBSOLETE_GIT_RULE = b"/sealed/"  # earlier releases made git ignore the sealed values


def prepare_private_files(directory: VaultDirectory) -> None:
    """Deletes a killed daemon's temporary files, and updates the git rules in `.vaultfs`.

    The rules make git track the sealed values and ignore temporary files. Other rules are kept.
    """
    writer = DirectoryWriter(directory)
    writer.undo_partial_appends()
    for path, _ in directory.iter_files(TEMP_DIRECTORY, lambda path: path != UNSEALED_DIRECTORY):
        if not is_merge_record(path):
            writer.unlink(path)
    for name, required_rules in _GIT_RULES.items():
        path = f"{PRIVATE_DIRECTORY}/{name}"
        old_rules = directory.read(path).splitlines() if directory.stat_or_none(path) else []
        rules = [line for line in old_rules if line != _OBSOLETE_GIT_RULE]
        rules += [rule for rule in required_rules if rule not in rules]
        if rules != old_rules:
            writer.replace(path, b"\n".join(rules) + b"\n")


def open_keyring(path: Path, directory: VaultDirectory) -> Keyring:
    """Loads the keyring at `path`, or creates one that allows the contacts now in the vault."""
    if not path.exists():
        key = Key.generate()
        redactor = Redactor(Policy(RedactionSettings(), (key.hash_key,)))
        contacts = frozenset(_hash_contacts(MaskingReader(directory, redactor)))
        save_keyring(path, Keyring(keys=(key,), contacts=contacts))
    return load_keyring(path)


def add_template(store: Store, caller: Caller) -> list[str]:
    """Adds the template's missing files and directories, and returns the added files' paths."""
    added = []
    templates = _match_existing_case(store, "templates").encode()
    for source in sorted(TEMPLATE_DIRECTORY.rglob("*")):
        path = _match_existing_case(store, os.fspath(source.relative_to(TEMPLATE_DIRECTORY)))
        if source.is_dir():
            store.make_directories(path, caller=caller)
        elif source.name != ".gitkeep" and not store.exists(path):
            # Obsidian's settings and the `.base` files refer to that directory by name.
            store.write(
                path, source.read_bytes().replace(b'"templates', b'"' + templates), caller=caller
            )
            added.append(path)
    return added


def _match_existing_case(store: Store, path: str) -> str:
    """Returns `path` in the letter case of existing entries, for case-insensitive disks."""
    if not path or store.exists(path):
        return path
    parent, _, name = path.rpartition("/")
    parent = _match_existing_case(store, parent)
    entries = store.directory.scan(parent) if store.exists(parent) else ()
    return join_path(parent, {entry.lower(): entry for entry, _ in entries}.get(name.lower(), name))


def _hash_contacts(reader: MaskingReader) -> Iterator[str]:
    for path, _ in reader.iter_scanned_files():
        with suppress(OSError):  # the contacts in an unreadable file stay redacted
            for secret in reader.redactor.redact_name(path).secrets + reader.find_secrets(path):
                if secret.kind in CONTACT_KINDS:
                    yield reader.redactor.policy.hash_contact(secret.value)
