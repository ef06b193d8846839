import json
import re
import subprocess
import tomllib
from pathlib import Path

import msgspec
import pytest

from tests.support.sandbox import run_cli
from tests.support.secrets import make_fake_token
from vaultfs.agents.hosts.host import get_hosts
from vaultfs.agents.hosts.setup import HostSetup
from vaultfs.core.errors import VaultError
from vaultfs.protocol.operations.forget import Intent

OTHER_HOOK = {"hooks": [{"type": "command", "command": "echo vaultfs-hook 'ran"}]}
SETTINGS = {"theme": "暗", "hooks": {"Stop": [OTHER_HOOK]}, "mcpServers": {"other": {"url": "x"}}}
CODEX_CONFIG = (
    '# mine\nmodel = "o3"  # the best\n\n[mcp_servers.other]\ncommand = "x"\n\n[tui]\nx = 1\n'
)


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())


def snapshot_home():
    return {file: file.read_bytes() for file in Path.home().rglob("*") if file.is_file()}


@pytest.fixture(params=["claude", "codex", "qwen"])
def host(request, own_sandbox):
    return get_hosts()[request.param]


def test_add_is_idempotent_and_remove_restores_files(host, vault):
    for file in (host.hooks_file, host.mcp_file):
        settings = json.dumps(SETTINGS, indent=4, ensure_ascii=False) + "\n"
        write_file(file, CODEX_CONFIG if file.suffix == ".toml" else settings)
    before = snapshot_home()
    assert HostSetup(host).add(vault.root)
    assert not HostSetup(host).add(vault.root)
    assert not list(HostSetup(host).find_problems())
    hooks = json.loads(host.hooks_file.read_text())["hooks"]
    assert hooks["Stop"][0] == OTHER_HOOK and len(hooks["Stop"]) == 2
    loads = tomllib.loads if host.name == "codex" else json.loads
    assert loads(host.mcp_file.read_text())[host.mcp_keys[0]].keys() == {"other", "vaultfs"}
    HostSetup(host).remove()
    assert snapshot_home() == before
    assert not HostSetup(host).remove()


@pytest.mark.parametrize(
    "text", ["{ // SECRET\n}", "[1, 2]", '{"hooks": 3, "mcpServers": 3}', "a = SECRET"]
)
def test_unparsable_file_raises_and_nothing_changes(host, text):
    write_file(host.mcp_file, text.replace("SECRET", token := make_fake_token()))
    before = snapshot_home()
    with pytest.raises(VaultError, match=re.escape(str(host.mcp_file))) as caught:
        HostSetup(host).add(None)
    assert snapshot_home() == before and token not in str(caught.value)


@pytest.mark.parametrize("text", ["", "\n", '\ufeff{\r\n\t"a": 1\r\n}\r\n'])
def test_add_preserves_symlink_mode_and_line_endings(own_sandbox, text):
    host, target = get_hosts()["claude"], own_sandbox / "dotfiles" / "settings.json"
    write_file(target, text)
    target.chmod(0o644)
    host.directory.mkdir()
    host.hooks_file.symlink_to(target)
    HostSetup(host).add(None)
    assert host.hooks_file.is_symlink() and target.stat().st_mode & 0o777 == 0o644
    assert (b"\r\n\t" in target.read_bytes()) == ("\r" in text)
    assert HostSetup(host).is_added()


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { other = { command = "x" } }\n',
        'mcp_servers.other.command = "x"\nmodel = "o3"\n',
        '[mcp_servers.other]\ncommand = "x"\n[tui]\n[mcp_servers.vaultfs]\ncommand = "old"\n',
    ],
)
def test_every_toml_table_syntax_stays_valid(own_sandbox, text):
    host = get_hosts()["codex"]
    write_file(host.mcp_file, text)
    HostSetup(host).add(None)
    config = tomllib.loads(host.mcp_file.read_text())
    assert config["mcp_servers"].pop("vaultfs")["args"][0] == "mcp"
    assert config["mcp_servers"] == {"other": {"command": "x"}}
    HostSetup(host).remove()
    assert tomllib.loads(host.mcp_file.read_text()) == config


def test_repair_preserves_user_options(own_sandbox, monkeypatch):
    host = get_hosts()["codex"]
    write_file(
        host.mcp_file,
        '[mcp_servers.vaultfs]\ncommand = "old"\nenv = { A = "b", VAULTFS_HOME = "/old" }\n'
        'args = ["mcp", "--read-only", "--vault", "/old", "--agent", "ann"]\n',
    )
    monkeypatch.delenv("VAULTFS_HOME")
    HostSetup(host).add(Path("/new"))
    server = tomllib.loads(host.mcp_file.read_text())["mcp_servers"]["vaultfs"]
    assert " ".join(server["args"]) == "mcp --client codex --vault /new --read-only --agent ann"
    assert server["env"] == {"A": "b"}
    assert not HostSetup(host).add(Path("/new"))


