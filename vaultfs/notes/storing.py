"""`store`: builds a new note from a request, and saves it."""

import re
from collections.abc import Mapping
from datetime import datetime
from posixpath import dirname
from typing import NamedTuple

from indexer.graph import NoteGraph
from indexer.model import TYPED_LINKS, NoteInfo, Viewer
from indexer.note.parse import parse_note
from indexer.note.paths import get_stem, strip_md_suffix
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput
from vaultfs.core.kinds import Kind
from vaultfs.core.lists import split_commas
from vaultfs.notes.client_properties import absorb_frontmatter
from vaultfs.notes.lookup import check_exact_path, require_one_note, to_relative_path
from vaultfs.notes.naming import find_unused_path, generate_id, make_file_name
from vaultfs.notes.note_editor import render_note
from vaultfs.notes.saved_text import validate_utf8
from vaultfs.notes.saving import check_scope, save_note
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.notes import SaveResult, Store
from vaultfs.store.index import graph_query
from vaultfs.store.preparation import prepare_write
from vaultfs.store.reader import check_text_size
from vaultfs.store.store import Store as VaultStore
from vaultfs.store.vault import Vault, get_viewer

MAX_TITLE_CHARS = 500
_TYPE_DIRECTORIES = {
    name: f"{name}s" for name in ("decision", "task", "fact", "reflection", "preference")
}
_TYPE_DIRECTORIES["entity"] = "entities"
_DERIVED_TITLE_CHARS = 60
# A Markdown marker is followed by a space: the `-` of `-5` and the `*` of `*.log` are text.
_FIRST_SENTENCE = re.compile(
    r"(?:\s|(?:[#>*+-]++|\d\d?[.)]|\[[ xX]\])(?!\S))*+(.*?)"
    r"(?:(?<!\.[A-Za-z])(?<!\b[DM]r)(?<!\bvs)\.(?=\s+[^\sa-z\d]|\s*$)|[!?](?=\s)|[。！？]|$)",
    re.MULTILINE,
)
_BOLD = re.compile(r"(?<!\w)\*\*([^*]++)\*\*")
_BREAKS_A_WIKILINK = re.compile(r"[\[\]|#^\n\udc80-\udcff]|(?:^|/)\s|\s\.md$", re.IGNORECASE)


class NewNote(NamedTuple):
    path: str  # unused until the next await
    data: bytes
    redacted: list[Kind]


class _LinkTarget(NamedTuple):
    name: str
    note: NoteInfo | None
    has_duplicate_name: bool = False


@handles(Store)
async def store_note(vault: Vault, caller: Caller, request: Store) -> SaveResult:
    store, (request, extra) = vault.store, absorb_frontmatter(request)
    while True:  # while a worker runs, a note can take the path or a forget can erase a value
        erasure_count = store.sealed.erasure_count
        path, data, redacted = await build_note(vault, caller, request, extra)
        async with prepare_write(store, path, data) as prepared:
            if erasure_count == store.sealed.erasure_count and not store.exists(path):
                return save_note(vault, caller, path, data, redacted=redacted, prepared=prepared)


async def plan_note(
    vault: Vault, caller: Caller, request: Store, extra: Mapping[str, object] | None = None
) -> tuple[str, bytes]:
    """A free path and the redacted bytes of a new note, for a plan that is applied later."""
    path, data, _ = await build_note(vault, caller, request, extra)
    return path, vault.store.redact(data, path).data


async def build_note(
    vault: Vault, caller: Caller, request: Store, extra: Mapping[str, object] | None = None
) -> NewNote:
    given_title = " ".join((request.title or "").split())
    if not (given_title or request.content.strip()):
        raise InvalidInput("there is nothing to store")
    if len(given_title) > MAX_TITLE_CHARS:
        raise InvalidInput(f"a title may have at most {MAX_TITLE_CHARS} characters")
    targets = await _resolve_link_targets(vault, caller, request)
    properties = _build_properties(caller, request, targets.get("supersedes", []))
    # Redacted first, since the hyphens of a tag would hide a value from its label.
    given_tags = [vault.store.redact(validate_utf8(text).encode()) for text in request.tags]
    if tags := [tag for given in given_tags for tag in _split_tags(given.data.decode())]:
        properties["tags"] = tags
    directory = f"kb/{_TYPE_DIRECTORIES.get(str(properties['type']), 'notes')}"

    title, body, kinds = await vault.store.workers.run_if_large(
        len(request.content), _redact_content, directory, given_title, request.content
    )

    heading = parse_note("", render_note({}, body[:4096])).info.title
    title = title or heading or _derive_title(body)
    path = find_unused_path(vault, directory, make_file_name(vault, title))
    if title != (heading or get_stem(path)):
        properties["title"] = title
    for kind, items in targets.items():
        properties[kind] = list(dict.fromkeys(_format_link(kind, target, path) for target in items))
    properties |= extra or {}
    data = await vault.store.workers.run_if_large(len(body), _render_note, properties, body)
    if vault.store.exists(path):  # taken while the worker ran
        return await build_note(vault, caller, request, extra)
    return NewNote(path, data, kinds + [s.kind for given in given_tags for s in given.secrets])


