"""The graph of all notes and the links between them."""

from collections.abc import Iterable, Mapping, Set

from msgspec import Struct

from indexer.links.filters import filter_by_type, is_visible, matches_filter
from indexer.links.names import LazyIndex, LinkResolver, fold_name, get_name_key, get_note_keys
from indexer.links.supersession import Supersession
from indexer.model import Filter, Link, LinkKind, NoteInfo, Viewer
from indexer.note.markup import find_property_links
from indexer.note.paths import is_conflict_copy

# A task with one of these statuses is finished and blocks no other note.
FINISHED_STATUSES = frozenset(
    {"done", "complete", "completed", "closed", "resolved", "cancelled", "canceled", "archived"}
    | {"完成", "已完成", "已取消"}
)
# Excluded unless a filter requests them. "withheld" means that a source was forgotten.
_INACTIVE_STATUSES = frozenset({"archived", "withheld"})
_MAX_CACHED_HITS = 2000

type _HitLinks = tuple[tuple[NoteInfo, ...], tuple[NoteInfo, ...]]


class Edge(Struct, frozen=True):
    """An incoming or outgoing link of a note."""

    kind: LinkKind
    target: str  # as written
    path: str | None  # the other end; None if the link resolves to nothing


class NoteGraph:
    """Note metadata, link resolution and supersession.

    Links are resolved at query time, so a link resolves as soon as its target exists.

    A note that is hidden from `viewer` appears in no result and supersedes nothing for that viewer.
    With `viewer=None` all notes are visible, but a scoped note supersedes only notes of its own
    scope.

    Not thread-safe, even for queries, because they fill caches.
    """

    def __init__(self) -> None:
        self._notes: dict[str, NoteInfo] = {}
        self._files: dict[str, str] = {}
        self.notes: Mapping[str, NoteInfo] = self._notes
        self.files: Set[str] = self._files.keys()  # notes and attachments
        self.version = 0
        self._resolver = LinkResolver(self._notes, self._files)
        self._supersession = Supersession(self._notes, self._resolver)
        self._hit_links: dict[tuple[str, Viewer | None], _HitLinks] = {}  # of the current version
        self._by_link_key = LazyIndex(self._notes, _get_link_keys)
        self._by_blocked_key = LazyIndex(self._notes, _get_blocked_keys)
        self._by_successor_key = LazyIndex(self._notes, _get_successor_keys)

    def put(self, info: NoteInfo) -> None:
        self.put_file(info.path)
        old = self._notes.get(info.path)
        if old != info:
            self._notes[info.path] = info
            self._update_indexes(info.path, old, info)

    def put_file(self, path: str) -> None:
        if path not in self._files:
            self._files[path] = path
            self._resolver.by_file_name.replace(path, None, path)
            self._hit_links.clear()
            self.version += 1

    def remove(self, path: str) -> None:
        if self._files.pop(path, None) is not None:
            self._resolver.by_file_name.replace(path, path, None)
            self._update_indexes(path, self._notes.pop(path, None), None)

    def _update_indexes(self, path: str, old: NoteInfo | None, new: NoteInfo | None) -> None:
        self.version += 1
        self._hit_links.clear()
        by_link = (self._by_link_key, self._by_blocked_key, self._by_successor_key)
        for lookup in (self._resolver.by_id, self._resolver.by_title, *by_link):
            lookup.replace(path, old, new)
        self._supersession.replace(path, old, new)

    def get_superseded(self, viewer: Viewer | None = None) -> Set[str]:
        return self._supersession.get_successors(viewer).keys()

    def get_successors(self, path: str, viewer: Viewer | None = None) -> list[str]:
        """Returns the notes that directly supersede `path`."""
        return list(self._supersession.get_successors(viewer).get(path, ()))

    def find_connected(self, paths: Set[str]) -> set[str]:
        """Returns the notes connected to `paths` by supersession or by `superseded_by`."""
        connected = self._supersession.find_connected(set(paths))
        predecessors = (self._by_successor_key[get_name_key(path)] for path in connected)
        return (
            self._supersession.find_connected(connected.union(*predecessors)) & self._notes.keys()
        )

    def find_current(self, path: str, viewer: Viewer | None = None) -> list[str]:
        """Returns the ends of the supersession chains from `path`; empty if it is current."""
        successors = self._supersession.get_successors(viewer)
        visited: set[str] = set()
        pending = [path]
        while pending:
            unvisited = set(successors.get(pending.pop(), ())) - visited
            visited |= unvisited
            pending += unvisited
        return sorted(note_path for note_path in visited if note_path not in successors)

    def find_cycles(self) -> list[list[str]]:
        """Returns the groups of notes that supersede each other, and so all remain current."""
        return self._supersession.find_cycles()

    def find_duplicate_ids(self) -> list[list[str]]:
        return sorted(sorted(paths) for paths in self._resolver.by_id.find_duplicates())

    def get_status(self, path: str, viewer: Viewer | None = None) -> str:
        """Returns "superseded" if the graph says so, else the note's own status."""
        if path in self._supersession.get_successors(viewer):
            return "superseded"
        written = self._notes[path].status
        return "active" if written == "superseded" else written

    def matches(self, info: NoteInfo, filter: Filter) -> bool:
        superseded = self._supersession.get_successors(filter.viewer)
        return (
            matches_filter(info, filter)
            and self._matches_status(info, filter, superseded)
            and not self.is_private_document(info, filter.viewer)
        )

    def is_private_document(self, info: NoteInfo, viewer: Viewer | None) -> bool:
        """A document has no scope of its own, so it takes that of the notes that link to it.

        Any caller can write a link in its own scope, so only a global link shares the document.
        """
        if viewer is None or viewer.all_scopes or not info.is_document:
            return False
        edges = self.list_incoming(info.path, Viewer(all_scopes=True, hidden=viewer.hidden))
        sources = [self._notes[edge.path] for edge in edges if edge.path]
        is_shared = any(source.scope == "global" for source in sources)
        return not is_shared and not all(is_visible(source, viewer) for source in sources)

    def select(self, filter: Filter) -> list[NoteInfo]:
        """Returns the matching notes, without documents."""
        superseded = self._supersession.get_successors(filter.viewer)
        return [
            info
            for info in filter_by_type(self._notes.values(), filter.type)
            if matches_filter(info, filter)
            and self._matches_status(info, filter, superseded)
            and not info.is_document
        ]

    def _matches_status(
        self, info: NoteInfo, filter: Filter, superseded: Mapping[str, object]
    ) -> bool:
        if not filter.all and is_conflict_copy(info.path):
            return False
        if filter.status:
            return self.get_status(info.path, filter.viewer) == filter.status.lower()
        return filter.all or (info.status not in _INACTIVE_STATUSES and info.path not in superseded)

    def find(self, name: str, viewer: Viewer | None = None) -> list[NoteInfo]:
        """Returns the notes whose path, id, title or wikilink is `name`; several if ambiguous."""
        if exact := self._get_visible([name], viewer):
            return exact
        if name.startswith("[[") and (mentions := find_property_links(name, typed=False)):
            name = mentions[0].target
        name = name.strip()
        for paths in (
            self._resolver.by_id[fold_name(name)],
            *self._resolver.match_path("/" + name, ""),
        ):
            if notes := self._get_visible(paths, viewer):
                return notes
        by_name = (path for paths in self._resolver.match_path(name, "") for path in paths)
        return self._get_visible(by_name, viewer) or self._get_visible(
            self._resolver.by_title[fold_name(name)], viewer
        )

    def find_by_name(self, name: str) -> set[str]:
        """Returns the files whose title or file name is `name`, in any letter case."""
        return {*self._resolver.by_title[key := fold_name(name)], *self._resolver.by_file_name[key]}

    def resolve(self, link: Link | str, source: str) -> str | None:
        """Returns the file that `link` in `source` points to. A str is read as a typed link."""
        return self._resolver.resolve(Link("refs", link) if isinstance(link, str) else link, source)

    def has_unique_name(self, path: str) -> bool:
        return len(self._resolver.by_file_name[get_name_key(path)]) == 1

    def list_outgoing(self, path: str, viewer: Viewer | None = None) -> list[Edge]:
        edges = []
        for link in self._notes[path].links if path in self._notes else ():
            target = self._resolver.resolve(link, path, viewer)
            hidden = viewer and target in self._notes and not self._get_visible([target], viewer)
            edges.append(Edge(link.kind, link.target, None if hidden else target))
        return edges

    def list_incoming(self, path: str, viewer: Viewer | None = None) -> list[Edge]:
        """Returns the links from other notes to the note or attachment at `path`."""
        return self._list_incoming(path, self._by_link_key, viewer)

    def find_link_sources(self, names: Iterable[str]) -> set[str]:
        """Returns the notes with a link that may resolve to one of these paths, ids or titles."""
        return {source for name in names for source in self._by_link_key[get_name_key(name)]}

    def _list_incoming(
        self, path: str, index: LazyIndex[NoteInfo], viewer: Viewer | None
    ) -> list[Edge]:
        keys = get_note_keys(self._notes[path]) if path in self._notes else {get_name_key(path)}
        sources = {source for key in keys for source in index[key]} - {path}
        return [
            Edge(link.kind, link.target, source.path)
            for source in self._get_visible(sources, viewer)
            for link in source.links
            if get_name_key(link.target) in keys
            and self._resolver.resolve(link, source.path, viewer) == path
        ]

    def list_blockers(self, path: str, viewer: Viewer | None = None) -> list[NoteInfo]:
        """Returns the current, unfinished notes whose `blocks` property links to `path`."""
        edges = self._list_incoming(path, self._by_blocked_key, viewer)
        current_filter = Filter(viewer=viewer)
        return [
            info
            for info in self._get_visible(
                (edge.path for edge in edges if edge.kind == "blocks"), viewer
            )
            if info.status not in FINISHED_STATUSES and self.matches(info, current_filter)
        ]

    def list_refs(self, path: str, viewer: Viewer | None = None) -> list[NoteInfo]:
        """Returns the note's `refs` targets, each replaced by its successors if superseded."""
        links = self._notes[path].links if path in self._notes else ()
        targets = [
            self._resolver.resolve(link, path, viewer) for link in links if link.kind == "refs"
        ]
        current = (
            note_path
            for info in self._get_visible(targets, viewer)
            for note_path in self.find_current(info.path, viewer) or [info.path]
        )
        return [info for info in self._get_visible(current, viewer) if info.path != path]

    def get_hit_links(self, path: str, viewer: Viewer | None) -> _HitLinks:
        """Returns the note's blockers and references, cached until the graph changes."""
        if (path, viewer) not in self._hit_links:
            if len(self._hit_links) >= _MAX_CACHED_HITS:
                self._hit_links.clear()
            links = tuple(self.list_blockers(path, viewer)), tuple(self.list_refs(path, viewer))
            self._hit_links[path, viewer] = links
        return self._hit_links[path, viewer]

    def _get_visible(self, paths: Iterable[str | None], viewer: Viewer | None) -> list[NoteInfo]:
        """Returns the notes at `paths` that `viewer` may see, sorted by path."""
        known = sorted({path for path in paths if path in self._notes})
        return [
            info
            for info in map(self._notes.__getitem__, known)
            if is_visible(info, viewer) and not self.is_private_document(info, viewer)
        ]


def _get_link_keys(info: NoteInfo) -> list[str]:
    return [get_name_key(link.target) for link in info.links] + _get_successor_keys(info)


def _get_successor_keys(info: NoteInfo) -> list[str]:
    return [get_name_key(target) for target in info.superseded_by]


def _get_blocked_keys(info: NoteInfo) -> list[str]:
    return [get_name_key(link.target) for link in info.links if link.kind == "blocks"]
