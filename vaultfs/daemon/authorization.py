"""Decides which operations a socket client may run.

A client states its own role, which can only lower its rights. The kernel supplies its uid. A client
proves that it is not confined with the auth token: a random value in a file that `vaultfs confine`
makes unreadable. No fork, new session or environment change restores that access.
"""

import hmac
import os
from typing import Any, NamedTuple

import msgspec

from vaultfs.core.caller import PANEL_CLIENT, Caller
from vaultfs.core.errors import Forbidden
from vaultfs.core.paths import VaultPaths
from vaultfs.core.restrictions import Restrictions
from vaultfs.core.system_mode import find_system_vault
from vaultfs.protocol import transport
from vaultfs.protocol.operations import (
    Operation,
    agents,
    daemon,
    history,
    links,
    notes,
    panel,
    recall,
)
from vaultfs.protocol.operations.audit import ReadAudit, RecordRefusal
from vaultfs.protocol.operations.daemon import Attach, Detach, Stop
from vaultfs.protocol.operations.forget import ConfirmForget, PreviewForget
from vaultfs.protocol.operations.learning import DecideReview
from vaultfs.protocol.operations.redaction import RevealAll
from vaultfs.protocol.operations.sync import StartSync

# In addition to operations with access "own". A forget preview tells whether a sealed value
# contains a text, so repeated previews could reveal it. The audit log and reviews supervise agents.
_FORBIDDEN_WHILE_CONFINED = (PreviewForget, ConfirmForget, ReadAudit, DecideReview)
# These act on paths, or on the service, with the rights of the daemon's account.
_ADMINISTRATOR_OPERATIONS = (Attach, Detach, Stop, RevealAll, StartSync)
# Their handlers read through `get_viewer` or `Caller.is_hidden`, and write as the caller. While
# any path is restricted, an agent may run no other operation, so a new one is denied by default.
RESTRICTION_AWARE_OPERATIONS = frozenset[type[Operation[Any]]](
    [
        *(agents.Capture, agents.Consolidate, agents.Inject, agents.TranscriptOffset),
        *(daemon.HasHiddenPaths, daemon.KeepRunning, daemon.Rescan, daemon.Wait, RecordRefusal),
        *(history.Changes, history.Diff, history.History, history.ListTrash, history.Restore),
        *(history.ShowVersion, links.Expand, links.FindLinkGaps, links.Links, links.Move),
        *(notes.AppendJournal, notes.Delete, notes.Edit, notes.Latest, notes.ListJournal),
        *(notes.ListTasks, notes.ProjectTasks, notes.ReadJournal, notes.ReadMemoryFile),
        *(notes.Show, notes.ShowPart, notes.Stats, notes.Store, notes.Update),
        *(notes.WriteMemoryFile, panel.ReadImage, panel.ReadSurroundings),
        *(recall.Recall, recall.Similar),
    ]
)


class PeerCredentials(NamedTuple):
    """The connected process, from SO_PEERCRED."""

    uid: int
    pid: int


class Authorizer:
    def __init__(self, home: VaultPaths) -> None:
        self._home = home
        self._auth_token = os.urandom(32).hex().encode()
        self._system_vault = find_system_vault(home.root)
        self._administrator_uids = {0, os.geteuid()}
        self._allowed_uids = self._administrator_uids | (
            {self._system_vault.uid} if self._system_vault else set()
        )
        # In system mode the mode of the socket's directory excludes other users.
        self.socket_mode = 0o666 if self._system_vault else 0o600

    def write_token_file(self) -> None:
        """Overwrites the previous daemon's file in place, which works on a full disk."""
        path = transport.get_auth_token_path(self._home.socket)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600), "wb") as file:
            file.write(self._auth_token)
            file.truncate()
        path.chmod(self.socket_mode & 0o644)

    def is_valid_token(self, auth_token: str) -> bool:
        return hmac.compare_digest(auth_token.encode(errors="replace"), self._auth_token)

    def apply_restrictions(
        self,
        caller: Caller,
        auth_token: str,
        operation: Operation[Any],
        restrictions: Restrictions | None,
    ) -> Caller:
        """Returns `caller`, with `restrictions` if it is an agent, or raises Forbidden."""
        # An agent can present its MCP token to the panel too.
        is_owner = caller.interface == "cli" or (
            caller.interface == "web" and caller.client == PANEL_CLIENT
        )
        if restrictions is None or (is_owner and self.is_valid_token(auth_token)):
            return caller
        if type(operation) not in RESTRICTION_AWARE_OPERATIONS:
            raise Forbidden(
                f"the operation {operation.name()!r} is denied to agents while `agents.hidden` or "
                "`agents.read_only` is set: ask the vault's owner to run it"
            )
        return msgspec.structs.replace(caller, restrictions=restrictions)

    def authorize(
        self, caller: Caller, auth_token: str, operation: Operation[Any]
    ) -> Operation[Any]:
        """Returns `operation`, adjusted for system mode, or raises Forbidden."""
        action = operation.name().replace("_", " ")
        if caller.uid not in self._allowed_uids:
            raise Forbidden("this vault is another user's")
        if not caller.has_access(operation.access):
            raise Forbidden(f"this caller may not {action}")
        needs_token = operation.access == "own" or isinstance(operation, _FORBIDDEN_WHILE_CONFINED)
        if needs_token and not self.is_valid_token(auth_token):
            raise Forbidden("this is not allowed under `vaultfs confine`: ask the vault's owner")
        if self._system_vault is None:
            return operation
        if (
            isinstance(operation, _ADMINISTRATOR_OPERATIONS)
            and caller.uid not in self._administrator_uids
        ):
            raise Forbidden(
                f"in system mode this is for an administrator: use `systemctl` on "
                f"{self._system_vault.unit}, or `sudo -Hu {self._system_vault.account} vaultfs …`"
            )
        if isinstance(operation, Attach):
            return msgspec.structs.replace(operation, for_uid=self._system_vault.uid)
        return operation
