"""Constructs every service of the daemon, in start order, and passes each its dependencies.

To add a service, implement its roles from `core/services.py` and construct it here. To add a
module of stateless handlers, list it in HANDLER_MODULES.
"""

from functools import partial
from typing import NamedTuple

from vaultfs.agents.capture.service import CaptureService
from vaultfs.agents.hosts.health import HostHealth
from vaultfs.agents.injection import Injector
from vaultfs.agents.learning.handlers import LearningHandlers
from vaultfs.agents.learning.service import LearningService
from vaultfs.agents.redacted_writes import RedactedWrites
from vaultfs.audit.reading import AuditReader
from vaultfs.audit.recorder import AuditRecorder
from vaultfs.core.services import ConfigListener, ServiceGroup
from vaultfs.daemon.authorization import Authorizer
from vaultfs.daemon.config_reloader import ConfigReloader
from vaultfs.daemon.dispatch import Dispatcher, build_routes
from vaultfs.daemon.health import HealthService
from vaultfs.daemon.index_client import IndexService
from vaultfs.daemon.lock import Locks
from vaultfs.daemon.mounting import MountService
from vaultfs.daemon.path_monitor import PathMonitor
from vaultfs.daemon.restricted_renames import RestrictedRenames
from vaultfs.daemon.server import Server
from vaultfs.daemon.shutdown import Shutdown
from vaultfs.daemon.upgrade import UpgradeDetector
from vaultfs.daemon.watcher import WatcherService
from vaultfs.forget.concurrent_edits import create_scrub_function
from vaultfs.forget.project_registry import ProjectRegistryEraser
from vaultfs.forget.remote_tombstones import RemoteTombstoneProcessor
from vaultfs.forget.service import ForgetService
from vaultfs.forget.tombstones import TombstoneService
from vaultfs.history.handlers import HistoryHandlers
from vaultfs.history.service import HistoryService
from vaultfs.links import explore, move
from vaultfs.links.service import LinkService
from vaultfs.notes import compact, conflicts, editing, journal, storing
from vaultfs.notes.transfer import export, importing
from vaultfs.pages.service import PageService
from vaultfs.search import link_gaps, overview, panel, recall, tasks
from vaultfs.search.exclusions import ExclusionWarnings
from vaultfs.search.virtual import RecentRedactions, VirtualDirectory
from vaultfs.secrets import reveal
from vaultfs.secrets.allow import AllowHandler
from vaultfs.secrets.clear_view import ClearViewService
from vaultfs.secrets.recovery import RecoveryDiagnostics
from vaultfs.secrets.scan import ScanHandler
from vaultfs.secrets.trust import TrustedPrograms
from vaultfs.store.vault import Vault
from vaultfs.sync.manual_git import ManualGitSupport
from vaultfs.sync.service import SyncService
from vaultfs.sync.syncthing import SyncthingSupport

HANDLER_MODULES = (
    *(storing, editing, journal, compact, conflicts, export, importing),
    *(recall, overview, panel, tasks, link_gaps),
    *(explore, move),
    reveal,
)


class App(NamedTuple):
    vault: Vault
    services: ServiceGroup
    dispatcher: Dispatcher
    server: Server
    shutdown: Shutdown
    sync: SyncService


def build_app(vault: Vault, locks: Locks, index: IndexService, upgrade: UpgradeDetector) -> App:
    """`index` and `upgrade` exist already, so that the index process starts during our imports."""
    services = ServiceGroup()
    add = services.add

    # The process and its files.
    add(index)
    add(upgrade)
    add(vault.store.deferred_sealer)
    shutdown = add(Shutdown(vault))
    reloader = add(ConfigReloader(vault, services.select(ConfigListener)))
    add(RestrictedRenames(vault))
    watcher = add(WatcherService(vault, reloader))
    path_monitor = add(PathMonitor(vault, locks, reloader, watcher, index, shutdown))
    history = add(HistoryService(vault))  # starts before any service that saves
    add(vault.store.stale_saves)  # starts before forget, which must reach its records
    sync = add(SyncService(vault, partial(create_scrub_function, vault.store)))
    add(HealthService(vault, history, services, sync))

    # Features.
    recorder = add(AuditRecorder(vault))
    add(AuditReader(vault, recorder, history))
    add(ScanHandler(vault, history))
    links = add(LinkService(vault))
    add(HistoryHandlers(history, links.schedule_repair))
    pages = add(PageService(vault))
    add(AllowHandler(vault, reloader.reload_if_changed))
    add(RecoveryDiagnostics(vault))
    add(ExclusionWarnings(vault))

    # Syncthing starts before forget: it may import the key that the forget journal needs.
    add(SyncthingSupport(vault, reloader.reload_if_changed))
    tombstones = add(TombstoneService(vault))
    add(ProjectRegistryEraser())
    remote_tombstones = add(RemoteTombstoneProcessor(vault, tombstones, history, services))
    add(ForgetService(vault, tombstones, remote_tombstones, recorder, pages, history, services))

    # The mount.
    redactions = add(RecentRedactions(vault))
    trusted_programs = add(TrustedPrograms(vault, reloader.reload_if_changed))
    clear_views = add(ClearViewService(vault, trusted_programs, recorder))
    virtual_directory = VirtualDirectory(vault, redactions, history, services.count_pending)
    add(ManualGitSupport(vault))
    add(MountService(vault, virtual_directory, clear_views, shutdown))

    # Agents. They start after forget has finished an interrupted erasure.
    learning = add(LearningService(vault, tombstones))
    capture = add(CaptureService(vault, tombstones, learning))
    redacted_writes = add(RedactedWrites(vault))
    add(Injector(vault, capture, learning, redacted_writes, recorder))
    add(LearningHandlers(learning.state))
    add(HostHealth(vault))

    # The socket.
    authorizer = Authorizer(vault.home)
    routes = build_routes(vault, HANDLER_MODULES, services)
    dispatcher = Dispatcher(
        vault, routes, services, authorizer, recorder, path_monitor, reloader, upgrade, shutdown
    )
    server = Server(vault.home.socket, authorizer, dispatcher, shutdown)
    return App(vault, services, dispatcher, server, shutdown, sync)
