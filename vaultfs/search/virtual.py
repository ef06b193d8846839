"""The mount's virtual `.vaultfs/` directory: search and links through `ls` and `cat`."""

import errno
import os
import stat
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

from indexer.graph import NoteGraph
from indexer.links.names import fold_name
from indexer.model import Filter, Viewer
from indexer.note.paths import is_hidden, is_note
from indexer.query.operators import split_query
from mount.backend import GeneratedDirectory, GeneratedFile, GeneratedNode, GeneratedSymlink
from vaultfs.core.caller import Caller
from vaultfs.core.errors import VaultError, to_os_error
from vaultfs.core.services import ForgetParticipant, ForgottenContent
from vaultfs.history.service import HistoryService
from vaultfs.history.virtual import HistoryFiles
from vaultfs.protocol.operations.links import FindLinkGaps, LinkGaps
from vaultfs.protocol.operations.notes import ListTasks
from vaultfs.protocol.operations.recall import Recall, RecallResult, Similar
from vaultfs.search.link_gaps import find_link_gaps
from vaultfs.search.overview import count_hidden_notes
from vaultfs.search.recall import find_similar, recall
from vaultfs.search.tasks import list_tasks
from vaultfs.store.change import Change
from vaultfs.store.directory import join_path, make_os_error
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault, get_viewer

_MAX_ENTRIES = 10_000
_MAX_REDACTIONS = 200
_MAX_STEM_BYTES = 240
# Enough for `ls -l` of the parent: a directory's entries are computed when it is listed.
_UNLISTED = GeneratedDirectory({})

_README = b"""\
# Search with ls and cat

This directory is read-only, and is computed on each access. Its symlinks lead to the notes.

    ls ".vaultfs/search/any question"        the best notes, ranked
    cat ".vaultfs/search/any question.md"    the same, with snippets
    ls ".vaultfs/search/tag:work since:7d"   with operators; write a slash as %2F
    ls ".vaultfs/backlinks/NOTE"             what links to a note: its path, title or id
    ls ".vaultfs/similar/NOTE"               related notes that are not linked with it yet
    cat .vaultfs/tasks                       open checkbox items and task notes
    cat .vaultfs/unresolved                  links that lead to no file
    cat .vaultfs/orphans                     notes that nothing links to
    ls .vaultfs/tags .vaultfs/tags/TAG       the tags, and the notes that have one
    ls .vaultfs/current                      the current decisions
    ls ".vaultfs/history/PATH"               the versions of a note, to `cat` or `diff`
    cat .vaultfs/changes                     who changed which files
    cat .vaultfs/status                      how many notes, and what is still to be indexed
    cat .vaultfs/redactions                  recent redactions, without their values

A superseded note is left out, and a match on its wording leads to the one that replaced it.
"""


class VirtualDirectory:
    def __init__(
        self,
        vault: Vault,
        redactions: RecentRedactions,
        history: HistoryService,
        count_pending: Callable[[], int],
    ) -> None:
        self.vault = vault
        self._redactions = redactions
        self._count_pending = count_pending
        self._files: dict[str, Callable[[Caller], Awaitable[Iterable[str]]]] = {
            "status": self._read_status,
            "redactions": self._read_redactions,
            "tasks": self._read_tasks,
            "unresolved": partial(self._read_link_gaps, orphans=False),
            "orphans": partial(self._read_link_gaps, orphans=True),
            "changes": lambda caller: HistoryFiles(history, caller).read_changes(),
        }
        self._trees = _TREES | {
            "history": lambda _, caller, path: HistoryFiles(history, caller).lookup(path)
        }

    async def lookup(self, path: str, is_restricted: bool) -> GeneratedNode:
        restrictions = self.vault.agent_restrictions if is_restricted else None
        caller = Caller(interface="mount", role="viewer", restrictions=restrictions)
        top, _, rest = path.partition("/")
        try:
            if not path:
                return GeneratedDirectory(
                    dict.fromkeys(sorted(("README.md", *self._files, *self._trees)))
                )
            if path == "README.md":
                return GeneratedFile(_README)
            await self.vault.read_barrier.wait_until_released()
            if path in self._files:
                return _make_file(await self._files[path](caller))
            # Shells and editors probe every directory for names such as `.git`.
            if (
                top in self._trees
                and not is_hidden(rest)
                and (node := await self._trees[top](self.vault, caller, rest))
            ):
                return node
        except VaultError as error:
            raise to_os_error(error) from None
        raise make_os_error(errno.ENOENT, path)

    async def _read_status(self, caller: Caller) -> Iterable[str]:
        progress = await self.vault.index.get_progress()
        pending = progress.pending_keywords + progress.pending_vectors + self._count_pending()
        return (
            f"notes: {progress.notes - await count_hidden_notes(self.vault, caller)}",
            f"pending: {pending}",
            f"search: {progress.degraded or 'complete'}",
            *(
                f"conflict copy: {path}"
                for path in progress.conflicts
                if not caller.is_hidden(path)
            ),
            *(
                f"problem: {path}: {problem}"
                for path, problem in progress.problems.items()
                if not caller.is_hidden(path)
            ),
        )

    async def _read_tasks(self, caller: Caller) -> Iterable[str]:
        result = await list_tasks(self.vault, caller, ListTasks(limit=_MAX_ENTRIES))
        return [task.format() for task in result.tasks] + ["There are more."] * result.truncated

    async def _read_link_gaps(self, caller: Caller, *, orphans: bool) -> Iterable[str]:
        request = FindLinkGaps(unresolved=not orphans, orphans=orphans, limit=0)
        gaps: LinkGaps = await find_link_gaps(self.vault, caller, request)
        return gaps.format_lines()

    async def _read_redactions(self, caller: Caller) -> Iterable[str]:
        lines = [
            f"{time.strftime('%Y-%m-%d %H:%M:%S', time.localtime(timestamp))}  {change.path}  "
            + ", ".join(f"{kind} ({count})" for kind, count in Counter(change.redacted).items())
            for timestamp, change in reversed(self._redactions.saves)
            if self.vault.store.exists(change.path) and not caller.is_hidden(change.path)
        ]
        return lines or ["No recent redactions."]