def test_http_server_entry_is_preserved(own_sandbox):
    host = get_hosts()["claude"]
    entry = {"url": "http://127.0.0.1:7437/mcp", "headers": {"Authorization": make_fake_token()}}
    write_file(host.mcp_file, text := json.dumps({"mcpServers": {"vaultfs": entry}}))
    assert not HostSetup(host).is_added()
    HostSetup(host).add(None)
    assert HostSetup(host).is_added() and not list(HostSetup(host).find_problems())
    HostSetup(host).remove()
    assert host.mcp_file.read_text() == text


def test_user_written_skill_is_not_overwritten(host):
    write_file(host.skill_file, "Mine.\n")
    with pytest.raises(VaultError, match="not written by vaultfs"):
        HostSetup(host).add(None)
    HostSetup(host).remove()
    assert snapshot_home() == {host.skill_file: b"Mine.\n"}


def test_skill_documents_every_forget_intent_field(own_sandbox):
    host = get_hosts()["claude"]
    HostSetup(host).add(None)
    forget_section = host.skill_file.read_text().partition("## Forget")[2]
    assert set(re.findall(r"^\| `(\w+)`", forget_section, re.M)) == set(Intent.__struct_fields__)
    assert [
        msgspec.json.decode(item, type=Intent) for item in re.findall("`({.*})`", forget_section)
    ]


def test_doctor_detects_broken_setup_and_repair_fixes_it(make_vault):
    vault = make_vault({"kb/facts/Port.md": "The port is 8123."}, name="it's a $vault")
    host = get_hosts()["claude"]

    def get_diagnosis():
        checks = vault.run_json("doctor", check=False)["checks"]
        return next((c["ok"], c["detail"]) for c in checks if c["subject"] == "Claude Code")

    write_file(get_hosts()["qwen"].hooks_file, "// not a concern of vaultfs's\n{}")
    vault.run_cli("agent", "add", "Claude")
    assert [item["host"] for item in vault.run_json("agent", "list")["agents"]] == ["claude"]
    assert "no hook has run yet" in get_diagnosis()[1]
    write_file(host.hooks_file, host.hooks_file.read_text().replace("/bin/", "/moved/"))
    assert not get_diagnosis()[0]
    run_cli("agent", "repair")
    vault.wait()
    (group,) = json.loads(host.hooks_file.read_text())["hooks"]["SessionStart"]
    event = b'{"hook_event_name": "SessionStart", "session_id": "s"}'
    command = group["hooks"][0]["command"]
    assert b"8123" in subprocess.check_output(command, shell=True, input=event, env={})
    assert "its hooks last injected context" in get_diagnosis()[1]


def test_custom_mcp_prints_config_and_changes_nothing(vault):
    server = json.loads(vault.run_cli("agent", "add", "custom-mcp").stdout)["mcpServers"]["vaultfs"]
    assert server["args"] == ["mcp", "--vault", str(vault.root)] and not snapshot_home()


def test_claude_memory_is_copied_to_mount_and_redacted(vault, own_sandbox):
    project, mount, token = own_sandbox / "shop", own_sandbox / "mount", make_fake_token()
    project.mkdir()
    memory_directory = (
        get_hosts()["claude"].transcript_directory / re.sub(r"\W|_", "-", str(project)) / "memory"
    )
    write_file(memory_directory / "MEMORY.md", f"Deploy with {token}\n")
    assert (
        vault.run_cli("agent", "add", "claude", "--memory", cwd=project, check=False).returncode
        == 7
    )
    vault.run_cli("mount", vault.root, mount)
    vault.run_cli("agent", "add", "claude", "--memory", cwd=project)
    settings = project / ".claude" / "settings.local.json"
    assert json.loads(settings.read_text()) == {
        "autoMemoryDirectory": f"{mount}/agents/claude/shop"
    }
    assert vault.read("agents/claude/shop/MEMORY.md").startswith("Deploy with REDACTED")
    vault.run_cli("agent", "remove", "claude", cwd=project)
    assert json.loads(settings.read_text()) == {}


def test_shared_skill_is_removed_with_last_host(own_sandbox):
    codex, gemini = get_hosts()["codex"], get_hosts()["gemini"]
    HostSetup(codex).add(None)
    HostSetup(gemini).add(None)
    HostSetup(codex).remove()
    assert not list(HostSetup(gemini).find_problems())
    HostSetup(gemini).remove()
    assert not gemini.skill_file.exists()


def test_commented_gemini_settings_do_not_count_as_connected(own_sandbox):
    HostSetup(get_hosts()["codex"]).add(None)
    write_file(get_hosts()["gemini"].hooks_file, "// mine\n{}")
    states = json.loads(run_cli("agent", "list", "--json").stdout)["agents"]
    assert [state["host"] for state in states] == ["codex"]
