"""Finds unresolved links, and notes that nothing links to."""

from indexer.graph import NoteGraph
from indexer.model import Filter, Viewer
from indexer.note.paths import is_canvas
from vaultfs.core.caller import Caller
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.links import FindLinkGaps, LinkGaps, UnresolvedLink
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault, get_viewer


@handles(FindLinkGaps)
async def find_link_gaps(vault: Vault, caller: Caller, request: FindLinkGaps) -> LinkGaps:
    return await vault.index.query_graph(_collect_gaps, request, get_viewer(caller))


@graph_query
def _collect_gaps(graph: NoteGraph, request: FindLinkGaps, viewer: Viewer | None) -> LinkGaps:
    # The selection omits generated pages and templates, so their links do not count.
    note_filter = Filter(all=True, viewer=viewer)
    paths = sorted(note.path for note in graph.select(note_filter))
    canvases = (
        p for p in filter(is_canvas, graph.notes) if graph.matches(graph.notes[p], note_filter)
    )
    gaps, linked = LinkGaps([], [], truncated=False), set()
    for path in (*paths, *sorted(canvases)):
        for edge in graph.list_outgoing(path, viewer):
            if edge.path is None and request.unresolved:
                gaps.unresolved.append(UnresolvedLink(path, edge.kind, edge.target))
            elif edge.path != path:
                linked.add(edge.path)
    if request.orphans:
        gaps.orphans = [path for path in paths if path not in linked]
    if request.limit and max(len(gaps.unresolved), len(gaps.orphans)) > request.limit:
        return LinkGaps(gaps.unresolved[: request.limit], gaps.orphans[: request.limit], True)
    return gaps