def _render_note(_: VaultStore, properties: dict[str, object], body: str) -> bytes:
    return render_note(properties, body)


def _redact_content(
    store: VaultStore, directory: str, title: str, content: str
) -> tuple[str, str, list[Kind]]:
    """Redacts both together: a title such as "Wi-Fi password" is a label for the content."""
    head = validate_utf8(f"{title}\n").encode()
    raw = head + validate_utf8(content).encode()
    check_text_size("the content", len(raw))
    clean, secrets = store.redact(raw, f"{directory}/.md")
    return clean[: len(head) - 1].decode(), clean[len(head) :].decode(), [s.kind for s in secrets]


def _build_properties(
    caller: Caller, request: Store, replaced: list[_LinkTarget]
) -> dict[str, object]:
    scope, scope_id = _resolve_scope(caller, request)
    types = (old.note.type for old in replaced if old.note and old.note.type in _TYPE_DIRECTORIES)
    attributes = {
        "id": generate_id(),
        "type": (request.type or "").strip().lower() or next(types, "fact"),
        "status": request.status.strip().lower() or "active",
        "project": (caller.project if request.project is None else request.project) or None,
        "scope": scope if scope_id else None,
        "scope_id": scope_id,
        "category": validate_utf8(request.category or "") or None,
        "importance": request.importance,
        "confidence": request.confidence,
        "created": datetime.now().replace(microsecond=0),
    }
    return {name: value for name, value in attributes.items() if value is not None}


def _split_tags(text: str) -> list[str]:
    """`#one #two` is two tags, and `one two` is the tag `one-two`."""
    return [tag for part in re.split(r"\s#", text) if (tag := "-".join(part.lstrip("#").split()))]


def _resolve_scope(caller: Caller, request: Store) -> tuple[str, str | None]:
    scope = request.scope or (
        "agent" if caller.agent else "session" if caller.session else "global"
    )
    own_id = {"agent": caller.agent, "session": caller.session}.get(scope)
    scope_id = request.scope_id or own_id
    check_scope(caller, scope, scope_id)
    if (scope == "global") != (scope_id is None):
        raise InvalidInput("scope_id is required for, and only for, the scopes agent and session")
    return scope, scope_id


async def _resolve_link_targets(
    vault: Vault, caller: Caller, request: Store
) -> dict[str, list[_LinkTarget]]:
    names = {
        str(kind): tuple(to_relative_path(vault, name) for name in items)
        for kind in TYPED_LINKS
        if (items := getattr(request, kind))
    }
    targets = (
        await vault.index.query_graph(_find_targets, names, get_viewer(caller)) if names else {}
    )
    for target in targets.get("supersedes", ()):
        if target.note:
            check_exact_path(caller, target.name, target.note)
            caller.check_change(target.note.path)
    return targets


@graph_query
def _find_targets(
    graph: NoteGraph, names: dict[str, tuple[str, ...]], viewer: Viewer | None
) -> dict[str, list[_LinkTarget]]:
    def find(kind: str, name: str) -> _LinkTarget:
        matches = graph.find(name, viewer)
        # Other links may be unresolved, but a misspelt `supersedes` would leave the old note
        # current.
        if not matches and kind != "supersedes":
            return _LinkTarget(name, None)
        note = require_one_note(name, matches)
        return _LinkTarget(name, note, graph.find(get_stem(note.path)) != [note])

    def split_names(name: str) -> list[str]:
        """Splits `name` at commas, unless it is itself a title or a part matches no note."""
        parts = split_commas(name)
        is_list = not graph.find(name, viewer) and all(graph.find(part, viewer) for part in parts)
        return parts if parts and is_list else [name]

    return {
        kind: [find(kind, part) for name in items for part in split_names(name)]
        for kind, items in names.items()
    }


def _format_link(kind: str, target: _LinkTarget, source: str) -> str:
    if target.note is None:
        name = target.name.strip()
        return name if _BREAKS_A_WIKILINK.search(name) else f"[[{name}]]"
    path = target.note.path
    if _BREAKS_A_WIKILINK.search(path):
        return target.note.id
    is_ambiguous = (
        target.has_duplicate_name or get_stem(path).casefold() == get_stem(source).casefold()
    )
    # A later note with the same name, nearer to `source`, would capture a link without a path.
    could_be_taken = kind != "refs" and dirname(path) != dirname(source)
    return f"[[{strip_md_suffix(path) if is_ambiguous or could_be_taken else get_stem(path)}]]"


def _derive_title(body: str) -> str:
    match = _FIRST_SENTENCE.match(body, 0, 4096)
    sentence = " ".join(_BOLD.sub(r"\1", match[1]).split()) if match else ""
    if len(sentence) > _DERIVED_TITLE_CHARS:
        cut = sentence[: _DERIVED_TITLE_CHARS + 1]
        sentence = cut.rpartition(" ")[0] if " " in cut[20:] else cut[:-1]
    return sentence.rstrip(" .,:;，：；") or "Untitled"
