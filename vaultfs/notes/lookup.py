"""Resolves a path, title or id to a note."""

from indexer.graph import NoteGraph
from indexer.links.names import fold_name
from indexer.model import NoteInfo, Viewer
from indexer.note.paths import is_note, strip_md_suffix
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput, NotFound
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault, get_viewer


async def find_note(
    vault: Vault, caller: Caller, name: str, *, with_documents: bool = False
) -> NoteInfo:
    """Also raises NotFound for a note outside the caller's scope, to hide its existence."""
    name = to_relative_path(vault, name)
    note = require_one_note(
        name, await vault.index.query_graph(_find_notes, name, get_viewer(caller))
    )
    check_exact_path(caller, name, note)
    if note.is_document and not with_documents:
        raise NotFound(f"{note.path} is an attachment, not a Markdown note")
    return note


async def find_note_to_change(vault: Vault, caller: Caller, name: str) -> NoteInfo:
    """Like `find_note`, but a repeated command must not select another note of the same name.

    So `name` is no abbreviation if it ends in `.md`, or if another file has had that path.
    """
    note = await find_note(vault, caller, name)
    name, history = to_relative_path(vault, name), vault.store.history
    path = f"{strip_md_suffix(name)}.md"
    if note.path in (name, path):
        return note
    is_abbreviated = is_note(name) and fold_name(name) not in map(
        fold_name, (note.path, note.title)
    )
    # A caller must not learn which paths have existed outside its view.
    may_know = not caller.is_scoped and not caller.is_hidden(path)
    last_path = history.find_last_path(path) if history and may_know else None
    if is_abbreviated or last_path not in (None, note.path):
        raise _make_path_error(path, note)
    return note


def check_exact_path(caller: Caller, name: str, note: NoteInfo) -> None:
    """Raises NotFound if `name` is a path, and matched `note` only by its file name.

    The panel and agents send back paths that they were given. Once that note is gone, its path
    must not select another note. Only a person who types a command may abbreviate a path.
    """
    is_title = caller.interface != "web" and name == note.title  # such as "Update README.md"
    if caller.interface != "cli" and is_note(name) and name != note.path and not is_title:
        raise _make_path_error(name, note)


def _make_path_error(path: str, note: NoteInfo) -> NotFound:
    return NotFound(f"no note has the path {path!r}; a different note is at {note.path!r}")


def to_relative_path(vault: Vault, name: str) -> str:
    """Converts an absolute path on the mount or in the VAULT directory to a vault-relative one."""
    for root in (vault.mountpoint, vault.home.root):
        if root and f"{name}/".startswith(f"{root}/"):
            return name.removeprefix(str(root)).lstrip("/") or "."
    return name.removeprefix("./") or name


def require_one_note(name: str, notes: list[NoteInfo]) -> NoteInfo:
    if not notes:
        raise NotFound(f"no note is called {name!r}")
    if len(notes) > 1:
        paths = ", ".join(sorted(note.path for note in notes)[:10])
        raise InvalidInput(f"{name!r} could be any of: {paths}")
    return notes[0]


@graph_query
def _find_notes(graph: NoteGraph, name: str, viewer: Viewer | None) -> list[NoteInfo]:
    matches = graph.find(name, viewer)
    return [info for info in matches if not info.is_document] or matches
