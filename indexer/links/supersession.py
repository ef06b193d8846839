"""Computes which notes supersede which, across chains, forks and cycles."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from indexer.links.filters import is_visible
from indexer.links.names import (
    LazyIndex,
    LinkResolver,
    get_name_key,
    get_note_keys,
    is_visible_from,
)
from indexer.model import Link, NoteInfo, Viewer
from indexer.note.paths import is_conflict_copy

_OldNewPair = tuple[str, str]  # the old note, then the new one
_MAX_CACHED_VIEWS = 16


class Supersession:
    """The supersession graph, with a cached view per viewer.

    A change is applied at the next query, in time proportional to its connected component.
    """

    def __init__(self, notes: Mapping[str, NoteInfo], resolver: LinkResolver) -> None:
        self._notes = notes
        self._resolver = resolver
        self._by_target_key = LazyIndex(
            notes, lambda info: [get_name_key(t) for t, _ in _get_targets(info)]
        )
        self._edges: dict[str, set[_OldNewPair]] = {}  # by the note that declares them
        self._newer: dict[str, list[str]] = {}
        self._older: dict[str, list[str]] = {}
        self._declared: set[str] = set()  # notes with `status: superseded`
        self._views: dict[Viewer | None, dict[str, list[str]]] = {}
        self._stale: set[str] | None = None  # None until the first query

    def replace(self, path: str, old: NoteInfo | None, new: NoteInfo | None) -> None:
        self._by_target_key.replace(path, old, new)
        if self._stale is not None:
            self._stale.add(path)
            for key in {key for info in (old, new) if info for key in get_note_keys(info)}:
                self._stale.update(self._by_target_key[key])

    def get_successors(self, viewer: Viewer | None) -> Mapping[str, list[str]]:
        """Maps each superseded note to its direct successors, which may be an empty list."""
        if self._stale is None or self._stale:
            self._refresh()
        if viewer not in self._views:
            if len(self._views) >= _MAX_CACHED_VIEWS:
                del self._views[next(iter(self._views))]
            self._views[viewer] = self._compute_view(self._newer.keys() | self._declared, viewer)
        return self._views[viewer]

    def find_connected(self, paths: set[str]) -> set[str]:
        self.get_successors(None)
        return _find_connected(paths, self._newer, self._older)

    def find_cycles(self) -> list[list[str]]:
        self.get_successors(None)
        groups: dict[str, list[str]] = {}
        for path, root in _find_components(
            self._newer, lambda old: self._newer.get(old, ())
        ).items():
            groups.setdefault(root, []).append(path)
        return sorted(
            sorted(group)
            for root, group in groups.items()
            if len(group) > 1 or root in self._newer.get(root, ())
        )

    def _refresh(self) -> None:
        stale = self._stale
        if stale is None:
            stale = {
                path
                for path, info in self._notes.items()
                if info.status == "superseded" or _get_targets(info)
            }
        affected = set(stale)
        for path in stale:
            affected.update(*self._update_edges(path))
        self._stale = set()
        connected = _find_connected(affected, self._newer, self._older) if self._views else set()
        for viewer, view in self._views.items():
            for path in connected:
                view.pop(path, None)
            view.update(self._compute_view(connected, viewer))

    def _update_edges(self, path: str) -> set[_OldNewPair]:
        """Rereads the note's declarations, and returns the edges that were added or removed."""
        info = self._notes.get(path)
        edges = set()
        for target, forward in _get_targets(info) if info else ():
            other = self._resolver.resolve(Link("supersedes", target), path)
            if other and other in self._notes:
                edges.add((other, path) if forward else (path, other))
        before = self._edges.pop(path, set())
        if edges:
            self._edges[path] = edges
        for old, new in before - edges:
            _remove_item(self._newer, old, new)
            _remove_item(self._older, new, old)
        for old, new in edges - before:
            self._newer.setdefault(old, []).append(new)
            self._older.setdefault(new, []).append(old)
        self._declared.discard(path)
        if info and info.status == "superseded":
            self._declared.add(path)
        return before ^ edges

    def _compute_view(self, paths: Collection[str], viewer: Viewer | None) -> dict[str, list[str]]:
        """Returns the successors of `paths` for `viewer`, ignoring edges within a cycle."""

        def is_effective(old: NoteInfo, new: NoteInfo) -> bool:
            # Without a viewer, a scoped note does not supersede one that other scopes still use.
            has_all_scopes = viewer is None or viewer.all_scopes
            return is_visible(new, viewer) and (not has_all_scopes or is_visible_from(old, new))

        def get_newer(old: str) -> list[str]:
            candidates = self._newer.get(old, ())
            return [new for new in candidates if is_effective(self._notes[old], self._notes[new])]

        component = _find_components(paths, get_newer)
        view = {}
        for old in paths:
            successors = {new for new in get_newer(old) if component[new] != component[old]}
            if successors or (old in self._declared and not get_newer(old)):
                view[old] = sorted(successors)
        return view


def _get_targets(info: NoteInfo) -> list[tuple[str, bool]]:
    """Returns each declared target, with True if the note supersedes it, False if the reverse."""
    targets = [(link.target, True) for link in info.links if link.kind == "supersedes"]
    if info.superseded_by and not info.stamped:  # a stamp only repeats another note's declaration
        targets += [(target, False) for target in info.superseded_by]
    return targets if targets and not info.boilerplate and not is_conflict_copy(info.path) else []


def _remove_item(lists: dict[str, list[str]], key: str, item: str) -> None:
    lists[key].remove(item)
    if not lists[key]:
        del lists[key]


def _find_connected(paths: set[str], *directions: Mapping[str, list[str]]) -> set[str]:
    connected, pending = set(paths), list(paths)
    while pending:
        path = pending.pop()
        for direction in directions:
            unvisited = set(direction.get(path, ())) - connected
            connected |= unvisited
            pending += unvisited
    return connected


def _find_components(
    starts: Iterable[str], get_neighbors: Callable[[str], Iterable[str]]
) -> dict[str, str]:
    """Maps each node to the root of its strongly connected component (iterative Tarjan)."""
    root: dict[str, str] = {}
    low: dict[str, int] = {}
    stack: list[str] = []
    frames: list[tuple[str, int, Iterator[str]]] = []

    def enter(node: str) -> None:
        low[node] = len(stack)
        frames.append((node, len(stack), iter(get_neighbors(node))))
        stack.append(node)

    for start in starts:
        if start not in low:
            enter(start)
        while frames:
            node, position, neighbors = frames[-1]
            neighbor = next(neighbors, None)
            if neighbor is None:
                frames.pop()
                if low[node] == position:
                    root.update(dict.fromkeys(stack[position:], node))
                    del stack[position:]
                else:
                    low[frames[-1][0]] = min(low[frames[-1][0]], low[node])
            elif neighbor not in low:
                enter(neighbor)
            elif neighbor not in root:
                low[node] = min(low[node], low[neighbor])
    return root
