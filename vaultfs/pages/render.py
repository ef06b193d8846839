"""The text of the generated blocks.

It depends on nothing but the global notes' paths and content (no clock, no file time), so two
machines with the same notes write the same bytes.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from urllib.parse import quote

from indexer.graph import FINISHED_STATUSES, NoteGraph
from indexer.model import Filter, NoteInfo, Viewer
from indexer.note.generated import PAGES
from indexer.note.paths import strip_md_suffix
from vaultfs.links.targets import is_linkable
from vaultfs.store.index import graph_query

_MAX_MEMORIES = 20
_MAX_SECTIONS = 100
_MAX_PER_TYPE = 200
_MAX_PER_PROJECT = 10
_DEFAULT_IMPORTANCE = 0.5
_TYPES = ("decision", "task", "fact", "preference", "entity", "reflection")
_HEADINGS = ("Decisions", "Tasks", "Facts", "Preferences", "Entities", "Reflections")
_MARKUP = re.compile(r"[\\`*_\[\]<>#|%$~=&]")
_IN_LABEL = str.maketrans("[]|<>`%\\", "()/‹›'％/")


@graph_query
def render(
    graph: NoteGraph, names: Collection[str], hidden: tuple[str, ...] = ()
) -> dict[str, str]:
    """Returns the text of each block in `names`, without the notes under `hidden`."""
    viewer = Viewer(hidden=hidden)
    notes = [info for info in graph.select(Filter(viewer=viewer)) if info.path not in PAGES]
    return {name: "\n".join(_BLOCKS[name](notes)).strip() or "Nothing yet." for name in names}


def _render_memories(notes: list[NoteInfo]) -> Iterator[str]:
    candidates = (
        info
        for info in notes
        if _get_importance(info) >= _DEFAULT_IMPORTANCE
        and (info.type in _TYPES or info.importance is not None)
        and info.status not in FINISHED_STATUSES
    )
    for info in heapq.nsmallest(_MAX_MEMORIES, candidates, key=_get_importance_key):
        yield _format_item(info, info.type, info.project)


def _render_projects(notes: list[NoteInfo]) -> Iterator[str]:
    projects = _group_by(notes, lambda info: (info.project or "").lower())
    projects.pop("", None)
    largest = heapq.nsmallest(_MAX_SECTIONS, projects, key=lambda key: (-len(projects[key]), key))
    for key in sorted(largest):
        members = projects[key]
        counts = Counter(info.type for info in members)
        yield f"\n## {_escape_markup(min(info.project or '' for info in members))}\n"
        yield (
            ", ".join(f"{_escape_markup(kind)}: {counts[kind]}" for kind in sorted(counts)[:20])
            + "\n"
        )
        live = (info for info in members if info.status not in FINISHED_STATUSES)
        for info in heapq.nsmallest(_MAX_PER_PROJECT, live, key=_get_importance_key):
            yield _format_item(info, info.type)
    yield from _format_omitted(len(projects) - len(largest), "projects")


def _render_index(notes: list[NoteInfo]) -> Iterator[str]:
    types = _group_by((info for info in notes if info.path[:3] == "kb/"), lambda info: info.type)
    headings = dict(zip(_TYPES, _HEADINGS, strict=True))
    order = [*(kind for kind in _TYPES if kind in types), *sorted(types.keys() - headings.keys())]
    for kind in order[:_MAX_SECTIONS]:
        yield f"\n## {headings.get(kind) or _escape_markup(kind.capitalize())}\n"
        newest = heapq.nsmallest(_MAX_PER_TYPE, types[kind], key=_get_age_key)
        for info in sorted(newest, key=lambda info: (info.title.lower(), info.path)):
            yield _format_item(info, info.project)
        yield from _format_omitted(len(types[kind]) - len(newest), "older notes")
    yield from _format_omitted(len(order) - _MAX_SECTIONS, "types")


_BLOCKS = {"memories": _render_memories, "projects": _render_projects, "index": _render_index}


def _group_by(
    notes: Iterable[NoteInfo], key: Callable[[NoteInfo], str]
) -> dict[str, list[NoteInfo]]:
    groups = defaultdict(list)
    for info in notes:
        groups[key(info)].append(info)
    return groups


def _get_importance(info: NoteInfo) -> float:
    return _DEFAULT_IMPORTANCE if info.importance is None else info.importance


def _get_age_key(info: NoteInfo) -> tuple[float, str]:
    return -(info.created or 0), info.path


def _get_importance_key(info: NoteInfo) -> tuple[float, float, str]:
    return -_get_importance(info), -(info.created or 0), info.path


def _format_item(info: NoteInfo, *details: str | None) -> str:
    label = info.title.translate(_IN_LABEL)
    if is_linkable(info.path):
        link = f"[[{strip_md_suffix(info.path)}|{label}]]"
    else:
        link = f"[{label}]({quote(info.path, errors='surrogateescape')})"
    shown = filter(None, (*details, None if info.status == "active" else info.status))
    return " · ".join((f"- {link}", *map(_escape_markup, shown)))


def _escape_markup(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _format_omitted(count: int, noun: str) -> Iterator[str]:
    if count > 0:
        yield f"\nNot listed: {count} {noun}."
