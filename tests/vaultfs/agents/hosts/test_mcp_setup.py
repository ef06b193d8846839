import json
import tomllib
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from tests.support.sandbox import run_cli
from tests.support.secrets import make_fake_token
from vaultfs.agents.hosts.host import get_all_hosts
from vaultfs.agents.hosts.setup import create_setup

# Each host's file, table of servers and required fields.
CONTRACTS = {
    "copilot": (".copilot/mcp-config.json", ["mcpServers"], {"type": "stdio", "tools": ["*"]}),
    "cursor": (".cursor/mcp.json", ["mcpServers"], {"type": "stdio"}),
    "gemini": (".gemini/settings.json", ["mcpServers"], {}),
    "openclaw": (".openclaw/openclaw.json", ["mcp", "servers"], {}),
    "opencode": (".config/opencode/opencode.json", ["mcp"], {"type": "local"}),
    "windsurf": (".codeium/windsurf/mcp_config.json", ["mcpServers"], {}),
}


def write_settings(relative_path, text):
    path = Path.home() / relative_path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def load_setup(name):
    return create_setup(get_all_hosts()[name])


@pytest.mark.parametrize("name", CONTRACTS)
def test_entry_matches_contract_and_remove_restores_file(vault, name):
    relative_path, keys, fields = CONTRACTS[name]
    path = write_settings(relative_path, original := '{\n  "theme": "dark"\n}\n')
    assert path in load_setup(name).add(vault.root)
    server = reduce(getitem, [*keys, "vaultfs"], json.loads(path.read_text()))
    assert server.items() >= fields.items()
    argv = server["command"] if name == "opencode" else [server["command"], *server["args"]]
    assert argv[1:6] == ["mcp", "--client", name, "--vault", str(vault.root)]
    assert argv[6:] == (["--project="] if name in ("cursor", "openclaw", "windsurf") else [])
    assert "VAULTFS_HOME" in server["environment" if name == "opencode" else "env"]
    setup = load_setup(name)
    assert setup.is_added() and setup.get_vault() == vault.root and not list(setup.find_problems())
    assert not setup.add(vault.root)
    assert path in load_setup(name).remove()
    assert [file for file in Path.home().rglob("*") if file.is_file()] == [path]
    assert path.read_text() == original


def test_opencode_2_layout_and_user_options_are_preserved(own_sandbox):
    entry = {"type": "local", "command": ["old", "mcp", "--read-only"], "disabled": True}
    settings = json.dumps({"mcp": {"servers": {"vaultfs": entry}}})
    path = write_settings(".config/opencode/opencode.jsonc", settings)
    assert load_setup("opencode").add(None) == [path]
    server = json.loads(path.read_text())["mcp"]["servers"]["vaultfs"]
    assert server["command"][1:] == ["mcp", "--client", "opencode", "--read-only"]
    assert server["disabled"]


def test_codex_forwards_api_key_variable_but_never_a_key(vault):
    def configure_model(variable):
        vault.home.config_file.parent.mkdir(parents=True, exist_ok=True)
        vault.home.config_file.write_text(f'[model]\napi_key_env = "{variable}"\n')

    text = '[mcp_servers.vaultfs]\ncommand = "old"\nenv_vars = ["MINE"]\n'
    path = write_settings(".codex/config.toml", text)
    configure_model(token := make_fake_token())
    load_setup("codex").add(vault.root)
    assert token not in path.read_text()
    configure_model("MODEL_KEY")
    [problem] = load_setup("codex").find_problems()
    assert "MODEL_KEY" in problem
    load_setup("codex").add(vault.root)
    names = tomllib.loads(path.read_text())["mcp_servers"]["vaultfs"]["env_vars"]
    assert {"MINE", "MODEL_KEY", "HTTPS_PROXY", "HF_HOME"} <= set(names)


def test_add_detected_continues_after_unparsable_settings(own_sandbox):
    broken = write_settings(".cursor/mcp.json", "// mine\n{}")
    write_settings(".gemini/settings.json", "{}")
    process = run_cli("agent", "add", "--detected", check=False)
    assert process.returncode and str(broken) in process.stderr
    assert broken.read_text() == "// mine\n{}"
    assert load_setup("gemini").is_added()
    assert not (Path.home() / ".codeium").exists()
