"""Parses Copilot CLI's session events."""

import os
import re

from vaultfs.agents.capture.formats.dialogue import Dialogue, Record

# It precedes the context that a PostToolUse hook appends to a result.
_HOOK_HEADING = r'\n\nTool "[^"\n]*" succeeded\. Additional guidance from postToolUse hooks:'


def get_transcript_path(session: str) -> str:
    """Only the Stop and PreCompact events name the transcript."""
    home = os.environ.get("COPILOT_HOME") or "~/.copilot"
    return os.path.join(home, "session-state", os.path.basename(session), "events.jsonl")


def read_record(record: Record, dialogue: Dialogue) -> bool:
    data = record["data"]
    dialogue.is_delegated = "agentId" in record
    match record["type"]:
        case "session.start":
            dialogue.set_session(data.get("sessionId"), data.get("context", {}).get("cwd"))
        case "user.message":
            # `source` names what generated the message, such as a skill or a schedule.
            if dialogue.is_delegated or data.get("source") in (None, "user"):
                dialogue.add_prompt(data["content"])
        case "assistant.message":
            dialogue.add_reply(data["content"])
        case "tool.execution_start":
            dialogue.add_tool_call(data["toolCallId"], data["toolName"], data.get("arguments"))
        case "tool.execution_complete":
            output = data["result"]["content"] if data["success"] else data["error"]["message"]
            dialogue.add_tool_result(data["toolCallId"], re.split(_HOOK_HEADING, output)[0])
    return True  # there are dozens of event types, and the others hold no turn


def extract_typed_text(text: str) -> str:
    """Copilot CLI keeps the text that it adds to a prompt in another field."""
    return text
