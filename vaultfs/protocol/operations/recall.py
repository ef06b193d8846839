"""Finding notes."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from vaultfs.protocol.operations import Operation

Scope = Literal["global", "agent", "session"]


class NoteRef(Struct):
    id: str
    path: str
    title: str
    status: str


class RecallHit(NoteRef, kw_only=True):
    score: float
    snippet: str
    type: str
    project: str | None
    tags: list[str]
    replaces: str | None  # the superseded note whose wording matched, if one did
    blocked_by: list[NoteRef]
    refs: list[NoteRef]
    reasons: dict[str, float] | None  # the parts of the score, with `explain`
    page: int | None = None  # of the snippet, in a PDF


class RecallResult(Struct, omit_defaults=True):
    results: list[RecallHit]
    degraded: str | None  # why the answer may be incomplete
    other_projects: list[str] = []  # those that were not searched and have a strong match
    hint: str | None = None  # how to search them


class Recall(Operation[RecallResult], kw_only=True):
    access = "read"
    query: str = ""  # empty lists by filter
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10
    mode: Literal["keyword", "vector", "hybrid"] = "hybrid"
    folder: str | None = None
    project: str | None = None  # by default the caller's
    only_project: bool = False  # omits the notes without a project
    since: str | None = None  # a date, a time or a span
    until: str | None = None
    type: str | None = None
    status: str | None = None
    tags: tuple[str, ...] = ()
    category: str | None = None
    scope: Scope | None = None
    scope_id: str | None = None
    all: bool = False  # also superseded and archived notes, conflict copies and excluded files
    explain: bool = False
    rerank: bool = False


class Similar(Operation[RecallResult]):
    """Finds the notes that resemble one, except those that it links to or is linked from."""

    access = "read"
    note: str
    limit: Annotated[int, Meta(ge=1, le=1000)] = 10
