"""`conflicts`: lists the conflict copies of vaultfs and of sync tools, and resolves one."""

from codecs import BOM_UTF8

import trio

from indexer.note.paths import is_conflict_copy, is_hidden, is_note, strip_conflict_suffix
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, InvalidInput, NotFound
from vaultfs.core.line_diff import diff_lines
from vaultfs.core.merge import merge_versions
from vaultfs.notes.lookup import to_relative_path
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.conflicts import (
    ConflictCopies,
    ConflictCopy,
    ListConflicts,
    ResolveConflict,
)
from vaultfs.store.vault import Vault


@handles(ListConflicts)
async def list_conflicts(vault: Vault, caller: Caller, request: ListConflicts) -> ConflictCopies:
    return ConflictCopies(await trio.to_thread.run_sync(_find_copies, vault))


@handles(ResolveConflict)
async def resolve_conflict(vault: Vault, caller: Caller, request: ResolveConflict) -> ConflictCopy:
    name, store = to_relative_path(vault, request.path), vault.store
    copies = await trio.to_thread.run_sync(_find_copies, vault)
    matches = [copy for copy in copies if {name, f"{name}.md"} & {copy.path, copy.original}]
    if not matches:
        raise NotFound(f"{name!r} is not a conflict copy and has none: run `vaultfs conflicts`")
    if len(matches) > 1:
        raise InvalidInput(f"{name!r} has {len(matches)} conflict copies: give the path of one")
    (copy,) = matches
    if request.action == "replace" or (
        request.action == "merge" and not store.exists(copy.original)
    ):
        store.rename(copy.path, copy.original, caller=caller)
        return copy
    if request.action == "merge":
        merged = _merge_copy(copy, store.read(copy.original), store.read(copy.path))
        store.write(copy.original, merged, caller=caller, durable=True)
    store.unlink(copy.path, caller=caller)
    return copy


def _find_copies(vault: Vault) -> list[ConflictCopy]:
    paths = vault.store.directory.find_files(is_conflict_copy, lambda path: not is_hidden(path))
    return [ConflictCopy(path, strip_conflict_suffix(path)) for path in sorted(paths)]


def _merge_copy(copy: ConflictCopy, ours: bytes, theirs: bytes) -> bytes:
    """Returns the lines of both. Their common ancestor is unknown, so no line counts as deleted."""
    advice = f"edit {copy.original} and resolve with --drop, or use --replace"
    if not is_note(copy.original) or copy.original.lower().endswith(".excalidraw.md"):
        raise InvalidInput(f"only notes can be merged: {advice}")
    base = _find_common_lines(ours, theirs)
    merged, overlaps = merge_versions(base, ours, theirs, path=copy.original, keep_both=True)
    if overlaps:
        raise Conflict(f"{copy.path} has another value for a property, or is not UTF-8: {advice}")
    return merged


def _find_common_lines(ours: bytes, theirs: bytes) -> bytes:
    """Returns them with the BOM and line endings of `theirs`, so that the merge keeps ours."""
    our_lines, their_lines = (text.removeprefix(BOM_UTF8).splitlines() for text in (ours, theirs))
    common_lines = theirs.removeprefix(BOM_UTF8).splitlines(keepends=True)
    for hunk in reversed(diff_lines(our_lines, their_lines)):
        del common_lines[hunk.new_start : hunk.new_end]
    return BOM_UTF8 * theirs.startswith(BOM_UTF8) + b"".join(common_lines)
