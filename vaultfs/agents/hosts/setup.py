"""Adds, checks and removes vaultfs's hooks, MCP server and skill in a host's settings."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

from vaultfs.agents.hosts import launch
from vaultfs.agents.hosts.host import Host, McpHost, get_hosts
from vaultfs.agents.hosts.mcp_setup import McpSetup
from vaultfs.agents.hosts.settings_file import SettingsFile, replace_file, set_section
from vaultfs.core.errors import Conflict

_SKILL_SIGNATURE = b"<!-- Written by `vaultfs agent add`"


class HostSetup(McpSetup):
    """Edits one host's settings.

    All files are parsed and edited before any is written, so a parse error changes none.
    """

    host: Host

    def __init__(self, host: Host) -> None:
        super().__init__(host)
        is_one_file = host.mcp_file == host.hooks_file
        self._hooks = self._mcp if is_one_file else SettingsFile(host.hooks_file)

    def is_added(self) -> bool:
        return bool(self._list_commands())

    def add(self, vault: Path | None) -> list[Path]:
        """Adds or updates the hooks, MCP server and skill. Returns the files that changed."""
        host, skill = self.host, _read_packaged_skill()
        if (stored := self._read_installed_skill()) and _SKILL_SIGNATURE not in stored:
            raise Conflict(f"{host.skill_file} was not written by vaultfs: move or delete it first")
        command = launch.build_hook_command(host.name, vault)
        for event in self.host.events:
            timeout = host.end_timeout if event == "SessionEnd" else host.timeout
            self._set_hook(event, {"type": "command", "command": command, "timeout": timeout})
        if host.name == "copilot":
            self._hooks.root.setdefault("version", 1)
        changed = super().add(vault)
        if stored != skill:
            replace_file(host.skill_file, skill)
            changed.append(host.skill_file)
        return changed

    def remove(self) -> list[Path]:
        for event in self.host.events:
            self._set_hook(event, None)
        changed = super().remove()
        if self.host.name == "copilot" and self._hooks.root.keys() == {"version"}:
            self.host.hooks_file.unlink()  # the file is vaultfs's own
        if _SKILL_SIGNATURE in self._read_installed_skill() and not _is_skill_shared(self.host):
            self.host.skill_file.unlink()
            changed.append(self.host.skill_file)
            with suppress(OSError):
                self.host.skill_file.parent.rmdir()
        return changed

    def find_problems(self) -> Iterator[str]:
        hooks = {event: self._find_hooks(event) for event in self.host.events}
        if missing := [event for event, commands in hooks.items() if not commands]:
            yield f"no hook for {', '.join(missing)}"
        yield from super().find_problems()
        if self._read_installed_skill() != _read_packaged_skill():
            yield "the skill is missing or out of date"

    def find_blocking_setting(self) -> str | None:
        if self._hooks.root.get("disableAllHooks"):
            return f"`disableAllHooks` is set in {self._hooks.path}"
        if self._mcp.get_section(self._mcp.root, "features").get("hooks") is False:
            return f"`features.hooks` is off in {self._mcp.path}"
        if self._hooks.get_section(self._hooks.root, "hooksConfig").get("enabled") is False:
            return f"`hooksConfig.enabled` is off in {self._hooks.path}"
        return None

    def _find_hooks(self, event: str) -> list[list[str]]:
        """Returns the arguments of each vaultfs hook that is registered for `event`."""
        file = self._hooks
        groups = file.get_section(file.get_section(file.root, "hooks"), event, list)
        handlers = (handler for group in groups for handler in self._get_handlers(group))
        return [argv for handler in handlers if (argv := _parse_handler(handler))]

    def _get_handlers(self, group: object) -> list[Any]:
        if not self.host.has_hook_groups:
            return [group]
        return self._hooks.get_section(group, "hooks", list) if isinstance(group, dict) else []

    def _set_hook(self, event: str, entry: dict[str, Any] | None) -> None:
        """Sets vaultfs's hook for `event`, or removes it if `entry` is None.

        An existing hook keeps its index, because Codex records trust by position.
        """
        file = self._hooks
        events = file.get_section(file.root, "hooks")
        groups = file.get_section(events, event, list)
        if not entry and not self._find_hooks(event):
            return
        for group in list(groups):
            handlers = self._get_handlers(group)
            for handler in [item for item in handlers if _parse_handler(item)]:
                if entry:
                    handler.update(entry)
                    entry = None
                else:
                    handlers[:] = [item for item in handlers if item is not handler]
                    if not handlers:
                        groups.remove(group)
        if entry:
            matcher = {"matcher": self.host.matchers[event]} if event in self.host.matchers else {}
            groups.append(matcher | ({"hooks": [entry]} if self.host.has_hook_groups else entry))
        set_section(events, event, groups)
        set_section(file.root, "hooks", events)

    def _list_commands(self) -> list[list[str]]:
        hooks = [argv for event in self.host.events for argv in self._find_hooks(event)]
        return hooks + super()._list_commands()

    def _list_files(self) -> list[SettingsFile]:
        return list(dict.fromkeys((self._mcp, self._hooks)))

    def _read_installed_skill(self) -> bytes:
        try:
            return self.host.skill_file.read_bytes()
        except FileNotFoundError:
            return b""


def create_setup(host: McpHost) -> McpSetup:
    return HostSetup(host) if isinstance(host, Host) else McpSetup(host)


def has_skill(host: McpHost) -> bool:
    """Whether `add` installed the skill: the evidence that remains if the settings are corrupt."""
    return isinstance(host, Host) and host.skill_file.exists() and not _is_skill_shared(host)


def _is_skill_shared(host: Host) -> bool:
    """Whether another connected host reads the skill from the same file as `host`."""
    for other in get_hosts().values():
        if other.name != host.name and other.skill_file == host.skill_file:
            with suppress(OSError):
                if launch.HOOK_PROGRAM.encode() in other.hooks_file.read_bytes():
                    return True
    return False


def _parse_handler(handler: object) -> list[str]:
    return launch.parse_hook_command(handler.get("command")) if isinstance(handler, dict) else []


def _read_packaged_skill() -> bytes:
    return files(__package__).joinpath("SKILL.md").read_bytes()
