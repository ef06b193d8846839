"""Note metadata and search filters."""

from typing import Literal

from msgspec import Struct

# "property" is a link in any other property; "link" is a wikilink or Markdown link in the body.
LinkKind = Literal["supersedes", "refs", "blocks", "sources", "property", "link", "embed"]
TYPED_LINKS: tuple[LinkKind, ...] = ("supersedes", "refs", "blocks", "sources")
DOCUMENT_TYPE = "attachment"  # the type of a canvas, a PDF or an Office file

FileSignature = tuple[int, int, int, int]  # inode, size, mtime_ns, ctime_ns


class Link(Struct, frozen=True, array_like=True, gc=False):
    kind: LinkKind
    target: str  # as written, without brackets, display text or heading


class NoteInfo(Struct, frozen=True, array_like=True, gc=False):
    """A note's metadata, without its text. Stored in the index as an array, in field order."""

    path: str
    id: str  # the `id` property, else one derived from the path
    title: str
    type: str = "note"
    status: str = "active"  # as written; the graph decides what is superseded
    project: str | None = None
    scope: str = "global"
    scope_id: str | None = None
    category: str | None = None
    importance: float | None = None
    confidence: float | None = None
    created: float | None = None  # seconds since the epoch
    modified: float = 0.0
    tags: tuple[str, ...] = ()  # without "#"
    aliases: tuple[str, ...] = ()
    links: tuple[Link, ...] = ()
    problem: str | None = None  # why the note could not be parsed completely
    superseded_by: tuple[str, ...] = ()  # targets, as written
    stamped: bool = False  # vaultfs wrote `superseded_by`; `status` is then the one it replaced
    boilerplate: bool = False  # has only generated or template text, so it is not searched
    has_tasks: bool = False  # has a checkbox item

    @property
    def is_document(self) -> bool:
        """Whether this is a canvas, a PDF or an Office file. None may be edited as Markdown."""
        return self.type == DOCUMENT_TYPE and self.path[-3:].lower() != ".md"

    @property
    def time(self) -> float:
        """The time that the note belongs to. A checkout or a copy resets `modified`."""
        return self.modified if self.created is None else self.created


class Viewer(Struct, frozen=True):
    """A caller's scopes. It sees global notes and those of its own agent and session."""

    agent: str | None = None
    session: str | None = None
    all_scopes: bool = False  # sees every scope instead, as the viewer None does
    hidden: tuple[str, ...] = ()  # prefixes for `is_under`; these files appear not to exist


class Filter(Struct, frozen=True, kw_only=True):
    """Selects notes by metadata. Strings are compared case-insensitively."""

    folder: str | None = None
    project: str | None = None  # that project's notes, and those without one
    only_project: bool = False  # omits the notes without a project
    other_than_project: str | None = None  # only the notes of the other projects
    paths: frozenset[str] | None = None  # only these notes
    type: str | None = None
    without_types: tuple[str, ...] = ()  # in lower case
    status: str | None = None
    category: str | None = None
    tags: tuple[str, ...] = ()  # all must match; a tag also matches its nested tags
    scope: str | None = None
    scope_id: str | None = None
    all: bool = False  # also superseded, archived and withheld notes, and conflict copies
    excluded: tuple[str, ...] = ()  # entries of Obsidian's "Excluded files"
    viewer: Viewer | None = None  # None sees every scope
