"""One round of sync: commit, fetch, merge, apply, push."""

from msgspec import Struct

from indexer.note.paths import is_hidden
from vaultfs.core.git import GitError
from vaultfs.core.marker import MARKER, parse_vault_id
from vaultfs.core.records import RecordStore
from vaultfs.protocol.operations.sync import RoundResult
from vaultfs.store.vault import Vault
from vaultfs.sync.checkout import Checkout
from vaultfs.sync.merging import ScrubFactory, TreeMerger
from vaultfs.sync.objects import Entry, TreeDiff, hash_blob
from vaultfs.sync.repository import Repository, SyncBlocked, run_cancellable, run_in_thread
from vaultfs.sync.snapshot import MaskedCache, SnapshotBuilder, check_no_filters

_MAX_PUSH_ATTEMPTS = 4
# A round stops if it deletes or empties at least this many files, and this share of the vault.
_MIN_MASS_DELETION = 10
_MASS_DELETION_SHARE = 0.2
_EMPTY_BLOB = hash_blob(b"")
_JOURNAL_RECORD = "update"


class ForeignRemote(SyncBlocked):
    """The remote's marker has another id."""


class SyncState(Struct):
    """Stored outside the vault, so that no writer of the vault can change the remote."""

    remote: str
    branch: str
    is_origin: bool  # whether the repository's `origin` is `remote`
    remote_commit: str | None = None  # the last one that is known to be on the remote branch
    last_success: float | None = None


class BranchUpdate(Struct):
    """The journal of a move of the branch. The next round finishes an interrupted one."""

    old: str | None
    new: str
    needs_checkout: bool


