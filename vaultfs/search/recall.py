"""`recall` and `similar`: convert a request to an index query, and the hits to results."""

import json
import shlex

from msgspec.structs import replace

from indexer.api import Hit, Query, Results
from indexer.links.exclusions import compile_exclusions
from indexer.model import Filter, NoteInfo, Viewer
from vaultfs.core.caller import Caller
from vaultfs.core.errors import InvalidInput
from vaultfs.core.when import parse_when
from vaultfs.notes.lookup import find_note, to_relative_path
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.recall import NoteRef, Recall, RecallHit, RecallResult, Similar
from vaultfs.search.exclusions import read_exclusions
from vaultfs.search.strength import select_strong_matches
from vaultfs.store.vault import Vault, get_viewer

_OTHER_PROJECT_HITS = 3


@handles(Recall)
async def recall(vault: Vault, caller: Caller, request: Recall) -> RecallResult:
    if request.only_project and not (request.project or caller.project):
        raise InvalidInput("only_project needs a project")
    # Mask before parsing, which drops the quotation marks that the detector may need.
    uses_provider = vault.config.search.embeddings == "provider" and request.mode != "keyword"
    viewer, is_global = get_viewer(caller), request.scope == "global"
    directory = request.folder and to_relative_path(vault, request.folder)
    excluded = () if request.all else read_exclusions(vault)
    if directory and compile_exclusions(excluded).matches(f"{directory.strip('/')}/"):
        excluded = ()  # the caller has asked for an excluded directory by name
    query = Query(
        text=vault.store.redactor.mask_text(request.query) if uses_provider else request.query,
        limit=request.limit,
        mode=request.mode,
        rerank=request.rerank,
        since=parse_when(request.since) if request.since else None,
        until=parse_when(request.until, is_end=True) if request.until else None,
        filter=Filter(
            folder=directory,
            project=mask_property(vault, "project", request.project or caller.project),
            only_project=request.only_project,
            type=request.type,
            status=request.status,
            category=mask_property(vault, "category", request.category),
            tags=tuple(mask_property(vault, "tags", tag) or "" for tag in request.tags),
            scope=request.scope,
            scope_id=mask_property(vault, "scope_id", request.scope_id),
            all=request.all,
            excluded=excluded,
            # Otherwise a scoped note could supersede a global one, and then be filtered out.
            viewer=Viewer(hidden=viewer.hidden if viewer else ()) if is_global else viewer,
        ),
    )
    try:
        results = await vault.index.search(query)
    except ValueError as error:
        raise InvalidInput(str(error)) from None
    hits = [_to_recall_hit(hit, request.explain) for hit in results.hits]
    projects = await _find_other_projects(vault, query, results)
    return RecallResult(hits, results.degraded, projects, _format_hint(caller, projects))


async def _find_other_projects(vault: Vault, query: Query, results: Results) -> list[str]:
    """Returns the projects outside `query.filter` that have a strong match, the best first."""
    if not (results.has_other_projects and query.text.strip()):
        return []
    is_answered = bool(select_strong_matches(results, query.text))  # then keywords are enough
    note_filter = replace(
        query.filter,
        project=None,
        only_project=False,
        other_than_project=query.filter.project,
        without_types=() if query.filter.type else ("session",),
    )
    mode = "keyword" if is_answered or results.degraded else query.mode
    hint_query = replace(
        query,
        filter=note_filter,
        mode=mode,
        limit=_OTHER_PROJECT_HITS,
        rerank=False,
        may_wait=False,
    )
    others = await vault.index.search(hint_query)
    listed = {hit.note.project for hit in results.hits}  # a `project:` operator can add some
    strong = (hit.note.project for hit in select_strong_matches(others, query.text))
    return list(dict.fromkeys(name for name in strong if name and name not in listed))


def _format_hint(caller: Caller, projects: list[str]) -> str | None:
    if not projects:
        return None
    names = [json.dumps(name, ensure_ascii=False) for name in projects]
    advice = {
        "mcp": f"call memory_recall with proj={names[0]}",
        "cli": f"repeat with --project={shlex.quote(projects[0])}",
    }.get(caller.interface, "select that project")
    return f"there is a strong match in another project ({', '.join(names)}): {advice}"


@handles(Similar)
async def find_similar(vault: Vault, caller: Caller, request: Similar) -> RecallResult:
    note = await find_note(vault, caller, request.note, with_documents=True)
    note_filter = Filter(viewer=get_viewer(caller), excluded=read_exclusions(vault))
    results = await vault.index.search(
        Query(text="", similar_to=note.path, limit=request.limit, filter=note_filter)
    )
    return RecallResult([_to_recall_hit(hit, False) for hit in results.hits], results.degraded)


def mask_property(vault: Vault, name: str, value: str | None) -> str | None:
    """Masks a filter value as it is in the notes, where it may have been redacted."""
    return value and vault.store.redactor.mask_text(f"{name}: {value}")[len(name) + 2 :]


def to_note_ref(note: NoteInfo) -> NoteRef:
    return NoteRef(note.id, note.path, note.title, note.status)


def _to_recall_hit(hit: Hit, explain: bool) -> RecallHit:
    note = hit.note
    return RecallHit(
        note.id,
        note.path,
        note.title,
        hit.status,
        score=hit.score,
        snippet=hit.snippet,
        type=note.type,
        project=note.project,
        tags=list(note.tags),
        replaces=hit.replaces,
        page=hit.page,
        blocked_by=[to_note_ref(blocker) for blocker in hit.blocked_by],
        refs=[to_note_ref(ref) for ref in hit.refs],
        reasons=hit.reasons if explain else None,
    )
