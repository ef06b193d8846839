"""`mv`: moves a file or directory, and rewrites the links that the move would break."""

import os
import posixpath
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import filterfalse

import trio

from indexer.model import Link
from indexer.note.paths import is_hidden
from vaultfs.core.caller import Caller
from vaultfs.core.errors import Conflict, InvalidInput, NotFound, from_os_error
from vaultfs.links.canvas import list_canvases, read_card_links, update_cards
from vaultfs.links.rewrites import Rewrites, compute_rewrites, resolve_before_move
from vaultfs.links.targets import is_linkable
from vaultfs.notes.lookup import find_note_to_change, to_relative_path
from vaultfs.notes.note_editor import NoteEditError, rewrite_links
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.links import Move, Moved
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault

Edits = dict[str, Callable[[bytes], bytes]]  # by path


@handles(Move)
async def move(vault: Vault, caller: Caller, request: Move) -> Moved:
    source = await _resolve_source(vault, caller, request.source)
    argument = to_relative_path(vault, request.target)
    target = _resolve_destination(vault.store, caller, source, argument)
    return await move_file(vault, caller, source, target)


async def move_file(vault: Vault, caller: Caller, source: str, target: str) -> Moved:
    store = vault.store
    caller.check_change(target, source)
    canvas_paths = await vault.index.query_graph(list_canvases)
    cards = await vault.index.run_in_worker(read_card_links, canvas_paths) if canvas_paths else {}
    resolutions = await vault.index.query_graph(resolve_before_move, source, target, cards)
    if caller.restrictions:  # a rewritten link would tell where a hidden file is
        resolutions = {
            path: {link: item for link, item in links.items() if not caller.is_hidden(item.path)}
            for path, links in resolutions.items()
        }
    if store.exists(target):
        raise Conflict(f"{target} already exists")
    store.check_name(target)
    store.make_directories(posixpath.dirname(target), caller=caller)
    store.rename(source, target, caller=caller)
    # A client that disconnects now must not leave only some links rewritten.
    with trio.CancelScope(shield=True):
        rewrites = await vault.index.query_graph(compute_rewrites, resolutions)
        edits = make_link_edits(rewrites)
        for path in await vault.index.query_graph(list_canvases):
            links = rewrites.get(path, {})
            edits[path] = partial(update_cards, source=source, target=target, links=links)
        updated, skipped = await apply_edits(store, edits, caller)
    return Moved(source, target, updated, skipped)


def make_link_edits(rewrites: Rewrites) -> Edits:
    return {path: partial(_replace_targets, targets=targets) for path, targets in rewrites.items()}


async def apply_edits(store: Store, edits: Edits, by: Caller) -> tuple[list[str], dict[str, str]]:
    """Returns the updated paths, and the error for each path that could not be edited."""
    updated, skipped = [], {}
    for path in sorted(filterfalse(by.is_hidden, edits)):
        try:
            before = store.read_raw(path)
            if (after := edits[path](before)) != before:
                store.write(path, after, caller=by)
                updated.append(path)
        except NoteEditError as error:
            skipped[path] = str(error)
        except OSError as error:
            skipped[path] = str(from_os_error(error))
        await trio.lowlevel.checkpoint()
    return updated, skipped


def _replace_targets(data: bytes, targets: Mapping[Link, str]) -> bytes:
    return rewrite_links(data, lambda link, _: targets.get(link))


async def _resolve_source(vault: Vault, caller: Caller, name: str) -> str:
    path = _normalize_path(to_relative_path(vault, name))
    is_mcp = caller.interface == "mcp"
    # An MCP client must not move tool state, such as `.git`.
    if not path or (is_mcp and is_hidden(path)) or not _is_visible_entry(vault, caller, path):
        return (await find_note_to_change(vault, caller, name)).path
    # Agents name a note by its title, and a directory often has a note with its own name.
    if is_mcp and not name.endswith("/") and (vault.home.root / path).is_dir():
        with suppress(NotFound):
            return (await find_note_to_change(vault, caller, name)).path
    return path


def _is_visible_entry(vault: Vault, caller: Caller, path: str) -> bool:
    # `lexists` accepts any text, such as a long title, but follows a symlink among the ancestors.
    status = os.path.lexists(vault.home.root / path) and vault.store.directory.stat_or_none(path)
    return bool(status and not caller.is_hidden(path, stat.S_ISDIR(status.st_mode)))


def _resolve_destination(store: Store, caller: Caller, source: str, argument: str) -> str:
    target = _normalize_path(argument)
    if target is None:
        raise InvalidInput("the new path must be relative to the vault, and inside it")
    caller.check_change(target)  # first, since later errors depend on what exists there
    existing = store.directory.stat_or_none(target)
    if argument.endswith("/") or (existing and stat.S_ISDIR(existing.st_mode)):
        target = posixpath.join(target, posixpath.basename(source))
    elif source.lower().endswith(".md") and not target.lower().endswith(".md"):
        target += ".md"
    if is_hidden(target):
        raise InvalidInput("links cannot lead to a name that begins with a dot")
    if not is_linkable(target):
        raise InvalidInput(
            "links cannot lead to a name with #, |, [[ or ]], or a bracket at an end"
        )
    if target.startswith(source + "/"):
        raise InvalidInput(f"{source} cannot be moved into itself")
    return target


def _normalize_path(argument: str) -> str | None:
    path = posixpath.normpath(argument)
    if not argument or path.partition("/")[0] in ("", ".."):
        return None
    return "" if path == "." else path
