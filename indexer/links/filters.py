"""Scope visibility, and filters on a note's own properties."""

from collections.abc import Collection

from indexer.links.exclusions import compile_exclusions
from indexer.links.names import fold_name, is_under
from indexer.model import Filter, NoteInfo, Viewer


def is_visible(info: NoteInfo, viewer: Viewer | None) -> bool:
    if viewer is None:
        return True
    if viewer.hidden and is_under(info.path, viewer.hidden):
        return False
    if viewer.all_scopes or info.scope == "global":
        return True
    viewer_id = viewer.agent if info.scope == "agent" else viewer.session
    return viewer_id is not None and viewer_id == info.scope_id


def has_tag(info: NoteInfo, tag: str) -> bool:
    prefix = fold_name(tag.removeprefix("#").rstrip("/")) + "/"
    return any((fold_name(note_tag) + "/").startswith(prefix) for note_tag in info.tags)


def filter_by_type(notes: Collection[NoteInfo], type: str | None) -> Collection[NoteInfo]:
    """Prefilters by type. Every agent prompt lists the preferences, so this must be fast."""
    if not type:
        return notes
    type_names = {name for name in {info.type for info in notes} if _is_equal(name, type)}
    return [info for info in notes if info.type in type_names] if type_names else ()


def matches_filter(info: NoteInfo, filter: Filter) -> bool:
    """Tests every field of `filter` except the status, which depends on other notes."""
    return (
        not info.boilerplate
        and is_visible(info, filter.viewer)
        and (not filter.type or _is_equal(info.type, filter.type))
        and info.type not in filter.without_types
        and (not filter.project or info.project is None or _is_equal(info.project, filter.project))
        and (not filter.only_project or bool(info.project) == bool(filter.project))
        and (
            not filter.other_than_project or _is_different(info.project, filter.other_than_project)
        )
        and (filter.paths is None or info.path in filter.paths)
        and (not filter.category or _is_equal(info.category, filter.category))
        and (not filter.scope or _is_equal(info.scope, filter.scope))
        and (not filter.scope_id or _is_equal(info.scope_id, filter.scope_id))
        and (not filter.folder or _is_in_directory(info.path, filter.folder))
        and (not filter.tags or all(has_tag(info, tag) for tag in filter.tags))
        and not (filter.excluded and compile_exclusions(filter.excluded).matches(info.path))
    )


def _is_equal(actual: str | None, expected: str) -> bool:
    return actual == expected or (actual is not None and fold_name(actual) == fold_name(expected))


def _is_different(actual: str | None, other: str) -> bool:
    return bool(actual) and not _is_equal(actual, other)


def _is_in_directory(path: str, directory: str) -> bool:
    directory = directory.removeprefix("./").strip("/")
    return directory in ("", ".") or fold_name(path).startswith(fold_name(directory) + "/")
