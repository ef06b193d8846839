"""Mounts the vault on request, and notifies the mount of changes that did not come through it."""

import logging
import os
import pwd
import socket
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from mount import mountpoint
from mount.backend import ClearViewProvider, ReadableContent
from mount.errors import MountError
from vaultfs.core.caller import Caller
from vaultfs.core.config import Config
from vaultfs.core.errors import Conflict, InvalidInput, VaultError
from vaultfs.core.marker import PRIVATE_DIRECTORY
from vaultfs.core.paths import find_last_mountpoint
from vaultfs.core.services import (
    BackgroundTask,
    ConfigListener,
    Debounced,
    Diagnosis,
    DiagnosticSource,
    Flushable,
    ForgetParticipant,
    ForgottenContent,
    WarningSource,
)
from vaultfs.daemon.shutdown import Shutdown
from vaultfs.forget.plan import PlanParticipant
from vaultfs.protocol.handlers import handles
from vaultfs.protocol.operations.daemon import Attach, Detach, SurveyMount
from vaultfs.search.virtual import VirtualDirectory
from vaultfs.store.backend import StoreBackend
from vaultfs.store.change import Change
from vaultfs.store.mountpoint_validation import check_mountpoint, list_vault_mounts
from vaultfs.store.secret_scan import SCAN_RESULT_FILE, scan_for_secrets
from vaultfs.store.vault import Vault

if TYPE_CHECKING:
    from mount.session import Mount

log = logging.getLogger(__name__)

_SCAN_TIMEOUT_SECONDS = 10


