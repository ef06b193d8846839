"""Keeps each pending merge of a stale save on disk, so that it survives a killed daemon."""

import os
from collections.abc import Iterator

import msgspec

from vaultfs.core.files import FileVersion
from vaultfs.store.directory import TEMP_DIRECTORY, VaultDirectory
from vaultfs.store.writer import DirectoryWriter

_RECORD_PREFIX = f"{TEMP_DIRECTORY}/merge.v1-"


class MergeRecord(msgspec.Struct):
    """Both texts are redacted."""

    path: bytes
    saved: bytes
    merged: bytes
    replaced_version: FileVersion | None  # of the other writer's file, unless it was moved away


def is_merge_record(path: str) -> bool:
    return path.startswith(_RECORD_PREFIX)


def write_merge_record(writer: DirectoryWriter, record: MergeRecord) -> str:
    """Durably writes `record`, and returns the path of its file."""
    record_path = _RECORD_PREFIX + os.urandom(8).hex()
    writer.replace(record_path, msgspec.msgpack.encode(record))
    writer.sync(TEMP_DIRECTORY)
    return record_path


def iter_merge_records(directory: VaultDirectory) -> Iterator[tuple[str, MergeRecord | None]]:
    """Yields the path and content of each record. The content of a damaged one is None."""
    for record_path, _ in directory.iter_files(TEMP_DIRECTORY):
        if is_merge_record(record_path):
            try:
                record = msgspec.msgpack.decode(directory.read(record_path), type=MergeRecord)
            except OSError, msgspec.DecodeError:
                record = None
            yield record_path, record
