"""`import`. A file that differs from the vault's version is saved as a conflict copy."""

import os
import posixpath
import stat
import time
from base64 import b64decode
from collections import Counter
from contextlib import suppress
from itertools import accumulate, count

import msgspec
import trio
from nacl.bindings import crypto_box_SEALBYTES

from indexer.graph import NoteGraph
from indexer.note.generated import strip_blocks
from indexer.note.parse import parse_note
from indexer.note.paths import format_conflict_path, is_conflict_copy, is_hidden, is_note
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput, reject_newer_format
from vaultfs.notes.saved_text import NoteEditError, SavedText
from vaultfs.notes.saving import list_redacted_kinds
from vaultfs.notes.stamp import apply_stamp
from vaultfs.notes.transfer.chainlesschain import MemoryStore, import_memory_store
from vaultfs.notes.transfer.export import FORMAT, VERSION
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.transfer import Archive, ExportedFile, Import, Imported
from vaultfs.store.adoption import TEMPLATE_DIRECTORY
from vaultfs.store.index import graph_query
from vaultfs.store.packs import SEALED_NAME
from vaultfs.store.preparation import prepare_write
from vaultfs.store.reader import check_text_size
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault

_MAX_NAME_BYTES = 255
_MAX_TIMESTAMP = 2**33


@handles(Import)
async def import_document(vault: Vault, caller: Caller, request: Import) -> Imported:
    document = request.document if isinstance(request.document, dict) else {}
    try:
        if document.get("format") == FORMAT:
            reject_newer_format(
                document, VERSION, "the export", field="version", error_type=InvalidInput
            )
            return await _import_archive(vault, caller, msgspec.convert(document, Archive))
        if "entries" in document:
            store = msgspec.convert(document, MemoryStore, strict=False)
            return await import_memory_store(vault, caller, store)
    # a lone surrogate in a numeric field
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        raise InvalidInput(f"nothing was imported: {error}") from None
    raise InvalidInput("this is neither a vaultfs export nor a ChainlessChain memory-store.json")


async def _import_archive(vault: Vault, caller: Caller, archive: Archive) -> Imported:
    contents = [_validate_file(vault, file) for file in archive.notes]  # before any is written
    for name, ciphertext in archive.sealed.items():
        is_valid = SEALED_NAME.fullmatch(name) and len(ciphertext) > crypto_box_SEALBYTES
        if not is_valid or _is_too_long(name):
            raise InvalidInput(f"nothing was imported: {name!r} is not a valid sealed value")
    vault.store.sealed.import_ciphertexts(archive.sealed)  # before their placeholders
    paths_by_id = await vault.index.query_graph(_map_ids_to_paths)
    imported = Imported([], 0, [], {})
    redacted: Counter[str] = Counter()
    for file, raw in zip(archive.notes, contents, strict=True):
        await trio.lowlevel.checkpoint()
        data = await vault.store.workers.run_if_large(len(raw), Store.mask, file.path, raw)
        own_path = file.path
        if (
            is_note(own_path)
            and not is_conflict_copy(own_path)
            and not vault.store.exists(own_path)
        ):
            own_path = paths_by_id.get(
                parse_note(own_path, data).info.id, own_path
            )  # it may have been moved
        path = _choose_path(vault, own_path, data, file.modified or 0)
        if path is None:
            imported.unchanged += 1
            continue
        is_new = not vault.store.exists(path)
        async with prepare_write(vault.store, path, raw) as prepared:
            stored = vault.store.write(
                path, raw, caller=caller, exclusive=is_new, prepared=prepared
            )
        redacted.update(list_redacted_kinds(stored, prepared))
        if file.modified:
            modified_ns = round(file.modified * 1e9)
            vault.store.utime(path, modified_ns, modified_ns)
        (imported.added if path == own_path else imported.conflicts).append(path)
    imported.redacted = dict(redacted)
    return imported


def _validate_file(vault: Vault, file: ExportedFile) -> bytes:
    parts = file.path.split("/")
    try:
        if any(map(_is_too_long, parts)):
            raise ValueError(f"a name may have at most {_MAX_NAME_BYTES} bytes")
        if "" in parts or "\0" in file.path or is_hidden(file.path):
            raise ValueError("it is not a path of a note or an attachment")
        if (file.text is None) == (file.base64 is None):
            raise ValueError("it needs either `text` or `base64`")
        if not 0 <= (file.modified or 0) < _MAX_TIMESTAMP:
            raise ValueError("`modified` is not a time in seconds")
        data = (file.text or "").encode() + b64decode(file.base64 or "", validate=True)
    except ValueError as error:
        raise InvalidInput(f"nothing was imported: {file.path!r}: {error}") from None
    check_text_size(file.path, len(data))
    for path in accumulate(parts, posixpath.join):
        existing = vault.store.directory.stat_or_none(path)
        if existing is None:
            vault.store.check_name(path)
        elif not (stat.S_ISREG if path == file.path else stat.S_ISDIR)(existing.st_mode):
            raise InvalidInput(f"nothing was imported: {path!r} is in the way of {file.path!r}")
    return data


def _is_too_long(name: str) -> bool:
    return len(os.fsencode(name)) > _MAX_NAME_BYTES


def _choose_path(vault: Vault, path: str, data: bytes, modified: float) -> str | None:
    """Returns the path to write, or None if the vault has this content."""
    for number in count():
        candidate = format_conflict_path(path, time.gmtime(modified), number) if number else path
        if not vault.store.exists(candidate):
            break
        existing = vault.store.read(candidate)
        if _is_same_content(candidate, existing, data):
            return None
        if (TEMPLATE_DIRECTORY / candidate).is_file() and _is_same_content(
            candidate, existing, (TEMPLATE_DIRECTORY / candidate).read_bytes()
        ):
            break  # still the template's content
    return candidate


def _is_same_content(path: str, one: bytes, other: bytes) -> bool:
    """Compares two versions, ignoring stamps and generated blocks."""
    return one == other or (
        is_note(path) and _strip_generated_text(one) == _strip_generated_text(other)
    )


def _strip_generated_text(data: bytes) -> str | bytes:
    with suppress(NoteEditError):
        data = apply_stamp(data, [])
    try:
        return strip_blocks(SavedText(data).text)
    except NoteEditError:
        return data


@graph_query
def _map_ids_to_paths(graph: NoteGraph) -> dict[str, str]:
    return {note.id: path for path, note in graph.notes.items() if not is_conflict_copy(path)}
