"""The roles that a daemon service can implement, each a small protocol.

`daemon/app.py` constructs the services and adds them to a `ServiceGroup`. Code that must notify
or query every service with a role iterates over `ServiceGroup.select(Role)`.
"""

from collections.abc import Callable, Set
from typing import Any, ClassVar, Protocol, runtime_checkable

from msgspec import Struct

from vaultfs.core.config import Config

# Takes a file's path and content, and returns the content without a forgotten text.
type ScrubFunction = Callable[[str, bytes], bytes]


class Diagnosis(Struct):
    """One line of `doctor`."""

    subject: str
    ok: bool
    detail: str  # the finding and, if it is not ok, the remedy


@runtime_checkable
class Startable(Protocol):
    async def start(self) -> None:
        """Runs once, in construction order, before the socket accepts requests."""


@runtime_checkable
class BackgroundTask(Protocol):
    async def run(self) -> None:
        """Runs until the daemon cancels it. After an exception it is logged and restarted."""


@runtime_checkable
class Stoppable(Protocol):
    async def stop(self) -> None:
        """Runs once, after all background tasks have ended."""


@runtime_checkable
class Flushable(Protocol):
    async def flush_changes(self) -> None:
        """Makes earlier writes visible. Awaited before an operation that may write returns."""


@runtime_checkable
class ConfigListener(Protocol):
    async def apply_config(self, config: Config) -> None:
        """The config or the keyring has changed. The vault and the store have the new values."""


@runtime_checkable
class WorkQueue(Protocol):
    """Has background work that `wait` waits for, and that keeps an idle daemon running."""

    name: ClassVar[str]  # its key in the `waiting` field of `status` and `wait`

    def count_pending(self) -> int: ...


@runtime_checkable
class ChangeConsumer(WorkQueue, Protocol):
    """A queue that has work after every save, and so never empties beside a busy writer."""

    def get_processed_sequence(self) -> int:
        """The `Vault.change_sequence` up to which every change has been processed."""


@runtime_checkable
class Debounced(Protocol):
    def skip_debounce(self) -> None:
        """A caller is waiting: starts delayed work now."""


@runtime_checkable
class WarningSource(Protocol):
    async def get_warnings(self) -> list[str]:
        """The `notices` of `status`."""


@runtime_checkable
class DiagnosticSource(Protocol):
    async def run_diagnostics(self) -> list[Diagnosis]:
        """The lines of `doctor`."""


@runtime_checkable
class ConsistencyChecker(Protocol):
    async def check_consistency(self, *, fix: bool) -> list[str]:
        """For `check`: the differences that remain, after repairs if `fix` is set."""


class ForgottenContent(Protocol):
    """Tests whether something was forgotten, by keyed hashes."""

    @property
    def paths(self) -> Set[str]:
        """The erased and rewritten files. Empty if the forget ran on another machine."""

    def contains_path(self, path: str) -> bool:
        """Whether the note at `path` was forgotten, wholly or in part."""

    def is_invalidated(self, path: str) -> bool:
        """Like `contains_path`, but false after a forget by text: use `matches_text` for that."""

    def contains_project(self, project: str) -> bool:
        """Whether the whole `project` was forgotten."""

    def matches_text(self, text: str) -> bool:
        """Whether `text` contains the forgotten text, or a line of a forgotten note."""


@runtime_checkable
class ForgetParticipant(Protocol):
    """Holds or writes data derived from notes."""

    def forget(self, forgotten: ForgottenContent) -> None:
        """Drops data derived from `forgotten`, in memory and on disk, and cancels work on it.

        Called right after the files have changed, with no `await` in between. Also called on
        recovery from a crash, possibly before `start`, and when a remote tombstone arrives.
        """


class ServiceGroup:
    """The daemon's services in construction order, selectable by role."""

    def __init__(self) -> None:
        self.members: list[object] = []
        self._by_role: dict[Any, list[Any]] = {}

    def add[S](self, service: S) -> S:
        self.members.append(service)
        for role, implementers in self._by_role.items():
            if isinstance(service, role):
                implementers.append(service)
        return service

    def select[Role](self, role: Callable[..., Role]) -> list[Role]:
        """The services that implement `role`. Services added later are appended to this list."""
        # `role` is a class, but mypy rejects a protocol as an argument for `type[Role]`.
        assert isinstance(role, type)
        if role not in self._by_role:
            self._by_role[role] = [member for member in self.members if isinstance(member, role)]
        return self._by_role[role]

    async def flush_changes(self) -> None:
        for service in self.select(Flushable):
            await service.flush_changes()

    def count_pending(self) -> int:
        return sum(queue.count_pending() for queue in self.select(WorkQueue))
