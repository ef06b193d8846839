"""Running a vault as a service, and an agent in confinement."""

import os
import signal
import subprocess
import time
from argparse import REMAINDER, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from vaultfs.agents.hosts.confined_launch import prepare_confined_launch
from vaultfs.cli.command import Command, arg, command, flag
from vaultfs.cli.output import print_result, print_stderr
from vaultfs.cli.vaults import connect, create_or_adopt_vault, stop_daemon
from vaultfs.core.errors import InvalidInput, Unavailable
from vaultfs.core.paths import VaultPaths, find_vault, resolve_path
from vaultfs.core.project import get_project_name
from vaultfs.core.system_mode import find_system_vault
from vaultfs.protocol.operations.daemon import HasHiddenPaths, KeepRunning
from vaultfs.store.mountpoint_validation import check_mountpoint
from vaultfs.system import desktop, landlock, program, user_service
from vaultfs.system.confinement import Confinement
from vaultfs.system.program import Files
from vaultfs.system.system_service import SystemService
from vaultfs.system.user_service import UserService
from vaultfs.web.addresses import build_login_link, find_running_url
from vaultfs.web.credentials import Credentials

_SERVER_START_TIMEOUT_SECONDS = 60
_VAULT = arg("root", metavar="VAULT", nargs="?", help="default: the current vault")
_SYSTEM = (
    flag("--system", "system mode: a service account owns the vault; needs root"),
    arg("--user", metavar="NAME", help="with --system, the vault's user (default: who ran sudo)"),
)


@command(
    _VAULT,
    arg("mountpoint", metavar="MOUNTPOINT", nargs="?", help="default: the current mountpoint"),
    *_SYSTEM,
    flag("--dry-run", "print the files, and change nothing"),
)
def _run_install(args: Namespace) -> None:
    """Mount a vault now and at every login, and add it to the desktop's menus."""
    if system := _get_system_service(args):
        if args.dry_run:
            return _print_files(args, system.render_files())
        vault = system.vault
        return _report(args, vault.unit, vault.root, vault.mountpoint, system.install())
    service = _get_user_service(args)
    path = (
        resolve_path(args.mountpoint)
        if args.mountpoint
        else user_service.find_mountpoint(service.root)
    )
    if path is None:
        raise InvalidInput("MOUNTPOINT is required: `vaultfs service install VAULT MOUNTPOINT`")
    if args.dry_run:
        return _print_files(args, service.render_files(path) | desktop.render_files())
    if path != user_service.find_mountpoint(service.root):
        check_mountpoint(service.root, path)
    create_or_adopt_vault(service.root)
    if started := service.install(path):
        stop_daemon(service.root)  # a daemon that was started manually
        service.manager.restart(service.unit)
    desktop.install()
    return _report(args, service.unit, service.root, path, started)


@command(_VAULT, *_SYSTEM)
def _run_remove(args: Namespace) -> None:
    """Stop and remove the service. The notes, the key and the config are kept."""
    if system := _get_system_service(args):
        system.remove()
        unit, root = system.vault.unit, system.vault.root
    else:
        service = _get_user_service(args)
        service.remove()
        if not user_service.has_installed_unit():
            desktop.remove()
        unit, root = service.unit, service.root
    removed = {"removed": unit, "vault": str(root)}
    print_result(args, removed, lambda _: [f"removed {unit}; the notes stay in {root}"])


@command(flag("--remove", "remove them"))
def _run_desktop(args: Namespace) -> None:
    """Add only the desktop entry and the file-manager action."""
    (desktop.remove if args.remove else desktop.install)()
    done, paths = "removed" if args.remove else "wrote", list(map(str, desktop.render_files()))
    print_result(args, {"files": paths}, lambda _: (f"{done} {path}" for path in paths))


@command(arg("directory", metavar="DIR", nargs="?", help="show the notes of its project"))
def _run_open(args: Namespace) -> None:
    """Open the panel in the browser, as the desktop entry and the file-manager action do."""
    import webbrowser

    project, vault = None, find_vault(args.vault, args.directory or ".")
    if args.directory:
        path = resolve_path(args.directory).resolve(strict=True)
        project = get_project_name(path if path.is_dir() else path.parent, vault)
    link = _create_panel_link(vault, project)
    opened = {"login": link, "project": project, "opened": webbrowser.open(link)}
    print_result(
        args, opened, lambda o: [] if o["opened"] else [f"no browser was found; open {link}"]
    )


