"""Queries of the web panel: a note's relations and images, conflict copies and sealed values."""

import os
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable

import trio
from msgspec.structs import asdict, replace

from indexer.graph import NoteGraph
from indexer.links.filters import is_visible
from indexer.model import NoteInfo, Viewer
from indexer.note.paths import is_conflict_copy, is_hidden, strip_conflict_suffix
from vaultfs.core.caller import Caller
from vaultfs.core.errors import NotFound
from vaultfs.history.word_diff import diff_words
from vaultfs.notes.lookup import find_note
from vaultfs.notes.saving import compute_checksum, decode_for_display, may_write_in, read_or_empty
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.panel import (
    Backlink,
    CompareConflictCopy,
    ConflictComparison,
    CountRedactions,
    Image,
    NoteRelations,
    ReadImage,
    ReadSurroundings,
    Redactions,
)
from vaultfs.protocol.operations.recall import NoteRef
from vaultfs.redact.exemptions import is_binary
from vaultfs.search.recall import to_note_ref
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault, get_viewer

_MAX_BACKLINKS = 200
_MAX_CHAIN_LENGTH = 50
_MAX_COMPARED_BYTES = 1 << 20
# Not SVG, which can hold script.
_IMAGE_SIGNATURE = re.compile(
    rb"(?P<png>\x89PNG)|(?P<jpeg>\xff\xd8\xff)|(?P<gif>GIF8)|(?P<webp>RIFF....WEBP)", re.DOTALL
)


@handles(ReadSurroundings)
async def read_relations(vault: Vault, caller: Caller, request: ReadSurroundings) -> NoteRelations:
    note = await find_note(vault, caller, request.note, with_documents=True)
    vault_name = os.path.basename(vault.mountpoint or vault.home.root)
    return await vault.index.query_graph(_collect_relations, note, caller, vault_name)


@handles(ReadImage)
async def read_image(vault: Vault, caller: Caller, request: ReadImage) -> Image:
    note = await find_note(vault, caller, request.note, with_documents=True)
    if await vault.index.query_graph(_may_show, note.path, request.path, get_viewer(caller)):
        data = vault.store.read(request.path)
        if signature := _IMAGE_SIGNATURE.match(data):
            return Image(f"image/{signature.lastgroup}", b64encode(data).decode())
    raise NotFound("the note has no such picture")


@handles(CompareConflictCopy)
async def compare_conflict_copy(
    vault: Vault, caller: Caller, request: CompareConflictCopy
) -> ConflictComparison:
    path = request.path
    if is_hidden(path) or not is_conflict_copy(path):
        raise NotFound(f"{path!r} is not a conflict copy")
    contents = read_or_empty(vault.store, strip_conflict_suffix(path)), vault.store.read(path)
    checksum = "".join(map(compute_checksum, contents))
    if any(len(data) > _MAX_COMPARED_BYTES or is_binary(data, path) for data in contents):
        return ConflictComparison(None, checksum)
    original_text, copy_text = map(decode_for_display, contents)
    hunks = await trio.to_thread.run_sync(diff_words, original_text, copy_text)
    return ConflictComparison(hunks, checksum)


@handles(CountRedactions)
async def count_redactions(vault: Vault, caller: Caller, request: CountRedactions) -> Redactions:
    sealed = vault.store.sealed
    kinds = Counter(map(sealed.get_kind, await trio.to_thread.run_sync(sealed.list_names)))
    return Redactions(dict(kinds.most_common()))


@graph_query
def _may_show(graph: NoteGraph, source: str, image_path: str, viewer: Viewer | None) -> bool:
    """Any caller can write a link, so a link alone must not expose an image of another scope."""
    edges = graph.list_incoming(
        image_path, viewer and Viewer(all_scopes=True, hidden=viewer.hidden)
    )
    linking_notes = {edge.path: graph.notes[edge.path] for edge in edges if edge.path}
    is_shared = any(note.scope == "global" for note in linking_notes.values())
    return source in linking_notes and (
        is_shared or all(is_visible(n, viewer) for n in linking_notes.values())
    )


@graph_query
def _collect_relations(
    graph: NoteGraph, note: NoteInfo, caller: Caller, vault_name: str
) -> NoteRelations:
    path, viewer = note.path, get_viewer(caller)
    inherited = {"type": note.type, "project": note.project, "tags": ", ".join(note.tags)}
    if note.scope != "global":
        inherited |= {"scope": note.scope, "scope_id": note.scope_id}

    def describe(other: str) -> NoteRef:
        return replace(to_note_ref(graph.notes[other]), status=graph.get_status(other, viewer))

    def list_superseded(newer: str) -> Iterable[str]:
        targets = (edge.path for edge in graph.list_outgoing(newer, viewer) if edge.path)
        return (target for target in targets if newer in graph.get_successors(target, viewer))

    kinds: dict[str, set[str]] = {}
    for edge in graph.list_incoming(path, viewer):
        if edge.path and not graph.notes[edge.path].boilerplate:
            kinds.setdefault(edge.path, set()).add(edge.kind)
    return NoteRelations(
        targets={edge.target: edge.path for edge in graph.list_outgoing(path, viewer) if edge.path},
        backlinks=[
            Backlink(**asdict(describe(source)), kinds=sorted(kinds[source]))
            for source in list(kinds)[:_MAX_BACKLINKS]
        ],
        more_backlinks=max(0, len(kinds) - _MAX_BACKLINKS),
        older=[describe(other) for other in _follow_chain(path, list_superseded)],
        newer=[
            describe(other)
            for other in _follow_chain(path, lambda p: graph.get_successors(p, viewer))
        ],
        superseded_only_by_this=[
            describe(other)
            for other in dict.fromkeys(list_superseded(path))
            if set(graph.get_successors(other, viewer)) == {path}
        ],
        vault_name=vault_name,
        blocked_by=[to_note_ref(other) for other in graph.list_blockers(path, viewer)],
        inherited={name: value for name, value in inherited.items() if value},
        is_writable=not note.is_document
        and caller.has_access("write")
        and may_write_in(caller, note.scope, note.scope_id)
        and not (caller.restrictions and caller.restrictions.is_protected(path)),
    )


def _follow_chain(start: str, step: Callable[[str], Iterable[str]]) -> list[str]:
    chain = [start]
    for path in chain:
        unvisited = [other for other in dict.fromkeys(step(path)) if other not in chain]
        chain += unvisited[: _MAX_CHAIN_LENGTH + 1 - len(chain)]
    return chain[1:]
