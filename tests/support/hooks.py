"""A fake host that writes a transcript in Claude Code's format and runs the real hook."""

import json
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime

from tests.support.sandbox import BIN
from vaultfs.agents.capture.session_note import parse_turns

# Runs the hook with long timeouts, so that it does not finish its work in the background.
_LONG_TIMEOUT_HOOK = """
from vaultfs.agents import hook
hook.TIMEOUT_SECONDS = dict.fromkeys(hook.TIMEOUT_SECONDS, 50)
hook.main()
"""


def run_hook(*arguments, input=b"", env=None, real_timeouts=True):
    program = (
        [BIN / "vaultfs-hook"] if real_timeouts else [sys.executable, "-Pc", _LONG_TIMEOUT_HOOK]
    )
    process = subprocess.run(
        [*program, *map(str, arguments)],
        input=input,
        env=os.environ | (env or {}),
        capture_output=True,
        timeout=60,
    )
    assert process.returncode == 0, process.stderr
    return process


class HostSession:
    def __init__(self, vault, project="shop", host="claude", real_timeouts=False):
        self.real_timeouts = real_timeouts
        self.vault, self.host, self.id = vault, host, str(uuid.uuid4())
        self.directory = vault.root.parent / "work" / project
        self.directory.mkdir(parents=True, exist_ok=True)
        self.transcript = self.directory / f"{self.id}.jsonl"
        self.path = f"sessions/{project}/{self.id}.md"

    def append_record(self, kind, content, **fields):
        record = {
            "type": kind,
            "sessionId": self.id,
            "cwd": str(self.directory),
            "timestamp": datetime.now(UTC).isoformat(),
            "message": {"role": kind, "content": content},
        }
        with self.transcript.open("a") as file:
            file.write(json.dumps(record | fields) + "\n")

    def append_tool_call(self, name, arguments, output):
        call_id = uuid.uuid4().hex
        self.append_record(
            "assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]
        )
        self.append_record(
            "user", [{"type": "tool_result", "tool_use_id": call_id, "content": output}]
        )

    def send_event(self, name, env=None, **fields):
        """Sends the event `name` to the hook, and returns the injected context."""
        event = {
            "hook_event_name": name,
            "session_id": self.id,
            "transcript_path": str(self.transcript),
            "cwd": str(self.directory),
        }
        data = json.dumps(event | fields).encode()
        process = run_hook(
            self.host,
            "--vault",
            self.vault.root,
            input=data,
            env=env,
            real_timeouts=self.real_timeouts,
        )
        assert not process.stderr
        if not process.stdout:
            return ""
        if self.host == "copilot":
            return json.loads(process.stdout)["additionalContext"]
        reply = json.loads(process.stdout)["hookSpecificOutput"]
        assert reply.keys() == {"hookEventName", "additionalContext"}
        assert reply["hookEventName"] == name
        return reply["additionalContext"]

    def run_exchange(self, prompt, answer, env=None):
        """Simulates a prompt and its reply, and returns the injected context."""
        context = self.send_event("UserPromptSubmit", env, prompt=prompt)
        self.append_record("user", prompt)
        self.append_record("assistant", [{"type": "text", "text": answer}])
        assert not self.send_event("Stop", env, last_assistant_message=answer)
        return context

    def read_turns(self):
        self.vault.wait()
        note = self.vault.root / self.path
        return parse_turns(note.read_bytes()) if note.exists() else []

    def read_texts(self):
        return [turn.text for turn in self.read_turns()]
