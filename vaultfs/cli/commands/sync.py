"""Commands that sync a vault with a git remote."""

import os
import shlex
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from vaultfs.cli.command import arg, command, flag
from vaultfs.cli.input import prompt_passphrase
from vaultfs.cli.output import describe_sync, format_count, print_result, print_stderr
from vaultfs.cli.vaults import connect, initialize_vault, stop_daemon, validate_root
from vaultfs.core.errors import Conflict, Forbidden, InvalidInput
from vaultfs.core.marker import PRIVATE_DIRECTORY, has_marker
from vaultfs.core.paths import require_outside_vault, resolve_path
from vaultfs.protocol.operations.sync import (
    ConfirmSyncDeletions,
    GetSyncStatus,
    RoundResult,
    RunSync,
    StartSync,
    StopSync,
    SyncStatus,
)
from vaultfs.sync import remote as remotes

_REMOTE = arg("remote", metavar="REMOTE", help="the URL or path of a git repository")
_PASSPHRASE_STDIN = flag("--passphrase-stdin", "read the key's passphrase from standard input")


@command(_REMOTE, _PASSPHRASE_STDIN)
def _run_init(args: Namespace) -> None:
    """Start syncing with a git remote, which gets the key encrypted with a passphrase."""
    client, remote = connect(args), remotes.normalize_remote(args.remote)
    remotes.check_git_version()
    default_branch = remotes.find_default_branch(remote)
    passphrase = _read_passphrase() if args.passphrase_stdin else _prompt_new_passphrase()
    if passphrase is None:
        print_stderr("Without a passphrase, the key stays here: see `vaultfs key export`.")
    print_result(args, client.call(StartSync(remote, default_branch, passphrase)), _describe_round)


@command()
def _run_status(args: Namespace) -> None:
    """Show the last success, what is waiting, and the last error."""
    print_result(args, connect(args).call(GetSyncStatus()), _describe_status)


@command()
def _run_stop(args: Namespace) -> None:
    """Stop syncing. The notes, the repository and the remote stay as they are."""
    stopped = connect(args).call(StopSync())
    print_result(args, {"stopped": stopped}, lambda _: ["stopped" if stopped else "sync was off"])


@command(
    flag("--allow-deletions", "confirm a round that deletes much of the vault"),
    init=_run_init,
    status=_run_status,
    stop=_run_stop,
)
def run_sync(args: Namespace) -> None:
    """Commit, fetch, merge and push now. The daemon also does this by itself."""
    operation = ConfirmSyncDeletions() if args.allow_deletions else RunSync()
    print_result(args, connect(args).call(operation), _describe_round)


@command(_REMOTE, arg("root", metavar="VAULT", help="a new or empty directory"), _PASSPHRASE_STDIN)
def run_clone(args: Namespace) -> None:
    """Get a vault and its key from a git remote, and keep it in sync."""
    remote, root = remotes.normalize_remote(args.remote), resolve_path(args.root)
    existed = root.exists()
    if existed and (not root.is_dir() or os.listdir(root)):
        raise Conflict(f"{root} is not an empty directory")
    validate_root(require_outside_vault(root, "a clone"))
    remotes.check_git_version()
    passphrase = _read_passphrase() if args.passphrase_stdin else None
    stop_daemon(root)  # it would be serving a deleted directory
    try:
        remotes.clone_repository(remote, root)
        _import_key(root, passphrase)
    except BaseException:
        for entry in root.iterdir() if existed else [root]:
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry)
            else:
                entry.unlink(missing_ok=True)
        raise
    result = initialize_vault(root).call(StartSync(remote))
    mount_command = f"vaultfs mount {shlex.quote(str(root))} MOUNTPOINT"
    print_result(args, result, lambda _: [f"{root} is in sync; mount it with `{mount_command}`"])


def _import_key(root: Path, passphrase: str | None) -> None:
    from vaultfs.sync.key_bundle import BUNDLE_PATH, import_bundle  # libsodium is slow to import

    if (root / PRIVATE_DIRECTORY).is_symlink():
        raise InvalidInput(f"{PRIVATE_DIRECTORY} is a symlink in the repository")
    if not (has_marker(root) and (root / BUNDLE_PATH).is_file()):
        print_stderr("The repository has no key: to open sealed values, see `vaultfs key import`.")
    elif passphrase is None and not sys.stdin.isatty():
        raise Forbidden("the repository's key needs its passphrase: use --passphrase-stdin")
    else:
        import_bundle(root, passphrase or prompt_passphrase())


def _read_passphrase() -> str:
    if not (passphrase := prompt_passphrase().removeprefix("\ufeff").removesuffix("\r")):
        raise InvalidInput("the passphrase must not be empty")
    return passphrase


def _prompt_new_passphrase() -> str | None:
    if not sys.stdin.isatty():
        return None
    print_stderr(
        "The repository gets your key, encrypted with a passphrase. Whoever can read the "
        "repository can try to guess it, so make it long. Leave it empty to keep the key out."
    )
    passphrase = prompt_passphrase("New passphrase")
    if passphrase and passphrase != prompt_passphrase("Again"):
        raise Forbidden("the passphrases differ: nothing was changed")
    return passphrase or None


def _describe_round(result: RoundResult) -> Iterator[str]:
    committed = format_count(result.committed, "file")
    yield f"in sync: committed {committed}, received {result.received:,}"
    yield from (f"conflict  {path}" for path in result.conflicts)
    yield from _describe_skipped(result.skipped)


def _describe_status(status: SyncStatus) -> Iterator[str]:
    if not status.enabled:
        yield "sync is off: run `vaultfs sync init REMOTE`"
        return
    yield f"remote    {status.remote}, branch {status.branch}"
    yield from describe_sync(status)
    yield f"next      {status.next_round}"
    yield from _describe_skipped(status.skipped)


def _describe_skipped(skipped: dict[str, str]) -> Iterator[str]:
    return (f"skipped   {path}: {reason}" for path, reason in skipped.items())