async def _lookup_search(vault: Vault, caller: Caller, path: str) -> GeneratedNode | None:
    query, _, name = path.partition("/")
    if not query:
        return GeneratedDirectory({})
    text = query.removesuffix(".md").replace("%2F", "/")
    recalled = await recall(vault, caller, Recall(query=text))
    if query.endswith(".md"):
        return None if name else _make_file(_format_hits(recalled))
    ranked = _make_ranked_symlinks(recalled, f"search/{query}")
    if warnings := split_query(text).warnings:
        ranked["00 unsupported syntax.txt"] = _make_file(warnings)
    return ranked.get(name) if name else GeneratedDirectory(ranked)


async def _lookup_similar(vault: Vault, caller: Caller, path: str) -> GeneratedNode | None:
    note, _, name = path.partition("/")
    if not note:
        return GeneratedDirectory({})
    recalled = await find_similar(vault, caller, Similar(note.replace("%2F", "/")))
    ranked = _make_ranked_symlinks(recalled, f"similar/{note}")
    return ranked.get(name) if name else GeneratedDirectory(ranked)


def _make_ranked_symlinks(
    recalled: RecallResult, directory: str
) -> dict[str, GeneratedNode | None]:
    return {
        f"{rank:02} {''.join(_split_name(hit.path))}": _make_symlink(hit.path, directory)
        for rank, hit in enumerate(recalled.results, 1)
    }


def _format_hits(recalled: RecallResult) -> Iterator[str]:
    for rank, hit in enumerate(recalled.results, 1):
        page = f", page {hit.page}" if hit.page else ""
        yield f"{rank}. {hit.title} ({hit.path}{page})"
        yield f"   {' '.join(hit.snippet.split())}"
        if hit.replaces:
            yield f"   Current; replaces {hit.replaces}"
        if hit.blocked_by:
            yield f"   Blocked by {', '.join(note.path for note in hit.blocked_by)}"
    if not recalled.results:
        yield "Nothing found."
    if recalled.degraded:
        yield f"\nThis may be incomplete: {recalled.degraded}"


async def _lookup_backlinks(vault: Vault, caller: Caller, path: str) -> GeneratedNode | None:
    status_result = None if caller.is_hidden(path) else vault.store.directory.stat_or_none(path)
    if status_result and stat.S_ISDIR(status_result.st_mode):
        names = (
            name
            for name, status in vault.store.directory.scan(path)
            if (is_note(name) or (stat.S_ISDIR(status.st_mode) and not is_hidden(name)))
            and not caller.is_hidden(join_path(path, name))
        )
        return GeneratedDirectory(dict.fromkeys(sorted(names), _UNLISTED))
    return await vault.index.query_graph(_resolve_backlinks, path, get_viewer(caller))


@graph_query
def _resolve_backlinks(graph: NoteGraph, path: str, viewer: Viewer | None) -> GeneratedNode | None:
    note, _, name = path.rpartition("/")
    if note and (directory := _list_backlinks(graph, note, viewer)) and name in directory.entries:
        return directory.entries[name]
    return _list_backlinks(graph, path, viewer)


