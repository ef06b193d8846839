"""Writes the content of an old version to the vault, for `restore` and `undo`."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from vaultfs.core.caller import Caller
from vaultfs.history.database import HistoryDatabase
from vaultfs.history.redaction import redact_path, restore_sealed_values
from vaultfs.history.service import HistoryService
from vaultfs.notes.saving import compute_checksum
from vaultfs.store.preparation import PreparedText, prepare_write
from vaultfs.store.store import Store
from vaultfs.store.workers import MAX_INLINE_REQUEST_BYTES


@asynccontextmanager
async def prepare_version(
    history: HistoryService, checksum: str | None, path: str
) -> AsyncIterator[PreparedText | None]:
    """Like `prepare_write`, for the content with `checksum`. Restores its sealed values too."""
    store, database = history.vault.store, history.archive.database
    statement = (
        "SELECT size FROM versions JOIN contents USING (checksum) "
        "WHERE checksum = ? AND NOT is_binary"
    )
    if (database.query_value(statement, checksum) or 0) <= MAX_INLINE_REQUEST_BYTES:
        yield None
        return
    erasure_count = store.sealed.erasure_count
    data = await store.workers.run(_load_content, database.path, checksum, path)
    async with prepare_write(store, path, data) as prepared:
        is_kept = history.archive.database.query_value(statement, checksum)  # despite any forget
        yield prepared if is_kept and erasure_count == store.sealed.erasure_count else None


def _load_content(store: Store, database_path: Path, checksum: str | None, path: str) -> bytes:
    with closing(HistoryDatabase(database_path)) as database:
        data = database.read_content(checksum) or b""
        restore_sealed_values(store, database, path, data)
    return data


def write_version(
    history: HistoryService,
    caller: Caller,
    path: str,
    data: bytes,
    mode: int,
    prepared: PreparedText | None,
    *,
    durable: bool = True,
) -> tuple[str, str]:
    """Saves old content. Returns its path and checksum. A detected value in a name is redacted."""
    store = history.vault.store
    if is_new := not store.exists(path):
        name = redact_path(store, path)
        store.sealed.seal(name.secrets)
        path = os.fsdecode(name.data)
    restore_sealed_values(store, history.archive.database, path, b"" if prepared else data)
    metadata = os.stat_result((mode, 0, 0, 1, os.geteuid(), os.getegid(), 0, 0, 0, 0))
    stored = store.write(
        path,
        data,
        caller=caller,
        durable=durable,
        exclusive=is_new,
        copy_metadata_from=metadata,
        prepared=prepared,
    )
    return path, compute_checksum(stored.data)
