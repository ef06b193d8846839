"""The identity and permissions of whoever requests an operation."""

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from vaultfs.core.restrictions import Restrictions
else:
    Restrictions = Any  # only the daemon uses it, and the import would slow down every command

# The permission that an operation requires. "manage" covers the whole vault; "own" also covers
# sealed values and the redaction policy.
Access = Literal["read", "write", "manage", "own"]
Role = Literal["viewer", "admin", "owner"]
Interface = Literal["cli", "mcp", "web", "hook", "mount", "daemon"]


class Caller(Struct, frozen=True, kw_only=True, omit_defaults=True):
    interface: Interface
    role: Role = "admin"
    client: str | None = None  # a token's or a host's name
    agent: str | None = None  # with `session`: the only scopes visible beside the global one
    session: str | None = None
    project: str | None = None  # its default project
    uid: int | None = None  # with `pid`: set by the daemon, from the kernel
    pid: int | None = None
    restrictions: Restrictions | None = None  # set by the daemon, for an agent

    @property
    def is_scoped(self) -> bool:
        return self.agent is not None or self.session is not None

    def is_hidden(self, path: str, is_directory: bool = False) -> bool:
        return self.restrictions is not None and self.restrictions.is_hidden(path, is_directory)

    def check_change(self, path: str, moved_from: str | None = None) -> None:
        if self.restrictions is not None:
            self.restrictions.check_change(path, moved_from)

    def has_access(self, access: Access) -> bool:
        if self.role == "viewer":
            return access == "read"
        if self.is_scoped:
            return access in ("read", "write")
        return self.role == "owner" or access != "own"


PANEL_CLIENT = "(panel)"  # the owner's login to the panel; no token can have this name
DAEMON = Caller(interface="daemon")
SYNC = Caller(interface="daemon", client="git")  # applies what arrives from the git remote
