"""Scope checks, checksums and the reply, shared by the operations that save a note."""

from collections import Counter
from collections.abc import Sequence
from hashlib import sha256

from indexer.links.filters import is_visible
from indexer.model import NoteInfo
from indexer.note.frontmatter import detect_encoding
from indexer.note.limits import MAX_FRONTMATTER_CHARS
from indexer.note.parse import parse_note
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, Forbidden
from vaultfs.core.kinds import Kind
from vaultfs.protocol.operations.notes import Page, SaveResult
from vaultfs.redact.redactor import Redaction
from vaultfs.store.preparation import PreparedText, get_file_size
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault, get_viewer


def compute_checksum(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def check_unchanged(path: str, data: bytes, checksum: str) -> None:
    if compute_checksum(data) != checksum:
        raise Conflict(f"{path} has changed since it was read: read it again")


def may_write_in(caller: Caller, scope: str, scope_id: str | None) -> bool:
    """A scoped caller can read global notes, but can write only in its own scopes."""
    own_scopes = {("agent", caller.agent), ("session", caller.session)}
    return not caller.is_scoped or (scope_id is not None and (scope, scope_id) in own_scopes)


def check_scope(caller: Caller, scope: str, scope_id: str | None) -> None:
    if not may_write_in(caller, scope, scope_id):
        raise Forbidden("this caller can write only in its own scope")


def check_writable(caller: Caller, note: NoteInfo) -> None:
    check_scope(caller, note.scope, note.scope_id)


def read_or_empty(store: Store, path: str) -> bytes:
    try:
        return store.read(path)
    except FileNotFoundError:
        return b""


def parse_note_info(path: str, data: bytes) -> NoteInfo:
    """Parses only the frontmatter, which is enough for the id and the scope."""
    return parse_note(path, data[: 5 * MAX_FRONTMATTER_CHARS], with_body=False).info


def may_see(caller: Caller, note: NoteInfo) -> bool:
    return is_visible(note, get_viewer(caller))


async def read_page(vault: Vault, caller: Caller, path: str) -> Page:
    size = get_file_size(vault.store, path)
    return await vault.store.workers.run_if_large(size, _load_page, caller, path)


def _load_page(store: Store, caller: Caller, path: str) -> Page:
    data = b"" if caller.is_hidden(path) else read_or_empty(store, path)
    if caller.is_scoped and not may_see(caller, parse_note(path, data).info):
        data = b""
    return Page(path, decode_for_display(data), compute_checksum(data))


def decode_for_display(data: bytes) -> str:
    """Decodes `data` for display. To edit and encode it again, use `SavedText`."""
    bom, encoding = detect_encoding(data)
    text = data[len(bom) :].decode(encoding, "replace")
    return text if "\n" in text else text.replace("\r", "\n")


def save_note(
    vault: Vault,
    caller: Caller,
    path: str,
    data: bytes,
    *,
    redacted: Sequence[Kind] = (),
    durable: bool = True,
    prepared: PreparedText | None = None,
) -> SaveResult:
    """`redacted` has the kind of each value that the caller has already redacted in `data`."""
    stored = vault.store.write(
        path, data, caller=caller, durable=durable, redacted=redacted, prepared=prepared
    )
    kinds: Counter[str] = Counter([*redacted, *list_redacted_kinds(stored, prepared)])
    return SaveResult(
        parse_note_info(path, stored.data).id, path, compute_checksum(stored.data), dict(kinds)
    )


def list_redacted_kinds(stored: Redaction, prepared: PreparedText | None) -> Sequence[Kind]:
    """Returns the kind of each value that `Store.write` replaced, given its result."""
    return prepared.text.redacted if prepared else [secret.kind for secret in stored.secrets]
