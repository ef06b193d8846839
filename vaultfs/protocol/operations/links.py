"""Following links, and moving a note without breaking them."""

from typing import Annotated

from msgspec import Meta, Struct

from vaultfs.protocol.operations import Operation
from vaultfs.protocol.operations.recall import NoteRef


class LinkEnd(Struct):
    kind: str
    target: str  # as written
    path: str | None  # the other end: None if the link resolves to nothing


class NoteLinks(Struct, kw_only=True):
    path: str
    status: str
    current: list[str]  # the current notes that supersede it
    outgoing: list[LinkEnd]
    incoming: list[LinkEnd]


class Links(Operation[NoteLinks]):
    access = "read"
    note: str


class UnresolvedLink(Struct):
    path: str  # of the note that has the link
    kind: str
    target: str


class LinkGaps(Struct):
    unresolved: list[UnresolvedLink]
    orphans: list[str]  # notes that no other note links to
    truncated: bool  # a list had more than `limit` entries

    def format_lines(self) -> list[str]:
        return [*(f"{link.path}: [[{link.target}]]" for link in self.unresolved), *self.orphans]


class FindLinkGaps(Operation[LinkGaps], kw_only=True):
    access = "read"
    unresolved: bool = True
    orphans: bool = True
    limit: Annotated[int, Meta(ge=0)] = 100  # 0 for no limit


class Neighbour(NoteRef, kw_only=True):
    type: str
    depth: int  # 0 for the note itself
    snippet: str = ""


class SubgraphEdge(Struct, frozen=True):
    source: str
    kind: str
    target: str


class Subgraph(Struct):
    notes: list[Neighbour]  # nearest first
    links: list[SubgraphEdge]  # between those notes, by path
    truncated: bool  # there were more than `limit` notes


class Expand(Operation[Subgraph]):
    """The notes within `depth` links of one, in either direction."""

    access = "read"
    note: str
    depth: Annotated[int, Meta(ge=0, le=5)] = 2
    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    with_snippets: bool = True


class Moved(Struct):
    source: str
    path: str
    updated: list[str]  # the notes whose links were rewritten
    skipped: dict[str, str]  # those whose links could not be, and why


class Move(Operation[Moved]):
    """Moves a note, attachment or directory. It never overwrites the target."""

    access = "manage"  # it edits notes in every scope
    source: str
    target: str
