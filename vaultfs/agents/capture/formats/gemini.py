"""Parses Gemini CLI's records. It appends a reply again, with the same id, after each update."""

from vaultfs.agents.capture.formats.dialogue import Dialogue, Record, extract_text

_METADATA_KEYS = frozenset({"$set", "$patch", "$rewindTo"})
_IGNORED_TYPES = ("info", "warning", "error")
_GENERATED_PREFIXES = ("<session_context>", "System: ", "[System: ")
_CONTINUATION_PROMPT = "Please continue."
_ATTACHMENT_MARKER = "--- Content from referenced files ---"


def read_record(record: Record, dialogue: Dialogue) -> bool:
    match record.get("type"):
        case "user":
            # For a custom command, `content` is its expansion.
            content = record.get("displayContent") or record["content"]
            dialogue.add_prompt(extract_typed_text(extract_text(content)))
        case "gemini" if isinstance(record["content"], str):
            _read_reply(record, dialogue)
        case "gemini":
            # A list of parts is not from the model: a compaction appends its summary and the
            # retained history as new records, so the preceding prompt was not typed either.
            dialogue.discard_last_prompt()
        case None if "sessionId" in record:
            dialogue.set_session(record["sessionId"], None)
            dialogue.is_delegated = record.get("kind") == "subagent"
        case record_type:
            return record_type in _IGNORED_TYPES or not _METADATA_KEYS.isdisjoint(record)
    return True


def extract_typed_text(text: str) -> str:
    """Returns the part of the prompt `text` that the user typed."""
    if text.startswith(_GENERATED_PREFIXES) or text == _CONTINUATION_PROMPT:
        return ""
    return text.partition(_ATTACHMENT_MARKER)[0]


def _read_reply(record: Record, dialogue: Dialogue) -> None:
    if dialogue.register_id(record["id"]):
        dialogue.add_reply(record["content"])
    for call in record.get("toolCalls", ()):
        if call.get("result") and dialogue.register_id(call["id"]):
            dialogue.add_tool_call(call["id"], call["name"], call.get("args"))
            response = call["result"][0].get("functionResponse", {}).get("response", {})
            dialogue.add_tool_result(call["id"], response.get("output", response))
