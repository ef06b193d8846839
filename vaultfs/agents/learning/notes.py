"""Helpers that read and edit notes for the learning jobs."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from indexer.graph import NoteGraph
from indexer.model import NoteInfo
from indexer.note.parse import Note, parse_note
from indexer.note.paths import strip_md_suffix
from vaultfs.agents.learning.state import raise_if_interrupted
from vaultfs.core.caller import DAEMON, Caller
from vaultfs.notes.note_editor import NoteEditor, set_properties
from vaultfs.notes.storing import plan_note
from vaultfs.protocol.operations.notes import Store
from vaultfs.store.index import graph_query
from vaultfs.store.vault import Vault

# Link maintenance ignores the writes of `DAEMON`, so it would not stamp a superseded note.
_LEARNING = Caller(interface="daemon", client="learning")
_WIKILINK_SYNTAX = re.compile(r"[\[\]|#^]")
_HEADING = re.compile(r"\s*#+ .*")


def read_note(vault: Vault, path: str) -> Note | None:
    try:
        return parse_note(path, vault.store.read(path))
    except OSError:
        return None


def get_note_text(note: Note) -> str:
    """Returns the body of `note`, prefixed with the title unless it already starts with it."""
    body, title = note.searchable.strip(), note.info.title
    if (heading := _HEADING.match(body)) and title in heading[0]:
        body = body[heading.end() :].strip()
    return body if body.startswith(title) else f"{title}: {body}".removesuffix(": ")


def is_learned(note: Note) -> bool:
    """Whether learning wrote `note`.

    Only such notes get more sources, because forgetting a source also affects the note.
    """
    return note.properties.get("origin") in ("explicit", "inferred", "extracted")


def format_link(note: NoteInfo | str) -> str:
    """Returns a wikilink to `note`, or its id or path if a wikilink cannot contain the path."""
    path, name = (note, note) if isinstance(note, str) else (note.path, note.id)
    return name if _WIKILINK_SYNTAX.search(path) else f"[[{strip_md_suffix(path)}]]"


def get_list_property(note: Note, name: str) -> list[object]:
    value = note.properties.get(name)
    return list(value) if isinstance(value, list) else [value] if value else []


def with_links(data: bytes, name: str, links: Sequence[str]) -> bytes:
    """Returns `data` with `links` appended to its list property `name`, without duplicates."""
    existing = get_list_property(parse_note("", data), name)
    new = [link for link in dict.fromkeys(links) if link not in existing]
    return set_properties(data, {name: existing + new}) if new else data


def with_body(data: bytes, body: str) -> bytes:
    note = NoteEditor(data)
    head = note.text[: note.header.body_start]
    note.set_text(head + f"{body}\n".replace("\n", "\r\n" if "\r\n" in head else "\n"))
    return note.to_bytes()


@graph_query
def get_sources(graph: NoteGraph, path: str) -> list[str]:
    return [edge.path for edge in graph.list_outgoing(path) if edge.kind == "sources" and edge.path]


async def prepare_note(
    vault: Vault, request: Store, extra: Mapping[str, object]
) -> tuple[str, bytes]:
    """Returns the path and content of a new note.

    The caller must not await before writing it, so that no `forget` runs in between.
    """
    planned = await plan_note(vault, DAEMON, request, extra)
    await raise_if_interrupted()
    return planned


def write_note(vault: Vault, path: str, data: bytes, *, is_new: bool = False) -> None:
    caller = replace(_LEARNING, restrictions=vault.agent_restrictions)
    vault.store.write(path, data, caller=caller, durable=True, exclusive=is_new)
