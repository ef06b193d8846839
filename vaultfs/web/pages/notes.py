"""Pages that show, create, edit and delete a note. A rejected form keeps its input."""

from base64 import b64decode
from difflib import unified_diff
from functools import partial
from itertools import islice
from urllib.parse import quote, urlencode

from starlette.responses import Response

from vaultfs.core.errors import Conflict, InvalidInput, VaultError
from vaultfs.core.lists import split_commas
from vaultfs.protocol.operations.links import Expand
from vaultfs.protocol.operations.notes import Delete, SaveResult, Show, Store, Update
from vaultfs.protocol.operations.panel import ReadImage, ReadSurroundings
from vaultfs.protocol.operations.recall import Similar
from vaultfs.web.context import RequestContext, convert_fields, get_nonblank_fields, redirect
from vaultfs.web.graph import lay_out_graph
from vaultfs.web.markdown.body import render_body
from vaultfs.web.markdown.links import LinkRenderer
from vaultfs.web.routing import register_page
from vaultfs.web.security import NOTE_BODY_BYTES

_LINK_PROPERTIES = ("supersedes", "refs", "blocks", "sources")
_HEADER_PROPERTIES = ("title", "tags", "status", "superseded_by")
# difflib takes quadratic time on some inputs.
_MAX_DIFF_LINES = 5000
_PREFILLED_FIELDS = ("type", "project", "scope", "scope_id", "supersedes", "tags")


@register_page("GET", "/admin/note", "read")
def show_note(context: RequestContext) -> Response:
    note = context.call(Show(context.query.get("name", "")))
    surroundings = context.call(ReadSurroundings(note.path))
    links = LinkRenderer(note.path, surroundings.targets)
    properties = {
        name: links.render_property(value, is_link=name.lower() in _LINK_PROPERTIES)
        for name, value in note.properties.items()
        if name.lower() not in _HEADER_PROPERTIES and value not in (None, "", [])
    }
    return context.render_page(
        "note.html",
        note=note,
        surroundings=surroundings,
        obsidian_url=_build_obsidian_url(surroundings.vault_name, note.path),
        properties=properties,
        body=render_body(note.body, links, note.title),
        graph=lay_out_graph(context.call(Expand(note.path, depth=2, with_snippets=False))),
    )


@register_page("GET", "/admin/similar", "read")
def show_similar_notes(context: RequestContext) -> Response:
    """The note's page loads this afterwards, because it may wait for the embedding model."""
    name = context.query.get("name", "")
    similar = context.call(Similar(name, limit=5)).results
    return context.render_page("similar.html", name=name, similar=similar)


@register_page("GET", "/admin/image", "read")
def get_image(context: RequestContext) -> Response:
    image = context.call(ReadImage(context.query.get("name", ""), context.query.get("path", "")))
    return Response(b64decode(image.base64), media_type=image.media_type)


@register_page("GET", "/admin/new", "write")
def show_create_form(context: RequestContext) -> Response:
    fields = get_nonblank_fields(context.query, *_PREFILLED_FIELDS)
    return context.render_page("new.html", fields=fields, error=None)


@register_page("POST", "/admin/new", "write", NOTE_BODY_BYTES)
def create_note(context: RequestContext) -> Response:
    fields = get_nonblank_fields(context.form, "title", "importance", *_PREFILLED_FIELDS)
    if "supersedes" in fields:
        fields["supersedes"] = [fields["supersedes"]]
    fields["tags"] = split_commas(context.form.get("tags", ""))
    fields["content"] = context.form.get("content", "")
    try:
        return _redirect_to_note(context.call(convert_fields(fields, Store)))
    except VaultError as error:
        return context.render_page("new.html", error.http_status, fields=context.form, error=error)


@register_page("GET", "/admin/edit", "write")
def show_edit_form(context: RequestContext) -> Response:
    note = context.call(Show(context.query.get("name", "")))
    # On Back, a browser reloads the page but restores the typed text. The checksum is in the
    # URL so that it still identifies the version that this text was based on.
    if not (checksum := context.query.get("checksum")):
        return redirect("/admin/edit", name=note.path, checksum=note.checksum)
    return context.render_page("edit.html", name=note.path, text=note.text, checksum=checksum)


@register_page("POST", "/admin/edit", "write", NOTE_BODY_BYTES)
def save_note(context: RequestContext) -> Response:
    name = context.query.get("name", "")
    if "text" not in context.form:
        raise InvalidInput("the form has no `text` field")
    text, checksum = context.form["text"], context.form.get("checksum", "")
    render_form = partial(context.render_page, "edit.html", name=name, text=text)
    try:
        return _redirect_to_note(context.call(Update(note=name, text=text, checksum=checksum)))
    except Conflict:
        current = context.call(Show(name))
        diff_lines = _diff_lines(current.text, text)
        return render_form(409, checksum=current.checksum, diff_lines=diff_lines)
    except VaultError as error:
        return render_form(error.http_status, checksum=checksum, error=error)


@register_page("GET", "/admin/delete", "write")
def show_delete_form(context: RequestContext) -> Response:
    note = context.call(Show(context.query.get("name", "")))
    reactivated = context.call(ReadSurroundings(note.path)).superseded_only_by_this
    return context.render_page("delete.html", note=note, reactivated=reactivated)


@register_page("POST", "/admin/delete", "write")
def delete_note(context: RequestContext) -> Response:
    context.call(Delete(context.query.get("name", "")))
    return redirect("/admin/search", done="deleted")


def _build_obsidian_url(vault_name: str, path: str) -> str:
    parameters = {"vault": vault_name, "file": path}
    return f"obsidian://open?{urlencode(parameters, errors='surrogateescape', quote_via=quote)}"


def _redirect_to_note(saved: SaveResult) -> Response:
    redacted = sum(saved.redacted.values()) or None
    return redirect(
        "/admin/note",
        name=saved.path,
        done="merged" if saved.merged else "saved",
        redacted=redacted,
    )


def _diff_lines(current_text: str, submitted_text: str) -> list[str]:
    old, new = current_text.splitlines(), submitted_text.splitlines()
    if max(len(old), len(new)) > _MAX_DIFF_LINES:
        return []
    lines = islice(unified_diff(old, new, lineterm="", n=2), 2, None)
    return ["…" if line.startswith("@@") else line for line in lines]