class Round:
    """Updates `state.remote_commit`, and fills in `result` even if it then fails."""

    def __init__(
        self,
        vault: Vault,
        repository: Repository,
        state: SyncState,
        journal: RecordStore[BranchUpdate],
        create_scrub: ScrubFactory,
        *,
        allow_deletions: bool,
    ) -> None:
        self._vault = vault
        self._repository = repository
        self._objects = repository.objects
        self._state = state
        self._journal = journal
        self._create_scrub = create_scrub
        self._allow_deletions = allow_deletions
        self._initial_head = repository.head
        self._fetched: str | GitError | None = None
        self.result = RoundResult()

    async def finish_interrupted_update(self) -> None:
        if update := self._journal.get(_JOURNAL_RECORD):
            if self._repository.head in (update.old, update.new):
                update.needs_checkout &= self._repository.head == update.old
                await self._update_branch(update)
            else:  # the user has moved the branch since
                self._journal.delete(_JOURNAL_RECORD)

    async def commit_changes(self, cache: MaskedCache) -> None:
        repository, plugin_settings = self._repository, self._vault.config.sync.plugin_settings
        await self._vault.read_barrier.wait_until_released()
        builder = SnapshotBuilder(
            self._vault.store, repository, cache, plugin_settings=plugin_settings
        )
        commit, entries, self.result.skipped = await builder.create_snapshot()
        if commit:
            if sum(map(_is_removed, entries.values())) >= _MIN_MASS_DELETION:
                await self._check_deletions(commit, "this machine has")
            await self._update_branch(BranchUpdate(repository.head, commit, needs_checkout=False))
            self.result.committed = len(entries)

    async def fetch_remote(self) -> None:
        """May run concurrently with `commit_changes`. `exchange_commits` raises its error."""
        try:
            self._fetched = await run_cancellable(
                self._repository.fetch, self._state.remote, self._state.remote_commit
            )
        except GitError as error:
            self._fetched = error

    async def exchange_commits(self) -> None:
        """Merges and applies the commit that `fetch_remote` found, and pushes."""
        repository, state = self._repository, self._state
        if isinstance(remote_commit := self._fetched, GitError):
            raise remote_commit
        for attempt in range(1, _MAX_PUSH_ATTEMPTS + 1):
            if remote_commit == self._initial_head:  # the usual case: nothing has arrived
                state.remote_commit = remote_commit
            elif remote_commit:
                await self._merge_remote(remote_commit)
            if repository.head == remote_commit:
                break
            try:
                await run_cancellable(repository.push, state.remote)
            except GitError:
                # Retry only if another machine has pushed since the fetch.
                previous_commit = remote_commit
                remote_commit = await run_cancellable(repository.fetch, state.remote, remote_commit)
                if remote_commit == previous_commit or attempt == _MAX_PUSH_ATTEMPTS:
                    raise
            else:
                state.remote_commit, self.result.pushed = repository.head, True
                break
        if state.is_origin and repository.head:
            await repository.update_tracking_ref(repository.head)

    async def _merge_remote(self, remote_commit: str) -> None:
        head, known_commit = self._repository.head, self._state.remote_commit
        find_merge_base = self._objects.find_merge_base
        if (
            known_commit not in (None, remote_commit)
            and head != remote_commit
            and await run_in_thread(find_merge_base, known_commit, remote_commit) != known_commit
        ):
            # A merge would restore what was purged from the history, such as a leaked secret.
            raise SyncBlocked(
                "the remote's history was rewritten: clone it again, or run "
                "`vaultfs sync init` to merge it with this machine's history"
            )
        base = await run_in_thread(find_merge_base, head, remote_commit)
        if base != remote_commit:
            commit = remote_commit
            merger = TreeMerger(self._objects, self._vault.store.exists, self._create_scrub)
            if head and base != head:
                await run_in_thread(self._check_vault_id, remote_commit)
                commit = await run_cancellable(merger.merge_commits, base, head, remote_commit)
            await self._update_branch(BranchUpdate(head, commit, needs_checkout=True), is_new=True)
            self.result.conflicts += merger.conflicts
        self._state.remote_commit = remote_commit

    async def _update_branch(self, update: BranchUpdate, *, is_new: bool = False) -> None:
        repository, diff = self._repository, TreeDiff({}, {})
        if update.needs_checkout:
            diff = await run_in_thread(self._objects.diff, update.old, update.new)
        if is_new:
            await self._check_incoming(diff, update.new)
        with repository.lock_branch():
            await run_in_thread(repository.prepare_index, update.old, update.new)
            await run_in_thread(self._journal.put, _JOURNAL_RECORD, update)
            if diff.changes:
                checkout = Checkout(self._vault, self._objects, self._create_scrub)
                self.result.received += await checkout.apply_diff(diff, update.new)
                self.result.conflicts += checkout.conflicts
            await repository.install_commit(update.new)
            self._journal.delete(_JOURNAL_RECORD)

    async def _check_incoming(self, diff: TreeDiff, commit: str) -> None:
        await run_in_thread(check_no_filters, self._vault.store, list(diff.changes))
        if MARKER in diff.changes:
            await run_in_thread(self._check_vault_id, commit)
        if sum(_is_removed(change.new) for change in diff.changes.values()) >= _MIN_MASS_DELETION:
            await self._check_deletions(commit, "the remote has")

    def _check_vault_id(self, commit: str) -> None:
        for marker in self._objects.read_blobs([f"{commit}:{MARKER}"]).values():
            if parse_vault_id(marker, "the remote") != self._vault.home.id:
                raise ForeignRemote("the remote holds another vault: get it with `vaultfs clone`")

    async def _check_deletions(self, commit: str, subject: str) -> None:
        head = self._repository.head
        if self._allow_deletions or head is None:
            return
        diff = await run_in_thread(self._objects.diff, head, commit, find_renames=True)
        paths = await run_in_thread(self._objects.list_paths, head)
        file_count = sum(not is_hidden(path) for path in paths)
        moved = {path for path, target in diff.renames.items() if not is_hidden(target)}
        deleted_count = sum(
            bool(old) and _is_removed(new) and not is_hidden(path) and path not in moved
            for path, (old, new) in diff.changes.items()
        )
        if deleted_count >= max(_MIN_MASS_DELETION, _MASS_DELETION_SHARE * file_count):
            raise SyncBlocked(
                f"{subject} deleted or emptied {deleted_count:,} of {file_count:,} files: "
                "restore them, or confirm with `vaultfs sync --allow-deletions`"
            )


def _is_removed(entry: Entry | None) -> bool:
    return entry is None or entry.object_id == _EMPTY_BLOB
