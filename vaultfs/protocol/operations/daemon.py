"""Operations on the daemon, its mount and its indexes."""

from typing import Annotated

from msgspec import Meta, Struct, field

from vaultfs.core.services import Diagnosis
from vaultfs.protocol.operations import Operation
from vaultfs.protocol.operations.sync import SyncStatus


class Backlog(Struct, kw_only=True):
    notes: int
    pending: int  # the sum of `waiting`
    waiting: dict[str, int]  # "keywords", "vectors", and each background service with work to do
    degraded: str | None
    pending_chunks: int = 0  # to embed, which predicts the time left better than "vectors" does


class Health(Backlog, kw_only=True):
    pid: int
    vault: str
    state: str  # the directory of the indexes and logs
    config: str
    mountpoint: str | None
    masked: int | None  # files with a detected value on disk; None if they could not be counted
    history_bytes: int = 0
    conflicts: list[str]
    problems: dict[str, str]  # by path
    notices: list[str]
    sync: SyncStatus = field(default_factory=lambda: SyncStatus(enabled=False))


class Status(Operation[Health]):
    access = "manage"


class Wait(Operation[Backlog]):
    """Returns when indexes, link maintenance and jobs are current, or after `timeout` seconds."""

    access = "read"
    keyword: bool = False  # don't wait for vectors
    timeout: Annotated[float, Meta(ge=0, le=86_400)] = 60


class Rescan(Operation[None]):
    """Compares the VAULT directory with the index, in case the watcher missed a change."""

    access = "read"


class Reindex(Operation[None]):
    access = "manage"


class Differences(Struct, omit_defaults=True):
    differences: list[str]
    unresolved_links: int = 0  # Obsidian allows them, so they are not differences


class Check(Operation[Differences]):
    access = "manage"
    fix: bool = False


class Diagnoses(Struct):
    checks: list[Diagnosis]


class Doctor(Operation[Diagnoses]):
    access = "manage"


class Added(Struct):
    added: list[str]


class AddTemplate(Operation[Added]):
    """Adds the template's missing files."""

    access = "manage"


class Stopping(Struct):
    pid: int


class Stop(Operation[Stopping]):
    pass


class Attach(Operation[None]):
    """Returns when the mount is usable."""

    mountpoint: str  # a real path
    for_uid: int | None = None  # the only uid with access, if it is not the daemon's
    stop_after: bool = False  # stop the daemon after the unmount


class SurveyMount(Operation[int | None]):
    """Returns the number of files that the mount masks, or None if counting them times out."""


class Detach(Operation[bool]):
    """Unmounts. False if the daemon has nothing mounted there."""

    mountpoint: str


class HasHiddenPaths(Operation[bool]):
    """Whether the config hides any path from agents."""

    access = "read"


class KeepRunning(Operation[None]):
    """The daemon stays, even if idle, for as long as the calling process lives."""

    access = "read"
