"""The data of an open vault, which every handler and service is given."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

import trio

from indexer.model import Viewer
from vaultfs.core.caller import Caller
from vaultfs.core.config import Config
from vaultfs.core.paths import VaultPaths
from vaultfs.core.restrictions import Restrictions, build_restrictions
from vaultfs.redact.keyring import Keyring
from vaultfs.store.change import Change
from vaultfs.store.index import IndexProxy
from vaultfs.store.store import Store


class ReadBarrier:
    """Blocks readers from the confirmation of a forget until it is applied or refused.

    Readers wait instead of failing: an editor or a job that finds a note missing may recreate it.
    """

    def __init__(self) -> None:
        self._paths_by_release: dict[trio.Event, Collection[str]] = {}
        self.paths: frozenset[str] = frozenset()

    @contextmanager
    def block_paths(self, paths: Collection[str]) -> Iterator[None]:
        released = trio.Event()
        self._paths_by_release[released] = paths
        self.paths = self.paths.union(paths)
        try:
            yield
        finally:
            del self._paths_by_release[released]
            self.paths = frozenset().union(*self._paths_by_release.values())
            released.set()

    async def wait_until_released(self) -> None:
        """Returns when no path is blocked."""
        while self.paths:
            await next(iter(self._paths_by_release)).wait()


class Vault:
    """Read `config` and `keyring` at each use: they are replaced when their files change."""

    def __init__(
        self, home: VaultPaths, config: Config, keyring: Keyring, store: Store, index: IndexProxy
    ) -> None:
        self.home = home
        self.config = config
        self.keyring = keyring
        self.store = store
        self.index = index
        self.mountpoint: str | None = None
        self.read_barrier = ReadBarrier()
        self.change_sequence = 0  # the number of changes that the store has published
        store.subscribe(self._count_change)

    @property
    def agent_restrictions(self) -> Restrictions | None:
        return build_restrictions(self.config.agents)

    @property
    def agent_viewer(self) -> Viewer:
        """Sees the notes that every agent may read, for output that every agent can read."""
        restrictions = self.agent_restrictions
        return Viewer(hidden=restrictions.hidden if restrictions else ())

    def _count_change(self, change: Change) -> None:
        self.change_sequence += 1


def get_viewer(caller: Caller) -> Viewer | None:
    """The scopes and directories that `caller` may read, or None if it may read all."""
    if caller.restrictions and (hidden := caller.restrictions.hidden):
        return Viewer(caller.agent, caller.session, not caller.is_scoped, hidden)
    return Viewer(caller.agent, caller.session) if caller.is_scoped else None
