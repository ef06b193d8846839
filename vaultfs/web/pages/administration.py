"""Pages for unscoped admins: learning, maintenance and the audit log."""

import json
from datetime import date
from typing import get_args

import msgspec
from starlette.responses import Response

from vaultfs.core.caller import Interface
from vaultfs.core.errors import InvalidInput
from vaultfs.protocol.operations.audit import AuditAction, ReadAudit, VerifyAudit
from vaultfs.protocol.operations.daemon import Reindex, Status
from vaultfs.protocol.operations.learning import (
    DecideReview,
    ListJobs,
    ListPreferences,
    ListReviews,
    RetryJobs,
)
from vaultfs.protocol.operations.notes import Compact, Show, Stats, Update
from vaultfs.protocol.operations.recall import Recall
from vaultfs.protocol.operations.transfer import Export, Import
from vaultfs.web.context import RequestContext, convert_fields, get_nonblank_fields, redirect
from vaultfs.web.routing import register_page
from vaultfs.web.security import IMPORT_BODY_BYTES, NOTE_BODY_BYTES

_AUDIT_PAGE_SIZE = 50
# For the operations whose name on the socket does not describe them to a user.
_OPERATION_LABELS = {
    "show": "open a note",
    "store": "create a note",
    "recall": "search",
    "read_surroundings": "list backlinks",
    "expand": "draw the link graph",
    "similar": "find similar notes",
    "latest": "list recent notes",
    "stats": "count notes",
    "status": "check health",
    "changes": "list changes",
    "history": "list versions",
    "diff": "compare versions",
    "undo": "preview or apply an undo",
    "inject": "give context to an agent",
    "record_refusal": "open a panel page",
}


@register_page("GET", "/admin/preferences", "manage")
def show_preferences(context: RequestContext) -> Response:
    paused = context.call(Recall(type="preference", status="paused", limit=1000)).results
    listing = context.call(ListPreferences())
    return context.render_page("preferences.html", listing=listing, paused=paused)


@register_page("POST", "/admin/preferences/status", "manage")
def set_preference_status(context: RequestContext) -> Response:
    if (status := context.form.get("status")) not in ("active", "paused"):
        raise InvalidInput("`status` must be active or paused")
    note = context.call(Show(context.query.get("name", ""), with_text=False))
    context.call(Update(note=note.path, checksum=note.checksum, properties={"status": status}))
    return redirect("/admin/preferences", done="saved")


@register_page("POST", "/admin/preferences", "manage")
@register_page("POST", "/admin/review", "manage")
def decide_review(context: RequestContext) -> Response:
    context.call(convert_fields(get_nonblank_fields(context.form, "id", "decision"), DecideReview))
    return redirect(context.request.url.path, done="decided")


@register_page("GET", "/admin/review", "manage")
def show_reviews(context: RequestContext) -> Response:
    return context.render_page("review.html", items=context.call(ListReviews()).items)


@register_page("GET", "/admin/jobs", "manage")
def show_jobs(context: RequestContext) -> Response:
    return context.render_page("jobs.html", queue=context.call(ListJobs()))


@register_page("POST", "/admin/jobs", "manage")
def retry_jobs(context: RequestContext) -> Response:
    context.call(RetryJobs(context.form.get("job") or None))
    return redirect("/admin/jobs", done="retrying")


@register_page("GET", "/admin/maintenance", "manage")
def show_maintenance(context: RequestContext) -> Response:
    health, notes = context.call(Status()), context.call(Stats()).notes
    return context.render_page(
        "maintenance.html", health=health, notes=notes, limit=IMPORT_BODY_BYTES
    )


@register_page("POST", "/admin/reindex", "manage")
def rebuild_indexes(context: RequestContext) -> Response:
    context.call(Reindex())
    return redirect("/admin/maintenance", done="reindexing")


@register_page("POST", "/admin/compact", "manage", NOTE_BODY_BYTES)
def compact_notes(context: RequestContext) -> Response:
    request = convert_fields(get_nonblank_fields(context.form, "days", "apply"), Compact)
    if request.apply:
        try:
            request.paths = tuple(map(str, json.loads(context.form["paths"])))
        except KeyError, TypeError, ValueError, RecursionError:
            raise InvalidInput("`paths` must be the JSON list of the previewed notes") from None
    compacted = context.call(request)
    skipped_count = len(request.paths) - len(compacted.notes) if request.paths else 0
    return context.render_page(
        "compact.html", compacted=compacted, days=request.days, skipped_count=skipped_count
    )


@register_page("GET", "/admin/export", "manage")
def export_vault(context: RequestContext) -> Response:
    request = convert_fields(get_nonblank_fields(context.query, "notes_only"), Export)
    archive = msgspec.to_builtins(context.call(request))
    # A lone surrogate, from a file name that is not UTF-8, becomes a valid JSON escape.
    data = json.dumps(archive, ensure_ascii=False).encode(errors="backslashreplace")
    disposition = f'attachment; filename="vaultfs-{date.today()}.json"'
    return Response(data, 200, {"Content-Disposition": disposition}, "application/json")


@register_page("POST", "/admin/import", "manage", IMPORT_BODY_BYTES)
def import_document(context: RequestContext) -> Response:
    try:
        document = json.loads(context.upload)
    except ValueError, RecursionError:
        raise InvalidInput("nothing was imported: the file is not JSON") from None
    return context.render_page("imported.html", imported=context.call(Import(document)))


@register_page("GET", "/admin/audit", "manage")
def show_audit_log(context: RequestContext) -> Response:
    filters = get_nonblank_fields(
        context.query, "action", "interface", "note", "client", "since", "until"
    )
    paging = get_nonblank_fields(context.query, "before") | {"limit": _AUDIT_PAGE_SIZE}
    log = context.call(convert_fields(filters | paging, ReadAudit))
    is_page_full = len(log.records) == _AUDIT_PAGE_SIZE
    return context.render_page(
        "audit.html",
        log=log,
        operation_labels=_OPERATION_LABELS,
        actions=get_args(AuditAction),
        interfaces=get_args(Interface),
        next_page_query=filters | {"before": log.records[-1].number} if is_page_full else None,
        verification=context.call(VerifyAudit()) if "verify" in context.query else None,
    )
