"""Opens the vault, runs the services and the socket server, and stops them."""

import gc
import logging
import os
import resource
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import trio

from vaultfs.core.config import load_config
from vaultfs.core.errors import VaultError
from vaultfs.core.files import delete_stale_temporaries
from vaultfs.core.logs import configure_logging
from vaultfs.core.paths import VaultPaths
from vaultfs.core.process import disable_core_dumps
from vaultfs.core.services import BackgroundTask, Debounced, ServiceGroup, Startable, Stoppable
from vaultfs.daemon.index_client import IndexService
from vaultfs.daemon.lock import Locks
from vaultfs.daemon.upgrade import UpgradeDetector
from vaultfs.redact.policy import Policy
from vaultfs.redact.redactor import Redactor
from vaultfs.store.adoption import open_keyring, prepare_private_files
from vaultfs.store.closer import start_closer
from vaultfs.store.directory import VaultDirectory
from vaultfs.store.index import IndexProxy
from vaultfs.store.sealed import SealedValues
from vaultfs.store.store import Store
from vaultfs.store.vault import Vault

if TYPE_CHECKING:
    from vaultfs.daemon.app import App

log = logging.getLogger(__name__)

_DEFAULT_IDLE_SECONDS = 1800
_DRAIN_TIMEOUT_SECONDS = 2
_GIL_SWITCH_SECONDS = 0.0002  # beside a busy thread, a FUSE request waits this long per system call


def serve_vault(root: Path, on_ready: Callable[[], None]) -> None:
    """Returns when the daemon has stopped, or at once if another daemon serves the vault."""
    home = VaultPaths(root)
    locks = Locks(home)
    if not locks.acquire():
        on_ready()
        return
    configure_logging(home.state / "daemon.log")
    disable_core_dumps()  # write buffers hold unredacted text
    start_closer()
    sys.setswitchinterval(_GIL_SWITCH_SECONDS)
    # Each file that any program has open on the mount may need a descriptor in this process.
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    try:
        trio.run(_run_daemon, home, locks, on_ready)
    except VaultError, OSError:
        raise
    except BaseException:
        log.exception("the daemon failed")
        raise VaultError(f"the daemon failed: see {home.state / 'daemon.log'}") from None


def open_app(home: VaultPaths, locks: Locks) -> App:
    """Opens the vault, spawns the index process and constructs the services."""
    config = load_config(home.config_file)
    vault_directory = VaultDirectory(home.root)
    with suppress(OSError):  # a read-only vault can still be searched
        prepare_private_files(vault_directory)
    for directory in (home.state, home.key_file.parent):
        with suppress(OSError):
            delete_stale_temporaries(directory)
    keyring = open_keyring(home.key_file, vault_directory)
    redactor = Redactor(Policy.from_keyring(config.redaction, keyring))
    store = Store(
        vault_directory, redactor, SealedValues(vault_directory, keyring.keys[0].public_key)
    )
    upgrade = UpgradeDetector()
    index = IndexService(home, store, config, upgrade)
    # Imported late, so that the index process loads its libraries in parallel.
    from vaultfs.daemon.app import build_app

    return build_app(Vault(home, config, keyring, store, IndexProxy(index)), locks, index, upgrade)


async def _run_daemon(home: VaultPaths, locks: Locks, on_ready: Callable[[], None]) -> None:
    app = open_app(home, locks)
    for startable in app.services.select(Startable):
        await startable.start()
    await app.server.listen()
    gc.freeze()  # a full collection would stall the mount to scan the imported modules
    gc.enable()
    async with trio.open_nursery() as nursery:
        for task in app.services.select(BackgroundTask):
            nursery.start_soon(run_with_restarts, task)
        nursery.start_soon(_stop_after_idle_timeout, app)
        on_ready()
        await app.server.serve_until(app.shutdown.requested)
        with trio.move_on_after(_DRAIN_TIMEOUT_SECONDS):
            await _drain_queues(app.services)
        nursery.cancel_scope.cancel()
    for stoppable in app.services.select(Stoppable):
        try:
            await stoppable.stop()
        except Exception:
            log.exception("%s failed to stop", type(stoppable).__name__)


async def _drain_queues(services: ServiceGroup) -> None:
    """Finishes pending work, such as stamping a note that the last save superseded."""
    while services.count_pending():
        for service in services.select(Debounced):
            service.skip_debounce()
        await trio.sleep(0.01)


async def run_with_restarts(task: BackgroundTask) -> None:
    """An exception in one service must not stop the others, or the mount."""
    backoff_seconds = 0.1
    while True:
        try:
            return await task.run()
        except Exception:
            log.exception("%s failed", type(task).__name__)
        await trio.sleep(backoff_seconds := min(2 * backoff_seconds, 60))


async def _stop_after_idle_timeout(app: App) -> None:
    timeout = float(os.environ.get("VAULTFS_IDLE_SECONDS") or _DEFAULT_IDLE_SECONDS)
    while True:
        await trio.sleep(timeout / 4)
        is_busy = app.services.count_pending() or app.sync.is_enabled
        if app.server.get_idle_seconds() > timeout and not is_busy:
            app.shutdown.stop_if_idle()
