"""Resolves a link to a file by Obsidian's rules."""

import posixpath
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from indexer.model import TYPED_LINKS, Link, NoteInfo, Viewer
from indexer.note.paths import get_stem, is_conflict_copy, strip_conflict_suffix


class LazyIndex[T]:
    """Maps keys derived from the values of `items` to their paths.

    It is built at the first lookup. The owner must call `replace` for each change to `items`.
    """

    def __init__(self, items: Mapping[str, T], get_keys: Callable[[T], Iterable[str]]) -> None:
        self._items = items
        self._get_keys = get_keys
        # Most keys have one path, and a str takes a fifth of the memory of a set.
        self._paths: dict[str, str | set[str]] | None = None

    def __getitem__(self, key: str) -> Collection[str]:
        entry = self._ensure_built().get(key, ())
        return (entry,) if isinstance(entry, str) else entry

    def find_duplicates(self) -> list[set[str]]:
        """Returns the groups of paths that share a key."""
        return [entry for entry in self._ensure_built().values() if not isinstance(entry, str)]

    def replace(self, path: str, old: T | None, new: T | None) -> None:
        if self._paths is None:
            return
        for key in set(self._get_keys(old)) if old is not None else ():
            entry = self._paths[key]
            if isinstance(entry, str):
                del self._paths[key]
            else:
                entry.remove(path)
                if len(entry) == 1:
                    self._paths[key] = entry.pop()
        if new is not None:
            self._add(self._paths, path, new)

    def _ensure_built(self) -> dict[str, str | set[str]]:
        if self._paths is None:
            paths: dict[str, str | set[str]] = {}
            for path, item in self._items.items():
                self._add(paths, path, item)
            self._paths = paths
        return self._paths

    def _add(self, paths: dict[str, str | set[str]], path: str, item: T) -> None:
        for key in self._get_keys(item):
            entry = paths.setdefault(key, path)
            if not isinstance(entry, str):
                entry.add(path)
            elif entry != path:
                paths[key] = {entry, path}


def fold_name(text: str) -> str:
    """Normalizes case, accents and non-breaking spaces as Obsidian does to compare names."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ").lower()


def is_under(path: str, prefixes: tuple[str, ...]) -> bool:
    """Whether `path` is at or below one of `prefixes`, or is a conflict copy of such a path.

    Each prefix is folded and ends in a slash.
    """
    return bool(prefixes) and (
        f"{fold_name(path)}/".startswith(prefixes)
        or (is_conflict_copy(path) and f"{fold_name(strip_conflict_suffix(path))}/" in prefixes)
    )


def get_name_key(target: str) -> str:
    """Returns the key that a link shares with each path, id or title that it can resolve to."""
    return fold_name(target.rpartition("/")[2]).removesuffix(".md")


def get_note_keys(info: NoteInfo) -> set[str]:
    return {get_name_key(info.path), get_name_key(info.id), get_name_key(info.title)}


def is_visible_from(info: NoteInfo, other: NoteInfo) -> bool:
    """Whether `other` is visible to every viewer of `info`."""
    return other.scope == "global" or (other.scope, other.scope_id) == (info.scope, info.scope_id)


class LinkResolver:
    """Indexes files by name, and notes by id and title."""

    def __init__(self, notes: Mapping[str, NoteInfo], files: Mapping[str, str]) -> None:
        self._notes = notes
        self.by_file_name = LazyIndex(files, lambda path: (get_name_key(path),))
        self.by_id = LazyIndex(notes, lambda info: _get_unique_keys(info, info.id))
        self.by_title = LazyIndex(notes, lambda info: _get_unique_keys(info, info.title))

    def resolve(self, link: Link, source: str, viewer: Viewer | None = None) -> str | None:
        """Skips the files in the directories that are hidden from `viewer`."""
        if not link.target:
            return source
        source_note, fallback = self._notes.get(source), None
        for paths in self._iter_candidates(link, source):
            for path in _sort_by_proximity(paths, source, link.target):
                if viewer and is_under(path, viewer.hidden):
                    continue
                target = self._notes.get(path)
                # Prefer a target that every viewer of the source can see to one in another scope.
                hidden = source_note and target and not is_visible_from(source_note, target)
                if not hidden and not (path == source and link.kind == "supersedes"):
                    return path
                fallback = path if path == source else fallback or path
        return fallback

    def _iter_candidates(self, link: Link, source: str) -> Iterator[Collection[str]]:
        yield from self.match_path(link.target, source)
        if link.kind in TYPED_LINKS:
            yield self.by_id[fold_name(link.target)]
            yield self.by_title[fold_name(link.target)]

    def match_path(self, target: str, source: str) -> Iterator[list[str]]:
        """Yields the files that match `target`, in groups from the best match to the worst."""
        candidates = self.by_file_name[get_name_key(target)]
        if not candidates:
            return
        anchored = target.startswith("/")
        if target.startswith(("./", "../")):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(source), target))
        target = target.lstrip("/")
        has_dot = "." in target.rpartition("/")[2]
        for variant in (target, target + ".md") if has_dot else (target + ".md",):
            if variant in candidates:
                yield [variant]
            expected = fold_name(variant)
            folded_paths = [(path, fold_name(path)) for path in candidates]
            yield [path for path, folded in folded_paths if folded == expected]
            if not anchored:
                yield [path for path, folded in folded_paths if folded.endswith(expected)]


def _get_unique_keys(info: NoteInfo, name: str) -> tuple[str, ...]:
    return () if is_conflict_copy(info.path) else (fold_name(name),)


def _sort_by_proximity(paths: Collection[str], source: str, target: str) -> Collection[str]:
    if len(paths) < 2:
        return paths
    directory, name = posixpath.dirname(source), get_stem(target)
    return sorted(
        paths,
        key=lambda path: (not path.startswith(directory), len(path), get_stem(path) != name, path),
    )
