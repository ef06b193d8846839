"""Aggregate queries: the latest notes, and counts."""

import heapq
import time
from collections import Counter
from collections.abc import Iterable

from indexer.graph import NoteGraph
from indexer.links.names import is_under
from indexer.model import Filter, Viewer
from vaultfs.core.caller import Caller
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.notes import (
    Counts,
    Latest,
    Listing,
    NoteSummary,
    Stats,
)
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault, get_viewer

_MAX_TAGS = 50


@handles(Latest)
async def list_latest(vault: Vault, caller: Caller, request: Latest) -> Listing:
    note_filter = Filter(project=caller.project, viewer=get_viewer(caller))
    return await vault.index.query_graph(_select_latest, note_filter, request.limit)


@handles(Stats)
async def count_notes(vault: Vault, caller: Caller, request: Stats) -> Counts:
    return await vault.index.query_graph(_count, get_viewer(caller))


async def count_hidden_notes(vault: Vault, caller: Caller) -> int:
    hidden = caller.restrictions.hidden if caller.restrictions else ()
    return await vault.index.query_graph(_count_notes_under, hidden) if hidden else 0


@graph_query
def _count_notes_under(graph: NoteGraph, prefixes: tuple[str, ...]) -> int:
    return sum(is_under(n.path, prefixes) and not n.is_document for n in graph.notes.values())


@graph_query
def _select_latest(graph: NoteGraph, note_filter: Filter, limit: int) -> Listing:
    notes = heapq.nlargest(limit, graph.select(note_filter), key=lambda note: note.modified)
    return Listing(
        [NoteSummary(n.id, n.path, n.title, n.status, n.type, n.project, n.modified) for n in notes]
    )


@graph_query
def _count(graph: NoteGraph, viewer: Viewer | None) -> Counts:
    notes = graph.select(Filter(all=True, viewer=viewer))
    by_status = _count_values(graph.get_status(note.path, viewer) for note in notes)
    months = Counter(time.localtime(note.created or note.modified)[:2] for note in notes)
    return Counts(
        notes=len(notes),
        superseded=by_status.get("superseded", 0),
        links=sum(len(note.links) for note in notes),
        by_type=_count_values(note.type for note in notes),
        by_status=by_status,
        by_project=_count_values(note.project for note in notes if note.project),
        by_month={f"{year}-{month:02}": count for (year, month), count in sorted(months.items())},
        by_tag=_count_values((tag for note in notes for tag in note.tags), _MAX_TAGS),
    )


def _count_values(names: Iterable[str], limit: int | None = None) -> dict[str, int]:
    return dict(Counter(names).most_common(limit))
