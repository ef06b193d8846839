"""Graph queries that find dangling links, cycles, duplicate ids and outdated stamps."""

from collections.abc import Iterable, Set

from indexer.graph import NoteGraph
from indexer.model import TYPED_LINKS, Link, NoteInfo
from indexer.note.paths import is_conflict_copy
from vaultfs.core.restrictions import Restrictions
from vaultfs.links.targets import choose_target, is_linkable
from vaultfs.store.index import graph_query

# By path, the expected targets of a note's `superseded_by`; empty to remove the stamp.
Stamps = dict[str, list[str]]


@graph_query
def find_inconsistencies(graph: NoteGraph) -> list[str]:
    """Returns the inconsistencies that need a manual fix."""
    dangling = sorted(
        f"{path}: `{link.kind}` names {link.target!r}, which leads to nothing"
        for path, info in graph.notes.items()
        for link in info.links
        if link.kind in TYPED_LINKS
        and not (info.boilerplate or is_conflict_copy(path) or graph.resolve(link, path))
    )
    return [
        *dangling,
        *(
            f"supersession cycle, so all stay active: {', '.join(paths_in_group)}"
            for paths_in_group in graph.find_cycles()
        ),
        *(
            f"duplicate id: {', '.join(paths_in_group)}"
            for paths_in_group in graph.find_duplicate_ids()
        ),
    ]


@graph_query
def compute_all_stamps(graph: NoteGraph, restrictions: Restrictions | None) -> Stamps:
    stamped = {path for path, info in graph.notes.items() if info.stamped}
    return _compute_stamps(graph, stamped | graph.get_superseded(), restrictions)


@graph_query
def compute_affected_stamps(
    graph: NoteGraph, saved: Set[str], directory_moved: bool, restrictions: Restrictions | None
) -> Stamps:
    """Returns the expected stamps of the notes that a change to the `saved` paths can affect."""
    paths = graph.find_connected(saved)
    if directory_moved:  # the old paths of its notes are no longer known
        paths |= {
            path
            for path, info in graph.notes.items()
            if info.stamped and None in _resolve_successors(graph, info)
        }
    return _compute_stamps(graph, paths, restrictions)


def matches_incoming_links(graph: NoteGraph, info: NoteInfo) -> bool:
    """Whether every note in `info.superseded_by` has a `supersedes` link to this note."""
    return bool(info.superseded_by) and all(
        new in graph.notes
        and any(
            link.kind == "supersedes" and graph.resolve(link, new) == info.path
            for link in graph.notes[new].links
        )
        for new in (name or "" for name in _resolve_successors(graph, info))
    )


def _compute_stamps(
    graph: NoteGraph, paths: Iterable[str], restrictions: Restrictions | None
) -> Stamps:
    stamps = {}
    for path in sorted(paths):
        info = graph.notes[path]
        newer = [new for new in graph.get_successors(path) if is_linkable(new)]
        if restrictions:
            newer = [new for new in newer if _may_stamp(restrictions, path, new)]
        if info.is_document or is_conflict_copy(path) or not (newer or info.stamped):
            continue
        if info.stamped and _resolve_successors(graph, info) == newer:
            stamps[path] = list(info.superseded_by)
        else:
            stamps[path] = [
                choose_target(graph, new, path, Link("supersedes", "")) for new in newer
            ]
    return stamps


def _may_stamp(restrictions: Restrictions, old: str, new: str) -> bool:
    """A stamp must not show agents a hidden path, or let their notes change a protected note."""
    is_disclosure = restrictions.is_hidden(new) and not restrictions.is_hidden(old)
    return not is_disclosure and (
        restrictions.is_protected(new) or not restrictions.is_protected(old)
    )


def _resolve_successors(graph: NoteGraph, info: NoteInfo) -> list[str | None]:
    return [graph.resolve(Link("supersedes", name), info.path) for name in info.superseded_by]
