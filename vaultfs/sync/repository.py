"""The vault's repository, used without its config and hooks: any writer of the vault can edit them.

Git runs with a scratch GIT_DIR in the state directory, and shares only the object directory with
the vault. The vault's refs and index are read and replaced through the store, which follows no
symlink, under git's own lock files.
"""

import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Self

import trio

from vaultfs.core.errors import Conflict, VaultError
from vaultfs.core.files import FileVersion, get_inode_version, make_private_directory
from vaultfs.core.git import VERBATIM_ATTRIBUTES, GitRunner
from vaultfs.store.directory import get_parent
from vaultfs.store.store import Store
from vaultfs.sync.objects import EMPTY_TREE, ObjectStore

BRANCH_NAME = re.compile(r"(?!.*(?:\.\.|/\.|//|@\{))[^-./\0- ~^:?*\[\\][^\0- ~^:?*\[\\]*")
_SETTINGS = (
    # The scratch GIT_DIR lacks the user's refs, so garbage collection would delete their commits.
    *("gc.auto=0", "maintenance.auto=false", "fetch.writeCommitGraph=false"),
    *("core.fsync=committed", "core.splitIndex=false", "core.untrackedCache=false"),
    "fetch.unpackLimit=1",  # only index-pack reports progress, which restarts the timeout
)
_NETWORK_TIMEOUT_SECONDS = 30
_UNFINISHED_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}
_INDEX = ".git/index"
_LOCK_MODE = 0o400  # git's locks are writable, so this mode identifies those of a killed daemon
_MAX_PACKS = 50
_MAX_SAMPLED_OBJECTS = 4  # in one of the 256 directories of loose objects


class SyncBlocked(Conflict):
    """Sync waits until the user has acted. The message says how."""