run_service = Command(
    "Run a vault as a systemd service.",
    actions={
        "install": _run_install,
        "remove": _run_remove,
        "desktop": _run_desktop,
        "open": _run_open,
    },
)


@command(arg("words", metavar="-- COMMAND", nargs=REMAINDER, help="the agent, with its arguments"))
def run_confine(args: Namespace) -> int:
    """Run a command that can access the vault only through the mount and the socket."""
    if not (argv := args.words[1:] if args.words[:1] == ["--"] else args.words):
        raise InvalidInput("name a command: `vaultfs confine -- COMMAND`")
    landlock.get_abi_version()
    argv = prepare_confined_launch(argv)
    client = connect(args)
    client.call(KeepRunning())
    confinement, working_directory = Confinement(client.root), Path.cwd()
    if confinement.is_denied(working_directory):
        raise InvalidInput(
            f"{working_directory} is denied to the command: run it in a project or the mount"
        )
    if confinement.is_immutable(working_directory):
        print_stderr(
            f"vaultfs: {working_directory} contains the vault or its key, "
            "so new files can be created only in its subdirectories"
        )
    os.environ["VAULTFS_VAULT"] = str(client.root)
    if temporary_directory := confinement.create_temporary_directory():
        os.environ["TMPDIR"] = str(temporary_directory)
    confinement.enforce(hide_names=client.call(HasHiddenPaths()))
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec inherits that
        signal.signal(ignored, signal.SIG_DFL)
    try:
        os.execvp(argv[0], argv)
    except OSError as error:
        print_stderr(f"vaultfs: {argv[0]}: {error.strerror}")
        return 127 if isinstance(error, FileNotFoundError) else 126  # as a shell does


def _create_panel_link(root: Path, project: str | None) -> str:
    """Returns a one-time login link, and starts the server unless it is running."""
    home = VaultPaths(root)
    link = build_login_link(
        find_running_url(home) or _start_server(home), Credentials(home).add_link()
    )
    if project is None:
        return link
    page = "/admin/search?" + urlencode({"project": project}, errors="replace")
    return f"{link}&{urlencode({'next': page})}"


def _start_server(home: VaultPaths) -> str:
    # On any free port, since another user or vault may have the usual one.
    server = subprocess.Popen(
        [program.get_executable(), "serve", "--port", "0", "--vault", home.root],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    deadline = time.monotonic() + _SERVER_START_TIMEOUT_SECONDS
    while not (url := find_running_url(home)):
        if server.poll() is not None or time.monotonic() > deadline:
            raise Unavailable("the panel did not start: run `vaultfs serve` to see why")
        time.sleep(0.05)
    return url


def _get_system_service(args: Namespace) -> SystemService | None:
    if args.user and not args.system:
        raise InvalidInput("--user goes with --system")
    if args.system and (args.root or args.vault):
        raise InvalidInput("system mode has its own VAULT directory and mountpoint: name neither")
    return SystemService(args.user) if args.system else None


def _get_user_service(args: Namespace) -> UserService:
    root = find_vault(args.root or args.vault)
    if find_system_vault(root):
        raise InvalidInput(f"{root} is in system mode: use sudo and --system")
    return UserService(root)


def _print_files(args: Namespace, files: Files) -> None:
    texts = {str(path): text for path, text in files.items()}
    print_result(
        args, {"files": texts}, lambda _: (f"==> {p} <==\n{text}" for p, text in texts.items())
    )


def _report(args: Namespace, unit: str, root: Path, path: Path, started: bool) -> None:
    installed = {"unit": unit, "vault": str(root), "mountpoint": str(path), "started": started}
    print_result(args, installed, _describe)


def _describe(installed: dict[str, Any]) -> Iterator[str]:
    yield f"installed {installed['unit']}, which mounts {installed['vault']}"
    if installed["started"]:
        yield f"mounted at {installed['mountpoint']}"
    else:
        yield "it has NOT been started, since systemd is not running here; it starts with systemd"
