"""Adapts a host's command line and files to `vaultfs confine`."""

import os

from vaultfs.agents.hosts.host import Host, get_hosts
from vaultfs.agents.hosts.settings_file import SettingsFile, replace_file
from vaultfs.core.errors import InvalidInput

_NO_SANDBOX_MODE = "danger-full-access"
_SANDBOX_MODES = ("read-only", "workspace-write")
_NO_SANDBOX_FLAGS = frozenset({"--dangerously-bypass-approvals-and-sandbox", "--yolo"})
_INFORMATION_FLAGS = frozenset({"-h", "--help", "-V", "--version"})
_SESSIONLESS_COMMANDS = ("completion", "doctor", "features", "help", "login", "logout", "mcp")


def prepare_confined_launch(argv: list[str]) -> list[str]:
    """Returns the command line to run for `argv`. Call before the confinement is enforced.

    Raises InvalidInput if `argv` starts a host that would not work.
    """
    if not (host := get_hosts().get(os.path.basename(argv[0]))):
        return argv
    if host.name == "codex":
        argv = _adapt_codex_command(host, argv)
    # A host creates these on its first run, which it cannot do in an immutable home directory.
    host.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if host.name == "claude" and not host.mcp_file.exists():
        replace_file(host.mcp_file, b"{}\n")
    return argv


def _adapt_codex_command(host: Host, argv: list[str]) -> list[str]:
    program, *arguments = argv
    options = arguments[: arguments.index("--")] if "--" in arguments else arguments
    if _INFORMATION_FLAGS.intersection(options) or (
        options and options[0] in _SESSIONLESS_COMMANDS
    ):
        return argv
    # Not disabled implicitly: unlike `confine`, that sandbox restricts writes and the network.
    if _is_codex_sandbox_enabled(host, options):
        raise InvalidInput(
            "Codex's own sandbox cannot start under `confine`, so every command would fail. "
            f"Run `vaultfs confine -- codex --sandbox {_NO_SANDBOX_MODE}`, which lets its commands "
            "use the network and write outside the project, or run `codex` without `confine`"
        )
    # Codex's shared background server would run the session's commands outside the confinement.
    return argv if "--no-daemon" in options else [program, "--no-daemon", *arguments]


def _is_codex_sandbox_enabled(host: Host, options: list[str]) -> bool:
    if _NO_SANDBOX_FLAGS.intersection(options):
        return False
    # The mode follows `-s`, `--sandbox` or `-c sandbox_mode=`, in the same argument or the next.
    values = [option.rpartition("=")[2].strip("\"'").removeprefix("-s") for option in options]
    modes = [value for value in values if value in (*_SANDBOX_MODES, _NO_SANDBOX_MODE)]
    mode = modes[-1] if modes else SettingsFile(host.mcp_file).root.get("sandbox_mode")
    return mode != _NO_SANDBOX_MODE