class MountService(
    BackgroundTask,
    Flushable,
    ConfigListener,
    Debounced,
    WarningSource,
    DiagnosticSource,
    ForgetParticipant,
    PlanParticipant,
):
    def __init__(
        self,
        vault: Vault,
        virtual_directory: VirtualDirectory,
        clear_views: ClearViewProvider,
        shutdown: Shutdown,
    ) -> None:
        self._vault = vault
        self._virtual_directory = virtual_directory
        self._clear_views = clear_views
        self._shutdown = shutdown
        self._mount: Mount | None = None
        self._nursery: trio.Nursery | None = None
        self._running = trio.Event()
        self._flush_lock = trio.Lock()
        self._scan_finished = trio.Event()
        self._masked_count: int | None = None
        self._gate = vault.store.redactor
        self._must_rescan = self._must_drop_cache = False
        vault.store.subscribe(self._forward_change)

    async def run(self) -> None:
        async with trio.open_nursery() as self._nursery:
            self._running.set()
            await trio.sleep_forever()

    @handles(Attach)
    async def attach(self, caller: Caller, request: Attach) -> None:
        if not os.path.isabs(request.mountpoint):
            raise InvalidInput("the mountpoint must be an absolute path")
        await self._running.wait()
        assert self._nursery is not None
        await self._nursery.start(self._run_mount, request)
        _notify_systemd_ready()

    @handles(SurveyMount)
    async def count_masked_files(self, caller: Caller, request: SurveyMount) -> int | None:
        with trio.move_on_after(_SCAN_TIMEOUT_SECONDS):
            await self._scan_finished.wait()
        return self._masked_count

    @handles(Detach)
    async def detach(self, caller: Caller, request: Detach) -> bool:
        mount = self._mount
        if mount is None or mount.path != Path(request.mountpoint):
            return False
        await mount.unmount()
        return True

    async def flush_changes(self) -> None:
        if (mount := self._mount) is None:
            return
        async with self._flush_lock:
            if self._must_rescan:
                self._must_rescan = False
                # Apply hints first: a scan would treat a move as a deletion and a new file.
                await mount.flush_changes(include_non_urgent=True)
                mount.notify_change("", urgent=True)
            await mount.flush_changes()
            if self._must_drop_cache:
                self._must_drop_cache = False
                await mount.invalidate_content()

    async def apply_config(self, config: Config) -> None:
        before, self._gate = self._gate, self._vault.store.redactor
        if self._mount is not None:
            await self._mount.set_restrictions(self._vault.agent_restrictions)
        if self._mount is not None and before is not self._gate:
            await self._mount.invalidate_content()

    def get_incomplete_buffers(self) -> Mapping[str, ReadableContent]:
        return {} if self._mount is None else self._mount.get_truncated_buffers()

    async def save_buffers(self) -> None:
        if self._mount is not None:
            await self._mount.save_open_files()
        self._vault.store.stale_saves.skip_debounce()

    def forget(self, forgotten: ForgottenContent) -> None:
        if self._mount is not None:
            self._mount.revoke(frozenset(forgotten.paths))
            self._must_drop_cache = True

    def skip_debounce(self) -> None:
        self._must_rescan = self._mount is not None

    async def get_warnings(self) -> list[str]:
        if self._mount is None:
            return self._describe_missing_mounts()
        failed_saves = self._mount.get_failed_saves()
        mask = self._vault.store.redactor.mask_text
        return [
            f"the last save of {mask(path)} failed: {os.strerror(code)}"
            for path, code in failed_saves.items()
        ]

    async def run_diagnostics(self) -> list[Diagnosis]:
        try:
            mountpoint.require_fuse()
        except MountError as error:
            return [Diagnosis("mount", False, str(error))]
        if self._mount is None and (problems := self._describe_missing_mounts()):
            return [Diagnosis("mount", False, "; ".join(problems))]
        return [Diagnosis("mount", True, self._vault.mountpoint or "not mounted")]

    def _describe_missing_mounts(self) -> list[str]:
        """Call this only while nothing is mounted. A vault without a mountpoint has no problem."""
        root = self._vault.home.root
        if stale_paths := list_vault_mounts(root):
            return [
                f"the mount at {path} has lost its daemon: run `vaultfs mount` again"
                for path in stale_paths
            ]
        if (path := find_last_mountpoint(root)) and os.path.isdir(path):
            return [f"not mounted at {path}: run `vaultfs mount`, or remove that directory"]
        return []

    async def _run_mount(self, request: Attach, task_status: trio.TaskStatus[None]) -> None:
        if self._mount is not None:
            raise Conflict(f"{self._vault.home.root} is already mounted at {self._mount.path}")
        backend = StoreBackend(self._vault.store)
        try:
            with closing(backend.cached_reader), _convert_mount_errors():
                self._mount = self._create_mount(request, backend)
                self._vault.mountpoint = request.mountpoint
                self._scan_finished, self._masked_count = trio.Event(), None
                assert self._nursery is not None
                self._nursery.start_soon(self._scan_for_secrets)
                await self._mount.run(task_status)
        finally:
            self._mount = self._vault.mountpoint = None
            if request.stop_after:
                self._shutdown.requested.set()

    async def _scan_for_secrets(self) -> None:
        """Fills the store's scan cache, so that reading a clean file skips the redactor."""
        scan_finished = self._scan_finished
        try:
            result = await self._vault.index.run_in_worker(
                scan_for_secrets, self._vault.home.state / SCAN_RESULT_FILE
            )
            self._vault.store.scan_cache.fingerprints, self._masked_count = (
                result.clean,
                len(result.masked),
            )
        except Exception:  # the mount works without it
            log.exception("the scan for secrets failed")
        scan_finished.set()

    def _create_mount(self, request: Attach, backend: StoreBackend) -> Mount:
        path, store = Path(request.mountpoint), self._vault.store
        check_mountpoint(self._vault.home.root, path)
        mountpoint.create_mountpoint(path)
        # Imported late: a daemon without a mount does not need pyfuse3.
        from mount.inodes import MountOwner
        from mount.session import Mount

        uid = request.for_uid
        return Mount(
            backend,
            path,
            generated=(PRIVATE_DIRECTORY, self._virtual_directory.lookup),
            read_barrier=self._vault.read_barrier,
            owner=None if uid is None else MountOwner(uid, _get_primary_gid(uid)),
            read_observers=store.read_observers,
            clear_views=self._clear_views,
            restrictions=self._vault.agent_restrictions,
        )

    def _forward_change(self, change: Change) -> None:
        by = change.caller
        if self._mount is None or (by is not None and by.interface == "mount"):
            return
        self._mount.notify_change(change.path, change.moved_from, urgent=by is not None)


def _notify_systemd_ready() -> None:
    """Implements sd_notify, so that `systemctl start` returns only when the mount is usable."""
    if address := os.environ.pop("NOTIFY_SOCKET", None):
        socket_type = socket.SOCK_DGRAM | socket.SOCK_NONBLOCK
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket_type) as manager:
            manager.sendto(b"READY=1", f"\0{address[1:]}" if address[0] == "@" else address)


@contextmanager
def _convert_mount_errors() -> Iterator[None]:
    try:
        yield
    except MountError as error:
        raise VaultError(str(error)) from None


def _get_primary_gid(uid: int) -> int:
    try:
        return pwd.getpwuid(uid).pw_gid
    except KeyError:
        return uid
