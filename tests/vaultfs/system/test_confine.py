import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.confined_shell import start_confined_shell
from tests.support.mounting import mount_vault
from tests.support.sandbox import SandboxVault, find_sandbox_processes, wait_until
from tests.support.secrets import make_fake_token
from vaultfs.core.errors import Unavailable
from vaultfs.protocol import transport
from vaultfs.protocol.operations.daemon import Status
from vaultfs.protocol.operations.notes import Latest
from vaultfs.system import landlock

TOKEN = make_fake_token()


@pytest.fixture(scope="module")
def vault(sandbox):
    """The usual layout: the vault, the mount and vaultfs's own files are all under HOME."""
    home = sandbox / "home"
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("VAULTFS_HOME")
        patch.setenv("TMPDIR", str(sandbox))  # an ancestor of the vault, as /tmp can be
        for directory in ("shop", ".config/tool", "dotfiles"):
            (home / directory).mkdir(parents=True)
        (home / ".gitconfig").write_text("[user]\nname = A\nemail = a@example.com\n")
        vault = SandboxVault(home / "vault", config="[audit]\njournald = false\n")
        vault.home.config_file.symlink_to(shutil.move(vault.home.config_file, home / "dotfiles"))
        (home / "shortcut").symlink_to(vault.root)
        with mount_vault(vault, home / "memory") as path:
            (path / "deploy.md").write_text(f"Deploy the walrus with {TOKEN}\n")
            yield vault


@pytest.fixture(scope="module")
def agent(vault):
    with start_confined_shell(Path.home() / "shop") as run:
        yield run


