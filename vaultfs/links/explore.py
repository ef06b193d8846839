"""The `links` and `expand` operations, which traverse the link graph."""

from contextlib import suppress

from indexer.graph import Edge, NoteGraph
from indexer.model import TYPED_LINKS, Viewer
from indexer.note.parse import parse_note
from indexer.note.paths import is_note
from vaultfs.core.caller import Caller
from vaultfs.core.errors import NotFound
from vaultfs.notes.lookup import find_note
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.links import (
    Expand,
    LinkEnd,
    Links,
    Neighbour,
    NoteLinks,
    Subgraph,
    SubgraphEdge,
)
from vaultfs.store.index import graph_query, worker_task
from vaultfs.store.reader import MaskingReader
from vaultfs.store.vault import Vault, get_viewer

_SNIPPET_CHARS = 240


@handles(Links)
async def list_links(vault: Vault, caller: Caller, request: Links) -> NoteLinks:
    note = await find_note(vault, caller, request.note, with_documents=True)
    return await vault.index.query_graph(_collect_links, note.path, get_viewer(caller))


@handles(Expand)
async def expand(vault: Vault, caller: Caller, request: Expand) -> Subgraph:
    note = await find_note(vault, caller, request.note, with_documents=True)
    subgraph = await vault.index.query_graph(
        _collect_subgraph, note.path, request, get_viewer(caller)
    )
    if not request.with_snippets:
        return subgraph
    snippets = await vault.index.run_in_worker(
        _read_snippets, [note_info.path for note_info in subgraph.notes]
    )
    for note_info in subgraph.notes:
        note_info.snippet = snippets.get(note_info.path, "")
    return subgraph


def _require_note(graph: NoteGraph, path: str) -> None:
    if path not in graph.notes:
        raise NotFound(f"{path} has just been moved or deleted")


@graph_query
def _collect_links(graph: NoteGraph, path: str, viewer: Viewer | None) -> NoteLinks:
    _require_note(graph, path)
    return NoteLinks(
        path=path,
        status=graph.get_status(path, viewer),
        current=graph.find_current(path, viewer),
        outgoing=[LinkEnd(e.kind, e.target, e.path) for e in graph.list_outgoing(path, viewer)],
        incoming=[LinkEnd(e.kind, e.target, e.path) for e in graph.list_incoming(path, viewer)],
    )


@graph_query
def _collect_subgraph(
    graph: NoteGraph, start: str, request: Expand, viewer: Viewer | None
) -> Subgraph:
    _require_note(graph, start)
    depths, truncated = {start: 0}, False
    for depth in range(request.depth):
        edges: list[Edge] = []
        for path in [path for path in depths if depths[path] == depth]:
            edges += graph.list_outgoing(path, viewer) + graph.list_incoming(path, viewer)
        # Typed links come first, in case `limit` cuts the result.
        for edge in sorted(edges, key=lambda edge: edge.kind not in TYPED_LINKS):
            if edge.path and edge.path in graph.notes and edge.path not in depths:
                if truncated := len(depths) >= request.limit:
                    break
                depths[edge.path] = depth + 1
        if truncated:
            break
    notes = [
        Neighbour(
            info.id, path, info.title, graph.get_status(path, viewer), type=info.type, depth=depth
        )
        for path, depth in depths.items()
        if (info := graph.notes[path])
    ]
    connections = (
        SubgraphEdge(path, edge.kind, edge.path)
        for path in depths
        for edge in graph.list_outgoing(path, viewer)
        if edge.path in depths and edge.path != path
    )
    return Subgraph(notes, list(dict.fromkeys(connections)), truncated)


@worker_task(retry=True)
def _read_snippets(reader: MaskingReader, paths: list[str]) -> dict[str, str]:
    snippets = {}
    for path in filter(is_note, paths):
        with suppress(OSError):
            note = parse_note(path, reader.read(path))
            text = note.searchable.lstrip().removeprefix(f"# {note.info.title}")
            snippets[path] = " ".join(text[: 4 * _SNIPPET_CHARS].split())[:_SNIPPET_CHARS]
    return snippets
