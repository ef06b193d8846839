"""The locations of each host's settings and transcripts. A host is an agent's program."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vaultfs.agents.hook import GEMINI_EVENT_NAMES, TIMEOUT_SECONDS

SERVER_NAME = "vaultfs"  # the name of the MCP server and of the skill


@dataclass(frozen=True, kw_only=True)
class McpHost:
    """A host with which vaultfs registers its MCP server."""

    name: str  # also its command
    title: str
    directory: Path
    mcp_file: Path
    mcp_keys: tuple[str, ...] = ("mcpServers",)  # the path of the table of servers
    mcp_defaults: dict[str, Any] = field(default_factory=dict)  # more fields of a new entry
    starts_in_project: bool = True  # whether the server's working directory is the project's
    next_step: str

    def is_installed(self) -> bool:
        return self.directory.is_dir() or shutil.which(self.name) is not None


@dataclass(frozen=True, kw_only=True)
class Host(McpHost):
    """A host that also gets the hooks and the skill."""

    hooks_file: Path
    skills_directory: Path
    events: tuple[str, ...] = tuple(TIMEOUT_SECONDS)
    # By event. The one for tools is a regex for those that can write to the mount.
    matchers: dict[str, str]
    has_hook_groups: bool = True  # whether each event's hooks are nested in {"hooks": [...]}
    timeout: int = 10  # of a hook, in the host's own unit
    end_timeout: int = 10
    transcript_directory: Path
    transcript_patterns: tuple[str, ...]  # globs; {} is replaced by the session id

    @property
    def skill_file(self) -> Path:
        return self.skills_directory / SERVER_NAME / "SKILL.md"


def get_hosts() -> dict[str, Host]:
    hosts = (
        _describe_claude(),
        _describe_codex(),
        _describe_qwen(),
        _describe_copilot(),
        _describe_gemini(),
    )
    return {host.name: host for host in hosts}


def get_all_hosts() -> dict[str, McpHost]:
    return {**get_hosts(), **{host.name: host for host in _describe_mcp_only_hosts()}}


def _describe_claude() -> Host:
    directory = _get_env_path("CLAUDE_CONFIG_DIR", Path.home() / ".claude")
    return Host(
        name="claude",
        title="Claude Code",
        directory=directory,
        hooks_file=directory / "settings.json",
        mcp_file=_get_env_path("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json",
        skills_directory=directory / "skills",
        matchers={"PostToolUse": "Write|Edit|MultiEdit|NotebookEdit|Bash"},
        transcript_directory=directory / "projects",
        transcript_patterns=("*/{}.jsonl",),
        next_step="Restart Claude Code.",
    )


def _describe_codex() -> Host:
    directory = _get_env_path("CODEX_HOME", Path.home() / ".codex")
    return Host(
        name="codex",
        title="Codex",
        directory=directory,
        hooks_file=directory / "hooks.json",
        mcp_file=directory / "config.toml",
        mcp_keys=("mcp_servers",),
        skills_directory=Path.home() / ".agents" / "skills",
        matchers={"PostToolUse": "Bash|apply_patch"},
        end_timeout=3,  # the maximum that Codex allows
        transcript_directory=directory,
        transcript_patterns=(
            "sessions/*/*/*/rollout-*-{}.jsonl*",
            "archived_sessions/rollout-*-{}.jsonl*",
            # A reverted thread continues in a file whose name also has a rollout id.
            "sessions/*/*/*/rollout-*-{}_*.jsonl*",
            "archived_sessions/rollout-*-{}_*.jsonl*",
        ),
        next_step="Restart Codex and trust the hooks in /hooks: it runs none until you do.",
    )


def _describe_qwen() -> Host:
    directory = _get_env_path("QWEN_HOME", Path.home() / ".qwen")
    return Host(
        name="qwen",
        title="Qwen Code",
        directory=directory,
        hooks_file=directory / "settings.json",
        mcp_file=directory / "settings.json",
        skills_directory=directory / "skills",
        matchers={"PostToolUse": "write_file|edit|run_shell_command"},
        # Milliseconds: old versions always use that unit, and new ones do for values from 1000.
        timeout=10_000,
        end_timeout=10_000,
        transcript_directory=_get_env_path("QWEN_RUNTIME_DIR", directory) / "projects",
        transcript_patterns=("*/chats/{}.jsonl",),
        next_step="Restart Qwen Code.",
    )


def _describe_copilot() -> Host:
    """With capitalized event names, Copilot CLI uses Claude Code's field names."""
    directory = _get_env_path("COPILOT_HOME", Path.home() / ".copilot")
    return Host(
        name="copilot",
        title="Copilot CLI",
        directory=directory,
        hooks_file=directory / "hooks" / f"{SERVER_NAME}.json",
        has_hook_groups=False,
        mcp_file=directory / "mcp-config.json",
        mcp_defaults={"type": "stdio", "tools": ["*"]},
        skills_directory=directory / "skills",
        matchers={"PostToolUse": "Bash|Write|Edit"},
        transcript_directory=directory / "session-state",
        transcript_patterns=("{}/events.jsonl",),
        next_step="Restart Copilot CLI.",
    )


