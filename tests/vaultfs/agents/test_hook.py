import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.hooks import HostSession, run_hook
from tests.support.sandbox import CHECKOUT, find_sandbox_processes, wait_until
from vaultfs.agents.hook import HOSTS
from vaultfs.agents.switches import get_switch, set_switch
from vaultfs.core.files import make_private_directory
from vaultfs.core.paths import get_config_home
from vaultfs.core.project import get_project_name
from vaultfs.protocol import transport

START = json.dumps({"hook_event_name": "SessionStart", "session_id": "s"}).encode()


@pytest.mark.parametrize(
    ("arguments", "data"),
    [
        ([], START),
        (["vim"], START),
        (["claude"], START),  # there is no vault
        (["claude", "--vault", "/nowhere"], START),
        (["codex"], b""),
        (["codex"], b"\xff[1"),
        (["qwen"], b'{"hook_event_name": "Novelty"}'),
        (["qwen"], b'{"hook_event_name": "Stop", "session_id": 1, "cwd": []}'),
    ],
)
def test_hook_exits_0_without_output_on_invalid_input(own_sandbox, arguments, data):
    assert run_hook(*arguments, input=data).stdout == b""


def test_hook_imports_only_standard_library():
    modules = ["hook", "hook_event", "capture.transcript"]
    modules += [f"capture.formats.{host}" for host in HOSTS]
    program = "\n".join(f"import vaultfs.agents.{module}" for module in modules)
    subprocess.run([sys.executable, "-S", "-c", program], cwd=CHECKOUT, check=True)


def test_unresponsive_daemon_does_not_block_host(vault):
    make_private_directory(vault.home.socket.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        with transport.open_short_address(vault.home.socket) as address:
            listener.bind(address)
        listener.listen()
        assert HostSession(vault, real_timeouts=True).send_event("PostToolUse") == ""


def test_session_end_starts_daemon_and_is_captured(vault):
    session = HostSession(vault, real_timeouts=True)
    session.append_record("user", "one last thing")
    session.send_event("SessionEnd")
    wait_until((vault.root / session.path).exists)
    assert session.read_texts() == ["one last thing"]


def test_disabled_hook_starts_nothing_and_turns_are_never_captured(vault, own_sandbox):
    session = HostSession(vault)
    session.run_exchange("private one", "Yes.", env={"VAULTFS_BYPASS": "1"})
    vault.run_cli("disable", "--project", cwd=session.directory)
    session.run_exchange("private two", "Yes.")
    vault.run_cli("disable")
    assert not vault.run_json("inherit", cwd=session.directory)["enabled"]
    session.run_exchange("private three", "Yes.")
    assert not find_sandbox_processes(own_sandbox)
    assert list(session.directory.iterdir()) == [session.transcript]

    vault.run_cli("enable", "--project", session.directory)
    vault.wait()
    session.run_exchange("public", "Yes.")
    session.send_event("SessionEnd")
    assert session.read_texts() == ["public", "Yes."]

    (get_config_home() / "hooks/switches.json").write_text("{")
    session.run_exchange("private four", "Yes.")
    assert session.read_texts() == ["public", "Yes."]
    assert "switches.json is damaged" in vault.run_cli("doctor", check=False).stdout
    (get_config_home() / "hooks/switches.json").unlink()
    session.run_exchange("public again", "Good.")
    assert session.read_texts() == ["public", "Yes.", "public again", "Good."]


def test_vault_option_overrides_environment(vault, own_sandbox):
    session = HostSession(vault)
    session.run_exchange("Hello", "Hi.", env={"VAULTFS_VAULT": str(own_sandbox / "other")})
    assert session.read_texts() == ["Hello", "Hi."]


def test_worktree_inherits_repository_project_and_switch(own_sandbox):
    shop, worktree, bare = (own_sandbox / name for name in ("shop", "fix-tax", "blog.git"))

    def run_git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *identity, *arguments], check=True, capture_output=True)

    run_git("init", shop)
    run_git("-C", shop, "commit", "--allow-empty", "-m", "Begin")
    run_git("-C", shop, "worktree", "add", worktree)
    run_git("clone", "--bare", shop, bare)
    run_git("-C", bare, "remote", "remove", "origin")  # as a clone, it would share shop's project
    run_git("-C", bare, "worktree", "add", own_sandbox / "draft")
    run_git("init", "--separate-git-dir", own_sandbox / "elsewhere", own_sandbox / "apart")
    names = [get_project_name(own_sandbox / path) for path in ("fix-tax/src", "draft", "apart")]
    assert names == ["shop", "blog", "apart"]
    set_switch(str(shop), False)
    assert not get_switch(worktree / "src").enabled
    set_switch(str(worktree), True)
    assert get_switch(worktree / "src").enabled


@pytest.mark.parametrize(
    "fields",
    [
        {"cursor_version": "2.4.0", "conversation_id": "c", "workspace_roots": ["/work"]},
        {"timestamp": "2027-01-02T10:30:05Z"},
    ],
)
def test_event_from_other_host_is_ignored(vault, own_sandbox, fields):
    session = HostSession(vault)
    assert not session.send_event("UserPromptSubmit", prompt="Always use tabs.", **fields)
    assert not find_sandbox_processes(own_sandbox)


def test_qwen_paste_placeholder_is_not_captured(vault):
    session = HostSession(vault, host="qwen")
    for prompt in ("Explain [Pasted Content 1200 chars]", "Thanks"):
        session.send_event("UserPromptSubmit", submitted_prompt=prompt)
    assert session.read_texts() == ["Thanks"]


def test_copilot_event_without_cli_session_is_ignored(vault, own_sandbox):
    session = HostSession(vault, host="copilot")
    assert not session.send_event("UserPromptSubmit", prompt="Always use tabs.")
    assert not find_sandbox_processes(own_sandbox)


@pytest.mark.parametrize(
    ("host", "prompt_event", "compaction_event"),
    [("copilot", "UserPromptSubmit", "PreCompact"), ("gemini", "BeforeAgent", "PreCompress")],
)
def test_context_is_injected_again_after_compaction(vault, host, prompt_event, compaction_event):
    vault.run_cli("store", "--type", "preference", "Always indent with tabs.")
    session = HostSession(vault, host=host)
    (Path.home() / ".copilot/session-state" / session.id).mkdir(parents=True)
    assert "indent with tabs" in session.send_event(prompt_event, prompt="one")
    assert not session.send_event(prompt_event, prompt="two")
    assert not session.send_event(compaction_event, trigger="manual")
    assert "indent with tabs" in session.send_event(prompt_event, prompt="three")
