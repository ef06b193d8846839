"""Runs the real hosts, which `scripts/test-hosts` installs, against a scripted model."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.sandbox import BIN
from tests.support.scripted_agent_model import ScriptedAgentModel
from vaultfs.agents.capture.session_note import parse_turns

_CODEX_CONFIG = """\
model = "scripted"
model_provider = "scripted"
# The scripted model may call a tool before the MCP server has started.
mcp_optional_startup_grace_ms = 120000

[mcp_servers.vaultfs]
command = "replaced by agent add"
startup_timeout_sec = 120

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
"""
_GEMINI_SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": False},
    "general": {"enableAutoUpdate": False},
}
RECALL_TOOLS = {
    "claude": "mcp__vaultfs__memory_recall",
    "codex": "mcp__vaultfs.memory_recall",
    "qwen": "mcp__vaultfs__memory_recall",
    "copilot": "vaultfs-memory_recall",
    "gemini": "mcp_vaultfs_memory_recall",
}


@contextmanager
def open_harness(base, vault):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run scripts/test-hosts"
    with ScriptedAgentModel() as model:
        yield HostHarness(base, vault, model)
        model.shutdown()


class HostHarness:
    """A project, a mounted vault, and the hosts connected with `agent add`."""

    def __init__(self, base, vault, model):
        self.base, self.vault, self.model = base, vault, model
        self.home = base / "home"
        self.mount, self.project = self.home / "memory", self.home / "shop"
        for directory in (self.project, base / "tmp", self.home / ".codex", self.home / ".gemini"):
            directory.mkdir()
        subprocess.run(["git", "init", "-q", self.project], check=True)
        (self.home / ".codex/config.toml").write_text(_CODEX_CONFIG.format(url=model.url))
        (self.home / ".gemini/settings.json").write_text(json.dumps(_GEMINI_SETTINGS))
        vault.run_cli("mount", vault.root, self.mount)
        for host in RECALL_TOOLS:
            vault.run_cli("agent", "add", host)

    def run(self, host, prompt, *steps, resume=False):
        """Returns what the host sent to the model at each step."""
        return self.run_script(host, self.build_arguments(host, prompt, resume), steps)

    def run_script(self, host, arguments, steps, confined=False):
        self.model.set_steps(steps)
        process = self.run_program(host, *arguments, confined=confined)
        assert process.returncode == 0, process.stdout + process.stderr
        assert steps[-1] in process.stdout, process.stdout + process.stderr
        self.vault.wait()
        return self.model.requests

    def run_program(self, host, *arguments, confined=False):
        program = Path(os.environ["HOSTS_DIRECTORY"], "node_modules/.bin", host)
        return subprocess.run(
            [*[BIN / "vaultfs", "confine", "--"] * confined, program, *arguments],
            env=self._build_environment(host),
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=300,
        )

    def make_write_step(self, host, file, text):
        if host == "codex":
            patch = f"*** Begin Patch\n*** Add File: {file}\n+{text}\n*** End Patch"
            return "exec_command", {"cmd": f"apply_patch <<'END'\n{patch}\nEND"}
        if host == "copilot":
            return "create", {"path": str(file), "file_text": f"{text}\n"}
        tool = "Write" if host == "claude" else "write_file"
        return tool, {"file_path": str(file), "content": f"{text}\n"}

    def read_turns(self, prompt):
        notes = (self.vault.root / "sessions" / "shop").glob("*.md")
        (data,) = [data for note in notes if prompt.encode() in (data := note.read_bytes())]
        assert b"<vaultfs-memory" not in data and b"vaultfs-memory&gt;" not in data
        return parse_turns(data)

    def build_arguments(self, host, prompt, resume=False):
        tool, resume_options = RECALL_TOOLS[host], ["--continue"]
        match host:
            case "codex":
                # The flag replaces the user's approval in /hooks, which needs a terminal.
                options = ["--dangerously-bypass-hook-trust", "-s", "workspace-write"]
                resume_arguments = ["resume", "--last"] * resume
                return ["exec", *options, "--add-dir", self.mount, *resume_arguments, prompt]
            case "claude":
                options = ["--permission-mode", "acceptEdits", "--add-dir", self.mount]
                options += ["--allowedTools", tool]
            case "copilot":
                options = ["--allow-all-tools", "--add-dir", self.mount]
            case "gemini":
                options = ["--approval-mode", "auto_edit", "--include-directories", self.mount]
                options += ["--allowed-tools", tool]
                resume_options = ["--resume", "latest"]
            case "qwen":
                options = ["--approval-mode", "auto-edit", "--include-directories", self.mount]
                options += ["--allowed-tools", tool, "--auth-type", "openai"]
        return ["-p", prompt, *options, *resume_options * resume]

    def _build_environment(self, host):
        """Inherits no variable, not even VAULTFS_HOME, which the installed hooks must set."""
        url = self.model.url
        host_variables = {
            "claude": {
                "ANTHROPIC_API_KEY": "dummy",
                "ANTHROPIC_BASE_URL": url,
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                # The scripted model may call a tool before the MCP server has started.
                "CLAUDE_CODE_MCP_STARTUP_WAIT_MS": "120000",
            },
            "codex": {"OPENAI_API_KEY": "dummy"},
            "copilot": {
                "COPILOT_PROVIDER_BASE_URL": f"{url}/v1",
                "COPILOT_MODEL": "scripted",
                "COPILOT_OFFLINE": "true",
                "COPILOT_AUTO_UPDATE": "false",
            },
            "gemini": {
                "GEMINI_API_KEY": "dummy",
                "GOOGLE_GEMINI_BASE_URL": url,
                "GEMINI_MODEL": "scripted",
                "GEMINI_CLI_TRUST_WORKSPACE": "true",
            },
            "openclaw": {"OPENCLAW_NO_AUTO_UPDATE": "1"},
            "opencode": {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"},
            "qwen": {
                "OPENAI_API_KEY": "dummy",
                "OPENAI_BASE_URL": f"{url}/v1",
                "OPENAI_MODEL": "scripted",
                "QWEN_USAGE_STATISTICS_ENABLED": "false",
            },
        }
        return host_variables[host] | {
            "HOME": str(self.home),
            "TMPDIR": str(self.base / "tmp"),
            "PATH": f"{Path(shutil.which('node')).parent}:/usr/bin:/bin",
            "DO_NOT_TRACK": "1",
            "VAULTFS_JOURNAL_SOCKET": os.environ["VAULTFS_JOURNAL_SOCKET"],
        }
