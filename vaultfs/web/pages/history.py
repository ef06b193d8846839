"""Pages for the history: recent changes, undo, a file's versions, and the trash."""

from msgspec.structs import replace
from starlette.responses import Response

from indexer.note.frontmatter import read_frontmatter
from vaultfs.core.errors import Conflict, InvalidInput, NotFound
from vaultfs.protocol.operations.history import (
    Changes,
    Diff,
    DiffHunk,
    History,
    ListTrash,
    Restore,
    ShowVersion,
    Undo,
    VersionInfo,
)
from vaultfs.web.context import RequestContext, convert_fields, get_nonblank_fields, redirect
from vaultfs.web.routing import register_page

_CHANGES_PAGE_SIZE = 30
_TRASH_PAGE_SIZE = 200


@register_page("GET", "/admin/changes", "read")
def show_changes(context: RequestContext) -> Response:
    filters = get_nonblank_fields(context.query, "by", "since")
    paging = get_nonblank_fields(context.query, "before") | {"limit": _CHANGES_PAGE_SIZE}
    try:
        listing = context.call(convert_fields(filters | paging | {"with_diffs": True}, Changes))
    except InvalidInput as error:
        return context.render_page("changes.html", error.http_status, error=error)
    for change in listing.changes:
        if change.action == "create" and change.hunks:
            _strip_frontmatter(change.hunks[0])
    return context.render_page("changes.html", error=None, listing=listing, filters=filters)


def _strip_frontmatter(hunk: DiffHunk) -> None:
    """A new note's properties would fill the excerpt. The page of its version shows them."""
    span = hunk.spans[0]
    if body := span.text[read_frontmatter(span.text).body_start :].lstrip("\r\n"):
        hunk.line += span.text.count("\n") - body.count("\n")
        span.text = body


@register_page("GET", "/admin/undo", "manage")
def preview_undo(context: RequestContext) -> Response:
    return context.render_page("undo.html", result=context.call(_parse_undo(context)), error=None)


@register_page("POST", "/admin/undo", "manage")
def confirm_undo(context: RequestContext) -> Response:
    request = _parse_undo(context)
    try:
        result = context.call(replace(request, apply=True, plan=context.form.get("plan", "")))
    except Conflict as error:
        return context.render_page("undo.html", 409, result=context.call(request), error=error)
    return context.render_page("undo.html", result=result, error=None)


def _parse_undo(context: RequestContext) -> Undo:
    fields = get_nonblank_fields(context.query, "by", "since", "version", "whole_run")
    return convert_fields(fields, Undo)


@register_page("GET", "/admin/history", "read")
def show_history(context: RequestContext) -> Response:
    name, version = context.query.get("name", ""), context.query.get("version")
    listing = context.call(History(name, version=version, with_text=False))
    versions, latest = listing.versions, listing.versions[0]
    version_ids = [item.version for item in versions]
    if version and version not in version_ids:
        raise NotFound(f"{listing.path} has no version {version!r}")
    index = version_ids.index(version) if version else 0
    selected, previous = versions[index], next(iter(versions[index + 1 :]), None)

    def compare(old: VersionInfo | None, new: VersionInfo) -> list[DiffHunk] | None:
        request = Diff((old or new).path, old.version if old else None, new.version)
        diff = context.call(request)
        return None if diff.is_binary else diff.hunks

    checksum = None
    if latest.is_kept:
        checksum = context.call(ShowVersion(latest.path, latest.version)).checksum
    return context.render_page(
        "history.html",
        path=listing.path,
        versions=versions,
        selected=selected,
        hunks=compare(previous, selected),
        restore_hunks=compare(latest, selected) if index else None,
        checksum=checksum,
    )


@register_page("POST", "/admin/restore", "write")
def restore_version(context: RequestContext) -> Response:
    fields = get_nonblank_fields(context.form, "version", "checksum")
    name, if_deleted = context.query.get("name", ""), "if_deleted" in context.form
    restored = context.call(Restore(name, if_deleted=if_deleted, **fields))
    page = "/admin/note" if restored.path.lower().endswith(".md") else "/admin/history"
    return redirect(page, name=restored.path, done="restored")


@register_page("GET", "/admin/trash", "read")
def show_trash(context: RequestContext) -> Response:
    fields = {"limit": _TRASH_PAGE_SIZE} | get_nonblank_fields(context.query, "limit")
    request = convert_fields(fields, ListTrash)
    return context.render_page("trash.html", files=context.call(request).files, limit=request.limit)
