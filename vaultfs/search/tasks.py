"""Lists tasks: checkbox items, and notes of the type `task`."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from indexer.graph import FINISHED_STATUSES, NoteGraph
from indexer.links.names import fold_name
from indexer.model import Filter, NoteInfo
from indexer.note.generated import strip_blocks
from indexer.note.parse import decode_note
from indexer.note.tasks import iter_tasks
from vaultfs.core.caller import Caller
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.notes import ListTasks, ProjectTasks, Task, TaskList, Tasks
from vaultfs.search.recall import mask_property, to_note_ref
from vaultfs.store.index import graph_query, worker_task
from vaultfs.store.reader import MaskingReader
from vaultfs.store.vault import Vault, get_viewer

_MAX_PROJECT_NOTES = 100
_MAX_PROJECT_ITEMS = 50
_MAX_TEXT_CHARS = 500


class _TaskSource(NamedTuple):
    """What a listing needs of a `NoteInfo`, which is slow to pass between processes."""

    path: str
    title: str | None  # set if the note itself is listed as a task
    is_done: bool
    has_items: bool


@handles(ListTasks)
async def list_tasks(vault: Vault, caller: Caller, request: ListTasks) -> TaskList:
    project = caller.project if request.project is None else request.project
    note_filter = Filter(
        project=mask_property(vault, "project", project),
        only_project=bool(request.project),
        viewer=get_viewer(caller),
    )
    sources = await vault.index.query_graph(_select_sources, note_filter)
    tasks = await vault.index.run_in_worker(
        _read_tasks, sources, request.limit + 1, with_done=request.done
    )
    return TaskList(tasks[: request.limit], truncated=len(tasks) > request.limit)


@handles(ProjectTasks)
async def list_project_tasks(vault: Vault, caller: Caller, request: ProjectTasks) -> Tasks:
    note_filter = Filter(project=request.project, viewer=get_viewer(caller))
    tasks, sources = await vault.index.query_graph(_classify_task_notes, note_filter)
    tasks.items = await vault.index.run_in_worker(
        _read_tasks, sources, _MAX_PROJECT_ITEMS, with_done=False
    )
    return tasks


@graph_query
def _select_sources(graph: NoteGraph, note_filter: Filter) -> list[_TaskSource]:
    return [
        _TaskSource(
            note.path,
            note.title if note.type == "task" else None,
            note.status in FINISHED_STATUSES,
            note.has_tasks,
        )
        for note in _select_notes(graph, note_filter)
    ]


def _select_notes(graph: NoteGraph, note_filter: Filter) -> list[NoteInfo]:
    """Returns the notes with tasks: the project's own, then by importance, then the latest.

    A captured conversation is omitted, since its checklists are an agent's past plans.
    """
    project = fold_name(note_filter.project or "")
    notes = [
        note
        for note in graph.select(note_filter)
        if note.type == "task" or (note.has_tasks and note.type != "session")
    ]
    return sorted(
        notes,
        key=lambda note: (
            bool(project) and not note.project,
            project not in fold_name(note.path),
            -(note.importance or 0),
            0 if note.type == "task" else -note.time,
            note.path,
        ),
    )


@graph_query
def _classify_task_notes(graph: NoteGraph, note_filter: Filter) -> tuple[Tasks, list[_TaskSource]]:
    """Returns the unfinished task notes, and the notes that have checkbox items."""
    tasks, notes = Tasks([], [], []), _select_notes(graph, note_filter)
    unfinished = (n for n in notes if n.type == "task" and n.status not in FINISHED_STATUSES)
    for note in islice(unfinished, _MAX_PROJECT_NOTES):
        is_blocked = note.status == "blocked" or graph.list_blockers(note.path, note_filter.viewer)
        (tasks.blocked if is_blocked else tasks.open).append(to_note_ref(note))
    return tasks, [_TaskSource(note.path, None, False, True) for note in notes if note.has_tasks]


@worker_task(retry=True)
def _read_tasks(
    reader: MaskingReader, sources: list[_TaskSource], limit: int, *, with_done: bool
) -> list[Task]:
    def iter_all() -> Iterator[Task]:
        for source in sources:
            if source.title is not None:
                yield Task(source.path, 1, source.title, source.is_done)
            if source.has_items:
                yield from _iter_items(reader, source.path)

    return list(islice((task for task in iter_all() if with_done or not task.done), limit))


def _iter_items(reader: MaskingReader, path: str) -> Iterator[Task]:
    try:
        text = decode_note(reader.read(path))[0]
    except OSError:  # moved or deleted since the graph query
        return
    for task in iter_tasks(strip_blocks(text, keep_lines=True)):
        yield Task(path, task.line, task.text[:_MAX_TEXT_CHARS], task.is_done)
