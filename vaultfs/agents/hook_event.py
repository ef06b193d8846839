"""Translates a hook event into daemon requests. Imports only the standard library."""

import os
import time
from _thread import start_new_thread
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vaultfs.agents import switches
from vaultfs.core.errors import VaultError
from vaultfs.core.paths import find_vault
from vaultfs.core.project import get_project_name
from vaultfs.protocol import transport

if TYPE_CHECKING:
    from vaultfs.agents.capture.formats.dialogue import TranscriptMessage

_MOMENTS = {"SessionStart": "start", "UserPromptSubmit": "prompt", "PostToolUse": "tool"}
_FINAL_EVENTS = ("PreCompact", "SessionEnd")
_CAPTURE_EVENTS = ("UserPromptSubmit", "Stop", *_FINAL_EVENTS)
_TYPED_SOURCES = (None, "user", "sdk")
_FOREIGN_FIELDS = ("cursor_version", "conversation_id", "workspace_roots", "sessionId")
_MAX_PROMPT_CHARS = 4000  # length of the prefix that is sent as the search query
_DAEMON_TIMEOUT_SECONDS = 60


class HookEvent:
    """One event from a host, and the injection and capture requests that it causes."""

    def __init__(self, host: str, vault: str | None, name: str, event: dict[str, Any]) -> None:
        """`name` is the event's name in Claude Code, which `event` may not use."""
        self.name = name
        self._host = host
        self._vault = vault
        self._event = event
        self._session = self._get_text("session_id") or Path(self._get_text("transcript_path")).stem
        self._working_directory = self._get_text("cwd") or os.getcwd()
        # Claude Code's `cwd` follows each `cd` in its shell; CLAUDE_PROJECT_DIR does not.
        project_directory = os.environ.get("CLAUDE_PROJECT_DIR") if host == "claude" else None
        self._directory = project_directory or self._working_directory

    def should_handle(self) -> bool:
        """Whether to handle the event.

        If hooks are off, also excludes the session's turns so far.
        """
        if self._is_from_other_host():
            return False
        is_enabled = not switches.is_bypassed() and self._is_enabled()
        if self._session and (not is_enabled or self._event.get("source") == "fork"):
            switches.set_capture_cutoff(self._session)
        # Ignore a subagent's prompts, which the user did not write.
        return is_enabled and (self.name == "PostToolUse" or not self._event.get("agent_id"))

    def fetch_context(self, deadline: float) -> str:
        """Returns the context to inject. `deadline` is a Unix time."""
        if not (moment := self._get_moment()):
            return ""
        prompt = (self._get_text("submitted_prompt") or self._get_text("prompt"))[
            :_MAX_PROMPT_CHARS
        ]
        if self.name in _CAPTURE_EVENTS:
            start_new_thread(self._preload_parser, ())
        return str(self._call_daemon("inject", moment=moment, prompt=prompt, deadline=deadline))

    def build_reply(self, context: str) -> dict[str, Any]:
        reply = {"additionalContext": context}
        if self._host == "copilot":
            return reply
        return {"hookSpecificOutput": {"hookEventName": self._event["hook_event_name"], **reply}}

    def capture_turns(self) -> None:
        if self.name not in _CAPTURE_EVENTS or not self._session:
            return
        turns, position = self._read_new_turns()
        self._call_daemon(
            "capture",
            conversation={
                "host": self._host,
                "session": self._session,
                "project": self._project,
                "turns": turns,
            },
            live=self._get_event_turn(),
            since=switches.get_capture_cutoff(self._session),
            final=self.name in _FINAL_EVENTS,
            **position,
        )

    def _get_moment(self) -> str | None:
        if self.name == "PreCompact" and self._host in ("copilot", "gemini"):
            return "compaction"  # these hosts send no SessionStart after it
        # Copilot CLI does not store the context from SessionStart, so a resumed session lacks it.
        is_resumed = self._event.get("source") == "resume" and self._host != "copilot"
        return "resume" if self.name == "SessionStart" and is_resumed else _MOMENTS.get(self.name)

    def _is_from_other_host(self) -> bool:
        """Whether another program sent the event. Cursor and Copilot run Claude Code's hooks."""
        if any(field in self._event for field in _FOREIGN_FIELDS):
            return True
        if self._host == "copilot":  # VS Code reads its hooks, but stores sessions elsewhere
            return not os.path.isdir(os.path.dirname(self._get_transcript_path()))
        # Copilot and Gemini CLI use Claude Code's fields, plus `timestamp`. The path is checked in
        # case Claude Code adds that field.
        is_claude_path = Path(self._get_text("transcript_path")).parent.parent.name == "projects"
        return self._host == "claude" and "timestamp" in self._event and not is_claude_path

    def _is_enabled(self) -> bool:
        directories = {self._directory, self._working_directory}
        try:
            return all(switches.get_switch(directory).enabled for directory in directories)
        except VaultError, OSError:
            return False

    def _get_transcript_path(self) -> str:
        if self._host == "copilot":
            from vaultfs.agents.capture.formats.copilot import get_transcript_path

            # A subagent has its own session id, and its parent's transcript.
            session = self._get_text("parent_agent_id") or self._session
            return os.path.expanduser(get_transcript_path(session))
        return os.path.expanduser(self._get_text("transcript_path"))

    def _preload_parser(self) -> None:
        """Imports the host's transcript parser while the daemon is searching."""
        from vaultfs.agents.capture.transcript import load_format

        load_format(self._host)

    def _read_new_turns(self) -> tuple[list[TranscriptMessage], dict[str, int]]:
        """Returns the transcript's unread turns, and its inode and the byte range that was read."""
        from vaultfs.agents.capture.transcript import parse_records, read_dialogue

        path = self._get_transcript_path()
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            return [], {}
        with open(path, "rb") as file:
            file_stat = os.fstat(file.fileno())
            start = self._call_daemon(
                "transcript_offset", session=self._session, transcript=file_stat.st_ino
            )
            start = file.seek(start if start <= file_stat.st_size else 0)
            lines = file.readlines()
        if lines and not lines[-1].endswith(b"\n") and None in parse_records(lines[-1:]):
            lines.pop()  # the host is still writing it
        end = start + sum(map(len, lines))
        dialogue = read_dialogue(self._host, parse_records(lines), time.time())
        return dialogue.messages, {"transcript": file_stat.st_ino, "start": start, "end": end}

    def _get_event_turn(self) -> TranscriptMessage | None:
        """Returns the prompt or reply in the event itself, which the transcript may still lack."""
        from vaultfs.agents.capture.formats.dialogue import Dialogue
        from vaultfs.agents.capture.transcript import load_format

        if self._host == "gemini":
            # Its events have the expanded prompt and the concatenated replies of an exchange.
            return None
        dialogue = Dialogue(time.time())
        if self.name == "Stop":
            dialogue.add_reply(self._get_text("last_assistant_message"))
        elif self.name == "UserPromptSubmit" and self._event.get("source") in _TYPED_SOURCES:
            # Qwen Code's `prompt` may be a tool result, or include the mentioned files.
            prompt = self._get_text("submitted_prompt" if self._host == "qwen" else "prompt")
            dialogue.add_prompt(load_format(self._host).extract_typed_text(prompt))
        return next(iter(dialogue.messages), None)

    def _call_daemon(self, operation: str, **arguments: object) -> Any:
        """Sends a request to the daemon, and starts the daemon if necessary."""
        caller = {
            "interface": "hook",
            "client": self._host,
            "agent": self._host,
            "session": self._session or None,
            "project": self._project,
        }
        request = {"op": operation, "args": arguments, "caller": caller}
        try:
            return transport.send_request(self._root, request, _DAEMON_TIMEOUT_SECONDS)
        except transport.NotRunning:
            # No daemon means no mount, so there is no save to report.
            if self.name == "PostToolUse":
                raise
        transport.start_daemon(self._root)
        return transport.send_request(self._root, request, _DAEMON_TIMEOUT_SECONDS)

    @cached_property
    def _root(self) -> Path:
        return find_vault(self._vault, self._directory)

    @cached_property
    def _project(self) -> str | None:
        return get_project_name(self._directory, self._root)

    def _get_text(self, field: str) -> str:
        value = self._event.get(field)
        return value if isinstance(value, str) else ""
