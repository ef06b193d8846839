"""Saves a client's edit of a note that may have changed since the client read it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict
from vaultfs.core.files import get_content_version
from vaultfs.core.kinds import Kind
from vaultfs.core.merge import merge_versions
from vaultfs.notes import saving
from vaultfs.protocol.operations.notes import SaveResult
from vaultfs.store.preparation import (
    PreparedText,
    get_file_size,
    get_redaction_state,
    prepare_write,
)
from vaultfs.store.read_versions import MAX_MERGE_BYTES
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault

_MAX_WORKER_ATTEMPTS = 3


class NoteEdit(NamedTuple):
    """A change of the version of `path` that had `checksum`, or with None of the current one."""

    path: str
    checksum: str | None
    apply: Callable[[bytes], bytes]  # picklable, because a worker process edits a large note
    text_size: int  # of the text that `apply` inserts
    may_create: bool = False


class _EditedNote(NamedTuple):
    data: bytes
    redacted: Sequence[Kind] = ()
    unmerged: bytes | None = None  # the client's version, if a merge has added to it


async def save_edit(vault: Vault, caller: Caller, edit: NoteEdit) -> SaveResult:
    """Applies `edit`, and merges the result into the current version.

    Raises Conflict if the changes overlap, or if the edited version is no longer known.
    """
    store = vault.store
    for _ in range(_MAX_WORKER_ATTEMPTS):
        state = _get_state(store, edit.path)
        size = get_file_size(store, edit.path) + edit.text_size
        edited = await _edit_note(store, edit, size)
        async with prepare_write(store, edit.path, edited.data) as prepared:
            if state == _get_state(store, edit.path):
                return _save_edited(vault, caller, edit.path, edited, prepared)
    # The note keeps changing, so edit it without letting another task run.
    return _save_edited(vault, caller, edit.path, await _edit_note(store, edit, 0), None)


def _get_state(store: Store, path: str) -> object:
    status = store.directory.stat_or_none(path)
    return status and get_content_version(status), get_redaction_state(store, path)


async def _edit_note(store: Store, edit: NoteEdit, size: int) -> _EditedNote:
    if edited := await store.workers.run_if_large(size, _edit_current, edit):
        return edited
    base = None
    if edit.checksum and get_file_size(store, edit.path) <= MAX_MERGE_BYTES:
        base = store.read_versions.find_content(edit.path, edit.checksum)
    if base is None or len(base) > MAX_MERGE_BYTES:
        raise Conflict(f"{edit.path} has changed since it was read: read it again")
    return await store.workers.run_if_large(size, _merge_edit, edit, base)


def _read_current(store: Store, edit: NoteEdit) -> bytes:
    return saving.read_or_empty(store, edit.path) if edit.may_create else store.read(edit.path)


def _edit_current(store: Store, edit: NoteEdit) -> _EditedNote | None:
    """Returns None if `edit` is for another version."""
    current = _read_current(store, edit)
    is_current = edit.checksum is None or edit.checksum == saving.compute_checksum(current)
    return _EditedNote(edit.apply(current)) if is_current else None


def _merge_edit(store: Store, edit: NoteEdit, base: bytes) -> _EditedNote:
    ours, secrets = store.redact(edit.apply(base), edit.path, base)
    merged, overlaps = merge_versions(base, _read_current(store, edit), ours, path=edit.path)
    if overlaps:
        raise Conflict(
            f"{edit.path} has changed since it was read, and the changes overlap this edit: "
            "nothing was saved, read it again"
        )
    return _EditedNote(merged, [s.kind for s in secrets], None if merged == ours else ours)


def _save_edited(
    vault: Vault, caller: Caller, path: str, edited: _EditedNote, prepared: PreparedText | None
) -> SaveResult:
    data, redacted, unmerged = edited
    saving.check_writable(caller, saving.parse_note_info(path, data))
    result = saving.save_note(vault, caller, path, data, redacted=redacted, prepared=prepared)
    if unmerged is None:
        return result
    # With the merged note's checksum, the client's next update would erase what it has not read.
    checksum = saving.compute_checksum(unmerged)
    vault.store.read_versions.add_unstored_text(path, checksum, unmerged)
    return replace(result, checksum=checksum, merged=True)
