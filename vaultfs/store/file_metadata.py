"""Birth times and `user.*` extended attributes, which must outlive the inode that a save replaces.

A `location` is a result of `locate_entry`. No function follows a symlink in its last component.
"""

import ctypes
import os
import re
import stat
import struct
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

from vaultfs.store.directory import VaultDirectory

USER_PREFIX = "user."
RESERVED_PREFIX = "user.vaultfs."
# Decimal nanoseconds since 1970. The number in the name is the format version.
BIRTH_TIME_ATTRIBUTE = f"{RESERVED_PREFIX}btime.1"
_MAX_TEMPORARY_AGE_NS = 60 * 10**9

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800
# Of struct statx: the mask, and the seconds and nanoseconds of the birth time.
_STATX = struct.Struct("=I76xqI164x")
_libc = ctypes.CDLL(None)


@contextmanager
def locate_entry(directory: VaultDirectory, path: str) -> Iterator[str]:
    """Yields a name of `path` for the system calls that take no directory descriptor."""
    with directory.open_parent(path) as entry:
        yield format_location(*entry)


def format_location(parent_descriptor: int, name: str) -> str:
    return f"/proc/self/fd/{parent_descriptor}/{name}"


def read_birth_time(location: str) -> int:
    """Returns nanoseconds since 1970, or the mtime on a file system without birth times."""
    with suppress(OSError):
        value = os.getxattr(location, BIRTH_TIME_ATTRIBUTE, follow_symlinks=False)
        if birth_time := parse_birth_time(value):
            return birth_time
    result = ctypes.create_string_buffer(_STATX.size)
    _libc.statx(_AT_FDCWD, os.fsencode(location), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, result)
    mask, seconds, nanoseconds = map(int, _STATX.unpack(result.raw))
    if mask & _STATX_BTIME and seconds:
        return seconds * 10**9 + nanoseconds
    return os.lstat(location).st_mtime_ns


def parse_birth_time(value: bytes) -> int | None:
    """Accepts 19 digits, for the years 2001 to 2096."""
    return int(value) if re.fullmatch(rb"[1-3]\d{18}", value) else None


def list_user_attributes(location: str) -> list[str]:
    names = os.listxattr(location, follow_symlinks=False)
    return [name for name in names if is_user_attribute(name)]


def is_user_attribute(name: str) -> bool:
    return name.startswith(USER_PREFIX) and not name.startswith(RESERVED_PREFIX)


def copy_metadata(source: str, target: str, *, with_attributes: bool = True) -> None:
    """Copies what it can from one location to another. A failure must not fail the save."""
    with suppress(OSError):
        attributes = {BIRTH_TIME_ATTRIBUTE: b"%d" % read_birth_time(source)}
        with suppress(OSError):
            for name in list_user_attributes(source) if with_attributes else ():
                attributes[name] = os.getxattr(source, name, follow_symlinks=False)
        try:
            _write_attributes(target, attributes)
        except PermissionError:  # setxattr needs the write permission
            mode = stat.S_IMODE(os.lstat(target).st_mode)
            os.chmod(target, mode | stat.S_IWUSR, follow_symlinks=False)
            try:
                _write_attributes(target, attributes)
            finally:
                os.chmod(target, mode, follow_symlinks=False)


def inherit_on_rename(directory: VaultDirectory, source: str, target: str) -> None:
    """Gives `source` the metadata of the file `target`, if it is an editor's temporary file."""
    old, new = source.rpartition("/")[2], target.rpartition("/")[2]
    stem, suffix = os.path.splitext(new)
    is_derived_name = old != new and (old.startswith(".") or stem in old)
    if not is_derived_name and os.path.splitext(old)[1] == suffix:
        return
    with (
        directory.open_parent(source) as old_entry,
        directory.open_parent(target) as new_entry,
        suppress(OSError),
    ):
        temporary, replaced = format_location(*old_entry), format_location(*new_entry)
        if time.time_ns() - read_birth_time(temporary) < _MAX_TEMPORARY_AGE_NS:
            copy_metadata(replaced, temporary, with_attributes=not list_user_attributes(temporary))


def _write_attributes(location: str, attributes: Mapping[str, bytes]) -> None:
    for name, value in attributes.items():
        os.setxattr(location, name, value, follow_symlinks=False)
