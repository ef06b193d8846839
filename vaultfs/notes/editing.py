"""Handlers that read, update and delete one note, or MEMORY.md."""

import json
import os
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from indexer.documents.parse import format_pages
from indexer.graph import NoteGraph
from indexer.model import Viewer
from indexer.note.parse import parse_note
from indexer.note.paths import get_stem, is_pdf
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput, NotFound, Unavailable, VaultError
from vaultfs.notes import note_editor, saving
from vaultfs.notes.client_properties import split_frontmatter, validate_weights
from vaultfs.notes.lookup import find_note, find_note_to_change
from vaultfs.notes.merging import NoteEdit, save_edit
from vaultfs.notes.naming import find_unused_path, make_file_name
from vaultfs.notes.saved_text import SavedText
from vaultfs.notes.sections import apply_edit, find_section, list_sections, select_page
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.notes import (
    Delete,
    Deleted,
    Edit,
    NoteContent,
    Page,
    ReadMemoryFile,
    SaveResult,
    Show,
    ShowPart,
    Update,
    WriteMemoryFile,
)
from vaultfs.store.index import graph_query
from vaultfs.store.preparation import get_file_size
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault, get_viewer

MEMORY_FILE = "MEMORY.md"
TRASH = ".trash"
_MAX_NUMBERED_NAME_BYTES = 240
_MAX_SHOWN_PROPERTY_BYTES = 4000
_MAX_SHOWN_TAGS = 50
# Ends the checksum of a partial read, so that the part cannot be saved as the whole body.
_PARTIAL_SUFFIX = "-part"


@handles(Show)
async def show_note(vault: Vault, caller: Caller, request: Show) -> NoteContent:
    return await _show_content(vault, caller, request)


@handles(ShowPart)
async def show_part(vault: Vault, caller: Caller, request: ShowPart) -> NoteContent:
    return await _show_content(vault, caller, request)


async def _show_content(vault: Vault, caller: Caller, request: Show | ShowPart) -> NoteContent:
    info = await find_note(vault, caller, request.note, with_documents=True)
    path, store = info.path, vault.store
    if info.is_document:
        document = await _show_document(vault, caller, path, with_text=_includes_text(request))
        return _select_part(document, request)
    superseded = await vault.index.query_graph(_is_superseded, path, get_viewer(caller))
    size = get_file_size(store, path)
    return await store.workers.run_if_large(size, _load_note, caller, request, path, superseded)


def _includes_text(request: Show | ShowPart) -> bool:
    return isinstance(request, Show) and request.with_text


def _load_note(
    store: Store, caller: Caller, request: Show | ShowPart, path: str, superseded: bool
) -> NoteContent:
    data = store.read(path)
    note = parse_note(path, data)
    if not saving.may_see(caller, note.info):  # its scope changed after the lookup
        raise NotFound(f"no note is called {request.note!r}")
    status = "active" if note.info.status == "superseded" else note.info.status
    content = NoteContent(
        id=note.info.id,
        path=path,
        title=note.info.title,
        status="superseded" if superseded else status,
        properties=note.properties,
        tags=list(note.info.tags),
        body=note.body,
        text=saving.decode_for_display(data) if _includes_text(request) else "",
        checksum=saving.compute_checksum(data),
    )
    return _select_part(content, request)


def _select_part(note: NoteContent, request: Show | ShowPart) -> NoteContent:
    if isinstance(request, Show):
        return note
    text = note.body
    if request.section:
        section = find_section(text, request.section)
        text = text[section.start : section.end]
    if request.outline:
        text = "".join(f"{section.name}\n" for section in list_sections(text))
    body, page_count = select_page(text, request.page)
    return replace(
        note,
        properties=_abbreviate_properties(note.properties),
        tags=note.tags[:_MAX_SHOWN_TAGS],
        body=body,
        checksum=note.checksum + ("" if body == note.body else _PARTIAL_SUFFIX),
        page_count=page_count,
    )


def _abbreviate_properties(properties: dict[str, object]) -> dict[str, object]:
    shown, remaining_bytes = {}, _MAX_SHOWN_PROPERTY_BYTES
    for name, value in properties.items():
        size = len(json.dumps([name, value], ensure_ascii=False).encode(errors="replace"))
        if size <= remaining_bytes:
            shown[name], remaining_bytes = value, remaining_bytes - size
    if omitted_count := len(properties) - len(shown):
        shown["…"] = f"properties too large to show: {omitted_count}"
    return shown