def get_stdout(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_confined_command_can_use_git_and_home(agent):
    script = """
        git init -q; mkdir a b; echo x > a/f; ln a/f b/g; git add .; git commit -qm first
        git log --format=%an; echo x > ~/.config/tool/new; echo '# more' >> ~/.gitconfig
        mv "$(mktemp)" b/; ls ~ / > /dev/null
    """
    assert get_stdout(agent(script)) == "A\n"


def test_mount_and_socket_are_accessible(vault, agent):
    get_stdout(agent(f"cd ~/memory; mkdir new; echo {TOKEN} > new/t; mv new/t mine.md"))
    assert vault.read("mine.md").startswith("REDACTED")
    assert "deploy.md" in get_stdout(agent("vaultfs store 'Use narwhals'; vaultfs recall walrus"))
    assert any("narwhals" in note.title for note in vault.call(Latest()).notes)


@pytest.mark.parametrize(
    "script",
    [
        "echo x > ~/vault/raw.md",
        "echo x >> ~/vault/deploy.md",
        "cat ~/vault/deploy.md",
        "cat ~/shortcut/deploy.md",
        "ln -s ~/vault link; cat link/deploy.md",
        "ln ~/vault/deploy.md linked.md",
        "python -c 'import os, sys; os.truncate(sys.argv[1], 0)' ~/vault/deploy.md",
        "rm ~/vault/deploy.md",
        "mv ~/vault ~/elsewhere",
        "mv ~/.config ~/shop/config",
        "cat ~/.local/share/vaultfs/*/key.json",
        "rm ~/.config/vaultfs/*/config.toml",
        "echo >> ~/dotfiles/config.toml",
        "grep -r . ~/.local/state/vaultfs/vaults",
        "cat ~/.local/state/vaultfs/sockets/*.pass",
        "touch ~/.config/vaultfs/hooks/switches.json",
    ],
)
def test_vault_key_and_config_are_denied(vault, agent, script):
    before = vault.read("deploy.md")
    result = agent(script)
    assert result.returncode and not result.stdout
    assert "Permission denied" in result.stderr or "cross-device" in result.stderr
    assert vault.read("deploy.md") == before and not (vault.root / "raw.md").exists()


def test_owner_operations_are_forbidden_after_setsid(vault, agent):
    program = """
import os, pathlib, sys
from vaultfs.core import errors
from vaultfs.protocol import transport
if os.fork():
    os._exit(0)
os.setsid()
for name, arguments in {
    "reveal": {"note": "deploy.md"}, "reveal_all": {"to": os.getcwd() + "/copy"},
    "allow": {"placeholder": "x"}, "confirm_forget": {"plan": "x"}, "read_audit": {},
    "preview_forget": {"intent": {"text": "walrus"}}, "detach": {"mountpoint": "/"}, "stop": {},
}.items():
    request = {"op": name, "args": arguments, "caller": {"interface": "cli", "role": "owner"}}
    try:
        print(transport.send_request(pathlib.Path(sys.argv[1]), request))
    except errors.VaultError as error:
        print(error.code, error)
"""
    result = agent(f'env -i HOME="$HOME" {sys.executable} - {vault.root}', program)
    answers = get_stdout(result).splitlines()
    assert len(answers) == 8
    assert all(a.startswith("forbidden") and "confine" in a for a in answers), answers


def test_config_command_error_names_confine(agent):
    result = agent("vaultfs config set audit.journald true")
    assert result.returncode == 5 and "vaultfs confine" in result.stderr


def test_unmount_and_kill_are_denied(vault, agent):
    assert agent("fusermount3 -u ~/memory").returncode
    assert "not allowed under `vaultfs confine`" in agent("vaultfs unmount ~/memory").stderr
    if landlock.get_abi_version() >= 6:
        assert "not permitted" in agent(f"kill {vault.call(Status()).pid}").stderr
    assert "walrus" in get_stdout(agent("cat ~/memory/deploy.md"))


def test_hook_obeys_enable_and_disable(vault, agent):
    def get_context(session):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": session}
        return get_stdout(
            agent("vaultfs-hook claude", json.dumps(event | {"prompt": "deploy walrus"}))
        )

    vault.wait()
    vault.run_cli("enable")  # replaces the file of switches, after the confinement began
    assert "Deploy the walrus" in get_context("first")
    wait_until(lambda: list(vault.root.glob("sessions/shop/*")))
    vault.run_cli("disable")
    assert not get_context("second")
    assert list((Path.home() / ".local/state/vaultfs/passed-over").iterdir())


def test_mcp_works(vault, agent):
    program = """
import anyio
from mcp import ClientSession, StdioServerParameters, stdio_client
async def main():
    server = StdioServerParameters(command="vaultfs", args=["mcp"])
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        await session.initialize()
        print(await session.call_tool("memory_recall", {"query": "walrus"}))
anyio.run(main)
"""
    assert "deploy.md" in get_stdout(agent("python -", program))


def test_exit_code_is_propagated(vault):
    def run_confined(*words, cwd="shop"):
        return vault.run_cli("confine", "--", *words, check=False, cwd=Path.home() / cwd)

    assert run_confined("sh", "-c", "kill -PIPE $$", "--json").returncode == -signal.SIGPIPE
    assert run_confined("no-such-program").returncode == 127
    assert "its subdirectories" in run_confined("true", cwd=".").stderr
    assert run_confined("true", cwd="vault").returncode == run_confined().returncode == 2


def test_bind_mount_of_vault_is_denied(vault, sandbox):
    (alias := sandbox / "outer" / "alias").mkdir(parents=True)
    script = 'mount --rbind ~ "$0"; vaultfs confine -- cat "$0/.gitconfig" "$0/vault/deploy.md"'
    own_mounts = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    result = subprocess.run(
        [*own_mounts, "sh", "-ec", script, alias], capture_output=True, text=True, cwd="/usr"
    )
    assert result.stdout.startswith("[user]") and "deploy.md: Permission denied" in result.stderr


def test_confined_command_keeps_daemon_alive_but_cannot_start_it(make_vault, monkeypatch):
    monkeypatch.setenv("VAULTFS_IDLE_SECONDS", "0.4")
    vault = make_vault()
    command = [
        "vaultfs",
        "--vault",
        vault.root,
        "confine",
        "sh",
        "-c",
        "echo; read x; vaultfs show",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd="/usr", **pipes) as process:
        process.stdout.readline()
        pid = vault.call(Status()).pid
        # An unconfined daemon that started later has the same idle timeout, and exits.
        control = make_vault(name="control")
        control_pid = control.call(Status()).pid
        wait_until(lambda: control_pid not in find_sandbox_processes(control.root.parent))
        assert vault.call(Status()).pid == pid
        assert vault.run_json("stop") == {"stopped": True}
        assert b"outside" in process.communicate(b"\n")[1]
    with pytest.raises(transport.NotRunning):
        transport.connect(vault.root)


@pytest.mark.parametrize("answer", [OSError(errno.ENOSYS, ""), OSError(errno.EOPNOTSUPP, ""), 2])
def test_missing_or_old_landlock_raises_unavailable(monkeypatch, answer):
    def call(*_):
        if isinstance(answer, OSError):
            raise answer
        return answer

    monkeypatch.setattr(landlock, "_call", call)
    with pytest.raises(Unavailable, match="confine needs Landlock"):
        landlock.Ruleset()