def _describe_gemini() -> Host:
    home = _get_env_path("GEMINI_CLI_HOME", Path.home())
    directory = home / ".gemini"
    return Host(
        name="gemini",
        title="Gemini CLI",
        directory=directory,
        hooks_file=directory / "settings.json",
        mcp_file=directory / "settings.json",
        # Shared with Codex: Gemini CLI reads it anyway, and warns of a second copy.
        skills_directory=home / ".agents" / "skills",
        # No SessionStart: `gemini -p` prepends that context to the prompt, and then omits such a
        # prompt from a resumed session. The first prompt gets the context instead.
        events=(*GEMINI_EVENT_NAMES.values(), "SessionEnd"),
        # An "auto" PreCompress precedes every model request, whether or not it compacts.
        matchers={"AfterTool": "write_file|replace|run_shell_command", "PreCompress": "manual"},
        timeout=10_000,
        end_timeout=10_000,
        transcript_directory=directory / "tmp",
        transcript_patterns=("*/chats/session-*-{:.8}.jsonl",),
        next_step="Restart Gemini CLI. It uses hooks and MCP only in directories that you trust.",
    )


def _describe_mcp_only_hosts() -> list[McpHost]:
    def describe_host(name: str, title: str, file: Path, **options: Any) -> McpHost:
        next_step = f"Restart {title}. It gets the MCP tools only: no capture and no injection."
        return McpHost(
            name=name,
            title=title,
            directory=file.parent,
            mcp_file=file,
            next_step=next_step,
            **options,
        )

    home = Path.home()
    openclaw = _get_env_path("OPENCLAW_STATE_DIR", home / ".openclaw") / "openclaw.json"
    openclaw = _get_env_path("OPENCLAW_CONFIG_PATH", openclaw)
    opencode = _get_env_path("XDG_CONFIG_HOME", home / ".config") / "opencode/opencode.json"
    if not os.path.exists(opencode) and os.path.exists(opencode.with_suffix(".jsonc")):
        opencode = opencode.with_suffix(".jsonc")
    return [
        describe_host(
            "cursor",
            "Cursor",
            home / ".cursor/mcp.json",
            mcp_defaults={"type": "stdio"},
            starts_in_project=False,
        ),
        describe_host(
            "openclaw", "OpenClaw", openclaw, mcp_keys=("mcp", "servers"), starts_in_project=False
        ),
        describe_host(
            "opencode", "OpenCode", opencode, mcp_keys=("mcp",), mcp_defaults={"type": "local"}
        ),
        describe_host(
            "windsurf",
            "Windsurf",
            home / ".codeium/windsurf/mcp_config.json",
            starts_in_project=False,
        ),
    ]


def _get_env_path(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().absolute()
