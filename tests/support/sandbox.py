"""A temporary HOME with real vaults, daemons and commands in it."""

import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from vaultfs.core.caller import Caller
from vaultfs.core.files import write_private_file
from vaultfs.core.marker import write_marker
from vaultfs.core.paths import VaultPaths
from vaultfs.core.process import open_pidfd
from vaultfs.protocol.client import Client
from vaultfs.protocol.operations.daemon import AddTemplate, Wait

CHECKOUT = Path(__file__).parents[2]
SHARED_DATA = CHECKOUT.parent / "shared" / "data"
BIN = Path(sys.executable).parent
OWNER = Caller(interface="cli", role="owner")
_DAEMON_COMMAND = re.compile(rb"^vaultfs\.daemon|/replay_process\.py$")
# Prefixes of the variables that could point outside a sandbox.
HOST_VARIABLE_PREFIXES = ("XDG_", "VAULTFS_", "CLAUDE", "CODEX_", "QWEN_", "COPILOT_", "GEMINI_")
# Read before any test moves HOME.
MODEL_CACHE = os.environ.get("HF_HOME") or str(Path.home() / ".cache" / "huggingface")

_reservations = []


def build_environment(base):
    """Variables that keep vaultfs inside `base`, and without the embedding model."""
    return {
        "HOME": str(base / "home"),
        "VAULTFS_HOME": str(base / "vaultfs-home"),
        "VAULTFS_JOURNAL_SOCKET": str(base / "journal.sock"),
        "HF_HOME": str(base / "no-models"),
        "HF_HUB_OFFLINE": "1",
        "PYTHONDONTWRITEBYTECODE": "",
        "PATH": f"{BIN}:{os.environ['PATH']}",
    }


def run_cli(*arguments, input=None, check=True, timeout=100, **options):
    result = subprocess.run(
        [BIN / "vaultfs", *map(str, arguments)],
        input=input,
        stdin=subprocess.DEVNULL if input is None else None,
        capture_output=True,
        text=not isinstance(input, bytes),
        timeout=timeout,
        **options,
    )
    assert "Traceback" not in str(result.stderr), result.stderr
    assert not check or result.returncode == 0, result.stderr or result.stdout
    return result


def wait_until(condition, timeout=60):
    """Polls `condition` until it returns a truthy value, and returns that value."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout} s; last value: {result!r}"
        time.sleep(0.02)
    return result


def reserve_port():
    """Returns a port that a server with SO_REUSEADDR can bind, and the kernel won't reassign."""
    _reservations.append(holder := socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def walk_paths(*directories):
    """Unlike `rglob`, this skips a directory that is deleted during the walk."""
    for directory in directories:
        for parent, subdirectories, files in os.walk(directory):
            yield from (Path(parent, name) for name in (*subdirectories, *files))


def find_files_containing(pattern, *directories):
    """Returns the files under `directories` with `pattern` in their content or name."""
    pattern = pattern.encode() if isinstance(pattern, str) else pattern
    matches = []
    for path in walk_paths(*directories):
        with suppress(FileNotFoundError):
            is_file = path.is_file() and not path.is_symlink()
            if pattern in os.fsencode(path.name) or (is_file and pattern in path.read_bytes()):
                matches.append(path)
    return matches


def find_sandbox_processes(base):
    """The ids of the daemons and their children that were started inside the sandbox `base`."""
    matches = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            argv = (process / "cmdline").read_bytes().split(b"\0")
            is_ours = any(_DAEMON_COMMAND.search(word) for word in argv)
            if is_ours and any(word.startswith(os.fsencode(base) + b"/") for word in argv):
                matches.append(int(process.name))
    return matches


def kill(pid, signal_number=signal.SIGKILL):
    """Returns when the process has ended."""
    with suppress(ProcessLookupError), open(open_pidfd(pid), "rb") as process:
        os.kill(pid, signal_number)
        assert select.select([process], [], [], 30)[0], f"process {pid} has not ended"


def clean_up(base):
    for line in Path("/proc/mounts").read_text(errors="replace").splitlines():
        mountpoint = line.split()[1].replace("\\040", " ")
        if mountpoint.startswith(f"{base}/"):
            subprocess.run(["fusermount3", "-uz", mountpoint], capture_output=True, timeout=30)
    for pid in find_sandbox_processes(base):
        kill(pid)


class SandboxVault:
    """A vault whose daemon starts at the first call."""

    def __init__(self, root, files=(), *, config=None, template=False):
        self.root = root
        for path, content in dict(files).items():
            self.write_file(path, content)
        write_marker(root, os.urandom(16).hex())
        self.home = VaultPaths(root)
        self.client = Client(root, OWNER)
        if config:
            self.configure(config)
        if template:
            self.call(AddTemplate())

    def write_file(self, path, content):
        """Writes directly into the VAULT directory, bypassing the daemon."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def configure(self, toml):
        write_private_file(self.home.config_file, toml.encode())

    def call(self, operation, caller=OWNER):
        return Client(self.root, caller).call(operation)

    def wait(self, keyword=True):
        backlog = self.call(Wait(keyword=keyword, timeout=100))
        assert not backlog.pending, backlog
        return backlog

    def run_cli(self, *arguments, **options):
        env = os.environ | {"VAULTFS_VAULT": str(self.root)} | options.pop("env", {})
        return run_cli(*arguments, env=env, **options)

    def run_json(self, *arguments, **options):
        return json.loads(self.run_cli(*arguments, "--json", **options).stdout)

    def find_traces(self, pattern):
        return find_files_containing(pattern, self.root, Path(os.environ["VAULTFS_HOME"]))