async def run_in_thread[**P, T](function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    return await trio.to_thread.run_sync(partial(function, *args, **kwargs))


async def run_cancellable[*Args, T](function: Callable[[*Args], T], *args: *Args) -> T:
    """For a long call that changes no file of the vault. Closing the repository ends its git."""
    return await trio.to_thread.run_sync(function, *args, abandon_on_cancel=True)


def read_optional_file(store: Store, path: str) -> bytes:
    try:
        return store.directory.read(path)
    except FileNotFoundError, NotADirectoryError:
        return b""


def read_current_branch(store: Store) -> str | None:
    """Returns None for a detached HEAD. Raises if sync cannot use the repository."""
    for path in (".git", ".git/objects", ".git/refs"):
        status = store.directory.stat_or_none(path)
        if not status or not stat.S_ISDIR(status.st_mode):
            raise SyncBlocked(f"{path} is not a directory: sync needs a repository of its own")
    if store.exists(".git/objects/info/alternates") or any(
        stat.S_ISLNK(status.st_mode) for _, status in store.directory.scan(".git/objects")
    ):
        raise SyncBlocked(".git/objects refers to another directory, which sync does not follow")
    if store.exists(".git/reftable"):
        raise SyncBlocked("sync cannot read reftable: run `git refs migrate --ref-format=files`")
    head = os.fsdecode(read_optional_file(store, ".git/HEAD")).strip()
    branch = head.removeprefix("ref: refs/heads/")
    return branch if branch != head and BRANCH_NAME.fullmatch(branch) else None


def check_user_state(store: Store, branch: str) -> None:
    """Raises unless `branch` is checked out, with no git operation unfinished."""
    current_branch = read_current_branch(store)
    for name, operation in _UNFINISHED_OPERATIONS.items():
        if store.exists(f".git/{name}"):
            raise SyncBlocked(f"a git {operation} is in progress: finish or abort it")
    if current_branch != branch:
        state = f"branch {current_branch} is checked out" if current_branch else "HEAD is detached"
        raise SyncBlocked(f"{state}: run `git switch {branch}`")


def read_ref(store: Store, name: str) -> str | None:
    value = read_optional_file(store, f".git/{name}").strip()
    if not value:
        pattern = rb"^(\w+) %b$" % re.escape(os.fsencode(name))
        match = re.search(pattern, read_optional_file(store, ".git/packed-refs"), re.MULTILINE)
        if match is None and not store.exists(f".git/{name}"):
            return None
        value = match[1] if match else b""
    if not re.fullmatch(rb"[0-9a-f]{40}", value):
        raise VaultError(f".git/{name} is not a SHA-1 object id")
    return value.decode()


class Repository:
    """Open for one round. `head` is the commit of the synced branch, or None before the first."""

    def __init__(self, store: Store, scratch_directory: Path, branch: str) -> None:
        self._store = store
        self._scratch = scratch_directory
        self._branch = branch
        self._ref = f"refs/heads/{branch}"
        self._index_version: FileVersion | None = None
        root = store.directory.root
        environment = {
            "GIT_DIR": str(scratch_directory),
            "GIT_WORK_TREE": str(root),
            "GIT_OBJECT_DIRECTORY": str(root / ".git/objects"),
        }
        self.git = GitRunner(root, environment, _SETTINGS)
        self.objects = ObjectStore(self.git)
        check_user_state(store, branch)
        self.head = read_ref(store, self._ref)

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            shutil.rmtree(self._scratch, ignore_errors=True)
            stack.callback(shutil.rmtree, self._scratch, ignore_errors=True)
            make_private_directory(self._scratch.parent)
            for name in ("", "refs", "info"):
                (self._scratch / name).mkdir()
            (self._scratch / "info/attributes").write_bytes(VERBATIM_ATTRIBUTES)
            if shallow := read_optional_file(self._store, ".git/shallow"):
                (self._scratch / "shallow").write_bytes(shallow)
            self._set_head(self.head)
            if self.head:  # fetch negotiates from refs only
                (self._scratch / "refs/local").write_text(f"{self.head}\n")
            stack.enter_context(self.git)
            self._exit_stack = stack.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._exit_stack.close()

    def fetch(self, remote: str, known_commit: str | None) -> str | None:
        """Returns the remote branch's commit, or None if it has no such branch. Blocks."""
        fetched = self._scratch / "refs/remote" / self._branch
        if known_commit and self.head not in (None, known_commit):
            (self._scratch / "refs/known").write_text(f"{known_commit}\n")
        # With a pattern, a missing branch is no error.
        self._run_transfer(
            "fetch", "--no-tags", "--", remote, f"+{self._ref}*:refs/remote/{self._branch}*"
        )
        return fetched.read_text().strip() if fetched.is_file() else None

    def push(self, remote: str) -> None:
        """Fails unless it is a fast-forward. Blocks."""
        options = ("--no-follow-tags", "--no-signed")
        self._run_transfer("push", *options, "--", remote, f"{self.head}:{self._ref}")

    def load_index(self, ignore_rules: bytes | None = None) -> None:
        """Copies the vault's index unless the copy is current. Blocks."""
        if ignore_rules is not None:
            user_rules = read_optional_file(self._store, ".git/info/exclude")
            (self._scratch / "info/exclude").write_bytes(user_rules + b"\n" + ignore_rules)
        status = self._store.directory.stat_or_none(_INDEX)
        if status and get_inode_version(status) != self._index_version:
            copy = self._scratch / "index"
            copy.write_bytes(self._store.directory.read(_INDEX))
            # Git compares each file's modification time with that of the index.
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
            self._index_version = get_inode_version(status)

    @contextmanager
    def lock_branch(self) -> Iterator[None]:
        """Excludes other git commands, and checks that none has moved the branch in this round."""
        with self._lock_file(_INDEX), self._lock_file(f".git/{self._ref}"):
            check_user_state(self._store, self._branch)
            if read_ref(self._store, self._ref) != self.head:
                raise SyncBlocked("another git command has just moved the branch")
            yield

    def prepare_index(self, old: str | None, new: str) -> None:
        """Updates the copy of the index, keeping staged changes. Rejects unsafe paths. Blocks."""
        self.load_index()
        self.git.run("read-tree", "-m", "-i", "--no-recurse-submodules", old or EMPTY_TREE, new)

    async def install_commit(self, commit: str) -> None:
        """Moves the branch to `commit` and installs the prepared index. Needs `lock_branch`."""
        await self._replace_file(f".git/{self._ref}", f"{commit}\n".encode())
        self._set_head(commit)
        copy = self._scratch / "index"
        await self._replace_file(_INDEX, copy.read_bytes(), copy.stat().st_mtime_ns)
        self._index_version = get_inode_version(self._store.directory.stat(_INDEX))

    async def update_tracking_ref(self, commit: str) -> None:
        """Keeps `git status` and Obsidian's Git plugin from reporting pushed commits as ahead."""
        name = f"refs/remotes/origin/{self._branch}"
        if read_ref(self._store, name) != commit:
            with suppress(SyncBlocked), self._lock_file(f".git/{name}"):
                await self._replace_file(f".git/{name}", f"{commit}\n".encode())

    def repack_if_needed(self) -> None:
        """Combines small packs and loose objects. Drops no object, reachable or not. Blocks."""
        objects = self._store.directory.root / ".git/objects"
        if (
            len(list(objects.glob("17/*"))) > _MAX_SAMPLED_OBJECTS
            or len(list(objects.glob("pack/*.pack"))) > _MAX_PACKS
        ):
            self.git.run("repack", "-d", "-n", "-q", "--geometric=2", "--no-write-bitmap-index")

    def _run_transfer(self, command: str, *arguments: str) -> None:
        options = ("--progress", "--recurse-submodules=no")
        self.git.run(
            command, *options, *arguments, timeout=_NETWORK_TIMEOUT_SECONDS, allow_network=True
        )

    def _set_head(self, commit: str | None) -> None:
        self.head = commit
        temporary = self._scratch / "HEAD.new"  # a concurrent fetch may be reading HEAD
        temporary.write_text(f"{commit or 'ref: refs/heads/unborn'}\n")
        temporary.replace(self._scratch / "HEAD")

    async def _replace_file(self, path: str, content: bytes, mtime_ns: int | None = None) -> None:
        times = (mtime_ns, mtime_ns) if mtime_ns else None
        temporary = await run_in_thread(self._store.verbatim.stage_file, content, times)
        self._store.verbatim.install_file(path, temporary, caller=None)

    @contextmanager
    def _lock_file(self, path: str) -> Iterator[None]:
        store, lock = self._store, f"{path}.lock"
        status = store.directory.stat_or_none(lock)
        if status and stat.S_IMODE(status.st_mode) == _LOCK_MODE:
            store.verbatim.delete_file(lock, caller=None)
        store.verbatim.make_directories(get_parent(lock), caller=None)
        try:
            store.create(lock, _LOCK_MODE, caller=None)
        except FileExistsError:
            raise SyncBlocked(
                f"another git command holds {lock}; if none runs, delete it"
            ) from None
        try:
            yield
        finally:
            store.verbatim.delete_file(lock, caller=None)
