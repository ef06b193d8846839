"""The mount's access to `user.*` extended attributes: redacted on write, and masked on read."""

import errno
import os
from collections.abc import Callable

from vaultfs.redact.redactor import Redaction
from vaultfs.store.directory import is_private, make_os_error
from vaultfs.store.file_metadata import (
    BIRTH_TIME_ATTRIBUTE,
    USER_PREFIX,
    copy_metadata,
    is_user_attribute,
    list_user_attributes,
    locate_entry,
    parse_birth_time,
    read_birth_time,
)
from vaultfs.store.reader import check_public
from vaultfs.store.store import Store


class ExtendedAttributes:
    """Implements `mount.backend.MetadataBackend`."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def read_birth_time(self, path: str) -> int:
        with locate_entry(self._store.directory, path) as location:
            return read_birth_time(location)

    def list_attributes(self, path: str) -> list[str]:
        if is_private(path):
            return []
        with locate_entry(self._store.directory, path) as location:
            names = list_user_attributes(location)
        return [name for name in names if not self._has_secret(path, name)]

    def read_attribute(self, path: str, name: str) -> bytes:
        if not is_user_attribute(name):
            raise make_os_error(errno.ENODATA, path)
        with locate_entry(self._store.directory, path) as location:
            value = os.getxattr(location, name, follow_symlinks=False)
        return redact_value(self._store.detect, path, name, value)

    def write_attribute(self, path: str, name: str, value: bytes | None) -> None:
        store = self._store
        check_public(path)
        # `rsync -X` sets the birth time when it restores a backup of the VAULT directory.
        is_birth_time = name == BIRTH_TIME_ATTRIBUTE and bool(value and parse_birth_time(value))
        is_refused = not is_user_attribute(name) or (
            value is not None and self._has_secret(path, name)
        )
        if is_refused and not is_birth_time:
            raise make_os_error(errno.EPERM, path, "the attribute name is reserved or has a secret")
        with (
            locate_entry(store.directory, path) as location,
            store.keep_summary(store.directory.stat(path), path),
        ):
            if value is None:
                os.removexattr(location, name, follow_symlinks=False)
            else:
                value = value if is_birth_time else redact_value(store.redact, path, name, value)
                os.setxattr(location, name, value, follow_symlinks=False)

    def copy_from_backup(self, backup_path: str, path: str) -> None:
        directory = self._store.directory
        with locate_entry(directory, backup_path) as backup, locate_entry(directory, path) as new:
            copy_metadata(backup, new)

    def _has_secret(self, path: str, name: str) -> bool:
        label = _encode_label(name)
        return any(self._store.detect(label, policy_path).secrets for policy_path in ("", path))


def redact_value(
    redact: Callable[[bytes, str], Redaction], path: str, name: str, value: bytes
) -> bytes:
    """Also applies the root's policy, because a move out of an exemption scans only content."""
    label = _encode_label(name) + b": "  # as in `user.password`, the name can identify a secret
    for policy_path in ("", path):
        value = redact(label + redact(value, policy_path).data, policy_path).data[len(label) :]
    return value


def _encode_label(name: str) -> bytes:
    return os.fsencode(name.removeprefix(USER_PREFIX))
