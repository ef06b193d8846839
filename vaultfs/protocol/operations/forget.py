"""The two steps of a forget: a preview builds a plan, and a confirmation applies it."""

from collections.abc import Iterator
from itertools import chain, pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct

from vaultfs.protocol.operations import Operation

Name = Annotated[str, Meta(min_length=1, max_length=4096)]
LiteralText = Annotated[str, Meta(min_length=1, max_length=100_000)]
# "withhold" empties a derived note until it is rebuilt from its remaining sources.
Action = Literal["erase", "rewrite", "withhold", "demote"]


class Intent(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """What to forget. At least one selector is required, and a note must match all of them."""

    text: LiteralText | None = None  # in any letter case; never a pattern or a topic
    # Paths, titles or ids. An empty list is rejected, because with `project` it would select all.
    note: Name | Annotated[tuple[Name, ...], Meta(min_length=1, max_length=1000)] = ()
    project: Name | None = None
    session: Name | None = None  # a conversation's id
    before: Name | None = None  # a date or a time, such as 2027-01-02T10:30
    on: Name | None = None  # a calendar day
    timezone: Name | None = None  # such as Asia/Shanghai or +08:00; by default the daemon's


class PlannedChange(Struct):
    """A file that the forget erases or rewrites."""

    path: str
    action: Action
    reason: str
    passages: list[str] = []  # the removed sentences, lines and links, masked
    matches: list[list[tuple[int, int]]] = []  # per passage: start and end offsets of the text
    more_passages: int = 0  # how many removed passages are not in `passages`

    def split_passages(self) -> Iterator[list[str]]:
        """Yields each passage split at its matches, which are the parts at odd indexes."""
        for passage, spans in zip(self.passages, self.matches, strict=True):
            offsets = [0, *chain.from_iterable(spans), len(passage)]
            yield [passage[start:end] for start, end in pairwise(offsets)]


class PlannedRecord(Struct):
    """Data other than a file's content that the forget deletes."""

    kind: Literal["candidate", "review item", "project name", "extended attribute"]
    id: str
    text: str


class PlannedVersions(Struct):
    """A file that loses content only in the history, with the number of affected versions."""

    path: str
    erased: int
    rewritten: int
    is_deleted: bool  # the history has its only copy


class KeptFile(Struct):
    """A related file that the forget does not change, for the user to review."""

    path: str
    reason: str


class Preview(Struct, kw_only=True):
    plan: str  # the id for `ConfirmForget`, valid once and for one day
    notes: list[PlannedChange]  # the notes that are erased, wholly or in part
    others: list[PlannedChange]  # their copies, and files that only link to them
    sealed: int  # the number of sealed values that are erased
    versions: int = 0  # the number of versions in the history that are erased or rewritten
    history: list[PlannedVersions] = []  # those of files that are in neither list above
    left: list[KeptFile]
    unreachable: list[str]  # locations of possible copies that vaultfs cannot erase
    records: list[PlannedRecord] = []
    warnings: list[str] = []  # what was not searched


class PreviewForget(Operation[Preview]):
    """Builds and stores a plan. Changes no note."""

    access = "manage"
    intent: Intent


class Outcome(Struct, kw_only=True):
    erased: int  # files
    rewritten: int
    sealed: int
    versions: int = 0
    searched: int  # the number of files that verification read, in addition to the indexes
    traces: list[str]  # the locations where forgotten content remains
    left: list[KeptFile]  # other notes that repeat a line of a forgotten one
    unreachable: list[str]
    warnings: list[str] = []  # what was not searched


class ConfirmForget(Operation[Outcome]):
    """Applies a plan and verifies it. Raises `Conflict` if its files changed after the preview."""

    access = "manage"
    plan: Name