async def _show_document(
    vault: Vault, caller: Caller, path: str, *, with_text: bool
) -> NoteContent:
    if (text := await vault.index.read_document(path)) is None:
        raise Unavailable(f"the text of {path} is being extracted: run `vaultfs wait` and retry")
    info = await find_note(vault, caller, path, with_documents=True)  # now with any failure
    if info.problem and not text:
        raise VaultError(f"{path}: {info.problem}")
    text = format_pages(text) if is_pdf(path) else text
    return NoteContent(
        id=info.id,
        path=path,
        title=info.title,
        status=info.status,
        properties={},
        tags=list(info.tags),
        body=text,
        text=text if with_text else "",
        checksum=saving.compute_checksum(text.encode()),
    )


@handles(Update)
async def update_note(vault: Vault, caller: Caller, request: Update) -> SaveResult:
    if request.text is not None and request.body is not None:
        raise InvalidInput("give the whole text or the body, not both")
    is_rewrite = request.text is not None or request.body is not None
    if is_rewrite and request.checksum.endswith(_PARTIAL_SUFFIX):
        raise InvalidInput("only a part of the note was read: change it with memory_edit")
    if request.body is not None:
        properties, body = split_frontmatter(request.body)
        request = replace(request, body=body, properties=properties | request.properties)
    validate_weights(request.properties)
    edit, text_size = partial(_apply_update, request), len(request.text or request.body or "")
    return await _save_change(vault, caller, request.note, request.checksum, edit, text_size)


@handles(Edit)
async def edit_note(vault: Vault, caller: Caller, request: Edit) -> SaveResult:
    edit, checksum = partial(apply_edit, request), request.checksum or None
    return await _save_change(vault, caller, request.note, checksum, edit, len(request.text))


async def _save_change(
    vault: Vault,
    caller: Caller,
    name: str,
    checksum: str | None,
    edit: Callable[[bytes], bytes],
    text_size: int,
) -> SaveResult:
    note = await find_note_to_change(vault, caller, name)
    saving.check_writable(caller, note)
    base_checksum = checksum and checksum.removesuffix(_PARTIAL_SUFFIX)
    result = await save_edit(vault, caller, NoteEdit(note.path, base_checksum, edit, text_size))
    is_partial = checksum is None or checksum.endswith(_PARTIAL_SUFFIX)
    return replace(result, checksum=result.checksum + _PARTIAL_SUFFIX * is_partial)


def _apply_update(request: Update, data: bytes) -> bytes:
    if request.text is not None:
        data = SavedText(data).replace_text(request.text)
    if request.body is not None:
        data = note_editor.set_body(data, request.body)
    if changed := {name: value for name, value in request.properties.items() if value is not None}:
        data = note_editor.set_properties(data, changed)
    if removed := request.properties.keys() - changed.keys():
        data = note_editor.remove_properties(data, removed)
    return data


@handles(Delete)
async def delete_note(vault: Vault, caller: Caller, request: Delete) -> Deleted:
    note = await find_note_to_change(vault, caller, request.note)
    saving.check_writable(caller, note)
    vault.store.make_directories(TRASH, caller=caller)
    # `forget` finds a trashed note by its name, so shorten it only if a number would not fit.
    name = vault.store.redactor.mask_text(get_stem(note.path))
    if len(os.fsencode(name)) > _MAX_NUMBERED_NAME_BYTES and vault.store.exists(
        f"{TRASH}/{name}.md"
    ):
        name = make_file_name(vault, name)
    trash = find_unused_path(vault, TRASH, name)
    vault.store.rename(note.path, trash, caller=caller)
    return Deleted(note.path, trash)


@handles(ReadMemoryFile)
async def read_memory_file(vault: Vault, caller: Caller, request: ReadMemoryFile) -> Page:
    return await saving.read_page(vault, caller, MEMORY_FILE)


@handles(WriteMemoryFile)
async def write_memory_file(vault: Vault, caller: Caller, request: WriteMemoryFile) -> SaveResult:
    apply = partial(_replace_text, request.text)
    edit = NoteEdit(MEMORY_FILE, request.checksum, apply, len(request.text), may_create=True)
    return await save_edit(vault, caller, edit)


def _replace_text(text: str, data: bytes) -> bytes:
    return SavedText(data).replace_text(text)


@graph_query
def _is_superseded(graph: NoteGraph, path: str, viewer: Viewer | None) -> bool:
    return path in graph.get_superseded(viewer)
