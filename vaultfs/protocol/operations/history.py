"""Versions of files. A `note` is a path, title or id, and may name a deleted note."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from vaultfs.protocol.operations import Operation

# "baseline" is a state whose previous state is not kept, so it cannot be undone.
VersionAction = Literal["baseline", "create", "edit", "move", "delete"]
Limit = Annotated[int, Meta(ge=1, le=100_000)]


class VersionInfo(Struct, kw_only=True):
    version: str
    time: str  # ISO 8601, in UTC
    writer: str
    size: int
    action: VersionAction  # a move into the trash is a "delete"
    path: str  # at that time
    is_kept: bool  # False for an attachment whose content the history does not have


class VersionList(Struct, omit_defaults=True):
    path: str
    versions: list[VersionInfo]  # newest first
    text: str | None = None  # one page of the requested version
    page_count: int = 1


class History(Operation[VersionList]):
    access = "read"
    note: str
    limit: Limit | None = None
    version: str | None = None
    with_text: bool = True  # without it, `version` only selects among files that had this path
    page: Annotated[int, Meta(ge=1)] = 1


class VersionContent(VersionInfo, kw_only=True, omit_defaults=True):
    checksum: str
    text: str = ""  # the whole file
    properties: dict[str, Any] = {}
    body: str = ""
    data: bytes | None = None  # of a binary file, instead of the three fields above


class ShowVersion(Operation[VersionContent]):
    access = "read"
    note: str
    version: str


class DiffSpan(Struct):
    kind: Literal["equal", "delete", "insert"]
    text: str


class DiffHunk(Struct):
    line: int  # where it starts in the new text
    spans: list[DiffSpan]


class VersionDiff(Struct, kw_only=True):
    path: str
    old: str | None  # None if the file did not exist, or that version is not kept
    new: str
    is_binary: bool
    hunks: list[DiffHunk]


class Diff(Operation[VersionDiff]):
    """Compares two versions by word. By default `new` is the last, and `old` precedes it."""

    access = "read"
    note: str
    old: str | None = None
    new: str | None = None


class Restored(Struct):
    path: str
    version: str  # the one that was restored
    checksum: str


class Restore(Operation[Restored]):
    """Saves an old version as a new one, and brings back a deleted or trashed file."""

    access = "write"
    note: str
    version: str | None = None  # by default the previous content, or a deleted file's last
    checksum: str | None = None  # refuses if the file's content no longer has it
    if_deleted: bool = False  # refuses if the file has been restored already


class FileChange(VersionInfo, kw_only=True, omit_defaults=True):
    moved_from: str | None = None
    hunks: list[DiffHunk] | None = None


class ChangeList(Struct):
    changes: list[FileChange]  # newest first
    has_more: bool


class Changes(Operation[ChangeList], kw_only=True):
    access = "read"
    by: str | None = None
    since: str | None = None  # a date, a time, or a span such as 2h
    before: str | None = None  # a version: lists only older changes, for the next page
    limit: Limit = 1000
    with_diffs: bool = False


class Reversal(Struct, omit_defaults=True):
    path: str
    action: Literal["revert", "restore", "delete", "move"]
    moved_from: str | None = None


class Overlap(Struct):
    """A change that is not reverted, or only in part."""

    path: str
    reason: str


class UndoResult(Struct):
    changes: list[Reversal]
    overlaps: list[Overlap]
    applied: bool
    plan: str = ""  # a checksum of the planned changes


class Undo(Operation[UndoResult], kw_only=True):
    """Reverts the changes of the writer `by`, or the one that made `version`."""

    access = "manage"
    by: str | None = None
    since: str | None = None
    version: str | None = None
    whole_run: bool = False  # with `version`: also its writer's changes up to a 30-minute pause
    apply: bool = False
    plan: str | None = None  # a preview's; refuses if the planned changes now differ


class TrashedFile(Struct, kw_only=True):
    path: str  # where `Restore` puts it
    trash: str | None  # where it is now; None if only the history has it
    version: str
    time: str
    writer: str


class TrashList(Struct):
    files: list[TrashedFile]  # the last deleted first


class ListTrash(Operation[TrashList]):
    """Lists the deleted files. Pass `trash` or `path` to `Restore`."""

    access = "read"
    limit: Limit = 1000
