"""The keyring, redaction settings and restrictions, encrypted for the repository.

Only `clone` applies it. No round does, so nothing that arrives by sync changes its policy.
"""

import json
import os
from pathlib import Path

import msgspec
import tomlkit
from msgspec import Struct
from nacl.exceptions import CryptoError
from nacl.pwhash import argon2id

from vaultfs.core.config import parse_config
from vaultfs.core.errors import Forbidden, VaultError, reject_newer_format
from vaultfs.core.files import write_private_file
from vaultfs.core.marker import PRIVATE_DIRECTORY
from vaultfs.core.paths import VaultPaths
from vaultfs.redact.keyring import Keyring, derive_secret_box, load_keyring, save_keyring

BUNDLE_PATH = f"{PRIVATE_DIRECTORY}/sync/key.json"
_FORMAT = 1


class KeyBundle(Struct):
    keyring: Keyring  # the hash keys are secret too: they confirm a guess of a redacted value
    redaction: dict[str, object]  # the settings that differ from the defaults
    agents: dict[str, tuple[str, ...]] = {}  # `hidden` and `read_only`, if they are set


class _EncryptedBundle(Struct):
    format: int
    salt: bytes
    ciphertext: bytes


def encrypt_bundle(bundle: KeyBundle, passphrase: str) -> bytes:
    salt = os.urandom(argon2id.SALTBYTES)
    ciphertext = derive_secret_box(passphrase, salt).encrypt(msgspec.json.encode(bundle))
    return msgspec.json.encode(_EncryptedBundle(_FORMAT, salt, bytes(ciphertext))) + b"\n"


def decrypt_bundle(data: bytes, passphrase: str) -> KeyBundle:
    try:
        document = json.loads(data)
        reject_newer_format(document, _FORMAT, BUNDLE_PATH)
        encrypted = msgspec.convert(document, _EncryptedBundle)
        plaintext = derive_secret_box(passphrase, encrypted.salt).decrypt(encrypted.ciphertext)
        return msgspec.json.decode(plaintext, type=KeyBundle)
    except ValueError, RecursionError:
        raise VaultError(f"{BUNDLE_PATH} is damaged: run `vaultfs sync init` again") from None
    except CryptoError:
        raise Forbidden("wrong passphrase") from None


def import_bundle(root: Path, passphrase: str) -> None:
    """Adds the keys to this machine's, and uses the settings unless it has a config already."""
    bundle, paths = decrypt_bundle((root / BUNDLE_PATH).read_bytes(), passphrase), VaultPaths(root)
    tables = {"redaction": bundle.redaction, "agents": bundle.agents}
    if any(tables.values()) and not paths.config_file.exists():
        config = tomlkit.dumps({name: table for name, table in tables.items() if table}).encode()
        parse_config(config, "the repository's settings")
        write_private_file(paths.config_file, config)
    keyring = bundle.keyring
    if paths.key_file.exists():
        keyring = keyring.merge(load_keyring(paths.key_file))
    save_keyring(paths.key_file, keyring)