def _list_backlinks(
    graph: NoteGraph, name: str, viewer: Viewer | None
) -> GeneratedDirectory | None:
    if len(matches := graph.find(name, viewer)) != 1:
        return None
    sources = {edge.path for edge in graph.list_incoming(matches[0].path, viewer) if edge.path}
    return GeneratedDirectory(_make_symlinks(sources, f"backlinks/{name}"))


async def _lookup_tags(vault: Vault, caller: Caller, path: str) -> GeneratedNode | None:
    tag, _, name = path.rpartition("/")
    if not is_note(name):  # no tag has a dot
        return await vault.index.query_graph(_list_tagged, path, get_viewer(caller))
    directory = await vault.index.query_graph(_list_tagged, tag, get_viewer(caller))
    return directory and directory.entries.get(name)


@graph_query
def _list_tagged(graph: NoteGraph, tag: str, viewer: Viewer | None) -> GeneratedDirectory | None:
    """The tags nested directly under this one, then its notes."""
    notes = graph.select(Filter(tags=(tag,) if tag else (), viewer=viewer))
    prefix = fold_name(tag) + "/" if tag else ""
    used = map(fold_name, {tag_name for info in notes for tag_name in info.tags})
    nested = {
        tag_name[len(prefix) :].partition("/")[0]
        for tag_name in used
        if tag_name.startswith(prefix)
    }
    entries: dict[str, GeneratedNode | None] = dict.fromkeys(
        filter(_is_valid_length, sorted(nested)), _UNLISTED
    )
    if not tag:
        return GeneratedDirectory(entries)
    return (
        GeneratedDirectory(entries | _make_symlinks((info.path for info in notes), f"tags/{tag}"))
        if notes
        else None
    )


async def _lookup_current(vault: Vault, caller: Caller, name: str) -> GeneratedNode | None:
    directory = await vault.index.query_graph(_list_decisions, get_viewer(caller))
    return directory.entries.get(name) if name else directory


@graph_query
def _list_decisions(graph: NoteGraph, viewer: Viewer | None) -> GeneratedDirectory:
    decisions = graph.select(Filter(type="decision", viewer=viewer))
    return GeneratedDirectory(_make_symlinks((info.path for info in decisions), "current"))


class RecentRedactions(ForgetParticipant):
    def __init__(self, vault: Vault) -> None:
        self.vault = vault
        self.saves: deque[tuple[float, Change]] = deque(maxlen=_MAX_REDACTIONS)
        vault.store.subscribe(self._on_change)

    def forget(self, forgotten: ForgottenContent) -> None:
        self.saves.clear()

    def _on_change(self, change: Change) -> None:
        if change.redacted:
            self.saves.append((time.time(), change))
        elif change.moved_from and change.caller:  # most editors save under a temporary name
            for index, (timestamp, save) in enumerate(list(self.saves)):
                if save.path == change.moved_from:
                    self.saves[index] = timestamp, save._replace(path=change.path)


_TREES: dict[str, Callable[[Vault, Caller, str], Awaitable[GeneratedNode | None]]] = {
    "search": _lookup_search,
    "similar": _lookup_similar,
    "backlinks": _lookup_backlinks,
    "tags": _lookup_tags,
    "current": _lookup_current,
}


def _make_file(lines: Iterable[str]) -> GeneratedFile:
    return GeneratedFile("".join(f"{line}\n" for line in lines).encode(errors="replace"))


def _make_symlink(path: str, directory: str) -> GeneratedSymlink:
    return GeneratedSymlink("../" * (directory.count("/") + 2) + path)


def _make_symlinks(paths: Iterable[str], directory: str) -> dict[str, GeneratedNode | None]:
    """Returns a symlink per note, named after it and numbered where names repeat."""
    links: dict[str, GeneratedNode | None] = {}
    taken: Counter[str] = Counter()
    for path in sorted(paths)[:_MAX_ENTRIES]:
        base, extension = _split_name(path)
        name = base + extension
        while name in links:
            taken[base] += 1
            name = f"{base} ({taken[base] + 1}){extension}"
        links[name] = _make_symlink(path, directory)
    return links


def _split_name(path: str) -> tuple[str, str]:
    """Returns a symlink's base name and extension. A document keeps its own extension."""
    base, _, extension = path.rpartition("/")[2].rpartition(".")
    return _truncate_name(base), ".md" if is_note(path) else f".{extension}"


def _truncate_name(name: str) -> str:
    return (
        name
        if _is_valid_length(name)
        else os.fsencode(name)[:_MAX_STEM_BYTES].decode(errors="ignore")
    )


def _is_valid_length(name: str) -> bool:
    return 0 < len(os.fsencode(name)) <= _MAX_STEM_BYTES
